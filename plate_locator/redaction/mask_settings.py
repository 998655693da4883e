"""Mask settings: the margin, the style, and regions added or protected by hand."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, Self, get_args

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..detection.mask_filter import MASK_GREY
from ..errors import OptionError, describe_problems
from ..imaging.arrays import Floats, Pixels
from ..imaging.boxes import compute_bounds, compute_sizes
from ..imaging.decoding import ImageSource, to_picture
from ..imaging.zones import Zones, check_in_frame
from ..results import Plate, Result
from .flattening import flatten_image
from .painting import Canvas, Shapes, paint_shapes

Style = Literal["grey", "blur"]
STYLES: tuple[Style, ...] = get_args(Style)
Polygons = Sequence[Sequence[Sequence[float]]]
REDACTION_MARGIN = 0.2
# A tiny plate's box is the least accurate, and a wider mask there hides little. So its margin is
# computed from a size of _MIN_FRACTION * the image's size, up to _MAX_ENLARGED * its own.
_MIN_FRACTION, _MAX_ENLARGED = 0.05, 2.5


class MaskSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    margin: float = Field(
        REDACTION_MARGIN, ge=0, le=5, description="Fraction of a plate's size to cover round it."
    )
    style: Style = Field("grey", description="Neither style depends on what it covers.")
    add: Zones = Field((), description="Polygons to cover as well.")
    protect: Zones = Field((), description="Polygons in which no plate is covered.")

    @classmethod
    def from_arguments(cls, **given: Any) -> Self:
        """None keeps a default. Raises `OptionError` for an impossible value."""
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            raise OptionError(describe_problems(error.errors())) from None

    def build_shapes(self, xyxy: Floats, size_wh: tuple[int, int]) -> Shapes:
        """What to paint for plates with these boxes, in a frame of this size."""
        check_in_frame(self.add + self.protect, size_wh)
        return Shapes(self.add_margin(xyxy, size_wh), self.add, self.protect)

    def add_margin(self, xyxy: Floats, size_wh: tuple[int, int]) -> Floats:
        own = compute_sizes(xyxy)[:, None]
        size = np.clip(_MIN_FRACTION * np.sqrt(np.prod(size_wh)), own, _MAX_ENLARGED * own)
        reach = self.margin * np.maximum(xyxy[:, 2:] - xyxy[:, :2], size) + 1
        return xyxy + np.hstack([-reach, reach])

    def paint_masks(
        self,
        canvas: Canvas,
        plates: Iterable[Plate],
        grey: Sequence[int] = (MASK_GREY,) * 3,
        has_alpha: bool = False,
    ) -> None:
        height, width = canvas.shape[:2]
        shapes = self.build_shapes(compute_extents(plates), (width, height))
        paint_shapes(canvas, shapes, grey, self.style == "blur", has_alpha)


def compute_extents(plates: Iterable[Plate]) -> Floats:
    """(plates, 4) `xyxy` around each one's box and corners."""
    points = [[plate.box.xyxy[:2], plate.box.xyxy[2:], *plate.corners] for plate in plates]
    return compute_bounds(np.array(points, float).reshape(-1, 6, 2))


def cover(
    image: ImageSource,
    result: Result,
    margin: float = REDACTION_MARGIN,
    *,
    style: Style = "grey",
    add: Polygons = (),
    protect: Polygons = (),
) -> Pixels:
    """The upright image in BGR, with a result's plates covered. Nothing is searched.

    The last four arguments are those of `Redactor`.

    Raises:
        ImageError: The image is missing, damaged or not an image, or has several pages.
        OptionError: The result is for an image of another size, or an argument is impossible.
    """
    mask_settings = MaskSettings.from_arguments(
        margin=margin, style=style, add=add, protect=protect
    )
    pixels, _ = flatten_image(to_picture(image))
    height, width = pixels.shape[:2]
    if (width, height) != (result.width, result.height):
        raise OptionError(
            f"the result is for a {result.width}x{result.height} image, "
            f"and this one is {width}x{height}"
        )
    mask_settings.paint_masks(pixels, result.plates)
    return pixels
