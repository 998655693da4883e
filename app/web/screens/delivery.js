// Whether the webhook and the broker are being reached, and whether events can be stored.

import { getJson } from "../core/api.js";
import { formatBytes, formatCount, formatTime } from "../core/format.js";
import { startPolling } from "../core/polling.js";
import {
  createChip,
  createFactList,
  createHeading,
  createHint,
  createLoadingIndicator,
  createErrorMessage,
  createTitleRow,
} from "../ui/controls.js";
import { setChildrenIfChanged, html } from "../ui/dom.js";

const RECEIVERS = {
  webhook: [
    "Webhook",
    "PLATE_LOCATOR_WEBHOOK_URL and PLATE_LOCATOR_WEBHOOK_SECRET",
    "posted to a program of yours",
  ],
  mqtt: [
    "MQTT broker",
    "PLATE_LOCATOR_MQTT_URL",
    "published, and each camera shown in Home Assistant",
  ],
};
const REACHED = {
  true: ["Reached", "good"],
  false: ["Not reached", "bad"],
  null: ["Not tried yet", ""],
};

const createStateCard = (title, state, ...content) =>
  html(
    "section",
    { class: "card", "aria-label": title },
    createTitleRow(title, createChip(...state)),
    content,
  );

function createSinkCard([title, settings, purpose], receiver) {
  if (!receiver)
    return createStateCard(
      title,
      ["Not set up"],
      createHint(`To have events ${purpose}, start the service with ${settings} set.`),
    );
  const { reached, error, waiting, oldest, delivered, failed, dropped } = receiver;
  return createStateCard(
    title,
    REACHED[reached],
    error && createErrorMessage(error, "note"),
    createFactList([
      [
        "Waiting",
        `${formatCount(waiting, "event")}${oldest ? `, since ${formatTime(oldest)}` : ""}`,
      ],
      ["Delivered", formatCount(delivered, "event")],
      ["Refused, or a day old", failed > 0 && formatCount(failed, "event")],
      ["Dropped for lack of room", dropped > 0 && formatCount(dropped, "event")],
    ]),
    createHint(
      "What waits is tried again for a day. The other counts begin when the service starts.",
    ),
  );
}

function createStorageCard({
  error,
  stored_bytes: used,
  max_stored_bytes: most,
  retention_days: days,
}) {
  return createStateCard(
    "Storage",
    error ? ["Failing", "bad"] : ["Working", "good"],
    error && createErrorMessage(error, "note"),
    used !== null && html("progress", { max: most, value: used, "aria-label": "Room used" }),
    createFactList([
      ["Used", used !== null && `${formatBytes(used)} of ${formatBytes(most)}`],
      ["Kept for", formatCount(days, "day")],
    ]),
    createHint("When room runs out, the oldest vehicles are deleted first."),
  );
}

export function createDeliveryScreen(signal) {
  const [cards, storage] = [
    html("div", { class: "contents" }, createLoadingIndicator()),
    html("div", { class: "contents" }),
  ];
  startPolling(signal, async (own) => {
    const { receivers } = await getJson("v1/delivery", {}, own);
    setChildrenIfChanged(cards, receivers, () =>
      Object.entries(RECEIVERS).map(([name, words]) =>
        createSinkCard(
          words,
          receivers.find((each) => each.name === name),
        ),
      ),
    );
  });
  // Storage is asked for separately, since that route still answers while the database is unavailable.
  startPolling(
    signal,
    async (own) => {
      const state = await getJson("v1/storage", {}, own);
      setChildrenIfChanged(storage, state, () => createStorageCard(state));
    },
    5,
  );
  return {
    content: [createHeading("Delivery"), html("div", { class: "tiles roomy" }, cards, storage)],
  };
}
