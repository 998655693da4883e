// One list: its plates, and every way to change them.

import { getJson, ifAnyNamedSo, sendJson } from "../../core/api.js";
import { formatDate, formatLocalTime, toPlateKey, formatCount } from "../../core/format.js";
import { startPolling } from "../../core/polling.js";
import {
  createBackLink,
  createButton,
  createCheckbox,
  createChip,
  createEmptyState,
  createFileButton,
  createHeading,
  createHint,
  createInput,
  createLoadingIndicator,
  createPlateLabel,
  createRow,
} from "../../ui/controls.js";
import { confirmAction, openFormDialog } from "../../ui/dialogs.js";
import { setChildren, html, createKeyedList } from "../../ui/dom.js";
import { reporting, showConfirmation } from "../../ui/notices.js";
import { addEntry, changeList, createEntryFields, getListRoute, replaceEntry } from "./entries.js";
import { CSV_FILES, CSV_HELP, importFile } from "./import.js";

const ROWS_A_STEP = 50;

function formatValidity({ valid_from: from, valid_until: until }) {
  const today = formatLocalTime(new Date()).slice(0, 10);
  const words = [
    from && `From ${formatDate(from)}`,
    until && `${from ? "until" : "Until"} ${formatDate(until)}`,
  ]
    .filter(Boolean)
    .join(" ");
  return [
    words,
    until && until.slice(0, 10) < today && createChip("Expired", "warn"),
    from && from.slice(0, 10) > today && createChip("Not yet", "warn"),
  ];
}

export function createListScreen(signal, name) {
  const route = getListRoute(name);
  const [body, rows, count] = [
    html("div", {}, createLoadingIndicator()),
    html("ul", { class: "records entries", tabindex: -1 }),
    createHint(),
  ];
  let list;
  let searchable = []; // each entry, with its key and its label in lower case
  let most = ROWS_A_STEP;

  function editEntry(old) {
    const fields = createEntryFields(old);
    return openFormDialog({
      title: old ? "Change this plate" : "Add a plate",
      content: fields.content,
      action: old ? "Save" : "Add",
      submit: async () =>
        (await (old
          ? replaceEntry(name, old, fields.values())
          : addEntry(name, fields.values()))) && refresh(),
    });
  }

  const createUndoAction = (change) => async () => {
    await changeList(name, change);
    await refresh();
  };

  async function removeEntry(entry) {
    await replaceEntry(name, entry);
    await refresh();
    rows.focus({ preventScroll: true });
    showConfirmation(
      `Removed ${entry.text}.`,
      createUndoAction(({ plates }) => ({ plates: [...plates, entry] })),
    );
  }

  const showRows = createKeyedList(
    rows,
    (entry) => JSON.stringify(entry),
    (entry) => ({
      element: html(
        "li",
        { class: "record" },
        html(
          "span",
          { class: "cells" },
          html("span", {}, createPlateLabel(entry.text)),
          html("span", { class: "where" }, entry.label),
          html("span", { class: "row hint" }, formatValidity(entry)),
        ),
        createButton("Edit", () => editEntry(entry), {
          class: "quiet",
          "aria-label": `Edit ${entry.text}`,
        }),
        createButton("Remove", () => removeEntry(entry), {
          class: "quiet",
          "aria-label": `Remove ${entry.text}`,
        }),
      ),
    }),
  );

  function renderList() {
    const [key, words] = [toPlateKey(filter.value), filter.value.trim().toLowerCase()];
    const found = searchable.filter(
      (each) => each.label.includes(words) || (key && each.key.includes(key)),
    );
    showRows(found.slice(0, most).map(({ entry }) => entry));
    count.textContent = `${words ? `${found.length.toLocaleString()} of ` : ""}${formatCount(searchable.length, "plate")}`;
    [more.hidden, nothing.hidden, forgiving.checked] = [
      found.length <= most,
      searchable.length > 0,
      list.forgiving,
    ];
  }

  const filter = createInput({
    type: "search",
    "aria-label": "Find a plate or a label",
    placeholder: "Find a plate or a label",
    oninput: renderList,
  });
  const more = createButton("Show more", () => {
    most += ROWS_A_STEP;
    renderList();
  });
  const forgiving = createInput({ type: "checkbox" });
  forgiving.addEventListener(
    "change",
    reporting(async () => {
      const wanted = forgiving.checked;
      forgiving.disabled = true;
      await changeList(name, () => ({ forgiving: wanted })).finally(async () => {
        await refresh();
        [forgiving.disabled, forgiving.checked] = [false, list.forgiving];
      });
    }),
  );
  const nothing = createEmptyState(
    "list",
    "No plate yet",
    `Add them one by one, or import a spreadsheet. ${CSV_HELP}`,
  );
  const cards = html(
    "div",
    { class: "stack" },
    html(
      "section",
      { class: "card" },
      html("div", { class: "heading" }, filter, count),
      rows,
      nothing,
      createRow(more),
    ),
    html(
      "section",
      { class: "card" },
      createCheckbox("Forgive one wrong, missing or extra character", forgiving),
      createHint("A misread plate then still matches, but so may another vehicle's."),
    ),
  );

  // A list may be megabytes, so it is loaded after each change here, and otherwise seldom.
  const refresh = startPolling(
    signal,
    async (own) => {
      list = await ifAnyNamedSo(getJson(route, {}, own));
      for (const each of actions) each.hidden = !list || each.matches("input");
      if (!list)
        return setChildren(
          body,
          createEmptyState("list", "There is no such list", "It may have been deleted."),
        );
      searchable = list.plates
        .toReversed()
        .map((entry) => ({ entry, key: toPlateKey(entry.text), label: entry.label.toLowerCase() }));
      if (!cards.isConnected) setChildren(body, cards);
      renderList();
    },
    60,
  );

  async function onFiles({ files }) {
    if (files.length > 1) throw new Error("Import one file at a time.");
    const { plates } = await getJson(route);
    const imported = await importFile(name, plates.length, files[0]);
    if (!imported) return;
    await refresh();
    showConfirmation(
      `Imported ${formatCount(imported.plates.length, "plate")}.`,
      createUndoAction(() => ({ plates })),
    );
  }

  async function deleteList() {
    const words = `Its ${formatCount(list.plates.length, "plate")} will no longer match. This cannot be undone.`;
    if (
      await confirmAction(`Delete ${name}?`, words, "Delete the list", () =>
        sendJson("DELETE", route),
      )
    )
      location.replace("#/lists");
  }

  const actions = [
    createButton("Add a plate", () => editEntry(), { class: "primary", hidden: true }),
    ...createFileButton("Import CSV", CSV_FILES, (file) => onFiles({ files: [file] }), {
      hidden: true,
    }),
    createButton("Delete", deleteList, {
      class: "danger",
      hidden: true,
      "aria-label": "Delete this list",
    }),
  ];
  return {
    content: [createBackLink("Lists", "#/lists"), createHeading(name, actions), body],
    onFiles,
  };
}
