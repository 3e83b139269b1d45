// Making elements and words. Strings only ever become text nodes, so no name can be markup.

export const byId = (id) => document.getElementById(id);

// `shape` is a tag with classes, such as "div.row.faint". Children that are false are left out.
export function element(shape, properties = {}, ...children) {
  const [tag, ...classes] = shape.split(".");
  const { style, ...rest } = properties;
  const made = Object.assign(document.createElement(tag), rest);
  made.classList.add(...classes);
  Object.assign(made.style, style);
  return fill(made, ...children);
}

export function fill(parent, ...children) {
  parent.replaceChildren(...children.flat().filter((child) => child || child === 0));
  return parent;
}

export const link = (text, onclick) => element("button.link", { onclick, type: "button" }, text);
export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const clock = (time) => (time ? time.slice(0, 19).replace("T", " ") : "");

// Names such as "constructor" are fine as keys of a Map, and not of an object.
export const mapOf = (object) => new Map(Object.entries(object));

export function amount(resource, units) {
  const short = (value) => number(Number(value.toPrecision(4)));
  if (resource === "cpu") return units && units < 1000 ? `${units}m` : short(units / 1000);
  if (!/^(memory$|ephemeral-storage$|hugepages-)/.test(resource)) return number(units);
  const power = Math.max(0, Math.min(5, Math.floor(Math.log2(units) / 10)));
  return short(units / 1024 ** power) + ["", "Ki", "Mi", "Gi", "Ti", "Pi"][power];
}

export const amounts = (byResource) =>
  inOrder(Object.keys(byResource))
    .map((resource) => `${resource} ${amount(resource, byResource[resource])}`)
    .join(", ");

// cpu and memory come first, so that they keep their colours from one log to the next.
export function inOrder(resources) {
  const rank = (name) => ({ cpu: 0, memory: 1 })[name] ?? 2;
  return [...resources].sort((a, b) => rank(a) - rank(b) || a.localeCompare(b));
}

export const SERIES = 8; // colours that page.css defines
export const series = (index) => `var(--series-${index % SERIES})`;
export const swatch = (background) => element("i.swatch", { style: { background } });

export function meter(share, background) {
  const style = { width: percent(Math.min(share, 1)), background };
  return element("span.meter", {}, element("i", { style }));
}

export function showTip(event, ...lines) {
  const tip = fill(byId("tip"), lines.flat().filter(Boolean).map((line) => element("div", {}, line)));
  tip.hidden = false;
  tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 8)}px`;
  tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 8)}px`;
}

export function hideTip() {
  byId("tip").hidden = true;
}
