"""How far held-out predictions move when a subject's repeat stands in for its original."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fusion.evaluation.data.average_patches import was_averaged
from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.evaluate import Evaluation
from fusion.evaluation.inference.intervals import mean_of_defined
from fusion.evaluation.inference.scoring import HeldOut, per_split, pooled
from fusion.evaluation.robustness.icc import intraclass_correlation
from fusion.evaluation.search.candidates import SearchSpace
from fusion.evaluation.search.nested import ESTIMATE, NestedPredictions
from fusion.evaluation.splits import Split
from fusion.features.table.schema import coordinate
from fusion.interfaces import Floats, Integers
from fusion.pipeline.repeats.agreement import Agreement
from fusion.pipeline.repeats.measure import MeasuredRepeat, MeasuredRows, rows_like, samples_of
from fusion.prediction.refit import NewRows, scores
from fusion.study.robustness import PERTURBATION, IccForm
from fusion.tasks import Runner


@dataclass(frozen=True)
class _Pairs:
    """The rows of all repeats and of their originals, ready for a model."""

    rows: NewRows
    """Each original and each repeat of a scored unit counts as a subject of its own here."""
    version: Integers
    """For each of those subjects, 2n if it is the original of repeat n, and 2n + 1 otherwise."""
    unit: Integers
    """The scored unit that each of those subjects stands for."""


def shifts_of_predictions(
    agreement: Agreement, evaluation: Evaluation, whole: Dataset, runner: Runner
) -> list[dict[str, Any]]:
    """Predict each repeat with the models behind the estimate that did not train on its subject."""
    repeats = [each for each in agreement.repeats if np.isfinite(each.means).any()]
    space = evaluation.plan.search_space
    data = space.data if space.data.level != "patch" else replace(space.data, level="sample")
    pairs = _pair_up(agreement, repeats, data, whole)
    if not (evaluation.nested and pairs):
        return []
    task = partial(_predict, space, data, pairs, was_averaged(space.data, whole))
    splits = list(zip(evaluation.nested_splits, evaluation.nested, strict=True))
    by_split = runner.map(task, splits, "Predicting repeats")
    return [
        {"source": each.repeat.source, "repeat": each.repeat.name}
        | _compare(held, data, evaluation, agreement.form_of(each.repeat.source))
        for at, each in enumerate(repeats)
        if (held := [own[at] for own in by_split if at in own])
    ]


def _pair_up(
    agreement: Agreement, repeats: Sequence[MeasuredRepeat], data: Dataset, whole: Dataset
) -> _Pairs | None:
    """Stack the rows of each repeat below their originals. Return None if there are none."""
    table = agreement.table
    samples = samples_of(table)
    sample_of_row = samples.unique().get_indexer(samples)[whole.table_row]
    unit, site = np.full((2, len(samples.unique())), -1)
    unit[sample_of_row] = whole.subject if data.level == "subject" else whole.sample
    site[sample_of_row] = whole.site
    originals, versions = rows_like(table, table), []
    for each in repeats:
        again = _fill_from_originals(each, originals)
        kept = np.intersect1d(again.sample, np.flatnonzero(unit >= 0))
        versions += [_rows_with_values(rows, kept) for rows in (originals, again)]
    sample = np.concatenate([each.sample for each in versions])
    if not len(sample):
        return None
    version = np.repeat(np.arange(len(versions)), [len(each.sample) for each in versions])
    values = np.concatenate([each.values for each in versions])
    units, subject = np.unique([version, unit[sample]], axis=1, return_inverse=True)
    numbered = np.unique([version, sample], axis=1, return_inverse=True)[1]
    place = {name: at for at, name in enumerate(coordinate(table, "name").tolist())}
    by_set = {name: values[:, [place[n] for n in each.names]] for name, each in data.sets.items()}
    known, first_rows = np.unique(sample_of_row, return_index=True)
    firsts = first_rows[known.searchsorted(sample)]
    for name, own in whole.sets.items():  # A category stays as the original's first row has it.
        by_set[name][:, own.is_level] = own.values[np.ix_(firsts, own.is_level)]
    return _Pairs(NewRows(by_set, numbered, subject, site[sample]), *units)


def _rows_with_values(rows: MeasuredRows, samples: Integers) -> MeasuredRows:
    """Return those rows of these samples that have any value."""
    kept = np.isin(rows.sample, samples) & np.isfinite(rows.values).any(axis=1)
    return MeasuredRows(rows.sample[kept], rows.patch[kept], rows.values[kept])


def _fill_from_originals(repeat: MeasuredRepeat, originals: MeasuredRows) -> MeasuredRows:
    """Return the repeat's rows, with the original values of whatever it does not supply.

    A view that a perturbation has left without values stays missing, as it would for a predictor.
    """
    rows = _rows_with_values(repeat.rows, np.flatnonzero(np.isfinite(repeat.means).any(axis=1)))
    if repeat.repeat.source == PERTURBATION:
        return rows
    by_patch = pd.DataFrame(originals.values).groupby([originals.sample, originals.patch]).mean()
    filling = np.array(by_patch.reindex(pd.MultiIndex.from_arrays([rows.sample, rows.patch])))
    filling = np.where(np.isnan(filling), originals.means(len(repeat.means))[rows.sample], filling)
    return replace(rows, values=np.where(np.isnan(repeat.means)[rows.sample], filling, rows.values))


def _predict(
    space: SearchSpace,
    data: Dataset,
    pairs: _Pairs,
    averaged: bool,
    task: tuple[Split, NestedPredictions],
) -> dict[int, HeldOut]:
    """Return one split's predictions of the originals and of the repeat, by the repeat's number."""
    split, nested = task
    is_held = split.test[data.subject[data.first_row[pairs.unit]]]
    if not is_held.any():
        return {}
    rows = pairs.rows.of_samples(is_held[pairs.rows.subject[pairs.rows.first]])
    predicted = scores(space, [nested.best], split, rows, averaged).subjects
    version, unit = pairs.version[is_held], pairs.unit[is_held]
    rules = None if nested.rules is None else nested.rules[[ESTIMATE, ESTIMATE]]
    return {
        at: HeldOut(
            unit[version == 2 * at],
            nested.prior,
            data.outcome.round_ties(np.stack([predicted[version == 2 * at + n] for n in (0, 1)])),
            rules=rules,
        )
        for at in np.unique(version // 2).tolist()
    }


def _compare(
    held: Sequence[HeldOut], data: Dataset, evaluation: Evaluation, form: IccForm
) -> dict[str, Any]:
    """Sum up how the predictions of one repeat differ from those of its originals."""
    subject = data.subject[data.first_row[np.concatenate([each.units for each in held])]]
    centred: Floats = np.concatenate([each.predicted - each.prior for each in held], axis=1)
    icc = intraclass_correlation(centred, form, subject)
    worst = np.argsort(icc.value)[0]  # Several classes have a score each.
    changed = None
    if data.outcome.has_threshold:
        changed = float(np.concatenate([_changes_call(data, each) for each in held]).mean())
    metric = evaluation.plan.search_space.metric
    if evaluation.scoreboard.pooled:
        before, after = pooled(data, metric, held)
    else:
        before, after = mean_of_defined(per_split(data, metric, held))
    return {
        "subjects": len(np.unique(subject)),
        "icc": {"value": icc.value[worst], "low": icc.low[worst], "high": icc.high[worst]},
        "shift": np.median(np.abs(centred[1] - centred[0]).max(axis=1)),
        "spread": centred[0].std(axis=0).max(),
        "changed_calls": changed,
        "original": before,
        "repeated": after,
    }


def _changes_call(data: Dataset, held: HeldOut) -> np.ndarray:
    """Return whether each unit's repeat gets another call than its original."""
    assert held.rules is not None
    calls = [data.outcome.calls(each, held.prior, held.rules[0]) for each in held.predicted]
    # Where the prediction is a risk, which any change moves, its group is the call.
    before, after = (each.get("risk_group", each["prediction"]) for each in calls)
    return np.asarray(before != after)
