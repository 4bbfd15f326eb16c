"""Lists the settings that the image files state, for the table of a paper.

Unlike the descriptors, these are exact, include the size of an image, and count each file once.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fusion.cohort.images.orientation import THICK
from fusion.cohort.manifest.rows import ManifestRow
from fusion.features.inspection import descriptors
from fusion.features.inspection.stored_bands import Band, Stored

Settings = dict[str, str | float]


def list_protocols(
    records: Sequence[ManifestRow], samples: Sequence[Stored], columns: Sequence[str]
) -> list[dict[str, Any]]:
    """Return each distinct `settings` of an `image` column, with the `subjects` of its files.

    A file that several of a subject's rows share, as its lesions do, counts once.
    """
    found: dict[object, dict[str, Any]] = {}
    for column in columns:
        seen = set()
        for record, sample in zip(records, samples, strict=True):
            bands = [band for band in sample.bands.values() if band.column == column]
            shown = [band for band in bands if not band.is_blank]
            file = record.subject, sample.pixels.get(column), str(record.images.get(column))
            if record.augmented or not shown or file in seen:
                continue
            seen.add(file)
            is_grey = column in sample.forms and sample.forms[column]["colours"] == "grey"
            settings = _settings(shown[0], 1 if is_grey else len(bands))
            protocol = {"image": column, "settings": settings, "subjects": []}
            key = column, *settings.items()
            found.setdefault(key, protocol)["subjects"].append(record.subject)
    return list(found.values())


def _settings(band: Band, channels: int) -> Settings:
    settings = {
        **band.scanner,
        **_geometry(band),
        descriptors.CHANNELS: channels,
        descriptors.BIT_DEPTH: band.depth,
        descriptors.VALUE_UNIT: band.value_unit,
        descriptors.COMPRESSION: "lossy" if band.is_lossy else "lossless",
    }
    return {name: value for name, value in settings.items() if value != ""}


def _geometry(band: Band) -> Settings:
    """Describe the grid in the plane of its slices. Thick ones need not lie across z."""
    axes = list(zip(band.spacing, band.shape[-len(band.spacing) :], strict=True))
    if len(axes) == 3 and max(band.spacing) >= THICK * np.median(band.spacing):
        axes.insert(0, axes.pop(int(np.argmax(band.spacing))))
    steps, counts = zip(*reversed(axes), strict=True)
    sizes = zip(("pixel width", "pixel height", descriptors.SLICE_SPACING), steps, strict=False)
    stated = sizes if band.unit != "pixel" else ()
    settings: Settings = {f"{name} ({band.unit})": float(f"{size:.4g}") for name, size in stated}
    names = "width (pixels)", "height (pixels)", "number of slices"
    return settings | dict(zip(names, counts, strict=False))
