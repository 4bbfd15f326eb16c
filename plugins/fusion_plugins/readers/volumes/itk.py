"""Reads the headers and voxels of NRRD and MetaImage files through SimpleITK."""

from __future__ import annotations

from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion import check_size
from fusion_plugins.readers.volumes.geometry import Geometry
from fusion_plugins.readers.volumes.metaimage import read_stream

if TYPE_CHECKING:
    from SimpleITK import ImageFileReader

NIFTI, NRRD, METAIMAGE = "NiftiImageIO", "NrrdImageIO", "MetaImageIO"

# The C libraries behind these formats keep their error state in globals.
_lock = Lock()


def read_header(path: Path, image_io: str) -> ImageFileReader:
    import SimpleITK as sitk

    header = sitk.ImageFileReader()
    # Naming the format saves asking each of ITK's readers about the file.
    header.SetImageIO(image_io)
    header.SetFileName(str(path))
    with _lock:
        warned = sitk.ProcessObject.GetGlobalWarningDisplay()
        sitk.ProcessObject.SetGlobalWarningDisplay(False)
        try:
            header.ReadImageInformation()
        finally:
            sitk.ProcessObject.SetGlobalWarningDisplay(warned)
    return header


def read_voxels(header: ImageFileReader) -> tuple[NDArray[Any], list[str]]:
    import SimpleITK as sitk

    shape, components = header.GetSize()[::-1], header.GetNumberOfComponents()
    shape += (components,) if components > 1 else ()
    check_size(shape)
    dims = ["x", "y", "z", "unknown_0", "unknown_1"][: header.GetDimension()][::-1]
    pixels = None
    if header.GetImageIO() == METAIMAGE:
        dtype = sitk.GetArrayFromImage(sitk.Image([1, 1], header.GetPixelID())).dtype
        pixels = read_stream(Path(header.GetFileName()), shape, dtype)
    if pixels is None:
        with _lock:
            pixels = sitk.GetArrayFromImage(header.Execute())
    return pixels, dims if pixels.ndim == len(dims) else [*dims, "channel"]


def read_geometry(header: ImageFileReader) -> Geometry:
    ndim = header.GetDimension()
    space = min(ndim, 3)
    steps = np.reshape(header.GetDirection(), (ndim, ndim)) * header.GetSpacing()
    affine = np.eye(4)
    affine[:space, :space] = steps[:space, :space]
    affine[:space, 3] = header.GetOrigin()[:space]
    return Geometry(affine, np.array([*header.GetSpacing(), 1, 1][:3]))
