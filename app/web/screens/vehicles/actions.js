// What an operator can do about a plate. Each resolves to something true if it was done.

import { getJson, buildPath, sendJson } from "../../core/api.js";
import { formatCount, stripSeparators } from "../../core/format.js";
import { createField, createHint, createPlateInput, createSelect } from "../../ui/controls.js";
import { openFormDialog } from "../../ui/dialogs.js";
import { html } from "../../ui/dom.js";
import { NAME_RULE, validateName, createNameInput } from "../../ui/names.js";
import { addEntry, createEntryFields } from "../lists/entries.js";

/** Resolves to the event as it is now. */
export function correctText(event) {
  const text = createPlateInput(event.text);
  const asked = openFormDialog({
    title: "Correct the text",
    content: [
      createField("Plate", text),
      createHint("Its lists are matched, and its visit is paired, again. No barrier is opened."),
    ],
    action: "Save",
    submit: () =>
      sendJson("PATCH", buildPath`v1/events/${event.id}`, { json: { text: text.value } }),
  });
  text.select();
  return asked;
}

/** Resolves to the list's name. */
export async function addToList(text) {
  const { lists } = await getJson("v1/lists");
  const name = createNameInput();
  const nameField = createField("Name of the new list", name, NAME_RULE);
  const showName = () => {
    [nameField.hidden, name.required] = [!!list.value, !list.value];
  };
  const list = createSelect([...lists.map((each) => [each.name, each.name]), ["", "A new list…"]], {
    onchange: showName,
  });
  const entry = createEntryFields({ text });
  showName();
  return openFormDialog({
    title: "Add to a list",
    content: [createField("List", list), nameField, entry.content],
    action: "Add",
    async submit() {
      const chosen = list.value || validateName(name);
      return (await addEntry(chosen, entry.values())) && chosen;
    },
  });
}

/** Resolves to a summary of what was erased. */
export function erasePlate(given) {
  const text = createPlateInput(given);
  return openFormDialog({
    title: "Erase a plate",
    content: [
      createField("Plate", text),
      html(
        "p",
        {},
        "All of its vehicles, pictures, visits and list entries are deleted. This cannot be undone.",
      ),
    ],
    action: "Erase for good",
    dangerous: true,
    async submit() {
      // A path cannot hold a slash or be a dot, and separators mean nothing in a plate.
      const bare = stripSeparators(text.value);
      if (!bare) throw new Error("text: type its letters and digits");
      const {
        events,
        visits,
        list_entries: entries,
        rewritten,
      } = await sendJson("DELETE", buildPath`v1/plates/${bare}`);
      if (!events && !visits && !entries) throw new Error("text: nothing is stored about it");
      const traces = rewritten
        ? ""
        : " Traces stay in the database's files until the service can rewrite them.";
      return `Erased ${formatCount(events, "event")}, ${formatCount(visits, "visit")} and ${formatCount(entries, "list entry", "list entries")}.${traces}`;
    },
  });
}
