// The box that finds a pod, a node or a queue.

import { navigate, wanted } from "./address.js";
import { byId, element, fill } from "./dom.js";
import { ask, latestOnly } from "./server.js";

const [field, list] = [byId("search-text"), byId("matches")];
let matches = [];
let problem = "";
let chosen = 0;

function draw() {
  const rows = matches.map(([kind, name], index) =>
    element(
      "li",
      { id: `match-${index}`, role: "option", "aria-selected": String(index === chosen), "data-index": index },
      element("span", {}, name),
      element("span.faint.small", {}, kind),
    ),
  );
  fill(list, rows, !rows.length && element("li.faint", {}, problem || "No match; Enter searches the whole log"));
  list.hidden = !field.value.trim() || document.activeElement !== field;
  field.ariaExpanded = String(!list.hidden);
  field.setAttribute("aria-activedescendant", rows.length ? `match-${chosen}` : "");
}

const suggest = latestOnly(async () => {
  const text = field.value.trim();
  try {
    [matches, problem] = [text ? await ask("search", { text, at: wanted().at ?? "" }) : [], ""];
  } catch (error) {
    [matches, problem] = [[], error.message];
  }
  chosen = 0;
  draw();
});

function open([kind, name]) {
  field.value = "";
  draw();
  navigate({ [kind]: name });
}

let suggested = Promise.resolve();
field.oninput = field.onfocus = () => (suggested = suggest());
field.onblur = draw;
field.onkeydown = (event) => {
  const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!move || !matches.length) return;
  event.preventDefault();
  chosen = (chosen + move + matches.length) % matches.length;
  draw();
};
byId("search").onsubmit = async (event) => {
  event.preventDefault();
  await (problem ? suggest() : suggested);
  const text = field.value.trim();
  if (text && !problem) open(matches[chosen] ?? ["pod", text]);
};
list.onmousedown = (event) => event.preventDefault(); // or the field would close the list
list.onclick = ({ target }) => {
  const match = matches[target.closest("li")?.dataset.index];
  if (match) open(match);
};
addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input:not([type=range])")) {
    event.preventDefault();
    field.focus();
  }
});
