"""Maps from files and into files, as other readers see them."""

import json

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
import xarray
from scipy.spatial.transform import Rotation

import fusion

MEAN = "firstorder_Mean"
PIXELS = np.random.default_rng(0).integers(0, 999, (6, 9, 11)).astype(np.int16)
TURNED = Rotation.from_euler("xyz", [20, -35, 50], degrees=True).as_matrix()


def mean_map(image, **settings):
    return fusion.feature_maps(image, "radiomics", **{"features": MEAN, "jobs": 1, **settings})


def write_scan(path, pixels=PIXELS, direction=TURNED):
    image = sitk.GetImageFromArray(pixels)
    image.SetSpacing((0.7, 1.3, 4)[: pixels.ndim])
    image.SetOrigin((-40, 12.5, 300)[: pixels.ndim])
    image.SetDirection(np.ravel(direction))
    sitk.WriteImage(image, path)
    return sitk.ReadImage(path)


def assert_same_place(path, source):
    written = sitk.ReadImage(path)
    assert written.GetSize() == source.GetSize()
    for fact in ("GetOrigin", "GetSpacing", "GetDirection"):
        np.testing.assert_allclose(getattr(written, fact)(), getattr(source, fact)(), atol=1e-4)


@pytest.mark.parametrize("name", ["scan.nii.gz", "scan.nrrd", "scan.mha"])
@pytest.mark.parametrize(("direction", "stride"), [(TURNED, 1), (TURNED * [1, -1, 1], (1, 2, 3))])
def test_a_nifti_map_overlays_an_oblique_scan(tmp_path, name, direction, stride):
    source = write_scan(tmp_path / name, direction=direction)
    write_scan(tmp_path / "mask.nii", (PIXELS > 200).astype(np.uint8), direction)
    maps = mean_map(tmp_path / name, mask=tmp_path / "mask.nii", stride=stride)
    (file,) = maps.save(tmp_path / "maps")
    assert file.name == f"{MEAN}.nii.gz"
    assert_same_place(file, source)
    written = nibabel.load(file)
    np.testing.assert_allclose(
        written.affine, nibabel.load(tmp_path / "mask.nii").affine, atol=1e-4
    )
    np.testing.assert_array_equal(written.get_fdata().T, maps[MEAN])
    np.testing.assert_array_equal(maps[MEAN].notnull(), PIXELS > 200)
    assert fusion.same_grid(fusion.read_image(file), maps[MEAN])
    about = json.loads(written.header.extensions[0].get_content())
    assert about["extractor"] == {"use": "radiomics", "repair_stray_pixels": False, "bins": 32}


def test_a_2d_nifti_stays_2d(tmp_path):
    source = write_scan(tmp_path / "flat.nii", PIXELS[0], [[0.8, -0.6], [0.6, 0.8]])
    mean_map(tmp_path / "flat.nii", out=tmp_path / "map.nii")
    assert_same_place(tmp_path / "map.nii", source)


def test_a_part_of_a_scan_is_written_where_it_lay(tmp_path):
    source, image = write_scan(tmp_path / "scan.nii"), fusion.read_image(tmp_path / "scan.nii")
    mean_map(image[1:5, 2:, ::2].transpose("x", "z", "y"), out=tmp_path / "part.nii")
    assert_same_place(tmp_path / "part.nii", source[::2, 2:, 1:5])
    maximum = mean_map(image[1:5, 2:, ::2])[MEAN]
    np.testing.assert_allclose(nibabel.load(tmp_path / "part.nii").get_fdata().T, maximum, 1e-6)
    mean_map(image[3], out=tmp_path / "slice.nii")
    assert_same_place(tmp_path / "slice.nii", source[:, :, 3:4])


@pytest.mark.parametrize(("sform", "qform"), [(0, 0), (0, 1), (2, 1), (4, 1), (1, 0)])
def test_each_reader_places_the_map_as_it_places_the_scan(tmp_path, sform, qform):
    scan, own = nibabel.Nifti1Image(PIXELS.T, None), np.diag([0.7, 1.3, 4, 1])
    scan.set_qform(own, qform)
    scan.set_sform(nibabel.affines.from_matvec(TURNED, [5, 6, 7]) @ own, sform)
    scan.to_filename(source := tmp_path / "scan.nii")
    mean_map(source, out=(file := tmp_path / "map.nii"))
    assert_same_place(file, sitk.ReadImage(source))
    np.testing.assert_allclose(nibabel.load(file).affine, nibabel.load(source).affine, atol=1e-4)


def test_a_map_of_dicom_overlays_the_series(tmp_path, data):
    folder = data / "formats" / "dicom-seg" / "ct-3slice"
    mean_map(folder, stride=(1, 8, 8), out=tmp_path / "map.nii")
    series = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
    assert_same_place(tmp_path / "map.nii", series)


@pytest.mark.parametrize("pixels", [PIXELS, PIXELS[0], PIXELS[:3, :4, :3]])
def test_an_ome_tiff_has_named_channels_and_the_pixel_size(tmp_path, pixels):
    spacing = (2, 0.5, 0.25)[-pixels.ndim :]
    names = [MEAN, "glcm_Contrast", "glcm_Id"]
    maps = mean_map(pixels, spacing=spacing, unit="µm", features=names, stride=2)
    (file,) = maps.save(tmp_path / "maps.ome.tif")
    with tifffile.TiffFile(file) as tiff:
        stated = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]
        np.testing.assert_array_equal(tiff.asarray(), list(maps.values()))
    assert [channel["Name"] for channel in stated["Channel"]] == names
    assert (stated["PhysicalSizeX"], stated["PhysicalSizeYUnit"]) == (0.25, "µm")
    again = fusion.read_image(file).sel(channel=MEAN)
    assert (fusion.spacing_of(again), again.attrs["unit"]) == (spacing, "µm")
    first = maps.save(tmp_path / "each")[0]
    assert first.name == f"{MEAN}.ome.tif"
    np.testing.assert_allclose(sitk.ReadImage(first).GetSpacing()[:2], (0.25e-3, 0.5e-3), 1e-6)


def test_a_data_array_needs_no_attributes_and_no_channel_names():
    bare = xarray.DataArray(PIXELS, dims=("channel", "y", "x"))
    made = mean_map(bare, channel="ch2", spacing=2, unit="mm")[MEAN]
    np.testing.assert_array_equal(made, mean_map(PIXELS[1])[MEAN])
    assert (fusion.spacing_of(made), made.attrs["unit"]) == ((2, 2), "mm")


def test_nothing_is_replaced_without_force_and_no_input_even_with_it(tmp_path):
    write_scan(scan := tmp_path / "scan.nii")
    (notes := tmp_path / "notes.txt").write_text("mine")
    maps, before = mean_map(scan), scan.read_bytes()
    (file,) = maps.save(tmp_path / "map.nii")
    for out, force, cause in (
        (file, False, "exists"),
        (tmp_path, False, "other files"),
        (scan, True, "own input"),
    ):
        with pytest.raises(fusion.InputError, match=cause):
            maps.save(out, force=force)
    maps.save(tmp_path, force=True)
    assert (notes.read_text(), scan.read_bytes()) == ("mine", before)
    assert len(list(tmp_path.iterdir())) == 4


@pytest.mark.parametrize(
    ("image", "settings", "message"),
    [
        (np.broadcast_to(np.uint8(1), (500, 512, 512)), {"features": None}, "fewer features"),
        (np.broadcast_to(np.uint8(1), (500, 512, 512)), {"radius": 10}, "larger stride"),
        (np.broadcast_to(np.uint8(1), (2**17, 2**17)), {}, "Crop it"),
        (PIXELS, {"radius": 40}, "smaller radius"),
        (PIXELS, {"radius": 0}, "1 or more"),
        (PIXELS, {"radius": 1.5}, "whole number"),
        (PIXELS, {"stride": (2, 2)}, "3 axes"),
        (PIXELS, {"features": "glcm_contrast"}, "Did you mean 'glcm_Contrast'"),
        (PIXELS, {"mask": PIXELS < 0}, "mask is empty"),
        (PIXELS, {"resegment_range": (-9, -8)}, "leave no pixel"),
        (PIXELS, {"mask": PIXELS[0] > 0}, "image's grid"),
        (PIXELS, {"mask": PIXELS % 3}, "mask == 1"),
        (PIXELS, {"families": "diagnostics", "features": None}, "whole image"),
        (PIXELS, {"out": "maps.nrrd"}, "cannot be written as"),
        (PIXELS, {"out": "maps.nii", "features": "glcm*"}, "Name a folder"),
        (xarray.DataArray(PIXELS), {}, "only z, y and x"),
        (PIXELS[0, 0], {}, "2D or 3D"),
        (fusion.as_image(PIXELS, ["channel", "y", "x"], channels=list("abcdef")), {}, "--channel"),
    ],
)
def test_what_cannot_be_mapped_is_refused_with_a_remedy(image, settings, message):
    with pytest.raises(fusion.InputError, match=message):
        mean_map(image, **settings)


def test_an_extractor_of_whole_objects_is_refused():
    with pytest.raises(fusion.InputError, match="shape cannot be mapped"):
        fusion.feature_maps(PIXELS, "shape")
