// Line icons on a grid of 24.

import { svg } from "./dom.js";

const PATHS = {
  camera: "M3 7h12v10H3zM15 11l6-3v8l-6-3",
  car: "M4 17v-5l2-6h12l2 6v5zM4 12h16M6 17v2M18 17v2M7.5 14.5h1M15.5 14.5h1",
  chart: "M4 4v16h16M8 15l4-5 3 3 5-7",
  list: "M9 6h11M9 12h11M9 18h11M4 6h1M4 12h1M4 18h1",
  send: "M21 3 3 10l7 4 4 7zM10 14 21 3",
  picture: "M4 5h16v14H4zM4 16l5-5 4 4 3-2 4 3M15.5 9h.01",
  close: "M6 6l12 12M18 6 6 18",
};

export const createIcon = (name) =>
  svg(
    "svg",
    { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" },
    svg("path", { d: PATHS[name] }),
  );
