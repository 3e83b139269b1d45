// Long lists, which show their first few items and a button for more.

import { element } from "./dom.js";
import { number } from "./text.js";

const STEP = 100;
const lengths = new Map(); // by list: how many the person has asked to see
let longestCut = 50;

// How long the lists have to be that the server cuts.
export const listed = () => longestCut;
export const isOpened = (list) => lengths.has(list);

export const moreButton = (list, text, length = 0, isCut = false) =>
  element("button.more", { type: "button", key: "more", "data-list": list, "data-length": length, "data-cut": isCut }, text);

// `total` is given where the server may have cut the items.
export function firstOf(list, items, usual, show, total = items.length) {
  const asked = lengths.get(list) ?? usual;
  const length = total === asked + 1 && total === items.length ? total : asked; // the button would take its room
  const more = total > length && moreButton(list, `and ${number(total - length)} more`, length + STEP, total > items.length);
  return [items.slice(0, length).map(show), more];
}

export function onMore(redraw) {
  addEventListener("click", ({ target }) => {
    if (!target.matches("button.more")) return;
    const { list, length, cut } = target.dataset;
    lengths.set(list, Number(length));
    if (cut !== undefined) longestCut = Math.max(longestCut, Number(length));
    redraw();
  });
}
