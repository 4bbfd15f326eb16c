"""A mask lands on the voxels that it was drawn on, or is refused."""

from contextlib import suppress

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from nibabel.affines import from_matvec
from numpy.testing import assert_array_equal

from fusion import InputError, read_image
from fusion.cohort.masks.regions import place_mask

REGION = np.zeros((20, 18, 16), np.uint8)
REGION[5:9, 3:8, 6:13] = 1
CROP = np.s_[4:10, 2:9, 5:14]
TO_CROP = from_matvec(np.eye(3), (4, 2, 5))
SCANNER = from_matvec(2 * np.eye(3), (-7, 5, 3))


def shifted(affine, millimetres):
    return from_matvec(np.eye(3), (millimetres, 0, 0)) @ affine


@pytest.fixture
def nifti(tmp_path):
    def through_a_file(voxels, sform=None, qform=None, code=2, unit="mm"):
        scan = nib.Nifti1Image(voxels, None)
        scan.header.set_qform(qform, 0 if qform is None else 1)
        scan.header.set_sform(sform, 0 if sform is None else code)
        scan.header.set_xyzt_units(unit)
        scan.to_filename(tmp_path / "a.nii")
        return read_image(tmp_path / "a.nii")

    return through_a_file


@pytest.fixture
def itk(tmp_path):
    def through_a_file(volume, suffix=".nrrd"):
        sitk.WriteImage(volume, tmp_path / f"b{suffix}")
        return read_image(tmp_path / f"b{suffix}")

    return through_a_file


def assert_placed(mask, image):
    assert_array_equal(place_mask(mask, image), REGION.T)


@pytest.mark.parametrize("shift", [4, 3.3])
def test_a_mask_may_follow_either_form_of_its_image(nifti, shift):
    aligned = shifted(SCANNER, shift)
    image = nifti(REGION, aligned, SCANNER)
    assert_placed(nifti(REGION, aligned), image)
    assert_placed(nifti(REGION, SCANNER, SCANNER, code=1), image)
    assert_placed(nifti(REGION[CROP], aligned @ TO_CROP), image)
    assert_placed(nifti(REGION[CROP], aligned @ TO_CROP, SCANNER @ TO_CROP), image)
    by_qform = nifti(REGION[CROP], qform=SCANNER @ TO_CROP)
    if shift % 2:
        assert_placed(by_qform, image)
    else:
        with pytest.raises(InputError, match="image states two places"):
            place_mask(by_qform, image)


def test_a_mask_whose_own_forms_disagree(nifti):
    image = nifti(REGION, SCANNER, SCANNER, code=1)
    assert_placed(nifti(REGION, SCANNER, shifted(SCANNER, 4)), image)
    assert_placed(nifti(REGION[CROP], SCANNER @ TO_CROP, SCANNER), image)
    assert_placed(nifti(REGION, 1.1 * SCANNER, SCANNER, code=4), image)
    with pytest.raises(InputError, match="mask states two places"):
        place_mask(nifti(REGION, shifted(SCANNER, 4), SCANNER), image)


def test_a_mask_that_dropped_its_images_unit(nifti):
    image = nifti(REGION, SCANNER, unit="micron")
    for unit in ("micron", "unknown"):
        assert_placed(nifti(REGION, SCANNER, unit=unit), image)
        assert_placed(nifti(REGION[CROP], SCANNER @ TO_CROP, unit=unit), image)


@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize("suffix", [".nii", ".nrrd", ".mha"])
def test_an_identity_matrix_is_refused_on_either_side(nifti, itk, size, suffix):
    located = nifti(REGION, from_matvec(size * np.eye(3), (-3, -2, -1)))
    for voxels in (REGION, REGION.T, REGION[CROP]):
        for bare in (nifti(voxels, np.eye(4)), itk(sitk.GetImageFromArray(voxels.T), suffix)):
            with pytest.raises(InputError, match="mask has a blank geometry"):
                place_mask(bare, located)
    with pytest.raises(InputError, match="image has a blank geometry"):
        place_mask(located, itk(sitk.GetImageFromArray(REGION.T), suffix))


def test_files_that_say_nothing_of_their_place_match_voxel_for_voxel(nifti, itk):
    located, silent = nifti(REGION, SCANNER), nifti(REGION)
    assert_placed(silent, located)
    assert_placed(nifti(REGION), silent)
    assert_placed(nifti(REGION, np.eye(4)), itk(sitk.GetImageFromArray(REGION.T)))


def test_volumes_that_do_start_at_the_origin_are_still_cut_and_turned(itk):
    whole = sitk.GetImageFromArray(REGION.T)
    assert_placed(itk(whole[CROP]), itk(whole))
    assert_placed(itk(whole[:10, :9, :14]), itk(whole))
    assert_array_equal(place_mask(itk(whole), itk(whole[CROP])), REGION[CROP].T)
    for order in ("RAS", "PIL"):
        turned = itk(sitk.DICOMOrient(whole, order))
        assert_placed(turned, itk(whole))
        assert_array_equal(place_mask(itk(whole), turned), turned)


def test_one_flipped_slice_returns_to_its_place(nifti):
    plane = REGION[..., 7]
    flipped = SCANNER @ from_matvec(np.diag([1, -1, 1]), (0, plane.shape[1] - 1, 0))
    mask = nifti(plane[:, ::-1, None], flipped)
    assert_array_equal(place_mask(mask, nifti(plane, SCANNER)), plane.T)


@pytest.mark.parametrize("seed", range(40))
def test_no_way_of_saving_a_mask_moves_it_in_silence(nifti, seed):
    rng = np.random.default_rng(seed)
    steps = np.diag(rng.choice([1, 1, 0.7, 2], 3) * rng.choice([-1, 1], 3))
    sform = from_matvec(steps, rng.integers(-9, 9, 3))
    qform = shifted(sform, rng.choice([0, 2, 1.3]))
    image = nifti(REGION, sform, qform)
    assert_placed(nifti(REGION, sform, qform), image)
    for voxels, *forms in [
        (REGION,),
        (REGION, np.eye(4)),
        (REGION, np.diag([*np.diag(steps), 1])),
        (REGION, sform),
        (REGION, qform),
        (REGION[CROP], sform @ TO_CROP),
        (REGION[CROP], None, qform @ TO_CROP),
    ]:
        with suppress(InputError):
            assert_placed(nifti(voxels, *forms), image)


def test_one_dicom_slice_marks_only_its_own(data):
    folder = data / "formats/dicom-seg/ct-3slice"
    image, one = read_image(folder), read_image(folder / "02.dcm")
    placed = place_mask(one.copy(data=(one.values > 0).astype(np.uint8)), image)
    own = ((image.values > 0) == (one.values > 0)).all(axis=(1, 2), keepdims=True)
    assert own.sum() == 1
    assert_array_equal(placed, (image.values > 0) & own)


def test_a_reoriented_mask_is_refused_on_an_image_without_orientation(nifti):
    image = nifti(REGION)
    flipped = from_matvec(np.diag([-1.0, 1, 1]), (9.5, -8.5, -7.5))
    with pytest.raises(InputError, match="place is not known"):
        place_mask(nifti(REGION[::-1].copy(), flipped), image)
