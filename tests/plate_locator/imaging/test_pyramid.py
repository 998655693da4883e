import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from plate_locator.imaging.pyramid import Pyramid
from plate_locator.imaging.tiles import split_into_tiles


def test_sampling_agrees_across_levels():
    pyramid = Pyramid(np.tile(np.arange(256, dtype=np.uint8), (64, 1)))
    matrix = np.array([[4.0, 0, 40], [0, 4, 8]])
    for step in (1, 2, 4):
        assert (
            np.abs(
                pyramid.sample_patch(matrix, (3, 1), step)[0] - np.array([41.5, 45.5, 49.5])
            ).max()
            <= 1
        )


@given(st.integers(1, 300), st.integers(1, 300), st.sampled_from([16, 64, 128]))
def test_tile_cores_cover_each_pixel_once(height, width, side):
    covered = np.zeros((height, width))
    for tile in split_into_tiles((height, width), side, margin=8, step=16):
        left, top, right, bottom = tile.core
        covered[top:bottom, left:right] += 1
        assert max(covered[tile.window].shape) <= side + 16
    assert (covered == 1).all()
