// Links to pods, nodes, queues and moments.

import { addressWith, navigate } from "./address.js";
import { element } from "./dom.js";
import { momentText } from "./moments.js";
import { mapOf } from "./text.js";

export function link(changes, text, shape = "a", attributes = {}) {
  const target = JSON.stringify(changes);
  return element(shape, { href: addressWith(changes), "data-go": target, key: target, ...attributes }, text);
}

const at = (moment) => moment && { at: momentText(moment) };

export const podLink = (pod, uid = "", moment = null) => link({ pod, uid, ...at(moment) }, pod);
export const nodeLink = (node, moment = null) => link({ node, ...at(moment) }, node);
export const queueLink = (queue) => link({ queue }, queue);
export const momentLink = (moment, text) => link(at(moment), text);
export const commas = (items) => items.flatMap((each, index) => (index ? [", ", each] : [each]));

// The text of a story's entry or of a remark, with a link in the place of each name.
export function linked({ text, others = [], uids, nodes = [], moment }) {
  // With no uid, only the moment tells a pod from a later one of its name.
  const uidOf = mapOf(uids);
  const links = new Map([
    ...nodes.map((node) => [node, () => nodeLink(node)]),
    ...others.map((pod) => [pod, () => podLink(pod, uidOf.get(pod), !uidOf.get(pod) && moment)]),
  ]);
  links.delete("");
  if (!links.size) return [text];
  const names = [...links.keys()].sort((a, b) => b.length - a.length);
  const escaped = names.map((name) => name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const parts = text.split(new RegExp(`(?<![\\w/.-])(${escaped.join("|")})(?![\\w/-]|\\.\\w)`));
  const unnamed = names.filter((name) => !parts.some((part, index) => index % 2 && part === name));
  return [
    parts.map((part, index) => (index % 2 ? links.get(part)() : part)),
    unnamed.length > 0 && [" (", commas(unnamed.map((name) => links.get(name)())), ")"],
  ];
}

// A list that moved between the press and the release of a button would swallow the click, so
// whatever redraws the page waits for this.
let release = Promise.resolve();
export const released = () => release;

addEventListener("pointerdown", ({ target }) => {
  if (!target.closest("a, button")) return;
  release = new Promise((resolve) => {
    const ends = new AbortController();
    const soon = () => {
      ends.abort();
      setTimeout(resolve); // the click comes after the release
    };
    for (const type of ["pointerup", "pointercancel", "contextmenu"]) addEventListener(type, soon, { signal: ends.signal });
  });
});

addEventListener("click", (event) => {
  const clicked = event.target.closest("[data-go]");
  if (!clicked || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  // By the second click of a double click, another link may lie under the pointer.
  if (event.detail < 2) navigate(JSON.parse(clicked.dataset.go));
});
