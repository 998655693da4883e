"""`evaluate`: accuracy on labelled images, overall and by group."""

import json
from argparse import Namespace
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from functools import partial

from plate_locator import DatasetError, ImageError, Locator, Picture, Result
from plate_locator.datasets.evaluation import AP_MIN_SCORE, compute_metrics, group_runs
from plate_locator.datasets.labels import LabelledImage
from plate_locator.datasets.layouts import read_labels
from plate_locator.datasets.text_evaluation import compute_text_metrics
from plate_locator.imaging.formats import read_pixel_count
from plate_locator.parallel import map_parallel

from ..console import notify, printable, say, track_progress
from ..locator_options import create_locator


def _locate_plates(locator: Locator, photo: LabelledImage) -> Result:
    try:
        image = Picture(photo.path)
        photo.check_size(image.size_wh)
        return locator.locate(
            image, min_score=min(AP_MIN_SCORE, locator.threshold()), read=any(photo.texts)
        )
    except ImageError as error:  # skipping an image would bias the metrics
        raise DatasetError(f"{printable(photo.path)}: {error}") from None


def _format_cell(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f}" if isinstance(value, float) else str(value)


def run(args: Namespace) -> int:
    locator = create_locator(args)
    photos = read_labels(args.folder, notify)
    has_texts = any(any(photo.texts) for photo in photos)
    results = map_parallel(
        partial(_locate_plates, locator),
        photos,
        args.jobs,
        pixels=lambda each: read_pixel_count(each.path),
    )
    with closing(results), closing(track_progress(results, len(photos))) as tracked:
        runs = list(zip(photos, tracked, strict=True))

    def summarise_runs(part: Sequence[tuple[LabelledImage, Result]]) -> dict[str, float | None]:
        texts = asdict(compute_text_metrics(part, locator.threshold())) if has_texts else {}
        return asdict(compute_metrics(part, locator.threshold())) | texts

    overall = summarise_runs(runs)
    groups = {name: summarise_runs(part) for name, part in group_runs(runs).items()}
    if args.json:
        say(json.dumps({**overall, "groups": groups}))
        return 0
    say(f"{'group':16}" + "".join(f"{key.replace('ap', 'AP'):>10}" for key in overall))
    for name, values in [*(groups.items() if len(groups) > 1 else ()), ("overall", overall)]:
        say(
            f"{printable(name):16}"
            + "".join(f"{_format_cell(each):>10}" for each in values.values())
        )
    return 0
