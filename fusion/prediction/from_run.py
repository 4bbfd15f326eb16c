"""Makes the saved predictor from what a run has already computed."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fusion.analysis.confounding.control import Confounding
from fusion.evaluation.data.average_patches import average_patches, was_averaged
from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.evaluate import Evaluation
from fusion.evaluation.inference.calibration import (
    Calibration,
    Scored,
    calibrate,
    calibrate_risks,
    picked_by_others,
    trust,
)
from fusion.evaluation.plan import Plan
from fusion.evaluation.search.candidates import Candidate
from fusion.evaluation.search.nested import BLEND, ESTIMATE, InnerChoice
from fusion.evaluation.search.scoreboard import Scoreboard
from fusion.evaluation.splits import Split
from fusion.prediction.evidence.scores import fading, training_patches
from fusion.prediction.file import (
    Ensemble,
    Member,
    SavedPredictor,
    anonymous_dataset,
    evenly_spaced,
)
from fusion.prediction.new_samples.extraction_spec import ExtractionSpec
from fusion.prediction.refit import NewRows, scores

SPLITS_BY_SAMPLE = 5


def build_predictor(
    evaluation: Evaluation,
    whole: Dataset,
    reading: ExtractionSpec,
    confounding: Confounding,
    ignored: Sequence[str] | None,
) -> SavedPredictor:
    """Save the run's best candidate and its blend.

    `whole` is the dataset before any averaging, and `ignored` is `ignore_acquisition`.
    """
    plan, scoreboard = evaluation.plan, evaluation.interval_scores
    search_space, blend = plan.search_space, InnerChoice.of(evaluation.scoreboard).quarter
    methods = {}
    for name, candidates, place in (("best", blend[:1], ESTIMATE), ("blend", blend, BLEND)):
        if not search_space.data.outcome.has_threshold:
            honest = None
        elif evaluation.spread_nested:  # These never include an external test set.
            honest = Scored.of(search_space.data, evaluation.spread_nested, [place])
        else:
            honest = picked_by_others(scoreboard, len(candidates))
        methods[name] = method_of(scoreboard, candidates, whole, honest)
    families = dict.fromkeys(each.family for each in blend)
    entries = {
        "metric": _written(plan, "metric", next(iter(plan.metrics))),
        "strategies": {
            each.strategy: _written(plan, "strategy", each.strategy) for each in families
        },
        "models": {each.model: _model(plan, each.model) for each in families},
    }
    saved = saved_of(scoreboard, whole, methods, entries, plan.seed, reading)
    saved = replace(saved, fading=fading(evaluation))
    return with_confounding(saved, confounding, ignored)


def with_confounding(
    saved: SavedPredictor, found: Confounding, ignored: Sequence[str] | None
) -> SavedPredictor:
    """Record what followed the training labels, so that every prediction can say so."""
    saved = replace(saved, ignore_acquisition=ignored or ())
    if found.status == "inseparable":
        return replace(saved, confounders=found.causes)
    return replace(saved, adjusted_for=found.causes)


def saved_of(
    scoreboard: Scoreboard,
    whole: Dataset,
    methods: dict[str, Ensemble],
    entries: dict[str, Any],
    seed: int,
    reading: ExtractionSpec,
) -> SavedPredictor:
    """Put `methods` together with the training rows that they need, without any name."""
    data, first = scoreboard.search_space.data, scoreboard.splits[0]
    used = {member.features for method in methods.values() for member in method.members}
    averaged = was_averaged(data, whole)
    merges_samples = averaged and data.level == "subject" and whole.sample[-1] >= whole.subjects
    check = Split(first.train[~data.is_external], first.test[~data.is_external], first.seed)
    has_maps = averaged and reading.patches and bool(reading.images)
    return SavedPredictor(
        patches=_training_rows(training_patches(whole, data, seed), used) if has_maps else None,
        data=_training_rows(data, used),
        samples=_training_rows(_sample_means(whole, seed), used) if merges_samples else None,
        seed=seed,
        harmonise=scoreboard.search_space.harmonise,
        balance=scoreboard.search_space.balance,
        averaged=averaged,
        entries=entries,
        methods=methods,
        check=check,
        reading=reading,
    )


def _training_rows(data: Dataset, feature_sets: Collection[str]) -> Dataset:
    sets = {name: each for name, each in data.sets.items() if name in feature_sets}
    training = replace(data, sets=sets).take(~data.external)
    names = (
        "outcome views sets level site_names targets subject sample site augmented training_group"
    )
    numbered = anonymous_dataset(**{name: getattr(training, name) for name in names.split()})
    kept = data.icc_filter and data.icc_filter.renamed(
        training.subject_names, numbered.subject_names
    )
    return replace(numbered, icc_filter=kept)


def _sample_means(whole: Dataset, seed: int) -> Dataset:
    """Return a row for each training sample, or for evenly spaced ones if there are very many."""
    means = average_patches(replace(whole, level="sample"), seed, [])
    return evenly_spaced(means, ~means.external)


def method_of(
    scoreboard: Scoreboard, candidates: Sequence[Candidate], whole: Dataset, honest: Scored | None
) -> Ensemble:
    """Make an ensemble of `candidates`, and calibrate it if the outcome has classes or risks.

    `honest` holds scores from candidates that were picked without the scored subject.
    """
    data = scoreboard.search_space.data
    places = [scoreboard.place[each] for each in candidates]
    calibration: dict[str, Calibration] = {}
    own = Scored.of(data, scoreboard.held, places)
    scored = ~whole.augmented & whole.is_cross_validated[whole.subject]
    several = len(set(whole.sample[scored])) > len(set(whole.subject[scored]))
    if data.outcome.has_probabilities:
        trusted = trust(own, honest) if honest else 1
        calibration = dict.fromkeys(("subject", "sample"), calibrate(own, trusted))
        if data.level == "subject" and several and (steepest := calibration["subject"].slope):
            # One sample's score is noisier than the mean of a subject's.
            by_sample = _by_sample(scoreboard, candidates, whole)
            rule = calibration["subject"].rule or ()
            calibration["sample"] = calibrate(by_sample, trusted, steepest).with_rule(rule)
    elif horizon := data.outcome.horizon:
        both = (own, honest) if honest else ()
        calibration = dict.fromkeys(("subject", "sample"), calibrate_risks(own, horizon, both))
        if data.level == "subject" and several:
            by_sample = _by_sample(scoreboard, candidates, whole)
            calibration["sample"] = calibrate_risks(by_sample, horizon, both)
    members = [Member([data.views[v] for v in each.views], *each.family) for each in candidates]
    return Ensemble(members, calibration, scoreboard.held[0].predicted[places].mean(axis=0))


def _by_sample(scoreboard: Scoreboard, candidates: Sequence[Candidate], whole: Dataset) -> Scored:
    firsts, centred = [], []
    averaged = was_averaged(scoreboard.search_space.data, whole)
    for split in scoreboard.splits[:SPLITS_BY_SAMPLE]:
        at = np.flatnonzero(split.test[whole.subject] & ~whole.augmented)
        part = whole.take(at)
        values = {name: each.values for name, each in part.sets.items()}
        rows = NewRows(values, part.sample, part.subject, part.site)
        found = scores(scoreboard.search_space, candidates, split, rows, averaged)
        firsts.append(at[rows.first])
        centred.append(found.samples - found.prior)
    return Scored.of_rows(whole, np.concatenate(firsts), np.concatenate(centred))


def _written(plan: Plan, kind: str, label: str) -> Any:
    """Return the entry as a study file names it, with every setting."""
    return plan.uses[kind][label].model_dump(mode="json")


def _model(plan: Plan, label: str) -> dict[str, Any]:
    if not (model := plan.search_space.selection(label)):
        return {"model": _written(plan, "model", label)}
    about = {"model": _written(plan, "model", model.base), "cleanse": model.cleanse}
    if model.selector:
        selector = _written(plan, "selector", model.selector_name)
        about |= {"selector": selector, "keep": model.keep, "most": model.most}
    return about
