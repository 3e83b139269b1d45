// Numbers, amounts and times in words. A figure is exact unless it begins with "≈".

export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const clock = (time) => (time ? time.slice(0, 19).replace("T", " ") : "");
export const sum = (values) => values.reduce((total, each) => total + each, 0);
export const sentence = (text) => (text.startsWith("moorage ") ? text : text.charAt(0).toUpperCase() + text.slice(1));

// Names such as "constructor" are fine as keys of a Map, and not of an object.
export const mapOf = (object) => new Map(Object.entries(object ?? {}));

export function percent(share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  if (share < 1 && share > 0.999) return ">99.9%";
  return `${Number((100 * share).toFixed(1))}%`;
}

const SUFFIXES = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const isInBytes = (resource) => /^(memory$|ephemeral-storage$|hugepages-)/.test(resource);

// As the commands print it.
export function amount(resource, units) {
  if (!Number.isInteger(units)) return String(Number(units.toFixed(3)));
  if (resource === "cpu") return units % 1000 ? `${units}m` : String(units / 1000);
  const power = units && isInBytes(resource) ? SUFFIXES.findLastIndex((_, each) => units % 1024 ** each === 0) : 0;
  return `${units / 1024 ** power}${SUFFIXES[power]}`;
}

// For sums, which are often too long to be read at a glance.
export function roughly(resource, units) {
  const power = units && isInBytes(resource) ? Math.min(6, Math.floor(Math.log2(units) / 10)) : 0;
  const value = resource === "cpu" ? units / 1000 : units / 1024 ** power;
  const short = value >= 1000 ? Math.round(value) : Number(value.toPrecision(4));
  return `${short === value ? "" : "≈"}${number(short)}${SUFFIXES[power]}`;
}

export const amounts = (byResource) =>
  inOrder(Object.keys(byResource))
    .map((resource) => `${resource} ${amount(resource, byResource[resource])}`)
    .join(", ");

// Devices come before storage and huge pages, which nearly every node states and few pods ask for.
export function inOrder(resources) {
  const rank = (name) => (name === "cpu" ? 0 : name === "memory" ? 1 : name === "pods" ? 4 : isInBytes(name) ? 3 : 2);
  return [...resources].sort((a, b) => rank(a) - rank(b) || a.localeCompare(b));
}

export function duration(from, to) {
  const seconds = Math.floor((Date.parse(to) - Date.parse(from)) / 1000);
  if (!(seconds > 0)) return "";
  const parts = [[seconds / 86400, "d"], [(seconds / 3600) % 24, "h"], [(seconds / 60) % 60, "m"], [seconds % 60, "s"]];
  const first = parts.findIndex(([count]) => count >= 1);
  return parts.slice(first, first + 2).filter(([count]) => count >= 1).map(([count, unit]) => Math.floor(count) + unit).join("");
}

export function gangText({ minimum, bound, waiting }) {
  const needs = minimum === null ? "no PodGroup" : `needs ${number(minimum)}`;
  return `${needs}, ${number(bound)} bound, ${number(waiting)} waiting`;
}
