// Images that need the key. An <img> cannot send one, so they are fetched and shown from memory.

import { ifAny, translateNetworkError, sendRequest } from "../core/api.js";
import { html } from "./dom.js";

/** Rejects if the browser cannot show it. */
export async function showBlob(image, blob) {
  const url = URL.createObjectURL(blob);
  try {
    await new Promise((onload, onerror) => Object.assign(image, { onload, onerror, src: url }));
  } finally {
    URL.revokeObjectURL(url);
  }
}

/**
 * Gives `load(route)`, which resolves to the image there, or to null if there is none or it is
 * the one that it gave last.
 */
export function createImageLoader(signal) {
  let tag;
  return async (route, query) => {
    const headers = tag ? { "If-None-Match": tag } : {};
    const reply = await ifAny(
      sendRequest(route.replace(/^\//, ""), { query, headers, signal, priority: "low" }),
    );
    if (!reply || reply.status === 304) return null;
    const blob = await translateNetworkError(reply.blob());
    tag = reply.headers.get("ETag");
    return blob;
  };
}

const whenInView = new WeakMap();
const inView = new IntersectionObserver(
  (changes) => {
    for (const { target, isIntersecting } of changes) whenInView.get(target)(isIntersecting);
  },
  { rootMargin: "200px" },
);

/**
 * A box for an image that is fetched only while it is in view. `show(route, version)` fetches it
 * again if either has changed.
 */
export function createLazyImage(signal, { kind, alt, absent = "", query }) {
  const image = html("img", { alt, hidden: true });
  const element = html("span", { class: `lazy ${kind}` }, image, html("span", {}, absent));
  const load = createImageLoader(signal);
  let [isInView, isLoading, wanted, loaded] = [false, false, null, null];

  async function loadIfStale() {
    if (!isInView || isLoading || !wanted || `${wanted}` === loaded) return;
    const asked = wanted;
    isLoading = true;
    try {
      const blob = await load(asked[0], query);
      if (blob) await showBlob(image, blob);
      image.hidden &&= !blob;
      loaded = `${asked}`;
    } catch {
      return; // the screen's next refresh tries again, and reports an unavailable service
    } finally {
      isLoading = false;
    }
    loadIfStale();
  }

  whenInView.set(element, (now) => {
    isInView = now;
    loadIfStale();
  });
  inView.observe(element);
  return {
    element,
    show(route, version = "") {
      wanted = route ? [route, version] : null;
      if (!route) [image.hidden, loaded] = [true, null];
      loadIfStale();
    },
  };
}
