"""Thumbnails of the subjects that a run most often gets wrong."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from fusion.cohort.manifest.rows import ManifestRow
from fusion.features.extraction.open_sample import shrunken
from fusion.features.extraction.recipe import Recipe
from fusion.interfaces import Exhibit, Region, spacing_of
from fusion.report.drawing.image_panels import Plane, plane_of
from fusion.report.drawing.render_exhibits import try_exhibits
from fusion.report.sections import misclassified
from fusion.report.wording import Summary
from fusion.spelling import identifier_key


def thumbnails(
    summary: Summary, predictions: pd.DataFrame, recipe: Recipe, records: Sequence[ManifestRow]
) -> list[Exhibit]:
    make = partial(_exhibits, summary, predictions, recipe, records)
    return try_exhibits(misclassified.NAME, misclassified.TITLE, make)


def _exhibits(
    summary: Summary, predictions: pd.DataFrame, recipe: Recipe, records: Sequence[ManifestRow]
) -> list[Exhibit]:
    shown = misclassified.ranked(predictions).head(misclassified.MOST_SUBJECTS)
    planes, samples = [], []
    for row in shown.to_dict("records"):
        subject = identifier_key(row["subject"])
        own = [r for r in records if identifier_key(r.subject) == subject and not r.augmented]
        # The table may spell a label otherwise than the manifest does, so it only breaks ties.
        record = max(
            own,
            key=lambda r: (r.sample == row.get("sample"), r.label == row["label"], len(r.images)),
            default=None,
        )
        planes.append(_planes(recipe, record) if record else {})
        samples.append(record.sample if record else "")
    if not any(planes):
        return []
    return [misclassified.exhibit(shown.assign(sample=samples), planes, summary["best"]["views"])]


def _planes(recipe: Recipe, record: ManifestRow) -> dict[str, Plane]:
    """Return each channel before the steps, which may be slow and may hide a flaw in the file."""
    small = shrunken(recipe, record)
    parts = [small.sample] if small else recipe.loader.load(record).parts.values()
    return {
        name: plane_of(image, Region.of(image.values, part.masks.get(name), spacing_of(image)))
        for part in parts
        for name, image in part.images.items()
    }
