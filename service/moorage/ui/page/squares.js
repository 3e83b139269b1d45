// Thousands of nodes as small squares. They are one stop for Tab, and the arrow keys move among them.

import { byId, element } from "./dom.js";

const PIXELS = { smallest: 5, largest: 30, heading: 20, gap: 6, margin: 10, below: 34, leastRoom: 300 };

let squares = new Map(); // by name: kept, as making thousands anew is most of the work
let layout = "";
let stop; // the square that Tab reaches

export function showSquares(map, groups, classesOf) {
  const arranged = JSON.stringify(groups.map(({ value, heading, members }) => [value, !heading, members.map((each) => each.node)]));
  if (arranged !== layout || !map.contains(stop)) arrange(map, groups);
  layout = arranged;
  for (const node of groups.flatMap((each) => each.members)) {
    const [square, className] = [squares.get(node.node), classesOf(node).join(" ")];
    if (square.className !== className) square.className = className;
  }
  map.style.setProperty("--side", `${sideFor(map, groups)}px`);
}

function arrange(map, groups) {
  const [known, focused] = [squares, map.contains(document.activeElement) && document.activeElement];
  squares = new Map();
  const squareOf = ({ node }) => {
    const attributes = { type: "button", tabindex: -1, "aria-label": node, "data-node": node };
    squares.set(node, known.get(node) ?? element("button", { ...attributes, "data-go": JSON.stringify({ node }) }));
    return squares.get(node);
  };
  map.replaceChildren(
    ...groups.map(({ heading, members }) => element("div.group", { key: "squares" }, heading, element("div.cells", {}, members.map(squareOf)))),
  );
  moveStop(map.contains(stop) ? stop : map.querySelector(".node, button"));
  if (focused) stop.focus({ preventScroll: true });
}

function moveStop(square) {
  if (stop) stop.tabIndex = -1;
  stop = square;
  stop.tabIndex = 0;
}

// The largest squares that leave the whole map in view.
function sideFor(map, groups) {
  const width = map.clientWidth - PIXELS.margin;
  const top = map.getBoundingClientRect().top + byId("cluster").scrollTop + scrollY;
  const room = Math.max(innerHeight - top - PIXELS.below, PIXELS.leastRoom);
  const heightOf = ({ heading, members }, pitch) =>
    Math.ceil(members.length / Math.floor(width / pitch)) * pitch + (heading ? PIXELS.heading : 0) + PIXELS.gap;
  let side = PIXELS.largest;
  while (side > PIXELS.smallest && groups.reduce((sum, each) => sum + heightOf(each, side + 1), 0) > room) side -= 1;
  return side;
}

const isSquare = (target) => target.matches(".squares .node");

byId("map").addEventListener("focusin", ({ target }) => isSquare(target) && moveStop(target));
byId("map").addEventListener("keydown", (event) => {
  if (!isSquare(event.target)) return;
  const all = [...squares.values()];
  const inRow = Math.floor((stop.parentNode.clientWidth + 1) / (stop.offsetWidth + 1));
  const move = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -inRow, ArrowDown: inRow, Home: -all.length, End: all.length }[event.key];
  if (!move) return;
  event.preventDefault();
  all[Math.max(0, Math.min(all.length - 1, all.indexOf(stop) + move))].focus();
});
