// The markers on the corners of the chosen zone, or of the one being drawn. They can be dragged,
// and moved by the arrow keys.

import { html, createKeyedList } from "../ui/dom.js";
import { reporting, showError } from "../ui/notices.js";
import { validatePolygon, clampToFrame } from "./geometry.js";
import { listShapes, updatePoints } from "./profiles.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
/** A press that moves less than this many screen pixels is a click or a tap. */
export const SLOP = 6;

/** A pointer event's position in frame pixels. */
export function getPointerPosition({ clientX, clientY }, stage, frame) {
  const { left, top, width, height } = stage.element.getBoundingClientRect();
  return clampToFrame(
    [((clientX - left) / width) * frame.width, ((clientY - top) / height) * frame.height],
    frame,
  );
}

/** The point moved by an arrow key, or undefined for another key. */
export function movePointByKey(point, { key, shiftKey }, frame) {
  const step = Math.ceil(frame.width / (shiftKey ? 500 : 40));
  return (
    ARROWS[key] &&
    clampToFrame(
      point.map((value, axis) => value + ARROWS[key][axis] * step),
      frame,
    )
  );
}

/**
 * Returns `show()`, which brings the markers up to date. `preview(points)` draws an outline while it
 * is dragged, and `finish` is called for a tap on a draft's first corner.
 */
export function createCornerMarkers(stage, work, { preview, finish }) {
  const layer = html("div", { class: "corners" });
  stage.element.append(layer);
  const getSelectedShape = () =>
    work.draft ??
    listShapes(work.profile).find(({ id, kind }) => id === work.selected && kind !== "lane");

  function commitPoints(points, gesture) {
    const problem = !work.draft && validatePolygon(points);
    if (problem) {
      work.select(work.selected); // puts the corner back
      return showError(new Error(problem));
    }
    work.change(
      work.draft
        ? { draft: { ...work.draft, points } }
        : { profile: updatePoints(work.profile, getSelectedShape(), points) },
      gesture,
    );
  }

  function createMarker({ index }) {
    const element = html("button", {
      type: "button",
      class: "corner",
      "aria-label": `Corner ${index + 1}`,
    });
    const positionMarker = ([x, y]) => {
      const { width, height } = work.profile.frame;
      Object.assign(element.style, {
        left: `${(100 * x) / width}%`,
        top: `${(100 * y) / height}%`,
      });
    };
    const getMovedPoints = (event) =>
      getSelectedShape().points.with(index, getPointerPosition(event, stage, work.profile.frame));
    let press = null;
    element.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      press = { x: event.clientX, y: event.clientY, isDrag: false };
      element.setPointerCapture(event.pointerId);
    });
    element.addEventListener("pointermove", (event) => {
      if (!press) return;
      press.isDrag ||= Math.hypot(event.clientX - press.x, event.clientY - press.y) > SLOP / 2;
      if (!press.isDrag) return;
      positionMarker(getMovedPoints(event)[index]);
      preview(getMovedPoints(event));
    });
    element.addEventListener("pointerup", (event) => {
      const ended = press;
      press = null;
      if (ended?.isDrag) reporting(commitPoints)(getMovedPoints(event));
      else if (ended && index === 0 && work.draft?.points.length >= 3) finish();
    });
    element.addEventListener("pointercancel", () => {
      press = null;
      work.select(work.selected);
    });
    element.addEventListener("keydown", (event) => {
      const { points } = getSelectedShape();
      const point = movePointByKey(points[index], event, work.profile.frame);
      if (point) commitPoints(points.with(index, point), `corner ${index} of ${work.selected}`);
      else if (event.key === "Delete") commitPoints(points.toSpliced(index, 1));
      else return;
      event.preventDefault();
    });
    return { element, update: ({ point }) => press?.isDrag || positionMarker(point) };
  }

  const showMarkers = createKeyedList(layer, ({ index }) => index, createMarker);
  return () =>
    showMarkers(
      ((work.applies && getSelectedShape()?.points) || []).map((point, index) => ({
        point,
        index,
      })),
    );
}
