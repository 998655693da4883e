// A camera's profile as the editor sees it: one list of shapes. Nothing here changes its argument.

export const KINDS = {
  include: { title: "Include", noun: "include zone", help: "only plates inside it count" },
  exclude: { title: "Exclude", noun: "exclude zone", help: "plates inside it are ignored" },
  named: { title: "Named", noun: "named zone", help: "events say when a plate is in it" },
  bay: { title: "Bay", noun: "bay", help: "a parking place, drawn round where the plate shows" },
};
// Proposals come first, so that they have the numbers of calibration's report.
const PARTS = ["proposals", "include", "exclude", "zones", "lanes"];
const SHAPE_TOLERANCE = 0.01;

/** With every part present, and in one order, so that two profiles can be compared as JSON. */
export const applyDefaults = (profile) => ({
  version: 2,
  frame: { width: 1280, height: 720 },
  rotation: 0,
  preset: null,
  min_score: null,
  ...Object.fromEntries(PARTS.map((part) => [part, []])),
  ...profile,
  ...{ version: 2 }, // holds whatever may be drawn; the service lowers it to 1 if it can
});

export const hasShapes = (profile) => PARTS.some((part) => profile[part].length);
export const removeShapes = (profile) => ({
  ...profile,
  ...Object.fromEntries(PARTS.map((part) => [part, []])),
});
export const fitsSize = ({ frame }, size) =>
  Math.abs(size.width / frame.width / (size.height / frame.height) - 1) <= SHAPE_TOLERANCE;

function describeEntry(part, entry) {
  if (part === "zones")
    return { kind: entry.bay ? "bay" : "named", title: entry.name, points: entry.zone };
  if (part === "proposals")
    return { kind: entry.accepted ? "exclude" : "proposal", title: "Proposal", points: entry.zone };
  if (part !== "lanes") return { kind: part, title: KINDS[part].title, points: entry };
  const { x, y, width, height } = entry.region;
  return {
    kind: "lane",
    title: entry.name || "Lane",
    points: [
      [x, y],
      [x + width, y],
      [x + width, y + height],
      [x, y + height],
    ],
  };
}

/** Each has an `id`, a `number`, a `kind`, a `title`, its `points`, and the `entry` that it came from. */
export const listShapes = (profile) =>
  PARTS.flatMap((part) =>
    profile[part].map((entry, index) => ({
      id: `${part} ${index}`,
      part,
      index,
      entry,
      ...describeEntry(part, entry),
    })),
  ).map((shape, index) => ({ ...shape, number: index + 1 }));

export const removeShape = (profile, { part, index }) => ({
  ...profile,
  [part]: profile[part].toSpliced(index, 1),
});

const replaceEntry = (profile, { part, index }, entry) => ({
  ...profile,
  [part]: profile[part].with(index, entry),
});
export const updateFields = (profile, shape, fields) =>
  replaceEntry(profile, shape, { ...profile[shape.part][shape.index], ...fields });
export const updatePoints = (profile, shape, points) =>
  Array.isArray(shape.entry)
    ? replaceEntry(profile, shape, points)
    : updateFields(profile, shape, { zone: points });

/** The profile with a new zone, and that zone's id. */
export function addZone(profile, kind, points) {
  const part = kind === "named" || kind === "bay" ? "zones" : kind;
  const entry =
    part === "zones"
      ? {
          name: findUnusedName(profile, kind === "bay" ? "Bay" : "Zone"),
          zone: points,
          bay: kind === "bay",
        }
      : points;
  return [{ ...profile, [part]: [...profile[part], entry] }, `${part} ${profile[part].length}`];
}

/** The accepted proposals become exclude zones, and the others go. */
export const resolveProposals = (profile) => ({
  ...profile,
  exclude: [
    ...profile.exclude,
    ...profile.proposals.filter(({ accepted }) => accepted).map(({ zone }) => zone),
  ],
  proposals: [],
});

/** Takes the lanes and proposals of `learnt`. The operator's own zones stay, scaled to its frame. */
export function mergeCalibration(profile, { frame, rotation, lanes, proposals }) {
  const { include, exclude, zones } = resolveProposals(profile);
  const scalePoints = (points) =>
    points.map(([x, y]) => [
      (x * frame.width) / profile.frame.width,
      (y * frame.height) / profile.frame.height,
    ]);
  const own = {
    include: include.map(scalePoints),
    exclude: exclude.map(scalePoints),
    zones: zones.map((each) => ({ ...each, zone: scalePoints(each.zone) })),
  };
  return { ...profile, ...own, frame, rotation, lanes, proposals };
}

function findUnusedName({ zones }, stem) {
  for (let number = 1; ; number++)
    if (!zones.some(({ name }) => name === `${stem} ${number}`)) return `${stem} ${number}`;
}

/** Returns an error message if the zones' names prevent saving the profile. */
export function validateZoneNames({ zones }) {
  const names = zones.map(({ name }) => name.trim());
  if (names.includes("")) return "One of the zones has no name.";
  const repeated = names.find((name, index) => names.indexOf(name) < index);
  return repeated && `Two zones are named “${repeated}”. Give each its own name.`;
}
