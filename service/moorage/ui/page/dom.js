// Making and updating elements. Strings only ever become text nodes, so no name can be markup.

export const byId = (id) => document.getElementById(id);

const SVG = "http://www.w3.org/2000/svg";
const isShown = (child) => child || child === 0;

// `shape` is a tag with classes, such as "div.row.faint". Children that are false are left out.
// `key` tells an element from its siblings when the page is updated.
export function element(shape, { style, key, ...attributes } = {}, ...children) {
  const [tag, ...classes] = shape.split(".").filter(Boolean);
  const made = ["svg", "path"].includes(tag) ? document.createElementNS(SVG, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries({ ...attributes, "data-key": key })) {
    if (value !== undefined && value !== false) made.setAttribute(name, value === true ? "" : value);
  }
  if (classes.length) made.classList.add(...classes);
  for (const [name, value] of Object.entries(style ?? {})) made.style.setProperty(name, value);
  for (const child of children.flat(Infinity).filter(isShown)) made.append(child);
  return made;
}

// Gives `parent` these children, but keeps each element that is there already. Focus, a selection
// and a click that is half done then outlast a live update.
export function fill(parent, ...children) {
  patchChildren(parent, element("div", {}, children));
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

function patchChildren(parent, model) {
  const present = Map.groupBy(parent.childNodes, identity);
  const children = [...model.childNodes].map((wanted) => {
    const old = present.get(identity(wanted))?.shift();
    return old ? patch(old, wanted) : wanted;
  });
  for (const unused of [...present.values()].flat()) unused.remove();
  let next = parent.firstChild;
  for (const child of children) {
    // An element that is moved loses the focus, so the others are moved around it.
    if (child === next || child.contains(document.activeElement)) next = child.nextSibling;
    else parent.insertBefore(child, next);
  }
}

function patch(old, wanted) {
  if (old.isEqualNode(wanted)) return old;
  if (old.nodeType === Node.TEXT_NODE) return Object.assign(old, { data: wanted.data });
  for (const name of old.getAttributeNames()) if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of wanted.attributes) {
    if (name === "style") old.style.cssText = value; // the page's policy forbids the attribute
    else if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patchChildren(old, wanted);
  return old;
}

// A select with these [value, text] choices. Returns the person's choice while it is among them.
export function offer(select, choices, preferred) {
  const wanted = select.dataset.chosen ?? preferred;
  fill(select, choices.map(([value, text]) => element("option", { value, key: value }, text)));
  const value = choices.some(([each]) => each === wanted) ? wanted : (choices[0]?.[0] ?? "");
  if (select.value !== value) select.value = value;
  return value;
}

export function onChoice(select, redraw) {
  select.onchange = () => {
    select.dataset.chosen = select.value;
    redraw();
  };
}
