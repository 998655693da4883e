// One vehicle in a dialog: its scene and crop, what is known of it, and what can be done.

import { formatTime } from "../../core/format.js";
import { createButton, createFactList, createPlateLabel, createRow } from "../../ui/controls.js";
import { openDialog } from "../../ui/dialogs.js";
import { setChildren, html, svg } from "../../ui/dom.js";
import { showError, showConfirmation } from "../../ui/notices.js";
import { createLazyImage, createImageLoader } from "../../ui/images.js";
import { Stage } from "../../ui/stage.js";
import { createListChips } from "../lists/chips.js";
import { addToList, correctText, erasePlate } from "./actions.js";

const DIRECTIONS = { towards: "Towards the camera", away: "Away from the camera" };

async function showScene(stage, { scene, image, box }, signal) {
  if (image) stage.setShape(image);
  stage.clear("Loading…");
  const blob = scene && (await createImageLoader(signal)(scene));
  if (!blob) return stage.clear("No picture is stored for this vehicle.");
  await stage.show(blob);
  if (box) stage.draw("plates", image, [svg("rect", { class: "box", ...box })]);
}

function formatConfidence({ text, text_score: score, corrected }) {
  if (corrected)
    return `Corrected ${formatTime(corrected.time)}, from ${corrected.text ?? "no text"}`;
  return text && `${Math.floor(100 * score)}% sure`;
}

/** `changed` is called after the record has been changed from here. */
export function showVehicle(first, changed) {
  let event = first;
  const closed = new AbortController();
  const stage = new Stage("The scene");
  const crop = createLazyImage(closed.signal, { kind: "crop", alt: "The plate, straightened" });
  const [text, known] = [createRow(), html("div")];

  const correct = createButton("Correct the text", async () => {
    const corrected = await correctText(event);
    if (!corrected) return;
    event = corrected;
    renderVehicle();
    changed();
  });
  const list = createButton("Add to a list", async () => {
    const name = await addToList(event.text);
    if (name) showConfirmation(`It is now on ${name}, which counts from its next passage.`);
  });
  const erase = createButton(
    "Erase this plate",
    async () => {
      const words = await erasePlate(event.text);
      if (!words) return;
      dialog.close();
      showConfirmation(words);
      changed();
    },
    { class: "danger" },
  );

  function renderVehicle() {
    erase.hidden = !event.text;
    setChildren(text, createPlateLabel(event.text), createListChips(event));
    setChildren(
      known,
      createFactList([
        ["Camera", event.camera],
        ["Time", formatTime(event.time)],
        ["Text", formatConfidence(event)],
        ["Direction", DIRECTIONS[event.direction]],
        ["Zones", event.zones.join(", ")],
      ]),
    );
  }

  renderVehicle();
  crop.show(event.crop);
  const content = html(
    "div",
    { class: "stack" },
    stage.element,
    createRow(event.crop && crop.element, text),
    known,
    createRow(correct, list, erase),
  );
  const dialog = openDialog("Vehicle", content, "wide");
  dialog.addEventListener("close", () => closed.abort());
  showScene(stage, event, closed.signal).catch(showError);
}
