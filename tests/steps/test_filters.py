"""The filters against SciPy, PyRadiomics and their definitions, and as steps of a study."""

from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
import pywt
import SimpleITK
from scipy import ndimage, signal
from typer.testing import CliRunner

import fusion
from fusion import InputError, Region
from fusion.cli.app import app
from fusion_plugins.extractors.radiomics import Radiomics
from fusion_plugins.steps.filters.convolution import Taps, convolve

MODES = {"mirror": "reflect", "nearest": "nearest", "periodic": "wrap", "zero": "constant"}
NUMPY_MODES = {"mirror": "symmetric", "nearest": "edge", "periodic": "wrap", "zero": "constant"}
SHAPES = [(23, 30), (7, 12, 17), (1, 2, 3), (3, 9, 1)]
TURNED = {"rotation_invariant": True}
CONVOLUTIONAL = [
    {"use": "mean", "size": 7},
    {"use": "laplacian_of_gaussian", "sigma": 1.2},
    {"use": "laws", "energy": 2, **TURNED},
    {"use": "gabor", "sigma": 1.2, "wavelength": 4, "orientations": 3, "orthogonal_planes": True},
    {"use": "wavelet", "wavelet": "db2", "level": 2},
    {"use": "wavelet", "wavelet": "db2", "level": 2, **TURNED},
    {"use": "simoncelli"},
    {"use": "riesz", "sigma": 1.5},
]
SIMPLE = {
    "square": "Square",
    "square_root": "SquareRoot",
    "logarithm": "Logarithm",
    "exponential": "Exponential",
    "gradient": "Gradient",
    "lbp": "LBP2D",
}


def noise(shape, dtype=float):
    return np.random.default_rng(sum(shape)).normal(40, 90, shape).astype(dtype)


def responses(pixels, use, spacing=None, **settings):
    """Return what a step makes of a whole image."""
    dims = "zyx"[-pixels.ndim :]
    image = fusion.as_image(pixels, dims, spacing=spacing and dict(zip(dims, spacing, strict=True)))
    step = fusion.create(fusion.Step, use, keep_original=True, **settings)
    _, *added = step.apply(fusion.Sample("a", {"ct": image})).images.values()
    return [each.values for each in added]


def filtered(pixels, use, spacing=None, **settings):
    (only,) = responses(pixels, use, spacing, **settings)
    return only


def assert_close(found, expected, share=1e-12):
    np.testing.assert_allclose(found, expected, rtol=0, atol=share * max(abs(expected).max(), 1))


def over_turns(function, pixels):
    """Apply a function to each right-angle turn of the image, and turn the result back."""
    axes = range(pixels.ndim)
    for order, signs in product(permutations(axes), product((1, -1), repeat=pixels.ndim)):
        if np.linalg.det(np.eye(pixels.ndim)[list(order)] * signs) > 0:
            flips = tuple(slice(None, None, sign) for sign in signs)
            yield function(pixels.transpose(order)[flips])[flips].transpose(np.argsort(order))


@pytest.mark.parametrize("padding", MODES)
@pytest.mark.parametrize("shape", SHAPES)
def test_mean_and_laplacian_equal_scipy(shape, padding):
    pixels, mode = noise(shape), MODES[padding]
    mean = filtered(pixels, "mean", size=7, padding=padding)
    assert_close(mean, ndimage.uniform_filter(pixels, 7, mode=mode))
    by_slice = filtered(pixels, "mean", padding=padding, by_slice=True)
    assert_close(by_slice, ndimage.uniform_filter(pixels, 5, mode=mode, axes=(-2, -1)))
    spacing = (2,) * len(shape)
    laplacian = filtered(pixels, "laplacian_of_gaussian", spacing, sigma=3.4, padding=padding)
    assert_close(laplacian, ndimage.gaussian_laplace(pixels, 1.7, mode=mode))


@pytest.mark.parametrize("sigma", [0.001, 0.3, 0.45])
def test_laplacian_is_exact_for_a_parabola_on_coarse_and_unequal_pixels(sigma):
    spacing = (3, 0.5, 0.7)
    z, y, x = np.indices((9, 15, 15)) * np.reshape(spacing, (3, 1, 1, 1))
    found = filtered(1000 + z**2 + 2 * y**2 - x**2, "laplacian_of_gaussian", spacing, sigma=sigma)
    assert_close(found[2:-2, 5:-5, 5:-5], np.array((2 + 4 - 2) * 0.5**2), 1e-9)


@pytest.mark.parametrize("padding", MODES)
@pytest.mark.parametrize("band", ["LH", "HH", "LLH", "HLH", "HHH"])
def test_wavelets_equal_scipy_on_turned_images(band, padding):
    bank, pixels = pywt.Wavelet("db2"), noise((6, 11, 14)[-len(band) :])

    def plain(image, level):
        for done, axis in product(range(level), range(image.ndim)):
            weights = bank.dec_hi if done == level - 1 and band[axis] == "H" else bank.dec_lo
            spread = np.kron(weights, np.eye(2**done)[0])
            image = ndimage.convolve1d(image, spread, -1 - axis, mode=MODES[padding])
        return image

    for level in (1, 3):
        settings = {"wavelet": "db2", "band": band, "level": level, "padding": padding}
        assert_close(filtered(pixels, "wavelet", **settings), plain(pixels, level))
        turns = list(over_turns(lambda image, level=level: plain(image, level), pixels))
        for pooling in ("mean", "max"):
            found = filtered(pixels, "wavelet", **settings, **TURNED, pooling=pooling)
            assert_close(found, getattr(np, pooling)(turns, axis=0))


@pytest.mark.parametrize("kernels", ["E3W5", "L5E5", "E5E5", "E3W5E5", "S3L3R5", "E5L5S5"])
def test_invariant_laws_is_the_largest_response_of_the_turned_image(kernels):
    pixels = noise((6, 11, 14)[-len(kernels) // 2 :])
    turns = over_turns(lambda image: filtered(image, "laws", kernels=kernels), pixels)
    assert_close(filtered(pixels, "laws", kernels=kernels, **TURNED), np.max(list(turns), axis=0))


@pytest.mark.parametrize("padding", MODES)
@pytest.mark.parametrize("shape", [(23, 40), (41, 24), (2, 3), (171, 175)])
def test_gabor_equals_a_plain_convolution(shape, padding):
    pixels, spacing = noise(shape), (0.8, 0.5)
    y, x = (np.indices((81, 81)) - 40) * np.reshape(spacing, (2, 1, 1))
    padded, moduli = np.pad(pixels, 40, NUMPY_MODES[padding]), []
    for angle in np.radians([20, 80, 140]):
        turned = (x + 1j * y) * np.exp(-1j * angle)
        envelope = -(turned.real**2 + (0.7 * turned.imag) ** 2) / (2 * 2**2)
        kernel = np.exp(envelope + 2j * np.pi * turned.real / 5)
        moduli.append(abs(signal.fftconvolve(padded, kernel, "valid")))
    settings = {"sigma": 2, "wavelength": 5, "gamma": 0.7, "angle": 20, "padding": padding}
    assert_close(filtered(pixels, "gabor", spacing, **settings), moduli[0], 2e-5)
    largest = filtered(pixels, "gabor", spacing, **settings, orientations=3, pooling="max")
    assert_close(largest, np.max(moduli, axis=0), 2e-5)


@pytest.mark.parametrize("level", [1, 2])
@pytest.mark.parametrize("shape", [(23, 30), (16, 21), (8, 12, 17), (13, 26, 22), (1, 31, 14)])
def test_simoncelli_equals_its_definition(shape, level):
    pixels = noise(shape)
    axes = [np.fft.ifftshift(np.linspace(-1, 1, n)) * (n > 1) for n in shape]
    radius = 2**level * np.linalg.norm(np.meshgrid(*axes, indexing="ij"), axis=0)
    band = np.cos(np.pi / 2 * np.log2(radius.clip(0.5, 2)))
    expected = np.fft.ifftn(np.fft.fftn(pixels - pixels.mean()) * band).real
    assert_close(filtered(pixels, "simoncelli", level=level), expected, 1e-5)
    assert_close(filtered(pixels.astype("f4"), "simoncelli", level=level), expected, 1e-5)


def test_riesz_of_a_wave_follows_its_physical_direction():
    y, x = np.indices((24, 31))
    phase = 2 * np.pi * (3 * y / 24 + 2 * x / 31)
    along_y, along_x = np.array([3 / (24 * 2), 2 / 31]) / np.hypot(3 / (24 * 2), 2 / 31)
    first_x, first_y = responses(7 + np.cos(phase), "riesz", (2, 1))
    assert_close(first_x, along_x * np.sin(phase), 1e-6)
    assert_close(first_y, along_y * np.sin(phase), 1e-6)
    mixed = filtered(np.cos(phase), "riesz", (2, 1), order=[1, 1])
    assert_close(mixed, -np.sqrt(2) * along_x * along_y * np.cos(phase), 1e-6)


@pytest.mark.parametrize("padding", MODES)
def test_second_riesz_derivatives_add_up_to_minus_the_laplacian(padding):
    pixels, settings = noise((20, 22, 27)), {"sigma": 1.5, "padding": padding}
    xx, _, _, yy, _, zz = responses(pixels, "riesz", order=2, **settings)
    laplacian = filtered(pixels, "laplacian_of_gaussian", cutoff=6, **settings)
    assert_close(-(xx + yy + zz), laplacian, 1e-3)


@pytest.mark.parametrize("settings", CONVOLUTIONAL, ids=lambda each: each["use"])
def test_a_flat_image_gets_no_texture(settings):
    for response in responses(np.full((9, 14, 19), 1033.7, "f4"), **settings):
        assert np.ptp(response) == 0


@pytest.mark.parametrize("settings", CONVOLUTIONAL, ids=lambda each: each["use"])
def test_by_slice_is_the_2d_filter_of_each_slice(settings):
    pixels = noise((3, 14, 19))
    settings = {name: value for name, value in settings.items() if name != "orthogonal_planes"}
    alone = np.stack([responses(plane, **settings) for plane in pixels], axis=1)
    assert_close(np.array(responses(pixels, **settings, by_slice=True)), alone)


@pytest.mark.parametrize(
    "settings",
    [
        *({**each, "padding": padding} for each in CONVOLUTIONAL for padding in MODES),
        *({"use": name} for name in SIMPLE),
    ],
    ids=lambda each: f"{each['use']}-{each.get('padding')}",
)
def test_a_region_gets_the_values_of_the_whole_image(settings):
    """The region touches one edge, nears another, and has a gap beside it."""
    pixels, mask = noise((24, 30, 34), "f4"), np.zeros((24, 30, 34), bool)
    mask[:3, 25:28, 15:19], pixels[1:6, 22:25, 12:20] = True, np.nan
    (chosen,) = Radiomics(filters=settings).chosen_filters()
    regions = chosen.filter_region(Region.of(pixels, mask))
    for region, whole in zip(regions, responses(pixels, **settings), strict=True):
        assert np.array_equal(np.isnan(whole), np.isnan(pixels))
        assert_close(region.values, whole[mask], 1e-5 if settings["use"] == "gabor" else 0)


@pytest.mark.parametrize("dtype", ["f8", ">i2", "?"])
@pytest.mark.parametrize("use", [*dict.fromkeys(each["use"] for each in CONVOLUTIONAL), *SIMPLE])
def test_read_only_pixels_of_any_type(use, dtype):
    pixels = noise((5, 7, 11), dtype)
    pixels.setflags(write=False)
    assert_close(np.array(responses(pixels, use)), np.array(responses(pixels * 1.0, use)), 1e-4)


@pytest.mark.parametrize("padding", ["mirror", "periodic"])
@pytest.mark.parametrize("convention", ["pyradiomics", "ibsi"])
def test_resampling_keeps_all_that_a_filter_reads(convention, padding):
    pixels, mask = noise((40, 44)), np.zeros((40, 44), bool)
    mask[2:12, 18:27] = True
    filters = [{"use": "mean", "size": 21, "padding": padding}, "laplacian_of_gaussian"]
    settings = {"resample": 0.7, "convention": convention, "normalise": 10, "filters": filters}
    near, whole = (
        fusion.extract([pixels], "radiomics", masks=[mask], margin=margin, **settings)
        for margin in (0, 99)
    )
    pd.testing.assert_frame_equal(near, whole, rtol=1e-8)


@pytest.mark.parametrize(
    ("shape", "dtype", "resample"), [((12, 14, 16), "i2", ()), ((31, 36), "f8", 1.3)]
)
def test_simple_image_types_equal_pyradiomics(shape, dtype, resample):
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    pixels, mask = noise(shape, dtype), np.zeros(shape, "u1")
    mask[(slice(3, 10),) * len(shape)], pixels.flat[-1] = 1, -900
    spacing = (2.5, 0.8, 0.9)[-len(shape) :]
    pair = [SimpleITK.GetImageFromArray(each) for each in (pixels, mask)]
    for each in pair:
        each.SetSpacing(spacing[::-1])
    sizes = [resample] * len(shape) if resample else None
    library = RadiomicsFeatureExtractor(binCount=16, resampledPixelSpacing=sizes)
    library.enableImageTypes(**{name: {} for name in SIMPLE.values()})
    theirs = {k.removeprefix("original_"): v for k, v in library.execute(*pair).items()}
    extractor = Radiomics(bins=16, resample=resample, filters=list(SIMPLE))
    row = extractor.extract([Region.of(pixels, mask, spacing)])[0]
    assert len(row) == 7 * 93
    for name, value in zip(extractor.features(len(shape)), row, strict=True):
        assert value == pytest.approx(np.real(theirs[name]), rel=1e-6, abs=1e-9), name


def test_a_bin_width_is_used_only_where_it_suits_the_response():
    pixels, filters = noise((20, 24)), ["square", "laws"]
    width, count, own = (
        fusion.extract([pixels], "radiomics", filters=filters, **settings).iloc[0]
        for settings in ({"bin_width": 25}, {}, {"bin_width": 25, "filter_bins": 32})
    )
    assert width["laws-L5E5_glcm_Contrast"] == count["laws-L5E5_glcm_Contrast"]
    assert width["square_glcm_Contrast"] != count["square_glcm_Contrast"]
    assert own["square_glcm_Contrast"] == count["square_glcm_Contrast"]
    assert own["glcm_Contrast"] == width["glcm_Contrast"]
    as_on_ct = fusion.extract([pixels], "radiomics", filters=filters, bin_width=25, bin_origin=-999)
    assert as_on_ct["square_glcm_Contrast"][0] == count["square_glcm_Contrast"]


@pytest.mark.parametrize("all_features", [False, True])
@pytest.mark.parametrize(
    "bins", [{"bin_width": 25, "bin_origin": -1000}, {"intensity_range": (-2000, 2000)}]
)
def test_a_mean_is_binned_like_the_image(bins, all_features):
    pixels, settings = noise((20, 24)), {**bins, "all_features": all_features}
    found = fusion.extract([pixels], "radiomics", filters="mean", **settings).iloc[0]
    smooth = ndimage.uniform_filter(pixels.astype(float), 5)
    expected = fusion.extract([smooth], "radiomics", **settings).iloc[0]
    for name in ("glcm_JointAverage", "gldm_HighGrayLevelEmphasis"):
        assert found[f"mean-5_{name}"] == pytest.approx(expected[name])


def test_filter_bins_reach_the_wavelet_and_the_laplacian_of_pyradiomics():
    pixels, images = noise((20, 24)), {"wavelet": "haar", "log_sigma": 2}
    found = fusion.extract([pixels], "radiomics", bin_width=25, filter_bins=8, **images)
    expected = fusion.extract([pixels], "radiomics", bins=8, **images)
    pd.testing.assert_frame_equal(found.iloc[:, 93:], expected.iloc[:, 93:])


@pytest.mark.parametrize("axes", [2, 3])
def test_the_wavelet_of_an_inner_region_equals_pywavelets(axes):
    pixels, box = noise((20, 24, 26)), np.s_[8:11, 9:14, 7:17]
    (mask := np.zeros(pixels.shape, bool))[box] = True
    row = fusion.extract([pixels], "radiomics", masks=[mask], wavelet="db2", by_slice=axes == 2)
    (bands,) = pywt.swtn(pixels, "db2", 1, axes=range(2, 2 - axes, -1))
    for key, band in bands.items():
        name = key.replace("a", "L").replace("d", "H")
        assert row[f"wavelet-{name}_firstorder_Variance"][0] == pytest.approx(band[box].var())


def test_the_methods_say_which_response_had_which_bins():
    filters = ["mean", "laws", "gradient"]
    extractor = Radiomics(bin_width=25, bin_origin=-1000, wavelet="haar", filters=filters)
    assert extractor.describe_for_methods("ct").endswith(
        "Its filtered images (wavelet) had bins of width 25 over each region's range. "
        "Its filtered images (laws, gradient) had 32 bins over each region's range."
    )


def test_filters_that_add_channels_do_not_filter_each_other():
    sample = fusion.Sample("one", {"ct": fusion.as_image(noise((20, 24)), "yx")})
    for use in ("gradient", "mean", "square"):
        step = fusion.create(fusion.Step, use, keep_original=True)
        sample = step.apply(sample)
    assert list(sample.images) == ["ct", "ct_square", "ct_mean-5", "ct_gradient"]
    alone = fusion.Sample("one", {"ct_gradient": sample.images["ct_gradient"]})
    assert list(step.apply(alone).images) == ["ct_gradient", "ct_gradient_square"]


def test_settings_of_filters_may_be_numbers_of_numpy():
    filters = [{"use": "riesz", "order": np.array([0, 2]), "level": n} for n in np.arange(1, 3)]
    assert Radiomics(filters=filters).filtered_names(2) == [
        f"riesz-02-simoncelli-level-{level}" for level in (1, 2)
    ]


def test_a_riesz_scale_beyond_the_image_lets_no_fine_texture_through():
    assert not np.any(responses(noise((20, 24)), "riesz", sigma=100))


@pytest.mark.parametrize("keep", [False, True])
def test_a_response_of_ct_is_not_binned_as_hounsfield_units(tmp_path, keep):
    pixels = noise((6, 20, 24), "i2")
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(pixels), tmp_path / "a.nii")
    (manifest := tmp_path / "manifest.csv").write_text("subject,label,ct\na,x,a.nii\n")
    step = f"laplacian_of_gaussian:sigma=2,keep_original={str(keep).lower()}"
    out = tmp_path / "out" / "features.csv"
    words = ["extract", manifest, "--modality", "ct=ct", "--step", step, "--jobs", 1, "--out", out]
    result = CliRunner().invoke(app, list(map(str, words)))
    assert result.exit_code == 0, result.output
    row = pd.read_csv(out).iloc[0]
    filters = {"use": "laplacian_of_gaussian", "sigma": 2}
    expected = fusion.extract([pixels], "radiomics", filters=filters).iloc[0]
    found = row[f"ct{'_log-sigma-2' if keep else ''}_firstorder_Entropy"]
    assert found == pytest.approx(expected["log-sigma-2_firstorder_Entropy"], rel=1e-3)
    if keep:
        shares = np.unique(pixels // 25, return_counts=True)[1] / pixels.size
        assert row["ct_firstorder_Entropy"] == pytest.approx(-shares @ np.log2(shares))


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ("tiles", "not a built-in filter"),
        ({"size": 3}, "with `use`"),
        (["mean", {"use": "mean", "size": 5}], "mean-5 comes twice"),
        ({"use": "mean", "size": 4}, "odd size"),
        ({"use": "laws", "kernels": "L5X5"}, "two or three of"),
        ({"use": "laws", "kernels": "L5E5E5"}, "the image has two"),
        ({"use": "wavelet", "band": "LLH", "by_slice": True}, "works by slice"),
        ({"use": "gabor", "wavelength": 1.5}, "Give at least 2"),
        ({"use": "laplacian_of_gaussian", "sigma": 1e6}, "the limit is 512"),
        ({"use": "gabor", "sigma": 0.005}, "sees only one pixel"),
        ({"use": "riesz", "sigma": 1e200}, "the limit is 512"),
        ({"use": "mean", "size": len}, "plain settings"),
        ({"use": "riesz", "order": [0, 0]}, "order above 0"),
        ({"use": "riesz", "sigma": 1, "level": 1}, "not both"),
    ],
)
def test_bad_filters(filters, message):
    with pytest.raises(InputError, match=message):
        fusion.extract([noise((20, 24))], "radiomics", filters=filters)


@pytest.mark.parametrize("padding", MODES)
def test_part_of_a_convolution_equals_that_part_of_scipys(padding):
    rng = np.random.default_rng(0)
    for _ in range(60):
        pixels = rng.normal(size=rng.integers(1, 14, 3))
        axis, weights = rng.integers(3), rng.normal(size=rng.choice([1, 3, 7, 9]))
        start, stop = sorted(rng.choice(pixels.shape[axis] + 1, 2, replace=False).tolist())
        whole = ndimage.convolve1d(pixels, weights, axis, mode=MODES[padding])
        part = convolve(pixels, axis, Taps.of(weights), padding, slice(start, stop))
        np.testing.assert_allclose(part, whole.take(range(start, stop), axis), atol=1e-12)
