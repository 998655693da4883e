// Builds elements. Text always goes in as text, never as markup.

const PROPERTIES = ["value", "checked"];
const filterChildren = (children) =>
  children.flat(Infinity).filter((child) => child || child === 0);

function populateElement(element, attributes, children) {
  element.append(...filterChildren(children));
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === null || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (PROPERTIES.includes(name)) element[name] = value;
    else element.setAttribute(name, value === true ? "" : value);
  }
  return element;
}

/** Attributes and children that are false or null are left out. */
export const html = (tag, attributes = {}, ...children) =>
  populateElement(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  populateElement(
    document.createElementNS("http://www.w3.org/2000/svg", tag),
    attributes,
    children,
  );

export const setChildren = (element, ...children) =>
  element.replaceChildren(...filterChildren(children));

const shownFrom = new WeakMap();

/** Fills `element` anew only if `data` has changed, so that focus and selection survive a refresh. */
export function setChildrenIfChanged(element, data, build) {
  const signature = JSON.stringify(data);
  if (shownFrom.get(element) === signature) return;
  shownFrom.set(element, signature);
  setChildren(element, build());
}

/**
 * Gives a function that shows items as `parent`'s children. `create(item)` gives `{element, update}`
 * once for each key, so a row keeps its focus and its image while others come and go.
 */
export function createKeyedList(parent, keyOf, create) {
  let rows = new Map();
  return (items) => {
    const before = rows;
    rows = new Map(items.map((item) => [keyOf(item), before.get(keyOf(item)) ?? create(item)]));
    for (const [key, row] of before) if (!rows.has(key)) row.element.remove();
    items.forEach((item, index) => {
      const { element, update } = rows.get(keyOf(item));
      update?.(item, index);
      if (parent.children[index] !== element)
        parent.insertBefore(element, parent.children[index] ?? null);
    });
  };
}
