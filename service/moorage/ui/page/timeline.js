// The lanes and their slider. Columns are evenly spaced in activity, so quiet hours take no room.

import { navigate } from "./address.js";
import { byId, element, fill } from "./dom.js";
import { columnOf, columnText, Lane } from "./lane.js";
import { momentText } from "./moments.js";
import { series } from "./parts.js";
import { amount, clock, counted, inOrder, mapOf, number, percent, roughly, sum } from "./text.js";
import { countWaiting } from "./waiting.js";

const TICK_PIXELS = 170;
const slider = byId("slider");
let chart = { columns: [], counts: {}, resources: {} };
let scene;
let isDragged = false;

export function showTimeline(latestChart = chart, latestScene = scene) {
  [chart, scene] = [latestChart, latestScene];
  if (!scene) return;
  const { columns, counts } = chart;
  const waiting = new Lane("waiting", columns, counts.waiting, (count) => counted(count, "pod"));
  const preemptions = new Lane("preemptions", columns, counts.preemptions, number);
  const total = sum(preemptions.peaks.map((each) => each.value));
  fill(
    byId("lanes"),
    row(waiting, "var(--waiting)", element("b", {}, number(countWaiting(scene))), waiting.peakLink(number)),
    total > 0 && row(preemptions, "var(--preempt)", "", element("span.peak.faint", {}, `${number(total)} in all`)),
    resourceRows(),
  );
  drawAxis();
  slider.max = Math.max(columns.length - 1, 0);
  slider.style.setProperty("--columns", columns.length || 1);
  if (!isDragged) slider.value = columnOf(columns, scene.moment);
  slider.ariaValueText = `${clock(scene.time)} ${scene.label}`.trim();
}

function row(lane, colour, now, peak) {
  const name = element("span.name", { title: lane.name }, lane.name);
  return element("div.lane", { key: lane.name }, name, element("span.now", {}, now), lane.chart(colour, scene.moment), peak);
}

// Every resource that is ever requested has a lane.
function resourceRows() {
  const [peaks, loads] = [mapOf(chart.resources), mapOf(scene.loads)];
  const isUsed = (name) => loads.get(name)?.[0] || peaks.get(name)?.some((each) => each?.[0]);
  return inOrder(new Set([...peaks.keys(), ...loads.keys()])).filter(isUsed).map((name, index) => {
    const share = (used, offered) => (offered ? percent(used / offered) : "none offered");
    const words = (used, offered) => `${amount(name, used)} of ${amount(name, offered ?? 0)} (${share(used, offered)})`;
    const lane = new Lane(name, chart.columns, peaks.get(name), words);
    const [used, offered] = loads.get(name) ?? [0, 0];
    const now = element(
      "span",
      { title: words(used, offered) },
      offered > 0 && [element("b", {}, roughly(name, used)), ` of ${roughly(name, offered)} · `],
      share(used, offered),
    );
    return row(lane, series(index), now, lane.peakLink((most, of) => `${roughly(name, most)} · ${share(most, of)}`));
  });
}

function drawAxis() {
  const { columns } = chart;
  const count = Math.min(columns.length, Math.max(3, Math.floor(byId("axis").clientWidth / TICK_PIXELS)));
  const isTimed = new Set(columns.map((each) => clock(each.time))).size > 1;
  let previous = "";
  const ticks = Array.from({ length: count }, (_, tick) => {
    const index = Math.round((tick * (columns.length - 1)) / Math.max(count - 1, 1));
    const full = isTimed ? clock(columns[index].time) || "start" : columnText({ seq: columns[index].seq });
    if (full === previous) return false;
    const [day, time] = full.split(" ");
    const text = isTimed && previous.startsWith(day) ? time : full;
    previous = full;
    const place = tick === 0 ? "first" : tick === count - 1 ? "last" : "";
    return element(`span.${place}`, { style: { "--at": `${(100 * (index + 0.5)) / columns.length}%` } }, text);
  });
  fill(byId("axis"), ticks);
}

slider.oninput = () => {
  const column = chart.columns[slider.valueAsNumber];
  if (column) navigate({ at: momentText(column.moment) }, "slider");
};
slider.onpointerdown = () => (isDragged = true);
for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => (isDragged = false));
new ResizeObserver(drawAxis).observe(byId("axis"));
