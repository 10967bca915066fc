// Elements are built here and never from HTML text, so a station's words cannot become markup.

const SVG = new Set(["svg", "polyline", "title"]);

/** Attributes and children that are false, null or undefined are left out. */
export function h(tag, attributes, ...children) {
  const element = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (isGiven(value)) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter(isGiven));
  return element;
}

/** A plan that the daemon has drawn. It escapes all names, and the page's policy would run no script in it. */
export const drawing = (svg) => new DOMParser().parseFromString(svg, "image/svg+xml").documentElement;

export const byId = (id) => document.getElementById(id);

/** Kept by the browser, unless it is set to keep nothing. */
export const preferences = (() => {
  try {
    return localStorage;
  } catch {
    return {};
  }
})();

/** Gives the parent these children. It changes only what differs, so focus and selections outlive an update. */
export function show(parent, ...children) {
  const focused = document.activeElement;
  patchChildren(parent, h("div", null, children));
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
}

const isGiven = (value) => value !== false && value != null;

// A button is known by what it does, so one that has the focus never turns into another.
const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? node.dataset?.action ?? ""}`;

function patchChildren(parent, model) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const wanted = [...model.childNodes].map((node) => patched(spare.get(identity(node))?.shift(), node));
  for (const node of [...spare.values()].flat()) node.remove();
  wanted.forEach((node, i) => {
    if (parent.childNodes[i] !== node) parent.insertBefore(node, parent.childNodes[i] ?? null);
  });
}

function patched(node, model) {
  if (!node) return model;
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== model.data) node.data = model.data;
  } else if (!node.isEqualNode(model)) {
    for (const name of node.getAttributeNames()) if (!model.hasAttribute(name)) node.removeAttribute(name);
    for (const { name, value } of model.attributes) node.setAttribute(name, value);
    patchChildren(node, model);
  }
  return node;
}
