// What is shown follows from the address: #at=MOMENT&pod=NAME, or &node=NAME.

import { hasArrived, showHint, showMissing, showNode, showPod } from "./detail.js";
import { showDecisions, showWaiting } from "./lists.js";
import { NodeMap } from "./map.js";
import { byId, clock, counted, element, fill, inOrder, link, number, percent } from "./text.js";
import { compareMoments, Timeline } from "./timeline.js";

const POLL_MS = 1500;

const wanted = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function navigate(changes) {
  const kept = Object.entries({ ...wanted(), ...changes }).filter(([, value]) => value);
  // Back returns to the last pod or node, not to every step of the slider.
  history["at" in changes ? "replaceState" : "pushState"](null, "", `#${new URLSearchParams(kept)}`);
  refresh();
}

const actions = {
  goTo: (at) => navigate({ at }),
  openPod: (pod) => navigate({ pod, node: "" }),
  openNode: (node) => navigate({ node, pod: "" }),
  close: () => navigate({ node: "", pod: "" }),
};
const timeline = new Timeline(actions.goTo);
const map = new NodeMap(actions.openNode);
const notices = { overview: "", scene: "" };
let scene; // the one on show
let sceneKey; // what was asked for to get it
let cached; // the last story
let logEnd = "";

async function ask(question, parameters = {}) {
  const response = await fetch(`api/${question}?${new URLSearchParams(parameters)}`).catch(() => {
    throw new Error("moorage ui has stopped; start it again");
  });
  const answer = await response.json().catch(() => ({ error: "the server failed; see its output" }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function notify(changes) {
  Object.assign(notices, changes);
  byId("notice").textContent = notices.scene || notices.overview;
}

// Runs one `work` at a time. However many calls come meanwhile, one more run follows.
function latestOnly(work) {
  let running = false;
  let again = false;
  return async () => {
    again = true;
    if (running) return;
    running = true;
    try {
      while (again) {
        again = false;
        await work(() => again);
      }
    } finally {
      running = false;
    }
  };
}

const refresh = latestOnly(async (isSuperseded) => {
  const { at = "", pod, node } = wanted();
  document.body.ariaBusy = "true";
  try {
    const key = at || `end ${logEnd}`;
    if (key !== sceneKey) showScene(await ask("scene", { at }));
    sceneKey = key;
    notify({ scene: "" });
    if (isSuperseded()) return;
    timeline.pointAt(scene.moment);
    byId("latest").disabled = !at;
    await showDetail(pod, node);
  } catch (error) {
    notify({ scene: error.message });
  } finally {
    document.body.ariaBusy = String(isSuperseded());
  }
});

function showScene(latest) {
  scene = latest;
  const { seq, time, usage } = scene;
  fill(byId("moment"), clock(time), element("span.faint", {}, ` seq ${number(seq)}`));
  const offered = inOrder(Object.keys(usage.allocatable)).filter((name) => usage.requested[name]);
  const total = (figure, text) => element("span", {}, element("b", {}, figure), ` ${text}`);
  const pods = scene.nodes.reduce((sum, node) => sum + node.requested.pods, 0);
  fill(
    byId("totals"),
    total(number(pods), `${pods === 1 ? "pod" : "pods"} on ${number(usage.nodesInUse)} of ${counted(usage.nodes, "node")}`),
    total(number(usage.waiting), "waiting"),
    offered.slice(0, 3).map((name) => total(percent(usage.requested[name] / usage.allocatable[name]), name)),
    scene.poolResources.slice(0, 3).map(([name, used, capacity]) => total(`${number(used)} of ${number(capacity)}`, name)),
  );
  byId("previous").disabled = seq === 0;
  map.show(scene);
  showWaiting(scene, actions);
  showDecisions(scene, actions);
}

// A story takes longer than a scene, so it is kept until the slider passes one of its entries.
// Verdicts and standing are of one moment, and are not kept.
async function reportOf(name, moment) {
  const cacheKey = (report) => {
    const entries = [...report.story, ...report.namesakes];
    const past = entries.filter((each) => compareMoments(each.moment, moment) <= 0);
    return JSON.stringify([name, logEnd, past.length, past.length && (report.now || report.standing) && moment]);
  };
  if (!cached || cached.cacheKey !== cacheKey(cached.report)) {
    const report = await ask("pod", { name, at: moment.join() });
    cached = { report, cacheKey: cacheKey(report) };
  }
  return cached.report;
}

async function showDetail(pod, node) {
  const { moment } = scene;
  try {
    if (pod) {
      const report = await reportOf(pod, moment);
      const { state, node: place, reservedNode, heldNode } = report.pod;
      const isThere = state !== "gone" && hasArrived(report, moment);
      showPod(report, moment, actions);
      return map.mark(isThere && (place || reservedNode || heldNode), report.now ?? report.decided);
    }
    if (node) showNode(await ask("node", { name: node, at: moment.join() }), actions);
    else showHint();
  } catch (error) {
    showMissing(pod ?? node, error.message, actions);
  }
  map.mark(node);
}

async function followLog() {
  try {
    const { pool, database, samples, shareRead, error } = await ask("overview");
    byId("source").textContent = `pool ${pool} · ${database}`;
    document.title = `Moorage · ${pool}`;
    notify({ overview: error || (shareRead < 1 ? `Reading the log: ${percent(shareRead)}` : "") });
    timeline.show(samples);
    if (scene && document.body.ariaBusy !== "true") timeline.pointAt(scene.moment);
    const end = shareRead < 1 ? "" : String(samples.at(-1)?.moment);
    const hasGrown = end !== logEnd && !wanted().at;
    logEnd = end;
    if (hasGrown || sceneKey === undefined) refresh();
  } catch (error) {
    notify({ overview: error.message });
  }
  setTimeout(followLog, POLL_MS);
}

const searchText = byId("search-text");
const matches = byId("matches");

const suggest = latestOnly(async () => {
  const text = searchText.value.trim();
  const at = scene?.moment.join() ?? "";
  const found = text ? await ask("search", { text, at }).catch(() => []) : [];
  const rows = found.map((pod) => element("li", {}, link(pod, () => choose(pod))));
  fill(matches, rows, !rows.length && element("li.faint", {}, "No match; Enter searches the whole log"));
  matches.hidden = !searchText.value.trim();
});

function choose(pod) {
  searchText.value = "";
  matches.hidden = true;
  actions.openPod(pod);
}

searchText.oninput = suggest;
byId("search").onsubmit = async (event) => {
  event.preventDefault();
  const text = searchText.value.trim();
  const at = scene?.moment.join() ?? "";
  if (text) choose((await ask("search", { text, at }).catch(() => []))[0] ?? text);
};
byId("jump").onsubmit = (event) => {
  event.preventDefault();
  actions.goTo(byId("jump-to").value.trim());
};
byId("previous").onclick = () => actions.goTo(String(scene.seq - 1));
byId("next").onclick = () => {
  const isLast = notices.overview === "" && scene.seq >= timeline.samples.at(-1)?.seq;
  actions.goTo(isLast ? "" : String(scene.seq + 1));
};
byId("latest").onclick = () => actions.goTo("");
addEventListener("click", (event) => {
  if (!event.target.closest("#search")) matches.hidden = true;
});
addEventListener("keydown", (event) => {
  if (event.key === "Escape") matches.hidden = true;
  if (event.key === "/" && !event.target.matches("input:not([type=range])")) {
    event.preventDefault();
    searchText.focus();
  }
});
addEventListener("popstate", refresh);
followLog();
