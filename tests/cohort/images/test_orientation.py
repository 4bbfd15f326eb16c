"""The order in which a file stores its voxels changes no feature. SimpleITK reorders the files."""

from itertools import permutations, product

import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from scipy.spatial.transform import Rotation

import fusion
from fusion.cohort.images.orientation import anatomical, reordering
from tests.cohort.studies import features, manifest, study, texture

ORDERS = [
    "".join(letters) for axes in permutations(["LR", "PA", "SI"]) for letters in product(*axes)
]
SHAPE = (10, 12, 14)
Z, Y, X = np.indices(SHAPE)
INSIDE = (((Z - 4) / 4) ** 2 + ((Y - 5) / 5) ** 2 + ((X - 8) / 3) ** 2 < 1).astype("u1")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def stored(voxels, order, spacing=(1, 1.2, 1.4)):
    image = sitk.GetImageFromArray(voxels)
    image.SetSpacing(spacing)
    image.SetOrigin((5, -7, 11))
    return sitk.DICOMOrient(image, order)


def scan(name, voxels, order, **geometry):
    sitk.WriteImage(stored(voxels, order, **geometry), name := f"{name}_{order}.nrrd")
    return name


def bare_mask(voxels, order):
    """In its scan's stored order, and with no geometry."""
    pixels = sitk.GetArrayFromImage(stored(voxels, order))
    tifffile.imwrite(name := f"mask_{order}.tif", pixels, metadata={"axes": "ZYX"})
    return name


def alike(columns, extractors, **sections):
    """The features of one subject, who has a row for each order."""
    return features({"subject": ["s"] * len(columns["x"]), **columns}, extractors, **sections)


@pytest.mark.parametrize("order", ORDERS)
def test_every_order_becomes_lps_and_leads_back_to_the_file(order):
    voxels = texture(0, SHAPE)
    image = fusion.read_image(scan("x", voxels, order)).assign_attrs(plane="axial")
    reference = fusion.read_image(scan("x", voxels, "LPS"))
    turned = anatomical(image)
    np.testing.assert_array_equal(turned, voxels)
    np.testing.assert_allclose(turned.attrs["affine"], reference.attrs["affine"], atol=1e-9)
    assert fusion.spacing_of(turned) == pytest.approx((1.4, 1.2, 1))
    back = reordering(turned, "stored")
    np.testing.assert_array_equal(back.apply(turned), image)
    np.testing.assert_array_equal(back.inverse.apply(image), turned)


@pytest.mark.parametrize(
    "draw", [lambda v, o: scan("mask", v, o), bare_mask], ids=["placed", "bare"]
)
def test_features_are_those_of_the_lps_array(draw):
    voxels, orders = texture(0, SHAPE), ["LAS", "PIL", "RSA", "LPS"]
    columns = {
        "x": [scan("x", voxels, o) for o in orders],
        "mask": [draw(INSIDE, o) for o in orders],
    }
    for extractor in ("mazda", "shape"):
        expected = fusion.extract([voxels], extractor, masks=[INSIDE], spacing=(1.4, 1.2, 1))
        found = alike(columns, extractor)
        np.testing.assert_allclose(found, np.repeat(expected.to_numpy(), 4, axis=0), rtol=1e-6)


def test_thick_sagittal_slices_stay_slices():
    voxels = texture(0, SHAPE)
    files = [scan("x", voxels, order, spacing=(5, 1, 1)) for order in ("LPS", "PIL", "AIR")]
    sagittal = sitk.GetArrayFromImage(stored(voxels, "PIL"))
    expected = fusion.extract([sagittal], "mazda").to_numpy()
    np.testing.assert_allclose(alike({"x": files}, "mazda"), np.repeat(expected, 3, axis=0))


def test_the_plane_of_most_scans_holds_for_all_and_for_the_predictor():
    spacings = [(5, 1, 1)] * 6 + [(1, 1, 5)] * 2
    files = [scan(n, texture(n, SHAPE), "RAS", spacing=s) for n, s in enumerate(spacings)]
    result = fusion.run(study({"x": files}, "mazda", {"resample": False}), jobs=1)
    assert result.study.cohort.planes == {"x": "sagittal"}
    sagittal = sitk.GetArrayFromImage(stored(texture(7, SHAPE), "PIL"))
    np.testing.assert_allclose(result.features[7], fusion.extract([sagittal], "mazda").iloc[0])
    together = fusion.predict(result, "manifest.csv", jobs=1)["score"]
    alone = fusion.predict(result, manifest({"x": files[6:]}, "new.csv"), jobs=1)["score"]
    np.testing.assert_allclose(alone, together[6:])


def test_the_stored_order_can_be_kept():
    voxels = texture(0, SHAPE)
    found = alike({"x": [scan("x", voxels, "PIL")]}, "mazda", cohort={"planes": {"x": "stored"}})
    expected = fusion.extract([sitk.GetArrayFromImage(stored(voxels, "PIL"))], "mazda")
    np.testing.assert_allclose(found, expected)


def test_a_map_without_geometry_moves_with_the_scan_that_it_matches():
    voxels = texture(0, SHAPE)
    found = alike({"x": [scan("x", voxels, "PIL")], "y": [bare_mask(voxels, "PIL")]}, "mazda")
    np.testing.assert_allclose(found.filter(regex="^y_"), found.filter(regex="^x_"))


def test_bands_of_one_modality_may_be_stored_in_different_orders():
    nadh, fad = texture(0, SHAPE), texture(1, SHAPE)
    columns = {"nadh": [scan("nadh", nadh, "RAS")], "fad": [scan("fad", fad, "PIL")]}
    found = features(columns, modalities={"tpef": {"bands": {"nadh": "nadh", "fad": "fad"}}})
    ratio = fad / (nadh + fad.astype(float))
    assert found["redox_firstorder_Variance"].item() == pytest.approx(ratio.var())


@pytest.mark.parametrize("order", ["LAS", "RPI", "PIL"])
def test_a_centre_in_pixels_counts_them_as_the_file_does(order):
    voxels = np.full(SHAPE, 10, "u1") + texture(0, SHAPE) // 50
    voxels[3, 4, 9] = 250
    z, y, x = np.argwhere(sitk.GetArrayFromImage(stored(voxels, order)) == 250)[0]
    columns = {"scan": [scan("x", voxels, order)], "z": [z], "y": [y], "x": [x]}
    found = features(columns, steps=[{"use": "squares", "size": 3, "x": "x", "y": "y", "z": "z"}])
    assert found["scan_firstorder_Mean"].item() == pytest.approx(voxels[3, 3:6, 8:11].mean())


def test_one_scan_in_two_orders_under_two_subjects_is_refused():
    files = [scan("x", texture(0, SHAPE), order) for order in ("LPS", "RAS")]
    with pytest.raises(fusion.InputError, match="same pixels"):
        features({"x": files})


def test_drawn_masks_are_saved_and_scored_in_the_order_of_their_files():
    voxels = 20 + texture(0, SHAPE) // 20 + 200 * INSIDE
    rows = manifest({"x": [scan("x", voxels, "PIL")], "mask": [bare_mask(INSIDE, "PIL")]})
    table = fusion.segment("threshold", rows, "masks")
    drawn, truth = (tifffile.imread(f) > 0 for f in (f"masks/{table['x_mask'][0]}", "mask_PIL.tif"))
    dice = 2 * (drawn & truth).sum() / (drawn.sum() + truth.sum())
    assert dice > 0.7
    assert fusion.evaluate_segmenter("threshold", rows).samples["dice"].item() == pytest.approx(
        dice
    )


def tilted(voxels, axis, degrees, spacing):
    image = stored(voxels, "LPS", spacing)
    image.SetDirection(Rotation.from_euler(axis, degrees, degrees=True).as_matrix().ravel())
    return image


@pytest.mark.parametrize("spacing", [(1, 1, 1), (1, 1, 3)])
@pytest.mark.parametrize("axis", "xyz")
def test_a_scan_at_45_degrees_has_one_order(axis, spacing):
    image, files = tilted(texture(0, SHAPE), axis, 45, spacing), []
    for n, order in enumerate(permutations(range(3))):
        files.append(f"{n}.nii")
        sitk.WriteImage(sitk.Flip(sitk.PermuteAxes(image, order), [n > 2, n == 1, True]), files[-1])
    found = alike({"x": files}, "mazda").to_numpy()
    np.testing.assert_allclose(found, found[[0] * len(files)], rtol=1e-5)


def test_steeply_oblique_slices_stay_slices():
    """As in short-axis scans of the heart, some lie nearer to axial and some to sagittal."""
    voxels, angles = texture(0, SHAPE), [35, 40, 55]
    for degrees in angles:
        sitk.WriteImage(tilted(voxels, "y", degrees, (1, 1, 8)), f"{degrees}.nii")
    found = alike({"x": [f"{degrees}.nii" for degrees in angles]}, "mazda").to_numpy()
    np.testing.assert_allclose(found, found[[0, 0, 0]], rtol=1e-5)


def test_the_order_of_a_finer_mask_decides_no_tie():
    voxels, orders = texture(0, SHAPE), ["LPS", "RAI", "PIL"]
    fine = (texture(1, tuple(2 * size for size in SHAPE)) > 100).astype("u1")
    mask = stored(fine, "LPS", (0.5, 0.6, 0.7))
    mask.SetOrigin((5 - 0.25, -7 - 0.3, 11 - 0.35))
    for order in orders:
        sitk.WriteImage(sitk.DICOMOrient(mask, order), f"{order}.nii")
    columns = {"x": [scan("x", voxels, o) for o in orders], "mask": [f"{o}.nii" for o in orders]}
    means = alike(columns, "radiomics")["x_firstorder_Mean"]
    np.testing.assert_allclose(means, voxels[fine[1::2, 1::2, 1::2] > 0].mean())


@pytest.mark.parametrize("modalities", [{}, {"tpef": {"bands": {"nadh": "x", "fad": "y"}}}])
def test_a_bare_mask_has_the_order_of_its_own_file(modalities):
    x, y = texture(0, SHAPE), texture(1, SHAPE)
    scans = {"x": [scan("x", x, "LPS")], "y": [scan("y", y, "RAS")]}
    own = {"x_mask": [bare_mask(INSIDE, "LPS")], "y_mask": [bare_mask(INSIDE, "RAS")]}
    for masks in (own, {"mask": [scan("mask", INSIDE, "PIL")]}):
        found = alike(scans | masks, "radiomics", modalities=modalities).filter(regex="_Mean$")
        assert found.iloc[0, :2].tolist() == pytest.approx([v[INSIDE > 0].mean() for v in (x, y)])
    with pytest.raises(fusion.InputError, match="fits in two ways"):
        alike(scans | {"mask": own["x_mask"]}, "radiomics", modalities=modalities)
