// The waiting pods and the latest decisions.

import { byId, element, fill, link, number } from "./text.js";

const opened = new Map(); // by cause: what the person folded or unfolded

export function showWaiting({ waitingGroups, gangs }, { openPod }) {
  const groups = waitingGroups.map(({ cause, count, pods }, index) => {
    const gang = gangs.find((each) => cause === `Gang ${each.gang}`);
    const open = opened.get(cause) ?? (index < 3 && count <= 5);
    return element(
      "details",
      { open },
      element(
        "summary",
        { onclick: (event) => opened.set(cause, !event.currentTarget.parentNode.open) },
        element("b.count", {}, number(count)),
        element("span", {}, cause, gang && `: ${gangText(gang)}`),
      ),
      pods.map(([pod, message], at) =>
        element(
          "div.waiter",
          {},
          link(pod, () => openPod(pod)),
          message !== pods[at + 1]?.[1] && element("div.faint.small", {}, message),
        ),
      ),
      count > pods.length && element("div.waiter.faint", {}, `and ${number(count - pods.length)} more`),
    );
  });
  fill(byId("waiting"), groups, !groups.length && element("p.faint", {}, "No pod is waiting."));
}

export function gangText({ minimum, bound, waiting }) {
  const needs = minimum === null ? "no PodGroup" : `needs ${number(minimum)}`;
  return `${needs}, ${number(bound)} bound, ${number(waiting)} waiting`;
}

export function showDecisions({ decisions }, { openPod, goTo }) {
  const rows = decisions.map(({ seq, type, pod, node, kind, name, message }) =>
    element(
      "div.decision",
      { title: message ?? "" },
      link(String(seq), () => goTo(String(seq))),
      element(`span.badge.${type}`, {}, type),
      element(
        "span.cut",
        {},
        pod ? link(pod, () => openPod(pod)) : `${kind} ${name} ${message}`,
        node && element("span.faint", {}, ` on ${node}`),
      ),
    ),
  );
  fill(byId("decisions"), rows, !rows.length && element("p.faint", {}, "No recent decision."));
}
