"""The 93 standard features against the live PyRadiomics, and against its stored matrices."""

import logging
import tracemalloc
import warnings

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from fusion import InputError, Region
from fusion_plugins.extractors.texture.formulas.spectrum import spectral_radius
from fusion_plugins.extractors.texture.levels.crop import crop, floats
from fusion_plugins.extractors.texture.levels.grid import directions, inside, shifts
from fusion_plugins.extractors.texture.levels.order import sort_whole_numbers
from fusion_plugins.extractors.texture.levels.quantise import bins_by_count, bins_by_width, quantise
from fusion_plugins.extractors.texture.matrices.cooccurrence import cooccurrences
from fusion_plugins.extractors.texture.matrices.neighbours import count_neighbours
from fusion_plugins.extractors.texture.matrices.pairs_and_runs import LONGEST
from fusion_plugins.extractors.texture.matrices.runs import run_lengths
from fusion_plugins.extractors.texture.matrices.zones import (
    count_zones,
    label_zones,
    links,
    ring_for,
)
from fusion_plugins.extractors.texture.standard import NAMES, measure
from tests.extractors.regions import regions

DEFAULTS = {"bins": 32, "bin_width": None, "intensity_range": None, "merged": False}
FAMILIES = ("firstorder", "glcm", "glrlm", "glszm", "gldm", "ngtdm")
ROOTS_OF_NOISE = ("glcm_Imc2", "glcm_MCC")


def ours(region, **options):
    return dict(zip(NAMES, measure([region], **DEFAULTS | options)[0], strict=True))


@pytest.fixture(scope="module")
def theirs():
    classes = pytest.importorskip("radiomics").getFeatureClasses()
    logging.getLogger("radiomics").setLevel(logging.ERROR)

    def features(region, bins=32, bin_width=None, merged=False, by_slice=False, energy_shift=0):
        options = {"binWidth": bin_width} if bin_width else {"binCount": bins}
        options |= {"force2D": by_slice and region.image.ndim == 3, "voxelArrayShift": energy_shift}
        options |= {"weightingNorm": "no_weighting" if merged else None}
        image, mask = map(sitk.GetImageFromArray, (region.image, region.mask.astype("u1")))
        image.SetSpacing(region.spacing[::-1])
        found = {}
        with warnings.catch_warnings(action="ignore"):
            for family in FAMILIES:
                calculator = classes[family](image, mask, **options)
                found |= {f"{family}_{k}": float(v) for k, v in calculator.execute().items()}
                if family == "glcm" and calculator.P_glcm.size:
                    found["glcm_Imc2"] = imc2_of_every_direction(calculator)
        return found

    return features


def imc2_of_every_direction(calculator):
    """PyRadiomics skips a direction whose Imc2 of 0 rounds to the root of a negative number."""
    each, terms = [], calculator.coefficients
    for index in range(calculator.P_glcm.shape[-1]):
        calculator.coefficients = terms | {k: terms[k][..., [index]] for k in ("HXY", "px", "py")}
        each.append(calculator.getImc2FeatureValue().item())
    return np.nan_to_num(each).mean() if np.isfinite(calculator.P_glcm).all() else np.nan


def assert_same(found, expected):
    assert set(found) == set(expected)
    for family, witness in [("glcm", "glcm_Contrast"), ("glrlm", "glrlm_RunPercentage")]:
        if np.isnan(expected[witness]):  # With no matrix at all, a few of theirs are 0 or 1.
            expected |= {name: np.nan for name in NAMES if name.startswith(family)}
    wrong = {
        name: (value, expected[name])
        for name, value in found.items()
        if not np.isclose(value, expected[name], 1e-6, 1e-7 if name in ROOTS_OF_NOISE else 1e-11, 1)
    }
    assert not wrong


def texture(seed):
    """Noise, smooth fields with large zones, and constants, under dense and sparse masks."""
    rng = np.random.default_rng(seed)
    shape = rng.integers([1, 2], 40) if rng.random() < 0.4 else rng.integers([1, 1, 2], [7, 12, 12])
    image = ndimage.gaussian_filter(rng.normal(size=shape), rng.choice([0, 1, 3]))
    image = image / np.abs(image).max() * rng.choice([0, 30, 90], p=[0.1, 0.5, 0.4])
    image = (image + rng.integers(-50, 50)).astype(rng.choice(["f4", "f8", "i2", "i4"]))
    mask = rng.random(shape) < rng.choice([1, 0.9, 0.5, 0.04])
    mask.flat[rng.choice(mask.size, 2, replace=False)] = True
    return Region.of(image, mask, rng.uniform(0.2, 4, len(shape))), {
        "bins": int(rng.choice([2, 3, 8, 32])),
        "bin_width": [None, None, 4.5, 25][rng.integers(4)],
        "merged": rng.random() < 0.5,
        "by_slice": rng.random() < 0.3,
        "energy_shift": rng.choice([0, 1000]),
    }


@pytest.mark.parametrize("seed", range(150))
def test_random_regions_match_pyradiomics(theirs, seed):
    region, options = texture(seed)
    assert_same(ours(region, **options), theirs(region, **options))


def read(folder, image, mask):
    image, mask = sitk.ReadImage(folder / image), sitk.ReadImage(folder / mask)
    return Region.of(*map(sitk.GetArrayFromImage, (image, mask)), image.GetSpacing()[::-1])


@pytest.mark.parametrize("channel", ["ct", "pet", "mr_t1"])
@pytest.mark.parametrize("options", [{}, {"merged": True, "bins": 100}, {"by_slice": True}])
def test_real_tumours_match_pyradiomics(theirs, data, channel, options):
    region = read(data / "sts-pet-ct-mr/STS_002", f"{channel}.nii.gz", f"{channel}_mask.nii.gz")
    assert_same(ours(region, **options), theirs(region, **options))


def test_many_levels_are_counted_in_blocks_and_match_pyradiomics(theirs):
    region = Region.of(np.random.default_rng(0).integers(0, 30, (5, 9, 9)) ** 2)
    for merged in (False, True):
        options = {"bin_width": 1, "merged": merged}
        assert_same(ours(region, **options), theirs(region, **options))


@pytest.mark.parametrize("case", ["brain1", "brain2", "breast1"])
def test_matrices_equal_the_stored_baselines(data, case):
    box = crop(read(data / "pyradiomics", f"{case}_image.nrrd", f"{case}_label.nrrd"))
    grid = quantise(box, bins_by_width(box, 25))
    cells, top, places = grid.cells, grid.levels, inside(grid.cells)
    levels = np.unique(cells[places])
    offsets = directions(3)
    steps = shifts(grid.layout, offsets).copy()

    def stored(family):
        return np.load(data / "pyradiomics/baseline" / f"{case}_{family}.npy")

    def filled(counts):
        return counts[levels][:, counts.any(axis=0).reshape(counts.shape[1], -1).any(axis=1)]

    # PyRadiomics lists the directions in the opposite order.
    pairs = np.concatenate(list(cooccurrences(grid, offsets)))[::-1, levels][:, :, levels].T
    pairs = pairs + pairs.swapaxes(0, 1)
    assert_allclose(pairs / pairs.sum(axis=(0, 1)), stored("glcm"))
    assert_array_equal(filled(run_lengths(grid, offsets)[::-1].transpose(1, 2, 0)), stored("glrlm"))

    alike, margin = np.zeros_like(cells), grid.layout.margin
    counts, differences = count_neighbours(cells, margin, steps, top, alike)
    assert_array_equal(filled(counts), stored("gldm"))
    tones = np.c_[counts.sum(axis=1)[levels], differences[levels], levels]
    assert_allclose(tones, stored("ngtdm"))
    _, *parts = label_zones(cells, margin, steps, alike, links(offsets), ring_for(margin))
    counts, sizes = count_zones(*parts, top, len(places))
    assert_array_equal(filled(counts[:, np.argsort(sizes)]), stored("glszm"))


@pytest.mark.parametrize(("shape", "bins"), [((300, 300), 2), ((40, 40, 40), 9), ((30, 30, 30), 3)])
def test_tangled_zones_equal_scipy_labels(shape, bins):
    image = np.random.default_rng(1).integers(0, bins, shape)
    labels = [ndimage.label(image == level, np.ones([3] * len(shape)))[0] for level in range(bins)]
    sizes = np.concatenate([np.bincount(each.ravel())[1:] for each in labels])
    found = ours(Region.of(image), bins=bins)
    assert found["glszm_ZonePercentage"] == pytest.approx(len(sizes) / image.size, rel=1e-12)
    assert found["glszm_ZoneVariance"] == pytest.approx(sizes.var(), rel=1e-12)


@pytest.mark.parametrize(
    "shape", [(3, 150), (150, 3), (70, 17), (4, 15, 80), (70, 5, 16), (9, 33, 31)]
)
@pytest.mark.parametrize("merged", [False, True])
def test_long_runs_and_rows_of_any_width_match_pyradiomics(theirs, shape, merged):
    """Runs cross blocks of cells."""
    rng = np.random.default_rng(len(shape))
    image = ndimage.gaussian_filter(rng.normal(size=shape), 12)
    image[(slice(2),) * len(shape)] = rng.normal(size=(2,) * len(shape)) * image.std() * 4
    region, options = Region.of(image, rng.random(shape) < 0.998), {"bins": 4, "merged": merged}
    assert_same(ours(region, **options), theirs(region, **options))


@pytest.mark.parametrize("length", [LONGEST - 1, LONGEST, LONGEST + 1, 2 * LONGEST])
@pytest.mark.parametrize("axis", [0, 1])
def test_runs_about_as_long_as_the_tallies_hold_match_pyradiomics(theirs, length, axis):
    image = np.random.default_rng(length).integers(0, 4, (length + 3, 17))
    image[1:-1, 5], image[1, 5], image[-1, 5] = 1, 2, 2
    region = Region.of(np.moveaxis(image, 0, axis))
    assert_same(ours(region, bins=4), theirs(region, bins=4))


@pytest.mark.parametrize("shape", [(130, 131), (9, 45, 47)])
def test_a_large_region_with_holes_matches_pyradiomics(theirs, shape):
    rng = np.random.default_rng(0)
    mask = ndimage.gaussian_filter(rng.normal(size=shape), 3) > -0.02
    mask[0], mask[..., :3] = False, False
    region = Region.of(rng.integers(-40, 300, shape, np.int16), mask)
    assert_same(ours(region), theirs(region))


def test_the_highest_levels_do_not_overflow_a_sum_of_neighbours():
    image = np.full((3, 3, 20), 4095)
    image[0, 0, 0], image[1, 1, 10] = 0, 4000
    box = crop(Region.of(image))
    grid = quantise(box, bins_by_width(box, 1))
    steps, alike = shifts(grid.layout, directions(3)).copy(), np.zeros_like(grid.cells)
    assert count_neighbours(grid.cells, grid.layout.margin, steps, 4096, alike)[1][4001] == 95


@pytest.mark.parametrize(("dtype", "span"), [("i2", 900), ("u1", 2), ("i4", 10**6), ("i8", 2**40)])
def test_whole_numbers_are_put_in_order(dtype, span):
    values = floats((np.random.default_rng(0).integers(0, span, 10**4) - span // 3).astype(dtype))
    expected = np.sort(values)
    sort_whole_numbers(values, expected[0], expected[-1])
    assert_array_equal(values, expected)


def test_runs_in_a_drawn_row():
    box = crop(Region.of([[0, 0, 0, 1, 1, 0, 0]], [[1, 1, 1, 1, 1, 0, 1]]))
    along, back, across = run_lengths(
        quantise(box, bins_by_count(box, 2)), ((0, 0, 1), (0, 0, -1), (0, 1, 0))
    )[:, 1:, 1:4].tolist()
    assert along == back == [[1, 0, 1], [0, 1, 0]]
    assert across == [[4, 0, 0], [2, 0, 0]]


@given(st.integers(1, 70), st.integers(0, 99), st.sampled_from([1, 0.05]))
def test_spectral_radius_equals_lapack(side, seed, density):
    rng = np.random.default_rng(seed)
    matrix = rng.uniform(-1, 1, (side, side)) * (rng.random((side, side)) < density)
    matrix = (matrix + matrix.T) / (2 * side)
    expected = np.abs(np.linalg.eigvalsh(matrix)).max()
    assert spectral_radius(matrix) == pytest.approx(expected, abs=1e-11)


def test_one_pixel_is_nan_only_where_undefined():
    found = ours(Region.of([[7.0]]))
    undefined = ("glcm", "glrlm", "ngtdm", "firstorder_Skewness", "firstorder_Kurtosis")
    assert all(np.isnan(found[name]) == name.startswith(undefined) for name in NAMES)
    assert (found["firstorder_Energy"], found["glszm_ZonePercentage"]) == (49, 1)


def test_a_flat_patch_passes_but_a_width_on_the_wrong_scale_stops(theirs):
    noise = np.random.default_rng(0).random((16, 16))
    for flat in (Region.of(101 + noise), Region.of((20 * noise).astype("i2"))):
        assert_same(ours(flat, bin_width=25), theirs(flat, bin_width=25))
    with pytest.raises(InputError, match="one grey level"):
        ours(Region.of(noise), bin_width=25)


@given(st.lists(regions(ndims=[3]), min_size=2, max_size=5), st.booleans())
def test_rows_depend_on_neither_batch_nor_type_and_input_stays(batch, merged):
    before = [region.image.copy() for region in batch]
    options = DEFAULTS | {"merged": merged, "intensity_range": (-20.5, 40)}
    alone = [measure([Region.of(r.image.astype("f8"), r.mask)], **options)[0] for r in batch]
    assert_allclose(measure(batch, **options), alone, rtol=1e-9, atol=1e-12)
    for region, image in zip(batch, before, strict=True):
        assert_array_equal(region.image, image)


def test_a_long_list_is_measured_in_parts():
    batch = [Region.of(image) for image in np.random.default_rng(0).random((5, 400, 400))]
    assert_array_equal(measure(batch, **DEFAULTS), [measure([r], **DEFAULTS)[0] for r in batch])


@pytest.mark.parametrize("dtype", ["i2", "i8", "f4", "f8"])
def test_memory_stays_under_four_float32_volumes(dtype):
    region = Region.of(np.random.default_rng(0).integers(0, 999, (40, 128, 128)).astype(dtype))
    measure([region], **DEFAULTS)
    tracemalloc.start()
    try:
        measure([region], **DEFAULTS)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak + region.mask.nbytes < 4 * 4 * region.image.size
