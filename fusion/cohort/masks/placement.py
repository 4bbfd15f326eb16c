"""Brings a mask onto its image's grid, and refuses where their headers leave that in doubt."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion.cohort.images.grids import both_grids, covers, located, on_lattice, resample, same_grid
from fusion.errors import InputError

if TYPE_CHECKING:
    from xarray import DataArray

SCANNER, UNKNOWN = "scanner", "unknown"
"""Values of an image's attribute `space`, which says what its `affine` refers to."""


def onto_grid(inside: NDArray[Any], mask: DataArray, image: DataArray) -> NDArray[Any]:
    """Return `inside`, which has the grid of `mask`, on the grid of `image`."""
    both_located = located(mask) and located(image)
    if both_located and inside.ndim < image.ndim and "frame_of_reference" in mask.attrs:
        # Unlike other 2D masks, a DICOM slice says which slice it is.
        inside, mask = inside[None], mask.expand_dims("z")
    if both_located and inside.ndim == image.ndim:
        return inside if same_grid(mask, image) else _by_position(inside, mask, image)
    if inside.shape == image.shape:
        return inside
    if inside.shape[:-2] in ((), (1,)):
        plane = inside.reshape(inside.shape[-2:])
        grids = [each.isel(z=0, drop=True, missing_dims="ignore") for each in (mask, image)]
        # One slice may have been saved flipped or cropped.
        if both_located and not any(map(_at_origin, grids)) and on_lattice(*grids):
            plane = resample(plane, *grids)
        if plane.shape == image.shape[-2:]:
            return np.broadcast_to(plane, image.shape).copy()
    remedy = "Draw the mask on this image, or save it at the same size."
    if inside.shape[1:] == image.shape:
        remedy = (
            "The mask is a stack, and the image is flat or was projected by its modality. "
            "Draw the mask on the flat image, or read the stack with the modality `generic`."
        )
    raise InputError(
        f"The mask does not have its image's shape. {both_grids(mask, image)} {remedy}"
    )


def in_scanner_space(image: DataArray) -> DataArray:
    """Return the image with the scanner's coordinates, in which DICOM's outlines are given."""
    if _space(image) in (SCANNER, UNKNOWN) or len(readings := _readings(image)) == 1:
        return image
    return readings[1]


def _by_position(inside: NDArray[Any], mask: DataArray, image: DataArray) -> NDArray[Any]:
    if not inside.any():
        return np.zeros(image.shape, inside.dtype)
    if _match_voxel_for_voxel(mask, image):
        return inside
    image = _reading_that_fits(mask, image)
    if lost := _without_geometry(mask, image):
        raise InputError(
            f"The {lost} has a blank geometry, as when an array is saved with an identity matrix, "
            f"so the mask's place is not known. {both_grids(mask, image)} Save both with the "
            "scan's own origin, spacing and direction. If they match voxel for voxel, you can "
            "also save the mask as a TIFF stack, which states no place."
        )
    return resample(inside, mask, image)


def _match_voxel_for_voxel(mask: DataArray, image: DataArray) -> bool:
    """Whether two files of one shape differ only in how their headers describe one grid."""
    if mask.shape != image.shape:
        return False
    images = _readings(image)
    if any(same_grid(mask, each) for each in images):
        return True
    if any(same_grid(other, each) for other in _readings(mask)[1:] for each in images):
        # The mask's second matrix was copied from the image. Its first may have been changed since.
        if _space(mask) == _space(image) or on_lattice(mask, image):
            raise _two_places("mask", mask, image)
        return True
    if _at_origin(mask) and _at_origin(image) and _same_sizes(mask, image):
        return True
    # A mask that states a place may have been reoriented since it was drawn, so its image must too.
    unknown = [each for each in (mask, image) if _space(each) == UNKNOWN]
    return _space(mask) == UNKNOWN and (_same_sizes(mask, image) or any(map(_is_identity, unknown)))


def _reading_that_fits(mask: DataArray, image: DataArray) -> DataArray:
    """Return the image with whichever of its header's matrices the mask was drawn with."""
    readings = _readings(image)
    fitting = [each for each in readings if on_lattice(mask, each) and covers(each, mask)]
    if len(fitting) == 1:
        return fitting[0]
    if len(readings) == 1 or _space(mask) == _space(image):
        return image
    raise _two_places("image", mask, image)


def _without_geometry(mask: DataArray, image: DataArray) -> str:
    """Return "mask" or "image" if that one looks like a bare array and the other does not."""
    if covers(mask, image) and covers(image, mask):
        return ""
    same_voxels = sorted(mask.shape) == sorted(image.shape)
    if _at_origin(mask) and (same_voxels or _is_identity(mask) or _space(mask) == UNKNOWN):
        # Either may have been cut from a volume that does start at the origin.
        is_cut = on_lattice(mask, image) and (_at_origin(image) or covers(mask, image))
        return "" if is_cut and not same_voxels else "mask"
    if _is_identity(image) or _space(image) == UNKNOWN:
        is_cut = on_lattice(mask, image) or covers(image, mask) or covers(mask, image)
        return "" if is_cut and not same_voxels else "image"
    return ""


def _two_places(which: str, mask: DataArray, image: DataArray) -> InputError:
    return InputError(
        f"The {which} states two places that disagree, such as an sform and a qform, and either "
        f"could be meant. {both_grids(mask, image)} Save the {which} with one place only, or the "
        "mask on the image's own grid and with its header."
    )


def _readings(image: DataArray) -> list[DataArray]:
    """Return the image under each matrix that its header states, the preferred one first."""
    others = image.attrs.get("other_affines", ())
    return [image, *(image.assign_attrs(affine=other) for other in others)]


def _space(image: DataArray) -> str:
    return str(image.attrs.get("space", SCANNER))


def _at_origin(image: DataArray) -> bool:
    """Whether the image's first voxel lies at (0, 0, 0), and its axes run along x, y and z."""
    return np.array_equal(image.attrs["affine"] != 0, np.eye(4)[:, [2, 1, 0, 3]])


def _is_identity(image: DataArray) -> bool:
    return _at_origin(image) and np.allclose(_steps(image), 1)


def _same_sizes(mask: DataArray, image: DataArray) -> bool:
    return np.allclose(_steps(mask), _steps(image), rtol=1e-3, atol=0)


def _steps(image: DataArray) -> NDArray[Any]:
    """Return the voxel's sizes in the header's millimetres, whatever unit the cohort has."""
    return np.asarray(np.linalg.norm(image.attrs["affine"][:3, 3 - image.ndim : 3], axis=0))
