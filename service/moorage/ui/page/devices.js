// The card of the pool's devices, resource claims and pool resources.

import { byId, element, fill } from "./dom.js";
import { podLink } from "./links.js";
import { firstOf } from "./more.js";
import { badge, series } from "./parts.js";
import { counted, number, sum } from "./text.js";

const NAMED = 3;
const STATES = { full: series(0), shared: "var(--heat-2)", free: "transparent", unusable: "var(--cordoned)" };
const WORDS = { shared: "partly free", full: "in full use" };

export function showDevices({ devices, claims, claimCount, poolResources }) {
  const rows = [
    ...Object.entries(devices).map(([name, counts]) => deviceRow(name, counts)),
    ...poolResources.map(poolRow),
    ...firstOf("claims", claims, NAMED, claimRow, claimCount).flat(),
  ].filter(Boolean);
  byId("devices-card").hidden = !rows.length;
  fill(byId("devices"), rows);
}

const row = (name, ...cells) => element("div.stock", { key: name }, element("span", {}, name), cells);
const slice = (share, background) => element("i", { style: { width: `${100 * share}%`, background } });
const pods = (list, keys) => element("span.holders", {}, firstOf(list, keys, NAMED, (pod) => podLink(pod)));

function deviceRow(name, counts) {
  const all = sum(Object.values(counts));
  const states = Object.keys(STATES).filter((state) => counts[state]);
  const words = states.map((state) => `${number(counts[state])} ${WORDS[state] ?? state}`);
  const bar = element("span.meter", {}, states.map((state) => slice(counts[state] / all, STATES[state])));
  return row(name, bar, element("span", {}, `${counted(all, "device")}: ${words.join(", ")}`));
}

function poolRow({ resource, used, capacity, holders, waiting }) {
  const bar = element("span.meter", {}, slice(capacity && Math.min(used / capacity, 1), series(0)));
  const words = `${waiting ? `${number(waiting)} waiting; ` : ""}${number(used)} of ${number(capacity)} in use${used ? " by " : ""}`;
  return row(resource, bar, element("span", {}, words, pods(`holders ${resource}`, Object.keys(holders))));
}

function claimRow({ claim, state, devices, pods: users }) {
  const given = devices.map((each) => each.device).join(", ");
  const tone = state === "allocated" ? "bound" : "waiting";
  return row(`claim ${claim}`, element("span", {}, badge(tone, state)), element("span", {}, given, users.length > 0 && " for ", pods(`users ${claim}`, users)));
}
