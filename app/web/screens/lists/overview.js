// The lists of known plates.

import { getJson, sendJson } from "../../core/api.js";
import { formatCount } from "../../core/format.js";
import { startPolling } from "../../core/polling.js";
import {
  createButton,
  createChip,
  createEmptyState,
  createField,
  createHeading,
  createHint,
  createLoadingIndicator,
  createRow,
} from "../../ui/controls.js";
import { openFormDialog } from "../../ui/dialogs.js";
import { setChildrenIfChanged, html } from "../../ui/dom.js";
import { NAME_RULE, validateName, createNameInput } from "../../ui/names.js";
import { getListLink, getListRoute } from "./entries.js";

async function promptForNewList() {
  const name = createNameInput({ placeholder: "staff" });
  const list = await openFormDialog({
    title: "New list",
    content: createField("Name", name, NAME_RULE),
    action: "Make the list",
    async submit() {
      const chosen = validateName(name);
      if ((await getJson("v1/lists")).lists.some((each) => each.name === chosen))
        throw new Error("name: another list has this name");
      return sendJson("PUT", getListRoute(chosen), { json: { plates: [] } });
    },
  });
  if (list) location.hash = getListLink(list.name);
}

const createListCard = ({ name, count, forgiving }) =>
  html(
    "li",
    {},
    html(
      "a",
      { class: "card", href: getListLink(name) },
      html("h2", {}, name),
      createRow(
        createHint(formatCount(count, "plate")),
        forgiving && createChip("Forgiving", "warn"),
      ),
    ),
  );

export function createListsScreen(signal) {
  const body = html("div", {}, createLoadingIndicator());
  startPolling(
    signal,
    async (own) => {
      const { lists } = await getJson("v1/lists", {}, own);
      setChildrenIfChanged(body, lists, () =>
        lists.length
          ? html("ul", { class: "tiles" }, lists.map(createListCard))
          : createEmptyState(
              "list",
              "No list yet",
              "A vehicle's events name the lists that its plate is on, so that a barrier can open for staff or guests.",
            ),
      );
    },
    10,
  );
  function onFiles() {
    throw new Error("Open a list first, or make a new one, and drop the file there.");
  }
  return {
    content: [
      createHeading("Lists", createButton("New list", promptForNewList, { class: "primary" })),
      body,
    ],
    onFiles,
  };
}
