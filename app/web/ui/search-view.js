// A database search view: its filters, its live pages and its export. What is typed stays in the
// page, and never goes into the address or the history.

import { fetchBlob, getJson } from "../core/api.js";
import { downloadBlob } from "../core/files.js";
import { getTimeHoursAgo, formatLocalTime } from "../core/format.js";
import { debounceAction, startPolling } from "../core/polling.js";
import {
  createButton,
  createField,
  createInput,
  createLoadingIndicator,
  createErrorMessage,
  createRow,
  createSelect,
} from "./controls.js";
import { setChildren, html } from "./dom.js";
import { showConfirmation } from "./notices.js";

const getMidnight = (daysAgo) => {
  const now = new Date();
  return new Date(now.getFullYear(), now.getMonth(), now.getDate() - daysAgo);
};
const PERIODS = {
  "Any time": () => [],
  "The last hour": () => [getTimeHoursAgo(1)],
  Today: () => [getMidnight(0)],
  Yesterday: () => [getMidnight(1), getMidnight(0)],
  "The last 7 days": () => [getMidnight(6)],
};
const BETWEEN = "Between…";

/** A form with the plate's text, `others` (labelled controls that have a name) and a period. */
function createFilterForm(others, changed) {
  const period = createSelect([...Object.keys(PERIODS), BETWEEN].map((words) => [words, words]));
  const ends = [0, -1].map((daysAgo) =>
    createInput({ type: "datetime-local", value: formatLocalTime(getMidnight(daysAgo)) }),
  );
  const between = [createField("From", ends[0]), createField("Until", ends[1])];
  const text = createField(
    "Plate",
    createInput({ type: "search", name: "text", placeholder: "Any part of it", maxlength: 100 }),
  );
  const element = html(
    "form",
    { class: "filters", role: "search", onsubmit: (event) => event.preventDefault() },
    text,
    others,
    createField("When", period),
    between,
  );
  const showDateRange = () =>
    between.forEach((each) => {
      each.hidden = period.value !== BETWEEN;
    });
  const changedSoon = debounceAction(changed, 200);
  element.addEventListener("input", ({ target }) => {
    showDateRange();
    (target.matches("select") ? changed : changedSoon)();
  });
  showDateRange();

  function getValues() {
    const times = PERIODS[period.value]?.() ?? ends.map(({ value }) => new Date(value));
    const [since, until] = times.map((moment) => moment.toJSON()); // null for one that is half typed
    const typed = [...new FormData(element)].map(([name, value]) => [name, value.trim()]);
    return { ...Object.fromEntries(typed), since, until };
  }
  return { element, values: getValues };
}

/**
 * Searches `v1/${name}`. `show(reply, {isFiltered, newer})` fills `results`, and gives what to say
 * if it is empty; `newer` holds the reply of the page before, if there is one.
 */
export function createSearchView(signal, { name, limit, filters, results, show }) {
  let trail = []; // the replies of the pages before this one
  let reply = null;
  let isPaused = false;
  const message = html("div", {}, createLoadingIndicator());
  const form = createFilterForm(filters, () => goToPage([]));
  const newer = createButton("← Newer", () => changePage(trail.slice(0, -1)));
  const older = createButton("Older →", () => changePage([...trail, reply]));
  const pages = Object.assign(createRow(newer, older), { className: "row pages", hidden: true });

  async function loadPage(own) {
    if (isPaused && reply) return;
    const values = form.values();
    let nothing;
    try {
      reply = await getJson(`v1/${name}`, { ...values, limit, before: trail.at(-1)?.next }, own);
      nothing = show(reply, {
        isFiltered: Object.values(values).some(Boolean),
        newer: trail.at(-1),
      });
    } catch (error) {
      if (error.status !== 422) throw error;
      reply = { [name]: [], next: null };
      show(reply, {});
      nothing = createErrorMessage(error.message.replace(/^\w+: /, ""));
    }
    if (message.textContent !== (nothing?.textContent ?? "")) setChildren(message, nothing);
    [newer.disabled, older.disabled] = [!trail.length, !reply.next];
    pages.hidden = newer.disabled && older.disabled;
    results.removeAttribute("aria-busy");
  }

  const loadNow = startPolling(signal, loadPage);
  function goToPage(pagesBefore = trail) {
    [trail, reply, older.disabled] = [pagesBefore, null, true];
    results.setAttribute("aria-busy", "true");
    return loadNow();
  }

  async function changePage(pagesBefore) {
    await goToPage(pagesBefore);
    form.element.scrollIntoView({ block: "nearest" });
  }

  const pause = createButton("Pause", () => {
    isPaused = !isPaused;
    pause.textContent = isPaused ? "Resume" : "Pause";
  });
  const exporting = createButton("Export CSV", async () => {
    showConfirmation(
      "Exporting all that this search finds. Stay on this screen until the file is saved.",
    );
    downloadBlob(
      await fetchBlob(`v1/${name}.csv`, { query: form.values(), signal }),
      `${name}.csv`,
    );
    showConfirmation(`Saved as ${name}.csv.`);
  });
  results.setAttribute("aria-busy", "true");
  return {
    content: [form.element, results, message, pages],
    actions: [pause, exporting],
    refresh: () => goToPage(),
  };
}
