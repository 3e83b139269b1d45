// One queue: its terms, its usage against its entitlement in each resource, and its pods.

import { element } from "./dom.js";
import { commas, queueLink } from "./links.js";
import { faint, heading } from "./parts.js";
import { podsSection } from "./pod_rows.js";
import { shareLane, sharesOf } from "./shares.js";
import { amount, inOrder, mapOf, number } from "./text.js";

const FIGURES = ["usage", "entitlement", "demand", "guarantee", "limit"];

export function queuePanel({ queue, children, pods, podCount }, scene) {
  const name = queue.queue;
  const loads = mapOf(mapOf(scene.queueLoads).get(name));
  const section = (resource) => {
    const known = { usage: 0, entitlement: loads.get(resource)?.[1] ?? undefined };
    const figures = FIGURES.map((term) => [term, mapOf(queue[term]).get(resource) ?? known[term]]);
    const cell = ([term, units]) =>
      units !== undefined && element("div", {}, element("dt", {}, term), element("dd", {}, amount(resource, units)));
    return element(
      "section",
      { key: resource },
      heading(resource),
      element("dl.figures", {}, figures.map(cell)),
      element("div.tall", {}, shareLane(name, resource, scene.moment)),
    );
  };
  const content = [
    faint(
      `Weight ${queue.weight}; ${number(queue.waiting)} waiting`,
      queue.parent && ["; part of ", queueLink(queue.parent)],
      children.length > 0 && ["; divided among ", commas(children.map((each) => queueLink(each)))],
    ),
    queue.problem && element("p.reason", {}, queue.problem),
    inOrder(new Set([...loads.keys(), ...sharesOf(name).resources.keys()])).map(section),
    !children.length && podsSection("queue", name, pods, podCount),
  ];
  return { name, content };
}
