"""Plain DICOM series and files, against SimpleITK and the values that were written."""

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pydicom import uid
from scipy.spatial.transform import Rotation

from fusion import InputError, read_image
from tests.readers.scans import (
    HOUNSFIELD,
    OBLIQUE,
    STORED,
    box,
    ct_slice,
    dataset,
    mask_of,
    mean_in_study,
    picture,
    place,
    read_with_simpleitk,
    save,
    series,
    structures,
)


@given(st.permutations(range(6)), st.tuples(*[st.integers(-180, 180)] * 3))
def test_a_series_in_any_order_and_orientation_matches_simpleitk(tmp_path_factory, order, angles):
    folder = tmp_path_factory.mktemp("scan")
    series(folder / "ct", order, Rotation.from_euler("xyz", angles, degrees=True).as_matrix())
    sitk.WriteImage(read_with_simpleitk(folder / "ct"), folder / "ct.nrrd")
    image, reference = read_image(folder / "ct"), read_image(folder / "ct.nrrd")
    assert_array_equal(image, HOUNSFIELD)
    assert_array_equal(image, reference)
    assert_allclose(image.attrs["affine"], reference.attrs["affine"], atol=1e-4)
    assert image.attrs["spacing"] == pytest.approx({"z": 2, "y": 0.8, "x": 0.5}, abs=1e-4)
    assert (image.dtype, image.attrs["unit"]) == (np.int16, "mm")


@pytest.mark.parametrize("slopes", [[1, 2, 30, 1, 1, 1], [0.25, 1, 1, 7.5, 1, 1]])
def test_each_slice_has_its_own_rescale(tmp_path, slopes):
    for z, slope in enumerate(slopes):
        save(tmp_path / f"{9 - z}.dcm", ct_slice(z, RescaleSlope=slope, RescaleIntercept=-z))
    assert_array_equal(read_image(tmp_path), [STORED[z] * float(slopes[z]) - z for z in range(6)])


def test_a_tilted_gantry_shears_the_affine(tmp_path):
    for z in range(6):
        save(tmp_path / f"{z}", ct_slice(z, ImagePositionPatient=place(z, z, 0)))
    image = read_image(tmp_path)
    assert_allclose((image.attrs["affine"] @ [5, 1, 2, 1])[:3], place(5, 6, 2))
    assert image.attrs["spacing"]["z"] == pytest.approx(2)


def test_an_enhanced_file_reads_as_its_series(tmp_path):
    order = [3, 5, 0, 1, 4, 2]
    classic = read_image(series(tmp_path / "ct", axes=OBLIQUE))
    shared = dataset(
        PixelMeasuresSequence=[dataset(PixelSpacing=[0.8, 0.5])],
        PlaneOrientationSequence=[ct_slice(0, OBLIQUE)[0x00200037:0x00200038]],
    )
    own = [
        dataset(
            PlanePositionSequence=[dataset(ImagePositionPatient=place(z, 0, 0, OBLIQUE))],
            PixelValueTransformationSequence=[dataset(RescaleSlope=1, RescaleIntercept=-z)],
        )
        for z in order
    ]
    tags = picture(STORED[order], SharedFunctionalGroupsSequence=[shared])
    tags.PerFrameFunctionalGroupsSequence = own
    image = read_image(save(tmp_path / "1.2.840.5", tags))
    assert_array_equal(image, STORED - np.arange(6)[:, None, None])
    assert_allclose(image.attrs["affine"], classic.attrs["affine"])


def test_frames_without_positions_need_axes(tmp_path, refusal):
    tags = picture(STORED, PixelSpacing=[0.8, 0.5], SpacingBetweenSlices=3)
    assert "`axes`" in refusal(path := save(tmp_path / "a.dcm", tags))
    assert read_image(path, axes="zyx").attrs["spacing"] == {"z": 3, "y": 0.8, "x": 0.5}


def test_deflated_files_and_those_without_a_preamble(tmp_path):
    pixels = np.tile(STORED[0], (10, 10))
    deflated = save(tmp_path / "a.dcm", picture(pixels), uid.DeflatedExplicitVRLittleEndian)
    assert_array_equal(read_image(deflated), pixels)
    del (bare := picture(pixels)).file_meta
    bare.save_as(tmp_path / "b.dcm", implicit_vr=True)
    assert_array_equal(read_image(tmp_path / "b.dcm"), pixels)


def test_stray_files_are_passed_over(tmp_path):
    clean = read_image(series(tmp_path))
    for name in ("README", "notes.txt", "._IM0.dcm", "preview1.png", "preview2.png"):
        (tmp_path / name).write_text("stray")
    series(tmp_path / "older")
    structures(tmp_path / "rs.dcm", a=[box(1, 1, 1, 3, 3)])
    assert_array_equal(read_image(tmp_path), clean)
    assert mask_of(tmp_path, tmp_path).sum() == 4


@pytest.mark.parametrize(
    ("levels", "words"),
    [
        ([0, 1, 2, 4, 5], "IM2 and IM3 lie 4 mm apart, and other slices 2 mm"),
        ([0, 2, 3], "IM0 and IM1 lie 4 mm apart"),
        ([0, 1, 2, 1], "IM1 and IM3 lie at the same position"),
        ([0, 1, 2, 4, 6, 7, 8], "IM2 and IM3 lie 4 mm apart"),
        ([0, 1, 2, 3, 5.5, 8, 13, 15.5, 18], "IM5 and IM6 lie 10 mm apart, and other slices 5"),
        ([0, 1, 2, 8, 10.5, 13], "IM2 and IM3 lie 12 mm apart"),
        (np.cumsum([0, *np.linspace(0.8, 1.2, 5)]), "from its place in an even stack"),
    ],
)
def test_uneven_slices_are_named(tmp_path, refusal, levels, words):
    assert words in refusal(series(tmp_path, levels))


@pytest.mark.parametrize(
    ("odd", "words"),
    [({"axes": OBLIQUE}, "orientation"), ({"pixels": STORED[0, :5]}, "shape")],
)
def test_an_unlike_slice_is_named(tmp_path, refusal, odd, words):
    save(series(tmp_path) / "odd", ct_slice(6, **odd))
    assert f"IM0 and odd differ in {words}" in refusal(tmp_path)


def test_several_series_are_listed(tmp_path, refusal):
    series(tmp_path, SeriesDescription="soft", SeriesNumber=10)
    series(tmp_path, [0, 1], name="X{}", SeriesInstanceUID="1.4", SeriesDescription="bone")
    assert "1: bone (X0 and 1 more files), 2: soft" in refusal(tmp_path)
    assert read_image(tmp_path, scene="Soft").sizes["z"] == 6
    assert read_image(f"{tmp_path}#bone").sizes["z"] == 2


def test_a_truncated_last_slice_is_never_a_stray(tmp_path):
    whole = (last := series(tmp_path, name="{}.dcm") / "5.dcm").read_bytes()
    for size in range(0, len(whole), 7):
        last.write_bytes(whole[:size])
        with pytest.raises(InputError, match=r"truncated.*5\.dcm"):
            read_image(tmp_path)


def test_an_enormous_header_is_refused(tmp_path, refusal):
    tags = ct_slice(0)
    tags.NumberOfFrames = 2**30
    assert "limit" in refusal(save(tmp_path / "a.dcm", tags))


def test_a_multi_frame_mask_takes_axes(tmp_path):
    region = (STORED[:3] % 2).astype(STORED.dtype)
    save(tmp_path / "ct.dcm", picture(STORED[:3], NumberOfFrames=3))
    save(tmp_path / "roi.dcm", picture(region, NumberOfFrames=3))
    mean = mean_in_study(tmp_path, "ct.dcm", "roi.dcm", axes="zyx")
    assert mean == pytest.approx(STORED[:3][region > 0].mean())
