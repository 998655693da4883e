// The form that covers the page while a key is needed. Whatever was under way waits for it.

import { access, signIn } from "../core/session.js";
import {
  createCheckbox,
  createField,
  createHint,
  createInput,
  createRow,
  runWhileBusy,
} from "./controls.js";
import { html } from "./dom.js";

let asking;

export const isAskingForKey = () => !!asking;

/** Resolves once a key was accepted, or the form was left by a link. `needs` is `site` or `images`. */
export function askForKey(needs) {
  asking ??= new Promise((resolve) => showForm(needs, resolve)).finally(() => {
    asking = undefined;
  });
  return asking;
}

/** Resolves when no key is being asked for. */
export const waitForKey = async () => asking;

function getAdvice(needs) {
  if (needs === "pictures") return "Enter an API key or an admin key.";
  if (!access.hasAdminKeys) {
    return "This service has no admin key, so its cameras and vehicles cannot be shown here. Whoever runs it can set one in PLATE_LOCATOR_ADMIN_KEYS. An API key lets you try a picture.";
  }
  if (access.signedIn)
    return "This screen needs an admin key. Yours is an API key, which can only try pictures.";
  return "An admin key opens every screen. An API key lets you try a picture.";
}

function showForm(needs, resolve) {
  const key = createInput({ type: "password", required: true, autocomplete: "current-password" });
  const lasting = createInput({ type: "checkbox" });
  const submit = html("button", { class: "primary" }, "Sign in");
  const left = new AbortController();
  const closeForm = () => {
    left.abort();
    dialog.close();
    dialog.remove();
    resolve();
  };
  const onsubmit = runWhileBusy(submit, async () => {
    if (await signIn(key.value.trim(), lasting.checked)) return closeForm();
    key.focus();
    key.select();
    throw new Error("That key was not accepted.");
  });
  const dialog = html(
    "dialog",
    { class: "sign-in", "aria-label": "Sign in" },
    html(
      "form",
      { class: "card stack", onsubmit },
      html(
        "h1",
        { class: "brand" },
        html("img", { src: "static/icon.svg", alt: "", width: 36, height: 36 }),
        "Plate Locator",
      ),
      createHint(getAdvice(needs)),
      createField("Key", key),
      createCheckbox("Stay signed in after this tab is closed", lasting),
      html("div", { class: "notices" }),
      submit,
      createRow(
        access.pictures && html("a", { href: "#/try" }, "Try a picture"),
        html("a", { href: "docs" }, "API docs"),
      ),
    ),
  );
  // Escape closes any dialog, and there is nothing to use behind this one.
  dialog.addEventListener("cancel", (event) => event.preventDefault());
  dialog.addEventListener("close", () => dialog.showModal(), { signal: left.signal });
  addEventListener("hashchange", closeForm, { signal: left.signal });
  document.body.append(dialog);
  dialog.showModal();
}
