"""`fusion.read_image` beside the bare call of each format's library, from a warm disk cache.

The bare call is checked to give the same values, and is spared the axes, channel names and pixel
sizes. The command reads the file and takes its histogram.
"""

import json
from functools import partial
from pathlib import Path

import czifile
import h5py
import imagecodecs
import liffile
import nd2
import numpy as np
import oiffile
import ptufile
import pydicom
import roifile
import scipy.io
import sdtfile
import SimpleITK as sitk
import tifffile
import zarr
from pydicom.pixels import apply_rescale
from skimage.draw import polygon2mask

import fusion
from benchmarks.cases.case import OUT, Case
from benchmarks.cases.inputs import grown, tissue, write_manifest
from benchmarks.timing import DATA
from tests import decays
from tests.readers import constructed
from tests.readers.drawings import write_drawing
from tests.readers.pyramids import write_ome_zarr

PLANE, SLICES, SLICE = (1013, 1201), 7, (389, 457)
CLI = f"extract manifest.csv --extractor base_texture --jobs 1 --out {OUT}/features.csv"


def _itk_write(path, pixels):
    sitk.WriteImage(sitk.GetImageFromArray(pixels), path)


def _itk_read(path):
    return sitk.GetArrayFromImage(sitk.ReadImage(path))


def _hdf5(path):
    with h5py.File(path) as file:
        return file["image"][()]


def _dicom(path):
    tags = pydicom.dcmread(path)
    return apply_rescale(tags.pixel_array, tags)


def _czi(path, pixels):
    constructed.czi(path, [(plane, {"Z": z}) for z, plane in enumerate(pixels)])


def _case(text, path, library, bare, **more):
    write_manifest(image=[path])
    python, peer = partial(fusion.read_image, path), partial(bare, path)
    np.testing.assert_array_equal(python().values.ravel(), peer().ravel())
    return Case(text, python, CLI, library, peer, **more)


def plane(suffix, write, library, bare, scale):
    write(path := Path(f"image{suffix}"), tissue(1, grown(PLANE, scale))[0])
    return _case(f"1013 x 1201 {suffix}", path, library, bare)


def stack(suffix, write, library, bare, scale):
    write(path := Path(f"image{suffix}"), np.array(tissue(SLICES * scale, SLICE)))
    return _case(f"7 x 389 x 457 {suffix}", path, library, bare)


def nikon(_):
    """No library writes this format."""
    path = DATA / "formats" / "nd2" / "example-multichannel.nd2"
    return _case("A real .nd2", path, "nd2", nd2.imread, grows=False)


def lifetimes(suffix, library, bare, scale):
    counts = decays.stack(decays.decay([2]), 100, grown((97, 113), scale))
    path = decays.write_decays(Path(f"image{suffix}"), counts)
    return _case(f"256 x 97 x 113 {suffix}", path, library, bare)


def _sdt(path):
    with sdtfile.SdtFile(path) as file:
        return np.moveaxis(file.data[0], -1, 0)


def _ptu(path):
    return np.moveaxis(ptufile.imread(path, frame=-1, dtime=256), -1, 0)


def drawing(name, suffix, points_in, scale):
    shape, angles = grown(SLICE, scale), np.linspace(0, 2 * np.pi, 211, endpoint=False)
    rim = (0.35 + 0.1 * np.sin(7 * angles)) * np.array([np.cos(angles), np.sin(angles)])
    path = write_drawing(Path(f"drawn{suffix}"), ((0.5 + rim.T) * shape[::-1]).tolist())
    write_manifest(image=(images := tissue(1, shape)), mask=[path])
    grid, reader = fusion.as_image(images[0], "yx"), fusion.create(fusion.Reader, name)
    return Case(
        f"211 corners on 389 x 457 {suffix}",
        partial(reader.read_mask, path, lambda *_: 0, grid),
        CLI,
        "scikit-image",
        lambda: polygon2mask(shape, np.array(points_in(path))[:, ::-1]),
    )


def _json(*keys):
    def points_in(path):
        found = json.loads(path.read_bytes())
        for key in keys:
            found = found[key]
        return found

    return points_in


PLANES = {
    "picture": (".png", imagecodecs.imwrite, "imagecodecs", imagecodecs.imread),
    "numpy": (".npy", constructed.example, "NumPy", np.load),
    "text": (".asc", constructed.example, "NumPy", np.loadtxt),
    "hdf5": (".h5", constructed.example, "h5py", _hdf5),
    "matlab": (
        ".mat",
        lambda path, pixels: scipy.io.savemat(path, {"image": pixels}, do_compression=True),
        "SciPy",
        lambda path: scipy.io.loadmat(path)["image"],
    ),
    "ome_zarr": (
        ".zarr",
        lambda path, pixels: write_ome_zarr(path, [pixels], "yx", chunk=256),
        "zarr",
        lambda path: next(zarr.open_group(path, mode="r").array_values())[:],
    ),
}
STACKS = {
    "tiff": (
        ".ome.tif",
        partial(tifffile.imwrite, metadata={"axes": "ZYX"}),
        "tifffile",
        partial(tifffile.imread, maxworkers=1),
    ),
    "czi": (".czi", _czi, "czifile", czifile.imread),
    "lif": (".lif", partial(constructed.lif, axes="ZYX"), "liffile", liffile.imread),
    "olympus": (
        ".oib",
        lambda path, pixels: constructed.olympus(path, pixels[None], ["FITC"]),
        "oiffile",
        oiffile.imread,
    ),
    "volume": (".nii.gz", _itk_write, "SimpleITK", _itk_read),
    "dicom": (".dcm", _itk_write, "pydicom", _dicom),
}
DRAWINGS = {
    "imagej_roi": (".roi", lambda path: roifile.roiread(path).coordinates()),
    "labelme": (".json", _json("shapes", 0, "points")),
    "geojson": (".geojson", _json("geometry", "coordinates", 0)),
}
CASES = {
    **{name: partial(plane, *each) for name, each in PLANES.items()},
    **{name: partial(stack, *each) for name, each in STACKS.items()},
    **{name: partial(drawing, name, *each) for name, each in DRAWINGS.items()},
    "nd2": nikon,
    "sdt": partial(lifetimes, ".sdt", "sdtfile", _sdt),
    "ptu": partial(lifetimes, ".ptu", "ptufile", _ptu),
}
