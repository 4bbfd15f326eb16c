"""DICOM segmentations, against their reference NRRDs, highdicom and simulated scans."""

import highdicom as hd
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pydicom import uid
from pydicom.pixels import pack_bits
from pydicom.sr.codedict import codes
from scipy.spatial.transform import Rotation

from fusion import InputError, as_image, read_image
from tests.readers.scans import (
    AXIAL,
    OBLIQUE,
    STORED,
    box,
    ct_slice,
    dataset,
    mask_of,
    mean_in_study,
    picture,
    place,
    read_mask,
    read_with_simpleitk,
    save,
    series,
    structures,
)

BOX = np.zeros(STORED.shape[1:], np.uint8)
BOX[2:5, 3:9] = 1
STUDY = dict.fromkeys(
    [
        "PatientID",
        "PatientName",
        "PatientBirthDate",
        "PatientSex",
        "StudyID",
        "StudyDate",
        "StudyTime",
        "AccessionNumber",
    ],
    "",
) | {"StudyInstanceUID": "1.2.1", "SliceThickness": 2}


def seg(path, frames, names=None, axes=AXIAL, measures=None, sources=None, **values):
    """A SEG with few optional elements. A frame is (segment number, position, pixels)."""
    pixels = np.array([pixels for *_, pixels in frames], np.uint8)
    names = names or {number: f"s{number}" for number, *_ in frames}
    measures = {"SpacingBetweenSlices": 2} if measures is None else measures
    common = {"SOPClassUID": uid.SegmentationStorage, "SegmentationType": "BINARY"}
    tags = picture(pixels, 8, **common | {"SeriesInstanceUID": "1.2.5", "Modality": "SEG"} | values)
    if tags.SegmentationType == "BINARY":
        tags.BitsAllocated, tags.BitsStored, tags.HighBit = 1, 1, 0
        tags.PixelData = pack_bits(pixels.ravel())
    tags.SegmentSequence = [
        dataset(SegmentNumber=n, SegmentLabel=name) for n, name in names.items()
    ]
    orientation = axes.T[:2].ravel().round(9).tolist()
    tags.SharedFunctionalGroupsSequence = [
        dataset(
            PlaneOrientationSequence=[dataset(ImageOrientationPatient=orientation)],
            PixelMeasuresSequence=[dataset(**{"PixelSpacing": [0.8, 0.5]} | measures)],
        )
    ]
    tags.PerFrameFunctionalGroupsSequence = [
        dataset(
            PlanePositionSequence=[dataset(ImagePositionPatient=position)],
            SegmentIdentificationSequence=[dataset(ReferencedSegmentNumber=number)],
            DerivationImageSequence=[dataset(SourceImageSequence=[sources[at]] if sources else [])],
        )
        for at, (number, position, _) in enumerate(frames)
    ]
    return save(path, tags)


def boxes(number, *levels):
    return [(number, place(z, 0, 0), BOX) for z in levels]


def source(path, **values):
    return dataset(ReferencedSOPInstanceUID=pydicom.dcmread(path).SOPInstanceUID, **values)


def marked(mask):
    """The slices that hold `BOX`. All others must be empty."""
    slices = np.flatnonzero(mask.any(axis=(1, 2)))
    assert (mask[slices] == BOX).all()
    return slices.tolist()


def written_by_highdicom(path, sources, pixels, kind, count, **options):
    descriptions = [
        hd.seg.SegmentDescription(n, f"s{n}", codes.SCT.Tissue, codes.SCT.Tissue, "MANUAL")
        for n in range(1, count + 1)
    ]
    identifiers = ("1.2.5", 9, "1.2.6", 1, "maker", "model", "1", "1")
    hd.seg.Segmentation(sources, pixels, kind, descriptions, *identifiers, **options).save_as(path)
    return path


def reference(path, scan):
    """A NRRD's voxels in the order of the scan's, by SimpleITK alone."""
    grid = read_with_simpleitk(scan)
    labels = sitk.Resample(sitk.ReadImage(path), grid, interpolator=sitk.sitkNearestNeighbor)
    return sitk.GetArrayFromImage(labels)


def test_real_overlapping_segments_equal_their_nrrds(data):
    folder = data / "formats/dicom-seg"
    scan, names = folder / "ct-3slice", ["GREEN", "ORANGE", "PURPLE", "LIGHT_BLUE", "DARK_BLUE"]
    layers = [reference(folder / f"partial_overlaps-{n}.nrrd", scan) for n in (1, 2, 3)]
    for number, name in enumerate(names, 1):
        expected = np.any([layer == number for layer in layers], axis=0)
        assert expected.any()
        for label in (name, number):
            assert_array_equal(
                mask_of(folder / "partial_overlaps.dcm", scan, label=label), expected
            )
    assert_array_equal(
        mask_of(folder / "partial_overlaps.dcm", scan, "all"), np.any(layers, axis=0)
    )


def test_a_real_label_map_equals_its_nrrd(data):
    folder = data / "formats/dicom-seg"
    expected = reference(folder / "sparse_labelmap_noppv_seg.nrrd", folder / "ct")
    assert expected.any(axis=(1, 2)).tolist() == [True, False, True]
    for label in (None, "liver", 1, "all"):
        found = mask_of(folder / "sparse-labelmap-noppv.dcm", folder / "ct", label=label)
        assert_array_equal(found, expected > 0)
    assert_array_equal(read_image(folder / "sparse-labelmap-noppv.dcm"), expected)


def test_real_one_bit_frames_are_the_same_in_two_codecs(data):
    scan = data / "formats/dicom-seg/ct-3slice"
    rle, deflated = (
        mask_of(data / f"formats/dicom/liver_{n}.dcm", scan) for n in ("rle", "deflate")
    )
    assert_array_equal(rle, deflated)
    assert 30 < np.median(read_image(scan).values[rle]) < 150  # Hounsfield units of a liver.


def test_a_real_seg_as_an_image_matches_highdicom(data):
    path = data / "formats/dicom-seg/seg_image_ct_binary_overlap.dcm"
    volume, image = hd.seg.segread(path).get_volume(), read_image(path)
    expected = np.argwhere(volume.array.any(axis=-1))
    found = (
        np.argwhere(image.values) @ image.attrs["affine"][:3, :3].T + image.attrs["affine"][:3, 3]
    )
    places = volume.map_indices_to_reference(expected)
    assert_allclose(
        np.unique(found.round(2), axis=0), np.unique(places.round(2), axis=0), atol=0.02
    )


@given(
    st.integers(0, 999),
    st.sampled_from(["BINARY", "FRACTIONAL", "LABELMAP"]),
    st.sampled_from([AXIAL, OBLIQUE]),
    st.booleans(),
)
def test_what_highdicom_writes_is_read_back(tmp_path_factory, seed, kind, axes, omit):
    folder, rng = tmp_path_factory.mktemp("seg"), np.random.default_rng(seed)
    order, shape = rng.permutation(6), (11, 13)  # These frames do not fill whole bytes.
    scan = series(folder / "ct", order, axes, pixels=STORED[0, :11, :13], **STUDY)
    labels = rng.integers(0, 3, (6, *shape), np.uint8) * (np.arange(6) % 3 > 0)[:, None, None]
    sources = [pydicom.dcmread(scan / f"IM{n}") for n in range(6)]
    path = written_by_highdicom(
        folder / "seg.dcm", sources, labels[order], kind, 2, omit_empty_frames=omit
    )
    assert_array_equal(mask_of(path, scan, "s2"), labels == 2)
    mask = read_mask(path, read_image(scan), "all")
    assert_array_equal(mask.coords["object"], labels)


@pytest.mark.parametrize("levels", [[3], [0, 5], [1, 2, 4], [1, 3, 5], [4, 5, 6, 7]])
@pytest.mark.parametrize("measures", [{}, {"SliceThickness": 5}, {"SpacingBetweenSlices": -2}])
def test_a_frame_marks_only_its_slice(tmp_path, levels, measures):
    path = seg(tmp_path / "seg.dcm", boxes(1, *levels), measures=measures)
    scan = series(tmp_path / "ct", SliceThickness=5)
    assert marked(mask_of(path, scan)) == [z for z in levels if z < 6]


def test_segments_are_chosen_by_name_or_by_their_own_number(tmp_path):
    scan, names = series(tmp_path / "ct"), {7: "Tumour", 2: "Node", 4: "Not drawn"}
    path = seg(tmp_path / "seg.dcm", boxes(7, 1, 2, 3) + boxes(2, 3, 4), names)
    assert (
        marked(mask_of(path, scan, label="tumour")) == marked(mask_of(path, scan, "7")) == [1, 2, 3]
    )
    assert marked(mask_of(path, scan, label=2)) == [3, 4]
    assert marked(mask_of(path, scan, label=4)) == []
    for label in (None, 1, "liver"):
        with pytest.raises(InputError, match="7: Tumour, 2: Node"):
            mask_of(path, scan, label=label)
    mask = read_mask(path, read_image(scan), "all")
    assert mask.coords["object"].values[:, 3, 4].tolist() == [0, 7, 7, 2, 2, 0]


@pytest.mark.parametrize("label", ["liver", 1])
def test_an_only_segment_does_not_stand_in_for_another(tmp_path, label):
    path = seg(tmp_path / "seg.dcm", boxes(3, 1))
    with pytest.raises(InputError, match=f"no part '{label}'"):
        mask_of(path, series(tmp_path / "ct"), label=label)


@pytest.mark.parametrize(
    ("top", "inside", "outside"), [(255, 128, 127), (100, 50, 49), (255, 1, 0)]
)
def test_a_fractional_segment_holds_from_one_half(tmp_path, top, inside, outside):
    frames = [(1, place(2, 0, 0), np.where(BOX, inside, outside))]
    path = seg(
        tmp_path / "seg.dcm", frames, SegmentationType="FRACTIONAL", MaximumFractionalValue=top
    )
    assert marked(mask_of(path, series(tmp_path / "ct"))) == [2]


@given(st.tuples(*[st.integers(-180, 180)] * 3), st.sampled_from([0.7, 1.3, 3.1]))
def test_a_seg_on_another_grid_matches_simpleitk(tmp_path_factory, angles, step):
    folder = tmp_path_factory.mktemp("seg")
    axes = Rotation.from_euler("xyz", angles, degrees=True).as_matrix()
    voxels = np.random.default_rng(1).integers(0, 2, (5, 9, 7), np.uint8)
    voxels[2] = 0
    origin = place(2.37, 5.21, 6.13) - axes @ [3 * 0.9, 4 * 0.6, 2 * step]
    frames = [
        (1, (origin + z * step * axes[:, 2]).round(6).tolist(), voxels[z]) for z in (4, 0, 1, 3)
    ]
    measures = {"PixelSpacing": [0.6, 0.9], "SpacingBetweenSlices": step}
    path = seg(folder / "seg.dcm", frames, axes=axes, measures=measures)
    dense = sitk.GetImageFromArray(voxels)
    dense.SetSpacing((0.9, 0.6, step))
    dense.SetDirection(axes.ravel())
    scan, expected = series(folder / "ct"), []
    for shift in (0, -0.005):  # A centre on the very border of two voxels may go either way.
        dense.SetOrigin(origin + shift * axes.sum(axis=1))
        sitk.WriteImage(dense, folder / "dense.nrrd")
        expected.append(reference(folder / "dense.nrrd", scan))
    clear = expected[0] == expected[1]
    assert_array_equal(mask_of(path, scan)[clear], expected[0][clear])
    assert expected[0][clear].sum() > 5


def test_cropped_flipped_and_thick_frames(tmp_path):
    scan = series(tmp_path / "ct")
    cropped = seg(tmp_path / "a.dcm", [(1, place(2, 1, 2), BOX[1:6, 2:10])])
    flipped = seg(tmp_path / "b.dcm", [(1, place(2, 11, 0), BOX[::-1])], axes=np.diag([1, -1, -1]))
    assert marked(mask_of(cropped, scan)) == marked(mask_of(flipped, scan)) == [2]
    thick = seg(tmp_path / "c.dcm", boxes(1, 2), measures={"SpacingBetweenSlices": 6})
    assert marked(mask_of(thick, scan)) == [1, 2, 3]


def test_a_seg_fits_one_slice_a_nifti_copy_and_a_series_with_two_steps(tmp_path):
    scan, path = series(tmp_path / "ct"), seg(tmp_path / "seg.dcm", boxes(1, 1, 5))
    assert_array_equal(mask_of(path, scan / "IM1"), BOX)
    with pytest.raises(InputError, match="does not overlap"):
        mask_of(path, scan / "IM2")
    volume = read_with_simpleitk(scan)
    sitk.WriteImage(sitk.DICOMOrient(volume, "SAL"), tmp_path / "ct.nii")
    values = read_image(tmp_path / "ct.nii").values[mask_of(path, tmp_path / "ct.nii")]
    assert sorted(values + 1024) == sorted(STORED[[1, 5]][:, BOX > 0].ravel())
    assert marked(mask_of(path, series(tmp_path / "two", [0, 1, 2, 5, 8]))) == [1, 4, 5, 6]


def test_another_frame_of_reference_needs_frames_that_name_their_slices(tmp_path):
    scan, other = series(tmp_path / "ct"), {"FrameOfReferenceUID": "1.7"}
    named = [source(scan / "IM2")]
    assert marked(mask_of(seg(tmp_path / "a.dcm", boxes(1, 2), sources=named, **other), scan)) == [
        2
    ]
    elsewhere = [source(series(tmp_path / "earlier") / "IM2")]
    for level, sources in [(2, None), (2, elsewhere), (2.4, named), (3, named)]:
        with pytest.raises(InputError, match="drawn on another scan"):
            mask_of(seg(tmp_path / "b.dcm", boxes(1, level), sources=sources, **other), scan)


def test_a_seg_without_positions_lies_on_the_picture_that_it_names(tmp_path):
    left, right, other = (save(tmp_path / f"{n}.dcm", picture(STORED[0])) for n in "lro")
    frames = [(1, None, BOX), (1, None, 1 - BOX)]
    path = seg(tmp_path / "seg.dcm", frames, sources=[source(left), source(right)])
    assert_array_equal(mask_of(path, left), BOX)
    assert_array_equal(mask_of(path, right), 1 - BOX)
    with pytest.raises(InputError, match="drawn on another image"):
        mask_of(path, other)
    with pytest.raises(InputError, match="do not both say where"):
        mask_of(seg(tmp_path / "bare.dcm", frames[:1]), series(tmp_path / "ct"))
    assert_array_equal(mask_of(tmp_path / "bare.dcm", other), BOX)


def test_a_seg_without_positions_lies_on_the_frames_that_it_names(tmp_path):
    save(loop := tmp_path / "loop.dcm", picture(STORED))
    seg(tmp_path / "seg.dcm", [(1, None, BOX)], sources=[source(loop, ReferencedFrameNumber=4)])
    mean = mean_in_study(tmp_path, "loop.dcm", "seg.dcm", axes="zyx")
    assert mean == pytest.approx(STORED[3][BOX > 0].mean())
    for time in (1, 4):
        image = read_image(loop, axes="tyx", time=time)
        mask = read_mask(tmp_path / "seg.dcm", image, axes="tyx", time=time)
        assert_array_equal(mask, BOX * (time == 4))


def test_a_placed_seg_is_not_spread_over_a_stack_without_a_place(tmp_path):
    path, stack = seg(tmp_path / "seg.dcm", boxes(1, 2)), as_image(STORED, ("z", "y", "x"))
    with pytest.raises(InputError, match="do not both say where"):
        read_mask(path, stack)


@pytest.mark.parametrize("layout", ["TILED_FULL", "TILED_SPARSE"])
def test_a_tiled_seg_lies_on_its_real_slide(data, tmp_path, layout):
    slide, labels = data / "formats/dicom/sm_image.dcm", np.zeros((1, 50, 50), np.uint8)
    labels[0, 3:18, 22:41], labels[0, 40:, :5] = 1, 2
    options = {
        "tile_pixel_array": True,
        "tile_size": (16, 12),
        "dimension_organization_type": layout,
    }
    path = written_by_highdicom(
        tmp_path / "seg.dcm",
        [pydicom.dcmread(slide)],
        labels,
        "BINARY",
        2,
        omit_empty_frames=layout == "TILED_SPARSE",
        **options,
    )
    mask = read_mask(path, read_image(slide)[0], "s2")
    assert_array_equal(mask, labels[0] == 2)
    assert_array_equal(read_image(path), labels[0])


def test_a_seg_may_lie_in_the_folder_of_its_series(tmp_path):
    scan = series(tmp_path / "scan")
    seg(scan / "SEG", boxes(1, 1, 4) + boxes(2, 2))
    mean = mean_in_study(tmp_path, "scan", "scan#s1")
    assert mean == pytest.approx(STORED[[1, 4]][:, BOX > 0].mean() - 1024)
    structures(scan / "RS", a=[box(1, 1, 1, 3, 3)])
    with pytest.raises(InputError, match=r"RS, SEG\. Name one file"):
        mask_of(scan, scan)


def test_a_seg_that_is_cut_anywhere_is_refused(tmp_path):
    scan, path = save(tmp_path / "ct.dcm", ct_slice(1)), seg(tmp_path / "seg.dcm", boxes(1, 1, 2))
    whole = path.read_bytes()
    for size in range(0, len(whole) - 1, 9):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match="truncated"):
            mask_of(path, scan)
