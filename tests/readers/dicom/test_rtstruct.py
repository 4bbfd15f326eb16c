"""Structure sets on simulated scans and their converted copies, and on the IBSI phantom."""

import numpy as np
import pytest
import SimpleITK as sitk
from numpy.testing import assert_allclose, assert_array_equal

from fusion import InputError, read_image
from tests.features.cohorts import table_of, write
from tests.readers.scans import (
    AXIAL,
    OBLIQUE,
    STORED,
    box,
    ct_slice,
    mask_of,
    mean_in_study,
    read_mask,
    read_with_simpleitk,
    save,
    series,
    structures,
)


@pytest.mark.parametrize("axes", [AXIAL, OBLIQUE])
def test_contours_with_holes_and_skipped_slices(tmp_path, axes):
    ring = [box(z, *edges, axes) for z in (1, 3, 5) for edges in [(2, 3, 9, 12), (4, 5, 6, 8)]]
    path = structures(tmp_path / "rs.dcm", Body=[box(0, -3, -3, 40, 40, axes)], Ring=ring)
    scan = series(tmp_path / "ct", axes=axes)
    expected = np.zeros(STORED.shape, bool)
    expected[1::2, 2:9, 3:12] = True
    expected[:, 4:6, 5:8] = False
    assert_array_equal(mask_of(path, scan, "ring"), expected, strict=True)
    assert_array_equal(mask_of(path, scan, "2"), expected)
    assert_array_equal(mask_of(path, scan / "IM3", "Ring"), expected[3])
    assert mask_of(path, scan, label="Body").sum() == STORED[0].size
    with pytest.raises(InputError, match="1: Body, 2: Ring"):
        mask_of(path, scan)


def test_a_thinner_reconstruction_keeps_the_volume(tmp_path):
    path = structures(tmp_path / "rs.dcm", a=[box(z, 0, 0, 2, z) for z in (1, 2, 3)])
    thin = series(tmp_path / "thin", np.arange(10) / 2, SeriesInstanceUID="1.4")
    assert mask_of(path, thin).sum(axis=(1, 2)).tolist() == [0, 2, 2, 4, 4, 6, 6, 0, 0, 0]


@pytest.mark.parametrize(
    ("contours", "part", "words"),
    [
        ({"frame": "1.7", "a": [box(1, 1, 1, 3, 3)]}, None, "drawn on another scan"),
        ({"a": [box(40, 1, 1, 3, 3)]}, None, "does not overlap"),
        ({"a": [box(1, 1, 1, 9, 9, OBLIQUE)]}, None, "not parallel"),
        ({"a": [box(1, 1, 1, 3, 3, kind="POINT")]}, None, "'a' has only POINT"),
        ({"a": []}, None, "no contours"),
        ({"a": [box(1, 1, 1, 3, 3)]}, "b", "no part 'b'"),
        ({"a": [box(1, 1, 1, 3, 3)]}, "2", "no part '2'"),
    ],
)
def test_unusable_structures_are_refused(tmp_path, contours, part, words):
    with pytest.raises(InputError, match=words):
        mask_of(structures(tmp_path / "rs.dcm", **contours), series(tmp_path / "ct"), part)


def test_a_truncated_structure_set_is_refused(data, tmp_path):
    phantom = data / "ibsi/ct_phantom/dicom"
    whole = (phantom / "mask/DCM_RS_00060.dcm").read_bytes()
    (tmp_path / "rs.dcm").write_bytes(whole[: len(whole) // 2])
    with pytest.raises(InputError, match="truncated"):
        mask_of(tmp_path / "rs.dcm", phantom / "image")


def test_a_study_chooses_a_structure_and_the_cache_sees_a_changed_slice(tmp_path):
    structures(tmp_path / "RS1", a=[box(0, 0, 0, 2, 2)], b=[box(z, 1, 1, 5, 5) for z in (1, 2)])
    for shift in (0, 50):
        save(series(tmp_path / "scan") / "IM2", ct_slice(2, pixels=STORED[2] + shift))
        mean = mean_in_study(tmp_path, "scan", "RS1", mask_label="b")
        assert mean == pytest.approx(STORED[1:3, 1:5, 1:5].mean() - 1024 + shift / 2)


def test_an_only_structure_does_not_stand_in_for_another(tmp_path):
    structures(series(tmp_path / "scan") / "RS1", Body=[box(0, 0, 0, 2, 2)])
    with pytest.raises(InputError, match="no part 'GTV-1'"):
        mean_in_study(tmp_path, "scan", "scan/RS1", mask_label="GTV-1")


def test_the_ibsi_phantom_gives_the_features_of_its_nifti(data, tmp_path):
    def table(image, mask, **sections):
        phantom = data / "ibsi/ct_phantom"
        row = f"P0,a,{phantom / image},{phantom / mask}"
        return table_of(write(tmp_path / "m.csv", "subject,label,ct,ct_mask", row), **sections)

    dicom = table("dicom/image", "dicom/mask/DCM_RS_00060.dcm#GTV-1")
    as_tagged = {"ct": {"extractors": []}}  # NIfTI has no Modality tag.
    nifti = table("nifti/image/phantom.nii.gz", "nifti/mask/mask.nii.gz", modalities=as_tagged)
    assert dicom["name"].values.tolist() == nifti["name"].values.tolist()
    assert np.isfinite(dicom.values).sum() >= 93
    assert_allclose(dicom.values, nifti.values, rtol=1e-9)


def test_all_structures_keep_their_numbers(tmp_path):
    scan = series(tmp_path / "scan")
    drawn = {"iso": [box(0, 0, 0, 1, 1, kind="POINT")], "a": [box(1, 1, 1, 3, 3)]}
    path = structures(tmp_path / "RS", **drawn, b=[box(1, 0, 0, 5, 5)])
    expected = np.where(mask_of(path, scan, "a"), 2, 3 * mask_of(path, scan, "b"))
    mask = read_mask(path, read_image(scan), axes="cyx", mask_label="all")
    assert mask.dims == ("z", "y", "x")
    assert np.array_equal(mask.coords["object"], expected)
    assert np.array_equal(mask, expected > 0)
    with pytest.raises(InputError, match=r'3: b\. Choose .* "all" takes'):
        mask_of(path, scan, label=4)
    only = structures(tmp_path / "RS", a=drawn["a"])
    assert np.array_equal(mask_of(only, scan, "all"), expected == 2)


@pytest.mark.parametrize("order", ["LPS", "RAI", "PIL", "LIP", "SRA"])
def test_contours_lie_on_a_copy_whose_slices_are_stored_along_any_axis(tmp_path, order):
    scan = read_with_simpleitk(series(tmp_path / "ct"))
    sitk.WriteImage(sitk.DICOMOrient(scan, order), copy := tmp_path / "copy.nii")
    outlines = structures(tmp_path / "rs.dcm", a=[box(z, 2, 3, 7, 11) for z in (1, 2, 3)])
    marked = read_image(copy).values[mask_of(outlines, copy)]
    expected = sitk.GetArrayFromImage(scan)[1:4, 2:7, 3:11]
    assert_array_equal(np.sort(marked), np.sort(expected, axis=None))
