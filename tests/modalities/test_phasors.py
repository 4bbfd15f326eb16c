import tracemalloc

import numpy as np
import pytest

from fusion_plugins.imaging.phasors import phasors


@pytest.mark.parametrize("shape", [(64,), (64, 9), (64, 40, 50), (300, 3, 20, 300)])
@pytest.mark.parametrize("bins_last", [False, True])
def test_phasors_equal_phasorpy(shape, bins_last):
    peer = pytest.importorskip("phasorpy.phasor")
    stack = np.random.default_rng(0).poisson(3, shape).astype(np.uint16)
    if bins_last:
        stack = np.moveaxis(np.ascontiguousarray(np.moveaxis(stack, 0, -1)), -1, 0)
    mean, g, s = peer.phasor_from_signal(stack, axis=0)
    np.testing.assert_allclose(phasors(stack), [mean * len(stack), g, s], rtol=1e-5, atol=1e-5)


def test_an_empty_pixel_has_no_phasor():
    total, g, s = phasors(np.array([[0, 0], [0, 2]]), angles=np.array([0, np.pi / 2]))
    np.testing.assert_allclose([total, g, s], [[0, 2], [np.nan, 0], [np.nan, 1]], atol=1e-6)


def test_the_stack_is_not_copied():
    stack = np.ones((256, 128, 128), np.uint8)
    tracemalloc.start()
    phasors(stack)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < stack.nbytes / 3
