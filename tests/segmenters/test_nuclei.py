"""The segmenter `nuclei`, on simulated discs and balls and on real images."""

import numpy as np
import pytest
import tifffile
from scipy import ndimage

import fusion
from benchmarks.nuclei import dsb, object_f1, ours, stack, stardist
from fusion_plugins.segmenters.nuclei.filters import blur, depth, dilate, enlarge, shrink
from fusion_plugins.segmenters.nuclei.tiles import find_nuclei


def field(radius=9, step=2.8, count=5, photons=100, dimmest=0.6):
    """Return a simulated square of discs that lie `step` radii apart, and its labels."""
    rng = np.random.default_rng(0)
    places = np.indices((round((count + 1) * step * radius),) * 2) / (step * radius)
    nearest = places.round().clip(1, count)
    inside = np.hypot(*(places - nearest)) < 1 / step
    labels = (((nearest[0] - 1) * count + nearest[1]) * inside).astype(int)
    heights = np.r_[0, rng.uniform(dimmest, 1, count**2)][labels]
    return rng.poisson(photons * (ndimage.gaussian_filter(heights, 0.8) + 0.1)), labels


def with_stripes(image):
    image = image.copy()
    image[:, :3] = np.random.default_rng(1).poisson(2000, (len(image), 3))
    image[-12:] += 500
    return image


CHANGES = {
    "bytes": lambda image: image.astype(np.uint8),
    "offset": lambda image: (image * 16 + 30000).astype(np.uint16),
    "tiny floats": lambda image: image * 1e-12,
    "dark": lambda image: 255 - image,
    "uneven": lambda image: (image + 60) * np.linspace(0.4, 1, len(image)),
    "steep slope": lambda image: image + np.linspace(0, 3000, len(image)),
    "hot": lambda image: np.where(np.random.default_rng(1).random(image.shape) < 0.003, 9e3, image),
    "gaps": lambda image: np.where(np.indices(image.shape).sum(axis=0) < 20, np.nan, image),
    "scan edges": with_stripes,
}


@pytest.mark.parametrize("change", CHANGES)
def test_acquisition_does_not_change_the_nuclei(change):
    image, labels = field()
    assert object_f1(labels, ours(CHANGES[change](image), (1, 1))) == 1


@pytest.mark.parametrize(
    "kind",
    [{"radius": 4}, {"radius": 30}, {"step": 1.9}, {"count": 1}, {"photons": 3}, {"dimmest": 0.2}],
    ids=str,
)
def test_simulated_discs_are_all_found(kind):
    image, labels = field(**kind)
    assert object_f1(labels, ours(image, (1, 1))) == 1


@pytest.mark.parametrize(
    ("radius", "apart", "profile"), [(10, 1.4, "flat"), (4, 1.8, "flat"), (10, 2.2, "gaussian")]
)
def test_a_field_of_nothing_but_pairs_is_not_taken_for_long_nuclei(radius, apart, profile):
    places = np.indices((5 * radius, 7 * radius)) / radius
    centres = (3.5 - apart / 2, 3.5 + apart / 2)
    distances = np.array([np.hypot(places[0] - 2.5, places[1] - x) for x in centres])
    labels = (distances.argmin(axis=0) + 1) * (distances.min(axis=0) < 1)
    pair = labels > 0 if profile == "flat" else np.exp(-0.92 * distances**2).sum(axis=0)
    found = ours(np.tile(pair, (3, 2)), (1, 1))
    assert found.max() == 12
    assert object_f1(labels, found[: 5 * radius, : 7 * radius]) == 1


@pytest.mark.parametrize(
    ("side", "noise", "profile"),
    [
        (400, 0.3, lambda distance: distance < 5),
        (128, 0.02, lambda distance: np.exp(-0.92 * (distance / 20) ** 2)),
        (48, 0.02, lambda distance: (distance < 22) * (0.5 + 0.5 * (distance > 15))),
    ],
    ids=["small in noise", "wide and soft", "with a bright rim in a tight crop"],
)
def test_one_cell_alone_is_found(side, noise, profile):
    cell = profile(np.hypot(*(np.indices((side, side)) - side / 2))) * 1.0
    found = ours(cell + np.random.default_rng(0).normal(0, noise, cell.shape), (1, 1))
    assert object_f1((cell > 0.4).astype(int), found) == 1


def test_padding_with_zeros_changes_nothing():
    image = field()[0] + 500
    assert np.array_equal(ours(np.pad(image, 30), (1, 1)), np.pad(ours(image, (1, 1)), 30))


@pytest.mark.parametrize("seed", range(3))
def test_images_without_nuclei_give_none(seed):
    rng, shape = np.random.default_rng(seed), (200, 200)
    vignette = 200 * np.exp(-2 * ((np.indices(shape) / 200 - 0.5) ** 2).sum(axis=0))
    y, x = np.indices(shape) / 200
    blanks = [
        np.full(shape, 7),
        np.full(shape, np.nan),
        rng.normal(size=shape),
        rng.poisson(0.05, shape),
        rng.poisson(vignette),
        ndimage.gaussian_filter(rng.normal(size=shape), 2),
        with_stripes(rng.poisson(5, shape)),
        vignette,
        1000 * x + rng.normal(size=shape),
        x + y,
        rng.poisson(2000 * x * y + 5),
    ]
    assert [ours(blank, (1, 1)).max() for blank in blanks] == [0] * len(blanks)


def test_balls_that_touch_along_z_are_separated_in_thick_slices():
    z, y, x = np.indices((24, 48, 48)) * np.reshape((2.5, 1, 1), (3, 1, 1, 1))
    distances = np.array([np.sqrt((z - c) ** 2 + (y - 24) ** 2 + (x - 24) ** 2) for c in (20, 38)])
    labels = (distances.argmin(axis=0) + 1) * (distances.min(axis=0) < 10)
    image = np.random.default_rng(0).poisson(5 + 30 * (labels > 0))
    assert object_f1(labels, ours(image, (0.5, 0.2, 0.2))) == 1


def test_tiles_give_each_nucleus_once():
    image, labels = field(count=9)
    found = find_nuclei(np.pad(image, (0, 150), "constant", constant_values=10), (1, 1), tile=20000)
    assert found.max() == 81
    assert object_f1(np.pad(labels, (0, 150)), found) == 1


def test_a_diameter_is_in_the_images_unit():
    image, labels = field()
    segmenter = fusion.create(fusion.Segmenter, "nuclei", diameter=1.8, objects="bright")
    assert object_f1(labels, segmenter.find_objects(image[None], (0.1, 0.1), None)[0]) == 1


def test_the_nuclear_stain_is_picked_by_name():
    pick = fusion.create(fusion.Segmenter, "nuclei").pick_channels
    assert pick(["actin", "stack_DAPI", "DNA1"]) == ["stack_DAPI", "DNA1"]
    assert pick(["he_red", "he_green", "he_blue"]) == ["he_blue"]
    assert pick(["nadh", "fad"]) == []


def test_filters_equal_scipys():
    pixels = np.random.default_rng(0).random((5, 20, 30), np.float32)
    sizes, mask = np.array([1.0, 2.0, 3.0]), pixels > 0.02
    smooth = ndimage.gaussian_filter(pixels, sizes, truncate=3)
    np.testing.assert_allclose(blur(pixels, sizes), smooth, atol=1e-5)
    np.testing.assert_array_equal(dilate(pixels, sizes), ndimage.maximum_filter(pixels, (3, 5, 7)))
    small = shrink(pixels, (1, 2, 3))
    np.testing.assert_allclose(small, pixels.reshape(5, 10, 2, 10, 3).mean(axis=(2, 4)), atol=1e-6)
    large = ndimage.zoom(small, (1, 2, 3), order=1, mode="nearest", grid_mode=True)
    np.testing.assert_allclose(enlarge(small, (1, 2, 3), pixels.shape), large, atol=1e-6)
    distances = ndimage.distance_transform_edt(mask, 1 / sizes).clip(0, 2)
    np.testing.assert_allclose(depth(mask, sizes, 2), distances, atol=1e-4)


def test_real_fluorescence_images(data):
    scores = [object_f1(labels, ours(image, spacing)) for image, labels, spacing in dsb(data)[0]]
    assert len(scores) == 32
    assert np.mean(scores) >= 0.85


@pytest.mark.parametrize("turn", [np.asarray, np.transpose, np.flip])
def test_real_count(data, turn):
    image, _, spacing = stardist(data)
    assert ours(turn(image), spacing).max() == pytest.approx(125, rel=0.05)


def test_real_cells_are_found_and_not_their_mitochondria(data):
    folder = data / "redox-cells"
    found = ours(np.loadtxt(folder / "HPDE_2DG_10f_photons.asc"), (1, 1))
    cells = tifffile.imread(folder / "HPDE_2DG_10n_mask_cells.tiff").astype(int)
    assert object_f1(cells, found) > 0.7


def test_a_bright_scan_edge_leaves_real_cells_as_they_are(data):
    image = np.loadtxt(data / "flim-tcells" / "Tcells-002-Ch2-_photons.asc")
    edged = image.copy()
    edged[:, :2] = np.random.default_rng(0).poisson(20 * image.max(), (len(image), 2))
    assert object_f1(ours(image, (1, 1)), ours(edged, (1, 1))) > 0.85


def test_the_lines_of_a_real_line_scan_are_no_nuclei(data):
    lines = fusion.read_image(data / "formats" / "czi" / "xt-scan-lsm980.czi").values.squeeze()
    assert ours(lines, (1, 1)).max() == 0


def test_real_stack(data):
    image, labels, spacing = stack(data, 1135)
    assert object_f1(labels, ours(image, spacing)) > 0.6
