import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plate_locator.detection.atlas import ATLAS_STEP, build_atlas
from plate_locator.detection.octaves import ROI_OCTAVE_RATIO, Octave, SearchRegion, build_octaves
from plate_locator.detection.rois import select_rois
from plate_locator.imaging.boxes import compute_intersections
from plate_locator.imaging.pyramid import Pyramid


@pytest.fixture(scope="module")
def pyramid():
    """A white box whose centre is (660, 380)."""
    grey = np.zeros((723, 1281), np.uint8)
    grey[300:460, 500:820] = 255
    return Pyramid(grey)


def compute_brightness_centroids(atlas):
    """Where in the image each octave's light lies."""
    for left, top, right, bottom in atlas.placements:
        octave = atlas.pixels[top:bottom, left:right] > 127
        y, x = (np.average(axis + 0.5, weights=octave) for axis in np.indices(octave.shape))
        yield atlas.to_image_corners(np.array([[left + x, top + y] * 2]))[0, 0]


@pytest.mark.parametrize("turns", range(4))
def test_every_octave_maps_back_to_the_same_position(pyramid, turns):
    searches = (
        SearchRegion((0, 0, 1281, 723), 25, 400, turns),
        SearchRegion((400, 200, 900, 600), 30, 100),
    )
    atlas = build_atlas(
        [each for detector in searches for each in build_octaves(pyramid, detector)]
    )
    assert len(atlas.placements) == 3
    for centre, axes in zip(compute_brightness_centroids(atlas), atlas.axes, strict=True):
        assert np.abs(centre - (660, 380)).max() < np.linalg.norm(axes[0]) / 2 + 1


@pytest.mark.parametrize("turns", range(4))
def test_roi_shows_the_selected_block_at_higher_resolution(pyramid, turns):
    octaves = build_octaves(pyramid, SearchRegion((0, 0, 1281, 723), 20, quarter_turns=turns))
    atlas = build_atlas(octaves)
    hints = atlas.pixels[4::8, 4::8] / 255
    (piece,) = select_rois(pyramid, octaves, atlas, hints, 0.9)
    assert np.allclose(piece.axes[:2] * ROI_OCTAVE_RATIO, octaves[0].axes[:2])
    assert (piece.pixels > 127).sum() == pytest.approx(320 * 160 / 4, rel=0.03)
    *_, centre = compute_brightness_centroids(atlas.stack_above(build_atlas([piece])))
    assert np.abs(centre - (660, 380)).max() < 2


def test_zero_scores_give_no_roi_and_high_scores_give_one(pyramid):
    octaves = build_octaves(pyramid, SearchRegion((0, 0, 1281, 723), 20))
    atlas = build_atlas(octaves)
    hints = np.zeros(np.floor_divide(atlas.pixels.shape, 8))
    assert select_rois(pyramid, octaves, atlas, hints, 0.5) == []
    hints[::2, ::2] = 1
    (piece,) = select_rois(pyramid, octaves, atlas, hints, 0.5)
    assert piece.pixels.shape == pytest.approx((361, 640), abs=2)


@given(st.lists(st.tuples(st.integers(2, 200), st.integers(2, 200)), min_size=1, max_size=90))
def test_rois_of_any_shape_do_not_overlap_and_map_back(shapes):
    pieces = [
        Octave(np.zeros(shape, np.uint8), np.array([[1, 0], [0, 1], [1000.0 * index, 0]]))
        for index, shape in enumerate(shapes)
    ]
    atlas = build_atlas(pieces)
    assert not np.remainder(atlas.pixels.shape, ATLAS_STEP).any()
    assert np.count_nonzero(compute_intersections(atlas.placements, atlas.placements)) == len(
        shapes
    )
    for some in (np.s_[:], np.s_[-1:]):
        top_lefts = atlas.to_image_corners(atlas.placements[some].astype(float))[:, 0]
        assert top_lefts.tolist() == [piece.axes[2].tolist() for piece in pieces[some]]
