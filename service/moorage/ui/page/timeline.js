// The chart and its slider. Samples are evenly spaced in activity, so quiet hours take no room.

import {
  byId, clock, counted, element, fill, hideTip, inOrder, mapOf, number, percent, series, showTip, swatch,
} from "./text.js";

const INSET = 8; // half of the slider's thumb, so that the two line up
const LANES = { use: [4, 68], waiting: [78, 108], preemptions: [118, 134] }; // top and bottom
const AXIS = 150;
const MOST_RESOURCES = 4;
const TICK_PIXELS = 170;

export const compareMoments = (a, b) => a[0] - b[0] || a[1] - b[1];

function shape(tag, attributes, text = "") {
  const made = document.createElementNS(byId("chart").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

export class Timeline {
  samples = [];
  #chart = byId("chart");
  #slider = byId("slider");
  #cursor = shape("line", { class: "cursor", y1: 0, y2: LANES.preemptions[1] + 2 });

  constructor(goTo) {
    const choose = (index) => goTo(this.samples[index].moment.join());
    this.#slider.oninput = () => {
      this.#placeCursor();
      choose(this.#slider.valueAsNumber);
    };
    this.#chart.onclick = (event) => {
      const index = this.#indexAt(event);
      const near = [0, -1, 1, -2, 2].map((step) => this.samples[index + step]);
      const preempted = event.offsetY > LANES.waiting[1] && near.find((each) => each?.preemptions);
      if (preempted) goTo(String(preempted.lastPreemption));
      else if (near[0]) choose(index);
    };
    this.#chart.onpointermove = (event) => this.#describe(event);
    this.#chart.onpointerleave = hideTip;
    new ResizeObserver(() => this.#draw()).observe(byId("lanes"));
  }

  show(samples) {
    this.samples = samples;
    this.#slider.max = Math.max(samples.length - 1, 0);
    this.#draw();
  }

  pointAt(moment) {
    const index = this.samples.findLastIndex((each) => compareMoments(each.moment, moment) <= 0);
    this.#slider.value = Math.max(index, 0);
    this.#placeCursor();
  }

  #x(index) {
    const room = this.#chart.clientWidth - 2 * INSET;
    return INSET + (room * index) / Math.max(this.samples.length - 1, 1);
  }

  #indexAt(event) {
    const last = this.samples.length - 1;
    const index = Math.round((event.offsetX - INSET) / (this.#x(1) - INSET));
    return Math.max(0, Math.min(last, index));
  }

  #placeCursor() {
    const x = this.#x(this.#slider.valueAsNumber);
    this.#cursor.setAttribute("transform", `translate(${x})`);
  }

  #describe(event) {
    const sample = this.samples[this.#indexAt(event)];
    if (!sample) return;
    showTip(
      event,
      `${clock(sample.time)} seq ${number(sample.seq)}`,
      Object.entries(sample.utilisation).map(([name, share]) => `${name} ${percent(share)}`),
      `up to ${counted(sample.mostWaiting, "pod")} waiting`,
      sample.preemptions > 0 && counted(sample.preemptions, "preemption"),
    );
  }

  // A value holds until the next sample.
  #steps(values, most, [top, bottom]) {
    const y = (value) => (bottom - (bottom - top) * Math.min(value / most, 1)).toFixed(1);
    const moves = values.map((value, index) => `H${this.#x(index).toFixed(1)}V${y(value)}`);
    return `M${INSET},${y(values[0] ?? 0)}${moves.join("")}`;
  }

  #draw() {
    const { samples } = this;
    const shares = samples.map((each) => mapOf(each.utilisation));
    const used = shares.flatMap((each) => [...each.keys()].filter((name) => each.get(name)));
    const resources = inOrder(new Set(used)).slice(0, MOST_RESOURCES);
    const waiting = samples.map((each) => each.mostWaiting);
    const preemptions = samples.map((each) => each.preemptions);
    const mostWaiting = Math.max(0, ...waiting);
    const right = this.#x(Math.max(samples.length - 1, 1));
    const rule = (y, kind) => shape("line", { class: kind, x1: INSET, x2: right, y1: y, y2: y });
    const [top, bottom] = LANES.use;
    fill(
      this.#chart,
      [top, (top + bottom) / 2].map((y) => rule(y, "grid")),
      Object.values(LANES).map(([, y]) => rule(y, "base")),
      resources.map((name, index) => {
        const d = this.#steps(shares.map((each) => each.get(name) ?? 0), 1, LANES.use);
        const line = shape("path", { class: "use", d });
        line.style.stroke = series(index);
        return line;
      }),
      shape("path", {
        class: "waiting",
        d: `${this.#steps(waiting, mostWaiting || 1, LANES.waiting)}V${LANES.waiting[1]}H${INSET}Z`,
      }),
      this.#bars(preemptions),
      shape("text", { x: INSET + 2, y: top + 12 }, "100% requested"),
      this.#ticks(),
      this.#cursor,
    );
    this.#placeCursor();
    const entry = (colour, text) => element("div", { title: text }, swatch(colour), text);
    const total = preemptions.reduce((sum, each) => sum + each, 0);
    fill(
      byId("legend"),
      element("div.resources", {}, resources.map((name, index) => entry(series(index), name))),
      entry("var(--waiting)", `waiting, peak ${number(mostWaiting)}`),
      entry("var(--preempt)", counted(total, "preemption")),
    );
  }

  #bars(counts) {
    const [top, bottom] = LANES.preemptions;
    const most = Math.max(...counts);
    return counts.map((count, index) => {
      const height = 4 + ((bottom - top - 4) * count) / most;
      const place = { x: this.#x(index) - 1.5, y: bottom - height, width: 3, height };
      return count > 0 && shape("rect", { class: "preemption", ...place });
    });
  }

  #ticks() {
    const last = this.samples.length - 1;
    const count = Math.min(last, Math.floor(this.#chart.clientWidth / TICK_PIXELS));
    const timed = new Set(this.samples.map((each) => clock(each.time)).filter(Boolean)).size > 1;
    let previous = "";
    return Array.from({ length: count > 0 ? count + 1 : 0 }, (_, tick) => {
      const index = Math.round((tick * last) / count);
      const sample = this.samples[index];
      const full = timed ? clock(sample.time) : `seq ${number(sample.seq)}`;
      if (!full || full === previous) return false;
      const text = timed && full.startsWith(previous.slice(0, 10) || "?") ? full.slice(11) : full;
      previous = full;
      const anchor = tick === 0 ? "start" : tick === count ? "end" : "middle";
      return shape("text", { x: this.#x(index), y: AXIS, "text-anchor": anchor }, text);
    });
  }
}
