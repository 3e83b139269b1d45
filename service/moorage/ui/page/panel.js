// The side panel, which shows one pod, node or queue. A story can take seconds to read, so the
// panel is asked for apart from the rest of the page, and never holds that up.

import { navigate, wanted } from "./address.js";
import { byId, element, fill } from "./dom.js";
import { link, released } from "./links.js";
import { markOnMap } from "./map.js";
import { momentText } from "./moments.js";
import { isOpened, listed } from "./more.js";
import { nodePanel } from "./node_panel.js";
import { badge, faint } from "./parts.js";
import { podPanel } from "./pod_panel.js";
import { queuePanel } from "./queue_panel.js";
import { ask, latestOnly } from "./server.js";
import { sentence } from "./text.js";

const PANELS = { pod: podPanel, node: nodePanel, queue: queuePanel };
const SLOW_MS = 200;
const panel = byId("detail");
let scene;
let answer; // the last one, with its question and its scene
let asking; // the question under way, with the means to give it up
let shown = ""; // the subject on show
let opener; // where the focus was before the panel opened

function question() {
  const { at = "", uid = "", ...address } = wanted();
  const kind = Object.keys(PANELS).find((each) => address[each]);
  if (!kind) return null;
  const name = address[kind];
  const length = { queue: { listed: listed() }, node: isOpened(`whole ${name}`) && { whole: "yes" } }[kind];
  const parameters = { name, uid, at: momentText(scene.moment), ...length };
  const subject = JSON.stringify([kind, name, uid]);
  return { kind, parameters, subject, intent: JSON.stringify([subject, at, length]), key: JSON.stringify([kind, parameters, scene.log]) };
}

export function showPanel(latest = scene) {
  scene = latest;
  if (!scene) return;
  // A log that only grows must not put the answer off for ever.
  if (asking && asking.intent !== question()?.intent) asking.controller.abort();
  panel.ariaBusy = "true";
  panel.classList.toggle("stale", answer?.intent !== question()?.intent);
  update();
}

const update = latestOnly(async (isSuperseded) => {
  const asked = question();
  if (asked && asked.key !== answer?.key) await load(asked);
  await released();
  if (!asked) close();
  else if (answer?.key === asked.key || answer?.failed === asked.key) show(asked, viewOf(asked));
  panel.ariaBusy = String(isSuperseded());
  if (answer?.intent === question()?.intent) panel.classList.remove("stale");
});

async function load(asked) {
  const [controller, then] = [new AbortController(), scene];
  asking = { intent: asked.intent, controller };
  // While a log is followed, the server gets as much rest as the last story took.
  if (answer?.intent === asked.intent) await pause(answer.restsUntil - performance.now(), controller.signal);
  const start = performance.now();
  const slow = setTimeout(() => asked.subject !== shown && show(asked, { content: faint("Reading the log…") }), SLOW_MS);
  try {
    const report = await ask(asked.kind, asked.parameters, controller.signal);
    answer = { key: asked.key, intent: asked.intent, scene: then, report, restsUntil: 2 * performance.now() - start };
  } catch (error) {
    if (!controller.signal.aborted) answer = { failed: asked.key, intent: asked.intent, restsUntil: 0, problem: error.message };
  }
  clearTimeout(slow);
  asking = null;
}

const pause = (ms, signal) =>
  new Promise((resolve) => {
    setTimeout(resolve, ms);
    signal.onabort = resolve;
  });

const viewOf = ({ kind }) =>
  answer.failed ? { content: faint(sentence(answer.problem)) } : PANELS[kind](answer.report, answer.scene);

function show({ kind, subject, parameters }, { name = parameters.name, state, content, marked, verdicts }) {
  const closer = link({ pod: "" }, "", "a.close", { "aria-label": "Close" });
  const title = element("h2", { tabindex: -1 }, name);
  const bar = element("div.bar", {}, element("span.faint", {}, sentence(kind)), title, state && badge(state), closer);
  if (panel.hidden) opener = document.activeElement;
  panel.hidden = false;
  fill(panel, bar, element("div", { key: subject }, content));
  markOnMap(marked, verdicts);
  if (subject === shown) return;
  shown = subject;
  panel.scrollTop = 0;
  if (!document.activeElement.matches("#jump-to, #slider")) panel.querySelector("h2").focus({ preventScroll: true });
  const { top } = panel.getBoundingClientRect();
  if (top < 0 || top > innerHeight * 0.6) panel.scrollIntoView();
}

function close() {
  const hadFocus = panel.contains(document.activeElement);
  [panel.hidden, shown] = [true, ""];
  markOnMap();
  if (hadFocus) opener?.focus();
}

addEventListener("keydown", ({ key, target }) => {
  const clearsSearch = target.matches("#search-text") && target.value;
  if (key === "Escape" && !panel.hidden && !clearsSearch) navigate({ pod: "" });
});
