// A node's devices, each with the pods that have it or a share of it.

import { element } from "./dom.js";
import { podLink } from "./links.js";
import { firstOf } from "./more.js";
import { heading, series } from "./parts.js";
import { number } from "./text.js";

const PODS = 12; // on one device
const NAMED = 8;

const byResource = (devices) => [...Map.groupBy(devices ?? [], (each) => each.resource)];
const nameOf = (device) => (typeof device === "number" ? `#${device}` : device);

export const deviceSections = (devices) =>
  byResource(devices).map(([resource, own]) => {
    const free = own.filter((each) => !each.used && !each.unusable).length;
    return [
      heading(resource, element("span.faint", {}, ` · ${number(free)} of ${number(own.length)} free`)),
      element("div.devices", {}, own.map(deviceRow)),
    ];
  });

// For a node's card: one small gauge for each device.
export const deviceStrips = (devices) =>
  byResource(devices).map(([resource, own]) => {
    const gauge = ({ device, used }) =>
      element("i", { title: `${resource} ${nameOf(device)}: ${number(used)} used`, style: { "--used": `${100 * used}%` } });
    return element("span.strip", {}, own.map(gauge));
  });

export function freeDevices(list, devices) {
  const free = devices.filter(({ used, unusable }) => used < 1 && !unusable);
  const text = ({ device, used }, index) => (index ? ", " : "") + (used ? `${number(1 - used)} of ` : "") + nameOf(device);
  return free.length > 0 ? ["Free: ", firstOf(list, free, NAMED, text)] : "No device is free";
}

function deviceRow({ resource, device, used, pods, claim, unusable }) {
  const holders = Object.entries(pods);
  // The pods of one claim all have the whole device.
  const parts = claim ? [[claim, 1]] : holders;
  const slices = parts.map(([name, share], index) =>
    element("i", { style: { width: `${100 * share}%`, background: series(index) }, title: `${name}: ${number(share)}` }),
  );
  const holder = ([pod, share]) => element("span", { key: pod }, podLink(pod), share < 1 && ` ${number(share)}`);
  const notes = [
    claim && `claim ${claim}`,
    used < 1 && !unusable && (used ? `${number(1 - used)} free` : "free"),
    used > 1 && "overfull",
    unusable && (typeof device === "number" ? "not offered by the node" : "needs a feature that Moorage lacks"),
  ];
  return [
    element("span", {}, nameOf(device)),
    element("span.meter", {}, slices),
    element(
      "span.holders.small",
      {},
      firstOf(`device ${resource} ${device}`, holders, PODS, holder),
      notes.map((note) => note && element("span.faint", {}, note)),
    ),
  ];
}
