"""A file that was cut short never opens, whatever its format and wherever it was cut."""

from functools import partial

import h5py
import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from PIL import Image
from scipy.io import savemat

from fusion import InputError, read_image
from fusion.cohort.images.reading.readers import Readers
from tests.readers.pyramids import write_ome_tiff

STACK = np.random.default_rng(0).integers(0, 256, (5, 32, 48), dtype=np.uint8)
COLOURS = np.dstack(STACK[:3])
CUTS = 24


def through_tifffile(pixels=STACK, **options):
    return partial(tifffile.imwrite, data=pixels, **options)


def through_pillow(mode="RGB", **options):
    return lambda path: Image.fromarray(COLOURS).convert(mode).save(path, **options)


def through_simpleitk(compressed):
    return lambda path: sitk.WriteImage(sitk.GetImageFromArray(STACK), path, compressed)


def through_nibabel(kind):
    return lambda path: kind(STACK, np.eye(4)).to_filename(path)


def pillow_pages(path):
    first, *others = map(Image.fromarray, STACK)
    first.save(path, save_all=True, append_images=others, compression="tiff_lzw")


def two_series(path):
    for pixels in (STACK, STACK[0, :20]):
        tifffile.imwrite(path, pixels, append=True, compression="jpeg")


def hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("image", data=STACK, compression="gzip")


CODECS = (None, "zlib", "lzw", "packbits", "zstd", "lzma", "jpeg", "jpeg2000", "png", "jpegxl")
WRITERS = {
    **{f"{codec}.tif": through_tifffile(STACK[0], compression=codec) for codec in CODECS},
    **{
        f"tiled-{codec}.tif": through_tifffile(COLOURS, compression=codec, tile=(16, 16))
        for codec in (None, "jpeg", "webp")
    },
    "pages.tif": through_tifffile(metadata=None),
    "jpeg-pages.tif": through_tifffile(metadata=None, compression="jpeg"),
    "shaped.tif": through_tifffile(),
    "imagej.tif": through_tifffile(imagej=True),
    "big.tif": through_tifffile(bigtiff=True, compression="zlib"),
    "stack.ome.tif": through_tifffile(metadata={"axes": "ZYX"}),
    "plane.ome.tif": through_tifffile(STACK[0], metadata={"PhysicalSizeX": 2, "PhysicalSizeY": 2}),
    "pyramid.ome.tif": lambda path: write_ome_tiff(path, STACK, "ZYX"),
    "series.tif": two_series,
    "pillow.tif": through_pillow(),
    "libtiff.tif": through_pillow(compression="jpeg", dpi=(5000, 5000)),
    "libtiff-pages.tif": pillow_pages,
    "one-bit.tif": through_pillow("1", compression="packbits"),
    **{f"{mode}.png": through_pillow(mode) for mode in ("RGB", "P", "1")},
    **{f"{mode}.bmp": through_pillow(mode) for mode in ("RGB", "P")},
    "baseline.jpg": through_pillow(),
    "progressive.jpg": through_pillow(progressive=True),
    **{f"raw.{end}": through_simpleitk(False) for end in ("nrrd", "nhdr", "mha", "mhd")},
    **{f"zipped.{end}": through_simpleitk(True) for end in ("nrrd", "nhdr", "mha", "mhd")},
    **{f"one.{end}": through_nibabel(nibabel.Nifti1Image) for end in ("nii", "nii.gz")},
    "two.nii": through_nibabel(nibabel.Nifti2Image),
    "pair.hdr": through_nibabel(nibabel.Nifti1Pair),
    "analyze.hdr": through_nibabel(nibabel.AnalyzeImage),
    "array.npy": lambda path: np.save(path, STACK),
    "array.npz": lambda path: np.savez_compressed(path, STACK),
    "plain.mat": lambda path: savemat(path, {"a": STACK[0]}),
    "zipped.mat": lambda path: savemat(path, {"a": STACK[0]}, do_compression=True),
    "array.h5": hdf5,
}
UNUSED = dict.fromkeys(("pages.tif", "shaped.tif", "imagej.tif"), 16)
"""tifffile ends these with bytes that no tag refers to."""


@pytest.mark.parametrize("name", WRITERS)
def test_a_truncated_file_never_opens(tmp_path, capfd, name):
    WRITERS[name](path := tmp_path / name)
    read = partial(read_image, path, axes="zyx", scene=1)
    assert read().size >= STACK[0].size
    capfd.readouterr()
    cut = Readers.installed().files(path)[-1]
    whole = cut.read_bytes()
    lengths = np.random.default_rng(0).integers(len(whole), size=CUTS)
    opened = []
    for length in {0, *lengths.tolist(), *(len(whole) - 2**n for n in range(8))}:
        # Some writers pad their files with zeros that nothing refers to.
        if whole[length : len(whole) - UNUSED.get(name, 0)].strip(b"\0"):
            cut.write_bytes(whole[:length])
            try:
                read()
                opened.append(len(whole) - length)
            except InputError as error:
                assert "truncated" in str(error) or "holds nothing" in str(error)
    assert not opened, "It opened with these numbers of bytes missing."
    assert capfd.readouterr().err == ""
