// Calibrates a camera on its recorded scenes, shows the report, and hands the profile to the editor.

import { readJsonLines } from "../../core/api.js";
import { downloadBlob } from "../../core/files.js";
import { formatDimensions, getTimeHoursAgo, formatCount } from "../../core/format.js";
import {
  createButton,
  createCard,
  createHint,
  createRow,
  createSelect,
} from "../../ui/controls.js";
import { openDialog } from "../../ui/dialogs.js";
import { setChildren, html } from "../../ui/dom.js";
import { showConfirmation } from "../../ui/notices.js";
import { applyDefaults, fitsSize, hasShapes, mergeCalibration } from "../../zones/profiles.js";

const SPANS = [
  ["", "All that was recorded"],
  [168, "The last 7 days"],
  [24, "The last 24 hours"],
  [1, "The last hour"],
];
const STEPS = { learning: "Learning from", checking: "Checking on" };

/** Resolves to the last line of the reply. */
async function runCalibration(route, hours, signal, onProgress) {
  const since = hours ? getTimeHoursAgo(hours) : null;
  for await (const news of readJsonLines(route, { method: "POST", json: { since }, signal })) {
    if (news.error) throw new Error(`calibration gave no profile: ${news.error.message}`);
    if (news.profile) return news;
    onProgress(news);
  }
  throw new Error("The service stopped before calibration was done.");
}

function applyCalibration(work, learnt) {
  if (!fitsSize(learnt, work.profile.frame) && hasShapes(work.profile)) {
    throw new Error(
      `The recorded pictures are ${formatDimensions(learnt.frame)}, and the zones are for another shape. Calibrate on a shorter time.`,
    );
  }
  work.whole();
  work.selected = null;
  work.change({ profile: mergeCalibration(work.profile, learnt), draft: null });
}

function showReport({ profile, report }, work, fileName) {
  const use = createButton(
    "Use this profile",
    () => {
      applyCalibration(work, applyDefaults(profile));
      dialog.close();
      scrollTo(0, 0); // to the image, which now shows the lanes
      showConfirmation(
        `Your own zones are kept. ${profile.proposals.length ? "Tick the proposals that you accept, and" : "Now"} press “Save to camera”.`,
      );
    },
    { class: "primary" },
  );
  const save = createButton("Download the report", () =>
    downloadBlob(new Blob([report], { type: "text/html" }), fileName),
  );
  const page = html("iframe", { title: "The report", sandbox: true, srcdoc: report });
  const dialog = openDialog(
    "Calibration",
    html("div", { class: "stack" }, page, html("footer", {}, save, use)),
    "report",
  );
}

export function createCalibrationCard(work, route, signal, fileName) {
  const span = createSelect(SPANS, { "aria-label": "Pictures to learn from" });
  const [outcome, words, bar] = [
    html("div", { class: "stack" }),
    createHint(),
    html("progress", { "aria-label": "Calibration's progress" }),
  ];

  function showProgress({ step, done, frames }) {
    words.textContent = `${STEPS[step]} ${formatCount(frames, "picture")}. Leaving this screen stops it.`;
    Object.assign(bar, { max: frames, value: done });
  }

  const start = createButton("Calibrate", async () => {
    const stopped = new AbortController();
    const before = [...outcome.children];
    words.textContent = "Starting…";
    bar.removeAttribute("value");
    setChildren(outcome, bar, words, createRow(createButton("Stop", () => stopped.abort())));
    outcome.scrollIntoView({ block: "nearest" });
    const result = await runCalibration(
      route,
      span.value,
      AbortSignal.any([signal, stopped.signal]),
      showProgress,
    ).finally(() => setChildren(outcome, before));
    const { kept, vehicles, speed_up: speedUp } = result.check;
    setChildren(
      outcome,
      html(
        "div",
        { class: `callout ${result.warnings.length ? "warn" : "good"}` },
        html(
          "p",
          { role: "status" },
          `A profile would keep ${kept} of ${formatCount(vehicles, "vehicle")}, and search ${speedUp.toFixed(1)}× as fast.`,
        ),
        createButton("See the report", () => showReport(result, work, fileName), {
          class: "primary",
        }),
      ),
    );
  });
  return createCard(
    "Calibration",
    createHint(
      "Learns from this camera's recorded vehicles where its plates show, so that less is searched, and finds signs to exclude.",
    ),
    html("div", { class: "joined" }, span, start),
    outcome,
  );
}
