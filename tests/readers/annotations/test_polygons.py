import numpy as np
import pytest
from skimage.measure import points_in_poly

from fusion import InputError
from fusion_plugins.readers.annotations.polygons import fill


@pytest.mark.parametrize("seed", range(40))
def test_tangled_rings_agree_with_scikit_image(seed):
    random = np.random.default_rng(seed)
    shape = tuple(random.integers(1, 50, 2))
    rings = [random.uniform(-15, 65, (random.integers(3, 12), 2)) for _ in range(1 + seed % 3)]
    centres = np.argwhere(np.ones(shape))
    expected = np.logical_xor.reduce([points_in_poly(centres, ring) for ring in rings])
    assert np.array_equal(fill(rings, shape), expected.reshape(shape))


@pytest.mark.parametrize("seed", range(10))
def test_triangles_that_share_an_edge_tile_their_rectangle(seed):
    random = np.random.default_rng(seed)
    top, left, height, width = random.integers(1, 20, 4)
    corners = np.array([(0.0, 0), (0, width), (height, width), (height, 0)]) + np.array([top, left])
    upper, lower = (fill([corners[part]], (40, 40)) for part in ([0, 1, 2], [2, 3, 0]))
    expected = np.zeros((40, 40), int)
    expected[top : top + height, left : left + width] = 1
    assert np.array_equal(upper.astype(int) + lower, expected)


def test_a_ring_has_its_analytic_area():
    angles = np.linspace(0, 2 * np.pi, 2000)
    circle = np.column_stack([np.sin(angles), np.cos(angles)])
    ring = fill([250.3 + 200 * circle, 260.1 + 90 * circle], (500, 500))
    assert ring.sum() == pytest.approx(np.pi * (200**2 - 90**2), rel=1e-3)


def test_nothing_to_fill_and_points_that_are_not_numbers():
    assert not fill([], (3, 4)).any()
    assert not fill([np.array([(1.0, 0), (1, 3)]), np.empty((0, 2))], (3, 4)).any()
    with pytest.raises(InputError, match="not a number"):
        fill([np.array([(0, 0), (np.nan, 3), (2, 2)])], (3, 4))
