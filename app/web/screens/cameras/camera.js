// One camera: its live frame with its zones, its state and its settings.

import { getJson, ifAnyNamedSo, sendJson } from "../../core/api.js";
import { looksLikeProfile } from "../../core/files.js";
import { formatSentence, formatTime } from "../../core/format.js";
import { access } from "../../core/session.js";
import { startPolling } from "../../core/polling.js";
import {
  createBackLink,
  createButton,
  createCard,
  createCheckbox,
  createEmptyState,
  createFactList,
  createHeading,
  createHint,
  createInput,
  createLoadingIndicator,
  createRow,
} from "../../ui/controls.js";
import { confirmAction, openFormDialog } from "../../ui/dialogs.js";
import { setChildren, setChildrenIfChanged, html } from "../../ui/dom.js";
import { showConfirmation } from "../../ui/notices.js";
import { createImageLoader } from "../../ui/images.js";
import { Stage } from "../../ui/stage.js";
import { createZoneEditor } from "../../zones/editor.js";
import { applyDefaults } from "../../zones/profiles.js";
import { createTuningCard } from "../../zones/tuning.js";
import { EditSession, areSame, discardWork } from "../../zones/edit-session.js";
import { showVehicle } from "../vehicles/vehicle.js";
import { createCalibrationCard } from "./calibration.js";
import { openCameraForm } from "./form.js";
import {
  getCameraRoute,
  createKindChips,
  renderLastVehicle,
  createStateChip,
  describeState,
  describeMissingFrame,
  getDraftName,
} from "./status.js";

/** The bar that saves the zones to the camera, or goes back to those that it has. */
function createSaveBar(work, route, signal) {
  const words = html("p", { role: "status" });
  const saveProfile = async () => (await getJson(route)).profile;
  const save = createButton(
    "Save to camera",
    async () => {
      const profile = work.whole();
      const replaceProfile = () =>
        confirmAction(
          "Replace its zones?",
          "The camera's zones were changed elsewhere while you were drawing.",
          "Replace them",
        );
      if (!areSame(await saveProfile(), work.base) && !(await replaceProfile())) return;
      const stored = applyDefaults((await sendJson("PUT", route, { json: { profile } })).profile);
      if (areSame(work.profile, profile)) work.amend(stored); // the service trims names
      work.markSaved(stored);
      showConfirmation("Saved. The camera uses these zones from now on.");
    },
    { class: "primary" },
  );
  const discard = createButton("Discard changes", async () => {
    const profile = await saveProfile();
    work.change({ profile: applyDefaults(profile), draft: null });
    work.markSaved(profile);
  });
  const element = html("div", {}, words, createRow(discard, save));
  const renderState = () => {
    element.className = `callout saving${work.isUnsaved ? " warn" : " plain"}`;
    words.textContent = work.isUnsaved
      ? "The camera does not have these changes yet."
      : "No unsaved changes.";
    save.disabled = discard.disabled = !work.isUnsaved;
  };
  work.addEventListener("change", renderState, { signal });
  renderState();
  return element;
}

async function removeCamera(id) {
  const records = createInput({ type: "checkbox" });
  const isGone = await openFormDialog({
    title: `Remove ${id}?`,
    content: [
      html("p", {}, "Its settings and zones are deleted, and nothing more is recorded for it."),
      createCheckbox("Also delete its vehicles, pictures and visits", records),
    ],
    action: "Remove camera",
    dangerous: true,
    submit: () => sendJson("DELETE", getCameraRoute(id), { query: { records: records.checked } }),
  });
  if (!isGone) return;
  discardWork(getDraftName(id));
  location.replace("#/cameras");
}

function renderDetails(camera) {
  const { id, url, demo, regions, status } = camera;
  const address = `${new URL(getCameraRoute(id), location.href)}/frames${access.signedIn ? "/API_KEY" : ""}`;
  return [
    createRow(createStateChip(camera), createKindChips(camera)),
    describeState(camera),
    createFactList([
      ["Fetched from", url && html("code", {}, url)],
      [
        "Sends to",
        !url &&
          !demo && [
            html("code", {}, address),
            access.signedIn && createHint("Put an API key, not an admin key, in place of API_KEY."),
          ],
      ],
      ["Regions", regions.join(", ")],
      [
        "Last error",
        status.last_error &&
          status.state !== "failing" &&
          `${formatTime(status.last_error_time)}: ${formatSentence(status.last_error)}`,
      ],
    ]),
  ];
}

export function createCameraScreen(signal, id) {
  const route = getCameraRoute(id);
  const stage = new Stage(`The latest picture of ${id}`);
  const loadFrame = createImageLoader(signal);
  const [body, about, vehicle] = [
    html("div", {}, createLoadingIndicator()),
    html("div", { class: "stack" }),
    html("div"),
  ];
  let camera;
  let editor;

  function buildEditor(profile) {
    stage.clear(
      html("strong", {}, "No picture yet"),
      "Zones can be drawn once the camera has given one.",
    );
    const work = new EditSession(getDraftName(id), profile);
    const stem = id.replaceAll(":", "-");
    editor = createZoneEditor(stage, work, signal, { fileName: `${stem}.json`, isFile: false });
    const calibration =
      !camera.demo && createCalibrationCard(work, `${route}/calibration`, signal, `${stem}.html`);
    setChildren(
      body,
      html(
        "div",
        { class: "workbench" },
        html(
          "div",
          {},
          editor.canvas,
          createSaveBar(work, `${route}/profile`, signal),
          createTuningCard(work, signal),
        ),
        html(
          "div",
          {},
          createCard("State", about, html("h3", {}, "Last vehicle"), vehicle),
          editor.panel,
          calibration,
        ),
      ),
    );
  }

  const refresh = startPolling(signal, async (own) => {
    const found = await ifAnyNamedSo(getJson(route, {}, own));
    [camera, settings.hidden, removal.hidden] = [found, !found, !found];
    if (!found) {
      editor = null;
      return setChildren(
        body,
        createEmptyState("camera", "There is no such camera", "It may have been removed."),
      );
    }
    if (!editor) buildEditor((await getJson(`${route}/profile`, {}, own)).profile);
    const { last_frame: lastFrame, last_vehicle: event } = found.status;
    setChildrenIfChanged(about, { ...found, status: describeMissingFrame(found.status) }, () =>
      renderDetails(found),
    );
    setChildrenIfChanged(vehicle, event, () =>
      event
        ? createButton(renderLastVehicle(found), () => showVehicle(event, refresh), {
            class: "quiet row",
          })
        : renderLastVehicle(found),
    );
    const frame = lastFrame && (await loadFrame(`${route}/frame`));
    if (frame) await stage.show(frame);
  });

  const settings = createButton(
    "Settings",
    async () => (await openCameraForm({ camera })) && refresh(),
    {
      hidden: true,
    },
  );
  const removal = createButton("Remove", () => removeCamera(id), {
    class: "danger",
    hidden: true,
    "aria-label": "Remove this camera",
  });

  function onFiles({ files }) {
    if (!editor || files.length > 1 || !looksLikeProfile(files[0])) {
      throw new Error(
        "Only a profile, one at a time, can be dropped here. Pictures go on “Try a picture”.",
      );
    }
    return editor.open(files[0]);
  }
  return {
    content: [createBackLink("Cameras", "#/cameras"), createHeading(id, settings, removal), body],
    onFiles,
  };
}
