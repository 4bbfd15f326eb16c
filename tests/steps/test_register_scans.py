"""Scans are registered from the places that their files state, about all three axes."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

import fusion
from benchmarks.scan_registration import middle, moved, scan, shift
from fusion_plugins import release_0_2_0
from fusion_plugins.steps.registration.refinement import generators
from fusion_plugins.steps.registration.scans.agreement import ScanPair
from fusion_plugins.steps.registration.scans.edges import (
    brightness,
    edges_of,
    scan_of,
    tissue_layers,
)
from fusion_plugins.steps.registration.step import Register
from tests.steps.test_register import image, pair, worst_error

CT_AFFINE = np.array([[0, 0, 1.5, -30], [0, 1.5, 0, -33], [2.5, 0, 0, -30], [0, 0, 0, 1]])


def turn(*degrees):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec(degrees, degrees=True).as_matrix()
    return matrix


def simulated(values, affine, shape, seed=0):
    """A noisy scan of a simulated body, whose air, fat, muscle and bone have the `values`."""
    rng = np.random.default_rng(seed)
    body = ndimage.gaussian_filter(rng.normal(size=(64, 64, 64)), 2.5)
    to_body = shift([32] * 3) @ np.diag([0.5, 0.5, 0.5, 1]) @ affine
    seen = ndimage.affine_transform(body / body.std(), to_body, output_shape=shape, order=1)
    pixels = ndimage.gaussian_filter(np.take(values, np.digitize(seen, [-1.2, -0.2, 1.2])), 0.5)
    return scan(pixels + rng.normal(0, 8, shape), affine)


def ct():
    return simulated([-1000.0, -100, 50, 600], CT_AFFINE, (25, 44, 40))


def oblique_mri(seed=0):
    """Sagittal, oblique, stored with one axis reversed, and with its middle elsewhere."""
    axes = np.array([[3, 0, 0, -22], [0, 0, -1.8, 38], [0, 1.8, 0, -25], [0, 0, 0, 1]])
    return simulated([40.0, 900, 350, 100], turn(20, -10, 15) @ axes, (20, 34, 36), seed)


def error_of(step, fixed, moving, mistake):
    """The worst error in the fixed voxels, where the moving scan's header has the `mistake`."""
    truth = np.linalg.solve(moving.attrs["affine"], fixed.attrs["affine"])
    return worst_error(step, fixed, scan(moving.values, mistake @ moving.attrs["affine"]), truth)


@pytest.mark.parametrize(
    "mistake",
    [shift([6, -5, 5]) @ turn(12, -14, 8), shift([300, 80, -900]) @ turn(-9, 5, 0)],
    ids=["near", "unrelated frames"],
)
@pytest.mark.parametrize("ct_is_fixed", [True, False])
def test_oblique_scan_of_another_contrast(mistake, ct_is_fixed):
    scans = [ct(), oblique_mri()][:: 1 if ct_is_fixed else -1]
    assert error_of(Register(), *scans, mistake) < 0.6


def test_a_scan_and_its_mask_arrive_on_the_fixed_grid():
    mri = oblique_mri()
    mri = scan(mri.values, shift([5, 6, -4]) @ turn(5, 0, -7) @ mri.attrs["affine"])
    sample = fusion.Sample("one", {"ct": ct(), "mri": mri}, {"mri": mri.copy(data=mri > 600)})
    after = Register(fixed="ct").apply(sample)
    assert np.median(ct().values[after.masks["mri"].values]) == pytest.approx(-100, abs=15)
    assert np.median(after.images["mri"].values[after.masks["mri"].values]) > 700


def test_large_tilts_when_asked():
    step = Register(max_rotation=0, max_tilt=45)
    assert error_of(step, ct(), oblique_mri(), turn(40, -35, 0)) < 0.6


def test_a_stack_without_a_place_is_searched_for_tilts():
    shape, truth = (32, 32, 32), shift([15.5] * 3) @ turn(0, 27, -22) @ shift([-15.5] * 3)
    step = Register(transform="rigid", max_rotation=0, max_tilt=30)
    assert worst_error(step, *map(image, pair(truth, shape, shape)), truth) < 0.5


@pytest.mark.parametrize("factor", [1, 0, np.nan], ids=["another body", "blank", "undefined"])
def test_what_does_not_match_is_refused(factor):
    other = oblique_mri(seed=1)
    sample = fusion.Sample("odd", {"ct": ct(), "mri": other.copy(data=other.values * factor)})
    with pytest.raises(fusion.InputError, match="mri could not be registered to ct"):
        Register().apply(sample)


def test_the_files_can_be_trusted():
    step, mri = Register(transform="none"), oblique_mri()
    after = step.apply(sample := fusion.Sample("one", {"ct": ct(), "mri": mri}))
    expected = simulated([40.0, 900, 350, 100], CT_AFFINE, ct().shape)
    inside = after.masks["mri"].values
    assert np.corrcoef(after.images["mri"].values[inside], expected.values[inside])[0, 1] > 0.95
    assert step.explain({"one": (sample, after)})
    away = scan(mri.values, shift([500, 0, 0]) @ mri.attrs["affine"])
    with pytest.raises(fusion.InputError, match="different places"):
        step.apply(fusion.Sample("one", {"ct": ct(), "mri": away}))


def test_the_slope_of_the_score_is_its_derivative():
    first, second = (scan_of([each.values], each.attrs["affine"]) for each in (ct(), oblique_mri()))
    edges = edges_of(first, tissue_layers(first), 3, 3), edges_of(second, brightness(second), 3, 2)
    scans, matrix = ScanPair(edges, 3000), shift([2, -1, 1]) @ turn(3, 2, -4)
    points = scans._scatter_points(matrix)
    for step in 1e-4 * generators("rigid", 3):
        ahead, behind = (scans._score(points, matrix + each)[0].score for each in (step, -step))
        slope = np.sum(scans._score(points, matrix)[1] * step[:3])
        assert (ahead - behind) / 2 == pytest.approx(slope, rel=0.03, abs=2e-7)


def test_noise_does_not_pull_a_scan_to_half_a_voxel():
    """Interpolation averages noise away most between voxels, which a lattice of points rewards."""
    tissues = ct()
    smooth = ndimage.gaussian_filter(np.clip(tissues.values, -300, 100), (2, 3, 3))
    noise = np.random.default_rng(0).normal(0, 0.5 * smooth.std(), smooth.shape)
    pet = scan((smooth + noise + 600)[:, ::3, ::3], CT_AFFINE @ np.diag([1, 3, 3, 1]))
    matrix, _ = Register(transform="translation").find([tissues], [pet])
    assert abs(matrix[0, 3]) < 0.2


@pytest.mark.parametrize(
    "files",
    [
        ("pyradiomics/brain1_image.nrrd", "pyradiomics/brain2_image.nrrd"),
        ("sts-pet-ct-mr/STS_002/ct.nii.gz", "sts-pet-ct-mr/STS_051/pet.nii.gz"),
    ],
    ids=["two heads", "two round tumours"],
)
def test_another_patient_of_like_anatomy_is_refused(data, files):
    own, other = (fusion.read_image(data / each) for each in files)
    assert Register().find([own], [other])[1] < 2


def test_release_0_2_0_still_starts_from_the_middles():
    step = Register(**release_0_2_0.settings("step", "register", {}, "") | {"max_rotation": 0})
    assert (step.transform, step.max_tilt, step.deformable) == ("affine", 0, False)
    mri = oblique_mri()
    away = scan(mri.values, shift([9, 0, 0]) @ mri.attrs["affine"])
    assert np.array_equal(step.find([ct()], [mri])[0], step.find([ct()], [away])[0])


@pytest.mark.parametrize(("name", "subject"), [("pet", "010"), ("pet", "028"), ("mr_t1", "010")])
def test_real_sarcoma_returns_and_another_patient_is_refused(data, name, subject):
    """These are scans whose files are well aligned. The benchmark has the rates over all."""
    fixed, own, other = (
        fusion.read_image(data / "sts-pet-ct-mr" / f"STS_{patient}" / f"{each}.nii.gz")
        for patient, each in ((subject, "ct"), (subject, name), ("043", name))
    )
    changed, back = moved(own, "pixels", np.random.default_rng(0))
    matrix, quality = Register().find([fixed], [changed])
    stated = np.linalg.solve(own.attrs["affine"], fixed.attrs["affine"])
    centre = [*np.divide(fixed.shape, 2), 1]
    assert quality > 2
    assert np.linalg.norm((back @ matrix - stated) @ centre) < 1.5
    centred = scan(other.values, shift(middle(fixed) - middle(other)) @ other.attrs["affine"])
    assert Register().find([fixed], [centred])[1] < 2
