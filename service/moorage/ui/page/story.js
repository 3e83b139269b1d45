// What happened to a pod or a node, and the sentences that explain it.

import { element } from "./dom.js";
import { linked, momentLink } from "./links.js";
import { compareMoments } from "./moments.js";
import { firstOf } from "./more.js";
import { heading } from "./parts.js";
import { clock, number, sentence } from "./text.js";

const ENTRIES = 12;

export function remarkSection(title, remarks) {
  const row = (remark) =>
    element("p.remark", {}, linked(remark), remark.moment && [" ", element("span.small", {}, momentLink(remark.moment, "Go there"))]);
  return remarks.length > 0 && element("section", { key: title }, heading(title), remarks.map(row));
}

// The entries on either side of the `present`, in order of time. Those after it are faint.
export function storySection(name, story, present) {
  const { past = [], future = [] } = Object.groupBy(story, (each) => (compareMoments(each.moment, present) > 0 ? "future" : "past"));
  const [before, earlier] = firstOf(`past ${name}`, past.reverse(), ENTRIES, (entry) => entryRow(entry, "past"));
  const [after, later] = firstOf(`future ${name}`, future, ENTRIES, (entry) => entryRow(entry, "future"));
  return element("section", { key: "story" }, heading("Story"), earlier, element("ol.story", {}, before.reverse(), after), later);
}

function entryRow(entry, tense) {
  const { type, text, time, seq, event, moment } = entry;
  const label = [clock(time), seq ? `seq ${number(seq)}` : !time && `event ${number(event)}`].filter(Boolean);
  const beginsWithName = [...entry.others, ...entry.nodes].some((name) => text.startsWith(name));
  return element(
    `li.${type}.${tense}`,
    { key: `${moment} ${type}` },
    element("div.small", {}, momentLink(moment, label.join(" · "))),
    element("div", {}, linked(beginsWithName ? entry : { ...entry, text: sentence(text) })),
  );
}
