"""Aligns a mask with a photograph that its EXIF orientation turns for display."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fusion.errors import InputError

if TYPE_CHECKING:
    from xarray import DataArray

ORIENTATION = "exif_orientation"
UPRIGHT = 1
TURNS = {1: "", 2: "x", 3: "yx", 4: "y", 5: "t", 6: "ty", 7: "tyx", 8: "tx"}
"""The steps from the displayed picture to the stored one: transpose (t), then flip y or x."""
INVERSES = {6: 8, 8: 6}
"""The orientation that undoes another. Those that are not listed undo themselves."""


def follow_rotation(mask: DataArray, image: DataArray, conventions: int) -> DataArray:
    """Return a mask in the orientation in which its image is stored.

    A reader leaves pixels as they are stored, and gives their orientation as the attribute
    `exif_orientation`. A mask without it may have been made on either form of the photograph.
    """
    own, wanted = _orientation(mask), _orientation(image)
    if own == wanted:
        return mask
    turned = _turn(_turn(mask, INVERSES.get(own, own)), wanted)
    if turned.shape[-2:] != image.shape[-2:]:
        return mask
    both_say = ORIENTATION in mask.attrs and ORIENTATION in image.attrs
    if both_say or mask.shape[-2:] != image.shape[-2:]:
        return turned
    if conventions == 1 or bool((turned.data == mask.data).all()):
        return mask
    which = "The mask" if wanted == UPRIGHT else "Its image"
    raise InputError(
        f"{which} has the EXIF orientation {max(own, wanted)}, which some programs apply and "
        "others ignore, so the mask fits in two ways. Save that file without the tag, and turned "
        "as it was when the mask was drawn."
    )


def _orientation(image: DataArray) -> int:
    orientation = image.attrs.get(ORIENTATION)
    return int(orientation) if orientation in TURNS else UPRIGHT


def _turn(image: DataArray, orientation: int) -> DataArray:
    if not (steps := TURNS[orientation]):
        return image
    dims = image.dims
    # Positions in a mask's own coordinates would no longer hold.
    image = image.drop_vars(["y", "x"], errors="ignore")
    if "t" in steps:
        image = image.rename(y="x", x="y").transpose(*dims)
    return image.isel({dim: slice(None, None, -1) for dim in steps.lstrip("t")})
