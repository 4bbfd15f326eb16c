"""Resampling, resegmentation, normalisation and filters, against the live PyRadiomics."""

import numpy as np
import pytest
import SimpleITK
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from radiomics import imageoperations
from radiomics.featureextractor import RadiomicsFeatureExtractor
from scipy.ndimage import map_coordinates

import fusion
from fusion import InputError, Region
from fusion.testing import check_named
from fusion_plugins.extractors.preprocessing import filters
from fusion_plugins.extractors.preprocessing.intensities import normalise
from fusion_plugins.extractors.radiomics import Radiomics

INTERPOLATORS = {"spline": "sitkBSpline", "linear": "sitkLinear", "nearest": "sitkNearestNeighbor"}
EVERYTHING = {"resample": 1.5, "normalise": 100, "resegment_sigma": 2, "log_sigma": 1.5}


@st.composite
def scans(draw):
    """A ragged box somewhere in an image, with anisotropic pixels."""
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    ndim = draw(st.sampled_from([2, 3]))
    shape = rng.integers(6, 60 if ndim == 2 else 24, ndim)
    image = rng.normal(40, 90, shape).astype(draw(st.sampled_from(["f8", "f4", "i2", "i4"])))
    start = rng.integers(0, shape - 4)
    box = tuple(map(slice, start, start + rng.integers(4, 10, ndim)))
    mask = np.zeros(shape, bool)
    mask[box] = rng.random(mask[box].shape) < 0.85
    if ndim == 3 and draw(st.booleans()):
        mask[start[0] + 1 :] = False
    return Region.of(image, mask, rng.choice([0.7, 0.977, 1, 1.25, 2], ndim))


def itk(region):
    pair = [SimpleITK.GetImageFromArray(x) for x in (region.image, region.mask.astype("u1"))]
    for each in pair:
        each.SetSpacing(region.spacing[::-1])
    return pair


def array(image):
    return SimpleITK.GetArrayFromImage(image)


def ball(shape=(14, 20, 22)):
    image = np.random.default_rng(0).normal(100, 20, shape)
    places = np.indices(shape).T - np.array(shape) // 2
    return image, (np.linalg.norm(places, axis=-1) < 5).T


@given(scans(), st.sampled_from(list(INTERPOLATORS)), st.data())
def test_resampling(region, interpolation, data):
    sizes = [data.draw(st.sampled_from([1, 0, 0.6, 2])) for _ in region.spacing]
    margin = data.draw(st.sampled_from([5, 0, 10]))
    image, mask = imageoperations.resampleImage(
        *itk(region),
        resampledPixelSpacing=sizes[::-1],
        interpolator=INTERPOLATORS[interpolation],
        padDistance=margin,
    )
    assume(array(mask).any())
    ours = Radiomics(resample=sizes, interpolation=interpolation, margin=margin).prepared(region)
    assert ours.spacing == pytest.approx(image.GetSpacing()[::-1])
    np.testing.assert_array_equal(ours.mask, array(mask))
    np.testing.assert_allclose(ours.image, array(image), rtol=1e-9, atol=1e-9)


@given(scans())
def test_normalisation_and_resegmentation(region):
    image, mask = itk(region)
    theirs = imageoperations.normalizeImage(image, normalizeScale=100)
    np.testing.assert_allclose(normalise(region, 100).image, array(theirs), rtol=1e-9, atol=1e-9)
    for ours, limits, mode in [
        ({"resegment_range": [-40, 150]}, [-40, 150], "absolute"),
        ({"resegment_range": [0, np.inf]}, [0], "absolute"),
        ({"resegment_sigma": 1.5}, [-1.5, 1.5], "sigma"),
    ]:
        kept = imageoperations.resegmentMask(image, mask, resegmentRange=limits, resegmentMode=mode)
        np.testing.assert_array_equal(Radiomics(**ours).prepared(region).mask, array(kept))


@given(scans(), st.sampled_from(["coif1", "haar", "db3", "bior1.3"]), st.booleans())
def test_wavelets(region, wavelet, by_slice):
    by_slice &= region.image.ndim == 3
    axes = region.image.ndim - by_slice
    theirs = list(imageoperations.getWaveletImage(*itk(region), wavelet=wavelet, force2D=by_slice))
    assert filters.wavelet_names(axes) == [name for _, name, _ in theirs]
    for band, (image, _, _) in zip(
        filters.wavelet_bands(region, wavelet, axes), theirs, strict=True
    ):
        np.testing.assert_allclose(band.values, array(image)[region.mask], rtol=1e-9, atol=1e-9)


@given(scans(), st.sampled_from([1.0, 2.5, 9.0]))
def test_laplacian_of_gaussian(region, sigma):
    theirs = list(imageoperations.getLoGImage(*itk(region), sigma=[sigma]))
    ours = filters.laplacian_of_gaussian(region, sigma)
    assert (ours is None) == (not theirs)
    for image, name, _ in theirs:
        assert filters.log_name(sigma) == name
        np.testing.assert_array_equal(ours.values, array(image)[region.mask])
        whole = filters.laplacian_of_gaussian(Region.of(region.image, None, region.spacing), sigma)
        np.testing.assert_array_equal(whole.image, array(image))


@settings(max_examples=6)
@given(scans())
def test_every_column_of_a_whole_protocol(region):
    library = RadiomicsFeatureExtractor(
        binCount=16,
        normalize=True,
        normalizeScale=100,
        resampledPixelSpacing=[0.8] * region.image.ndim,
        resegmentRange=[-2, 2],
        resegmentMode="sigma",
        additionalInfo=False,
    )
    library.enableImageTypes(LoG={"sigma": [1.5]}, Wavelet={})
    for family in ("shape", "shape2D"):
        library.enableFeatureClassByName(family, False)
    theirs = {k.removeprefix("original_"): v for k, v in library.execute(*itk(region)).items()}
    extractor = Radiomics(**{**EVERYTHING, "resample": 0.8}, wavelet="coif1", bins=16)
    names = extractor.features(region.image.ndim)
    assert sorted(theirs) == sorted(names)
    ours = dict(zip(names, extractor.extract([region])[0], strict=True))
    # PyRadiomics sums the intensities of a float32 image, such as the Laplacian, in float32.
    single = [name for name in names if name.startswith("log") and "firstorder" in name]
    for name in names:
        slack = 1e-5 if name in single else 1e-9
        assert ours[name] == pytest.approx(np.real(theirs[name]), rel=1e-6, abs=slack), name


@pytest.mark.parametrize(
    "chosen", [{"resample": 0.8}, {"log_sigma": 1}, {"wavelet": "coif1"}, {"normalise": 1}]
)
def test_nan_pixels_do_not_spread(chosen):
    image, mask = ball()
    far, near = image.copy(), image.copy()
    far[0, 0, 0] = np.nan
    near[~mask], near[7, 10, 11] = np.nan, np.inf
    table = fusion.extract([image, far, near], "radiomics", masks=[mask] * 3, **chosen)
    assert table.notna().all(axis=None)
    np.testing.assert_allclose(table.iloc[1], table.iloc[0], rtol=1e-2, atol=1e-3)
    pixels = table["firstorder_Energy"] / table["firstorder_RootMeanSquared"] ** 2
    assert 0 < round(pixels[0] - pixels[2]) <= 8


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8"])
@pytest.mark.parametrize("size", [0.7, 1, 2])
@pytest.mark.parametrize("is_flat", [False, True])
def test_splines_in_a_large_image_equal_pyradiomics(dtype, size, is_flat):
    """Far pixels are not read, splines overshoot the type, and a flat area lies on a step."""
    pixels = np.random.default_rng(0).integers(0, 256, (7, 90, 110)).astype(dtype)
    pixels[:, :, 30:] = 100 if is_flat else pixels[:, :, 30:]
    mask = np.zeros(pixels.shape, bool)
    mask[1:, 2:9, 52:61] = True
    region = Region.of(pixels, mask, (3, 1, 1))
    theirs = imageoperations.resampleImage(
        *itk(region), resampledPixelSpacing=[size] * 3, padDistance=5
    )
    ours = Radiomics(resample=size).prepared(region)
    np.testing.assert_array_equal(ours.mask, array(theirs[1]))
    np.testing.assert_allclose(ours.image, array(theirs[0]), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("dtype", ["i2", "f8"])
def test_a_spline_along_an_axis_of_two_pixels_mirrors_it_as_scipy_does(dtype):
    """ITK reads beyond such an image. The flat part lies on a step between whole numbers."""
    pixels = np.random.default_rng(0).integers(0, 999, (2, 30)).astype(dtype)
    pixels[:, 15:] = 100
    ours = Radiomics(resample=[1, 0]).prepared(Region.of(pixels, spacing=(4, 1))).image
    places = np.meshgrid((np.arange(8) - 1.5) / 4, np.arange(30), indexing="ij")
    expected = map_coordinates(pixels.astype(float), places, mode="mirror")
    np.testing.assert_allclose(ours, expected.round(6).astype(dtype), atol=1e-5)


def test_ibsi_resampling_keeps_the_centre_and_rounds():
    ramp = Region.of(np.tile(np.array([0, 7, 14, 21, 28], "i2"), (2, 1)))
    linear = {"resample": [0, 1.5], "interpolation": "linear"}
    # Four pixels at -0.25, 1.25, 2.75 and 4.25; PyRadiomics' lie at 0.25, 1.75, 3.25 and outside.
    for rounded, expected in [(False, [0, 8.75, 19.25, 28]), (True, [0, 9, 19, 28])]:
        ibsi = Radiomics(**linear, convention="ibsi", rounded=rounded)
        assert ibsi.prepared(ramp).values[:4].tolist() == expected
    assert Radiomics(**linear).prepared(ramp).values[:3].tolist() == [1, 12, 22]


def test_what_cannot_be_measured_is_nan():
    image, mask = ball()
    for chosen in ({"resegment_range": [900, 999], "resegment_sigma": 3}, {"resample": 500}):
        assert fusion.extract([image], "radiomics", masks=[mask], **chosen).isna().all(axis=None)
    row = fusion.extract([image[:3]], "radiomics", log_sigma=1).iloc[0]
    assert row.isna().tolist() == [False] * 93 + [True] * 93


def test_a_fixed_range_leaves_filtered_images_their_own():
    image, _ = ball((20, 20))
    own, fixed = (
        fusion.extract([image], "radiomics", wavelet="haar", intensity_range=limits).iloc[0]
        for limits in (None, [0, 1000])
    )
    assert fixed["glcm_Contrast"] < own["glcm_Contrast"] / 10
    assert fixed["wavelet-HH_glcm_Contrast"] == own["wavelet-HH_glcm_Contrast"]


def test_tags():
    tags = Radiomics().tags
    assert tags("glcm_Contrast") == {"family": "glcm", "filter": "original"}
    assert tags("wavelet-LH_ngtdm_Contrast") == {"family": "ngtdm", "filter": "wavelet-LH"}


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({"resample": 1e-3}, "the limit is 4,294,967,296"),
        ({"resample": 1e-320, "convention": "ibsi"}, "the limit is"),
        ({"resample": [1, 1]}, "one for each axis"),
        ({"resample": -1}, "greater than or equal to 0"),
        ({"bins": 8, "bin_width": 5}, "not both"),
        ({"wavelet": "morl"}, "discrete wavelet"),
        ({"log_sigma": [1, 1.0]}, "only once"),
        ({"resegment_range": [5, 1]}, "low not above high"),
    ],
)
def test_bad_settings(chosen, message):
    with pytest.raises(InputError, match=message):
        fusion.extract([ball()[0]], "radiomics", **chosen)


@pytest.mark.parametrize(
    ("name", "chosen"),
    [
        ("radiomics", {**EVERYTHING, "wavelet": "haar"}),
        ("radiomics", {"resample": 1.5, "convention": "ibsi"}),
        ("radiomics", {"resegment_sigma": 2}),
        ("shape", {"resample": 1.5}),
    ],
)
def test_contract(name, chosen):
    check_named("extractor", name, **chosen)
