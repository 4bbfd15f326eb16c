"""Finds the manifest's columns that could be a batch, and what follows them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from xarray import DataArray

from fusion.analysis.confounding.control import find_confounding
from fusion.cohort.manifest.batch_columns import OtherColumn, find_other_columns
from fusion.evaluation.data.dataset import Dataset
from fusion.features.table.from_study import Inputs
from fusion.features.table.schema import ACQUISITION, acquisition_of, coordinate, given_column
from fusion.spelling import identifier_key, normalise_name

CLOSELY = 0.8
"""The acquisition follows a column that explains this share of a descriptor's variation."""
FEWEST_SUBJECTS = 3
"""The groups of a column must have this many subjects on average to explain anything."""


@dataclass(frozen=True)
class Batch:
    column: OtherColumn
    groups: NDArray[Any]
    """The group of each row of the feature table."""
    days: NDArray[Any] | None
    explains: list[str]
    """The descriptors of the acquisition that follow it."""


def find_batches(inputs: Inputs, table: DataArray) -> list[Batch]:
    """Return the columns with dates or a telling header, and those that the acquisition follows."""
    varying = varying_acquisition(table)
    features = {(each.channel, each.name) for _, columns in inputs.given for each in columns}
    views = {view for view, _ in features}

    def is_feature(header: str) -> bool:
        return any((view, given_column(view, header).name) in features for view in views)

    columns = find_other_columns(inputs.manifests, is_feature, only_telling=not varying)
    if not columns:
        return []
    subjects, samples, labels, sites = (
        coordinate(table, name) for name in ("subject", "sample", "label", "site")
    )
    place = {(record.subject, record.sample): at for at, record in enumerate(inputs.records)}
    rows = [place[each] for each in zip(subjects.tolist(), samples.tolist(), strict=True)]
    subjects, labels = _respelt(subjects, identifier_key), _respelt(labels, normalise_name)
    found = []
    for column in columns:
        groups = np.array(column.groups)[rows]
        is_site = _fixes(sites, groups) and not column.period
        if is_site or (_respelt(groups, normalise_name) == labels).all():
            continue
        explains = [name for name, each in varying.items() if _explains(groups, each, subjects)]
        # Without a telling header, a column that fixes the label may be no more than its subtypes.
        if column.is_telling or (explains and not _fixes(groups, labels)):
            found.append(
                Batch(column, groups, None if column.days is None else column.days[rows], explains)
            )
    return sorted(found, key=lambda batch: -len(batch.explains))


def varying_acquisition(table: DataArray) -> dict[str, NDArray[Any]]:
    """Return the descriptors that have several known values among the table's rows."""
    described = acquisition_of(table).items()
    return {name: each for name, each in described if len(np.unique(each[is_known(each)])) > 1}


def is_known(values: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray(~np.isnan(values) if values.dtype.kind == "f" else values != "")


def following_label(
    batches: Sequence[Batch], table: DataArray, data: Dataset, seed: int
) -> list[bool]:
    """Test each batch against the label, in the way in which a run tests the acquisition."""
    tested = {}
    for number, batch in enumerate(batches):
        tested[f"{ACQUISITION}{number}"] = ("row", batch.groups)
        if batch.days is not None:
            tested[f"{ACQUISITION}{number} in days"] = ("row", batch.days)
    only_batches = table.drop_vars([ACQUISITION + name for name in acquisition_of(table)])
    others = ["[!0-9]*"]  # The site and the gaps of given features have been tested already.
    found = find_confounding(only_batches.assign_coords(tested), data, others, seed).training
    shown = {name.split()[0] for name in found.names(np.flatnonzero(found.follows).tolist())}
    return [str(number) in shown for number in range(len(batches))]


def _respelt(texts: NDArray[Any], spell: Callable[[str], str]) -> NDArray[Any]:
    distinct, places = np.unique(texts, return_inverse=True)
    return np.array([spell(text) for text in distinct.tolist()])[places]


def _fixes(groups: NDArray[Any], values: NDArray[Any]) -> bool:
    """Whether the rows of each group all have one value."""
    return bool(pd.Series(values).groupby(groups).nunique().max() == 1)


def _explains(groups: NDArray[Any], values: NDArray[Any], subjects: NDArray[Any]) -> bool:
    """Whether the groups explain most of a descriptor's variation, by the adjusted R squared."""
    rows = pd.DataFrame({"subject": subjects, "group": groups, "value": values})
    rows = rows[is_known(values) & is_known(groups)].drop_duplicates()
    count = rows["group"].nunique()
    if count < 2 or len(rows) < FEWEST_SUBJECTS * count or rows["value"].nunique() < 2:
        return False
    is_quantity = values.dtype.kind == "f"
    coded = rows[["value"]] if is_quantity else pd.get_dummies(rows["value"], dtype=float)
    within = ((coded - coded.groupby(rows["group"]).transform("mean")) ** 2).to_numpy().sum()
    return bool(within / (len(rows) - count) <= (1 - CLOSELY) * coded.var().sum())
