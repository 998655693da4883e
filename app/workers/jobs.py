"""The workers' jobs. Each returns the locator's result, and its own output."""

import base64
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from plate_locator import (
    Locator,
    Options,
    Picture,
    Profile,
    RedactedFile,
    Redactor,
    Result,
    crops,
    draw,
    encode,
)
from plate_locator.guard import locate_frame
from plate_locator.imaging.arrays import Pixels
from plate_locator.imaging.pages import PageLimits
from plate_locator.visualization.trace_data import build_explanation

# The pool estimates a job's time and memory from its first page only.
_PAGE_LIMITS = PageLimits(count=100, pixels=50_000_000)


@dataclass(frozen=True)
class JobInput:
    """An image, and the locator's options for it."""

    image: Picture
    options: Options
    profile: Profile | None = None

    @property
    def keywords(self) -> dict[str, Any]:
        return {"profile": self.profile, **self.options.given}


type Job[T] = Callable[[Locator, JobInput], tuple[Result, T]]
"""Takes the worker's locator, which has the networks and no options of its own."""


def locate_plates(locator: Locator, job_input: JobInput) -> tuple[Result, None]:
    return locator.locate(job_input.image, **job_input.keywords), None


def locate_in_frame(locator: Locator, job_input: JobInput) -> tuple[Result, None]:
    """For a camera, whose frame is processed even if its shape no longer matches the profile."""
    return locate_frame(locator, job_input.image, **job_input.keywords), None


def draw_plates(locator: Locator, job_input: JobInput, suffix: str) -> tuple[Result, bytes]:
    result, _ = locate_plates(locator, job_input)
    return result, encode(draw(job_input.image, result), suffix)


def redact_plates(
    locator: Locator,
    job_input: JobInput,
    format_name: str | None,
    redactor_keywords: dict[str, Any],
) -> tuple[Result, RedactedFile]:
    """The result has the plates of every page."""
    redactor = Redactor(Locator(models=locator.models, **job_input.keywords), **redactor_keywords)
    file = redactor.file(job_input.image, format_name, limits=_PAGE_LIMITS)
    plates = tuple(plate for page in file.results for plate in page.plates)
    return replace(file.results[0], plates=plates), file


def crop_plates(locator: Locator, job_input: JobInput) -> tuple[Result, list[str]]:
    result, _ = locate_plates(locator, job_input)
    return result, [_encode_base64(crop, ".png") for crop in crops(job_input.image, result)]


def explain_detection(locator: Locator, job_input: JobInput) -> tuple[Result, dict[str, Any]]:
    trace = locator.explain(job_input.image, **job_input.keywords)
    view = build_explanation(trace)
    return trace.result, {
        "sheet": {"width": view.size_wh[0], "height": view.size_wh[1]},
        "octaves": _encode_base64(view.octaves, ".jpg"),
        "bands": [_encode_base64(band, ".jpg") for band in view.bands],
        "evidence": _encode_base64(view.evidence, ".jpg"),
        "iterations": [[vars(subswarm) for subswarm in iteration] for iteration in view.iterations],
        "candidates": [vars(candidate) for candidate in view.candidates],
    }


def _encode_base64(pixels: Pixels, suffix: str) -> str:
    return base64.b64encode(encode(pixels, suffix)).decode()
