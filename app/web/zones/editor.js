// The zone editor, for an image that is being tried and for a camera's own frame alike.

import { formatDimensions } from "../core/format.js";
import {
  createButton,
  createCard,
  createFileButton,
  createHint,
  createRow,
} from "../ui/controls.js";
import { setChildrenIfChanged, html } from "../ui/dom.js";
import { reporting } from "../ui/notices.js";
import { createZoneCanvas } from "./drawing.js";
import { createZoneList } from "./list.js";
import { KINDS, hasShapes, resolveProposals, removeShapes } from "./profiles.js";
import { createProfileTransfer } from "./transfer.js";

const KEYS =
  "Arrow keys move the cross, in fine steps with Shift. Space adds a corner and Backspace takes one back. Enter finishes and Escape cancels.";

/**
 * Edits `work` on `stage`. Gives the `canvas` with the image and its toolbar, the `panel` that
 * lists the zones, and `open(file)`. `file` is as `createProfileTransfer` takes it.
 */
export function createZoneEditor(stage, work, signal, file) {
  const focusStage = () => stage.element.focus({ preventScroll: true });
  const finish = reporting(() => {
    work.finish();
    const name = list.nameField(work.selected);
    // On a phone, the keyboard would cover the image after every bay.
    if (!name || matchMedia("(pointer: coarse)").matches) return focusStage();
    name.focus();
    name.select();
  });
  const cancel = reporting(() => {
    work.change({ draft: null });
    focusStage();
  });
  const highlightZone = (id, on) => [list, drawing].forEach((part) => part.light(id, on));
  const list = createZoneList(work, highlightZone);
  const drawing = createZoneCanvas(stage, work, signal, { finish, cancel, light: highlightZone });
  const transfer = createProfileTransfer(stage, work, signal, file);

  const starters = Object.entries(KINDS).map(([kind, { title, noun }]) =>
    createButton(
      title,
      () => {
        work.selected = null;
        work.change({ draft: { kind, points: [] } });
        focusStage();
        stage.element.scrollIntoView({ block: "nearest" });
      },
      { class: `swatch ${kind}`, "aria-label": `Draw ${noun}` },
    ),
  );
  const enders = [
    createButton("Finish zone", finish, { class: "primary" }),
    createButton("Cancel", cancel),
  ];
  const undo = createButton("Undo", () => work.undo(), { class: "undo", "data-repeats": true });
  const help = html("p", { class: "hint", id: "zone-help" });
  const notes = html("div", { class: "stack" });
  const settle = createButton("Drop unticked proposals", () => {
    work.selected = null;
    work.change({ profile: resolveProposals(work.profile) });
  });
  const panel = createCard(
    "Zones",
    notes,
    list.element,
    createRow(
      settle,
      createFileButton("Open profile", ".json,application/json", transfer.open),
      createButton("Download profile", transfer.save),
    ),
  );

  const renderMismatchNote = () =>
    html(
      "div",
      { class: "callout warn" },
      html(
        "p",
        {},
        `These zones are for a ${formatDimensions(work.profile.frame)} picture. This one has another shape, so they are set aside.`,
      ),
      createButton("Remove them all", () =>
        work.change({ profile: removeShapes(work.profile), draft: null }),
      ),
    );
  const renderLegend = () =>
    html(
      "ul",
      { class: "legend hint" },
      Object.entries(KINDS).map(([kind, { title, help: words }]) =>
        html(
          "li",
          { class: `swatch ${kind}` },
          html("span", {}, html("b", {}, title), `: ${words}.`),
        ),
      ),
    );

  function renderEditor() {
    const { draft, applies, profile } = work;
    const isDrawing = !!draft && applies;
    if (!stage.size) stage.setShape(profile.frame);
    for (const each of starters)
      Object.assign(each, { hidden: isDrawing, disabled: !applies || !stage.size });
    for (const each of enders) each.hidden = !isDrawing;
    undo.disabled = !work.canUndo;
    settle.hidden = !profile.proposals.length;
    setChildrenIfChanged(help, [isDrawing && draft.kind, !!work.selected], () =>
      isDrawing
        ? [
            `Click or tap each corner of the ${KINDS[draft.kind].noun}. `,
            html("span", { class: "keys" }, KEYS),
          ]
        : work.selected && "Drag a corner to move it.",
    );
    setChildrenIfChanged(
      notes,
      [applies, hasShapes(profile), profile.rotation, profile.frame],
      () => [
        !applies && renderMismatchNote(),
        !hasShapes(profile) && renderLegend(),
        profile.rotation > 0 &&
          createHint(`The profile says that the scene is turned ${profile.rotation}° clockwise.`),
      ],
    );
    list.show();
    drawing.show();
  }

  for (const [name, value] of Object.entries({
    tabindex: 0,
    role: "group",
    "aria-label": "Picture and zones",
    "aria-describedby": help.id,
  })) {
    stage.element.setAttribute(name, value);
  }
  stage.addEventListener("resize", () => work.setPictureSize(stage.size), { signal });
  work.addEventListener("change", renderEditor, { signal });
  work.setPictureSize(stage.size);
  const toolbar = html(
    "div",
    { class: "toolbar" },
    createRow(html("span", { class: "hint lead" }, "Draw"), starters, enders, undo),
    help,
  );
  const canvas = html(
    "section",
    { class: "card canvas", "aria-label": "Picture" },
    stage.element,
    toolbar,
  );
  return { canvas, panel, open: transfer.open };
}
