"""From a k-means draft, named masks or radii to a ring."""

import numpy as np
import pytest
from scipy import ndimage
from sklearn.cluster import KMeans

from fusion import InputError
from fusion_plugins.steps.masks.kmeans_region import KmeansRegion
from fusion_plugins.steps.masks.ring import Ring
from tests.steps.drawn import RADIUS, RING, SHAPE, X, Y, noise, sample_of


def region(step, images, masks=None, channel="a", **geometry):
    return step.apply(sample_of(images, masks, **geometry)).masks[channel].values


@pytest.mark.parametrize("clusters", [2, 3, 5])
@pytest.mark.parametrize("seed", range(3))
def test_the_clusters_are_as_tight_as_scikit_learns(clusters, seed):
    pixels = np.random.default_rng(seed).lognormal(size=(40, 50))
    steps = [KmeansRegion(clusters=clusters, keep=k + 1) for k in range(clusters)]
    parts = [pixels[region(step, {"a": pixels})] for step in steps]
    assert sum(map(len, parts)) == pixels.size
    assert all(np.diff([part.mean() for part in parts]) > 0)
    peer = KMeans(clusters, n_init=10, random_state=0).fit(pixels.reshape(-1, 1))
    assert sum(part.var() * len(part) for part in parts) <= 1.01 * peer.inertia_


def test_the_draft_ignores_what_is_outside_and_narrows_its_whole_grid():
    pixels = np.where(X > 0, 1e9, noise() + 1000 * RING)
    pixels[0, 0] = np.nan
    images = {"a": noise(), "b": pixels, "apart": noise((5, 5))}
    drafted = KmeansRegion(channel="b").apply(sample_of(images, {"a": Y > 0, "b": X <= 0}))
    assert (drafted.masks["b"].values == RING & (X <= 0)).all()
    assert (drafted.masks["a"].values == RING & (X <= 0) & (Y > 0)).all()
    assert "apart" not in drafted.masks


def test_a_blank_channel_gives_an_empty_draft():
    assert not region(KmeansRegion(), {"a": np.ones(SHAPE)}).any()


def test_a_draft_loses_its_specks_and_keeps_its_canal():
    pixels = noise() + 300 * RING
    pixels[44, 80:83], pixels[2:4, 2:4] = 0, 400
    draft = KmeansRegion().apply(sample_of({"a": pixels}))
    assert ndimage.label(draft.masks["a"].values)[1] == 2
    assert (Ring().apply(draft).masks["a"].values == RING).all()


def test_named_masks():
    masks = {"o": RADIUS < 40, "c": RADIUS <= 12}
    assert (region(Ring(outer="o", canal="c"), {"a": noise()}, masks) == RING).all()


def test_radii_are_lengths_from_the_canal():
    ring = region(Ring(radii=(10, 15)), {"a": noise()}, {"a": RING}, spacing={"y": 0.5, "x": 0.4})
    length = np.hypot(Y * 0.5, X * 0.4)
    assert (ring == RING & (length >= 10) & (length <= 15)).all()


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (Ring(), "no mask to tidy"),
        (Ring(outer="typo"), r"no mask 'typo'.*\(small\)"),
        (Ring(canal="small"), "not on the grid"),
        (KmeansRegion(channel="typo"), "its channels: a"),
    ],
)
def test_refusals(step, message):
    with pytest.raises(InputError, match=message):
        step.apply(sample_of({"a": noise()}, {"small": np.ones((3, 3), bool)}))
