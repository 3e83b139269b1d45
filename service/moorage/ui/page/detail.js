// The side panel: one pod with its story and scores, or one node with its pods.

import { deviceSections, freeText } from "./devices.js";
import { gangText } from "./lists.js";
import { taintsOf, usageRows } from "./map.js";
import { amounts, byId, clock, counted, element, fill, link, number, series, swatch } from "./text.js";
import { compareMoments } from "./timeline.js";

const NODES_SCORED = 5;
const NODES_NAMED = 3;
const MOST_ENTRIES = 200;
const MOST_PODS = 300;

const heading = (text) => element("h3", {}, text);
const faint = (...text) => element("p.faint", {}, ...text);
const commas = (items) => items.flatMap((each, index) => (index ? [", ", each] : [each]));

function title(name, state, { close }) {
  const button = element("button.close", { onclick: close, ariaLabel: "Close" }, "×");
  const badge = state && element(`span.badge.${state}`, {}, state);
  return element("div.bar", {}, element("h2", {}, name), badge, button);
}

function chips(labels) {
  const each = Object.entries(labels).map(([key, value]) => element("span", {}, `${key}=${value}`));
  return each.length > 0 && element("div.chips", {}, each);
}

export function showHint() {
  fill(
    byId("detail"),
    element("h2", {}, "Why is it waiting? Why there?"),
    faint("Find a pod, or choose one from the lists, to see its story and every node's verdict."),
    faint("Drag the slider to see the cluster at another moment. Choose a node to see its pods."),
  );
}

export function showMissing(name, message, actions) {
  fill(byId("detail"), title(name, "", actions), faint(message));
}

export function showNode({ node, pods }, actions) {
  const rows = pods.slice(0, MOST_PODS).map((pod) =>
    element(
      "div.waiter",
      {},
      link(pod.pod, () => actions.openPod(pod.pod)),
      " ",
      pod.state !== "bound" && element(`span.badge.${pod.state}`, {}, pod.state),
      element("div.faint.small", {}, `priority ${pod.priority}; ${amounts(pod.requests)}`, pod.queue && `; queue ${pod.queue}`),
    ),
  );
  fill(
    byId("detail"),
    title(node.node, "", actions),
    chips(node.labels),
    taintsOf(node).length > 0 && faint(`Taints: ${taintsOf(node).join(", ")}`),
    usageRows(node),
    deviceSections(node.devices, actions.openPod),
    heading(counted(pods.length, "pod")),
    rows,
    pods.length > MOST_PODS && faint(`and ${number(pods.length - MOST_PODS)} more`),
  );
}

export const hasArrived = ({ story }, moment) =>
  compareMoments(story.find((entry) => entry.type === "arrived").moment, moment) <= 0;

export function showPod(report, moment, actions) {
  const { pod, story, decided, now, remarks, deviceRemarks, namesakes: earlierPods } = report;
  const arrived = hasArrived(report, moment);
  const facts = `Priority ${pod.priority} (${pod.policy}); requests ${amounts(pod.requests) || "nothing"}`;
  const isStale = now && decided && verdictsOf(now) !== verdictsOf(decided);
  fill(
    byId("detail"),
    title(pod.pod, arrived ? pod.state : "upcoming", actions),
    faint(facts, pod.queue && `; queue ${pod.queue}`, pod.uid && `; uid ${pod.uid}`),
    chips(pod.labels),
    arrived && pod.reason && element("p.reason", {}, pod.reason),
    arrived && deviceRemarks.length > 0 && [heading("Devices"), ...deviceRemarks.map((each) => remarkRow(each, actions))],
    arrived && remarks.length > 0 && [heading("Sharing"), ...remarks.map((each) => remarkRow(each, actions))],
    heading("Story"),
    story.length > MOST_ENTRIES && faint(`The last ${MOST_ENTRIES} of ${number(story.length)} entries.`),
    element("ol.story", {}, story.slice(-MOST_ENTRIES).map((entry) => entryRow(entry, moment, actions))),
    earlierPods.length > 0 && earlierPodLinks(earlierPods, actions),
    now && (isStale || !decided) && verdictsSection(now, arrived ? "At this moment" : "At the end", actions),
    decided && verdictsSection(decided, `Just before seq ${decided.decision.seq}`, actions),
  );
}

const verdictsOf = (each) => JSON.stringify([each.infeasible, each.nearestMisses, each.gang]);

const podLinks = (pods, openPod) =>
  pods.length > 0 && element("div.small", {}, "See ", commas(pods.map((pod) => link(pod, () => openPod(pod)))));

const remarkRow = ({ text, others }, { openPod }) => element("div.remark", {}, text, podLinks(others, openPod));

function entryRow({ type, text, time, seq, event, moment, others }, present, { goTo, openPod }) {
  const label = [clock(time), seq ? `seq ${seq}` : !time && `event ${event}`].filter(Boolean);
  const tense = compareMoments(moment, present) > 0 ? "future" : "past";
  return element(
    `li.${type}.${tense}`,
    {},
    element("div.small", {}, link(label.join(" · "), () => goTo(moment.join()))),
    element("div", {}, text[0].toUpperCase() + text.slice(1)),
    podLinks(others, openPod),
  );
}

function earlierPodLinks(earlierPods, { goTo }) {
  const links = earlierPods.slice(-10).map(({ uid, arrived, moment }) =>
    link(clock(arrived) || uid || "another", () => goTo(moment.join())),
  );
  return faint("Other pods of this name: ", commas(links));
}

function verdictsSection({ decision, feasible, infeasible, nearestMisses, gang, note }, when, actions) {
  const fitting = Object.entries(feasible);
  const all = counted(fitting.length + Object.keys(infeasible).length, "node");
  const nodeLink = (name) => link(name, () => actions.openNode(name));
  const misses = nearestMisses.map(({ node, short, reasons, devices }) => {
    const lacks = amounts(short) && `lacks ${amounts(short)}`;
    const free = devices.length > 0 && element("div.faint.small", {}, freeText(devices));
    return element("div.pair", {}, nodeLink(node), element("span", {}, [lacks, ...reasons].filter(Boolean).join("; "), free));
  });
  return element(
    "section.verdicts",
    {},
    heading(`${when}: it fits ${number(fitting.length)} of ${all}`),
    gang && element("p", {}, `Gang ${gang.gang}: ${gangText(gang)}.`),
    note && faint(note),
    fitting.length > 0 && scoreBars(fitting, decision?.type === "bind" && decision.node, nodeLink),
    misses.length > 0 && [element("h4", {}, "Nearest misses"), ...misses],
    refusals(infeasible, nodeLink),
  );
}

function scoreBars(fitting, chosen, nodeLink) {
  const best = fitting
    .sort(([a, x], [b, y]) => (b === chosen) - (a === chosen) || y.total - x.total)
    .slice(0, NODES_SCORED);
  const most = Math.max(1, ...best.map(([, { total }]) => total));
  const plugins = Object.keys(best[0][1].scores);
  const rows = best.flatMap(([node, { total, scores }]) => [
    element("span.cut", {}, node === chosen && element("b.tick", { title: "Chosen" }, "✓ "), nodeLink(node)),
    element(
      "span.stack",
      {},
      plugins.map((plugin, index) => {
        const share = scores[plugin] / most;
        const style = { width: `${100 * share}%`, background: series(index) };
        return element("i", { style, title: `${plugin}: ${scores[plugin]}` }, share > 0.07 && String(scores[plugin]));
      }),
    ),
    element("b.figure", {}, String(total)),
  ]);
  const key = plugins.map((plugin, index) => element("span", {}, swatch(series(index)), plugin));
  return [element("div.scores", {}, rows), element("div.plugins.small", {}, key)];
}

function refusals(infeasible, nodeLink) {
  const byReason = new Map();
  for (const [node, reasons] of Object.entries(infeasible)) {
    for (const reason of reasons) {
      if (!byReason.has(reason)) byReason.set(reason, []);
      byReason.get(reason).push(node);
    }
  }
  const rows = [...byReason].sort(([, a], [, b]) => b.length - a.length).map(([reason, nodes]) => {
    const named = commas(nodes.slice(0, NODES_NAMED).map(nodeLink));
    const examples = element("div.small", {}, named, nodes.length > NODES_NAMED && ", …");
    return element("div.refusal", {}, element("b.count", {}, number(nodes.length)), element("div", {}, reason, examples));
  });
  return rows.length > 0 && [element("h4", {}, "Refused"), ...rows];
}
