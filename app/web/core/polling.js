// Polls for live screens, debounces input, and aborts superseded requests.

import { formatSentence } from "./format.js";

const LONGEST_WAIT_MS = 30_000;
const troubles = new Map();

/** Gives a function whose every call aborts the signal that the call before it returned. */
export function createRequestSequence(parent) {
  let current;
  parent?.addEventListener("abort", () => current?.abort());
  return () => {
    current?.abort();
    current = new AbortController();
    return parent?.aborted ? parent : current.signal;
  };
}

/** Calls `action` after `milliseconds` without another call. */
export function debounceAction(action, milliseconds = 300) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds);
  };
}

function recordPollError(source, message) {
  if (message) troubles.set(source, message);
  else troubles.delete(source);
  const banner = document.getElementById("trouble");
  const [first] = troubles.values();
  const text = first ? `This screen is not up to date. ${first}` : "";
  if (banner && banner.textContent !== text)
    Object.assign(banner, { textContent: text, hidden: !first });
}

/**
 * Calls `load(signal)` now, and again after each pause while the tab shows, until `screen` aborts.
 * Returns a function that loads at once.
 */
export function startPolling(screen, load, seconds = 2) {
  const next = createRequestSequence(screen);
  let timer;
  const runPoll = () => (document.hidden ? (timer = setTimeout(runPoll, 500)) : refreshNow());

  async function refreshNow() {
    clearTimeout(timer);
    const own = next();
    if (own.aborted) return;
    const failure = await load(AbortSignal.any([own, AbortSignal.timeout(LONGEST_WAIT_MS)])).then(
      () => null,
      (error) => error,
    );
    if (own.aborted) return;
    recordPollError(refreshNow, failure && formatSentence(failure.message));
    timer = setTimeout(runPoll, seconds * 1000);
  }

  screen.addEventListener("abort", () => recordPollError(refreshNow, null));
  queueMicrotask(refreshNow); // the caller is still building its screen
  return refreshNow;
}
