// Keeps the page in step with its address, and with the log.

import { correctAddress, onMove, wanted } from "./address.js";
import { connectControls, showControls } from "./controls.js";
import { showDecisions } from "./decisions.js";
import { showDevices } from "./devices.js";
import { byId, fill } from "./dom.js";
import { released } from "./links.js";
import { showMap } from "./map.js";
import { momentText } from "./moments.js";
import { listed, onMore } from "./more.js";
import { notify } from "./notices.js";
import { showPanel } from "./panel.js";
import { showQueues } from "./queues.js";
import "./search.js";
import { ask, latestOnly } from "./server.js";
import { expireShares, onShares } from "./shares.js";
import { showTimeline } from "./timeline.js";
import { showWaiting } from "./waiting.js";

const POLL_MS = 1000;
const LASTING = /^([0-9]+|c[0-9]+(\.[0-9]+)?)?$/; // ways to write a moment that never change meaning

let overview = {};
let scene;
let sceneKey; // what was asked for to get it; undefined after a failure

// A service writes nothing while nothing changes, but the pods go on waiting.
const present = () => (scene.isFollowed && overview.now) || scene.time;

async function loadScene() {
  const { at = "" } = wanted();
  const key = JSON.stringify([at || overview.head, Boolean(at), overview.log, overview.start, listed()]);
  if (key === sceneKey) return;
  try {
    scene = { ...(await ask("scene", { at, listed: listed() })), log: overview.log, isFollowed: !at };
    sceneKey = key;
    if (!LASTING.test(at) && wanted().at === at) correctAddress({ at: momentText(scene.moment) });
  } catch (error) {
    if (!error.badMoment || !at) throw error;
    if (wanted().at === at) correctAddress({ at: "" });
    notify("address", `${error.message}. The page shows the end of the log instead.`);
    await loadScene();
  }
}

const refresh = latestOnly(async (isSuperseded) => {
  document.body.ariaBusy = "true";
  try {
    await loadScene();
    await released();
    for (const show of [showControls, showDecisions, showQueues, showDevices]) show(scene);
    showWaiting(scene, present());
    showTimeline(undefined, scene);
    showMap(scene);
    if (!isSuperseded()) showPanel(scene);
    notify("scene", "");
  } catch (error) {
    sceneKey = undefined;
    notify("scene", error.message);
  } finally {
    document.body.ariaBusy = String(isSuperseded());
    if (!isSuperseded()) document.body.classList.remove("moved");
  }
});

const drawShares = latestOnly(async () => {
  await released();
  if (!scene) return;
  showQueues();
  if (wanted().queue && document.body.ariaBusy !== "true") showPanel();
});

function showOverview({ pool, database, leader, error, shareRead }) {
  const led = leader ? ` · led by ${leader.split(":")[0]}` : "";
  fill(byId("source"), `pool ${pool} · ${database}${led}`);
  document.title = `Moorage · ${pool}`;
  notify("leader", leader === "" && "the pool has no leader now, so nothing is being scheduled");
  notify("log", error || (shareRead < 1 && `Reading the log: ${Math.floor(100 * shareRead)}%. The charts end where the reading is.`));
}

async function followLog() {
  try {
    const before = overview;
    overview = await ask("overview", { version: before.version ?? "" });
    showOverview(overview);
    if (before.log && before.log !== overview.log) {
      correctAddress({ at: "" });
      notify("address", "the log has been replaced, and this is the new one");
    }
    if (overview.chart) {
      expireShares(overview.version);
      await released();
      showTimeline(overview.chart);
      drawShares();
    }
    const hasGrown = overview.head !== before.head;
    const isCut = before.log !== overview.log || String(before.start) !== String(overview.start);
    if (scene) scene.lastSeq = Math.max(scene.lastSeq, overview.chart?.columns.at(-1)?.seq ?? 0);
    if (!sceneKey || isCut || (hasGrown && !wanted().at)) await refresh();
    else if (overview.now) await released().then(() => showWaiting(scene, present()));
  } catch (error) {
    sceneKey = undefined;
    notify("log", error.message);
  }
  setTimeout(followLog, POLL_MS);
}

onMove(() => {
  notify("address", "");
  document.body.classList.add("moved"); // what is on show fades if the answer is slow to come
  refresh();
});
onMore(refresh);
onShares(drawShares);
connectControls(refresh);
followLog();
