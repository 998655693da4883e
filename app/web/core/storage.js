// What the page keeps in the browser: the key, search settings and unsaved zones. Never an image
// or a plate's text. Each tab has its own copy, so that two tabs do not overwrite each other.

const PREFIX = "plate-locator:";

/** Browsers throw if storage is forbidden or full. */
function ignoreStorageErrors(action) {
  try {
    return action();
  } catch {
    return null;
  }
}

export const loadValue = (name) =>
  ignoreStorageErrors(() =>
    JSON.parse(sessionStorage.getItem(PREFIX + name) ?? localStorage.getItem(PREFIX + name)),
  );

/** Returns whether it was stored. A `lasting` value outlives the tab. */
export const storeValue = (name, value, lasting = true) =>
  !!ignoreStorageErrors(() => {
    for (const store of lasting ? [sessionStorage, localStorage] : [sessionStorage]) {
      store.setItem(PREFIX + name, JSON.stringify(value));
    }
    return true;
  });

export const deleteValue = (name) =>
  ignoreStorageErrors(() =>
    [sessionStorage, localStorage].forEach((store) => store.removeItem(PREFIX + name)),
  );

export const listStoredNames = () =>
  (ignoreStorageErrors(() => Object.keys({ ...sessionStorage, ...localStorage })) ?? [])
    .filter((name) => name.startsWith(PREFIX))
    .map((name) => name.slice(PREFIX.length));
