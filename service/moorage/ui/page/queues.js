// The card of the queues, as a tree.

import { byId, element, fill, offer, onChoice } from "./dom.js";
import { queueLink } from "./links.js";
import { firstOf } from "./more.js";
import { badge } from "./parts.js";
import { shareLane, shareText } from "./shares.js";
import { inOrder, mapOf, number } from "./text.js";

const QUEUES = 8;
let scene;

export function showQueues(latest = scene) {
  scene = latest;
  byId("queues-card").hidden = !scene.queues.length && !scene.warnings.length;
  const loads = Object.values(scene.queueLoads).flatMap(Object.entries);
  const resources = inOrder(new Set(loads.map(([name]) => name)));
  const counted = resources.find((name) => loads.some(([each, [, entitled]]) => each === name && entitled !== null));
  const resource = offer(byId("shared"), (resources.length ? resources : ["cpu"]).map((each) => [each, each]), counted);
  const row = ({ queue, waiting, problem, depth }) =>
    element(
      "div.lane",
      { key: queue },
      element(
        "span.name",
        { title: problem || queue, style: { "padding-left": `${12 * depth}px` } },
        queueLink(queue),
        waiting > 0 && [" ", badge("waiting", `${number(waiting)} waiting`)],
        problem && [" ", badge("rejected", "cut off")],
      ),
      shareText(scene, queue, resource),
      shareLane(queue, resource, scene.moment),
    );
  fill(byId("queues"), firstOf("queues", asTree(scene.queues, resource), QUEUES, row));
  fill(byId("warnings"), firstOf("warnings", scene.warnings, 2, (text) => element("p.reason", {}, `Warning: ${text}`)));
}

// Each parent comes before its children, and among siblings the busiest come first.
function asTree(queues, resource) {
  const used = (queue) => mapOf(queue.usage).get(resource) ?? 0;
  const sorted = queues.toSorted((a, b) => b.waiting - a.waiting || used(b) - used(a));
  const children = Map.groupBy(sorted, (each) => (each.problem ? null : each.parent));
  const below = (parent, depth) =>
    (children.get(parent) ?? []).flatMap((each) => [{ ...each, depth }, ...below(each.queue, depth + 1)]);
  return below(null, 0);
}

onChoice(byId("shared"), showQueues);
