"""NIfTI, NRRD and MetaImage."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion import RGB, Choose, Floats, Reader, as_image, check_size
from fusion_plugins.readers.detached import data_files
from fusion_plugins.readers.metaimage import read_stream
from fusion_plugins.readers.nifti import read_voxels

if TYPE_CHECKING:
    from SimpleITK import ImageFileReader
    from xarray import DataArray

ITK_FORMATS = dict.fromkeys((".nrrd", ".nhdr"), "NrrdImageIO")
ITK_FORMATS |= dict.fromkeys((".mha", ".mhd"), "MetaImageIO")

# The C libraries behind these formats keep their error state in globals.
_itk_lock = Lock()


class Volume(Reader):
    """Scans in millimetres, with an `affine` into the scanner's LPS space."""

    suffixes = (".nii", ".nii.gz", *ITK_FORMATS)
    threadsafe = True

    def read(self, path: Path, choose: Choose) -> DataArray:
        if image_io := ITK_FORMATS.get(path.suffix.lower()):
            with _itk_lock:
                header = _read_header(path, image_io)
                pixels, dims = _itk_voxels(header)
        else:
            pixels, dims = read_voxels(path)
            with _itk_lock:
                header = _read_header(path, "NiftiImageIO")
        colour = dims[-1] == "colour"
        return as_image(
            pixels[..., : len(RGB)] if colour else pixels,
            [*dims[:-1], "channel"] if colour else dims,
            spacing=dict(zip("xyz", header.GetSpacing(), strict=False)),
            unit="mm",
            channels=RGB if colour else None,
            affine=_affine(header),
        )

    def companions(self, path: Path) -> Sequence[Path]:
        return data_files(path) if path.suffix.lower() in ITK_FORMATS else []


def _read_header(path: Path, image_io: str) -> ImageFileReader:
    import SimpleITK as sitk

    header = sitk.ImageFileReader()
    # Naming the format saves asking each of ITK's readers about the file.
    header.SetImageIO(image_io)
    header.SetFileName(str(path))
    warned = sitk.ProcessObject.GetGlobalWarningDisplay()
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    try:
        header.ReadImageInformation()
    finally:
        sitk.ProcessObject.SetGlobalWarningDisplay(warned)
    return header


def _itk_voxels(header: ImageFileReader) -> tuple[NDArray[Any], list[str]]:
    import SimpleITK as sitk

    shape, components = header.GetSize()[::-1], header.GetNumberOfComponents()
    shape += (components,) if components > 1 else ()
    check_size(shape)
    dims = ["x", "y", "z", "unknown_0", "unknown_1"][: header.GetDimension()][::-1]
    pixels = None
    if header.GetImageIO() == "MetaImageIO":
        dtype = sitk.GetArrayFromImage(sitk.Image([1, 1], header.GetPixelID())).dtype
        pixels = read_stream(Path(header.GetFileName()), shape, dtype)
    if pixels is None:
        pixels = sitk.GetArrayFromImage(header.Execute())
    return pixels, dims if pixels.ndim == len(dims) else [*dims, "channel"]


def _affine(header: ImageFileReader) -> Floats:
    ndim = header.GetDimension()
    space = min(ndim, 3)
    steps = np.reshape(header.GetDirection(), (ndim, ndim)) * header.GetSpacing()
    affine = np.eye(4)
    affine[:space, :space] = steps[:space, :space]
    affine[:space, 3] = header.GetOrigin()[:space]
    return affine[:, [2, 1, 0, 3]]
