// Adds a camera, or changes its settings.

import { fetchBlob, getJson, ifAny, sendJson } from "../../core/api.js";
import { createRequestSequence } from "../../core/polling.js";
import {
  createButton,
  createField,
  createHint,
  createInput,
  createErrorMessage,
  createSelect,
} from "../../ui/controls.js";
import { relabelFieldError, openFormDialog } from "../../ui/dialogs.js";
import { setChildren, html } from "../../ui/dom.js";
import { NAME_RULE, validateName, createNameInput } from "../../ui/names.js";
import { showBlob } from "../../ui/images.js";
import { ROLES, getCameraRoute } from "./status.js";

const SOURCES = [
  ["pull", "The service fetches them"],
  ["push", "The camera sends them"],
];
const TURNS = [
  ["", "As its profile says, or upright"],
  ["0", "Upright"],
  ["90", "Turned 90° clockwise"],
  ["180", "Upside down"],
  ["270", "Turned 90° anticlockwise"],
];

/** The address, with a test that shows a frame or says what is wrong. */
function createAddressField(camera) {
  const url = createInput({
    name: "url",
    value: camera?.url ?? "",
    inputmode: "url",
    placeholder: "rtsp://user:password@192.168.1.64/stream",
  });
  const outcome = html("div", { class: "trial", role: "status" });
  const nextTest = createRequestSequence();
  url.addEventListener("input", () => {
    nextTest();
    setChildren(outcome);
  });
  const test = createButton("Test", async () => {
    if (!url.reportValidity()) return;
    const signal = nextTest();
    setChildren(outcome, createHint("Asking the camera for a picture…"));
    try {
      const image = html("img", { alt: "What the camera sees" });
      await showBlob(
        image,
        await fetchBlob("v1/camera-test", {
          method: "POST",
          json: { url: url.value.trim(), camera: camera?.id },
          signal,
        }),
      );
      if (!signal.aborted)
        setChildren(
          outcome,
          image,
          html(
            "p",
            { class: "callout good" },
            `It works: ${image.naturalWidth}×${image.naturalHeight}.`,
          ),
        );
    } catch (error) {
      if (!signal.aborted)
        setChildren(outcome, createErrorMessage(relabelFieldError(url.form, error).message));
    }
  });
  const keeps = camera?.url?.includes("***") ? " Leave *** as it is to keep the password." : "";
  const element = createField(
    "Address",
    url,
    `Its RTSP, MJPEG or snapshot URL, from the camera's manual.${keeps}`,
  );
  url.replaceWith(html("div", { class: "joined" }, test));
  test.before(url);
  element.append(outcome);
  return { url, element };
}

/** With `camera`, changes it. With `pushing`, offers that name. Resolves to the camera as saved. */
export function openCameraForm({ camera, pushing }) {
  const name = createNameInput({ name: "camera", value: pushing ?? "", readonly: !!pushing });
  const source = createSelect(SOURCES, {
    value: pushing || (camera && !camera.url) ? "push" : "pull",
    onchange: showSource,
  });
  const address = createAddressField(camera);
  const pushNote = createHint(
    "Once it is saved, the camera's screen gives the address to send them to.",
  );
  const role = createSelect([["", "Neither"], ...Object.entries(ROLES)], {
    name: "role",
    value: camera?.role ?? "",
  });
  const regions = createInput({
    name: "regions",
    value: camera?.regions.join(", ") ?? "",
    placeholder: "Any",
  });
  const patterns = html("textarea", {
    name: "patterns",
    rows: 2,
    spellcheck: "false",
    value: camera?.patterns.join("\n") ?? "",
  });
  const rotation = createSelect(TURNS, { name: "rotation", value: `${camera?.rotation ?? ""}` });

  function showSource() {
    address.url.required = source.value === "pull";
    [address.element.hidden, pushNote.hidden] = [
      !address.url.required,
      address.url.required || !!pushing,
    ];
  }

  async function submitForm() {
    const route = getCameraRoute(camera?.id ?? validateName(name));
    const stored = await ifAny(getJson(route)); // its zones may have changed since this form opened
    if (stored && !camera) throw new Error("camera: another camera has this name");
    const json = {
      profile: stored?.profile,
      url: address.url.required ? address.url.value.trim() : null,
      role: role.value,
      regions: regions.value,
      patterns: patterns.value
        .split("\n")
        .map((line) => line.trim())
        .filter(Boolean),
      rotation: rotation.value,
    };
    return sendJson("PUT", route, { json });
  }

  showSource();
  const content = [
    !camera && createField("Name", name, !pushing && NAME_RULE),
    !camera?.demo && [createField("Pictures", source), address.element, pushNote],
    createField("Entry or exit", role, "Entries and exits are paired, to show who is inside."),
    createField("Regions", regions, "The plate formats to expect, such as de, gb, us-ca."),
    html(
      "details",
      {},
      html("summary", {}, "More settings"),
      html(
        "div",
        { class: "stack" },
        createField("The scene is", rotation),
        createField(
          "Formats of your own",
          patterns,
          "One on each line, such as @@-### for two letters and three digits.",
        ),
      ),
    ),
  ];
  return openFormDialog({
    title: camera ? `Settings of ${camera.id}` : "Add a camera",
    content,
    action: camera ? "Save" : "Add camera",
    submit: submitForm,
  });
}
