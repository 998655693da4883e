// Who is signed in, and what they may use.

import { getJson, buildAuthHeader, sendJson, setKey } from "./api.js";
import { deleteValue, storeValue, listStoredNames, loadValue } from "./storage.js";

/** `images` and `site` say what may be used. See the service's /access. */
export const access = {};
export const sessionChanges = new EventTarget();
const otherTabs = new BroadcastChannel("plate-locator");
let renew;

function applyKey(key, allowed) {
  setKey(key, renew);
  Object.assign(access, allowed);
  sessionChanges.dispatchEvent(new Event("change"));
}

/** Asks the service again. A key that it no longer knows is dropped. */
async function checkKey(key) {
  setKey(key, renew);
  const allowed = await getJson("access");
  if (!allowed.signedIn) deleteValue("key");
  applyKey(allowed.signedIn ? key : null, allowed);
}

/** `askForKey` resolves once someone has signed in again. */
export function startSession(askForKey) {
  let renewing;
  const renewKey = async () => {
    const hadKey = access.signedIn || access.site;
    await checkKey(null);
    if (hadKey || !access.pictures) await askForKey();
    return access.signedIn;
  };
  renew = () =>
    (renewing ??= renewKey().finally(() => {
      renewing = undefined;
    }));
  return checkKey(loadValue("key"));
}

/** Whether the service knows this key. A `lasting` one is kept after the tab is closed. */
export async function signIn(key, lasting) {
  const allowed = await sendJson("GET", "access", { headers: buildAuthHeader(key) });
  if (!allowed.signedIn) return false;
  deleteValue("key");
  storeValue("key", key, lasting);
  applyKey(key, allowed);
  return true;
}

/** Loading the page afresh drops every image and text that it held. */
function endSession() {
  listStoredNames().forEach(deleteValue);
  document.body.replaceChildren();
  history.replaceState(null, "", location.pathname);
  location.reload();
}

export function signOut() {
  otherTabs.postMessage("signed out");
  endSession();
}

otherTabs.addEventListener("message", endSession);
// A browser may keep a page whole for its Back button, and that page misses a sign-out.
addEventListener(
  "pageshow",
  ({ persisted }) => persisted && access.signedIn && !loadValue("key") && endSession(),
);
