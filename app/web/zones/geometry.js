// Polygons, as lists of [x, y]. The service validates zones too, but only on saving.

const getEdges = (points) =>
  points.map((start, index) => [start, points[(index + 1) % points.length]]);
const computeSide = ([[x0, y0], [x1, y1]], [x, y]) =>
  Math.sign((x1 - x0) * (y - y0) - (y1 - y0) * (x - x0));
const separatesEnds = (edge, [start, end]) => computeSide(edge, start) * computeSide(edge, end) < 0;

export const computeArea = (points) =>
  Math.abs(getEdges(points).reduce((sum, [[x0, y0], [x1, y1]]) => sum + x0 * y1 - x1 * y0, 0)) / 2;

export function computeBounds(points) {
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
  return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
}

/** Returns an error message, or undefined if `points` are a valid zone. */
export function validatePolygon(points) {
  if (points.length < 3) return "A zone needs at least three corners.";
  const edges = getEdges(points);
  if (edges.some((a) => edges.some((b) => separatesEnds(a, b) && separatesEnds(b, a))))
    return "A zone's outline may not cross itself.";
  if (computeArea(points) <= 1) return "A zone's corners may not all lie in one line.";
}

export const clampToFrame = ([x, y], { width, height }) => [
  Math.round(Math.min(Math.max(x, 0), width)),
  Math.round(Math.min(Math.max(y, 0), height)),
];
