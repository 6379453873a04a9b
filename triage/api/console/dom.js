// The only way in which anything enters the page: as elements and text nodes, never as markup.

const UNSEEN = /[\0-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u180e\u200b-\u200f\u2028-\u202e\u2060-\u2069\ufeff\ufff9-\ufffb\u{e0000}-\u{e007f}]/gu;
const SVG = "http://www.w3.org/2000/svg";
const IS_A_PROPERTY = /^(on.*|value|checked|open)$/;
const drawnAs = new WeakMap();

export const visible = (text) =>
  String(text).replace(UNSEEN, (letter) => `\\u${letter.codePointAt(0).toString(16).padStart(4, "0")}`);

/** Describes an element: h("p.quiet", {title: "..."}, "text", child). Empty children are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const { key, ...attributes } = children[0]?.constructor === Object ? children.shift() : {};
  return new Sketch(tag, key, { class: classes.join(" ") || null, ...attributes }, children);
}

class Sketch {
  constructor(tag, key, attributes, children) {
    Object.assign(this, { tag, key, attributes, children });
  }
}

/** Makes an element's content as described. What stays is not rebuilt, so focus, selection and scrolling survive. */
export function patch(parent, children) {
  const wanted = new Map(named(children, ""));
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const name = drawnAs.get(node)?.name;
    if (wanted.has(name)) kept.set(name, node);
    else node.remove();
  }
  let place = parent.firstChild;
  for (const [name, child] of wanted) {
    const node = kept.get(name) ?? create(child, parent);
    if (child instanceof Sketch) update(node, child);
    else if (node.data !== visible(child)) node.data = visible(child);
    drawnAs.set(node, { name, attributes: child.attributes });
    if (node === place) place = node.nextSibling;
    else parent.insertBefore(node, place);
  }
}

/** A child is known by its key, or else by its place among the others, the empty ones included. */
function named(child, place) {
  if (Array.isArray(child)) return child.flatMap((inner, index) => named(inner, `${place}.${index}`));
  return child ? [[`${child.tag} ${child.key ?? place}`, child]] : [];
}

function create(child, parent) {
  if (!(child instanceof Sketch)) return document.createTextNode("");
  return document.createElementNS(child.tag === "svg" ? SVG : parent.namespaceURI, child.tag);
}

function update(element, { attributes, children }) {
  patch(element, children); // first, since a select needs its options before its value
  const before = drawnAs.get(element)?.attributes ?? {};
  for (const name of Object.keys({ ...before, ...attributes })) {
    const value = attributes[name];
    if (value === before[name]) continue;
    if (IS_A_PROPERTY.test(name)) {
      if (element[name] !== value) element[name] = value ?? null;
    } else if ([false, null, undefined].includes(value)) {
      element.removeAttribute(name);
    } else {
      element.setAttribute(name, value === true ? "" : value);
    }
  }
}
