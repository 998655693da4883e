// The zones being edited. Every change can be undone, and is kept in the browser until it is saved.

import { deleteValue, storeValue, listStoredNames, loadValue } from "../core/storage.js";
import { validatePolygon } from "./geometry.js";
import { applyDefaults, fitsSize, hasShapes, validateZoneNames, addZone } from "./profiles.js";

const PREFIX = "zones of ";
const STEPS_KEPT = 30;
const notKept = new Set(); // the names of unsaved work that the browser would not store

export const hasUnsavedWork = () =>
  listStoredNames().some((name) => name.startsWith(PREFIX) && loadValue(name)?.isUnsaved);
export const discardWork = (name) => deleteValue(PREFIX + name);
export const isUnsaved = (name) => !!loadValue(PREFIX + name)?.isUnsaved;

/** Whether two profiles are equivalent. A frame means nothing until something is drawn in it. */
export function areSame(...profiles) {
  const [first, second] = profiles
    .map(applyDefaults)
    .map((each) => JSON.stringify(hasShapes(each) ? each : { ...each, frame: null }));
  return first === second;
}

addEventListener("beforeunload", (event) => notKept.size && event.preventDefault());

/** Fires `change`. */
export class EditSession extends EventTarget {
  /** The id of the shape whose corners show. */
  selected = null;
  #name;
  #size = null;
  #lastGesture = null;
  #kept; // `now` and each of `past` hold a profile, and the `draft` zone if one is being drawn

  /** With `saved`, the profile that the service has now, only unsaved edits are restored. */
  constructor(name, saved) {
    super();
    this.#name = PREFIX + name;
    const kept = loadValue(this.#name);
    const isWanted = kept?.now && (saved === undefined || kept.isUnsaved);
    this.#kept = isWanted
      ? kept
      : {
          base: applyDefaults(saved),
          now: { profile: applyDefaults(saved), draft: null },
          past: [],
        };
  }

  /** Until something is drawn, its frame follows the image. */
  get profile() {
    const { profile, draft } = this.#kept.now;
    return this.#size && !hasShapes(profile) && !draft?.points.length
      ? { ...profile, frame: this.#size }
      : profile;
  }

  get draft() {
    return this.#kept.now.draft;
  }
  /** The profile as it was last saved or opened. */
  get base() {
    return this.#kept.base;
  }
  get canUndo() {
    return this.#kept.past.length > 0;
  }
  get isUnsaved() {
    return !!this.draft?.points.length || !areSame(this.profile, this.base);
  }
  /** Zones are disabled, but kept, while the image has another aspect ratio. */
  get applies() {
    return !this.#size || fitsSize(this.profile, this.#size);
  }

  setPictureSize(size) {
    this.#size = size;
    this.#announce();
  }

  select(id) {
    this.selected = id;
    this.#announce();
  }

  /** Takes a new `profile`, `draft` or both. A run of changes with one `gesture` is undone as one. */
  change(parts, gesture = null) {
    const { now, past } = this.#kept;
    if (!gesture || gesture !== this.#lastGesture)
      this.#kept.past = [...past, now].slice(-STEPS_KEPT);
    this.#kept.now = { profile: this.profile, draft: this.draft, ...parts };
    this.#lastGesture = gesture;
    this.#store();
  }

  /** Changes the profile's form and not its meaning, so there is nothing to undo. */
  amend(profile) {
    this.#kept.now = { ...this.#kept.now, profile };
  }

  undo() {
    if (!this.canUndo) return;
    [this.#kept.now, this.#lastGesture, this.selected] = [this.#kept.past.pop(), null, null];
    this.#store();
  }

  /** Makes the draft a zone. Throws, and keeps it, if it cannot be one. */
  finish() {
    const problem = validatePolygon(this.draft.points);
    if (problem) throw new Error(problem);
    const [profile, id] = addZone(this.profile, this.draft.kind, this.draft.points);
    this.selected = id;
    this.change({ profile, draft: null });
  }

  /** The profile to save, with the zone that is being drawn. Throws rather than leave that out. */
  whole() {
    if (this.draft?.points.length) {
      const problem = validatePolygon(this.draft.points);
      if (problem) throw new Error(`The zone that you are drawing is not finished. ${problem}`);
      this.finish();
    }
    if (validateZoneNames(this.profile)) throw new Error(validateZoneNames(this.profile));
    return this.profile;
  }

  markSaved(profile) {
    this.#kept.base = applyDefaults(profile);
    this.#store();
  }

  #store() {
    if (storeValue(this.#name, { ...this.#kept, isUnsaved: this.isUnsaved }) || !this.isUnsaved)
      notKept.delete(this.#name);
    else notKept.add(this.#name);
    this.#announce();
  }

  #announce() {
    this.dispatchEvent(new Event("change"));
  }
}
