// Draws the zones on the image, and takes a new zone's corners from a pointer or the keyboard.

import { svg } from "../ui/dom.js";
import { reporting } from "../ui/notices.js";
import { createLabel } from "../ui/stage.js";
import { SLOP, createCornerMarkers, movePointByKey, getPointerPosition } from "./corners.js";
import { computeArea, computeBounds } from "./geometry.js";
import { listShapes } from "./profiles.js";

const TAP_SLOP = 3 * SLOP;
const isTyping = ({ target }) => target.matches("input:is([type=text], [type=search]), select");

/** Returns `show()`, which brings the drawing up to date. `finish` and `cancel` end a draft. */
export function createZoneCanvas(stage, work, signal, { finish, cancel, light }) {
  const { element } = stage;
  let cross = null; // where the next corner would go
  let press = null;
  let outlines = new Map();
  const getFrame = () => work.profile.frame;

  function showDraft(points = work.draft?.points) {
    const [x, y] = cross ?? [];
    stage.draw(
      "draft",
      getFrame(),
      work.draft &&
        work.applies && [
          svg("polygon", {
            class: `zone ${work.draft.kind}`,
            points: [...points, ...(cross ? [cross] : [])].join(" "),
          }),
          cross &&
            svg("path", {
              class: "cross",
              d: `M${x} 0V${getFrame().height}M0 ${y}H${getFrame().width}`,
            }),
        ],
    );
  }

  function showZones() {
    const shapes = work.applies ? listShapes(work.profile) : [];
    // Small zones lie on top, so that each can be picked.
    outlines = new Map(
      shapes
        .toSorted((a, b) => computeArea(b.points) - computeArea(a.points))
        .map(({ id, kind, points }) => [
          id,
          svg("polygon", {
            class: `zone ${kind}${id === work.selected ? " chosen" : ""}`,
            points: points.join(" "),
            "data-id": id,
            onpointerenter: () => light(id, true),
            onpointerleave: () => light(id, false),
          }),
        ]),
    );
    const labels = shapes.map(({ kind, number, title, points }) => ({
      element: createLabel(kind, number, title),
      box: computeBounds(points),
      inside: true,
    }));
    stage.draw("zones", getFrame(), [...outlines.values()], labels);
  }

  function addCorner(point) {
    const { points } = work.draft;
    if (`${points.at(-1)}` !== `${point}`)
      work.change({ draft: { ...work.draft, points: [...points, point] } });
  }

  const showCorners = createCornerMarkers(stage, work, {
    finish,
    preview(points) {
      cross = null;
      if (work.draft) showDraft(points);
      else outlines.get(work.selected).setAttribute("points", points.join(" "));
    },
  });

  // A browser gives no click if what was pressed is redrawn before the release, so presses are
  // followed here.
  const isOnCorner = ({ target }) => target.matches(".corner");
  element.addEventListener("pointerdown", (event) => {
    press =
      event.button || isOnCorner(event)
        ? null
        : { x: event.clientX, y: event.clientY, id: event.target.dataset.id };
  });
  element.addEventListener("pointerup", (event) => {
    const ended = press;
    press = null;
    if (
      !ended ||
      !work.applies ||
      Math.hypot(event.clientX - ended.x, event.clientY - ended.y) > TAP_SLOP
    )
      return;
    if (work.draft) reporting(addCorner)(getPointerPosition(event, stage, getFrame()));
    else work.select(ended.id ?? null);
  });
  for (const type of ["pointermove", "pointerleave"]) {
    element.addEventListener(type, (event) => {
      if (!work.draft || event.pointerType === "touch" || (event.buttons && isOnCorner(event)))
        return;
      cross = type === "pointermove" ? getPointerPosition(event, stage, getFrame()) : null;
      showDraft();
    });
  }

  element.addEventListener("keydown", (event) => {
    if (!work.draft || event.target !== element) return;
    const from = cross ??
      work.draft.points.at(-1) ?? [getFrame().width >> 1, getFrame().height >> 1];
    const to = movePointByKey(from, event, getFrame());
    if (!to && event.key !== " ") return;
    event.preventDefault();
    cross = to ?? from;
    if (to) showDraft();
    else addCorner(from);
  });

  // These work wherever the focus is, as it is on a button after that was pressed.
  document.addEventListener(
    "keydown",
    (event) => {
      if (isTyping(event) || document.querySelector("dialog[open]")) return;
      const removeLastCorner = () =>
        work.draft.points.length &&
        work.change({ draft: { ...work.draft, points: work.draft.points.slice(0, -1) } });
      const enter = !event.target.matches("a, summary, button:not(.corner)") && finish;
      const whileDrawing =
        work.draft &&
        { Escape: cancel, Backspace: reporting(removeLastCorner), Enter: enter }[event.key];
      const action =
        (event.ctrlKey || event.metaKey) && event.key === "z" ? () => work.undo() : whileDrawing;
      if (!action) return;
      event.preventDefault();
      action();
    },
    { signal },
  );

  return {
    light: (id, on) => outlines.get(id)?.classList.toggle("lit", on),
    show() {
      if (!work.draft) cross = null;
      element.classList.toggle("drawing", !!work.draft && work.applies);
      showZones();
      showDraft();
      showCorners();
    },
  };
}
