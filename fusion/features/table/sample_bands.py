"""Keeps with a feature table how each sample's files were saved, which a predictor compares."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from xarray import DataArray

from fusion.cohort.manifest.rows import ManifestRow
from fusion.features.extraction.sample_job import Measurement

SampleBands = dict[str, dict[str, dict[str, Any]]]
"""One sample's bands by manifest column and then by name, each as the fields of a `Band`."""


def bands_by_sample(
    records: Sequence[ManifestRow], measurements: Sequence[Measurement]
) -> list[dict[str, Any]]:
    """Return the table's attribute `bands`. It is empty for a study without images."""
    described = []
    for record, measurement in zip(records, measurements, strict=False):
        columns: SampleBands = {column: {} for column in measurement.facts.forms}
        for name, band in measurement.facts.bands.items():
            # A band has its column's name, followed by its channel's if the file has several.
            column = max((each for each in columns if f"{name}_".startswith(f"{each}_")), key=len)
            columns[column][name] = asdict(band)
        described.append({"subject": record.subject, "sample": record.sample, "columns": columns})
    return described


def bands_of(table: DataArray) -> dict[tuple[str, str], list[SampleBands]]:
    """Return the bands of each subject and sample, once for each of its rows in the manifest."""
    found: dict[tuple[str, str], list[SampleBands]] = {}
    for each in table.attrs.get("bands", ()):
        found.setdefault((each["subject"], each["sample"]), []).append(each["columns"])
    return found
