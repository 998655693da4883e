// A result: numbered boxes on the image, and a row for each beside it.

import { formatDimensions, formatCount } from "../../core/format.js";
import { createHint, createPlateLabel as plateText } from "../../ui/controls.js";
import { setChildren, html, svg } from "../../ui/dom.js";
import { createLabel, onHover } from "../../ui/stage.js";
import { createCurlPanel } from "./curl.js";

function describePlate({ box, score, text, text_score: textScore, alternatives }) {
  const place = `${formatDimensions(box)} at ${box.x}, ${box.y}`;
  if (text === undefined)
    return [html("strong", {}, `Score ${score.toFixed(2)}`), createHint(place)];
  if (text === null)
    return [
      html("em", {}, "Cannot be read"),
      createHint(`Box ${score.toFixed(2)}`),
      createHint(place),
    ];
  const [next] = alternatives;
  return [
    plateText(text),
    createHint(`Text ${textScore.toFixed(2)}, box ${score.toFixed(2)}`),
    next?.score >= 0.05 && createHint(`or ${next.text} (${next.score.toFixed(2)})`),
    createHint(place),
  ];
}

function createPlateElements(plate, index) {
  const { box, corners, score, text, crop } = plate;
  const item = html(
    "li",
    { tabindex: 0 },
    html("span", { class: "badge found" }, `${index + 1}`),
    html("img", { src: `data:image/png;base64,${crop}`, alt: `Plate ${index + 1}, straightened` }),
    html("div", {}, describePlate(plate)),
  );
  const shape = svg(
    "g",
    { onclick: () => item.focus() },
    svg("rect", { class: "box", ...box }),
    svg("polygon", { class: "outline", points: corners.join(" ") }),
  );
  const element = createLabel("found", index + 1, text ?? score.toFixed(2));
  const litTogether = [item, shape, element];
  for (const part of litTogether)
    onHover(part, (on) => litTogether.forEach((each) => each.classList.toggle("lit", on)));
  return {
    item,
    shape,
    label: { element, box: [box.x, box.y, box.x + box.width, box.y + box.height] },
  };
}

const formatJson = (result) =>
  JSON.stringify(result, (name, value) => (name === "crop" ? undefined : value), 2).replace(
    /\[\s+(\d+),\s+(\d+)\s+\]/g,
    "[$1, $2]",
  );

export function createResultView(stage) {
  const summary = html("h2", { id: "summary", role: "status" });
  const body = html("div", { class: "stack" });
  const request = html("div", { class: "stack" });
  const forPrograms = html("details", {}, html("summary", {}, "JSON and curl command"), request);

  /** Clears the result, and shows the reason. */
  function clearResult(words, ...more) {
    summary.textContent = words;
    setChildren(body, more);
    setChildren(request);
    forPrograms.hidden = true;
    stage.draw("plates", null);
  }

  function showResult(result, source, fields) {
    const all = result.plates.map(createPlateElements);
    summary.textContent = `${all.length ? formatCount(all.length, "plate") : "No plate"} in ${result.elapsed_ms.toFixed(1)} ms`;
    stage.draw(
      "plates",
      result.image,
      all.map(({ shape }) => shape),
      all.map((each) => each.label),
    );
    setChildren(
      body,
      all.length
        ? html(
            "ol",
            { class: "found-list" },
            all.map(({ item }) => item),
          )
        : createHint("If there is one, try the thorough preset or a lower threshold."),
    );
    setChildren(
      request,
      createCurlPanel(source, fields),
      html("pre", { class: "json", tabindex: 0 }, formatJson(result)),
    );
    forPrograms.hidden = false;
  }

  return {
    element: html(
      "section",
      { class: "card result", "aria-label": "Result" },
      summary,
      body,
      forPrograms,
    ),
    clear: clearResult,
    show: showResult,
  };
}
