"""Microscope files state how the instrument was set."""

import pytest

from fusion import read_image


@pytest.mark.parametrize(
    ("pattern", "choices", "objective", "bits", "numbers"),
    [
        ("czi/CD_s*", {}, "Plan-Apochromat 50x/1.2", 14, [0.1, 0.2]),
        ("czi/xt-scan*", {}, "Plan-Apochromat 20x/0.8 M27", 8, [650]),
        ("lif/*", {"scene": 1}, "HC PL APO CS2 63x/1.30 GLYC", 8, []),
        ("nd2/*", {}, "λ", 16, []),
        ("ome-tiff/*", {}, "Plan-Apochromat 20x/0.8 M27", 16, [10]),
    ],
)
def test_real_files_state_their_settings(data, pattern, choices, objective, bits, numbers):
    attrs = read_image(min((data / "formats").glob(pattern)), **choices).attrs
    stated, *others = attrs["scanner"].values()
    assert objective in stated
    assert (attrs["bits"], others) == (bits, numbers)
