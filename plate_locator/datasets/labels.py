"""A labelled image, whichever kind of file its labels came from."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import DatasetError
from ..imaging.arrays import Floats

NO_CORNERS = np.full((4, 2), np.nan)
Notify = Callable[[str], object]
"""Is told, in a sentence, of anything in a data set that is left out."""
_PLATE_NAME = re.compile(
    r"plate|licen[cs]e|\b(?:a?lp[nr]?|anpr|plat)\b|pla[ck]a|plaque|matr[ií]cul|kennzeichen|车牌",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class LabelledImage:
    """Coordinates are pixels of the upright image."""

    path: Path
    group: str
    boxes: Floats
    """(plates, 4) `xyxy`."""
    corners: Floats
    """(plates, 4, 2), NaN where the label has none."""
    ignored: Floats
    """(regions, 4) `xyxy` that count neither as plate nor as background."""
    texts: tuple[str | None, ...] = ()
    """Each plate's text as it was labelled, or None."""
    size_wh: tuple[int, int] | None = None
    """The size of image that the labels are for, if they say."""
    model_boxes: bool = False
    """Whether its boxes are a model's, which nobody has checked."""
    model_texts: bool = False
    """Whether its texts are a model's, which nobody has checked."""

    def check_size(self, size_wh: tuple[int, int]) -> None:
        """Raises `DatasetError` if the labels were made for an image of another size."""
        actual = f"{self.path} is {size_wh[0]}x{size_wh[1]}"
        if self.size_wh and self.size_wh != size_wh:
            is_rotated = self.size_wh == size_wh[::-1]
            raise DatasetError(
                f"{actual}, but its labels are for an image of size "
                f"{self.size_wh[0]}x{self.size_wh[1]}: "
                + (
                    "was it labelled without its EXIF rotation?"
                    if is_rotated
                    else "was it resized?"
                )
            )
        if not self.size_wh and (self.boxes[:, :2] >= size_wh).any():
            raise DatasetError(f"{actual}, but a label lies outside it: is it for another size?")


def build_labelled_image(
    path: Path,
    group: str,
    size_wh: tuple[int, int] | None,
    plates: Sequence[tuple[Floats, Floats, str | None]],
    ignored: Sequence[Floats] = (),
) -> LabelledImage:
    """From each plate's `xyxy`, corners and text."""
    return LabelledImage(
        path,
        group,
        np.array([box for box, _, _ in plates], np.float32).reshape(-1, 4),
        np.array([corners for _, corners, _ in plates], np.float32).reshape(-1, 4, 2),
        np.array(ignored, np.float32).reshape(-1, 4),
        tuple(text for _, _, text in plates),
        size_wh,
    )


def order_corners(polygon: Floats) -> Floats:
    """Four points drawn in any order, as top left, top right, bottom right and bottom left."""
    if len(polygon) == 5 and (polygon[0] == polygon[-1]).all():  # Roboflow closes its polygons
        polygon = polygon[:4]
    if len(polygon) != 4:
        return NO_CORNERS
    x, y = (polygon - polygon.mean(axis=0)).T
    clockwise = polygon[np.arctan2(y, x).argsort()]
    edges = np.roll(clockwise, -1, axis=0) - clockwise
    top = np.abs(np.arctan2(edges[:, 1], edges[:, 0])).argmin()  # the edge that runs rightwards
    return np.roll(clockwise, -top, axis=0)


def select_plate_classes(names: Collection[str], notify: Notify) -> set[str]:
    """Of the classes that labels use, those named like plates; all of them if none is."""
    plates = {name for name in names if _PLATE_NAME.search(name.replace("_", " "))}
    if plates and (others := set(names) - plates):
        notify(f"only {_format_names(plates)} counts as a plate; left out: {_format_names(others)}")
    elif not plates and len(names) > 1:
        notify(f"no class is named like a plate, so all count as plates: {_format_names(names)}")
    return plates or set(names)


def _format_names(names: Collection[str]) -> str:
    return ", ".join(f"'{name}'" for name in sorted(names))


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise DatasetError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError as error:
        raise DatasetError(f"cannot read {path} as UTF-8 text: {error}") from None
