"""Turns options and a profile into what to search in one frame, and which plates count."""

import math
from dataclasses import dataclass, replace
from itertools import combinations

from ..errors import OptionError
from ..imaging import zones
from ..imaging.zones import Zone
from ..options import MIN_PLATE_SIZE, Options
from ..profile import Profile
from ..results import Plate
from .octaves import OCTAVE_MIN_SIZE, SearchRegion

MAX_SEARCHED_PIXELS = 128_000_000  # preset thorough needs 124 million for the largest image
# Plates near either end of an octave's size range get a weaker heatmap, so the requested range is
# extended by this factor.
_SIZE_SLACK = 1.2
_VERIFIER_DETAIL = 1.6  # the verifier needs this many times the finest octave's resolution


@dataclass(frozen=True)
class Plan:
    options: Options
    threshold: float
    regions: tuple[SearchRegion, ...]
    include: tuple[Zone, ...]
    exclude: tuple[Zone, ...]
    quarter_turns: int

    @property
    def min_raw_score(self) -> float:
        """The threshold before rounding: it applies to scores rounded to three decimals."""
        return max(self.threshold, 0.001) - 0.0005

    @property
    def max_reduction(self) -> float:
        """How many times smaller a JPEG may be decoded without losing detail that a step uses."""
        return min((region.min_size for region in self.regions), default=0) / (
            _VERIFIER_DETAIL * OCTAVE_MIN_SIZE
        )

    def accepts_plate(self, plate: Plate) -> bool:
        options, box = self.options, plate.box
        return (
            plate.score >= self.threshold
            and (options.min_size or 0) <= box.size <= (options.max_size or math.inf)
            and (not self.include or zones.contains_point(self.include, box.centre))
            and not zones.contains_point(self.exclude, box.centre)
        )


def build_plan(
    options: Options, profile: Profile | None, size_wh: tuple[int, int], threshold: float
) -> Plan:
    """The zones, and one search for each of the profile's lanes."""
    include, exclude = options.include, options.exclude
    zones.check_in_frame(include + exclude, size_wh)
    regions = []
    if profile:
        x, y = profile.compute_scale(size_wh)

        def scale_zones(polygons: tuple[Zone, ...]) -> tuple[Zone, ...]:
            return tuple(tuple((u * x, v * y) for u, v in zone) for zone in polygons)

        include, exclude = (
            include or scale_zones(profile.include),
            exclude + scale_zones(profile.excluded),
        )
        for lane in profile.lanes:
            left, top, right, bottom = lane.region.xyxy
            region = left * x, top * y, min(right * x, size_wh[0]), min(bottom * y, size_wh[1])
            regions.append(
                SearchRegion(region, max(MIN_PLATE_SIZE, lane.min_size * x), lane.max_size * x)
            )
    rotation = profile.rotation if profile and options.rotation is None else options.rotation
    return Plan(options, threshold, tuple(regions), include, exclude, (rotation or 0) // 90)


def add_search_regions(
    plan: Plan, size_wh: tuple[int, int], min_size: float, any_angle: bool
) -> Plan:
    """The plan as it will be searched: by lanes, or else the whole frame from size `min_size`."""
    regions = _merge_regions(list(plan.regions)) or [SearchRegion((0, 0, *size_wh), min_size)]
    regions = [_apply_size_options(region, plan.options) for region in regions]
    if (pixels := sum(region.pixels for region in regions)) > MAX_SEARCHED_PIXELS:
        raise OptionError(
            f"plates that small in a {size_wh[0]}x{size_wh[1]} frame mean searching "
            f"{pixels / 1e6:.0f} megapixels; "
            f"the limit is {MAX_SEARCHED_PIXELS // 10**6}: raise min_size"
        )
    # Each search finds plates either way up, so one more at a right angle covers the circle.
    turns = range(plan.quarter_turns, plan.quarter_turns + 1 + any_angle)
    rotated = (replace(region, quarter_turns=count) for count in turns for region in regions)
    return replace(plan, regions=tuple(rotated))


def _apply_size_options(region: SearchRegion, options: Options) -> SearchRegion:
    min_size, max_size = region.min_size, region.max_size
    if options.max_size:
        max_size = min(max_size, options.max_size * _SIZE_SLACK)
        min_size = min(min_size, options.max_size / 2)
    if options.min_size:
        min_size = options.min_size / _SIZE_SLACK
    return SearchRegion(region.xyxy, max(MIN_PLATE_SIZE, min_size), max_size)


def _merge_regions(regions: list[SearchRegion]) -> list[SearchRegion]:
    """Overlapping lanes as one search, where that is no more work."""
    for first, second in combinations(regions, 2):
        lows, highs = (map(each, first.xyxy, second.xyxy, strict=True) for each in (min, max))
        (left, top, _, _), (_, _, right, bottom) = lows, highs
        min_size, max_size = (
            min(first.min_size, second.min_size),
            max(first.max_size, second.max_size),
        )
        both = SearchRegion((left, top, right, bottom), min_size, max_size)
        if both.pixels <= first.pixels + second.pixels:
            return _merge_regions(
                [both, *(s for s in regions if s is not first and s is not second)]
            )
    return regions
