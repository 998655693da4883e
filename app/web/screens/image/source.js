// Gets an image onto the stage, from a file or one of the samples.

import { fetchBlob } from "../../core/api.js";
import { readIntoMemory } from "../../core/files.js";
import { buildImageForm } from "./detection.js";

export const SAMPLES = {
  "two-cars.jpg": "two cars",
  "night-one-car.jpg": "at night",
  "two-rows.jpg": "two-row plates",
};
export const getSampleUrl = (name) => `static/samples/${name}`;

/** A choice is `{sample}` or `{file, onDisk}`. Gives it a `file` in memory, and a sample its `url`. */
export async function readChoice({ sample, file, onDisk }, signal) {
  if (!sample) return { file: await readIntoMemory(file), onDisk };
  const url = getSampleUrl(sample);
  return { file: new File([await fetchBlob(url, { signal })], sample), url };
}

/** Browsers cannot show TIFF or 12-bit data, and turn only JPEG upright for certain. The service can. */
export async function showOnStage(stage, file, signal) {
  const isJpeg = new Uint8Array(await file.slice(0, 2).arrayBuffer()).join() === "255,216";
  if (
    isJpeg &&
    (await stage.show(file, signal).then(
      () => true,
      () => false,
    ))
  )
    return;
  const body = buildImageForm(file, { preset: "fast", min_score: 1, read: false });
  await stage.show(await fetchBlob("v1/draw", { method: "POST", body, signal }), signal);
}
