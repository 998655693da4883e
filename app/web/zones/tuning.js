// The preset and the threshold, which a profile holds beside its zones.

import { defaults } from "../core/defaults.js";
import { createButton, createField, createInput, createSelect } from "../ui/controls.js";
import { html } from "../ui/dom.js";

const PRESETS = [
  ["balanced", "Balanced"],
  ["fast", "Fast: near plates only"],
  ["thorough", "Thorough: small plates too"],
];

export function createTuningCard(work, signal, ...others) {
  const setOption = (name, value) =>
    work.change({ profile: { ...work.profile, [name]: value } }, name);
  const preset = createSelect(PRESETS, { onchange: () => setOption("preset", preset.value) });
  const threshold = createInput({
    type: "range",
    min: 0.01,
    max: 1,
    step: 0.01,
    oninput: () => setOption("min_score", threshold.valueAsNumber),
  });
  const value = html("output", { "aria-hidden": "true" });
  const reset = createButton(
    "Reset",
    () => {
      setOption("min_score", null);
      threshold.focus();
    },
    { class: "quiet small", "aria-label": "Reset to the usual score" },
  );
  const thresholdField = createField(
    "Threshold",
    threshold,
    "Plates that score less are left out.",
  );
  thresholdField.classList.add("slider");
  thresholdField.firstChild.after(reset, value);

  function renderTuning() {
    const { profile } = work;
    const usual =
      defaults.minScore ??
      (work.applies && profile.lanes.length ? defaults.laneScore : defaults.frameScore);
    preset.value = profile.preset ?? defaults.preset;
    threshold.value = profile.min_score ?? usual;
    value.textContent = (profile.min_score ?? usual).toFixed(2);
    reset.hidden = profile.min_score === null;
  }

  work.addEventListener("change", renderTuning, { signal });
  renderTuning();
  return html(
    "section",
    { class: "card tuning", "aria-label": "Search" },
    createField("Preset", preset),
    thresholdField,
    others,
  );
}
