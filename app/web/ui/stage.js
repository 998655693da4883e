// An image, with layers of shapes and labels over it.

import { setChildren, html, svg } from "./dom.js";
import { placeLabels } from "./labels.js";
import { showBlob } from "./images.js";

/** Calls `light(true)` when the element is pointed at or gets the focus, and `light(false)` after. */
export function onHover(element, light) {
  for (const type of ["pointerenter", "focusin"]) element.addEventListener(type, () => light(true));
  for (const type of ["pointerleave", "focusout"])
    element.addEventListener(type, () => light(false));
}

export const createLabel = (kind, number, text) =>
  html(
    "span",
    { class: `label ${kind}` },
    number && html("b", {}, `${number}`),
    html("span", { class: number && "long" }, text),
  );

/** Fires `resize` when its image comes, goes or changes size. */
export class Stage extends EventTarget {
  /** The image's `{width, height}`, or null without one. */
  size = null;
  #layers = new Map();
  #labels = html("div", { class: "labels", "aria-hidden": "true" });
  #absent = html("p", { class: "absent" });
  #alt;

  constructor(alt) {
    super();
    this.#alt = alt;
    this.image = html("img", { hidden: true });
    this.element = html("div", { class: "stage" }, this.image, this.#absent, this.#labels);
    new ResizeObserver(() => this.#placeLabels()).observe(this.element);
  }

  /** The last image stays until this one is ready. Rejects if the browser cannot show it. */
  async show(blob, signal) {
    const image = html("img", { alt: this.#alt, draggable: "false" });
    await showBlob(image, blob);
    signal?.throwIfAborted();
    this.image.replaceWith(image);
    [this.image, this.#absent.hidden] = [image, true];
    this.#resize({ width: image.naturalWidth, height: image.naturalHeight });
  }

  /** Shows words in place of an image. */
  clear(...words) {
    [this.image.hidden, this.#absent.hidden] = [true, false];
    setChildren(this.#absent, words);
    this.#resize(null);
  }

  setShape({ width, height }) {
    this.element.style.setProperty("--shape", width / height);
  }

  /** Replaces one layer, whose coordinates are pixels of `frame`. Later layers' labels come first. */
  draw(name, frame, shapes = [], labels = []) {
    const drawing =
      this.#layers.get(name)?.drawing ??
      svg("svg", { class: name, preserveAspectRatio: "none", "aria-hidden": "true" });
    if (!drawing.parentNode) this.#labels.before(drawing);
    if (frame) drawing.setAttribute("viewBox", `0 0 ${frame.width} ${frame.height}`);
    setChildren(drawing, shapes);
    const toFractions = (box) =>
      box.map((value, side) => value / (side % 2 ? frame.height : frame.width));
    const hadLabels = this.#layers.get(name)?.labels.length;
    this.#layers.set(name, {
      drawing,
      labels: labels.map((each) => ({ ...each, box: toFractions(each.box) })),
    });
    if (hadLabels || labels.length) this.#placeLabels();
  }

  #resize(size) {
    if (JSON.stringify(size) === JSON.stringify(this.size)) return;
    this.size = size;
    if (size) this.setShape(size);
    this.dispatchEvent(new Event("resize"));
  }

  #placeLabels() {
    const labels = [...this.#layers.values()].reverse().flatMap((layer) => layer.labels);
    setChildren(
      this.#labels,
      labels.map(({ element }) => element),
    );
    placeLabels(labels, [this.element.clientWidth, this.element.clientHeight]);
  }
}
