// "How it was found": the bands, the heatmap, the swarm's iterations and the rejected candidates.

import { formatCount } from "../../core/format.js";
import { createButton, createHint, createInput } from "../../ui/controls.js";
import { setChildren, html, svg } from "../../ui/dom.js";

const MOST_REJECTED = 24;
const STEP_MS = 400;
const PLOT = { left: 38, right: 390, top: 10, bottom: 312 };
const BANDS = [
  "Difference of Gaussians, σ 0–1: strokes",
  "σ 1–2: characters",
  "σ 2–4: the plate against the car",
];

const createImage = (base64, alt) => html("img", { src: `data:image/jpeg;base64,${base64}`, alt });
const createFigure = (content, ...caption) =>
  html("figure", {}, content, html("figcaption", { class: "hint row" }, caption));
const getColour = (id) => `hsl(${(id * 137.5) % 360} 85% 55%)`; // the golden angle keeps neighbours apart
const toPlotY = (fitness) => PLOT.bottom + (PLOT.top - PLOT.bottom) * fitness;
const toRectAttributes = ([left, top, right, bottom]) =>
  `M${left} ${top}H${right}V${bottom}H${left}Z`;

function drawCurves(iterations, plotX, now) {
  const lines = new Map();
  iterations.forEach((subswarms, index) => {
    for (const { id, fitness } of subswarms)
      lines.set(id, `${lines.get(id) ?? ""} ${plotX(index)},${toPlotY(fitness)}`);
  });
  return svg(
    "svg",
    {
      class: "curves",
      viewBox: "0 0 400 340",
      role: "img",
      "aria-label": "Each subswarm's best fitness",
    },
    [0, 0.25, 0.5, 0.75, 1].map((level) => [
      svg("line", { x1: PLOT.left, x2: PLOT.right, y1: toPlotY(level), y2: toPlotY(level) }),
      svg("text", { x: 4, y: toPlotY(level) + 4 }, level.toFixed(2)),
    ]),
    iterations.map((_, index) =>
      svg("text", { x: plotX(index), y: 332, "text-anchor": "middle" }, `${index}`),
    ),
    [...lines].map(([id, points]) =>
      svg("polyline", { points, stroke: getColour(id), "stroke-width": 2 }),
    ),
    now,
  );
}

/** Animates the swarm on its atlas, together with the fitness curves. */
function createSwarmReplay({ iterations, sheet, octaves }) {
  const last = Math.max(0, iterations.length - 1);
  const toPlotX = (index) => PLOT.left + ((PLOT.right - PLOT.left) * index) / Math.max(1, last);
  const swarm = svg("svg", {
    class: "swarm",
    viewBox: `0 0 ${sheet.width} ${sheet.height}`,
    preserveAspectRatio: "none",
    "aria-hidden": "true",
  });
  const now = svg("line", { class: "now", y1: PLOT.top, y2: PLOT.bottom });
  const words = html("span");
  const slider = createInput({
    type: "range",
    min: 0,
    max: last,
    "aria-label": "Iteration",
    oninput: () => showIteration(slider.valueAsNumber, false),
  });
  const toggle = createButton("Play", () =>
    showIteration(!timer && slider.valueAsNumber === last ? 0 : slider.valueAsNumber, !timer),
  );
  let timer;

  function showIteration(index, isPlaying) {
    const subswarms = iterations[index] ?? [];
    slider.value = index;
    words.textContent = `Iteration ${index}: ${formatCount(subswarms.length, "subswarm")}`;
    setChildren(
      swarm,
      subswarms.map(({ id, particles, best }) => [
        svg("path", {
          d: particles.map(toRectAttributes).join(""),
          stroke: getColour(id),
          opacity: 0.55,
        }),
        svg("path", { d: toRectAttributes(best), stroke: getColour(id), "stroke-width": 2 }),
      ]),
    );
    for (const end of ["x1", "x2"]) now.setAttribute(end, toPlotX(index));
    clearTimeout(timer);
    timer = isPlaying && index < last ? setTimeout(showIteration, STEP_MS, index + 1, true) : null;
    toggle.textContent = timer ? "Pause" : "Play";
  }

  showIteration(0, !matchMedia("(prefers-reduced-motion: reduce)").matches);
  return [
    createFigure(
      html(
        "div",
        { class: "layered" },
        createImage(octaves, "The octaves, under the subswarms"),
        swarm,
      ),
      toggle,
      slider,
      words,
    ),
    createFigure(
      drawCurves(iterations, toPlotX, now),
      "Each subswarm's best fitness. A line ends where two merge.",
    ),
  ];
}

function renderRejectedCandidate({ box: [left, top, right, bottom], fitness, score }, image, size) {
  const canvas = html("canvas", {
    width: 140,
    height: 80,
    role: "img",
    "aria-label": "A rejected candidate",
  });
  const scale = Math.min(canvas.width / (right - left), canvas.height / (bottom - top)) / 1.6;
  const context = canvas.getContext("2d");
  context.translate(canvas.width / 2, canvas.height / 2);
  context.scale(scale, scale);
  context.translate(-(left + right) / 2, -(top + bottom) / 2);
  context.drawImage(image, 0, 0, size.width, size.height);
  Object.assign(context, { strokeStyle: "#ff5a5a", lineWidth: 2 / scale });
  context.strokeRect(left, top, right - left, bottom - top);
  return html(
    "li",
    {},
    canvas,
    createHint(`fitness ${fitness.toFixed(2)}, score ${score.toFixed(2)}`),
  );
}

export function createTraceView(stage) {
  const body = html("div", { class: "stack" });
  return {
    element: html(
      "details",
      { class: "card trace", hidden: true },
      html("summary", {}, html("h2", {}, "How it was found")),
      body,
    ),
    clear: (words, ...more) => setChildren(body, createHint(words), more),
    show({ trace, image }) {
      const losers = trace.candidates.filter(({ kept }) => !kept).sort((a, b) => b.score - a.score);
      setChildren(
        body,
        createHint(
          "A trace of the real run. The picture is searched at several sizes at once, laid out on one sheet.",
        ),
        html(
          "div",
          { class: "tiles roomy panels" },
          trace.bands.map((band, index) =>
            createFigure(createImage(band, `Band ${index + 1}`), BANDS[index]),
          ),
          createFigure(
            createImage(trace.evidence, "Evidence map"),
            "Evidence: how much of each pixel is plate",
          ),
          createSwarmReplay(trace),
        ),
        html(
          "h3",
          {},
          `${formatCount(losers.length, "candidate")} rejected, repeated or outside the zones`,
        ),
        html(
          "ul",
          { class: "row" },
          losers
            .slice(0, MOST_REJECTED)
            .map((each) => renderRejectedCandidate(each, stage.image, image)),
        ),
      );
    },
  };
}
