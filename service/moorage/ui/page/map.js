// The map of the nodes: cards while they are few, and small squares up to many thousands.

import {
  amount, byId, counted, element, fill, hideTip, inOrder, mapOf, meter, number, percent, series, showTip, swatch,
} from "./text.js";

const MOST_CARDS = 24;
const PIXELS = { smallest: 6, largest: 30, heading: 118, line: 18, gap: 6, margin: 8, lists: 230 };
const ZONE = "topology.kubernetes.io/zone";
// Choices of colour other than a resource, whose values begin with "=".
const FULLEST = "fullest";
const VERDICT = "verdict";

const heat = (share) => `heat-${share > 0 ? Math.min(5, Math.floor(share * 5) + 1) : 0}`;

function sharesOf(node) {
  const requested = mapOf(node.requested);
  const offered = Object.entries(node.allocatable).filter(([, units]) => units);
  return new Map(offered.map(([name, units]) => [name, requested.get(name) / units]));
}

export function usageRows(node, most = Infinity) {
  const shares = sharesOf(node);
  const rows = inOrder(shares.keys()).slice(0, most).flatMap((name, index) => [
    element("span.cut.faint", { title: name }, name),
    meter(shares.get(name), series(index)),
    element("span.figure", {}, usageText(node, name)),
  ]);
  return element("span.usage", {}, rows);
}

const usageText = (node, name) =>
  `${amount(name, node.requested[name])} / ${amount(name, node.allocatable[name])}`;

export const taintsOf = (node) => [
  ...(node.cordoned ? ["cordoned"] : []),
  ...(node.suspect ? ["suspect"] : []),
  ...node.taints.map(({ key = "", value, effect }) => `${key}${value ? `=${value}` : ""}:${effect}`),
];

function offer(select, choices, preferred) {
  const wanted = select.dataset.chosen ?? preferred;
  const signature = JSON.stringify(choices);
  if (select.dataset.choices !== signature) { // rebuilding would close it under the pointer
    fill(select, choices.map(([value, text]) => element("option", { value }, text)));
    select.dataset.choices = signature;
  }
  select.value = choices.some(([value]) => value === wanted) ? wanted : choices[0][0];
  return select.value;
}

export class NodeMap {
  #map = byId("map");
  #nodes = new WeakMap(); // by cell
  #squares = new Map(); // by name: kept, as making thousands anew is most of the work
  #scene;
  #verdicts; // for the chosen pod
  #marked;

  constructor(openNode) {
    const nodeAt = (event) => this.#nodes.get(event.target.closest(".node"));
    this.#map.onclick = (event) => nodeAt(event) && openNode(nodeAt(event).node);
    this.#map.onpointermove = (event) => this.#describe(event, nodeAt(event));
    this.#map.onpointerleave = hideTip;
    addEventListener("resize", () => this.#draw());
    for (const select of [byId("colour"), byId("group")]) {
      select.onchange = () => {
        select.dataset.chosen = select.value;
        this.#draw();
      };
    }
  }

  show(scene) {
    this.#scene = scene;
    this.#draw();
  }

  mark(node, verdicts) {
    const { feasible = {}, infeasible = {} } = verdicts ?? {};
    if (node === this.#marked && !verdicts && !this.#verdicts) return;
    this.#marked = node;
    this.#verdicts = verdicts && { feasible: mapOf(feasible), infeasible: mapOf(infeasible) };
    this.#draw();
  }

  #describe(event, node) {
    if (!node) return hideTip();
    const scores = this.#verdicts?.feasible.get(node.node);
    const reasons = this.#verdicts?.infeasible.get(node.node);
    showTip(
      event,
      element("b", {}, node.node),
      counted(node.requested.pods, "pod"),
      inOrder(sharesOf(node).keys()).map((name) => `${name} ${usageText(node, name)}`),
      taintsOf(node),
      scores && `Fits the pod, with a score of ${scores.total}`,
      reasons && `Refuses the pod: ${reasons.join("; ")}`,
    );
  }

  #draw() {
    if (!this.#scene) return;
    const { nodes, usage, groupLabels } = this.#scene;
    const colours = inOrder(Object.keys(usage.allocatable)).map((name) => [`=${name}`, name]);
    if (this.#verdicts) colours.push([VERDICT, "verdict on the pod"]);
    const colour = offer(byId("colour"), [[FULLEST, "fullest resource"], ...colours], FULLEST);
    const labels = groupLabels.map((name) => [`=${name}`, name]);
    const label = offer(byId("group"), [["", "nothing"], ...labels], `=${ZONE}`).slice(1);

    const groups = new Map();
    for (const node of nodes) {
      const value = label ? (mapOf(node.labels).get(label) ?? "(no such label)") : "";
      if (!groups.has(value)) groups.set(value, []);
      groups.get(value).push(node);
    }
    const asCards = nodes.length <= MOST_CARDS;
    this.#map.style.setProperty("--side", `${this.#sideFor([...groups.values()], label)}px`);
    this.#map.className = asCards ? "cards" : "squares";
    const preempting = new Set(this.#scene.preempting);
    const cell = (node) => {
      const made = asCards ? this.#card(node) : this.#square(node);
      made.className = [
        "node",
        this.#shade(node, colour),
        node.cordoned ? "cordoned" : "",
        preempting.has(node.node) ? "preempting" : "",
        node.node === this.#marked ? "marked" : "",
      ].join(" ");
      this.#nodes.set(made, node);
      return made;
    };
    const sorted = [...groups].sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
    fill(
      this.#map,
      sorted.map(([value, members]) => {
        const cells = element("div.cells");
        for (const node of members) cells.append(cell(node));
        const count = element("span.faint", {}, number(members.length));
        const heading = element("h3", {}, element("span.cut", { title: value }, value), count);
        return element("div.group", {}, label && heading, cells);
      }),
      !nodes.length && element("p.faint", {}, "There are no nodes at this moment."),
    );
    this.#drawKey(colour, preempting.size > 0, nodes.some((node) => node.cordoned));
  }

  // The largest squares that leave the whole map, and the lists under it, in view.
  #sideFor(groups, hasHeadings) {
    const width = this.#map.clientWidth - PIXELS.margin - (hasHeadings ? PIXELS.heading : 0);
    const room = innerHeight - this.#map.offsetTop - PIXELS.lists;
    const heightOf = (count, side) => Math.ceil(count / Math.floor(width / (side + 1))) * (side + 1);
    const height = (side) =>
      groups.reduce((sum, each) => sum + Math.max(heightOf(each.length, side), PIXELS.line) + PIXELS.gap, 0);
    let side = PIXELS.largest;
    while (side > PIXELS.smallest && height(side) > room) side -= 1;
    return side;
  }

  #shade(node, colour) {
    if (colour === VERDICT) {
      if (this.#verdicts.feasible.has(node.node)) return "fits";
      return this.#verdicts.infeasible.has(node.node) ? "refuses" : "absent";
    }
    const shares = sharesOf(node);
    if (colour === FULLEST) return heat(Math.max(0, ...shares.values()));
    return shares.has(colour.slice(1)) ? heat(shares.get(colour.slice(1))) : "absent";
  }

  #square(node) {
    if (!this.#squares.has(node.node)) this.#squares.set(node.node, element("div"));
    return this.#squares.get(node.node);
  }

  #card(node) {
    const name = element("b.cut", {}, node.node);
    const pods = element("span.faint", {}, counted(node.requested.pods, "pod"));
    const taints = taintsOf(node).join(", ");
    return element(
      "button",
      { type: "button" },
      element("span.title", {}, name, pods),
      usageRows(node, 4),
      taints && element("span.cut.faint.small", {}, taints),
    );
  }

  #drawKey(colour, anyPreempting, anyCordoned) {
    const entry = (name, text) => element("span", {}, swatch(`var(--${name})`), text);
    const scale = [0, 1, 2, 3, 4, 5].map((step) => swatch(`var(--heat-${step})`));
    fill(
      byId("key"),
      colour === VERDICT
        ? [entry("bind", "fits"), entry("refuses", "refuses")]
        : element("span.scale", {}, "empty ", scale, ` ${percent(1)}`),
      anyPreempting && entry("preempt", "preempting"),
      anyCordoned && entry("cordoned", "cordoned"),
    );
  }
}
