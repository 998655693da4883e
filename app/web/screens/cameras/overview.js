// Every camera's latest image, state and last vehicle, and the ways to get a first one.

import { getJson, sendJson } from "../../core/api.js";
import { compareNames, formatCount, formatTime } from "../../core/format.js";
import { startPolling } from "../../core/polling.js";
import {
  createButton,
  createChip,
  createEmptyState,
  createHeading,
  createHint,
  createInput,
  createLoadingIndicator,
  createErrorMessage,
  createRow,
  createTitleRow,
} from "../../ui/controls.js";
import { confirmAction } from "../../ui/dialogs.js";
import { setChildrenIfChanged, html, createKeyedList } from "../../ui/dom.js";
import { createLazyImage } from "../../ui/images.js";
import { discardWork, isUnsaved } from "../../zones/edit-session.js";
import { openCameraForm } from "./form.js";
import {
  getCameraLink,
  getCameraRoute,
  createKindChips,
  renderLastVehicle,
  createStateChip,
  describeState,
  describeMissingFrame,
  getDraftName,
} from "./status.js";

const MOST_WITHOUT_A_FILTER = 8;

async function addCamera(pushing) {
  const camera = await openCameraForm({ pushing });
  if (camera) location.hash = getCameraLink(camera.id);
}

function createFrameImage(signal, id) {
  const picture = createLazyImage(signal, {
    kind: "frame",
    alt: "",
    absent: "No picture yet",
    query: { width: 480 },
  });
  return [
    picture.element,
    (lastFrame) => picture.show(lastFrame && `${getCameraRoute(id)}/frame`, lastFrame),
  ];
}

function createCameraCard(signal, { id }) {
  const [picture, showFrame] = createFrameImage(signal, id);
  const words = html("div", { class: "words" });
  return {
    element: html(
      "li",
      {},
      html("a", { class: "card camera", href: getCameraLink(id) }, picture, words),
    ),
    update(camera) {
      showFrame(camera.status.last_frame);
      setChildrenIfChanged(words, [camera.role, describeMissingFrame(camera.status)], () => [
        createTitleRow(id, createStateChip(camera)),
        html(
          "div",
          { class: "row over" },
          createKindChips(camera),
          isUnsaved(getDraftName(id)) && createChip("Zones not saved", "warn"),
        ),
        createRow(renderLastVehicle(camera)),
        describeState(camera),
      ]);
    },
  };
}

function createUnregisteredCard(signal, { id }) {
  const [picture, showFrame] = createFrameImage(signal, id);
  const seen = createHint();
  return {
    element: html(
      "li",
      { class: "card newcomer" },
      picture,
      html("div", {}, html("h3", {}, id), seen),
      createButton("Add", () => addCamera(id), { class: "primary", "aria-label": `Add ${id}` }),
    ),
    update({ last_frame: lastFrame }) {
      showFrame(lastFrame);
      seen.textContent = `Last picture ${formatTime(lastFrame)}`;
    },
  };
}

export function createCamerasScreen(signal) {
  const [grid, offers] = [
    html("ul", { class: "tiles cameras" }),
    html("ul", { class: "tiles newcomers" }),
  ];
  const showCameras = createKeyedList(
    grid,
    ({ id }) => id,
    (camera) => createCameraCard(signal, camera),
  );
  const showOffers = createKeyedList(
    offers,
    ({ id }) => id,
    (camera) => createUnregisteredCard(signal, camera),
  );
  const offered = html(
    "section",
    { class: "stack", hidden: true },
    html("h2", {}, "Sending pictures, but not added"),
    createHint("Nothing is recorded for a camera until you add it."),
    offers,
  );
  const filter = createInput({
    type: "search",
    "aria-label": "Find a camera",
    placeholder: "Find a camera",
    hidden: true,
    oninput: renderCameras,
  });
  const notes = html("div", { class: "stack" }, createLoadingIndicator());
  let cameras = [];

  const startDemo = async () => {
    await sendJson("PUT", "v1/demo");
    await refresh();
  };
  const removeDemo = () =>
    confirmAction(
      "Remove the demo?",
      "Its cameras, its list and all of its vehicles are deleted. Nothing of your own is touched.",
      "Remove the demo",
      async () => {
        await sendJson("DELETE", "v1/demo");
        for (const { id, demo } of cameras) if (demo) discardWork(getDraftName(id));
        await refresh();
      },
    );

  function renderCameras() {
    const found = cameras.filter(
      ({ id }) => filter.hidden || id.toLowerCase().includes(filter.value.trim().toLowerCase()),
    );
    const isFailing = ({ status }) => status.state === "failing";
    const [failing, hasDemo] = [cameras.filter(isFailing).length, cameras.some(({ demo }) => demo)];
    showCameras(found.toSorted((a, b) => isFailing(b) - isFailing(a) || compareNames(a.id, b.id)));
    setChildrenIfChanged(notes, [cameras.length, found.length, failing, hasDemo], () => [
      !cameras.length &&
        createEmptyState(
          "camera",
          "No camera yet",
          "Add one of yours, or see everything at work on a rendered gate with made-up plates.",
          createButton("Start the demo", startDemo, { class: "primary" }),
        ),
      hasDemo &&
        html(
          "div",
          { class: "callout" },
          html(
            "p",
            {},
            "The demo is running. Its cars are rendered, and nothing of it goes to a webhook or a broker.",
          ),
          createButton("Remove the demo", removeDemo),
        ),
      failing > 0 &&
        createErrorMessage(
          `${failing} of ${formatCount(cameras.length, "camera")} ${failing > 1 ? "are" : "is"} failing.`,
        ),
      cameras.length > 0 && !found.length && createHint("No camera has that name."),
    ]);
  }

  const refresh = startPolling(signal, async (own) => {
    const reply = await getJson("v1/cameras", {}, own);
    ({ cameras } = reply);
    [filter.hidden, offered.hidden] = [
      cameras.length <= MOST_WITHOUT_A_FILTER,
      !reply.not_added.length,
    ];
    showOffers(reply.not_added);
    renderCameras();
  });
  return {
    content: [
      createHeading(
        "Cameras",
        filter,
        createButton("Add a camera", () => addCamera(), { class: "primary" }),
      ),
      offered,
      notes,
      grid,
    ],
  };
}
