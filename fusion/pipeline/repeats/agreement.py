"""Gives each feature its ICC in each source of repeats."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from xarray import DataArray

from fusion.cohort.manifest.classes import missing_labels
from fusion.errors import InputError, listed
from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.robustness.feature_filter import (
    FEWEST_TO_FILTER,
    IccFilter,
    RepeatedFeatures,
)
from fusion.evaluation.robustness.icc import FEWEST_SUBJECTS
from fusion.features.cache.store import Cache
from fusion.features.table.from_study import Inputs
from fusion.features.table.schema import coordinate, view_of_features
from fusion.interfaces import Floats
from fusion.pipeline.repeats.measure import (
    MeasuredRepeat,
    measure_repeats,
    rows_like,
    samples_of,
)
from fusion.spelling import identifier_key, one_spelling
from fusion.study import Study
from fusion.study.robustness import SECOND_READER, IccForm, Robustness
from fusion.tasks import Runner


@dataclass(frozen=True)
class Agreement:
    """A study's repeats, beside the feature table that they repeat."""

    settings: Robustness
    table: DataArray
    repeats: Sequence[MeasuredRepeat]
    sources: Sequence[RepeatedFeatures]

    def with_filter(self, whole: Dataset) -> Dataset:
        """Return the table's dataset with the filter that the study asks for, if any."""
        if (threshold := self.settings.min_icc) is None:
            return whole
        subjects, labels = _subjects_of(self.table), coordinate(self.table, "label")
        is_outside = np.isin(labels, list(missing_labels(labels.tolist())))
        is_outside &= ~coordinate(self.table, "external")
        found = IccFilter(
            threshold,
            self.settings.lower_bound,
            coordinate(self.table, "name"),
            self.sources,
            np.setdiff1d(subjects, subjects[~is_outside]),
        ).renamed(subjects[whole.table_row], whole.subject_names[whole.subject])
        training = whole.subject_names[~whole.is_external]
        if all(np.isnan(each).all() for each in found.criteria(training)):
            raise InputError(
                f"min_icc needs repeats of at least {FEWEST_TO_FILTER} training subjects. Add "
                "repeats, or leave min_icc out."
            )
        return replace(whole, icc_filter=found)

    def form_of(self, source: str) -> IccForm:
        return next(each.form for each in self.sources if each.source == source)

    def iccs(self, by: str) -> pd.DataFrame:
        """Return a row for each source, group and feature that the source has repeated."""
        table = self.table
        families = coordinate(table, "family") if "family" in table.coords else ""
        features = pd.DataFrame(
            {
                "view": view_of_features(table, by),
                "extractor": coordinate(table, "extractor"),
                "family": families,
                "feature": coordinate(table, "name"),
            }
        )
        parts = []
        for each in self.sources:
            icc = each.icc()
            found = {"form": each.form, "subjects": icc.subjects, "icc": icc.value}
            part = features.assign(**found, low=icc.low, high=icc.high)
            part.insert(0, "source", each.source)
            part.insert(1, "group", each.group)
            parts.append(part[icc.subjects > 0].drop_duplicates("feature"))
        return pd.concat(parts, ignore_index=True)

    def describe(self) -> list[dict[str, Any]]:
        """Return what each source and group consists of, for the summary."""
        return [
            {
                "source": each.source,
                "group": each.group,
                "repeats": [r.repeat.name for r in self.repeats if r.repeat.source == each.source],
                "methods": [
                    r.repeat.methods
                    for r in self.repeats
                    if r.repeat.source == each.source and r.repeat.methods
                ],
                "form": each.form,
                "subjects": len(set(each.subjects)),
                "samples": len(each.subjects),
            }
            for each in self.sources
        ]


def measure_agreement(
    study: Study, inputs: Inputs, table: DataArray, cache: Cache | None, runner: Runner
) -> Agreement:
    """Measure the study's repeats. Any notes on them are added to the table's."""
    assert study.robustness
    repeats = list(measure_repeats(study, inputs, table, cache, runner))
    return agreement_of(study.robustness, table, repeats, inputs.repeats.groups)


def agreement_of(
    settings: Robustness,
    table: DataArray,
    repeats: Sequence[MeasuredRepeat],
    groups: Mapping[tuple[str, str], str],
) -> Agreement:
    """Sort measured repeats by their source, and by the `groups` of their samples."""
    return Agreement(settings, table, repeats, list(_by_source(settings, table, repeats, groups)))


def _subjects_of(table: DataArray) -> np.ndarray:
    """Return each row's subject, with one spelling for each."""
    return np.array(one_spelling(coordinate(table, "subject").tolist(), identifier_key))


def _by_source(
    settings: Robustness,
    table: DataArray,
    repeats: Sequence[MeasuredRepeat],
    of_samples: Mapping[tuple[str, str], str],
) -> Iterator[RepeatedFeatures]:
    samples, notes = samples_of(table).unique(), table.attrs["notes"]
    originals = rows_like(table, table).means(len(samples))
    subjects = _subjects_of(table)[~samples_of(table).duplicated()]
    groups = np.array([of_samples.get(each, "") for each in samples])
    for source in dict.fromkeys(each.repeat.source for each in repeats):
        own = [each for each in repeats if each.repeat.source == source]
        if not (changing := [each.means for each in own if np.isfinite(each.means).any()]):
            raise InputError(
                f"No feature differs between the originals and the {source} "
                f"({listed([each.repeat.name for each in own], 5)}). Check that a repeat has "
                "files of its own, and that a perturbation has a mask to move by a pixel or more."
            )
        if idle := [each.repeat.name for each in own if not np.isfinite(each.means).any()]:
            notes.append(f"These changed no feature, and count in no ICC: {listed(idle, 5)}.")
        has = np.array([np.isfinite(each).any(axis=1) for each in changing])
        repeated = has.any(axis=0)
        # Readers are a factor only if each of them has read every sample that any other has.
        is_crossed = has[:, repeated].all() and all(each.repeat.has_same_readers for each in own)
        usual: IccForm = "ICC(2,1)" if source == SECOND_READER and is_crossed else "ICC(1,1)"
        values = np.stack([each[repeated] for each in (originals, *changing)])
        notes += _note_separate_scaling(source, values)
        for group in sorted(set(groups[repeated].tolist())):
            inside = groups[repeated] == group
            names = subjects[repeated][inside]
            if (count := len(set(names))) < FEWEST_SUBJECTS:
                where = f" of {group}" if group else ""
                notes.append(
                    f"The {source}{where} has no ICC: that needs repeats of {FEWEST_SUBJECTS} "
                    f"subjects, and there are {count}."
                )
            yield RepeatedFeatures(source, group, settings.form or usual, names, values[:, inside])


def _note_separate_scaling(source: str, values: Floats) -> list[str]:
    """Return a note if the originals and their repeats were each scaled to the same moments."""
    spread = values.std(axis=1)
    is_scaled = (np.abs(values.mean(axis=1)) < 0.01) & (np.abs(spread - spread[0]) < 0.01 * spread)
    if not (is_scaled & (np.abs(spread - 1) < 0.1)).all(axis=0).mean() > 0.5:
        return []
    return [
        f"The originals and the {source} were each standardised before they were given. That has "
        "removed any steady difference between them, so the ICCs may be higher than those of the "
        "raw values."
    ]
