// A queue's usage against its entitlement, over the whole log.

import { element } from "./dom.js";
import { Lane } from "./lane.js";
import { badge } from "./parts.js";
import { ask } from "./server.js";
import { amount, mapOf, roughly } from "./text.js";

const histories = new Map(); // by queue
const asked = new Map(); // by queue: the version of the chart that it was last asked for at
let version = "";
let redraw;

export const onShares = (listener) => (redraw = listener);
export const expireShares = (latest) => (version = latest);

// As far as it is known. If that is out of date, the page is drawn again once it no longer is.
export function sharesOf(name) {
  if (asked.get(name) !== version) {
    asked.set(name, version);
    ask("shares", { name }).then(
      (history) => histories.set(name, history) && redraw(),
      () => asked.delete(name), // the notice already says what is wrong
    );
  }
  const { columns = [], resources } = histories.get(name) ?? {};
  return { columns, resources: mapOf(resources) };
}

export function shareLane(queue, resource, moment) {
  const { columns, resources } = sharesOf(queue);
  const words = (used, entitled) =>
    `uses ${amount(resource, used)}${entitled === null ? "" : `, entitled to ${amount(resource, entitled)}`}`;
  const lane = new Lane(`${queue}, ${resource}`, columns, resources.get(resource), words);
  return [lane.chart("var(--series-0)", moment, true), lane.peakLink((most) => roughly(resource, most))];
}

export function shareText(scene, queue, resource) {
  const [used, entitled] = mapOf(mapOf(scene.queueLoads).get(queue)).get(resource) ?? [0, 0];
  return element(
    "span.now",
    { title: "Usage, of entitlement" },
    element("b", {}, roughly(resource, used)),
    entitled !== null && [` of ${roughly(resource, entitled)} `, used > entitled && badge("preempt", "borrowing")],
  );
}
