"""IBSI's further features against their definitions, written out plainly, and on odd regions."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation
from skimage.measure import marching_cubes

import fusion
from fusion.testing.extractors import check_extractor
from fusion_plugins.extractors.geometry.enclosures import smallest_ellipsoid
from fusion_plugins.extractors.radiomics import Radiomics
from fusion_plugins.extractors.shape import Shape

SHAPES = [(7, 9, 8), (1, 6, 5), (5, 1, 9), (11, 6), (2, 301)]


def speckled(shape, seed=0):
    """Return whole intensities, a mask with holes that touches the edges, and a spacing."""
    random = np.random.default_rng(seed)
    image = random.integers(-3, 6, shape).astype(float)
    return image, random.random(shape) < 0.85, tuple(random.uniform(0.5, 3, len(shape)))


def row(image, mask=None, spacing=None, use="radiomics", **settings):
    masks = None if mask is None else [mask]
    return fusion.extract([image], use, masks=masks, spacing=spacing, **settings).iloc[0]


@pytest.mark.parametrize("shape", SHAPES)
def test_morphology_equals_the_sums_over_all_pairs(shape):
    image, mask, spacing = speckled(shape)
    found = row(image, mask, spacing, families="morphology", resegment_range=[-2, 4])
    kept = mask & (image >= -2) & (image <= 4)
    values, places = image[kept], np.argwhere(kept) * spacing
    weights = 1 / (cdist(places, places) + np.diag(np.full(len(values), np.inf)))
    scores = (values - values.mean()) / values.std()
    gaps = np.subtract.outer(scores, scores) ** 2
    centre = (np.argwhere(mask) * spacing).mean(axis=0)
    volume = row(image, mask, spacing, "shape").filter(like="Mesh").item()
    expected = {
        "CentreOfMassShift": np.linalg.norm(values @ places / values.sum() - centre),
        "GearysC": (1 - 1 / len(values)) * (weights * gaps).sum() / (2 * weights.sum()),
        "IntegratedIntensity": volume * values.mean(),
        "MoransI": scores @ weights @ scores / weights.sum(),
    }
    np.testing.assert_allclose(found, list(expected.values()), rtol=1e-9)


@pytest.mark.parametrize(
    ("shape", "radius"),
    [*product(SHAPES, [0.1, 3, None, 1e9]), ((30, 40, 2), 50), ((1300, 2), 900)],
)
def test_peaks_equal_the_means_in_a_ball(shape, radius):
    image, mask, spacing = speckled(shape)
    image.flat[3::17] = np.nan if radius == 3 else 9
    known = np.isfinite(image)
    centres, places = (np.argwhere(each) * spacing for each in (mask & known, known))
    near = cdist(centres, places) <= (radius or 6.2035049)
    means, values = near @ image[known] / near.sum(axis=1), image[mask & known]
    found = row(image, mask, spacing, families="peak", peak_radius=radius)
    np.testing.assert_allclose(found, [means.max(), means[values == values.max()].max()])


def test_a_peak_is_one_cubic_centimetre_in_any_unit():
    image, mask, spacing = speckled((9, 9, 9))
    small = fusion.Region.of(image, mask, np.multiply(spacing, 1000), "µm")
    rows = Radiomics(families="peak").extract([fusion.Region.of(image, mask, spacing, "mm"), small])
    np.testing.assert_allclose(rows[0], rows[1])


def test_a_narrow_margin_does_not_cut_a_peaks_ball():
    image, mask = speckled((20, 20, 20))[0], np.zeros((20, 20, 20), bool)
    mask[9:11, 9:11, 9:11] = True
    settings = {"families": "peak", "resample": 0.8, "interpolation": "linear"}
    pd.testing.assert_series_equal(
        row(image, mask, margin=0, **settings), row(image, mask, margin=99, **settings)
    )


@pytest.mark.parametrize("by_slice", [False, True])
@pytest.mark.parametrize("shape", [(9, 10, 11), *SHAPES[1:]])
def test_distance_zones_equal_those_found_by_labelling_and_erosion(shape, by_slice):
    image, mask, _ = speckled(shape)
    mask = ndimage.binary_dilation(mask) if len(shape) == 3 else mask
    kept = mask & (image >= -2)
    steps, around = (ndimage.generate_binary_structure(len(shape), n) for n in (1, 3))
    if by_slice and len(shape) == 3:
        steps[[0, 2]] = around[[0, 2]] = False
    depths, left = np.zeros(shape), mask
    while left.any():
        depths, left = depths + left, ndimage.binary_erosion(left, steps)
    zones = []
    for value in np.unique(image[kept]):
        labels, count = ndimage.label(kept & (image == value), around)
        zones += [(value + 3, depths[labels == n + 1].min()) for n in range(count)]
    levels, distances = np.array(zones).T
    settings = {"bin_width": 1, "bin_origin": -2, "resegment_range": [-2, np.inf]}
    found = row(image, mask, families="gldzm", by_slice=by_slice, **settings)
    shares = np.unique(zones, axis=0, return_counts=True)[1] / len(zones)
    expected = {
        "SmallDistanceHighGrayLevelEmphasis": np.mean((levels / distances) ** 2),
        "LargeDistanceEmphasis": np.mean(distances**2),
        "DistanceEntropy": -shares @ np.log2(shares),
        "ZonePercentage": len(zones) / kept.sum(),
    }
    np.testing.assert_allclose([found[f"gldzm_{name}"] for name in expected], [*expected.values()])


@pytest.mark.parametrize(
    ("settings", "steps", "binned"),
    [
        ({}, np.arange(-3, 6), lambda x: x),
        ({"resegment_range": [-10, 20]}, np.arange(-10, 21), lambda x: x),
        ({"ivh_bins": 4}, np.arange(1, 5), lambda x: np.minimum((x + 3) // 2, 3) + 1),
        ({"ivh_bin_width": 2}, np.arange(-2, 7, 2), lambda x: (x + 3) // 2 * 2 - 2),
        (
            {"ivh_bin_width": 3, "resegment_range": [-4, 5]},
            np.array([-2.5, 0.5, 3.5]),
            lambda x: np.minimum((x + 4) // 3, 2) * 3 - 2.5,
        ),
    ],
)
def test_the_intensity_volume_histogram_equals_its_table(settings, steps, binned):
    image = np.random.default_rng(0).binomial(8, 0.4, (30, 30)) - 3.0
    image[0, :2] = -3, 5
    volumes = (binned(image).ravel() >= steps[:, None]).mean(axis=1)
    shares = (steps - steps[0]) / np.ptp(steps)
    found = row(image, families="ivh", **settings)
    for percent in (10, 90):
        assert found[f"ivh_V{percent}"] == pytest.approx(volumes[shares >= percent / 100].max())
        above = steps[-1] + np.diff(steps)[0]
        assert found[f"ivh_I{percent}"] == min(steps[volumes <= percent / 100], default=above)
    assert found["ivh_AreaUnderCurve"] == pytest.approx(np.trapezoid(volumes, shares))


def test_without_bins_that_histogram_is_the_limit_of_narrow_ones():
    image = np.random.default_rng(0).gamma(2, size=(30, 30))
    np.testing.assert_allclose(
        row(image, families="ivh"), row(image, families="ivh", ivh_bin_width=1e-7), atol=1e-6
    )


def test_the_mode_is_the_common_level_nearest_the_mean():
    def mode(*values):
        return row(np.array([values]), families="histogram", bin_width=1)["histogram_Mode"]

    assert (mode(1, 1, 4, 4, 5), mode(1, 2, 2, 5, 5, 1, 3), mode(1, 1, 3, 3)) == (4, 2, 1)


@pytest.mark.parametrize("directions", ["averaged", "merged"])
def test_a_2d_aggregation_is_the_mean_over_the_slices(directions):
    image, mask, _ = speckled((4, 8, 9))
    mask[1] = False
    settings = {"all_features": True, "intensity_range": [-3, 5], "directions": directions}
    settings["families"] = ["glcm", "glrlm", "glszm", "gldzm", "gldm", "ngtdm"]
    found = row(image, mask, by_slice=True, slices="averaged", **settings)
    each = fusion.extract(
        list(image[[0, 2, 3]]), "radiomics", masks=list(mask[[0, 2, 3]]), **settings
    )
    pd.testing.assert_series_equal(found, each.mean(), check_names=False)


def test_a_slice_without_neighbours_counts_only_where_it_has_a_matrix():
    image, mask, _ = speckled((2, 8, 9))
    mask[1] = False
    settings = {"by_slice": True, "slices": "averaged", "intensity_range": [-3, 5]}
    alone = row(image, mask, **settings)
    mask[1, 0, [0, 4]] = True
    both = row(image, mask, **settings)
    pd.testing.assert_series_equal(*(each.filter(regex="glcm|ngtdm") for each in (alone, both)))
    assert both["glrlm_RunPercentage"] == pytest.approx((alone["glrlm_RunPercentage"] + 1) / 2)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"wavelet": "haar", "log_sigma": 1, "resample": 1.5, "resegment_sigma": 2},
        {"normalise": 100, "bin_width": 25, "by_slice": True, "energy_shift": 300},
        {"repair_stray_pixels": True, "wavelet": "haar"},
    ],
)
def test_asking_for_more_or_less_leaves_each_value_as_it_is(settings):
    image, mask, spacing = speckled((8, 12, 12))
    image[4, 6, 6], mask[4, 6, 6] = 50, True
    plain = row(image, mask, spacing, **settings)
    whole = row(image, mask, spacing, all_features=True, **settings)
    part = row(image, mask, spacing, families=["ivh", "glszm", "gldzm"], **settings)
    assert whole.filter(regex="^(?!.*QuartileCoefficient)").notna().all()  # It may divide by 0.
    for fewer in (plain, part):
        pd.testing.assert_series_equal(whole[fewer.index], fewer, rtol=1e-12)


def test_a_hot_pixel_is_repaired_for_grey_levels_and_kept_for_intensities():
    image = ndimage.gaussian_filter(speckled((30, 30))[0], 2)
    image[15, 15] = 1000
    kept, repaired = (row(image, all_features=True, repair_stray_pixels=on) for on in (False, True))
    same = kept.filter(regex="ivh|peak|morphology|firstorder_(?!Entropy|Uniformity)")
    pd.testing.assert_series_equal(repaired[same.index], same)
    assert repaired["histogram_Entropy"] > 3 > 0.1 > kept["histogram_Entropy"]


def test_a_flat_region_is_nan_only_where_the_manual_says():
    found = row(np.full((3, 4, 5), 0.1), all_features=True)
    undefined = {"morphology_GearysC", "morphology_MoransI", "ivh_V10", "ivh_V90"}
    assert set(found.index[found.isna()]) == {*undefined, "ivh_V10MinusV90"}
    assert (found[["peak_Local", "peak_Global", "ivh_I10", "ivh_I90"]] == 0.1).all()
    assert not found.filter(regex="ExcessKurtosis|Skewness|AreaUnder|Coefficient").any()
    assert row(np.zeros((4, 4)), families="ivh")["ivh_I10"] == 0


def test_a_region_that_resegmentation_empties_is_all_nan():
    assert row(np.ones((3, 4, 5)), all_features=True, resegment_range=[2, 3]).isna().all()


@pytest.mark.parametrize(
    "extractor",
    [
        Radiomics(all_features=True),
        Radiomics(
            families=["gldzm", "ivh", "morphology", "glcm"], by_slice=True, slices="averaged"
        ),
        Radiomics(families="diagnostics"),
        Shape(all_features=True),
    ],
    ids=["all", "slices", "diagnostics", "shape"],
)
def test_the_contract_holds(extractor):
    check_extractor(extractor)


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"slices": "averaged"}, "by_slice = true"),
        ({"ivh_bins": 1000}, "all_features = true"),
        ({"all_features": True, "ivh_bins": 9, "ivh_bin_width": 1}, "not both"),
        ({"families": "ngldm"}, "gldm"),
    ],
)
def test_settings_that_would_do_nothing_are_refused(settings, remedy):
    with pytest.raises(fusion.InputError, match=remedy):
        row(np.ones((3, 3)), **settings)


def test_one_voxel_is_an_octahedron():
    found = row(np.ones((1, 1, 1)), None, (1, 2, 5), "shape", all_features=True)
    shares = [found[f"shape_VolumeDensity{name}"] for name in ("AABB", "ConvexHull", "MVEE")]
    np.testing.assert_allclose(shares, [1 / 6, 1, 1 / np.pi], rtol=1e-3)
    assert found.filter(like="AEE").isna().all()


@pytest.mark.parametrize("seed", range(3))
def test_the_oriented_box_is_as_small_as_any_of_many_turned_ones(seed):
    turn = Rotation.random(random_state=seed)
    places = turn.apply(np.indices((30, 30, 30)).reshape(3, -1).T - 14.5)
    mask = (np.abs(places / [12, 7, 4]) ** (2 + 2 * seed)).sum(axis=1).reshape(30, 30, 30) < 1
    found = row(mask, mask, use="shape", all_features=True)
    vertices = marching_cubes(np.pad(mask, 1), 0.5)[0]
    nudges = Rotation.from_rotvec(np.random.default_rng(0).normal(0, 0.05, (500, 3)))
    tried = np.ptp((nudges * turn).as_matrix() @ vertices.T, axis=2).prod(axis=1).min()
    volume = found["shape_MeshVolume"] / found["shape_VolumeDensityOMBB"]
    assert volume == pytest.approx(tried, rel=0.04)


def test_the_smallest_ellipsoid_around_a_brick_has_its_corners_on_it():
    random, halves = np.random.default_rng(0), np.array([1, 3, 40])
    corners = np.indices((2, 2, 2)).reshape(3, -1).T * 2 - 1
    points = np.vstack([corners, random.uniform(0, 1, (200, 3))]) * halves
    found = smallest_ellipsoid(Rotation.random(random_state=0).apply(points) + 100)
    np.testing.assert_allclose(found, halves * np.sqrt(3), rtol=1e-3)
