// A node's devices, each with the pods that have it or a share of it.

import { element, link, number, series } from "./text.js";

const MOST_PODS = 12; // on one device
const MOST_NAMED = 8;

export function deviceSections(devices, openPod) {
  const byResource = new Map();
  for (const each of devices) byResource.set(each.resource, [...(byResource.get(each.resource) ?? []), each]);
  return [...byResource].flatMap(([resource, own]) => {
    const free = own.filter((each) => !each.used && !each.unusable).length;
    return [
      element("h3", {}, resource, element("span.faint", {}, ` · ${number(free)} of ${number(own.length)} free`)),
      element("div.devices", {}, own.flatMap((each) => deviceRow(each, openPod))),
    ];
  });
}

const nameOf = (device) => (typeof device === "number" ? `#${device}` : device);

export function freeText(devices) {
  const free = devices.filter(({ used, unusable }) => used < 1 && !unusable);
  const named = free.slice(0, MOST_NAMED).map(({ device, used }) => (used ? `${number(1 - used)} of ` : "") + nameOf(device));
  return free.length > 0 ? `Free: ${named.join(", ")}${free.length > MOST_NAMED ? ", …" : ""}` : "No device is free";
}

function deviceRow({ device, used, pods, claim, unusable }, openPod) {
  const holders = Object.entries(pods);
  // The pods of one claim all have the whole device.
  const parts = claim ? [[claim, 1]] : holders;
  const slices = parts.map(([name, share], index) =>
    element("i", { style: { width: `${100 * share}%`, background: series(index) }, title: `${name}: ${number(share)}` }),
  );
  const named = holders.slice(0, MOST_PODS).map(([pod, share]) =>
    element("span", {}, link(pod, () => openPod(pod)), share < 1 && ` ${number(share)}`),
  );
  const notes = [
    holders.length > MOST_PODS && `and ${number(holders.length - MOST_PODS)} more`,
    claim && `claim ${claim}`,
    used < 1 && !unusable && (used ? `${number(1 - used)} free` : "free"),
    used > 1 && "overfull",
    unusable && (typeof device === "number" ? "not offered by the node" : "needs a feature that Moorage lacks"),
  ];
  const name = nameOf(device);
  return [
    element("span.cut", { title: name }, name),
    element("span.meter", {}, slices),
    element("span.holders.small", {}, named, notes.map((note) => note && element("span.faint", {}, note))),
  ];
}
