// Buttons, fields and the small parts that every screen is made of.

import { formatSentence } from "../core/format.js";
import { html } from "./dom.js";
import { createIcon } from "./icons.js";
import { reporting } from "./notices.js";

// The second half of a double click, and a held key, would press whatever has moved under them.
const ignoreRepeat = (isRepeat) => (event) => {
  if (!isRepeat(event) || !event.target.closest?.("button:not([data-repeats])")) return;
  event.preventDefault();
  event.stopImmediatePropagation();
};
addEventListener(
  "click",
  ignoreRepeat(({ detail }) => detail > 1),
  true,
);
addEventListener(
  "keydown",
  ignoreRepeat(({ repeat, key }) => repeat && key === "Enter"),
  true,
);

/** Runs `action` with `element` marked as busy, unless it still is from the last time. */
export function runWhileBusy(element, action) {
  const run = reporting(action);
  return async (event) => {
    event.preventDefault();
    if (element.hasAttribute("aria-busy")) return;
    element.setAttribute("aria-busy", "true");
    await run(event);
    element.removeAttribute("aria-busy");
  };
}

export function createButton(content, action, attributes = {}) {
  const element = html("button", { type: "button", ...attributes }, content);
  element.addEventListener("click", runWhileBusy(element, action));
  return element;
}

/** A button that asks for a file, and the hidden field that it does so with. */
export function createFileButton(text, accept, use, attributes = {}) {
  const picker = html("input", {
    type: "file",
    accept,
    hidden: true,
    "aria-label": `${text}: file`,
  });
  picker.addEventListener(
    "change",
    reporting(() => {
      const [file] = picker.files;
      picker.value = ""; // so that the same file can be chosen again
      return file && use(file);
    }),
  );
  return [createButton(text, () => picker.click(), attributes), picker];
}

/** The browser is told to remember nothing, since plates and passwords are typed into these. */
export const createInput = (attributes = {}) =>
  html("input", {
    type: "text",
    autocomplete: "off",
    autocapitalize: "none",
    spellcheck: "false",
    ...attributes,
  });

/** `choices` are pairs of a value and its words. */
export const createSelect = (choices, attributes = {}) =>
  html("select", { autocomplete: "off", ...attributes }, createOptions(choices));
export const createOptions = (choices) =>
  choices.map(([value, words]) => html("option", { value }, words));

export const createHint = (...content) => html("p", { class: "hint" }, content);

let fieldCount = 0;

export function createField(label, control, help) {
  control.id ||= `field-${++fieldCount}`;
  const about = help && Object.assign(createHint(help), { id: `${control.id}-help` });
  if (about) control.setAttribute("aria-describedby", about.id);
  return html("div", { class: "field" }, html("label", { for: control.id }, label), control, about);
}

export const createPlateInput = (text) =>
  createInput({ name: "text", value: text ?? "", required: true, autocapitalize: "characters" });

export const createCheckbox = (label, control) =>
  html("label", { class: "check" }, control, html("span", {}, label));
export const createRow = (...content) => html("div", { class: "row" }, content);

/** An error message. Screen readers announce an alert whenever it is rendered. */
export const createErrorMessage = (message, role = "alert") =>
  html("p", { class: "callout bad", role }, formatSentence(message));

/** `tone` is good, warn, bad or accent. */
export const createChip = (text, tone = "") => html("span", { class: `chip ${tone}` }, text);

export const createPlateLabel = (text) =>
  text ? html("span", { class: "plate" }, text) : html("span", { class: "unread" }, "Not read");

/** Pairs of a name and its value. Those without a value are left out. */
export const createFactList = (pairs) =>
  html(
    "dl",
    { class: "facts" },
    pairs.map(([name, value]) => value && [html("dt", {}, name), html("dd", {}, value)]),
  );

export const createHeading = (title, ...actions) =>
  html("div", { class: "heading" }, html("h1", { tabindex: -1 }, title), createRow(actions));

export const createBackLink = (text, href) => html("a", { class: "back", href }, `← ${text}`);

export const createCard = (title, ...content) =>
  html("section", { class: "card", "aria-label": title }, html("h2", {}, title), content);

export const createTitleRow = (title, state) =>
  html("div", { class: "row title" }, html("h2", {}, title), state);

export const createEmptyState = (picture, title, text, ...actions) =>
  html(
    "div",
    { class: "empty" },
    createIcon(picture),
    html("h2", {}, title),
    createHint(text),
    actions.length > 0 && createRow(actions),
  );

export const createLoadingIndicator = () => html("p", { class: "loading hint" }, "Loading…");
