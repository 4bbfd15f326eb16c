import numpy as np
import pytest
from pydantic import ValidationError

from fusion import InputError, Sample, as_image
from fusion_plugins.modalities.generic import Generic
from fusion_plugins.steps.patches.tiles import Tiles

box = np.s_


def image(pixels, **geometry):
    return as_image(pixels, "zyx"[-pixels.ndim :], **geometry)


def drawn(shape, *boxes):
    mask = np.zeros(shape, bool)
    for part in boxes:
        mask[part] = True
    return mask


def sample(**masks):
    images = {name: image(np.zeros(mask.shape)) for name, mask in masks.items()}
    return Sample("s", images, {name: image(mask) for name, mask in masks.items()})


def tiles(mask, **settings):
    return {p.name: p.box for p in Tiles(**settings).apply(sample(a=mask)).patches["a"]}


def test_tiles_start_at_the_bounding_box_and_partial_ones_are_dropped():
    assert tiles(drawn((20, 20), box[3:8, 5:16]), size=4) == {
        "y3_x5": box[3:7, 5:9],
        "y3_x9": box[3:7, 9:13],
    }


@pytest.mark.parametrize(
    ("shape", "settings", "number", "first"),
    [
        ((9, 12), {}, 9, box[0:3, 0:4]),
        ((7, 9), {"count": 4}, 16, box[0:1, 0:2]),
        ((8, 9), {"size": [4, 3]}, 6, box[0:4, 0:3]),
        ((5, 8, 8), {"size": 4}, 4, box[0:5, 0:4, 0:4]),
        ((5, 8, 8), {"count": 2}, 4, box[0:5, 0:4, 0:4]),
        ((5, 8, 8), {"size": [2, 4, 8]}, 4, box[0:2, 0:4, 0:8]),
    ],
)
def test_sizes(shape, settings, number, first):
    boxes = list(tiles(np.ones(shape, bool), **settings).values())
    assert (len(boxes), boxes[0]) == (number, first)


@pytest.mark.parametrize(("cover", "number"), [(0, 3), (0.25, 3), (0.5, 2), (0.51, 1), (1, 1)])
def test_cover(cover, number):
    mask = drawn((2, 8), box[:, :3], box[0, 7])
    assert len(tiles(mask, size=2, cover=cover)) == number


@pytest.mark.parametrize("settings", [{"size": 8}, {"count": 7}, {"size": 3, "cover": 0.9}])
def test_a_region_without_a_tile_becomes_its_bounding_box(settings):
    mask = np.pad(np.eye(6, dtype=bool), 2)
    assert tiles(mask, **settings) == {"y2_x2": box[2:8, 2:8]}


def test_an_empty_mask_gets_no_patches():
    assert Tiles().apply(sample(a=drawn((6, 6)))).patches == {}


def test_channels_on_one_grid_share_tiles():
    # Together the masks fill half of the middle tile, but neither covers it alone.
    given = sample(a=drawn((4, 12), box[:, :5]), b=drawn((4, 12), box[:, 7:]))
    patches = Tiles(size=4).apply(given).patches
    assert patches["a"] == patches["b"]
    assert [patch.name for patch in patches["a"]] == ["y0_x0", "y0_x8"]


def test_other_grids_are_tiled_apart():
    given = sample(a=drawn((8, 8), box[:4, :4]))
    images = {**given.images, "b": image(np.zeros((8, 8)), spacing={"x": 2})}
    patches = Tiles(size=4).apply(Sample("s", images, given.masks)).patches
    assert (len(patches["a"]), len(patches["b"])) == (1, 4)


def test_generic_bands_are_tiled_without_copying_or_changing_them():
    bands = {"a": image(np.zeros((6, 6))), "b": image(np.ones((3, 3)))}
    given = Sample("s", Generic().channels(bands))
    tiled = Tiles().apply(given)
    assert all(tiled.images[name] is band for name, band in bands.items())
    assert (list(tiled.patches), given.patches) == (["a", "b"], {})


@pytest.mark.parametrize(
    "settings", [{"size": 4, "count": 2}, {"size": 0}, {"size": [4]}, {"count": 0}, {"cover": 2}]
)
def test_bad_settings(settings):
    with pytest.raises(ValidationError):
        Tiles(**settings)


def test_three_sizes_for_a_flat_image():
    with pytest.raises(InputError, match="channel 'a' of sample 's' has two"):
        tiles(np.ones((8, 8), bool), size=[2, 2, 2])


@pytest.mark.parametrize("settings", [{"size": 1}, {"count": 10**12}])
def test_too_many_tiles_are_refused_before_they_are_built(settings):
    with pytest.raises(InputError, match="limit is 1,000,000"):
        tiles(np.ones((2000, 2000), bool), **settings)
