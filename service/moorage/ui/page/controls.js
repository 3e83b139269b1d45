// The heading with the moment, and the controls that change it.

import { navigate, wanted } from "./address.js";
import { byId, element, fill } from "./dom.js";
import { momentText } from "./moments.js";
import { ask } from "./server.js";
import { clock, counted, number, sentence, sum } from "./text.js";

let scene;

export function showControls(latest) {
  scene = latest;
  fill(byId("moment"), clock(scene.time), " ", element("span.faint", {}, scene.label));
  const pods = scene.nodes.map((node) => node.requested.pods);
  const nodes = `${number(pods.filter(Boolean).length)} of ${counted(pods.length, "node")}`;
  fill(byId("totals"), `${counted(sum(pods), "pod")} on ${nodes}`);
  const isFollowing = !wanted().at;
  byId("following").className = `badge ${isFollowing ? "bound" : "waiting"}`;
  fill(byId("following"), isFollowing ? "Following the log" : "Paused");
  fill(byId("follow"), isFollowing ? "Pause" : "Follow");
}

// `refresh` resolves once the address is on show.
export function connectControls(refresh) {
  // A press counts from the seq in the address, which is ahead of the scene after a quick one.
  async function step(direction) {
    const askedFor = () => /^[0-9]+$/.test(wanted().at ?? "");
    if (!askedFor() && (wanted().at || !scene)) await refresh();
    if (!scene) return;
    const isPastIt = !askedFor() && !scene.label.startsWith("seq") && direction < 0;
    const seq = (askedFor() ? Number(wanted().at) : scene.seq) + (isPastIt ? 0 : direction);
    navigate({ at: seq > scene.lastSeq ? "" : String(Math.max(seq, scene.firstSeq)) }, "step");
  }
  byId("previous").onclick = () => step(-1);
  byId("next").onclick = () => step(1);
  byId("follow").onclick = () => navigate({ at: wanted().at || !scene ? "" : momentText(scene.moment) });

  const [field, problem] = [byId("jump-to"), byId("jump-problem")];
  const complain = (text) => {
    fill(problem, sentence(text));
    field.ariaInvalid = String(Boolean(text));
  };
  field.oninput = field.onblur = () => complain("");
  // The address only ever gets a moment that exists, and that means the same tomorrow.
  byId("jump").onsubmit = async (event) => {
    event.preventDefault();
    const at = field.value.trim();
    try {
      navigate({ at: at && momentText(await ask("moment", { at })) });
      field.select();
    } catch (error) {
      complain(error.message);
    }
  };
}
