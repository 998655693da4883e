"""Things that look like plates and are not, as BGRA sprites."""

import cv2
import numpy as np

from ..imaging.arrays import Pixels
from .colour_plates import DARK_ON_LIGHT, LIGHT_ON_DARK
from .random_choice import choose_item
from .scripts import BUILT_IN, Script
from .sprites import apply_weathering, make_blank_sprite
from .stamping import stamp_colour
from .text_masks import render_text_mask
from .texts import generate_characters, generate_words

_SIGNS = (
    "NO PARKING", "NO/PARKING", "NO/PARKING/ANY TIME", "NO PARKING/TOW AWAY ZONE", "EXIT",
    "ENTRANCE", "ONE WAY", "STOP", "PRIVATE/PROPERTY", "RESERVED", "PAY HERE", "KEEP CLEAR",
    "NO ENTRY", "FIRE LANE", "SLOW", "WAY OUT", "FOR SALE", "OPEN", "VISITORS/ONLY",
    "STAFF/PARKING", "CAR PARK", "LOADING/ZONE", "CAUTION", "DANGER", "GIVE WAY", "TICKETS",
    "PUSH", "PULL", "AUSFAHRT", "EINFAHRT/FREIHALTEN", "SORTIE", "SALIDA", "PROHIBIDO/ESTACIONAR",
    "USCITA", "HOTEL", "POLICE", "TAXI", "Main Street", "Station Road", "No Parking",
    "Customer/parking only", "Welcome", "Thank you", "BUS STOP", "WARNING",
)  # fmt: skip
_BADGES = (
    "TURBO", "HYBRID", "DIESEL", "SPORT", "LIMITED", "4x4", "4WD", "V6", "V8", "GTI", "TDI",
    "2.0 T", "1.6 i", "320d", "GLX", "Classic", "Touring", "TOYOTA", "HONDA", "NISSAN", "FORD",
    "VOLVO", "SUZUKI", "HYUNDAI", "KIA", "JEEP", "FIAT", "SKODA", "ISUZU", "SCANIA", "MAN", "GMC",
    "DODGE", "RANGE ROVER", "Corolla", "Transit", "Sprinter", "CIVIC", "Focus", "MAZDA", "PEUGEOT",
    "RENAULT", "CHEVROLET", "IVECO", "DAF",
)  # fmt: skip
_CAMERAS = (
    "Camera 0#", "CAM #", "IPC", "GATE #", "Entrance #", "CH0#", "LANE # EXIT", "North Lot",
    "IPCamera 0#", "P# Ramp",
)  # fmt: skip


def _to_sprite(mask: Pixels, grey: int) -> Pixels:
    colour = np.full_like(mask, grey)
    return cv2.merge([colour, colour, colour, mask])


def _add_outline(mask: Pixels, grey: int, outline: int) -> Pixels:
    mask = np.pad(mask, 3)
    sprite = _to_sprite(cv2.dilate(mask, np.ones((4, 4), np.uint8)), outline)
    stamp_colour(sprite, mask, (0, 0, 1, 1), (grey, grey, grey, 255))
    return sprite


def draw_sign(
    rng: np.random.Generator, script: Script = BUILT_IN, text: str | None = None
) -> Pixels:
    """A board with words on it; a slash in `text` starts a new line."""
    font = choose_item(rng, script.fonts)
    text = text or choose_item(
        rng,
        (
            generate_words(rng),
            choose_item(rng, _SIGNS),
            choose_item(rng, _SIGNS),
            choose_item(rng, _SIGNS[:4]),
        ),
    )
    masks = [render_text_mask(line, font) for line in text.split("/")]
    widest = max(mask.shape[1] for mask in masks)
    paper, ink = choose_item(rng, DARK_ON_LIGHT + LIGHT_ON_DARK)
    sign = make_blank_sprite(
        np.clip(widest / (44 * len(masks)) * rng.uniform(0.6, 1.1), 0.6, 6), paper
    )
    margin = rng.uniform(0.08, 0.2)
    pitch = (1 - 2 * margin) / (len(masks) - 0.25)
    for index, mask in enumerate(masks):
        half, top = 0.42 * mask.shape[1] / widest, margin + index * pitch
        stamp_colour(sign, mask, (0.5 - half, top, 0.5 + half, top + 0.75 * pitch), (*ink, 255))
    if rng.random() < 0.6:
        cv2.rectangle(sign, (3, 3), (sign.shape[1] - 4, sign.shape[0] - 4), (*ink, 255), 2)
    return apply_weathering(sign, rng)


def draw_badge(rng: np.random.Generator, script: Script = BUILT_IN) -> Pixels:
    """Raised letters, bare or in an oval."""
    text = choose_item(rng, _BADGES) if rng.random() < 0.7 else generate_words(rng).split("/")[0]
    mask = render_text_mask(
        " ".join(text) if rng.random() < 0.2 else text, choose_item(rng, script.fonts)
    )
    if rng.random() < 0.25:
        mask = np.pad(mask, ((22, 22), (mask.shape[1] // 5 + 6,) * 2))
        centre = (mask.shape[1] // 2, mask.shape[0] // 2)
        cv2.ellipse(mask, centre, (centre[0] - 3, centre[1] - 3), 0, 0, 360, (255,), 4, cv2.LINE_AA)
    grey = int(rng.integers(170, 256) if rng.random() < 0.75 else rng.integers(0, 60))
    return apply_weathering(
        _add_outline(mask, grey, 50) if rng.random() < 0.5 else _to_sprite(mask, grey), rng
    )


def draw_overlay(rng: np.random.Generator, script: Script = BUILT_IN) -> Pixels:
    """A camera's clock or name."""
    year, month, day = rng.integers(2010, 2040), rng.integers(1, 13), rng.integers(1, 29)
    clock = f"{rng.integers(24):02}:{rng.integers(60):02}:{rng.integers(60):02}"
    date = choose_item(rng, (f"{year}-{month:02}-{day:02}", f"{day:02}/{month:02}/{year}"))
    name = choose_item(rng, _CAMERAS).replace("#", str(rng.integers(1, 10)))
    text = choose_item(rng, (f"{date} {clock}", f"{date} Mon {clock}", clock, date, name, name))
    mask = render_text_mask(text, choose_item(rng, script.fonts))
    style = rng.random()
    if style < 0.3:
        mask = np.pad(mask, int(rng.integers(3, 10)))
        box = _to_sprite(np.full_like(mask, rng.integers(140, 256)), 0)
        stamp_colour(box, mask, (0, 0, 1, 1), (255, 255, 255, 255))
        return box
    return (
        _add_outline(mask, 255, 0)
        if style < 0.65
        else _to_sprite(mask, choose_item(rng, (255, 255, 0)))
    )


def draw_grille(rng: np.random.Generator) -> Pixels:
    grille = make_blank_sprite(rng.uniform(1.5, 5), (18, 18, 18))
    height, width = grille.shape[:2]
    bars = (*[int(rng.integers(70, 240))] * 3, 255)
    pitch, slant = int(rng.integers(7, 26)), choose_item(rng, (0, 0, 0, height // 2))
    thickness, style = int(rng.integers(2, pitch // 2 + 1)), rng.random()
    for x in range(-slant, width + slant, pitch) if style < 0.7 else ():
        cv2.line(grille, (x, 0), (x + slant, height), bars, thickness, cv2.LINE_AA)
        cv2.line(grille, (x + slant, 0), (x, height), bars, thickness, cv2.LINE_AA)
    for y in range(0, height, pitch) if style > 0.5 else ():
        cv2.line(grille, (0, y), (width, y), bars, thickness)
    cv2.rectangle(grille, (0, 0), (width - 1, height - 1), bars, int(rng.integers(1, 8)))
    return apply_weathering(grille, rng)


def draw_page(
    rng: np.random.Generator, size_wh: tuple[int, int], script: Script = BUILT_IN
) -> Pixels:
    """A grey page of running text."""
    width, height = size_wh
    page = np.full((height, width), 245, np.uint8)
    font, line_height = choose_item(rng, script.fonts), int(rng.integers(9, 26))
    alphabet = choose_item(rng, ("etaoinshrdlucmfw", "etaoinshrdlucmfw", "ETAOINSHRDLU"))
    for top in range(4, height - line_height, int(line_height * rng.uniform(1.3, 2))):
        words = [
            generate_characters(rng, alphabet, 2, 9) for _ in range(width // (2 * line_height))
        ]
        mask = render_text_mask(" ".join(words), font)
        length = mask.shape[1] * line_height // mask.shape[0]
        ink = cv2.resize(mask, (length, line_height), interpolation=cv2.INTER_AREA)[:, : width - 8]
        page[top : top + line_height, 4 : 4 + ink.shape[1]] = 245 - 0.9 * ink
    return page
