// One plate on a list: its fields, and the changes that can be made to it.

import { getJson, ifAny, buildPath, sendJson } from "../../core/api.js";
import { toPlateKey } from "../../core/format.js";
import { createField, createInput, createPlateInput } from "../../ui/controls.js";
import { confirmAction } from "../../ui/dialogs.js";
import { html } from "../../ui/dom.js";

export const getListRoute = (name) => buildPath`v1/lists/${name}`;
export const getListLink = (name) => buildPath`#/lists/${name}`;

/** Changes the list as it is now, and not as it was when the screen was loaded. */
export async function changeList(name, change) {
  const list = await getJson(getListRoute(name));
  return sendJson("PUT", getListRoute(name), { json: { ...list, ...change(list) } });
}

export function createEntryFields(entry = {}) {
  // A date field would drop the time of day that an imported entry may have.
  const createDateInput = (name) =>
    createInput({
      type: entry[name]?.length > 10 ? "text" : "date",
      name,
      value: entry[name] ?? "",
    });
  const controls = [
    createPlateInput(entry.text),
    createInput({
      name: "label",
      value: entry.label ?? "",
      maxlength: 200,
      autocapitalize: "sentences",
    }),
    createDateInput("valid_from"),
    createDateInput("valid_until"),
  ];
  const [text, label, from, until] = controls;
  return {
    content: [
      createField("Plate", text),
      createField("Label", label, "Optional: whose it is, for example."),
      html(
        "div",
        { class: "pair" },
        createField("First day", from),
        createField("Last day", until),
      ),
    ],
    values() {
      if (from.value && until.value && from.value.slice(0, 10) > until.value.slice(0, 10))
        throw new Error("valid_until: it is before the first day");
      return Object.fromEntries(controls.map(({ name, value }) => [name, value.trim()]));
    },
  };
}

const findEntries = (list, text) => {
  const key = toPlateKey(text);
  return list?.plates.filter((entry) => toPlateKey(entry.text) === key) ?? [];
};

/** Asks before it replaces the plate's label and dates. Resolves to false if the answer is no. */
export async function addEntry(name, entry) {
  const [known] = findEntries(await ifAny(getJson(getListRoute(name))), entry.text);
  const words =
    known &&
    `${known.text} is on ${name} already${known.label ? `, as “${known.label}”` : ""}. Its label and dates will be replaced.`;
  if (known && !(await confirmAction("Replace its entry?", words, "Replace"))) return false;
  return sendJson("POST", `${getListRoute(name)}/plates`, { json: entry });
}

/** Puts `entries` in the place of `old`. The plate's other entries, for other dates, stay. */
export async function replaceEntry(name, old, ...entries) {
  const isAlone = findEntries(await getJson(getListRoute(name)), old.text).length === 1;
  const [entry] = entries;
  if (isAlone && !entry) return sendJson("DELETE", buildPath`v1/lists/${name}/plates/${old.text}`);
  const isOld = (each) => JSON.stringify(each) === JSON.stringify(old);
  return changeList(name, ({ plates }) => {
    const place = plates.findIndex(isOld);
    if (place < 0)
      throw new Error("This entry was changed elsewhere meanwhile. Load the list again.");
    return { plates: plates.toSpliced(place, 1, ...entries) };
  }).catch((error) =>
    Promise.reject(Object.assign(error, { message: error.message.replace(/^plates\.\d+\.?/, "") })),
  );
}
