"""The resampling of one image, against block means, integrals and SimpleITK."""

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from skimage.transform import downscale_local_mean

import fusion
from fusion.cohort.images.pixel_sizes import choose_size, choose_sizes
from fusion.cohort.images.resampling.area_average import axes_of, resample_image, resample_mask

SCALES = st.floats(0.3, 4)


def resampled(pixels, *scales, box=None):
    image = fusion.as_image(pixels, "zyx"[-pixels.ndim :])
    return resample_image(image, axes_of(pixels.shape, scales), box).values


def noise(shape, seed=0):
    return np.random.default_rng(seed).normal(100, 20, shape)


def waves(period, size, length=240):
    """The exact means of a sine wave over pixels of this size."""
    edges = 2 * np.pi * np.arange(0, length + size / 2, size) / period
    return np.tile(-np.diff(np.cos(edges)) / np.diff(edges), (8, 1))


def test_a_whole_number_of_pixels_is_averaged():
    pixels = noise((6, 12, 20))
    expected = downscale_local_mean(pixels, (2, 3, 4))
    np.testing.assert_allclose(resampled(pixels, 2, 3, 4), expected)


@pytest.mark.parametrize("size", [0.4, 0.75, 1.2, 1.5])
def test_other_sizes_give_the_integral_over_each_pixel(size):
    found, expected = resampled(waves(20, size), 1, 2 / size), waves(20, 2)
    errors = np.abs(found - expected)[:, 3:-3]
    # A crest that lies between two old pixels is not raised above them.
    assert np.median(errors) < 0.001 and errors.max() < 0.025


def test_detail_that_is_finer_than_the_new_pixels_does_not_alias():
    fine = waves(period=3.7, size=0.5)
    assert fine[:, ::7].std() > 0.6  # Picking pixels would turn it into a slow wave.
    assert resampled(fine, 1, 7.4)[:, 2:-2].std() < 0.01


@given(SCALES, SCALES, st.sampled_from(["u1", "u2", "i2", "f4", "f8"]))
def test_type_range_and_flat_areas_are_kept(down, across, dtype):
    pixels = noise((40, 60)).clip(30, 200).astype(dtype)
    pixels[:, :20] = 7
    found = resampled(pixels, down, across)
    assert found.dtype == pixels.dtype and pixels.min() <= found.min() <= found.max() <= 200
    assert (found[:, : int(19 / across)] == 7).all()
    assert found.mean() == pytest.approx(pixels.mean(), rel=0.05)


@given(SCALES, SCALES, SCALES)
def test_a_box_has_the_pixels_of_the_whole(slices, down, across):
    pixels = np.random.default_rng(0).poisson(1.5, (12, 30, 30)).astype("u2")
    box = np.s_[1:3, 2:6, 3:40]
    whole = resampled(pixels, slices, down, across)
    np.testing.assert_array_equal(resampled(pixels, slices, down, across, box=box)[box], whole[box])


def test_sparse_photons_are_not_rounded_away():
    counts = np.random.default_rng(0).poisson(0.1, (600, 600)).astype("u2")
    assert resampled(counts, 3, 3).mean() == pytest.approx(counts.mean(), rel=0.05)


def test_whole_numbers_give_one_result_however_they_are_stored():
    units = (noise((30, 30)) * 5 - 500).astype("i2")
    np.testing.assert_array_equal(
        resampled(units, 1.3, 1.3), resampled(units.astype("f8"), 1.3, 1.3)
    )


def test_gaps_keep_their_share_and_do_not_spread():
    pixels = noise((300, 300))
    pixels[np.random.default_rng(1).random(pixels.shape) < 0.2] = np.nan
    pixels[5, 5] = np.inf
    found = resampled(pixels, 1.7, 1.7)
    assert np.isnan(found).mean() == pytest.approx(0.2, abs=0.01)
    assert found[np.isfinite(found)].mean() == pytest.approx(100, abs=0.5)


def test_a_label_image_gets_no_new_labels():
    labels = np.kron(np.array([[0, 3, 0], [9, 0, 40]], "u1"), np.ones((21, 21), "u1"))
    assert set(resampled(labels, 1.6, 1.6).flat) == {0, 3, 9, 40}


def test_a_mask_keeps_its_objects_and_its_place_in_the_scanner():
    objects = (gaussian_filter(noise((9, 24, 30)), 2) > 100) * (1 + np.arange(30) // 10)
    affine = np.array([[0, 0, 0.5, 10], [0, 0.5, 0, -4], [2, 0, 0, 7], [0, 0, 0, 1]])
    sizes = {"z": 2, "y": 0.5, "x": 0.5}
    mask = fusion.as_image(objects > 0, "zyx", spacing=sizes, unit="mm", affine=affine)
    mask = mask.assign_coords(object=(mask.dims, objects))
    found = resample_mask(mask, axes_of(mask.shape, (1.5, 1.5, 3)))
    assert fusion.spacing_of(found) == (3, 0.75, 1.5)

    old = sitk.GetImageFromArray(objects.astype("u1"))
    old.SetSpacing((0.5, 0.5, 2)), old.SetOrigin((10, -4, 7))
    origin = found.attrs["affine"][:3, 3].tolist()
    nearest = sitk.Transform(), sitk.sitkNearestNeighbor
    new = sitk.Resample(old, found.shape[::-1], *nearest, origin, (1.5, 0.75, 3))
    np.testing.assert_array_equal(found["object"], sitk.GetArrayFromImage(new))
    np.testing.assert_array_equal(found, found["object"] > 0)


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({0.5: 1, 1: 1}, 1),
        ({0.5: 10, 1: 10}, 1),
        ({0.5: 16, 1: 4}, 1),
        ({0.5: 3, 1: 1}, 0.5),
        ({0.5: 18, 1: 2}, 0.5),
        ({0.5: 1, 1: 19}, 1),
        ({1: 16, 5: 4}, 1),
        ({1: 12, 5: 8}, 5),
    ],
)
def test_the_coarsest_size_is_chosen_unless_few_have_it(counts, expected):
    files = [[size, size] for size, count in counts.items() for _ in range(count)]
    assert choose_size(files) == [expected] * 2


@given(st.lists(st.sampled_from([0.25, 0.5, 0.7, 1, 3, 5]), min_size=1, max_size=40))
def test_at_most_a_quarter_of_the_files_are_enlarged(sizes):
    (chosen,) = choose_size([[size] for size in sizes])
    assert chosen in sizes and sum(size > chosen for size in sizes) <= len(sizes) / 4


def test_each_axis_is_chosen_among_the_files_that_state_it():
    assert choose_size([[3, 0.5, 0.5], [0, 0.7, 0.7], [0.6, 0.6]]) == [3, 0.7, 0.7]


def test_columns_on_one_grid_get_one_size():
    both = [{"a": [1, 1], "b": [1, 1], "pet": [4, 4]}] * 3
    samples = [*both, *[{"a": [2, 2]}] * 3]
    assert choose_sizes(samples, {}) == {"a": [2, 2], "b": [2, 2], "pet": [4, 4]}
    assert choose_sizes(samples, {"b": [3]}) == {"a": [3], "b": [3], "pet": [4, 4]}
