// One node: its room, its devices, its pods and its story.

import { deviceSections } from "./node_devices.js";
import { taintsOf, usageRows } from "./node_usage.js";
import { chips, faint } from "./parts.js";
import { compareMoments } from "./moments.js";
import { moreButton } from "./more.js";
import { podsSection } from "./pod_rows.js";
import { remarkSection, storySection } from "./story.js";
import { number } from "./text.js";

export function nodePanel({ name, node, pods, remarks, story, leftOut, podsAfter }, { moment }) {
  const hasJoined = story.some((entry) => compareMoments(entry.moment, moment) <= 0);
  const gaps = [
    leftOut > 0 && `Left out, as far from this moment: ${number(leftOut)}. `,
    podsAfter > 0 && `Pods' comings and goings are told from event ${number(podsAfter + 1)} on. `,
  ];
  const content = [
    node && [
      chips(node.labels),
      taintsOf(node).length > 0 && faint(`Taints: ${taintsOf(node).join(", ")}`),
      usageRows(node),
    ],
    remarkSection("Remarks", remarks),
    node && deviceSections(node.devices),
    (node || pods.length > 0) && podsSection("node", name, pods),
    storySection(name, story, moment),
    (leftOut > 0 || podsAfter > 0) && faint(gaps.filter(Boolean), moreButton(`whole ${name}`, "Tell the whole story")),
  ];
  return { name, state: node ? "" : hasJoined ? "gone" : "upcoming", content, marked: name };
}
