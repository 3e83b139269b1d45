// The waiting pods, by cause.

import { byId, element, fill } from "./dom.js";
import { linked, podLink, queueLink } from "./links.js";
import { firstOf } from "./more.js";
import { faint } from "./parts.js";
import { duration, gangText, number, sum } from "./text.js";

const GROUPS = 20;
const PODS = 3;

export const countWaiting = ({ waitingGroups }) => sum(waitingGroups.map((each) => (each.isCounted ? each.count : 0)));

// The waits count to `now`.
export function showWaiting(scene, now) {
  const count = countWaiting(scene);
  fill(byId("waiting-count"), number(count));
  fill(
    byId("waiting"),
    !count && faint("No pod is waiting."),
    firstOf("causes", scene.waitingGroups, GROUPS, (each) => group(each, scene, now)),
  );
}

function group({ cause, count, gang, pods, isCounted }, { waitingGroups }, now) {
  const named = waitingGroups.length > PODS && count > PODS ? 1 : PODS; // so that more causes are in view
  // Pods in a row with one message share it.
  const waiter = ({ pod, message, since, queue, node }, index, shown) =>
    element(
      "div.waiter",
      { key: pod },
      element(
        "div.line",
        {},
        podLink(pod),
        element("span.faint.small", {}, queue && ["queue ", queueLink(queue)], queue && duration(since, now) && " · ", duration(since, now)),
      ),
      message !== shown[index + 1]?.message && element("div.faint.small", {}, linked({ text: message, nodes: [node] })),
    );
  return element(
    `div.cause${isCounted ? "" : ".uncounted"}`,
    { key: cause },
    element("h3", {}, element("b.count", {}, number(count)), element("span", {}, cause, gang && `: ${gangText(gang)}`)),
    firstOf(`waiting ${cause}`, pods, named, waiter, count),
  );
}
