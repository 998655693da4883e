// Opens a profile's file in the editor, and downloads the editor's as one.

import { sendJson } from "../core/api.js";
import { defaults } from "../core/defaults.js";
import { downloadBlob, readIntoMemory } from "../core/files.js";
import { formatDimensions } from "../core/format.js";
import { createRequestSequence } from "../core/polling.js";
import { showConfirmation } from "../ui/notices.js";
import { applyDefaults, fitsSize, hasShapes } from "./profiles.js";

/** With the service's own settings written in, where `locate --profile` would not assume them. */
function completeProfile(profile) {
  const preset =
    profile.preset ?? (defaults.preset === defaults.libraryPreset ? null : defaults.preset);
  return { ...profile, preset, min_score: profile.min_score ?? (defaults.minScore || null) };
}

/** `isFile` says that a file is where this work is saved, as it is not for a camera's. */
export function createProfileTransfer(stage, work, signal, { fileName, isFile }) {
  const nextOpening = createRequestSequence(signal);
  return {
    async open(file) {
      const opening = nextOpening();
      const checked = await sendJson("POST", "v1/profiles/check", {
        body: await readIntoMemory(file),
        signal: opening,
      }).catch((error) => {
        throw error.status === 422
          ? new Error(error.message.replace(/^the file/, () => `“${file.name}”`))
          : error;
      });
      const profile = applyDefaults(checked);
      if (stage.size && hasShapes(profile) && !fitsSize(profile, stage.size)) {
        const shapes = `a ${formatDimensions(profile.frame)} picture, and this one is ${formatDimensions(stage.size)}, another shape`;
        throw new Error(
          `“${file.name}” was not opened: it is for ${shapes}. Your zones are as they were.`,
        );
      }
      const hadZones = hasShapes(work.profile) || work.draft?.points.length;
      work.selected = null;
      work.change({ profile, draft: null });
      if (isFile) {
        fileName = file.name;
        work.markSaved(profile);
      }
      showConfirmation(
        `Opened ${file.name}.${hadZones ? " Undo brings back the zones that it replaced." : ""}`,
      );
    },

    async save() {
      const profile = work.whole();
      const checked = await sendJson("POST", "v1/profiles/check", {
        json: completeProfile(profile),
      });
      downloadBlob(
        new Blob([`${JSON.stringify(checked, null, 2)}\n`], { type: "application/json" }),
        fileName,
      );
      if (isFile) work.markSaved(profile);
    },
  };
}
