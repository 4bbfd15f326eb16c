"""Reads NIfTI, Analyze, NRRD and MetaImage files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion import RGB, Choose, Reader, as_image
from fusion_plugins.readers.signatures import refuse_other_format
from fusion_plugins.readers.volumes import itk, metaimage, nifti, nrrd, slicer
from fusion_plugins.readers.volumes.detached import data_files
from fusion_plugins.readers.volumes.geometry import SCANNER, UNKNOWN, Geometry

if TYPE_CHECKING:
    from xarray import DataArray

NRRD, METAIMAGE = (".nrrd", ".nhdr"), (".mha", ".mhd")


class Volume(Reader):
    """Scans in millimetres, with an `affine` into LPS space, and Slicer's named segments."""

    suffixes = (".nii", ".nii.gz", ".hdr", ".hdr.gz", *NRRD, *METAIMAGE)
    threadsafe = True

    def read(self, path: Path, choose: Choose) -> DataArray:
        if path.suffix.lower() in NRRD:
            return self._read_nrrd(path, choose)
        if path.suffix.lower() in METAIMAGE:
            return _read_metaimage(path)
        return self._read_nifti(path)

    def recognises(self, path: Path) -> bool:
        """Take an .img file only beside its header, since DICOM files have that suffix too."""
        return nifti.partner(path, ".hdr") is not None

    def companions(self, path: Path) -> Sequence[Path]:
        if path.suffix.lower() in (*NRRD, *METAIMAGE):
            return data_files(path)
        return nifti.companions(path)

    def _read_nifti(self, path: Path) -> DataArray:
        header = nifti.read_header(path)
        pixels, dims = nifti.read_voxels(path, header)
        geometry = nifti.read_geometry(path, header)
        if self.conventions == 1 and not nifti.PAIRED.fullmatch(path.name):
            geometry = _as_simpleitk_places(path, geometry)
        if dims[-1] == "colour":
            return _wrap(pixels[..., : len(RGB)], [*dims[:-1], "channel"], geometry, RGB)
        return _wrap(pixels, dims, geometry)

    def _read_nrrd(self, path: Path, choose: Choose) -> DataArray:
        refuse_other_format(path, ".nrrd")
        fields = nrrd.read_fields(path)
        nrrd.check_supported(fields)
        for file in data_files(path):
            file.stat()  # SimpleITK fails alike on a missing file and on a damaged one.
        header = itk.read_header(path, itk.NRRD)
        pixels, dims = itk.read_voxels(header)
        nrrd.check_ending(path, fields, pixels.nbytes)
        geometry = itk.read_geometry(header)
        if self.conventions > 1:
            geometry = nrrd.complete_geometry(geometry, fields)
        image = _wrap(pixels, dims, geometry)
        if self.as_mask and slicer.has_segments(fields):
            return _chosen_segments(image, fields, choose)
        return image


def _read_metaimage(path: Path) -> DataArray:
    space = SCANNER if metaimage.states_position(path) else UNKNOWN
    header = itk.read_header(path, itk.METAIMAGE)
    return _wrap(*itk.read_voxels(header), replace(itk.read_geometry(header), space=space))


def _as_simpleitk_places(path: Path, geometry: Geometry) -> Geometry:
    """Return the geometry that SimpleITK reads, which often prefers the qform.

    A file that SimpleITK refuses keeps `geometry`.
    """
    with suppress(RuntimeError):
        theirs = itk.read_geometry(itk.read_header(path, itk.NIFTI))
        if np.allclose(theirs.affine, geometry.affine, atol=1e-3):
            return replace(geometry, affine=theirs.affine, spacing=theirs.spacing)
        return replace(theirs, space=SCANNER, others=(geometry.affine,))
    return geometry


def _chosen_segments(image: DataArray, fields: Mapping[str, str], choose: Choose) -> DataArray:
    grid = image.isel(channel=0, drop=True, missing_dims="ignore")
    segments = slicer.read_segments(image.values.reshape(grid.size, -1), fields)
    chosen = slicer.choose_segments(segments, choose)
    numbers = slicer.paint(chosen, grid.shape)
    mask = grid.copy(deep=False, data=numbers != 0)
    return mask.assign_coords(object=(grid.dims, numbers)) if len(chosen) > 1 else mask


def _wrap(
    pixels: NDArray[Any],
    dims: Sequence[str],
    geometry: Geometry,
    channels: Sequence[str] | None = None,
) -> DataArray:
    spacing = dict(zip("xyz", geometry.spacing, strict=True))
    image = as_image(pixels, dims, spacing=spacing, unit="mm", channels=channels)
    image.attrs |= geometry.attributes()
    return image
