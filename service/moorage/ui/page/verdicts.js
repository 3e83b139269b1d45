// Every node's verdict on a pod: the best scores, the nearest misses, and the reasons for refusing.

import { element } from "./dom.js";
import { commas, link } from "./links.js";
import { firstOf } from "./more.js";
import { freeDevices } from "./node_devices.js";
import { faint, heading, series, swatch } from "./parts.js";
import { amounts, counted, gangText, inOrder, number } from "./text.js";

const SCORED = 5;
const NAMED = 3;

// `then` is the part of the address that makes a node's link show the node as it was judged.
export function verdictsSection(when, { decision, feasible, infeasible, nearestMisses, gang, note }, then) {
  const fitting = Object.entries(feasible);
  const all = counted(fitting.length + Object.keys(infeasible).length, "node");
  const nodeLink = (node) => link({ node, ...then }, node);
  return element(
    "section.verdicts",
    { key: when },
    heading(`${when}: it fits ${number(fitting.length)} of ${all}`),
    gang && element("p", {}, `Gang ${gang.gang}: ${gangText(gang)}.`),
    note && faint(note),
    fitting.length > 0 && scoreBars(when, fitting, decision?.type === "bind" && decision.node, nodeLink),
    nearestMisses.length > 0 && [element("h4", {}, "Nearest misses"), nearestMisses.map((each) => missRow(each, nodeLink))],
    refusals(when, infeasible, nodeLink),
  );
}

function missRow({ node, short, tooSmall, reasons, devices }, nodeLink) {
  const why = [
    amounts(short) && `lacks ${amounts(short)}`,
    tooSmall.length > 0 && `has too little ${inOrder(tooSmall).join(" and ")} even when empty`,
    ...reasons,
  ];
  const free = devices.length > 0 && element("div.faint.small", {}, freeDevices(`free ${node}`, devices));
  return element("div.miss", { key: node }, nodeLink(node), " ", why.filter(Boolean).join("; "), free);
}

function scoreBars(when, fitting, chosen, nodeLink) {
  const ranked = fitting.sort(([a, x], [b, y]) => (b === chosen) - (a === chosen) || y.total - x.total);
  const most = ranked.reduce((best, [, { total }]) => Math.max(best, total), 1);
  const plugins = Object.keys(ranked[0][1].scores);
  const part = (scores) => (plugin, index) => {
    const share = scores[plugin] / most;
    const style = { width: `${100 * share}%`, background: series(index) };
    return element("i", { style, title: `${plugin}: ${scores[plugin]}` }, share > 0.07 && String(scores[plugin]));
  };
  const row = ([node, { total, scores }]) =>
    element(
      "div.score",
      { key: node },
      element("span", {}, node === chosen && element("b.tick", { title: "Chosen" }, "✓ "), nodeLink(node)),
      element("span.stack", {}, plugins.map(part(scores))),
      element("b.figure", {}, String(total)),
    );
  const key = plugins.map((plugin, index) => element("span", {}, swatch(series(index)), plugin));
  return [element("div.scores", {}, firstOf(`scores ${when}`, ranked, SCORED, row)), element("div.plugins.small", {}, key)];
}

function refusals(when, infeasible, nodeLink) {
  const pairs = Object.entries(infeasible).flatMap(([node, reasons]) => reasons.map((reason) => ({ node, reason })));
  const groups = [...Map.groupBy(pairs, (each) => each.reason)].sort(([, a], [, b]) => b.length - a.length);
  const rows = groups.map(([reason, refused]) => {
    const [links, more] = firstOf(`refused ${when} ${reason}`, refused, NAMED, ({ node }) => nodeLink(node));
    const named = element("div.small", {}, commas(links), " ", more);
    return element("div.refusal", { key: reason }, element("b.count", {}, number(refused.length)), element("div", {}, reason, named));
  });
  return rows.length > 0 && [element("h4", {}, "Refused"), rows];
}
