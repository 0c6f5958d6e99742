// Views describe the page, and `render` changes only what differs. That is what keeps focus,
// scrolling and selected text through a refresh. Strings become text nodes and never markup.

const SVG = "http://www.w3.org/2000/svg";

/**
 * @typedef {{tag: string, attributes: Object<string, any>, children: View[]} | string} View
 * @typedef {View | false | null | undefined | Content[]} Content
 */

/** @type {WeakMap<Node, Object<string, any>>} */
const lastAttributes = new WeakMap();

/**
 * Describes an element. `key` identifies it among its siblings, `style` is an object of CSS
 * properties, and an attribute or child that is false or undefined is left out.
 * @param {string} tag
 * @param {Object<string, any>} [attributes]
 * @param {...Content} children
 * @returns {View}
 */
export function h(tag, attributes = {}, ...children) {
  return { tag, attributes, children: flatten(children) };
}

/**
 * Makes `content` the children of `parent`.
 * @param {Element} parent
 * @param {...Content} content
 */
export function render(parent, ...content) {
  const views = flatten(content);
  const nodes = [...parent.childNodes];
  const nodeKeys = identities(nodes.map((node) => [node.localName, lastAttributes.get(node)]));
  const viewKeys = identities(views.map((view) => [view.tag, view.attributes]));
  const existing = new Map(nodes.map((node, i) => [nodeKeys[i], node]));

  // Removing first means that no survivor has to move, which would cost it the focus.
  const wanted = new Set(viewKeys);
  for (const [key, node] of existing) if (!wanted.has(key)) node.remove();

  let next = parent.firstChild;
  views.forEach((view, i) => {
    const node = existing.get(viewKeys[i]) ?? create(view, parent);
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    update(node, view);
  });
}

function flatten(content) {
  return content.flat(Infinity).filter(Boolean);
}

// Siblings without a key are matched by their tag and their order.
function identities(siblings) {
  const counts = new Map();
  return siblings.map(([tag = "#text", attributes]) => {
    const kind = `${tag} ${attributes?.key ?? ""}`;
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
    return `${counts.get(kind)} ${kind}`;
  });
}

function create(view, parent) {
  if (typeof view === "string") return document.createTextNode(view);
  return document.createElementNS(view.tag === "svg" ? SVG : parent.namespaceURI, view.tag);
}

function update(node, view) {
  if (typeof view === "string") {
    if (node.textContent !== view) node.textContent = view;
    return;
  }
  const before = lastAttributes.get(node) ?? {};
  for (const name of Object.keys({ ...before, ...view.attributes })) {
    const value = view.attributes[name];
    if (name === "style") setStyle(node, before.style ?? {}, value ?? {});
    // The user changes this property, and the attribute is only its default.
    else if (name === "checked") node.checked = Boolean(value);
    else if (name === "key" || value === before[name]) continue;
    else if (value === false || value === undefined) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? "" : value);
  }
  lastAttributes.set(node, view.attributes);
  render(node, view.children);
}

// The content security policy forbids the style attribute, but not this.
function setStyle(node, before, style) {
  for (const name of Object.keys({ ...before, ...style })) {
    if (style[name] !== before[name]) node.style.setProperty(name, style[name] ?? "");
  }
}
