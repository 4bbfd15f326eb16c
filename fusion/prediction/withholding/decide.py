"""Decides which new samples get no call, and says why."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import product

from xarray import DataArray

from fusion.errors import listed
from fusion.features.table.schema import coordinate
from fusion.interfaces import Integers
from fusion.prediction.new_samples.extraction_spec import ExtractionSpec
from fusion.prediction.new_samples.unlike_acquisition import (
    TrainedColumn,
    describe_rows,
    image_columns,
    sways_features,
)
from fusion.spelling import normalise_name

NOTHING_TO_GO_ON = "It has none of the views that the predictor uses."
MOST_REASONS = 5


def acquisition_reasons(
    reading: ExtractionSpec,
    channels: Collection[str],
    table: DataArray,
    sample: Integers,
    notes: list[str],
) -> tuple[list[str], list[list[str]]]:
    """Return why each sample's files cannot be compared with the training ones, or "".

    Only the files behind `channels` count. `sample` numbers the table's rows. A difference that
    may well be harmless, such as another scanner, joins `notes`. Each sample's differences of that
    kind that may have shifted its features, such as another background level, are also returned.
    """
    columns = trained_columns(reading, channels, table)
    unusable, files = (table.attrs.get(name, {}) for name in ("unusable", "files"))
    unused = reading.widths.keys() - set(channels)
    reasons: list[dict[str, None]] = [{} for _ in range(sample.max() + 1)]
    swaying: list[dict[str, None]] = [{} for _ in reasons]
    novel: dict[str, dict[str, None]] = defaultdict(dict)
    pairs = zip(*(coordinate(table, c).tolist() for c in ("subject", "sample")), strict=True)
    names = list(pairs)
    for name, at in dict(zip(names, sample, strict=True)).items():
        reasons[at].update(dict.fromkeys(unusable.get(name, ())))
        for facts, column in product(files.get(name, ()), columns):
            reasons[at].update(dict.fromkeys(column.pixel_reasons(facts, unused)))
    for at, name, described in zip(sample, names, describe_rows(table), strict=True):
        for column in columns:
            reasons[at].update(dict.fromkeys(column.reasons(described)))
            for descriptor in column.novelties(described):
                novel[descriptor][name[1]] = None
                if sways_features(descriptor):
                    swaying[at][descriptor] = None
    if novel:
        cases = (f"{descriptor} ({listed(samples, 3)})" for descriptor, samples in novel.items())
        notes.append(
            f"Some samples were acquired in a way that no training sample was: {listed(cases, 5)}. "
            "That alone costs no call, but the run's score was not measured on such samples."
        )
    return [" ".join(each) for each in reasons], list(map(list, swaying))


def explain_reasons(samples: Sequence[str], reasons: Sequence[str]) -> str:
    """List the most common reasons, each with its samples."""
    by_reason = defaultdict(list)
    for sample, reason in zip(samples, reasons, strict=True):
        by_reason[reason].append(sample)
    common = sorted(by_reason.items(), key=lambda each: -len(each[1]))
    sentences = [f"{listed(names, 3)}: {reason}" for reason, names in common[:MOST_REASONS]]
    if len(common) > MOST_REASONS:
        sentences.append("The others have other reasons.")
    return " ".join(sentences)


def trained_columns(
    reading: ExtractionSpec, channels: Collection[str], table: DataArray
) -> list[TrainedColumn]:
    """Return how the image columns behind `channels` were acquired in training."""
    cohort, columns = reading.study["cohort"], []
    in_pixels = set(map(normalise_name, cohort.get("pixel_images", ())))
    sizes = table.attrs.get("resampled_to", {})
    for column in image_columns(reading.acquisition):
        if reading.needs:
            own = [channel for channel in channels if column in reading.needs.get(channel, ())]
        else:  # A run on a feature table does not record which files its channels came from.
            own = [channel for channel in channels if f"{channel}_".startswith(f"{column}_")]
        unit = "pixel" if normalise_name(column) in in_pixels else cohort.get("length_unit", "")
        if own:
            size, signatures = sizes.get(column), reading.signatures.get(column, ())
            columns.append(TrainedColumn(column, reading.acquisition, own, unit, size, signatures))
    return columns
