// Which bays are taken, and by whom. Hidden while no camera has a bay.

import { getJson } from "../../core/api.js";
import { formatDuration, formatCount } from "../../core/format.js";
import { startPolling } from "../../core/polling.js";
import { createPlateLabel } from "../../ui/controls.js";
import { setChildrenIfChanged, html } from "../../ui/dom.js";
import { getCameraLink } from "../cameras/status.js";

const formatStay = ({ since }) => formatDuration((Date.now() - new Date(since)) / 1000);

const createBayTile = ({ name, occupant }) =>
  html(
    "li",
    { class: occupant ? "bay taken" : "bay" },
    html("strong", {}, name),
    occupant
      ? [createPlateLabel(occupant.text), html("span", { class: "hint" }, formatStay(occupant))]
      : html("span", { class: "hint" }, "Free"),
  );

export function createBaysCard(signal) {
  const [title, groups] = [html("h2"), html("div", { class: "stack" })];
  const element = html(
    "details",
    { class: "card", open: true, hidden: true },
    html("summary", {}, title),
    groups,
  );
  startPolling(
    signal,
    async (own) => {
      const { bays } = await getJson("v1/bays", {}, own);
      element.hidden = !bays.length;
      title.textContent = `${bays.filter(({ occupant }) => occupant).length} of ${formatCount(bays.length, "bay")} taken`;
      setChildrenIfChanged(
        groups,
        [bays, bays.map(({ occupant }) => occupant && formatStay(occupant))],
        () =>
          [...Map.groupBy(bays, ({ camera }) => camera)].map(([camera, itsBays]) => [
            html("h3", {}, html("a", { href: getCameraLink(camera) }, camera)),
            html("ul", { class: "tiles bays" }, itsBays.map(createBayTile)),
          ]),
      );
    },
    3,
  );
  return element;
}
