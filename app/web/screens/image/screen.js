// Try an image: see its plates, and draw zones to download as a profile.

import { defaults } from "../../core/defaults.js";
import { looksLikeProfile } from "../../core/files.js";
import { deleteValue, storeValue, loadValue } from "../../core/storage.js";
import { createRequestSequence } from "../../core/polling.js";
import {
  createCheckbox,
  createField,
  createFileButton,
  createHeading,
  createHint,
  createInput,
  createErrorMessage,
  createRow,
} from "../../ui/controls.js";
import { html } from "../../ui/dom.js";
import { reporting, showConfirmation } from "../../ui/notices.js";
import { Stage } from "../../ui/stage.js";
import { createZoneEditor } from "../../zones/editor.js";
import { hasShapes } from "../../zones/profiles.js";
import { createTuningCard } from "../../zones/tuning.js";
import { EditSession } from "../../zones/edit-session.js";
import { createResultView } from "./result.js";
import { createDetectionRunner } from "./detection.js";
import { SAMPLES, readChoice, getSampleUrl, showOnStage } from "./source.js";
import { createTraceView } from "./trace.js";

const FORMATS = "JPEG, PNG, HEIC, AVIF, WebP, GIF, BMP or TIFF. Nothing is stored.";
let lastChoice = null; // outlives the screen, but not the page: an image is never stored

/** The fields of a request. The service applies the profile, as `locate --profile` does. */
function buildFields(work, { read, regions }) {
  const {
    version,
    frame,
    rotation,
    preset,
    min_score: minScore,
    lanes,
    include,
    exclude,
    proposals,
  } = work.profile;
  const searched = {
    lanes,
    include,
    exclude,
    proposals: proposals.filter(({ accepted }) => accepted),
  };
  const narrowsSearch =
    work.applies && (rotation || Object.values(searched).some(({ length }) => length));
  return {
    preset: preset ?? defaults.preset,
    ...(minScore && { min_score: minScore }),
    read,
    ...(read && regions && { regions }),
    ...(narrowsSearch && { profile: JSON.stringify({ version, frame, rotation, ...searched }) }),
  };
}

export function createImageScreen(signal) {
  const stage = new Stage("The picture being searched");
  const work = new EditSession("a picture");
  const editor = createZoneEditor(stage, work, signal, { fileName: "zones.json", isFile: true });
  const [result, trace] = [createResultView(stage), createTraceView(stage)];
  const searchWith = createDetectionRunner(result, trace, signal);
  const nextChoice = createRequestSequence(signal);
  let source = null;

  let reading = loadValue("reading") ?? { read: defaults.read, regions: defaults.regions };
  const read = createInput({ type: "checkbox", checked: reading.read, onchange: changeReading });
  const regions = createInput({
    value: reading.regions,
    placeholder: "Any",
    onchange: changeReading,
  });
  const runDetection = () => searchWith(source, buildFields(work, reading));

  function changeReading() {
    reading = { read: read.checked, regions: regions.value.trim() };
    storeValue("reading", reading, false);
    runDetection();
  }

  function showNothing(words, ...more) {
    source = null;
    runDetection();
    result.clear(words, more);
    const invitation = hasShapes(work.profile)
      ? "Your zones are kept. Choose their picture again"
      : "Drop a picture here, or paste one";
    stage.clear(html("strong", {}, invitation), FORMATS);
  }

  async function chooseImage(choice) {
    const own = nextChoice();
    // Recorded before it is loaded, so that it is not lost if the screen is left meanwhile.
    [source, lastChoice] = [null, choice];
    if (choice.sample) storeValue("sample", choice.sample, false);
    else deleteValue("sample");
    runDetection();
    result.clear("Searching…");
    try {
      const chosen = await readChoice(choice, own);
      await showOnStage(stage, chosen.file, own);
      source = { ...chosen, signal: own };
      lastChoice = { ...choice, file: chosen.file };
      runDetection();
    } catch (error) {
      if (own.aborted) return;
      lastChoice = null;
      const cause =
        error.status === 400
          ? `“${choice.file.name}” cannot be used: ${error.message}`
          : error.message;
      showNothing("No result", createErrorMessage(cause));
    }
  }

  /** One image and one profile may come together. */
  async function onFiles({ files, onDisk }) {
    const [picture, profile] = [
      files.find((file) => !looksLikeProfile(file)),
      files.find(looksLikeProfile),
    ];
    if (picture) await chooseImage({ file: picture, onDisk });
    if (profile) await editor.open(profile);
    const used = [picture, profile].filter(Boolean);
    if (files.length > used.length)
      showConfirmation(
        `One picture and one profile fit at a time, so only ${used.map(({ name }) => name).join(" and ")} could be opened.`,
      );
  }

  work.addEventListener("change", runDetection, { signal });
  showNothing("No picture yet", createHint("Its plates will be listed here."));
  const sample = loadValue("sample");
  if (lastChoice || Object.hasOwn(SAMPLES, sample)) chooseImage(lastChoice ?? { sample });

  const samples = Object.entries(SAMPLES).map(([name, words]) =>
    html(
      "button",
      { class: "sample", onclick: reporting(() => chooseImage({ sample: name })) },
      html("img", { src: getSampleUrl(name), alt: `Sample: ${words}` }),
    ),
  );
  const pick = createFileButton(
    "Choose a picture",
    "image/*,.tif,.tiff,.heic,.heif,.mpo",
    (file) => onFiles({ files: [file], onDisk: true }),
    { class: "primary" },
  );
  const settings = createTuningCard(
    work,
    signal,
    createField("Regions", regions, "The formats to expect, such as de, gb."),
    createCheckbox("Read the text", read),
  );
  const content = [
    createHeading(
      "Try a picture",
      createRow(pick, html("span", { class: "hint lead" }, "or a sample"), samples),
    ),
    html(
      "div",
      { class: "workbench" },
      html("div", {}, editor.canvas, settings),
      html("div", {}, result.element, editor.panel),
    ),
    trace.element,
  ];
  return { content, onFiles };
}
