"""The hash that finds copies of an image, whatever its type and its windows."""

import numpy as np
import pytest

from fusion.features.inspection.pixel_digest import Fingerprint

WHOLE = [(slice(None), slice(None))]
QUARTERS = [(y, x) for y in (slice(70), slice(70, None)) for x in (slice(9), slice(9, None))]


def digest(pixels, windows=WHOLE):
    fingerprint = Fingerprint(pixels.shape)
    for window in windows:
        fingerprint.add(window, pixels[..., window[0], window[1]])
    return fingerprint.digest


@pytest.mark.parametrize("shape", [(400, 300), (5, 150, 130), (2, 3, 200, 190)])
def test_copies_agree_and_the_last_pixel_counts(shape):
    pixels = np.random.default_rng(0).integers(-99, 99, shape, np.int16)
    before = digest(pixels)
    assert before == digest(pixels.astype(np.float32), QUARTERS)
    pixels.flat[-1] += 1
    assert digest(pixels) != before

    pixels[:] = 7
    assert not digest(pixels)
    pixels.flat[-1] = 8
    assert digest(pixels)
