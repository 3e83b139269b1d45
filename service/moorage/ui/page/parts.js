// Small pieces that several cards share.

import { byId, element, fill } from "./dom.js";

const SERIES = 8; // colours that page.css defines

export const series = (index) => `var(--series-${index % SERIES})`;
export const swatch = (background) => element("i.swatch", { style: { background } });
export const heading = (...text) => element("h3", {}, text);
export const faint = (...text) => element("p.faint", {}, text);
export const badge = (state, text = state) => element(`span.badge.${state}`, {}, text);

export function chips(labels) {
  const each = Object.entries(labels).map(([key, value]) => element("span", {}, `${key}=${value}`));
  return each.length > 0 && element("div.chips", {}, each);
}

export function meter(share, background) {
  const style = { width: `${100 * Math.min(share, 1)}%`, background };
  return element("span.meter", {}, element("i", { style }));
}

export function showTip({ clientX, clientY }, ...lines) {
  const tip = byId("tip");
  fill(tip, lines.flat().filter(Boolean).map((line) => element("div", {}, line)));
  tip.hidden = false;
  tip.style.left = `${Math.max(4, Math.min(clientX + 14, innerWidth - tip.offsetWidth - 8))}px`;
  tip.style.top = `${Math.min(clientY + 16, innerHeight - tip.offsetHeight - 8)}px`;
}

export function hideTip() {
  byId("tip").hidden = true;
}
