// One figure over the whole log. Each column shows the highest value in its stretch of the log,
// and a click goes to the moment at which that value was reached.

import { navigate } from "./address.js";
import { element } from "./dom.js";
import { link } from "./links.js";
import { compareMoments, momentText } from "./moments.js";
import { hideTip, showTip } from "./parts.js";
import { clock, number } from "./text.js";

const REACH_PIXELS = 4; // a spike that is one pixel wide would be hard to hit
const HEIGHT = 100;
const lanes = new Map(); // by name

export function columnOf(columns, moment) {
  const index = columns.findIndex((each) => compareMoments(each.moment, moment) >= 0);
  return index < 0 ? columns.length - 1 : index;
}

export const columnText = ({ time, seq }) => clock(time) || `seq ${number(seq)}`;

export class Lane {
  // Each of `peaks` is null, or [value, outOf, moment]. `words` describes a value and its outOf.
  constructor(name, columns, peaks, words) {
    Object.assign(this, { name, columns, words });
    this.peaks = columns.map(({ moment }, index) => {
      const [value = 0, outOf = null, reached = null] = peaks?.[index] ?? [];
      return { value, outOf, moment: reached ?? moment };
    });
    this.highest = this.peaks.reduce((best, each) => (each.value > best.value ? each : best), { value: 0 });
    lanes.set(name, this);
  }

  // It is as tall as its highest value. `withLimit` also draws each `outOf`, as a line.
  chart(colour, moment, withLimit = false) {
    const limits = withLimit && this.peaks.some((each) => each.outOf !== null) && this.peaks.map((each) => each.outOf ?? 0);
    const most = Math.max(this.highest.value, ...(limits || [])) || 1;
    const y = (value) => (HEIGHT * (1 - (value && Math.max(value / most, 0.06)))).toFixed(1);
    const steps = (values) => `M0,${y(values[0] ?? 0)}${values.map((each, index) => `V${y(each)}H${index + 1}`).join("")}`;
    const outline = steps(this.peaks.map((each) => each.value));
    const cursor = columnOf(this.columns, moment) + 0.5;
    return element(
      "svg.chart",
      {
        viewBox: `0 0 ${this.columns.length || 1} ${HEIGHT}`,
        preserveAspectRatio: "none",
        role: "img",
        "aria-label": `${this.name} over time`,
        "data-lane": this.name,
        style: { color: colour },
      },
      element("path.area", { d: `${outline}V${HEIGHT}H0Z` }),
      limits && element("path.limit", { d: steps(limits) }),
      element("path.cursor", { d: `M${cursor},-8V${HEIGHT + 8}` }),
    );
  }

  peakLink(text) {
    const { value, outOf, moment } = this.highest;
    if (!value) return element("span.peak.faint", {}, "none");
    const attributes = { key: "peak", title: `Go to the peak: ${this.words(value, outOf)}` };
    return link({ at: momentText(moment) }, `peak ${text(value, outOf)}`, "a.peak", attributes);
  }

  // The column under the pointer, or a higher one within a few pixels.
  indexAt(event, svg) {
    const { left, width } = svg.getBoundingClientRect();
    const count = this.columns.length;
    const at = (x) => Math.max(0, Math.min(count - 1, Math.floor(((x - left) / width) * count)));
    let best = at(event.clientX);
    for (let index = at(event.clientX - REACH_PIXELS); index <= at(event.clientX + REACH_PIXELS); index += 1) {
      if (this.peaks[index].value > this.peaks[best].value) best = index;
    }
    return best;
  }
}

function pointedAt(event) {
  const svg = event.target.closest?.("[data-lane]");
  const lane = svg && lanes.get(svg.dataset.lane);
  return lane?.columns.length ? { lane, index: lane.indexAt(event, svg) } : {};
}

addEventListener("click", (event) => {
  const { lane, index } = pointedAt(event);
  if (lane) navigate({ at: momentText(lane.peaks[index].moment) });
});
addEventListener("pointermove", (event) => {
  const { lane, index } = pointedAt(event);
  if (!lane) return;
  const { value, outOf } = lane.peaks[index];
  showTip(event, element("b", {}, `${lane.name}: ${lane.words(value, outOf)}`), `by ${columnText(lane.columns[index])}`);
});
addEventListener("pointerout", hideTip);
