"""Simulated feature tables, and the plain scikit-learn script that the engine is held against."""

from functools import partial
from itertools import combinations

import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fusion
from benchmarks.plain_ensemble import PENALTIES, PlainEnsemble
from fusion_plugins.models.sklearn_wrappers import TreesOrPrior

UNDRAWN = {"skipped_analyses": ["superplots", "stage_trends"]}
"""Keywords for `fusion.compare` that spare a loop over cohorts the figures that nobody sees."""


def simulate(sizes, seed, patches=10, views=5, features=5, effect=0.0):
    """Keywords for `fusion.compare`. Subjects vary with SD 1 and their patches with SD 0.7.

    The second class is shifted by `effect` in every feature of the first view.
    """
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    subjects = np.repeat(np.arange(len(labels)), patches)
    tables = {}
    for view in range(views):
        own = rng.normal(size=(len(labels), features)) + (view == 0) * effect * labels[:, None]
        tables[f"v{view}"] = own[subjects] + 0.7 * rng.normal(size=(len(subjects), features))
    return {"views": tables, "labels": labels[subjects], "subjects": subjects}


def subsets(names):
    return [each for size in range(len(names)) for each in combinations(names, size + 1)]


def held_out_subjects(result):
    """The subjects that each of a result's outer splits held out."""
    best = result.predictions.query("method == 'best'")
    return [fold["subject"].to_numpy(str) for _, fold in best.groupby(["repeat", "fold"])]


def fit_plainly(name, rows, labels, widths=None, subjects=None):
    """The scikit-learn equal of the default model, or of a linear smoother."""
    if name in PENALTIES:
        return PlainEnsemble(rows, labels, widths, subjects, PENALTIES[name])
    if name == "knn":
        return make_pipeline(StandardScaler(), KNeighborsClassifier(5)).fit(rows, labels)
    features = rows.shape[1]
    model = Ridge(features) if name == "ridge" else KernelRidge(kernel="rbf", gamma=0.5 / features)
    return make_pipeline(StandardScaler(), model).fit(rows, labels - labels.mean())


def scores_of(model, rows):
    if hasattr(model, "predict_proba"):
        return model.predict_proba(rows)[:, 1]
    return getattr(model, "decision_function", model.predict)(rows)


def subject_auc(labels, subjects, scores):
    _, first, member = np.unique(subjects, return_index=True, return_inverse=True)
    means = np.bincount(member, scores) / np.bincount(member)
    return roc_auc_score(labels[first], means.round(12))


def plain_table(cohort, held_out, model):
    """Each subset's mean AUC over the splits, from one scikit-learn fit for each.

    `model` is a name for `fit_plainly`, or a function from the views' widths to a classifier.
    """
    table = mean_aucs(cohort, held_out, partial(plain_scores, model), subsets(cohort["views"]))
    return {"+".join(subset): auc for subset, auc in table.items()}


def plain_scores(model, cohort, subset, train, test):
    """Fit a model of `plain_table` to the rows `train`, and score the rows `test`."""
    blocks, labels = [cohort["views"][name] for name in subset], cohort["labels"][train]
    rows, widths = np.hstack(blocks), [each.shape[1] for each in blocks]
    if callable(model):
        fitted = make_pipeline(StandardScaler(), model(widths)).fit(rows[train], labels)
    else:
        fitted = fit_plainly(model, rows[train], labels, widths, cohort["subjects"][train])
    return scores_of(fitted, rows[test])


def mean_aucs(cohort, held_out, scores, candidates):
    """Each candidate subset's mean AUC. `scores` is called as `plain_scores` is, less `model`."""
    labels, subjects = cohort["labels"], cohort["subjects"]
    tests = [np.isin(subjects.astype(str), names) for names in held_out]
    return {
        each: np.mean(
            [subject_auc(labels[t], subjects[t], scores(cohort, each, ~t, t)) for t in tests]
        )
        for each in candidates
    }


def plain_estimator(name, rows, features):
    """Return scikit-learn's own classifier with a model's settings, also for a compiled model."""
    model = fusion.create(fusion.Model, name.removeprefix("fast_"))
    estimator = model.estimator("binary", rows, features, 0)
    return estimator.classifier if isinstance(estimator, TreesOrPrior) else estimator
