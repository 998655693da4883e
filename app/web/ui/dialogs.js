// Dialogs: one that shows something, one with a form, and a question.

import { createButton, runWhileBusy } from "./controls.js";
import { html } from "./dom.js";
import { createIcon } from "./icons.js";

/** Returns the dialog, which leaves the page when it closes. */
export function openDialog(title, content, kind = "") {
  const close = createButton(createIcon("close"), () => dialog.close(), {
    class: "quiet",
    "aria-label": "Close",
  });
  const dialog = html(
    "dialog",
    { class: kind, "aria-label": title, onclose: () => dialog.remove() },
    html("header", {}, html("h2", {}, title), close),
    content,
    html("div", { class: "notices" }),
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export const closeDialogs = () =>
  document.querySelectorAll("dialog[open]").forEach((dialog) => dialog.close());

/**
 * Resolves to what `submit` gives, or to undefined if the form is cancelled. If `submit` throws, or
 * gives false, the form stays as it was typed.
 */
export function openFormDialog({ title, content, action, submit = () => true, dangerous = false }) {
  return new Promise((resolve) => {
    const confirm = html("button", { class: dangerous ? "danger primary" : "primary" }, action);
    const cancel = createButton("Cancel", () => dialog.close());
    const form = html(
      "form",
      { class: "stack", oninput: () => form.classList.add("edited") },
      content,
      html("footer", {}, cancel, confirm),
    );
    const dialog = openDialog(title, form);
    // A submitted request cannot be undone, so the form cannot be cancelled meanwhile.
    const exits = [cancel, dialog.querySelector("header button")];
    dialog.addEventListener("cancel", (event) => cancel.disabled && event.preventDefault());
    dialog.addEventListener("close", () => resolve());
    form.addEventListener(
      "submit",
      runWhileBusy(confirm, async () => {
        for (const exit of exits) exit.disabled = true;
        try {
          const result = await submit();
          if (result === false) return;
          resolve(result ?? true);
          dialog.close();
        } catch (error) {
          throw relabelFieldError(form, error);
        } finally {
          for (const exit of exits) exit.disabled = false;
        }
      }),
    );
    (form.querySelector("input:not([type=checkbox], [readonly]), select") ?? cancel).focus();
  });
}

/** The service names a field as its API does. The operator knows it by its label. */
export function relabelFieldError(form, error) {
  const [, name, cause] = error.message.match(/^(\w+)[\w.]*: (.*)/s) ?? [];
  const control = name && form.elements.namedItem(name);
  if (!control?.labels?.[0]) return error;
  control.focus();
  return new Error(`${control.labels[0].textContent}: ${cause}`);
}

export const confirmAction = (title, text, action, submit) =>
  openFormDialog({ title, content: html("p", {}, text), action, submit, dangerous: true });

addEventListener(
  "beforeunload",
  (event) => document.querySelector("dialog[open] form.edited") && event.preventDefault(),
);
