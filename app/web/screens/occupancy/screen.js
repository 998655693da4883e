// Who is inside and for how long, which bays are taken, and how full the site has been.

import {
  createEmptyState,
  createField,
  createHeading,
  createRow,
  createSelect,
} from "../../ui/controls.js";
import { html, createKeyedList } from "../../ui/dom.js";
import { createSearchView } from "../../ui/search-view.js";
import { createBaysCard } from "./bays.js";
import { createOccupancyChart } from "./chart.js";
import { STATUSES, createVisitRow } from "./visits.js";

const VISITS_A_PAGE = 30;

export function createOccupancyScreen(signal) {
  const count = html("strong", {}, "…");
  const chart = createOccupancyChart(signal);
  const status = createSelect(
    [...Object.entries(STATUSES).map(([value, [words]]) => [value, words]), ["", "All visits"]],
    { name: "status" },
  );
  const results = html("ul", { class: "records visits" });
  const showRows = createKeyedList(
    results,
    ({ id }) => id,
    () => createVisitRow(search.refresh),
  );
  let lastCount;
  const search = createSearchView(signal, {
    name: "visits",
    limit: VISITS_A_PAGE,
    filters: createField("Show", status),
    results,
    show({ visits, inside = lastCount }) {
      if (lastCount !== undefined && inside !== lastCount) chart.refresh();
      lastCount = inside;
      count.textContent = inside?.toLocaleString() ?? "…";
      showRows(visits);
      return visits.length
        ? null
        : createEmptyState(
            "chart",
            "No visit found",
            "A visit starts when a plate is read at an entry camera, and ends at an exit camera.",
          );
    },
  });
  const top = html(
    "div",
    { class: "heading" },
    html("h2", { class: "count" }, count, " inside now"),
    chart.span,
  );
  return {
    content: [
      createHeading("Occupancy"),
      html("section", { class: "card" }, top, chart.element),
      createBaysCard(signal),
      html(
        "section",
        { class: "card" },
        html("div", { class: "heading" }, html("h2", {}, "Visits"), createRow(search.actions)),
        search.content,
      ),
    ],
  };
}
