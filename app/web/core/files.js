// Reads dropped and pasted files, and downloads blobs.

import { defaults } from "./defaults.js";
import { formatBytes } from "./format.js";

/** A copy in memory, which still works after the file has been renamed or changed. */
export async function readIntoMemory(file) {
  if (file.size > defaults.mostBytes) {
    throw new Error(
      `“${file.name}” is too large: it has ${formatBytes(file.size)}, and the service takes up to ${formatBytes(defaults.mostBytes)}.`,
    );
  }
  const content = await file.arrayBuffer().catch(() => {
    throw new Error(
      `“${file.name}” cannot be read. If it has been moved or renamed, choose it again.`,
    );
  });
  if (!content.byteLength) throw new Error(`“${file.name}” is empty.`);
  return new File([content], file.name, { type: file.type });
}

export const looksLikeProfile = (file) =>
  /\.json$/i.test(file.name) || file.type === "application/json";

export function downloadBlob(blob, name) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}

/**
 * Calls `use(read)` for each drop, and each paste of a file. `read()` gives the files and whether
 * they are `onDisk`, or throws if there was no file.
 */
export function onFilesOffered(use) {
  const isField = ({ target, dataTransfer }) =>
    target.matches?.("input") && !dataTransfer.types.includes("Files");
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if (isField(event)) return;
      event.preventDefault();
      document.body.classList.toggle("dragging", type === "dragover");
      if (type === "drop") use(readDroppedFiles(event.dataTransfer));
    });
  }
  document.addEventListener(
    "paste",
    ({
      target,
      clipboardData: {
        files: [...files],
        types,
      },
    }) => {
      // Text that was copied from a spreadsheet comes with an image of its cells.
      const isText = target.matches?.("input") && types.includes("text/plain");
      if (files.length && !isText) use(() => ({ files, onDisk: false }));
    },
  );
}

/** A drop's data can be read only while its event lasts. */
function readDroppedFiles({ files: [...files], items: [...items], types }) {
  const folder = items.map((item) => item.webkitGetAsEntry?.()).find((entry) => entry?.isDirectory);
  const onDisk = !types.includes("text/html"); // an image that was dragged from a web page is not
  return () => {
    if (folder)
      throw new Error(`“${folder.name}” is a folder. Open it, and drop one of its files.`);
    if (!files.length) throw new Error("Drop a file. Links are not followed.");
    return { files, onDisk };
  };
}
