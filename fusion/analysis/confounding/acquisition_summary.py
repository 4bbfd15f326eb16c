"""Scores the acquisition on the run's own splits, and sums up the control for `summary.json`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fusion.analysis.confounding.control import Confounding, Control
from fusion.analysis.confounding.descriptors import Descriptor
from fusion.analysis.confounding.groups import has_few_values
from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.evaluate import Evaluation
from fusion.evaluation.inference.intervals import ScoreWithSpread, held_out_ratio, mean_of_defined
from fusion.evaluation.inference.scoring import HeldOut, per_split, with_own_rules
from fusion.evaluation.search.nested import ESTIMATE
from fusion.interfaces import Floats, Mask, Metric

MOST_LISTED, MOST_OTHERS = 100, 2


def summarise_acquisition(control: Control, evaluation: Evaluation) -> dict[str, Any] | None:
    """Return the summary's key `acquisition`, or None if nothing is known of it."""
    found, test = control.training, control.test
    if not found.known:
        return None
    is_scored_within = evaluation.plan.search_space.data.group is not None
    within = [*found.names(found.scored.by), *(test.names(test.scored.by) if test else ())]
    return {
        **_score_alone(found, evaluation),
        **describe_confounding(found),
        "scored_within": list(dict.fromkeys(within)) if is_scored_within else [],
        "shuffled_within": found.names(found.shuffled.by),
        "unadjusted": _unadjusted(evaluation) if is_scored_within and evaluation.nested else None,
        "test_set": test and describe_confounding(test),
    }


def describe_confounding(found: Confounding) -> dict[str, Any]:
    """Return the status, its causes, and each descriptor that varies, the closest first."""
    causes = found.causes
    descriptors: dict[str, dict[str, Any]] = {}
    for at in np.argsort(found.overall.strength, kind="stable").tolist():
        each = found.descriptors[at]
        has_room = len(descriptors) < MOST_LISTED and not each.is_mix
        if each.name not in descriptors and (has_room or each.name in causes):
            descriptors[each.name] = {
                "name": each.name,
                "p_value": found.overall.p_value[at],
                "follows_label": each.name in causes,
                "by_class": _by_class(each, found.data),
            }
    return {"status": found.status, "causes": causes, "descriptors": list(descriptors.values())}


def _by_class(descriptor: Descriptor, data: Dataset) -> dict[str, str]:
    """Give each class's commonest value and its few others, or else its median, as text."""
    members = data.outcome.membership(data.truth, np.arange(len(data.truth)))
    if descriptor.mixtures:
        names, codes = np.unique(descriptor.mixtures, return_inverse=True)
        positions = np.where(descriptor.levels < 0, np.nan, codes)
        descriptor = Descriptor(descriptor.name, positions, tuple(names.tolist()))
    described = {}
    for name, member in zip(data.outcome.classes, members.T, strict=False):
        values = descriptor.values[member & (descriptor.levels >= 0)]
        if not len(values):
            described[name] = "unknown"
        elif has_few_values(descriptor):
            distinct, counts = np.unique(values, return_counts=True)
            first, *others = (
                descriptor.categories[int(value)] if descriptor.categories else f"{value:.5g}"
                for value in distinct[np.argsort(-counts, kind="stable")]
            )
            rest = f", else {' or '.join(others)}" if 0 < len(others) <= MOST_OTHERS else ""
            described[name] = f"{first} in {counts.max():,} of {len(values):,}{rest}"
        else:
            described[name] = f"median {np.median(values):.4g}"
    return described


def _score_alone(found: Confounding, evaluation: Evaluation) -> dict[str, float | None]:
    """Score a model that sees only the descriptor which best explains its training labels."""
    if not found.descriptors:
        return dict.fromkeys(("value", "low", "high"))
    data, metric = found.data, evaluation.plan.search_space.metric
    whole, splits = evaluation.plan.search_space.data, evaluation.interval_scores.splits
    subject = np.flatnonzero(whole.is_cross_validated)[data.subject[data.first_row]]
    codings = [coding for each in found.descriptors for coding in each.codings]
    held = [
        _predict(codings, data, metric, each.train[subject], each.test[subject]) for each in splits
    ]
    scores = per_split(data, metric, held)
    measured = ScoreWithSpread(mean_of_defined(scores), scores, held_out_ratio(whole, splits))
    (low,), (high,) = measured.interval(metric, data, np.ones(data.subjects, bool))
    return {"value": measured.value[0], "low": low, "high": high}


def _predict(
    codings: Sequence[Floats], data: Dataset, metric: Metric, train: Mask, test: Mask
) -> HeldOut:
    """Fit each coding by least squares, and predict with the one of the lowest BIC."""
    targets = data.outcome.fit_targets(data.truth[train])
    prior, count = data.outcome.null_prediction(targets), len(targets)
    lowest, predicted = np.inf, np.zeros((len(test), len(prior)))
    for coding in codings:
        centred = np.nan_to_num(coding - mean_of_defined(coding[train]))
        slopes, _, rank, _ = np.linalg.lstsq(centred[train], targets - prior, rcond=1e-9)
        error = np.square(targets - prior - centred[train] @ slopes).mean()
        criterion = count * np.log(error + 1e-12) + rank * np.log(count)
        if rank and criterion < lowest:
            lowest, predicted = criterion, centred @ slopes
    scores = data.outcome.round_ties(prior + predicted)[None]
    fitted = HeldOut(np.flatnonzero(train), prior, scores[:, train])
    rules = with_own_rules(data, metric, [fitted])[0].rules
    return HeldOut(np.flatnonzero(test), prior, scores[:, test], rules=rules)


def _unadjusted(evaluation: Evaluation) -> float:
    """Return what the estimate would be if subjects of different groups were compared too."""
    space = evaluation.plan.search_space
    plan = replace(evaluation.plan, search_space=replace(space, data=space.data.ungrouped))
    return float(replace(evaluation, plan=plan).choices(space.metric).value[ESTIMATE])
