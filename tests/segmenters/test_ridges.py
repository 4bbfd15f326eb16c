"""The segmenter `tubeness` with no settings."""

import tracemalloc

import numpy as np
import pytest
import tifffile
from scipy.ndimage import binary_erosion, gaussian_filter, label

import fusion
from fusion.study.earlier_defaults import fill_all
from fusion_plugins.segmenters.tubeness import Tubeness

PROFILES = {
    "flat": lambda away, radius: np.clip(radius - away + 0.5, 0, 1),
    "gaussian": lambda away, radius: 0.5 ** ((away / radius) ** 2),
}
SHAPES = PROFILES | {"exponential": lambda away, radius: 0.5 ** (away / radius)}


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


def tube(width, direction, shape, spacing=None, profile="flat", noise=0.05):
    """Return a simulated tube of height 1 through the middle, and where it exceeds one half."""
    spacing = spacing or (1,) * len(shape)
    axes = [(np.arange(n) - n / 2 + 0.3) * step for n, step in zip(shape, spacing, strict=True)]
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    unit = np.divide(direction, np.linalg.norm(direction))
    away = np.linalg.norm(points - (points @ unit)[..., None] * unit, axis=-1)
    image = SHAPES[profile](away, width / 2) + np.random.default_rng(0).normal(0, noise, shape)
    return image, away < width / 2


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("width", [3, 6, 12, 30, 60])
@pytest.mark.parametrize("direction", [(0.1, 1), (1, 0.7)])
def test_tubes_are_solid_and_end_near_half_their_height(profile, width, direction):
    image, truth = tube(width, direction, (300, 300), profile=profile)
    found = Tubeness().mask(image, (1, 1))
    assert found.sum() == pytest.approx(truth.sum(), rel=0.12)
    assert dice(found, truth) > 0.9
    assert found[binary_erosion(truth, iterations=1 + width // 10)].all()


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("spacing", [(1, 1, 1), (1.5, 0.5, 0.5)])
@pytest.mark.parametrize("direction", [(0, 0.5, 1), (0.6, 0.5, 1), (1, 0, 0.1)])
def test_a_tube_in_a_stack_also_ends_in_depth(profile, spacing, direction):
    image, truth = tube(10 * spacing[1], direction, (30, 64, 64), spacing, profile)
    (found,) = Tubeness().find_objects(image[None], spacing, None)

    assert dice(found, truth) > 0.9


def test_the_far_glow_of_a_tube_is_no_second_vessel():
    z, y, _ = np.indices((40, 40, 40))
    for seed in range(4):
        image = np.random.default_rng(seed).normal(100 * 0.5 ** (np.hypot(z - 20, y - 20) / 4), 3)
        assert not Tubeness().mask(image, (1, 1, 1))[abs(z - 20) > 10].any()


@pytest.mark.parametrize("direction", [(1, 0.2, 0.2), (1, 0, 0), (0.2, 0.5, 1)])
@pytest.mark.parametrize("width", [3.5, 6])
def test_a_noisy_tube_in_a_stack_is_one_piece(width, direction):
    image = tube(width, direction, (36, 36, 36), profile="exponential", noise=0.1)[0]
    assert label(Tubeness().mask(image, (1, 1, 1)), np.ones((3, 3, 3)))[1] == 1


def test_pixels_need_not_be_square():
    image, truth = tube(40, (1, 1), (300, 75), (3, 12))
    assert dice(Tubeness().find_objects(image[None], (3, 12), None)[0], truth) > 0.9
    assert dice(Tubeness().mask(image.T, (12, 3)), truth.T) > 0.9
    noise = np.random.default_rng(0).normal(size=(150, 150))
    assert not any(Tubeness().mask(noise, spacing).any() for spacing in ((1, 4), (4, 1)))


def test_gain_offset_and_sign_make_no_difference():
    image = tube(9, (1, 2), (128, 128))[0]
    found = Tubeness().mask(image, (1, 1))
    for copy in (1e-9 * image, 1e6 + image, 500 - 40 * image):
        assert dice(Tubeness().mask(copy, (1, 1)), found) > 0.999


@pytest.mark.parametrize("outside", [0, np.nan])
def test_the_rim_of_the_field_is_no_vessel(outside):
    image, truth = tube(7, (1, 2), (256, 256))
    away = np.hypot(*(np.mgrid[:256, :256] - 128))
    found = Tubeness().mask(np.where(away < 115, 5 - image - away / 100, outside), (1, 1))
    assert dice(found, truth & (away < 115)) > 0.9
    assert not found[
        ~truth & (abs(away - 115) < 5) & (gaussian_filter(1.0 * truth, 4) < 0.01)
    ].any()


def test_photons_scan_lines_and_shading_are_no_vessels():
    rng = np.random.default_rng(1)
    white = rng.normal(size=(300, 300))
    lines, shading = white + rng.normal(size=(300, 1)), gaussian_filter(white, 8)
    for noise in (rng.poisson(0.02, white.shape), rng.standard_t(2, white.shape), lines, shading):
        assert not Tubeness().mask(noise, (1, 1)).any()


@pytest.mark.parametrize("grain", [1, 2, 4])
def test_speckle_is_no_vessel(grain):
    parts = gaussian_filter(
        np.random.default_rng(grain).normal(size=(2, 300, 300)), (0, grain, grain)
    )
    for speckle in (np.hypot(*parts), np.hypot(*parts) ** 2):
        assert not Tubeness().mask(speckle, (1, 1)).any()


def network(cover, width, side=256):
    """Return simulated wavy vessels that cover a share of the image."""
    rng, places = np.random.default_rng(0), np.indices((side, side)).T
    vessels = np.zeros((side, side), bool)
    while vessels.mean() < cover:
        turn = rng.uniform(0, np.pi)
        frame = [[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]
        across, along = ((places - rng.uniform(0, side, 2)) @ frame).T
        vessels |= abs(across + 15 * np.sin(along / 40)) < width / 2 * rng.uniform(0.6, 1.4)
    return vessels


def noisy(image):
    return np.random.default_rng(1).normal(gaussian_filter(1.0 * image, 1), 0.05)


@pytest.mark.parametrize("width", [5, 10, 20])
def test_vessels_that_merge_are_filled(width):
    assert dice(Tubeness().mask(noisy(truth := network(0.55, width)), (1, 1)), truth) > 0.9


def test_a_vessel_along_the_edge_is_found_but_not_a_wide_bright_area():
    vessels, x = network(0.15, 8), np.arange(256)
    assert Tubeness().mask(noisy(vessels | (x < 8)), (1, 1))[:, :7].mean() > 0.9
    assert not Tubeness().mask(noisy(vessels | (x < 80)), (1, 1))[:, :70].any()


@pytest.mark.parametrize("contrast", [0.5, 3])
@pytest.mark.parametrize("radius", [45, 70])
def test_a_small_piece_of_tissue_is_no_wide_vessel(contrast, radius):
    vessels, tissue = network(0.15, 5), np.hypot(*(np.indices((256, 256)) - 128)) < radius
    found = Tubeness().mask(noisy(tissue * (1 + contrast * vessels)), (1, 1))
    assert dice(found, vessels & tissue) > 0.85


@pytest.mark.parametrize("canvas", [-1, 0, 1, 5])
def test_padding_changes_nothing(canvas):
    image = noisy(network(0.2, 12, 128))
    found = Tubeness().mask(np.pad(image, 12, constant_values=canvas), (1, 1))
    assert dice(found, np.pad(Tubeness().mask(image, (1, 1)), 12)) > 0.97


def test_the_black_beside_a_straight_vessel_is_no_padding():
    truth = tube(10, (0, 1), (64, 64))[1]
    assert dice(Tubeness().mask(np.random.default_rng(0).poisson(50 * truth), (1, 1)), truth) > 0.9


def test_a_wide_vessel_keeps_the_lower_side_that_it_shades():
    image, truth = tube(20, (0, 0.3, 1), (30, 64, 64), noise=0)
    image = np.random.default_rng(0).normal(image * 0.9 ** np.arange(30)[:, None, None], 0.005)
    assert dice(Tubeness().mask(image, (1, 1, 1)), truth) > 0.85


def test_a_deeper_stack_needs_only_a_few_more_bytes_for_each_voxel():
    peaks = []
    for depth in (4, 10, 40):
        stack = tube(8, (0.3, 1, 1), (depth, 128, 128))[0]
        tracemalloc.start()
        Tubeness().mask(stack, (2, 1, 1))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 8 * 30 * 128**2


def test_channels_are_picked_by_name_and_a_colour_by_its_detail():
    colours = ["eye_red", "eye_green", "eye_blue"]
    assert Tubeness().pick_channels(colours) == ["eye_green"]
    assert Tubeness().pick_channels(["dapi", "cd31"]) == ["cd31"]
    assert Tubeness().pick_channels(["low", "high"]) == ["low", "high"]
    image = tube(9, (1, 2), (64, 64))[0]
    assert np.array_equal(Tubeness().from_colours(np.stack([image, 0 * image, 0 * image])), image)


def test_the_extractor_finds_dark_vessels_on_a_slope_unless_it_is_from_0_2_0():
    image, truth = tube(9, (1, 2), (128, 128))
    region = fusion.Region.of(np.linspace(5, 9, 128) - image)
    (earlier,) = fill_all("extractor", ["vessels"])
    areas = []
    for extractor in (fusion.create(fusion.Extractor, "vessels"), earlier.create(fusion.Extractor)):
        areas.append(extractor.extract([region])[0, list(extractor.features(2)).index("area")])
    assert areas[0] == pytest.approx(truth.sum(), rel=0.05)
    assert areas[1] != pytest.approx(truth.sum(), rel=0.5)


def test_a_study_of_0_2_0_keeps_satos_filter():
    (earlier,) = fill_all("segmenter", ["tubeness"])
    assert earlier.create(fusion.Segmenter) == Tubeness(sigmas=(1.5, 2.5, 4), vessels="bright")


def test_dice_on_two_photon_stacks(data):
    folders = (sorted((data / "vesselnn-2p" / name).iterdir()) for name in ("denoised", "labels"))
    scores = []
    for pair in zip(*folders, strict=True):
        image, labels = map(tifffile.imread, pair)
        scores.append(dice(Tubeness().mask(image, (1, 1, 1)), labels > 0))
    assert np.mean(scores) > 0.65


@pytest.mark.parametrize("channels", [(), "image_green"])
def test_dice_on_fundus_images(data, tmp_path, channels):
    folder = data / "chase-db1"
    rows = [f"{n},{folder}/Image_{n}.jpg,{folder}/Image_{n}_1stHO.png" for n in ("01L", "05R")]
    (manifest := tmp_path / "manifest.csv").write_text("\n".join(["subject,image,mask", *rows]))
    scores = fusion.evaluate_segmenter("tubeness", manifest, channels=channels, jobs=1)
    assert scores.samples["dice"].min() > 0.68
