"""Selects the images of a camera's push in which to detect plates.

An event may carry several views of the road, a collage of those, and cut-outs of the plate, the
vehicle and its people. Hikvision and Dahua name each; other cameras' are told apart by size.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from plate_locator import Picture


class AttachmentKind(IntEnum):
    """In order of preference."""

    SCENE = 0
    UNKNOWN = 1
    COLLAGE = 2
    CUT_OUT = 3
    NOT_AN_IMAGE = 4


# Hikvision numbers several of a kind: detectionPicture_1.jpg, detectionPicture_2.jpg.
_HIKVISION = {
    "detectionPicture": AttachmentKind.SCENE,
    "pedestrianDetectionPicture": AttachmentKind.SCENE,
    "panoramaPicture": AttachmentKind.SCENE,
    "compositePicture": AttachmentKind.COLLAGE,
    "licensePlatePicture": AttachmentKind.CUT_OUT,
    "vehiclePicture": AttachmentKind.CUT_OUT,
    "featurePicture": AttachmentKind.CUT_OUT,
    "nonMotorPicture": AttachmentKind.CUT_OUT,
    "pedestrianPicture": AttachmentKind.CUT_OUT,
    "pilotPicture": AttachmentKind.CUT_OUT,
    "copilotPicture": AttachmentKind.CUT_OUT,
    "plateBinaryPicture": AttachmentKind.NOT_AN_IMAGE,  # a raw bitmap, although it is named .jpg
}
_DAHUA = {
    "NormalPic": AttachmentKind.SCENE,
    "CombinPic": AttachmentKind.COLLAGE,
    "CutoutPic": AttachmentKind.CUT_OUT,
    "VehiclePic": AttachmentKind.CUT_OUT,
    "FacePic": AttachmentKind.CUT_OUT,
}
_KINDS = {name.lower(): kind for name, kind in (_HIKVISION | _DAHUA).items()}
_SMALL_STREAM_PIXELS = 640 * 360  # a camera's second stream
_MIN_SCENE_PIXELS = 320 * 240


@dataclass(frozen=True)
class Attachment:
    kind: AttachmentKind
    image: Picture | Exception
    """Or the error from opening it."""


def classify_attachment(name: str) -> AttachmentKind:
    """The kind that the maker's name for an image indicates."""
    words = re.findall("[a-z]+", name[:200].lower())
    return next((_KINDS[word] for word in words if word in _KINDS), AttachmentKind.UNKNOWN)


def select_scenes(attachments: Sequence[Attachment]) -> list[Attachment]:
    """Every scene. Without one, the largest collage, and without that, the largest cut-out.

    A damaged scene is returned too, for its error. Damage to anything else does not matter.
    """
    best_kind = min((each.kind for each in attachments), default=AttachmentKind.NOT_AN_IMAGE)
    if best_kind == AttachmentKind.NOT_AN_IMAGE:
        return []
    candidates = [each for each in attachments if each.kind == best_kind]
    if best_kind == AttachmentKind.SCENE:
        return candidates
    largest = max(candidates, key=_count_pixels)
    if best_kind != AttachmentKind.UNKNOWN:
        return [largest]
    damaged = [each for each in candidates if not _count_pixels(each)]
    if damaged and _count_pixels(largest) < _MIN_SCENE_PIXELS:
        return damaged  # what did open is a cut-out, so the scene is among these
    min_pixel_count = min(_count_pixels(largest) / 4, _SMALL_STREAM_PIXELS)
    return [each for each in candidates if _count_pixels(each) >= min_pixel_count]


def _count_pixels(attachment: Attachment) -> int:
    return attachment.image.pixel_count if isinstance(attachment.image, Picture) else 0
