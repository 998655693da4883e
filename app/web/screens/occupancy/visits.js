// A visit as a row, and in a dialog.

import { getJson, buildPath, sendJson } from "../../core/api.js";
import { formatDuration, formatLocalTime, formatTime } from "../../core/format.js";
import {
  createButton,
  createChip,
  createFactList,
  createField,
  createInput,
  createPlateLabel,
  createRow,
} from "../../ui/controls.js";
import { openFormDialog, openDialog } from "../../ui/dialogs.js";
import { setChildrenIfChanged, html } from "../../ui/dom.js";
import { showVehicle } from "../vehicles/vehicle.js";

export const STATUSES = {
  inside: ["Inside", "accent"],
  left: ["Left", ""],
  missed_entry: ["Entry not seen", "warn"],
  missed_exit: ["Exit not seen", "warn"],
  expired: ["Never seen to leave", "warn"],
  closed: ["Marked as left", ""],
};

const formatStay = ({ seconds }) => (seconds === null ? "" : formatDuration(seconds));

function markAsLeft({ id }) {
  const exited = createInput({
    type: "datetime-local",
    name: "exited",
    max: formatLocalTime(new Date()),
  });
  return openFormDialog({
    title: "Mark as left",
    content: createField("It left at", exited, "Leave this empty for now."),
    action: "Mark as left",
    submit: () =>
      sendJson("POST", buildPath`v1/visits/${id}/close`, {
        json: { exited: new Date(exited.value).toJSON() },
      }),
  });
}

function showVisit(visit, changed) {
  const finishEdit = () => {
    dialog.close();
    changed();
  };
  const createPassageButton = (words, id) =>
    id &&
    createButton(words, async () => {
      const event = await getJson(buildPath`v1/events/${id}`);
      dialog.close();
      showVehicle(event, changed);
    });
  const formatPassage = (moment, camera) =>
    moment && [formatTime(moment), camera && `, at ${camera}`];
  const dialog = openDialog(
    "Visit",
    html(
      "div",
      { class: "stack" },
      createRow(createPlateLabel(visit.text), createChip(...STATUSES[visit.status])),
      createFactList([
        ["Entered", formatPassage(visit.entered, visit.entry_camera)],
        ["Left", formatPassage(visit.exited, visit.exit_camera)],
        ["Stay", formatStay(visit)],
        ["Read at the exit as", visit.exit_text !== visit.text && visit.exit_text],
      ]),
      createRow(
        createPassageButton("See its entry", visit.entry_event),
        createPassageButton("See its exit", visit.exit_event),
        !visit.exited &&
          createButton("Mark as left", async () => (await markAsLeft(visit)) && finishEdit()),
      ),
    ),
  );
}

export function createVisitRow(changed) {
  const words = html("span", { class: "cells" });
  let visit;
  return {
    element: html(
      "li",
      {},
      createButton(words, () => showVisit(visit, changed), { class: "record" }),
    ),
    update(latest) {
      visit = latest;
      const times = [
        visit.entered && `In ${formatTime(visit.entered)}`,
        visit.exited && `Out ${formatTime(visit.exited)}`,
      ];
      setChildrenIfChanged(words, { ...visit, seconds: formatStay(visit) }, () => [
        html("span", {}, createPlateLabel(visit.text)),
        html("span", { class: "row tags" }, createChip(...STATUSES[visit.status])),
        html("span", { class: "where hint" }, times.filter(Boolean).join(" · ")),
        html("time", {}, formatStay(visit)),
      ]);
    },
  };
}
