// One pod: why it is where it is, its story, and every node's verdict on it.

import { element } from "./dom.js";
import { commas, link, linked, nodeLink, queueLink } from "./links.js";
import { compareMoments, justBefore, momentText } from "./moments.js";
import { firstOf } from "./more.js";
import { chips, faint } from "./parts.js";
import { remarkSection, storySection } from "./story.js";
import { amounts, clock, number } from "./text.js";
import { verdictsSection } from "./verdicts.js";

const NAMESAKES = 10;

const outcome = (verdicts) => JSON.stringify([verdicts.infeasible, verdicts.nearestMisses, verdicts.gang]);

export function podPanel(report, { moment }) {
  const { pod, story, decided, now } = report;
  const hasArrived = compareMoments(story.find((entry) => entry.type === "arrived").moment, moment) <= 0;
  const place = hasArrived && pod.state !== "gone" && (pod.node || pod.reservedNode || pod.heldNode);
  const isWaiting = hasArrived && Boolean(now) && !pod.node;
  const verdicts = [
    now && !(decided && outcome(now) === outcome(decided) && !isWaiting) && verdictsNow(report, hasArrived),
    decided && !(isWaiting && outcome(now) === outcome(decided)) && verdictsThen(report),
  ];
  const content = [
    faint(
      place && pod.node && ["On ", nodeLink(pod.node), ". "],
      `Priority ${pod.priority} (${pod.policy}); requests ${amounts(pod.requests) || "nothing"}`,
      pod.queue && ["; queue ", queueLink(pod.queue)],
      pod.uid && `; uid ${pod.uid}`,
    ),
    chips(pod.labels),
    hasArrived && pod.reason && element("p.reason", {}, linked({ text: pod.reason, nodes: [place || ""] })),
    remarkSection("It asks for", report.asks.map((text) => ({ text }))),
    hasArrived && [
      remarkSection("Why", report.causes),
      remarkSection("Devices", report.deviceRemarks),
      remarkSection("Sharing", report.remarks),
    ],
    // What keeps a waiting pod off the nodes matters more than its past.
    isWaiting && verdicts[0],
    storySection(pod.pod, story, moment),
    namesakes(report),
    isWaiting ? verdicts[1] : verdicts,
  ];
  return { name: pod.pod, state: hasArrived ? pod.state : "upcoming", content, marked: place, verdicts: now ?? decided };
}

const verdictsNow = ({ now }, hasArrived) =>
  hasArrived ? verdictsSection("At this moment", now, {}) : verdictsSection("At the end", now, { at: "" });

function verdictsThen({ decided, story }) {
  const { seq } = decided.decision;
  const before = justBefore(story.find((entry) => entry.seq === seq).moment);
  return verdictsSection(`Just before seq ${number(seq)}`, decided, { at: momentText(before) });
}

function namesakes({ pod, namesakes: others }) {
  const show = ({ uid, arrived, moment }) =>
    link({ pod: pod.pod, uid, at: momentText(moment) }, clock(arrived) || uid || "another");
  const [links, more] = firstOf(`namesakes ${pod.pod}`, others.toReversed(), NAMESAKES, show);
  return links.length > 0 && faint("Other pods of this name: ", commas(links), " ", more);
}
