"""Scores each patch of new samples with a saved predictor."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from xarray import DataArray

from fusion.evaluation.splits import Split
from fusion.features.extraction.settings.recipe import ImageSource
from fusion.features.table.schema import coordinate
from fusion.interfaces import Floats, Integers, Mask
from fusion.prediction import refit
from fusion.prediction.align import aligned, number_rows, number_sites
from fusion.prediction.evidence.patch_evidence import (
    PatchEvidence,
    patches_by_image,
    scored_samples,
)
from fusion.prediction.evidence.scores import BATCH, PatchScorer, training_patches
from fusion.prediction.exported.predictor import ExportedPredictor
from fusion.tasks import Runner


def new_evidence(
    fitted: refit.Scorer, table: DataArray, called: Mask, images: ImageSource, runner: Runner
) -> PatchEvidence | None:
    """Return the evidence of the patches of the samples that were `called`, if they have any."""
    table = table[~coordinate(table, "augmented")]
    rows = np.flatnonzero(called[number_rows(table, [])[1]])
    if not len(rows) or not (cut := patches_by_image(table, images)):
        return None
    saved, best = fitted.saved, fitted.members_used[0]
    data, site = saved.data, number_sites(saved, table)
    values = aligned(data, fitted.members_used, table, [], lenient=True)
    has_patches = bool(saved.patches or (data.rows and not saved.averaged))
    views, fused = [], best.views
    if has_patches:
        training = saved.patches or training_patches(data, data, saved.seed)
        everyone = np.ones(training.subjects, bool)
        (picked,) = refit.candidates_of(data, [best])
        space = replace(refit.search_space_of(saved), data=training)
        scorer = PatchScorer(space, picked, picked.views, Split(everyone, ~everyone, saved.seed))
        views, fused = ([data.views[v] for v in each] for each in (scorer.views, scorer.fused))
        plain = scorer(values, site, rows)
        found = np.stack([plain, plain * scorer.slopes[:, None]])
    else:
        batches = np.split(rows, range(BATCH, len(rows), BATCH))
        found = np.hstack([_as_samples(fitted, values, site, at) for at in batches])[:, None]
    scores, evidence = np.full((*found.shape[:2], len(table), found.shape[-1]), np.nan)
    scores[:, rows], evidence[:, rows] = found
    samples = list(scored_samples(images, cut, scores, evidence * saved.fading, {}))
    return (
        PatchEvidence(data.outcome, views, fused, samples, has_patches, runner) if samples else None
    )


def _as_samples(
    fitted: refit.Scorer, values: Mapping[str, Floats], site: Integers, rows: Integers
) -> Floats:
    """Return the scores and the evidence of patches, as if each were a sample.

    This serves a predictor that holds no training patches.
    """
    saved, each = fitted.saved, np.arange(len(rows))
    own = {name: of_set[rows] for name, of_set in values.items()}
    scores = fitted.scores(refit.NewRows(own, each, each, site[rows]), clipped=True)
    plain = scores.samples - scores.prior
    outcome, shift = saved.data.outcome, plain
    if outcome.has_probabilities:
        shares = saved.method(fitted.use).calibration["sample"].probabilities
        shift = (shares(shift) - shares(0 * shift))[:, -len(outcome.outputs) :]
    if isinstance(saved, ExportedPredictor):
        shift = shift / saved.label_deviation
    else:
        shift = shift / outcome.fit_targets(saved.data.targets).std(axis=0)
    is_empty = np.all([np.isnan(of_set).all(axis=1) for of_set in own.values()], axis=0)
    return np.where(is_empty[:, None], np.nan, np.stack([plain, shift]))
