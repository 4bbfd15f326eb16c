"""Scores each patch of a run in a split that holds its subject out."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from xarray import DataArray

from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.evaluate import Evaluation
from fusion.evaluation.search.candidates import Candidate, SearchSpace
from fusion.evaluation.splits import Split
from fusion.features.extraction.settings.recipe import ImageSource
from fusion.interfaces import Floats, Subset
from fusion.prediction.evidence.patch_evidence import (
    PatchEvidence,
    patches_by_image,
    scored_samples,
)
from fusion.prediction.evidence.scores import PatchScorer, fading, slopes_of, training_patches
from fusion.tasks import Runner


def held_out_evidence(
    evaluation: Evaluation, whole: Dataset, table: DataArray, images: ImageSource, runner: Runner
) -> PatchEvidence | None:
    """Return the evidence of every patch whose subject was held out, or None if there is none."""
    if not (cut := patches_by_image(table, images)):
        return None
    assert whole.table_row is not None
    space = evaluation.plan.search_space
    training = training_patches(whole, space.data, evaluation.plan.seed)
    space, trained = replace(space, data=training), ~whole.is_external
    has_test_set = not trained.all()  # Its labels must not even set the scale.
    picks = list(_covering_splits(evaluation))
    tasks = [
        (space, picked, replace(split, train=split.train[trained], test=split.test[trained]))
        for split, picked in picks
    ]
    scorers = runner.map(partial(_fit, find_slopes=has_test_set), tasks, "Scoring patches")
    views = sorted({view for scorer in scorers for view in scorer.views})
    scores: Floats = np.full((1 + len(views), len(table), len(whole.outcome.outputs)), np.nan)
    values = {name: each.values for name, each in whole.sets.items()}
    for (split, _), scorer in zip(picks, scorers, strict=True):
        rows = np.flatnonzero(split.test[whole.subject] & ~whole.augmented)
        layers = np.array([0, *(1 + views.index(view) for view in scorer.views)])
        scores[np.ix_(layers, whole.table_row[rows])] = scorer(values, whole.site, rows)
    if has_test_set:
        slopes = scorers[0].slopes
    else:
        held_out = np.any([split.test for split, _ in picks], axis=0)
        rows = np.flatnonzero(held_out[whole.subject] & ~whole.augmented)
        slopes = slopes_of(whole, rows, np.nan_to_num(scores[:, whole.table_row[rows]]))
    evidence = scores * fading(evaluation) * slopes[:, None]
    labels = {}
    if whole.outcome.classes:
        classes = whole.outcome.label_column(whole.targets).tolist()
        labels = dict(zip(whole.table_row.tolist(), classes, strict=True))
    if not (samples := list(scored_samples(images, cut, scores, evidence, labels))):
        return None
    fused: Subset = tuple(v for v, _ in Counter(v for s in scorers for v in s.fused).most_common())
    view_names, fused_names = ([whole.views[view] for view in each] for each in (views, fused))
    return PatchEvidence(whole.outcome, view_names, fused_names, samples, True, runner)


def _covering_splits(evaluation: Evaluation) -> Iterator[tuple[Split, Candidate]]:
    """Yield the first splits that hold out each subject once, with what each split picked."""
    external, best = evaluation.plan.search_space.data.is_external, evaluation.ranking[0]
    splits, nested = evaluation.interval_scores.splits, evaluation.spread_nested
    if external.any():
        splits, nested = [Split(~external, external, evaluation.plan.seed)], evaluation.nested
    left = np.ones_like(external)
    for at, split in enumerate(splits):
        if (new := split.test & left).any():
            left &= ~new
            picked = nested[at].best._replace(views=nested[at].views) if nested else best
            yield replace(split, test=new), picked


def _fit(task: tuple[SearchSpace, Candidate, Split], find_slopes: bool) -> PatchScorer:
    space, picked, split = task
    return PatchScorer(space, picked, range(len(space.data.views)), split, find_slopes)
