// The pods of a node or of a queue.

import { element } from "./dom.js";
import { nodeLink, podLink, queueLink } from "./links.js";
import { firstOf } from "./more.js";
import { badge, heading } from "./parts.js";
import { amounts, clock, counted } from "./text.js";

const PODS = 20;

// `of` is "node" or "queue", which the rows then need not name.
export function podsSection(of, name, pods, total = pods.length) {
  const row = ({ pod, uid, state, node, queue, priority, requests, heldUntil, reason }) =>
    element(
      "div.waiter",
      { key: pod },
      podLink(pod, uid),
      state !== "bound" && [" ", badge(state)],
      element(
        "div.faint.small",
        {},
        `priority ${priority}; ${amounts(requests) || "no requests"}`,
        of === "node" && queue && ["; queue ", queueLink(queue)],
        of === "node" && heldUntil && `; expects to start by ${clock(heldUntil)}`,
        of === "queue" && node && ["; on ", nodeLink(node)],
        of === "queue" && reason && element("div", {}, reason),
      ),
    );
  return element("section", { key: "pods" }, heading(counted(total, "pod")), firstOf(`${of} ${name}`, pods, PODS, row, total));
}
