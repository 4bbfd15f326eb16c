import numpy as np
import pytest
import SimpleITK as sitk
from numpy.testing import assert_array_equal
from PIL import Image
from scipy.spatial.transform import Rotation

from fusion import InputError, as_image, read_image, spacing_of
from fusion.cohort.images.grids import same_grid
from fusion.cohort.masks.regions import place_mask

REGION = np.zeros((12, 10), bool)
REGION[2:7, 3:9] = True
LABELS = REGION * np.where(np.arange(10) < 5, 1, 3).astype(np.uint8)
BLOCK = np.pad(np.ones((3, 4, 5), np.uint8), 3)


def plain(pixels, **options):
    return as_image(pixels, "zyx"[-np.ndim(pixels) :], **options)


def scan(voxels, origin=(5, -7, 9), spacing=(0.8, 0.9, 2.5)):
    volume = sitk.GetImageFromArray(voxels)
    volume.SetOrigin(origin)
    volume.SetSpacing(spacing)
    return volume


@pytest.fixture
def load(tmp_path):
    def through_a_file(volume):
        sitk.WriteImage(volume, tmp_path / "a.nrrd")
        return read_image(tmp_path / "a.nrrd")

    return through_a_file


@pytest.mark.parametrize("value", [True, np.uint8(255), -1, 0.5])
def test_the_region_is_the_non_zero_value(value):
    image = plain(np.ones(REGION.shape), spacing={"x": 2}, unit="µm")
    placed = place_mask(plain(REGION * value), image)
    assert_array_equal(placed.values, REGION, strict=True)
    assert spacing_of(placed) == (1, 2)


def test_full_empty_and_nan_masks():
    image = plain(LABELS)
    assert place_mask(plain(np.ones(REGION.shape)), image).all()
    assert not place_mask(plain(np.zeros(REGION.shape)), image, label=2).any()
    assert_array_equal(place_mask(plain(np.where(REGION, 1, np.nan)), image), REGION)


def test_labels_are_listed_and_chosen():
    mask = plain(LABELS)
    assert_array_equal(place_mask(mask, mask, 3), LABELS == 3)
    with pytest.raises(InputError, match=r"2 labels: 1, 3\..*`mask_label`"):
        place_mask(mask, mask)
    with pytest.raises(InputError, match=r"no label 2.*one of: 1\."):
        place_mask(plain(REGION.astype(np.uint8)), mask, 2)


@pytest.mark.parametrize("label", [None, 1])
@pytest.mark.parametrize("dtype", [np.uint8, float])
def test_an_intensity_image_is_refused(dtype, label):
    image = plain(np.random.default_rng(0).uniform(0, 50, (20, 20)).astype(dtype))
    with pytest.raises(InputError, match="does not look like a mask"):
        place_mask(image, image, label)


def test_masks_in_colour(tmp_path):
    def place(picture, label=None):
        picture.save(tmp_path / "mask.png")
        return place_mask(read_image(tmp_path / "mask.png"), plain(LABELS), label)

    indexed = Image.fromarray(LABELS)
    indexed.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0, 0, 0, 128])
    assert_array_equal(place(indexed, 3), LABELS == 3)
    assert_array_equal(place(indexed.convert("RGB"), 0x800000), LABELS == 1)
    red_first = Image.fromarray((~REGION).astype(np.uint8))
    red_first.putpalette([255, 0, 0, 0, 0, 0])
    assert_array_equal(place(red_first), REGION)


def test_a_flat_mask_holds_for_every_slice():
    for flat in (REGION, REGION[None]):
        assert_array_equal(place_mask(plain(flat), plain(np.ones((3, 12, 10)))), [REGION] * 3)
        assert_array_equal(place_mask(plain(flat), plain(LABELS)), REGION)


@pytest.mark.parametrize("shape", [(10, 12), (2, 12, 10)])
def test_another_shape_is_refused(shape):
    with pytest.raises(InputError, match=r"Mask: .*Image: 12 x 10 pixels"):
        place_mask(plain(np.ones(shape)), plain(LABELS))


def test_a_mask_with_channels_is_refused():
    with pytest.raises(InputError, match="channel axis"):
        place_mask(as_image([REGION] * 2, ("channel", "y", "x")), plain(LABELS))


def test_rounding_is_the_same_grid(load):
    image, mask = load(scan(BLOCK)), load(scan(BLOCK, (5.001, -7, 9), (0.8001, 0.9, 2.5)))
    assert same_grid(image, mask)
    assert_array_equal(place_mask(mask, image), BLOCK)
    assert not same_grid(image, load(scan(BLOCK, (5.8, -7, 9))))


def test_same_grid_without_a_place():
    def sized(size, unit):
        return plain(REGION, spacing=dict.fromkeys("yx", size), unit=unit)

    assert same_grid(sized(500, "µm"), sized(0.5001, "mm"))
    assert same_grid(sized(500, "µm"), plain(REGION))
    assert not same_grid(sized(500, "µm"), sized(250, "µm"))
    assert not same_grid(plain(REGION), plain(REGION.T))


@pytest.mark.parametrize("orientation", ["LPS", "RAS", "SLA", "PIR"])
def test_a_cropped_and_reoriented_mask_returns_to_its_place(load, orientation):
    voxels = BLOCK * np.random.default_rng(0).integers(0, 2, BLOCK.shape, dtype=np.uint8)
    mask = sitk.DICOMOrient(scan(voxels)[3:8, 2:8, 3:7], orientation)
    assert_array_equal(place_mask(load(mask), load(scan(voxels))), voxels)


@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("seed", range(15))
def test_any_two_grids_agree_with_simpleitk(load, seed, ndim):
    rng = np.random.default_rng(seed)

    def somewhere(voxels):
        volume = scan(voxels, (0,) * ndim, rng.uniform(0.6, 2, ndim))
        turn = Rotation.from_rotvec(rng.normal(size=3) * (ndim == 3, ndim == 3, 1)).as_matrix()
        volume.SetDirection((turn[:ndim, :ndim] * rng.choice([-1, 1], ndim)).ravel())
        centre = volume.TransformContinuousIndexToPhysicalPoint(np.divide(volume.GetSize(), 2))
        volume.SetOrigin(rng.normal(size=ndim) - centre)
        return volume

    voxels = rng.integers(0, 2, rng.integers(5, 12, ndim), dtype=np.uint8)
    mask = somewhere(np.pad(voxels, seed % 3))
    image = somewhere(np.zeros(rng.integers(6, 20, ndim), np.uint8))
    expected = sitk.Resample(mask, image, sitk.Transform(), sitk.sitkNearestNeighbor)
    assert_array_equal(place_mask(load(mask), load(image)), sitk.GetArrayFromImage(expected))


def test_no_overlap_shows_both_grids(load):
    image = load(scan(BLOCK))
    with pytest.raises(InputError, match=r"not overlap.*from \(500, -7, 9\).*from \(5, -7, 9\)"):
        place_mask(load(scan(BLOCK, (500, -7, 9))), image)
    assert not place_mask(load(scan(BLOCK * 0, (500, -7, 9))), image).any()


def test_a_region_between_coarse_pixels_is_empty(load):
    speck = scan(np.ones((1, 1, 1), np.uint8), (5.3, -6.7, 10), (0.1, 0.1, 0.1))
    assert not place_mask(load(speck), load(scan(BLOCK))).any()


def test_a_mask_that_lost_its_geometry_is_refused(load):
    with pytest.raises(InputError, match="blank geometry"):
        place_mask(load(sitk.GetImageFromArray(BLOCK)), load(scan(BLOCK, (1, 1, 1))))


def test_a_real_mask_moves_from_pet_to_ct(data):
    mask, image = (data / f"sts-pet-ct-mr/STS_001/{name}.nii.gz" for name in ("pet_mask", "ct"))
    expected = sitk.Resample(
        sitk.ReadImage(mask), sitk.ReadImage(image), sitk.Transform(), sitk.sitkNearestNeighbor
    )
    placed = place_mask(read_image(mask), read_image(image))
    assert_array_equal(placed, sitk.GetArrayFromImage(expected))


def test_real_labels_and_intensities_are_told_apart(data):
    image = read_image(data / "nuclei-stardist/img2d.tif")
    with pytest.raises(InputError, match="125 labels"):
        place_mask(read_image(data / "nuclei-stardist/mask2d.tif"), image)
    with pytest.raises(InputError, match="does not look like a mask"):
        place_mask(image, image)
