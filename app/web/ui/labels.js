// Places labels over an image, each inside its edges and clear of the others.

const GAP = 2;
const computeOverlap = (a, b) => a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3];
const clampValue = (value, most) => Math.max(0, Math.min(value, most));

/** Top left corners to try for a label of this size, best first. */
function listCandidatePositions([left, top, right, bottom], [width, height], inside) {
  const [x, y] = [(left + right - width) / 2, (top + bottom - height) / 2];
  const [above, below] = [top - height - GAP, bottom + GAP];
  if (inside)
    return [
      [x, top + 2 * GAP],
      [x, y],
      [x, bottom - height - 2 * GAP],
      [x, above],
      [x, below],
    ];
  return [
    [left, above],
    [left, below],
    [right - width, above],
    [right - width, below],
    [right + GAP, y],
    [left - width - GAP, y],
  ];
}

/**
 * Each label has its `element`, and the `box` that it names, as fractions of the image. It goes
 * `inside` that box or beside it. One that finds no room drops its `.long` part, and then hides.
 */
export function placeLabels(labels, [width, height]) {
  const measureLabels = (short) => {
    for (const { element } of labels) element.classList.toggle("short", short);
    return labels.map(({ element }) => [element.offsetWidth, element.offsetHeight]);
  };
  for (const { element } of labels) element.hidden = false;
  const [shortSizes, fullSizes] = [measureLabels(true), measureLabels(false)];
  const boxes = labels.map(({ box }) =>
    box.map((share, side) => share * (side % 2 ? height : width)),
  );
  const plates = boxes.filter((_, index) => !labels[index].inside);
  const taken = [];
  const findPosition = (index, [w, h]) =>
    listCandidatePositions(boxes[index], [w, h], labels[index].inside)
      .map(([x, y]) => [clampValue(x, width - w), clampValue(y, height - h)])
      .map(([x, y]) => [x, y, x + w + 1, y + h + 1])
      .find(
        (place) =>
          ![...plates, ...taken.toSpliced(index, 1)].some(
            (other) => other && computeOverlap(place, other),
          ),
      );
  // All numbers are placed before any label is expanded to its full text.
  shortSizes.forEach((size, index) => {
    taken[index] = findPosition(index, size);
  });
  labels.forEach(({ element }, index) => {
    const full = findPosition(index, fullSizes[index]);
    const place = (taken[index] = full ?? taken[index]);
    element.classList.toggle("short", !full);
    element.hidden = !place;
    if (place) Object.assign(element.style, { left: `${place[0]}px`, top: `${place[1]}px` });
  });
}
