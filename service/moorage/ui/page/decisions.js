// The latest decisions.

import { byId, element, fill } from "./dom.js";
import { link, nodeLink } from "./links.js";
import { firstOf } from "./more.js";
import { badge, faint } from "./parts.js";
import { number } from "./text.js";

const DECISIONS = 50;

export function showDecisions({ decisions, outlived, seq: latest, firstSeq }) {
  const isOutlived = new Set(outlived);
  const row = ({ seq, type, pod, uid, node, kind, name, message }) => {
    // With no uid, only the moment tells a pod from a later one of its name.
    const subject = pod && link({ pod, uid, ...(!uid && isOutlived.has(seq) && { at: String(seq) }) }, pod, "a", { key: "pod" });
    return element(
      "div.decision",
      { key: seq, title: message },
      link({ at: String(seq) }, number(seq), "a.seq"),
      element("span", {}, badge(type), " ", subject || `${kind} ${name} ${message}`, node && [" on ", nodeLink(node)]),
    );
  };
  const rows = firstOf("decisions", decisions, DECISIONS, row, latest - firstSeq);
  fill(byId("decisions"), rows, !decisions.length && faint("No decision yet."));
}
