// The lists that an event's plate is on.

import { createChip } from "../../ui/controls.js";

export const createListChips = ({ matches }) =>
  matches.map(({ list, label, forgiven }) =>
    createChip(
      `${list}${label ? `: ${label}` : ""}${forgiven ? " (one character off)" : ""}`,
      forgiven ? "warn" : "good",
    ),
  );
