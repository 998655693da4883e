// How many vehicles were inside, over time.

import { getJson } from "../../core/api.js";
import { getTimeHoursAgo, formatCount, formatTime } from "../../core/format.js";
import { startPolling } from "../../core/polling.js";
import { createSelect } from "../../ui/controls.js";
import { setChildren, html, svg } from "../../ui/dom.js";

const SPANS = [
  [1, "The last hour"],
  [24, "The last 24 hours"],
  [168, "The last 7 days"],
  [720, "The last 30 days"],
];
const [POINTS, TIME_MARKS] = [121, 4];

/** The least of 1, 2, 5, 10... of which four steps reach `most`. */
function computeGridStep(most) {
  const power = 10 ** Math.floor(Math.log10(Math.max(most / 4, 1)));
  return [1, 2, 5, 10].map((each) => each * power).find((step) => 4 * step >= most);
}

function drawChart(points, hours) {
  const most = Math.max(...points.map(({ inside }) => inside));
  const step = computeGridStep(most);
  const levels = Array.from(
    { length: Math.max(1, Math.ceil(most / step)) + 1 },
    (_, index) => index * step,
  ).reverse();
  const last = points.length - 1;
  const line = points.map(({ inside }, index) => `${index},${levels[0] - inside}`).join(" ");
  const format = new Intl.DateTimeFormat(
    undefined,
    hours > 24 ? { day: "numeric", month: "short" } : { timeStyle: "short" },
  );
  const marks = Array.from(
    { length: TIME_MARKS },
    (_, index) => points[Math.round((index * last) / TIME_MARKS)],
  );
  const reading = html("p", { class: "hint reading" });
  const cursor = svg("line", { class: "cursor", y1: 0, y2: levels[0] });

  function highlightPoint(index) {
    reading.textContent =
      index === null
        ? `At most ${formatCount(most, "vehicle")}`
        : `${formatTime(points[index].time)}: ${formatCount(points[index].inside, "vehicle")}`;
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, index ?? last);
    cursor.classList.toggle("idle", index === null);
  }

  const trackPointer = ({ clientX }) => {
    const { left, width } = plot.getBoundingClientRect();
    highlightPoint(Math.min(last, Math.max(0, Math.round(((clientX - left) / width) * last))));
  };
  const plot = svg(
    "svg",
    {
      viewBox: `0 0 ${last} ${levels[0]}`,
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": `Vehicles inside: ${points[0].inside} at first, ${most} at most, and ${points[last].inside} now`,
      onpointermove: trackPointer,
      onpointerdown: trackPointer,
      onpointerleave: ({ pointerType }) => pointerType === "touch" || highlightPoint(null),
    },
    levels.map((level) => svg("line", { x1: 0, x2: last, y1: level, y2: level })),
    svg("polygon", { points: `0,${levels[0]} ${line} ${last},${levels[0]}` }),
    svg("polyline", { points: line }),
    cursor,
  );
  highlightPoint(null);
  return [
    reading,
    html(
      "div",
      { class: "levels hint" },
      levels.map((level) => html("span", {}, level.toLocaleString())),
    ),
    plot,
    html(
      "div",
      { class: "times hint" },
      marks.map((mark) => html("span", {}, format.format(new Date(mark.time)))),
      html("span", {}, "now"),
    ),
  ];
}

export function createOccupancyChart(signal) {
  const element = html("div", { class: "chart" });
  const span = createSelect(SPANS, {
    value: "24",
    "aria-label": "Time shown",
    onchange: () => refresh(),
  });
  let isFirst = true;
  const refresh = startPolling(
    signal,
    async (own) => {
      const hours = Number(span.value);
      const since = getTimeHoursAgo(hours).toISOString();
      const { points } = await getJson("v1/occupancy", { since, points: POINTS }, own);
      // On a site that started within the hour, a day's chart would be a flat line.
      const isNew = isFirst && points.findIndex(({ inside }) => inside) > POINTS * (1 - 1 / hours);
      isFirst = false;
      if (!isNew) return setChildren(element, drawChart(points, hours));
      span.value = "1";
      refresh();
    },
    30,
  );
  return { element, span, refresh };
}
