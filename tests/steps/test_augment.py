from collections import Counter

import numpy as np
import pytest
from pydantic import ValidationError
from skimage.transform import downscale_local_mean

from fusion import Region
from fusion_plugins.extractors.glcm import Glcm
from fusion_plugins.steps.patches.augment import Augment
from fusion_plugins.steps.patches.tiles import Tiles
from tests.steps.drawn import RING, noise, region_in, sample_of


def changed(technique, pixels, mask=RING):
    sample = Augment(copies=1, techniques=[technique]).apply(sample_of({"a": pixels}, {"a": mask}))
    return region_in(sample, "a", sample.patches["a"][1], spacing=(2, 3))


@pytest.mark.parametrize(
    ("technique", "move", "spacing"),
    [
        ("flip_y", np.flipud, (2, 3)),
        ("flip_x", np.fliplr, (2, 3)),
        ("turn_90", np.rot90, (3, 2)),
        ("turn_180", lambda a: np.rot90(a, 2), (2, 3)),
        ("turn_270", lambda a: np.rot90(a, 3), (3, 2)),
        ("transpose", np.transpose, (3, 2)),
    ],
)
def test_moves_equal_numpys_and_duplicate_direction_averaged_features(technique, move, spacing):
    region = changed(technique, noise())
    assert (region.image == move(noise())).all() and (region.mask == move(RING)).all()
    assert region.spacing == spacing
    np.testing.assert_allclose(*Glcm().extract([region, Region.of(noise(), RING)]))


def test_half_height_averages_rows():
    region = changed("half_height", noise(), np.ones_like(RING))
    np.testing.assert_allclose(region.image, downscale_local_mean(noise(), (2, 1)))
    assert region.spacing == (4, 3)


def test_the_strength_of_the_noise():
    before = noise()[RING]
    added = changed("gaussian_noise", noise()).values - before
    assert added.std() == pytest.approx(0.1 * before.std(), rel=0.05)
    after = changed("pepper_noise", noise()).values
    assert set(after[after != before]) == {before.min()}
    assert (after != before).mean() == pytest.approx(0.02, abs=0.007)


@pytest.mark.parametrize("technique", Augment().techniques)
def test_pixels_outside_the_mask_change_nothing(technique):
    one, other = (changed(technique, np.where(RING, noise(), out)) for out in (-1e9, np.nan))
    assert (one.values == other.values).all()


def test_two_rows_for_each_patch_alike_in_all_channels_and_seeded_by_name():
    def rows(name, **settings):
        tiled = Tiles(count=10).apply(sample_of({"a": noise(), "b": noise()}, name=name))
        sample = Augment(**settings).apply(tiled)
        assert [p for p in sample.patches["a"] if not p.augmented] == list(tiled.patches["a"])
        assert [p.name for p in sample.patches["a"]] == [p.name for p in sample.patches["b"]]
        assert Augment(**settings).apply(sample).patches == sample.patches
        return [patch.name for patch in sample.patches["a"] if patch.augmented]

    names = rows("s")
    assert set(Counter(name.split("+")[0] for name in set(names)).values()) == {2}
    assert {name.split("+")[1] for name in names} == set(Augment().techniques)
    assert rows("t") != names == rows("s") != rows("s", seed=1)


def test_pepper_falls_on_the_same_pixels_and_gaussian_noise_differs_between_channels():
    step = Augment(techniques=["pepper_noise", "gaussian_noise"])
    sample = step.apply(sample_of({"a": noise(), "b": noise()}))
    alike = {
        a.name: (region_in(sample, "a", a).image == region_in(sample, "b", b).image).all()
        for a, b in zip(sample.patches["a"], sample.patches["b"], strict=True)
    }
    assert alike == {"whole": True, "whole+pepper_noise": True, "whole+gaussian_noise": False}


def test_too_few_techniques_are_refused():
    with pytest.raises(ValidationError, match="at least as many"):
        Augment(techniques=["flip_x"])
