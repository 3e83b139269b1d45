// What one node offers and has given out.

import { element } from "./dom.js";
import { meter, series } from "./parts.js";
import { amount, inOrder, mapOf } from "./text.js";

// By resource, of those that it offers.
export function sharesOn(node) {
  const requested = mapOf(node.requested);
  const offered = Object.entries(node.allocatable).filter(([, units]) => units);
  return new Map(offered.map(([name, units]) => [name, requested.get(name) / units]));
}

export const usageText = (node, name) =>
  `${amount(name, node.requested[name])} / ${amount(name, node.allocatable[name])}`;

export function usageRows(node) {
  const shares = sharesOn(node);
  const rows = inOrder(shares.keys()).map((name) => [
    element("span.cut.faint", { title: name }, name),
    meter(shares.get(name), series(0)),
    element("span.figure", {}, usageText(node, name)),
  ]);
  return element("span.usage", {}, rows);
}

export const taintsOf = (node) => [
  ...(node.cordoned ? ["cordoned"] : []),
  ...(node.suspect ? ["suspect"] : []),
  ...node.taints.map(({ key = "", value, effect }) => `${key}${value ? `=${value}` : ""}:${effect}`),
];
