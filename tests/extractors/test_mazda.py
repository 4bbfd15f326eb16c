import doctest
from collections import Counter
from itertools import groupby

import numpy as np
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from skimage.feature import graycomatrix, graycoprops

import fusion
from fusion_plugins.extractors.mazda import extractor as mazda
from tests.extractors.regions import grey_levels, regions

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # The references divide 0 by 0.


def measure(region, **settings):
    return fusion.extract([region.image], "mazda", masks=[region.mask], **settings).loc[0]


def slices(values, mask):
    """(z, y, x) floats cut to the mask's box, and NaN outside the mask."""
    box = tuple(slice(axis.min(), axis.max() + 1) for axis in np.nonzero(mask))
    return np.array(np.where(mask, values.astype(float), np.nan)[box], ndmin=3)


def moments(values):
    values = np.asarray(values, float)
    if np.ptp(values) == 0:
        return [values[0], 0, np.nan, np.nan]
    return [values.mean(), values.var(), stats.skew(values), stats.kurtosis(values)]


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-9)


def check_histogram(region, row):
    percentiles = np.percentile(
        region.values.astype(float), [1, 10, 50, 90, 99], method="inverted_cdf"
    )
    assert_close(row["Mean":"Perc.99%"], [*moments(region.values), *percentiles])


def check_gradient(region, row, levels):
    grey = slices(grey_levels(region, levels), region.mask)
    dy, dx = grey[:, 2:, 1:-1] - grey[:, :-2, 1:-1], grey[:, 1:-1, 2:] - grey[:, 1:-1, :-2]
    lengths = np.sqrt(dx**2 + dy**2) + 0 * grey[:, 1:-1, 1:-1]
    lengths = lengths[np.isfinite(lengths)]
    expected = [*moments(lengths), (lengths > 0).mean()] if len(lengths) else [np.nan] * 5
    assert_close(row["GrMean":"GrNonZeros"], expected)


def check_runs(region, row, levels):
    def diagonals(plane):
        return [plane.diagonal(offset) for offset in range(-len(plane), plane.shape[1])]

    walks = {
        "Horzl": list,
        "Vertl": np.transpose,
        "45dgr": lambda plane: diagonals(plane[::-1]),
        "135dr": diagonals,
    }
    planes = np.array(grey_levels(region, levels), ndmin=3)
    for direction, walk in walks.items():
        lines = [line for plane in planes for line in walk(plane)]
        runs = [
            (grey, len(list(run))) for line in lines for grey, run in groupby(line) if grey >= 0
        ]
        greys, lengths = np.transpose(runs)
        expected = {
            "RLNonUni": (np.bincount(lengths) ** 2).sum() / len(runs),
            "GLevNonU": (np.bincount(greys) ** 2).sum() / len(runs),
            "LngREmph": np.mean(lengths**2),
            "ShrtREmp": np.mean(1 / lengths**2),
            "Fraction": len(runs) / region.mask.sum(),
        }
        assert_close(row[[f"{direction}_{name}" for name in expected]], list(expected.values()))


def check_cooccurrence(region, row, levels):
    planes = np.array(grey_levels(region, levels) + 1, np.uint8, ndmin=3)
    i, j = np.indices((levels, levels)) + 1
    for x, y in np.multiply.outer(range(1, 6), [(1, 0), (0, 1), (1, 1), (1, -1)]).reshape(-1, 2):
        offset = [np.hypot(x, y)], [np.arctan2(y, x)]
        counts = sum(graycomatrix(plane, *offset, levels + 1, symmetric=True) for plane in planes)
        counts, found = counts[1:, 1:], row.filter(like=f"S({x},{y})")
        if not counts.any():
            assert found.isna().sum() == 11
            continue
        p = counts[:, :, 0, 0] / counts.sum()
        sums, gaps = (np.bincount(key.ravel(), p.ravel()) for key in (i + j, abs(i - j)))
        sum_mean, gap_mean = (p * (i + j)).sum(), (p * abs(i - j)).sum()
        asm, contrast, correlation, variance, homogeneity, entropy = (
            graycoprops(counts, name).item()
            for name in ("ASM", "contrast", "correlation", "variance", "homogeneity", "entropy")
        )
        expected = {
            "AngScMom": asm,
            "Contrast": contrast,
            "Correlat": correlation if variance else np.nan,
            "SumOfSqs": variance,
            "InvDfMom": homogeneity,
            "SumAverg": sum_mean,
            "SumVarnc": (p * (i + j - sum_mean) ** 2).sum(),
            "SumEntrp": stats.entropy(sums, base=2),
            "Entropy": entropy / np.log(2),
            "DifVarnc": (p * (abs(i - j) - gap_mean) ** 2).sum(),
            "DifEntrp": stats.entropy(gaps, base=2),
        }
        assert_close(found[[f"S({x},{y}){name}" for name in expected]], list(expected.values()))


def check_autoregression(region, row):
    centred = slices(region.image, region.mask) - region.values.astype(float).mean()
    above, here = centred[:, :-1], centred[:, 1:]
    terms = here[..., :-2], above[..., :-2], above[..., 1:-1], above[..., 2:], here[..., 1:-1]
    table = np.stack(terms, axis=-1).reshape(-1, 5)
    table = table[np.isfinite(table).all(axis=1)]
    weights, residual, *_ = np.linalg.lstsq(table[:, :4], table[:, 4], rcond=1e-7)
    expected = [*weights, residual[0] / len(table)] if len(residual) else [np.nan] * 5
    assert_close(row["Teta1":"Sigma"] ** [1, 1, 1, 1, 2], expected)


def check_wavelet(region, row):
    means = slices(region.image, region.mask)
    for scale in range(1, 7):
        expected = [np.nan] * 4
        means = means[:, : means.shape[1] // 2 * 2, : means.shape[2] // 2 * 2]
        if means.size:
            means, details = pywt.dwt2(means / 2, "haar")
            expected = [np.nanmean(band**2) for band in (means, *details)]
        names = [f"WavEn{band}_s-{scale}" for band in ("LL", "LH", "HL", "HH")]
        assert_close(row[names], expected)


def check_all(region, levels=64, gradient_levels=16):
    row = measure(region, levels=levels, gradient_levels=gradient_levels)
    check_histogram(region, row)
    check_gradient(region, row, gradient_levels)
    check_runs(region, row, levels)
    check_cooccurrence(region, row, levels)
    check_autoregression(region, row)
    check_wavelet(region, row)
    return row


@given(regions(), st.sampled_from([64, 2, 7]), st.sampled_from([16, 3]))
def test_random_regions_agree_with_the_references(region, levels, gradient_levels):
    check_all(region, levels, gradient_levels)


def test_bone_agrees_with_the_references(data):
    paths = sorted((data / "bone-microct" / "slices").glob("*.tif"))[40:43]
    volume = np.array([fusion.read_image(path).values for path in paths])
    assert check_all(fusion.Region.of(volume[0])).notna().all()
    check_all(fusion.Region.of(volume, volume > np.median(volume)))
    patch = check_all(fusion.Region.of(volume[0, 50:100, 50:100]))
    assert list(patch.index[patch.isna()]) == list(patch.filter(like="_s-6").index)


def test_a_simulated_field_gives_back_its_parameters():
    weights, sigma = (0.5, -0.2, 0.35, 0.1), 3
    field = np.random.default_rng(0).normal(0, sigma, (300, 300))
    for y in range(1, 300):
        field[y, 1:-1] += np.correlate(field[y - 1], weights[1:])
        for x in range(1, 299):
            field[y, x] += weights[0] * field[y, x - 1]
    row = measure(fusion.Region.of(field + 1000))
    np.testing.assert_allclose(row["Teta1":"Teta4"], weights, atol=0.015)  # 4 standard errors.
    assert row["Sigma"] == pytest.approx(sigma, rel=0.01)


@pytest.mark.parametrize("image", [np.full((8, 8), 3), np.add.outer(range(8), range(8))])
def test_a_plane_determines_no_autoregressive_weights(image):
    assert measure(fusion.Region.of(image))["Teta1":"Sigma"].isna().all()


def test_a_fixed_range_keeps_the_grey_levels_absolute():
    image = np.tile([100, 108], (4, 2))
    row = measure(fusion.Region.of(image), intensity_range=(0, 256))
    assert row["S(1,0)Contrast"] == 2**2
    assert row["S(1,0)SumAverg"] == 26 + 28


def test_the_families_have_the_published_sizes():
    extractor = fusion.create(fusion.Extractor, "mazda")
    assert Counter(extractor.tags(name)["family"] for name in extractor.features(2)) == {
        "histogram": 9,
        "gradient": 5,
        "run_length": 5 * 4,
        "cooccurrence": 11 * 4 * 5,
        "autoregressive": 5,
        "wavelet": 24,
    }


def test_the_docstring_example():
    assert doctest.testmod(mazda) == (0, 3)
