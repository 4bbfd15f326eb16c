"""Stored DICOM values and pixel sizes become what they mean."""

import highdicom as hd
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from pydicom import uid
from pydicom.data import get_testdata_file

from fusion import Sample, Step, create, feature_table, read_image, spacing_of
from fusion_plugins.steps.registration.moving import Placement, moved_image
from tests.features.cohorts import write
from tests.readers.scans import (
    HOUNSFIELD,
    STORED,
    box,
    ct_slice,
    dataset,
    mask_of,
    mean_in_study,
    picture,
    read_as_release_0_2_0,
    save,
    structures,
)

PLANE = STORED[0]


@given(
    st.booleans(),
    st.sampled_from([(1, 0), (2, -100), (0.5, 3)]),
    st.sampled_from([None, "INVERSE"]),
)
def test_monochrome1_reads_as_its_monochrome2_twin(tmp_path_factory, signed, scale, shape):
    folder = tmp_path_factory.mktemp("radiographs")
    pixels = PLANE.astype(np.int16) - 2048 if signed else PLANE
    negative = -1 - pixels if signed else 4095 - pixels
    tags = {"Modality": "DX", "RescaleSlope": scale[0], "RescaleIntercept": scale[1]}
    twin = picture(negative, 12, "MONOCHROME1", PresentationLUTShape=shape, **tags)
    path = save(folder / "a.dcm", twin)
    expected = read_image(save(folder / "b.dcm", picture(pixels, 12, **tags)))
    assert_array_equal(read_image(path), expected)
    assert_array_equal(read_as_release_0_2_0(path), negative * float(scale[0]) + scale[1])


def test_an_inverse_presentation_matches_highdicom(tmp_path):
    path = save(
        tmp_path / "a.dcm", picture(PLANE, 12, Modality="DX", PresentationLUTShape="INVERSE")
    )
    assert_array_equal(read_image(path), hd.imread(path).get_frame(1))
    assert_array_equal(read_image(path), 4095 - PLANE)


def test_physical_units_and_masks_are_never_inverted(tmp_path):
    scan = save(tmp_path / "ct.dcm", ct_slice(0, colour="MONOCHROME1"))
    assert_array_equal(read_image(scan), HOUNSFIELD[0])
    mask = save(tmp_path / "mask.dcm", picture(PLANE % 2, 12, "MONOCHROME1", Modality="OT"))
    assert_array_equal(mask_of(mask, scan), PLANE % 2)


@pytest.mark.parametrize("colour", ["MONOCHROME2", "MONOCHROME1"])
def test_a_modality_table_replaces_the_rescale(tmp_path, colour):
    entries = (np.sqrt(np.arange(3000)) * 70).astype("<u2")
    table = dataset()
    table.add_new("LUTDescriptor", "US", [3000, 500, 12])
    table.add_new("LUTData", "OW", entries.tobytes())
    tags = {"Modality": "CR", "ModalityLUTSequence": [table], "RescaleIntercept": 5}
    image = read_image(save(tmp_path / "a.dcm", picture(PLANE, 12, colour, **tags)))
    expected = entries[np.clip(PLANE.astype(int) - 500, 0, 2999)]
    assert_array_equal(image, expected if colour == "MONOCHROME2" else 4095 - expected)


def test_an_empty_modality_table_leaves_one_rescale(tmp_path):
    path = save(tmp_path / "a.dcm", ct_slice(0, ModalityLUTSequence=[]))
    assert_array_equal(read_image(path), HOUNSFIELD[0])


def test_a_parametric_map_takes_its_real_world_scale(tmp_path):
    mapping = dataset(RealWorldValueSlope=1e-3, RealWorldValueIntercept=0.5)
    shared = [dataset(RealWorldValueMappingSequence=[mapping])]
    tags = picture(
        PLANE, SOPClassUID=uid.ParametricMapStorage, SharedFunctionalGroupsSequence=shared
    )
    assert_allclose(read_image(save(tmp_path / "a.dcm", tags)), PLANE / 1000 + 0.5, rtol=1e-6)


def padded(path, pixels, value, limit=None, vr="SS", z=0):
    tags = ct_slice(z, pixels=pixels)
    tags.add_new("PixelPaddingValue", vr, value)
    if limit is not None:
        tags.add_new("PixelPaddingRangeLimit", vr, limit)
    return save(path, tags)


@pytest.mark.parametrize(
    ("stated", "lost"),
    [((-2000,), 1), ((63536, None, "US"), 1), ((-2000, -1900), 2), ((-1900, -2000), 2)],
)
def test_padding_becomes_nan(tmp_path, stated, lost):
    pixels = PLANE.astype(np.int16)
    pixels[4], pixels[5] = -2000, -1900
    expected = pixels - 1024.0
    expected[4 : 4 + lost] = np.nan
    path = padded(tmp_path / "a.dcm", pixels, *stated)
    assert_array_equal(read_image(path), expected)
    assert_array_equal(read_as_release_0_2_0(path), pixels - 1024, strict=True)


def test_a_padding_value_that_is_not_used_changes_nothing(tmp_path):
    pixels = PLANE.astype(np.int16)
    image = read_image(padded(tmp_path / "a.dcm", pixels, -2000))
    assert_array_equal(image.values, pixels - 1024, strict=True)


def test_air_that_shares_the_padding_value_stays(tmp_path):
    pixels = PLANE + 2
    pixels[:2], pixels[6, 5:8] = 0, [0, 1, 0]
    image = read_image(padded(tmp_path / "a.dcm", pixels, 0, vr="US")).values
    assert np.isnan(image).sum() == np.isnan(image[:2]).sum() == pixels[:2].size
    assert image[6, 5:8].tolist() == [-1024, -1023, -1024]


def test_lossy_compression_does_not_hide_padding(data):
    exact = np.isnan(read_image(data / "formats/dicom/693_UNCR.dcm").values)
    blurred = np.isnan(read_image(get_testdata_file("693_J2KI.dcm", download=False)).values)
    assert 0.2 < exact.mean() < 0.22  # The corners outside a circle.
    assert (exact != blurred).mean() < 0.005


def test_a_study_leaves_padding_out(tmp_path):
    pixels = STORED.astype(np.int16)
    pixels[1:, :3] = -2000
    for z, plane in enumerate(pixels):
        padded(tmp_path / f"scan/{z}", plane, -2000, z=z)
    mean = mean_in_study(tmp_path, "scan")
    assert mean == pytest.approx(pixels[pixels != -2000].mean() - 1024)


def test_real_ultrasound_has_its_colours_and_its_scale(data):
    path = data / "formats/dicom/OBXXXX1A_rle.dcm"
    image = read_image(path)
    assert_array_equal(
        image.transpose("y", "x", ...), sitk.GetArrayFromImage(sitk.ReadImage(path))[0]
    )
    assert (*spacing_of(image), image.attrs["unit"]) == pytest.approx((0.262288, 0.262288, "mm"))
    old = read_as_release_0_2_0(path)
    assert_array_equal(old, pydicom.dcmread(path).pixel_array)
    assert old.attrs["unit"] == "pixel"


def region(delta, unit=3, right=13):
    return dataset(
        PhysicalUnitsXDirection=unit,
        PhysicalUnitsYDirection=3,
        PhysicalDeltaX=delta,
        PhysicalDeltaY=2 * delta,
        RegionLocationMaxX1=right,
    )


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"SequenceOfUltrasoundRegions": [region(0.5, unit=4), region(0.02)]}, (0.4, 0.2)),
        ({"SequenceOfUltrasoundRegions": [region(0.02), region(0.01)]}, None),
        ({"SequenceOfUltrasoundRegions": [region(0.02, right=27)]}, None),
        ({"ImagerPixelSpacing": [0.1, 0.2]}, (0.1, 0.2)),
        (
            {"ImagerPixelSpacing": [0.1, 0.2], "EstimatedRadiographicMagnificationFactor": 2},
            (0.05, 0.1),
        ),
        (
            {
                "ImagerPixelSpacing": [1, 1],
                "PixelSpacing": [0.8, 0.9],
                "EstimatedRadiographicMagnificationFactor": 2,
            },
            (0.8, 0.9),
        ),
        ({"ImagerPixelSpacing": [0.1, 0.2], "PixelSpacing": [0, 0]}, (0.1, 0.2)),
        ({"NominalScannedPixelSpacing": [0.3, 0.4]}, (0.3, 0.4)),
        ({"ImagePlanePixelSpacing": [0.3, 0.4]}, (0.3, 0.4)),
    ],
)
def test_pixel_sizes(tmp_path, tags, expected):
    image = read_image(save(tmp_path / "a.dcm", picture(PLANE, **tags)))
    assert image.attrs["unit"] == ("mm" if expected else "pixel")
    assert spacing_of(image) == pytest.approx(expected or (1, 1))


@pytest.mark.parametrize("space", ["YBR_FULL", "YBR_FULL_422", "YBR_PARTIAL_422"])
def test_ycbcr_becomes_rgb(tmp_path, space):
    colour = (200, 50, 120)
    ybr = np.array(Image.new("RGB", (4, 2), colour).convert("YCbCr"))
    if "PARTIAL" in space:
        ybr = np.rint([16, 128, 128] + (ybr - [0, 128, 128]) * [219, 224, 224] / 255).astype("u1")
    tags = picture(ybr, 8, "YBR_FULL")
    if "422" in space:
        tags.PixelData = ybr[0, 0, [0, 0, 1, 2]].tobytes() * 4
    tags.PhotometricInterpretation = space
    assert_allclose(read_image(save(tmp_path / "a.dcm", tags))[:, 1, 2], colour, atol=3)


@pytest.mark.parametrize("modalities", ["", "[modalities]\nct = {}\n"])
def test_padding_far_from_a_region_changes_none_of_its_features(tmp_path, modalities):
    """Resampling truncates integers, which padded scans must not escape by being floats."""
    pixels = np.random.default_rng(0).integers(900, 1300, (6, 60, 60), np.int16)
    for z, plane in enumerate(pixels):
        save(tmp_path / f"plain/{z}", ct_slice(z, pixels=plane))
        plane[:3] = -2000
        padded(tmp_path / f"padded/{z}", plane, -2000, z=z)
    structures(tmp_path / "rs.dcm", a=[box(z, 35, 20, 48, 40) for z in range(1, 5)])
    write(tmp_path / "m.csv", "subject,ct,mask", "P0,plain,rs.dcm", "P0,padded,rs.dcm")
    study = tmp_path / "study.toml"
    study.write_text(
        f'[cohort]\nmanifest = "m.csv"\nsubject = "subject"\n{modalities}[features]\n'
        'all = [{ use = "radiomics", resample = 1.1, log_sigma = [1] }]\n'
    )
    plain, with_padding = feature_table(study, jobs=1).values
    assert np.isfinite(plain).all()
    assert_allclose(with_padding, plain, rtol=1e-4, atol=1e-6)


def test_a_segmenter_takes_padding_for_air_and_not_for_water(tmp_path):
    pixels = np.zeros((20, 20), np.int16)
    pixels[:6], pixels[10:15, 5:15] = -2000, 1024
    image = read_image(padded(tmp_path / "a.dcm", pixels, -2000))
    step = create(Step, "segment", segmenter="threshold")
    found = step.apply(Sample("P0", {"ct": image})).masks["ct_mask"].values
    assert found[12, 10]
    assert not found[:6].any()


def padded_and_plain(folder):
    """One slice with its first rows padded, and the same with those rows as the next one."""
    pixels = np.random.default_rng(0).integers(900, 1300, (40, 40), np.int16)
    pixels[:3] = pixels[3]
    plain = read_image(save(folder / "plain.dcm", ct_slice(0, pixels=pixels)))
    pixels[:3] = -2000
    return read_image(padded(folder / "padded.dcm", pixels, -2000)), plain


def test_padding_does_not_move_a_threshold(tmp_path):
    with_padding, plain = padded_and_plain(tmp_path)
    inside = plain.copy(data=np.isfinite(with_padding.values))
    found, expected = (
        create(Step, "threshold").apply(Sample("P0", {"ct": image}, {"ct": inside})).masks["ct"]
        for image in (with_padding, plain)
    )
    assert_array_equal(found, expected)


def test_padding_does_not_spread_when_a_scan_is_moved(tmp_path):
    with_padding, plain = padded_and_plain(tmp_path)
    shift = np.array([[1, 0, -1 / np.pi], [0, 1, 1 / np.e], [0, 0, 1]])
    found, expected = (
        moved_image(each, plain, Placement(shift), True) for each in (with_padding, plain)
    )
    assert found.attrs["padded"]
    assert np.isnan(found[:3]).all()
    assert_array_equal(found[3:], expected[3:])
