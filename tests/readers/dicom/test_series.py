"""Series with localisers, several slice steps and several time points. All are simulated."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fusion import InputError, read_image
from tests.readers.scans import (
    AXIAL,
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
    save,
    series,
    structures,
)

CORONAL = AXIAL[:, [0, 2, 1]]
LOCALISER = ["ORIGINAL", "PRIMARY", "LOCALIZER"]
PHASES = np.stack([STORED[:3], STORED[3:], STORED[:3] // 2])


@pytest.mark.parametrize(
    "localiser",
    [
        {"axes": CORONAL, "ImageType": LOCALISER},
        {"axes": CORONAL, "pixels": STORED[0, :5], "PixelSpacing": [2, 2]},
        {"ImageType": LOCALISER},
        {"ImageType": LOCALISER, "ImagePositionPatient": None, "FrameOfReferenceUID": "1.7"},
    ],
    ids=["marked", "unmarked", "parallel", "unplaced"],
)
def test_a_localiser_is_left_out(tmp_path, localiser):
    clean = read_image(series(tmp_path))
    alone = save(tmp_path / "A", ct_slice(2, **localiser))
    image = read_image(tmp_path)
    assert_array_equal(image, clean)
    assert_array_equal(image.attrs["affine"], clean.attrs["affine"])
    assert image.attrs["frame_of_reference"] == "1.2.9"
    assert read_image(alone).ndim == 2


def test_a_series_of_localisers_is_read_only_when_chosen(tmp_path):
    clean = read_image(series(tmp_path, SeriesNumber=2))
    scout = {"SeriesInstanceUID": "1.4", "SeriesNumber": 1, "SeriesDescription": "Scout"}
    save(tmp_path / "A", ct_slice(0, CORONAL, ImageType=LOCALISER, **scout))
    assert_array_equal(read_image(tmp_path), clean)
    assert_array_equal(read_image(tmp_path, scene=2), clean)
    assert read_image(tmp_path, scene="scout").ndim == 2


def ramp(folder, levels, axes=AXIAL):
    """Each slice holds 100 times its level."""
    for number, z in enumerate(levels):
        pixels = np.full(STORED.shape[1:], round(100 * z) + 1024, np.uint16)
        save(folder / f"IM{number}", ct_slice(z, axes, pixels, InstanceNumber=number))
    return folder


@given(
    st.permutations([0.5, 1, 1.25, 2.5]),
    st.tuples(st.integers(2, 5), st.integers(2, 5)),
    st.booleans(),
    st.sampled_from([AXIAL, OBLIQUE]),
)
def test_two_slice_steps_keep_every_value_in_its_place(
    tmp_path_factory, steps, counts, joined, axes
):
    joint = [(steps[0] + steps[1]) / 2] if joined else []
    gaps = [*[steps[0]] * counts[0], *joint, *[steps[1]] * counts[1]]
    levels = np.cumsum([0, *gaps])
    image = read_image(ramp(tmp_path_factory.mktemp("scan"), levels, axes))
    corners = [(image.attrs["affine"] @ [z, 0, 0, 1])[:3] for z in range(image.sizes["z"])]
    found = (np.array(corners) - place(0, 0, 0)) @ axes[:, 2] / 2
    # An end slice may lie up to half a step beyond the scan, and then repeats the last value.
    assert_allclose(image.values[:, 3, 3], 100 * found.clip(0, levels[-1]), atol=13)
    assert_allclose(found[[0, -1]], levels[[0, -1]], atol=min(steps[:2]) / 2 + 1e-4)
    if abs(steps[0] - steps[1]) > 0.25:
        assert image.attrs["spacing"]["z"] == pytest.approx(2 * min(steps[:2]), abs=1e-4)


def test_the_finest_slices_keep_their_values(tmp_path):
    image = read_image(series(tmp_path, [0, 2.5, 5, 6, 7, 8]))
    assert_array_equal(image[5:], HOUNSFIELD[[5, 0, 1, 2]])
    assert_allclose(image[1], 0.6 * STORED[0] + 0.4 * STORED[2] - 1024, atol=1e-3)


def test_instance_numbers_show_that_a_coarse_run_has_lost_its_slices(tmp_path, refusal):
    series(tmp_path, range(9))
    for lost in (5, 7):
        (tmp_path / f"IM{lost}").unlink()
    assert "IM4 and IM6 lie 4 mm apart, and other slices 2 mm" in refusal(tmp_path)


def test_contours_fill_the_thick_slices_of_a_resampled_series(tmp_path):
    scan = ramp(tmp_path / "ct", [0, 1, 2, 5, 8, 11])
    path = structures(tmp_path / "rs.dcm", a=[box(z, 0, 0, 2, 2) for z in (1, 5, 8)])
    assert np.flatnonzero(mask_of(path, scan).any(axis=(1, 2))).tolist() == [1, 4, 5, 6, 7, 8, 9]


def dynamic(folder, stamp):
    """The files' names run against time."""
    for t, z in np.ndindex(PHASES.shape[:2]):
        save(folder / f"T{2 - t}Z{z}", ct_slice(z, pixels=PHASES[t, z], **stamp(t, z)))
    return folder


STAMPS = {
    "counter": lambda t, z: {"TemporalPositionIdentifier": 9 + t, "AcquisitionTime": "1200"},
    "trigger": lambda t, z: {"TriggerTime": 45 * t * t + z},
    "pet": lambda t, z: {"FrameReferenceTime": 6e4 * t},
    "clock": lambda t, z: {"AcquisitionTime": f"1200{10 * z + t:02}.5"},
    "midnight": lambda t, z: {
        "AcquisitionDate": "20200131" if t < 1 else "20200201",
        "AcquisitionTime": ["235950", "000010", "000030"][t],
    },
    "zone": lambda t, z: {"AcquisitionDateTime": f"2020010112000{t}.25-0500"},
    "number": lambda t, z: {"AcquisitionNumber": t + 1},
}


@pytest.mark.parametrize("stamp", STAMPS.values(), ids=STAMPS)
def test_time_points_are_found_and_ordered(tmp_path, stamp):
    image = read_image(dynamic(tmp_path, stamp))
    assert image.dims == ("time", "z", "y", "x")
    assert_array_equal(image, PHASES.astype(int) - 1024)
    second = read_image(tmp_path, time=2)
    assert_array_equal(second, image[1])
    assert_allclose((second.attrs["affine"] @ [2, 1, 3, 1])[:3], place(2, 1, 3))


def test_an_enhanced_file_has_time_points(tmp_path):
    order = np.random.default_rng(0).permutation(list(np.ndindex(3, 3))).tolist()
    tags = ct_slice(0, pixels=np.array([PHASES[t, z] for t, z in order]))
    tags.PerFrameFunctionalGroupsSequence = [
        dataset(
            PlanePositionSequence=[dataset(ImagePositionPatient=place(z, 0, 0))],
            FrameContentSequence=[dataset(TemporalPositionIndex=t + 1)],
        )
        for t, z in order
    ]
    assert_array_equal(read_image(save(tmp_path / "a.dcm", tags)), PHASES.astype(int) - 1024)


def test_a_cine_loop_has_time_points(tmp_path):
    path = save(tmp_path / "a.dcm", picture(STORED, FrameIncrementPointer=0x00181063, FrameTime=30))
    assert_array_equal(read_image(path, time=3), STORED[2])
    assert read_image(path, axes="zyx").dims == ("z", "y", "x")


def test_a_study_measures_one_phase_inside_a_structure(tmp_path):
    dynamic(tmp_path / "dce", STAMPS["counter"])
    structures(tmp_path / "rs.dcm", a=[box(1, 1, 1, 5, 5)])
    mean = mean_in_study(tmp_path, "dce", "rs.dcm", time=2)
    assert mean == pytest.approx(PHASES[1, 1, 1:5, 1:5].mean() - 1024)
    with pytest.raises(InputError, match="3 time points"):
        mean_in_study(tmp_path, "dce", "rs.dcm")


def test_incomplete_or_mixed_phases_are_refused(tmp_path, refusal):
    echoes = dynamic(tmp_path / "echoes", lambda t, z: {"EchoTime": t, "AcquisitionNumber": t})
    assert "differ in EchoTime" in refusal(echoes)
    scan = dynamic(tmp_path / "dce", STAMPS["counter"])
    (scan / "copy").write_bytes((scan / "T1Z1").read_bytes())
    assert "T1Z1 and copy lie at the same position" in refusal(scan)
    (scan / "copy").unlink()
    for z in range(3):  # In the end, each position has two time points, but not the same two.
        (scan / f"T{z}Z{z}").unlink()
        assert "lacks some of those times" in refusal(scan)


def test_phases_with_only_content_times_and_unlike_rounding_are_told_apart(tmp_path):
    moments = [("20200102", "000005"), ("20200101", "235950")]
    for phase, (date, time) in enumerate(moments):
        for z in range(3):
            pixels, times = STORED[3 * phase + z], {"ContentDate": date, "ContentTime": time}
            save(tmp_path / f"{phase}_{z}", ct_slice(z + 0.002 * phase, pixels=pixels, **times))
    assert_array_equal(read_image(tmp_path, time=1), HOUNSFIELD[3:])
