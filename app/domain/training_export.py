"""Exports stored scenes, with their plates as labels, for training."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy import Row, select

from plate_locator import Picture
from plate_locator.datasets.labels import LabelledImage, build_labelled_image
from plate_locator.imaging.boxes import compute_bounds

from ..db.database import Database
from ..db.demo_names import CAMERAS
from ..db.schema import events, pictures

_PAGE_SIZE = 2000


def generate_training_examples(
    database: Database, directory: Path, max_count: int
) -> Iterator[tuple[LabelledImage, bytes]]:
    """Labels with a path in `directory`, and the JPEG. Corrected vehicles, then the newest.

    It uses each vehicle's `left`, which has its best scene and its final text.
    """
    selected_rows = heapq.nlargest(
        max_count, _iterate_left_events(database), key=lambda row: (_is_corrected(row), row.id)
    )
    by_scene = defaultdict(list)
    for row in selected_rows:
        by_scene[row.scene].append(row)
    for digest, rows in by_scene.items():
        with database.read_transaction() as db:
            jpeg = db.scalar(select(pictures.c.jpeg).where(pictures.c.digest == digest))
        if jpeg:  # or it has been deleted since
            yield (
                _build_labelled_photo(rows, directory / f"{rows[0].id}.jpg", Picture(jpeg).size_wh),
                bytes(jpeg),
            )


def _iterate_left_events(database: Database) -> Iterator[Row[Any]]:
    """Paginated, so that no long transaction blocks the service."""
    conditions = (
        events.c.kind == "left",
        events.c.scene.is_not(None),
        events.c.camera.not_in(CAMERAS),
    )
    columns = events.c["id", "camera", "scene", "fields"]
    query = select(*columns).where(*conditions).order_by(events.c.id)
    last_id = -1
    while True:
        with database.read_transaction() as db:
            page = db.execute(query.where(events.c.id > last_id).limit(_PAGE_SIZE)).all()
        if not page:
            return
        yield from page
        last_id = page[-1].id


def _is_corrected(row: Row[Any]) -> bool:
    return "corrected" in row.fields


def _build_labelled_photo(
    rows: Sequence[Row[Any]], path: Path, size_wh: tuple[int, int]
) -> LabelledImage:
    """If one plate of a scene was corrected, the uncorrected texts are left out."""
    has_correction, plates = any(map(_is_corrected, rows)), []
    for row in rows:
        frame = row.fields["image"]  # a large frame was downscaled for storage
        scale = np.divide(size_wh, (frame["width"], frame["height"]))
        corners = np.array(row.fields["corners"]) * scale
        text = row.fields["text"] if _is_corrected(row) == has_correction else None
        plates.append((compute_bounds(corners), corners, text))
    photo = build_labelled_image(path, rows[0].camera, size_wh, plates)
    return replace(photo, model_boxes=True, model_texts=not has_correction)
