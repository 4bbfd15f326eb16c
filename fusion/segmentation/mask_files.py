"""Draws one case's masks, and writes them as TIFF files that ImageJ and Fiji open."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xarray import DataArray

from fusion.cohort.images.orientation import AS_STORED, reordering
from fusion.cohort.masks.objects import labels_of
from fusion.interfaces import spacing_of
from fusion.segmentation.cases import Case, Cases, placed
from fusion.segmentation.model import SegmentationModel
from fusion.segmentation.scoring import measure

MASKS = "masks"
EXIF_ORIENTATION = 274
"""The TIFF tag by which a mask says that it is turned as its photograph is."""
EXACT_IN_FLOAT32 = 2**24


def write_case(
    model: SegmentationModel,
    cases: Cases,
    channels: Sequence[str],
    folder: Path,
    numbered: tuple[int, Case],
) -> dict[str, Any]:
    """Write the masks of a case under `folder`, and return its row of the table that lists them."""
    number, case = numbered
    with placed(case):
        sample = cases.sample(case)
        masks = model.segment(sample, channels)
    row: dict[str, Any] = {"subject": case.record.subject, "sample": sample.name}
    row["train_only"] = model.has_seen(sample)
    for at, (name, mask) in enumerate(masks.items(), start=1):
        words = (re.sub(r"[^\w-]+", "_", text)[-30:] for text in (sample.name, name))
        row[name] = f"{MASKS}/{number}-{at}_{'_'.join(words)}.tif"
        write_mask(mask, folder / row[name])
        row |= {f"{name}_{measurement}": value for measurement, value in measure(mask).items()}
    return row


def write_mask(mask: DataArray, file: Path) -> None:
    """Write a mask as 0 and 255, or its objects as a label image, with the size of its pixels."""
    import tifffile

    # A TIFF file has no geometry, so it must match its image's file pixel for pixel.
    stored = reordering(mask, AS_STORED).apply(mask)
    is_numbered = "object" in mask.coords
    pixels = _for_imagej(labels_of(stored)) if is_numbered else stored.values * np.uint8(255)
    *depth, height, width = spacing_of(stored)
    about: dict[str, Any] = {
        "axes": "ZYX"[-mask.ndim :],
        "min": 0,
        "max": max(int(pixels.max()), 1),
    }
    if (unit := mask.attrs.get("unit", "pixel")) != "pixel":
        about["unit"] = unit.replace("µ", "u")
        about |= {"spacing": depth[0]} if depth else {}
    tifffile.imwrite(
        file,
        pixels,
        imagej=True,
        compression="zlib",
        resolution=(1 / width, 1 / height),
        metadata=about,
        extratags=[(EXIF_ORIENTATION, "H", 1, mask.attrs.get("exif_orientation", 1), True)],
    )


def _for_imagej(labels: NDArray[Any]) -> NDArray[Any]:
    """Return labels in 16 bits or, since ImageJ has no wider integers, as floats."""
    if labels.max() > EXACT_IN_FLOAT32:
        labels = np.searchsorted(np.union1d(labels, np.zeros(1, labels.dtype)), labels)
    return labels.astype(np.uint16 if labels.max() <= np.iinfo(np.uint16).max else np.float32)
