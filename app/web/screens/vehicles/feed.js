// The vehicles that were seen, newest first: a live feed that is also the search.

import { getJson } from "../../core/api.js";
import { compareNames, formatTime } from "../../core/format.js";
import {
  createButton,
  createEmptyState,
  createField,
  createHeading,
  createOptions,
  createPlateLabel,
  createSelect,
} from "../../ui/controls.js";
import { setChildrenIfChanged, html, createKeyedList } from "../../ui/dom.js";
import { showError, showConfirmation } from "../../ui/notices.js";
import { createLazyImage } from "../../ui/images.js";
import { createSearchView } from "../../ui/search-view.js";
import { createListChips } from "../lists/chips.js";
import { erasePlate } from "./actions.js";
import { showVehicle } from "./vehicle.js";

const EVENTS_A_PAGE = 90; // a vehicle has three

/** Each vehicle's latest event, which is the most complete. One that the page before showed is left out. */
function getLatestEvents(events, newer = []) {
  const seen = new Set(newer.map(({ vehicle }) => vehicle));
  return events.filter(({ vehicle }) => !seen.has(vehicle) && seen.add(vehicle));
}

function createVehicleRow(signal, changed) {
  const crop = createLazyImage(signal, { kind: "crop", alt: "" });
  const words = html("span", { class: "cells" });
  let event;
  return {
    element: html(
      "li",
      {},
      createButton([crop.element, words], () => showVehicle(event, changed), { class: "record" }),
    ),
    update(latest) {
      event = latest;
      crop.show(event.crop);
      setChildrenIfChanged(words, event, () => [
        html("span", {}, createPlateLabel(event.text)),
        html(
          "span",
          { class: "where" },
          event.camera,
          event.zones.length > 0 && html("span", { class: "hint" }, ` · ${event.zones.join(", ")}`),
        ),
        html("span", { class: "row tags" }, createListChips(event)),
        html("time", { class: "hint", datetime: event.time }, formatTime(event.time)),
      ]);
    },
  };
}

export function createVehiclesScreen(signal) {
  const camera = createSelect([["", "All cameras"]], { name: "camera" });
  const list = createSelect([["", "Listed or not"]], { name: "list" });
  const results = html("ul", { class: "records vehicles" });
  const showRows = createKeyedList(
    results,
    ({ vehicle }) => vehicle,
    () => createVehicleRow(signal, search.refresh),
  );
  const search = createSearchView(signal, {
    name: "events",
    limit: EVENTS_A_PAGE,
    filters: [createField("Camera", camera), createField("List", list)],
    results,
    show({ events }, { isFiltered, newer }) {
      const vehicles = getLatestEvents(events, newer?.events);
      showRows(vehicles);
      if (vehicles.length) return null;
      return isFiltered || newer
        ? createEmptyState("car", "No vehicle found", "Try fewer characters, or a longer time.")
        : createEmptyState(
            "car",
            "No vehicle yet",
            "Vehicles show here as they pass your cameras.",
            html("a", { href: "#/cameras" }, "Go to the cameras"),
          );
    },
  });

  const setFilterOptions = (control, names) =>
    control.append(...createOptions(names.toSorted(compareNames).map((name) => [name, name])));
  getJson("v1/cameras", {}, signal).then(
    ({ cameras }) =>
      setFilterOptions(
        camera,
        cameras.map(({ id }) => id),
      ),
    showError,
  );
  getJson("v1/lists", {}, signal).then(
    ({ lists }) =>
      setFilterOptions(
        list,
        lists.map(({ name }) => name),
      ),
    showError,
  );

  const erase = createButton(
    "Erase a plate",
    async () => {
      const words = await erasePlate();
      if (!words) return;
      showConfirmation(words);
      await search.refresh();
    },
    { class: "danger" },
  );
  return {
    content: [
      createHeading("Vehicles", search.actions, erase),
      html("section", { class: "card" }, search.content),
    ],
  };
}
