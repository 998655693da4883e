// The zones as a list. A row has the number and the colour of its outline.

import { createButton, createCheckbox, createInput } from "../ui/controls.js";
import { html, createKeyedList } from "../ui/dom.js";
import { onHover } from "../ui/stage.js";
import { listShapes, updateFields, removeShape } from "./profiles.js";

function describeZone({ part, kind, title, entry }) {
  if (part === "zones") return kind === "bay" ? "Bay" : "Zone";
  if (part === "proposals") return `Exclude? ${entry.reason}`;
  return part === "lanes" ? `Searched lane: ${title}` : `${title} zone`;
}

/** `light(id, on)` highlights a zone's polygon. */
export function createZoneList(work, light) {
  const element = html("ul", { class: "zone-list", tabindex: -1, "aria-label": "Zones drawn" });
  const findRow = (id) => element.querySelector(`[data-id="${id}"]`);

  function createZoneRow(first) {
    let shape = first;
    const { id, part } = first;
    const setFields = (fields, gesture) =>
      work.change({ profile: updateFields(work.profile, shape, fields) }, gesture);
    const name = createInput({
      maxlength: 100,
      oninput: () => setFields({ name: name.value }, `name of ${id}`),
    });
    const accepted = createInput({
      type: "checkbox",
      onchange: () => setFields({ accepted: accepted.checked }),
    });
    const words = html("span");
    const badge = createButton("", () => work.select(work.selected === id ? null : id));
    const remove = createButton(
      "Remove",
      () => {
        work.selected = null;
        work.change({ profile: removeShape(work.profile, shape) });
        element.focus({ preventScroll: true });
      },
      { class: "quiet" },
    );
    // Removing a proposal would give the later ones other numbers than calibration's report does.
    remove.hidden = part === "proposals";
    const content =
      { zones: [name, words], proposals: createCheckbox(words, accepted) }[part] ?? words;
    const item = html("li", { "data-id": id }, badge, html("div", {}, content), remove);
    onHover(item, (on) => light(id, on));

    function updateRow(latest) {
      shape = latest;
      const { kind, number, title, entry } = shape;
      Object.assign(badge, { className: `badge ${kind}`, textContent: number });
      badge.setAttribute("aria-label", `Show zone ${number}`);
      badge.setAttribute("aria-pressed", id === work.selected);
      remove.setAttribute("aria-label", `Remove zone ${number}`);
      name.setAttribute("aria-label", `Name of zone ${number}`);
      item.classList.toggle("chosen", id === work.selected);
      if (name.value !== title) name.value = title;
      accepted.checked = !!entry.accepted;
      words.className = part === "zones" ? "hint" : "";
      words.textContent = describeZone(shape);
    }
    return { element: item, update: updateRow };
  }

  const showRows = createKeyedList(element, ({ id }) => id, createZoneRow);
  return {
    element,
    show: () => showRows(listShapes(work.profile)),
    light: (id, on) => findRow(id)?.classList.toggle("lit", on),
    nameField: (id) => findRow(id)?.querySelector("input[type=text]"),
  };
}
