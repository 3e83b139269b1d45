// The map of the nodes: cards while they are few, and small squares up to many thousands.

import { byId, element, fill, offer, onChoice } from "./dom.js";
import { link } from "./links.js";
import { deviceStrips } from "./node_devices.js";
import { sharesOn, taintsOf, usageRows, usageText } from "./node_usage.js";
import { badge, faint, showTip } from "./parts.js";
import { showSquares } from "./squares.js";
import { counted, inOrder, mapOf, number } from "./text.js";

const ZONE = "topology.kubernetes.io/zone";
// Choices of colour other than a resource, whose values begin with "=".
const FULLEST = "fullest";
const VERDICT = "verdict";
const MARKS = { preempting: "preempting", holding: "held for a pod", suspect: "suspect", cordoned: "cordoned" };

const map = byId("map");
let scene;
let nodes = new Map(); // by name
let marked; // the name of the chosen node, or of the chosen pod's
let verdicts; // on the chosen pod

const heat = (share) => `heat-${share > 0 ? Math.min(5, Math.floor(share * 5) + 1) : 0}`;

export function showMap(latest) {
  scene = latest;
  nodes = new Map(scene.nodes.map((node) => [node.node, node]));
  draw();
}

export function markOnMap(node, latest) {
  if (node === marked && !latest && !verdicts) return;
  marked = node;
  verdicts = latest && { feasible: mapOf(latest.feasible), infeasible: mapOf(latest.infeasible) };
  draw();
}

function draw() {
  if (!scene) return;
  const offered = new Set(scene.nodes.flatMap((node) => Object.keys(node.allocatable)));
  const colours = inOrder(offered).map((name) => [`=${name}`, name]);
  if (verdicts) colours.push([VERDICT, "verdict on the pod"]);
  const colour = offer(byId("colour"), [[FULLEST, "fullest resource"], ...colours], FULLEST);
  const labels = scene.groupLabels.map((name) => [`=${name}`, name]);
  const label = offer(byId("group"), [["", "nothing"], ...labels], `=${ZONE}`).slice(1);
  const valueOf = (node) => (label ? (mapOf(node.labels).get(label) ?? "(no such label)") : "");
  const groups = [...Map.groupBy(scene.nodes, valueOf)]
    .sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }))
    .map(([value, members]) => ({
      value,
      members,
      heading: label && element("h3", {}, element("span.cut", { title: value }, value), element("span.faint", {}, number(members.length))),
    }));

  const [preempting, holding, seen] = [new Set(scene.preempting), new Set(scene.holding), new Set()];
  const marksOf = (node) => {
    const has = { ...node, preempting: preempting.has(node.node), holding: holding.has(node.node) };
    return Object.keys(MARKS).filter((mark) => has[mark]);
  };
  const classesOf = (node) => {
    const classes = ["node", shade(node, colour), ...marksOf(node), ...(node.node === marked ? ["marked"] : [])];
    classes.forEach((each) => seen.add(each));
    return classes;
  };
  map.className = scene.asCards ? "cards" : "squares";
  if (scene.asCards) {
    const cells = (members) => element("div.cells", {}, members.map((node) => card(node, classesOf(node))));
    const drawn = groups.map(({ value, heading, members }) => element("div.group", { key: value }, heading, cells(members)));
    fill(map, drawn, !nodes.size && faint("There are no nodes at this moment."));
  } else {
    showSquares(map, groups, classesOf);
  }
  drawKey(colour, seen);
}

function shade(node, colour) {
  if (colour === VERDICT) {
    return verdicts.feasible.has(node.node) ? "fits" : verdicts.infeasible.has(node.node) ? "refuses" : "absent";
  }
  const shares = sharesOn(node);
  if (colour === FULLEST) return heat(Math.max(0, ...shares.values()));
  return shares.has(colour.slice(1)) ? heat(shares.get(colour.slice(1))) : "absent";
}

function card(node, classes) {
  const marks = ["preempting", "holding"].filter((mark) => classes.includes(mark));
  const content = [
    element("span.title", {}, element("b", {}, node.node), element("span.faint", {}, counted(node.requested.pods, "pod"))),
    usageRows(node),
    deviceStrips(node.devices),
    marks.length > 0 && element("span", {}, marks.map((mark) => badge(mark, MARKS[mark]))),
    taintsOf(node).length > 0 && element("span.faint.small", {}, taintsOf(node).join(", ")),
  ];
  return link({ node: node.node }, content, ["a", ...classes].join("."), { "data-node": node.node });
}

function drawKey(colour, seen) {
  const square = (name) => element(`i.swatch.${name}`);
  const words = { fits: "fits", refuses: "refuses", absent: colour === VERDICT ? "not there then" : "has none", ...MARKS };
  fill(
    byId("key"),
    colour !== VERDICT && element("span.scale", {}, "empty ", [0, 1, 2, 3, 4, 5].map((step) => square(`heat-${step}`)), " full"),
    Object.entries(words).map(([name, text]) => seen.has(name) && element("span", {}, square(name), text)),
  );
}

function describe(target, place) {
  const node = nodes.get(target.closest(".node")?.dataset.node);
  if (!node || (scene.asCards && !verdicts)) return;
  const scores = verdicts?.feasible.get(node.node);
  const reasons = verdicts?.infeasible.get(node.node);
  showTip(
    place,
    element("b", {}, node.node),
    counted(node.requested.pods, "pod"),
    inOrder(sharesOn(node).keys()).map((name) => `${name} ${usageText(node, name)}`),
    taintsOf(node),
    scores && `Fits the pod, with a score of ${scores.total}`,
    reasons && `Refuses the pod: ${reasons.join("; ")}`,
  );
}

map.onpointermove = (event) => describe(event.target, event);
map.addEventListener("focusin", ({ target }) => {
  const { x, y } = target.getBoundingClientRect();
  if (!scene.asCards) describe(target, { clientX: x, clientY: y });
});
map.addEventListener("focusout", () => (byId("tip").hidden = true));
new ResizeObserver(() => scene?.asCards || requestAnimationFrame(draw)).observe(byId("cluster"));
onChoice(byId("colour"), draw);
onChoice(byId("group"), draw);
