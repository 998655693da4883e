// Says what went wrong or what was done, inside the open dialog if there is one.

import { formatSentence } from "../core/format.js";
import { html } from "./dom.js";
import { createIcon } from "./icons.js";

const SHOWN_MS = 8000;
const getNoticeArea = () =>
  [...document.querySelectorAll("dialog[open] .notices")].at(-1) ??
  document.getElementById("notices");

export const clearNotices = () => getNoticeArea()?.replaceChildren();

function showNotice(role, text, ...more) {
  const close = html(
    "button",
    { type: "button", class: "quiet", "aria-label": "Dismiss", onclick: () => notice.remove() },
    createIcon("close"),
  );
  const notice = html("div", { class: `notice ${role}` }, html("p", { role }, text), more, close);
  getNoticeArea()?.replaceChildren(notice);
  notice.scrollIntoView({ block: "nearest" });
  return notice;
}

export function showError(error) {
  if (error.name !== "AbortError") showNotice("alert", formatSentence(error.message));
}

/** With `undo`, it stays until it is dismissed or replaced. */
export function showConfirmation(text, undo) {
  const notice = showNotice(
    "status",
    text,
    undo && html("button", { type: "button", onclick: reporting(undo) }, "Undo"),
  );
  if (!undo) setTimeout(() => notice.remove(), SHOWN_MS);
}

/** Wraps a listener so that it clears the last notice, and shows any error. */
export const reporting =
  (action) =>
  async (...given) => {
    clearNotices();
    try {
      await action(...given);
    } catch (error) {
      showError(error);
    }
  };
