// Formats a camera's state.

import { buildPath } from "../../core/api.js";
import { formatSentence, formatTime } from "../../core/format.js";
import { createChip, createHint, createPlateLabel } from "../../ui/controls.js";
import { html } from "../../ui/dom.js";
import { createListChips } from "../lists/chips.js";

const STATES = {
  live: ["Live", "good"],
  quiet: ["Quiet", ""],
  waiting: ["Waiting", "warn"],
  failing: ["Failing", "bad"],
};
export const ROLES = { entry: "Entry", exit: "Exit" };

export const getCameraLink = (id) => buildPath`#/cameras/${id}`;
export const getDraftName = (id) => `camera ${id}`;
export const getCameraRoute = (id) => buildPath`v1/cameras/${id}`;

/** The status fields that the description depends on. A new frame changes them only while it is quiet. */
export const describeMissingFrame = (status) => ({
  ...status,
  last_frame: status.state === "quiet" && status.last_frame,
});

export const createStateChip = ({ status }) => createChip(...STATES[status.state]);
export const createKindChips = ({ demo, role }) => [
  demo && createChip("Demo", "accent"),
  role && createChip(ROLES[role]),
];

/** Details of the state, if there are any. */
export function describeState({ url, status }) {
  if (status.state === "failing")
    return html("p", { class: "last-error" }, formatSentence(status.last_error));
  const words = {
    waiting: url ? "Connecting…" : "It has not sent a picture yet.",
    quiet: status.last_frame && `No picture since ${formatTime(status.last_frame)}.`,
  }[status.state];
  return words && createHint(words);
}

export const renderLastVehicle = ({ status: { last_vehicle: event } }) =>
  event
    ? [
        createPlateLabel(event.text),
        createListChips(event),
        html("span", { class: "hint" }, formatTime(event.time)),
      ]
    : html("span", { class: "hint" }, "No vehicle yet");
