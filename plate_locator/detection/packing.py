"""Packs rectangles into a small one, since the networks pay for its empty pixels too."""

from collections.abc import Sequence

_GAP = 4  # between rectangles, so that no box is drawn across two
_MAX_FREE_RECTANGLES = 24  # older ones are given up, so that time grows no faster than the count


Placement = tuple[int, int, int, int]
Packing = tuple[list[Placement], tuple[int, int]]
"""Each rectangle's `xyxy`, and the width and height that hold them all."""


def pack_rectangles(sizes_wh: Sequence[Sequence[int]], step: int) -> Packing:
    """Packs in rows or columns, whichever is smaller. The total sides are multiples of `step`."""
    if not sizes_wh:
        return [], (step, step)
    rows, (a, b) = _pack_strip(sizes_wh, step)
    columns, (d, c) = _pack_strip([size[::-1] for size in sizes_wh], step)
    if a * b <= c * d:
        return rows, (a, b)
    return [(top, left, bottom, right) for left, top, right, bottom in columns], (c, d)


def _pack_strip(sizes_wh: Sequence[Sequence[int]], step: int) -> Packing:
    """Puts each rectangle, tallest first, in the smallest free one that fits, or on a new shelf."""
    area = sum([(width + _GAP) * (height + _GAP) for width, height in sizes_wh])
    length = _round_up(max(int(0.8 * area**0.5), *[size[0] for size in sizes_wh]), step)
    placements: list[Placement] = [(0, 0, 0, 0)] * len(sizes_wh)
    free_rectangles: list[tuple[int, int, int, int, int]] = []  # area, left, top, width, height
    shelves = used = 0
    for _, index in sorted([(-size[1], index) for index, size in enumerate(sizes_wh)]):
        width, height = sizes_wh[index]
        if fitting := [
            free_rectangle
            for free_rectangle in free_rectangles
            if free_rectangle[3] >= width and free_rectangle[4] >= height
        ]:
            free_rectangles.remove(free_rectangle := min(fitting))
        else:
            free_rectangle, shelves = (0, 0, shelves, length, height), shelves + height + _GAP
        _, x, y, across, down = free_rectangle
        placements[index], used = (x, y, x + width, y + height), max(used, x + width)
        beside = x + width + _GAP, y, across - width - _GAP, down
        below = x, y + height + _GAP, width, down - height - _GAP
        free_rectangles += [(w * h, u, v, w, h) for u, v, w, h in (beside, below) if min(w, h) > 1]
        del free_rectangles[:-_MAX_FREE_RECTANGLES]
    return placements, (_round_up(used, step), _round_up(shelves - _GAP, step))


def _round_up(length: int, step: int) -> int:
    return -(-length // step) * step
