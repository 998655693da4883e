// Keeps the result and the trace in step with the image and the settings.
//
// Changes are debounced, and one request is in flight at a time. Aborting it would
// not help other clients: a worker finishes the image that it has begun.

import { sendJson } from "../../core/api.js";
import { debounceAction } from "../../core/polling.js";
import { createButton, createErrorMessage } from "../../ui/controls.js";

const PAUSE_MS = 400;

export function buildImageForm(file, fields) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) form.append(name, value);
  form.append("image", file);
  return form;
}

/** Gives a function that takes the `source` and `fields` to search. With no source, nothing is searched. */
export function createDetectionRunner(result, trace, signal) {
  let job = null; // the current request, and which of its two parts have been shown
  let isRunning = false;

  function showFailure(error, part) {
    const again = createButton("Try again", () => {
      job[part] = false;
      return runRequests();
    });
    return [createErrorMessage(error.message), again];
  }

  async function fetchPart(own, part) {
    const [route, view] = part === "result" ? ["v1/crops", result] : ["v1/explain", trace];
    own[part] = true;
    view.clear("Searching…");
    try {
      const body = buildImageForm(own.source.file, own.fields);
      const reply = await sendJson("POST", route, {
        body,
        signal: AbortSignal.any([signal, own.source.signal]),
      });
      if (job === own) view.show(reply, own.source, own.fields);
    } catch (error) {
      if (job === own && error.name !== "AbortError")
        view.clear(`No ${part}`, showFailure(error, part));
    }
  }

  async function runRequests() {
    if (isRunning) return;
    isRunning = true;
    while (job?.isDue && !signal.aborted) {
      if (!job.result) await fetchPart(job, "result");
      else if (!job.trace && trace.element.open) await fetchPart(job, "trace");
      else break;
    }
    isRunning = false;
  }

  function runNow() {
    if (job) job.isDue = true;
    runRequests();
  }

  const runAfterPause = debounceAction(runNow, PAUSE_MS);
  trace.element.addEventListener("toggle", runRequests);
  return (source, fields) => {
    const isSamePicture = !!source && source === job?.source;
    if (isSamePicture && JSON.stringify(fields) === JSON.stringify(job.fields)) return;
    job = source && { source, fields };
    trace.clear("Searching…");
    trace.element.hidden = !source;
    if (!source) return;
    result.clear("Searching…");
    (isSamePicture ? runAfterPause : runNow)();
  };
}
