"""The values of maps, against PyRadiomics, whole regions and SciPy."""

import logging
import tracemalloc

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

import fusion
from fusion import tasks
from fusion.features.maps import blocks
from fusion_plugins.extractors.preprocessing import filters
from fusion_plugins.extractors.texture_maps import standard

FAMILIES = ("firstorder", "glcm", "glrlm", "glszm", "gldm", "ngtdm")
OF_ALL_LEVELS = ["glcm_Idn", "glcm_Idmn", "glcm_MCC"]
"""These depend on which levels the region has beyond the window's own."""


def texture(shape, seed=0):
    noise = np.random.default_rng(seed).normal(size=shape)
    return (1000 + 400 * ndimage.gaussian_filter(noise, 0.8)).astype(np.int16)


def ragged(shape, seed=0, share=0.75):
    return np.random.default_rng([seed, 1]).random(shape) < share


def maps_of(image, extractor="radiomics", **settings):
    return fusion.feature_maps(image, extractor, **{"jobs": 1, **settings})


def window_at(centre, radius):
    reaches = np.broadcast_to(radius, len(centre))
    return tuple(slice(max(at - r, 0), at + r + 1) for at, r in zip(centre, reaches, strict=True))


def by_pyradiomics(image, mask, spacing=None, images=("Original",), only=None, **settings):
    """Its maps are cropped, so each is put back on the image's grid."""
    library = pytest.importorskip("radiomics.featureextractor")
    logging.getLogger("radiomics").setLevel(logging.CRITICAL)
    extractor = library.RadiomicsFeatureExtractor(
        additionalInfo=False, initValue=np.nan, **settings
    )
    extractor.disableAllFeatures()
    extractor.enableFeaturesByName(**(only or {family: [] for family in FAMILIES}))
    for name in images:
        extractor.enableImageTypeByName(name)
    pair = [sitk.GetImageFromArray(each) for each in (image, mask.astype(np.uint8))]
    for each in pair:
        each.SetSpacing(spacing[::-1] if spacing else (1,) * image.ndim)
    place = (pair[0], sitk.Transform(image.ndim, sitk.sitkIdentity), sitk.sitkNearestNeighbor)
    return {
        name.removeprefix("original_"): sitk.GetArrayFromImage(sitk.Resample(made, *place, np.nan))
        for name, made in extractor.execute(*pair, voxelBased=True).items()
    }


def assert_equal_maps(ours, theirs):
    for name, expected in theirs.items():
        # Its epsilons leave up to 1e-8 where a value is 0, and more under two square roots.
        noise = 1e-6 if name.endswith(("MCC", "Imc2")) else 1e-8
        np.testing.assert_allclose(ours[name], expected, rtol=1e-6, atol=noise, err_msg=name)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("shape", "ours", "theirs"),
    [
        ((6, 7, 6), {"bins": 16}, {"binCount": 16}),
        ((6, 6, 6), {"bin_width": 60, "radius": 2}, {"binWidth": 60, "kernelRadius": 2}),
        ((5, 8, 7), {"bins": 6, "by_slice": True}, {"binCount": 6, "force2D": True}),
        (
            (6, 6, 6),
            {"bins": 8, "directions": "merged", "energy_shift": 50},
            {"binCount": 8, "weightingNorm": "no_weighting", "voxelArrayShift": 50},
        ),
    ],
)
def test_all_93_equal_those_of_pyradiomics(shape, ours, theirs):
    image, mask, spacing = (
        texture(shape),
        np.pad(np.ones(np.subtract(shape, 2), bool), 1),
        (3, 1, 2),
    )
    expected = by_pyradiomics(image, mask, spacing, **theirs)
    assert len(expected) == 93
    maps = maps_of(image, mask=mask, spacing=spacing, **ours)
    if "by_slice" in ours:  # It may skip a direction whose levels are independent.
        assert (maps["glcm_Imc2"].values <= expected.pop("glcm_Imc2") + 1e-6)[mask].all()
    assert_equal_maps(maps, expected)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_edge_of_a_real_tumour_equals_pyradiomics(data):
    folder = data / "sts-pet-ct-mr" / "STS_002"
    image, mask = (fusion.read_image(folder / f"pet{end}.nii.gz").values for end in ("", "_mask"))
    image, mask = image[:7], mask[:7] > 0
    expected = by_pyradiomics(image, mask, binCount=12)
    maps = maps_of(image, mask=mask, bins=12)
    # Where a window lacks a direction, it has no JointAverage, and no MCC in the whole map.
    assert np.isnan(expected.pop("glcm_MCC")).all()
    assert maps["glcm_MCC"].notnull().sum() == mask.sum()
    gaps = np.isnan(expected["glcm_JointAverage"])
    expected["glcm_JointAverage"][gaps] = expected["glcm_SumAverage"][gaps] / 2
    assert_equal_maps(maps, expected)


def test_wavelet_bands_equal_those_of_pyradiomics():
    image, mask = texture((6, 10, 30)).astype(float), np.zeros((6, 10, 30), bool)
    mask[1:4, 5:9, 12:17] = True
    only = {"glcm": ["Contrast"], "firstorder": ["Mean"]}
    expected = by_pyradiomics(image, mask, None, ["Wavelet"], only, binCount=8)
    maps = maps_of(image, mask=mask, bins=8, wavelet="coif1", features=list(expected))
    assert len(expected) == 18
    assert_equal_maps(maps, expected)


@pytest.mark.parametrize(
    ("shape", "radius", "share", "settings"),
    [
        ((12, 13), 1, 0.6, {}),
        ((9, 10), (2, 3), 0.3, {"directions": "merged"}),
        ((1, 9, 8), 2, 0.8, {"bins": 2}),
        ((4, 6, 5), 1, 0.25, {"bins": 200}),
        ((4, 5, 5), (1, 2, 2), 0.8, {"bins": 3}),
        ((3, 4, 4), 1, 0.8, {"all_features": True}),
    ],
)
def test_a_window_is_measured_like_a_region_with_the_bins_of_the_whole(
    shape, radius, share, settings
):
    image, mask = texture(shape, 1).astype(float), ragged(shape, 1, share)
    maps = maps_of(image, mask=mask, radius=radius, **settings)
    windows = [window_at(centre, radius) for centre in np.argwhere(mask)]
    expected = fusion.extract(
        [image[each] for each in windows],
        "radiomics",
        masks=[mask[each] for each in windows],
        intensity_range=(image[mask].min(), image[mask].max()),
        jobs=1,
        **settings,
    )
    assert list(maps) == list(expected)
    for name in expected.columns.difference([*OF_ALL_LEVELS, "peak_Global", "peak_Local"]):
        values = maps[name].values
        np.testing.assert_allclose(values[mask], expected[name], 1e-9, 1e-7, err_msg=name)
        assert np.isnan(values[~mask]).all()
    varied = expected["firstorder_Uniformity"] < 1
    np.testing.assert_allclose(
        maps["glcm_MCC"].values[mask][varied], expected["glcm_MCC"][varied], atol=1e-9
    )


def test_a_flat_window_has_the_mcc_that_pyradiomics_gives():
    image = np.zeros((5, 9))
    assert (maps_of(image, features="glcm_MCC")["glcm_MCC"] == 1).all()
    image[:, 7:] = 1
    assert (maps_of(image, features="glcm_MCC")["glcm_MCC"][:, :5] == 0).all()


def test_a_peak_averages_beyond_its_window():
    image = texture((14, 15)).astype(float)
    ball = np.hypot(*np.ogrid[-3:4, -3:4]) <= 3
    sums, counts = (
        ndimage.correlate(each, 1.0 * ball, mode="constant") for each in (image, image * 0 + 1)
    )
    maps = maps_of(image, families="peak", peak_radius=3)
    expected = ndimage.maximum_filter(sums / counts, 3, mode="nearest")
    np.testing.assert_allclose(maps["peak_Global"], expected)


def test_any_patch_extractor_is_mapped_window_by_window():
    class Spread(fusion.Extractor):
        def features(self, ndim):
            return ["count", "range"]

        def extract(self, regions):
            return [[len(region.values), np.ptp(region.values)] for region in regions]

    image = texture((70, 67))
    maps = maps_of(image, Spread(), radius=(1, 2), features="range")
    highs, lows = (
        f(image, (3, 5), mode="nearest") for f in (ndimage.maximum_filter, ndimage.minimum_filter)
    )
    assert list(maps) == ["range"] and (maps["range"] == highs - lows).all()


def test_blocks_threads_and_the_choice_of_features_change_no_value(monkeypatch):
    image, mask = texture((9, 11, 10)), ragged((9, 11, 10))
    whole = maps_of(image, mask=mask)
    for name in whole:
        np.testing.assert_array_equal(maps_of(image, mask=mask, features=name)[name], whole[name])
    monkeypatch.setattr(blocks, "_MOST_WINDOWS", 32)
    assert maps_of(image, mask=mask, jobs=3).to_dataset().equals(whole.to_dataset())


def test_worker_processes_give_the_same_maps(monkeypatch):
    image, settings = texture((6, 40)), {"families": ["histogram"], "features": "*_Mode"}
    expected = maps_of(image, **settings).to_dataset()
    monkeypatch.setattr(blocks, "_MOST_WINDOWS", 16)
    monkeypatch.setattr(tasks, "WORTH_PROCESSES", 0)
    assert maps_of(image, jobs=2, **settings).to_dataset().equals(expected)


@pytest.mark.parametrize("stride", [2, 3, (1, 4, 5), 40])
def test_a_stride_gives_each_cell_the_window_nearest_its_middle(stride, monkeypatch):
    monkeypatch.setattr(blocks, "_MOST_WINDOWS", 8)
    image, mask, name = texture((7, 11, 13)), ragged((7, 11, 13), share=0.4), "glrlm_RunEntropy"
    full, strided = (maps_of(image, mask=mask, features=name, stride=s)[name] for s in (1, stride))
    steps, expected = np.minimum(stride, image.shape), np.full(image.shape, np.nan, np.float32)
    pixels = np.argwhere(mask)
    for pixel in pixels:
        mates = pixels[(pixels // steps == pixel // steps).all(axis=1)]
        nearest = np.square(mates % steps - (steps - 1) / 2).sum(axis=1).argmin()
        expected[tuple(pixel)] = full.values[tuple(mates[nearest])]
    np.testing.assert_array_equal(strided, expected)


def test_chosen_pixels_get_the_values_that_they_have_among_all():
    image, at = texture((6, 8, 9)), np.zeros((6, 8, 9), bool)
    at[2] = True
    full, part = (maps_of(image, features="glcm_Id", at=each)["glcm_Id"] for each in (None, at))
    np.testing.assert_array_equal(part, full.where(at))


@pytest.mark.parametrize("convention", ["pyradiomics", "ibsi"])
@pytest.mark.parametrize("size", [0.5, 1, 3])
def test_resampled_and_filtered_maps_lie_on_the_grid_of_the_image(convention, size):
    y, x = np.indices((60, 70)) * 1.0
    ramp, mask = 10 * y + x, (abs(y - 35) < 14) & (abs(x - 40) < 17)
    maps = maps_of(
        ramp,
        mask=mask,
        resample=size,
        convention=convention,
        interpolation="linear",
        filters=[{"use": "mean", "size": 3}],
        features="*firstorder_Mean",
    )
    core = ndimage.binary_erosion(mask, iterations=7)
    assert len(maps) == 2
    for each in maps.values():
        # The nearest new pixel is at most half a pixel away, and on no side by preference.
        assert abs(each - ramp).values[core].max() <= (11 * size / 2 + 1e-6) * (size != 1) + 1e-6
        assert abs((each - ramp).values[core].mean()) < 3 and np.isnan(each.values[~mask]).all()


def test_pixels_that_are_not_finite_or_are_resegmented_away_are_outside():
    image = texture((8, 9)).astype(float)
    kept = (image < 1100) & ragged(image.shape)
    expected = maps_of(image, mask=kept).to_dataset()
    gaps = np.where(kept, image, np.resize([np.nan, np.inf, -np.inf], image.shape))
    assert maps_of(gaps).to_dataset().equals(expected)
    assert maps_of(np.ma.array(image, mask=~kept)).to_dataset().equals(expected)
    narrowed = maps_of(image, mask=ragged(image.shape), resegment_range=(0, 1099))
    assert narrowed.to_dataset().equals(expected)


def test_a_repaired_hot_pixel_leaves_the_grey_levels_and_stays_in_the_intensities():
    image = texture((20, 20))
    hot = image.copy()
    hot[10, 10] = 30000
    names = ["glcm_Contrast", "firstorder_Maximum"]
    clean, mended = (
        maps_of(image, features=names),
        maps_of(hot, features=names, repair_stray_pixels=True),
    )
    assert mended["firstorder_Maximum"][10, 10] == 30000
    np.testing.assert_array_equal(mended["glcm_Contrast"][:8], clean["glcm_Contrast"][:8])


def test_a_few_features_run_only_their_kernels_and_filters(monkeypatch):
    for unwanted in ("map_runs", "map_zones", "map_dependences", "map_tones", "map_intensities"):
        monkeypatch.delattr(standard, unwanted)
    monkeypatch.delattr(filters, "wavelet_bands")
    names = ["glcm_Contrast", "log-sigma-1-0-mm-3D_glcm_Id"]
    maps = maps_of(texture((8, 9)), features=names, wavelet="haar", log_sigma=[1, 2])
    assert list(maps) == names and all(each.notnull().all() for each in maps.values())


@pytest.mark.parametrize("kind", ["u1", ">i2", "f4"])
def test_a_label_anywhere_in_a_large_mask_is_the_region_and_a_second_is_refused(kind):
    image, mask = texture((400, 400)).astype(np.longdouble), np.zeros((400, 400), kind)
    mask[-2:, :3], image[0, 0] = 7, np.nan
    found = maps_of(image, mask=mask, features="firstorder_Maximum")["firstorder_Maximum"].values
    assert np.array_equal(np.isfinite(found), mask > 0) and found[-1, 1] == image[-2:, :3].max()
    mask[0, 1] = 2
    with pytest.raises(fusion.InputError, match="values: 2, 7"):
        maps_of(image, mask=mask)


@pytest.mark.parametrize(
    ("kind", "label", "gaps", "most_bytes"),
    [("u1", 1, None, 0), ("?", 1, 0, 0), ("?", 1, 1, 1), ("i4", 3, 0, 1), ("f8", 255, None, 1)],
)
def test_memory_beyond_the_maps_is_fixed_but_for_a_mask_that_must_be_made(
    kind, label, gaps, most_bytes
):
    """`gaps` is the slice of NaN. The mask holds all but the first."""

    def beyond_output(side):
        image = np.random.default_rng(0).random((side,) * 3, np.float32)
        mask = np.full(image.shape, label, kind)
        mask[0] = 0
        if gaps is not None:
            image[gaps] = np.nan
        tracemalloc.start()
        maps = maps_of(image, mask=mask, features="firstorder_Entropy")
        kept, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert kept < 1.1 * maps["firstorder_Entropy"].nbytes + 2**17
        return peak - kept - most_bytes * image.size

    maps_of(np.eye(3, dtype=np.float32), features="firstorder_Entropy")
    # A single byte for each voxel would add 2 MB.
    assert beyond_output(128) < beyond_output(48) + 2**19
