"""Feature selection beside scikit-learn, on one thread: `sequential`, `grid` or both."""

import sys
import time
from functools import partial
from itertools import product
from tempfile import TemporaryDirectory

import numpy as np
from scipy.stats import zscore
from sklearn.base import clone
from sklearn.feature_selection import RFE, SelectKBest, SequentialFeatureSelector
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import fusion
from benchmarks.cohorts import held_out_subjects, plain_estimator, simulate
from benchmarks.timing import race

SELECTORS = ["fisher", "anova", "relief", "sfs", "sbs", "rfe"]
MODELS = ["lda", "qda", "bayes", "svm", "nusvm", "knn", "tree", "mlp"]
MODELS += ["fast_rf", "fast_gbdt", "fast_adaboost"]
KEEP = [4, 8]


class RidgeByWidth(Ridge):
    """The model `ridge`, whose penalty is its number of features."""

    def fit(self, X, y):
        self.alpha = X.shape[1]
        return super().fit(X, y)


PEERS = {"knn": KNeighborsRegressor(5), "ridge": RidgeByWidth()}


def stepwise(model, direction, count, splits):
    return SequentialFeatureSelector(
        PEERS[model],
        n_features_to_select=count,
        direction=direction,
        scoring="neg_mean_squared_error",
        cv=splits,
    )


def training_of(values, labels, splits=(), most=1):
    targets, subjects = labels[:, None].astype(float), np.arange(len(labels))
    return fusion.Training(values, targets, "binary", subjects, splits, most, 0)


def sequential():
    print("16 of 32 simulated features, 280 rows, 4 inner folds. sbs goes on to rank all 32.")
    print(
        "With knn, errors can tie. fusion then goes by the F statistic, scikit-learn by position."
    )
    cohort = simulate((140, 140), 0, patches=1, views=1, features=32, effect=0.3)
    values, labels = zscore(cohort["views"]["v0"]), cohort["labels"]
    training = training_of(values, labels, list(StratifiedKFold(4).split(values, labels)), 16)
    for model, (name, direction) in product(PEERS, [("sfs", "forward"), ("sbs", "backward")]):
        ours = partial(fusion.create(fusion.Selector, name, model=model).rank, training)
        peer = stepwise(model, direction, 16, training.splits)
        times = race({"ours": ours, "peer": partial(peer.fit, values, labels)}, rounds=1)
        print(
            f"{name} {model:5}  fusion {times['ours']:.3f} s  scikit-learn {times['peer']:.2f} s  "
            f"{times['peer'] / times['ours']:.0f} times  "
            f"{peer.get_support()[ours()[:16]].sum()} of 16 the same"
        )


def borrowed_scores(name, values, labels):
    """scikit-learn lacks Fisher's score and ReliefF, so it is lent these."""
    return -np.argsort(fusion.create(fusion.Selector, name).rank(training_of(values, labels)))


def peer_selectors(count):
    return [
        *(SelectKBest(partial(borrowed_scores, name), k=count) for name in ("fisher", "relief")),
        SelectKBest(k=count),
        *(stepwise("ridge", way, count, StratifiedKFold(4)) for way in ("forward", "backward")),
        RFE(LogisticRegression(max_iter=2000), n_features_to_select=count),
    ]


def timed(run):
    start = time.perf_counter()
    return run(), time.perf_counter() - start


def grid():
    print(
        f"6 selectors, 11 models, {KEEP} of 18 simulated features, 280 rows, 2 folds, not nested."
    )
    cohort = simulate((140, 140), 0, patches=1, views=1, features=18, effect=0.3)
    values, labels = cohort["views"]["v0"], cohort["labels"]
    quick = {"folds": 2, "repeats": 1, "nested": False, "permutations": 0, "jobs": 1}
    compare = partial(fusion.compare, **cohort, **quick, models=MODELS, keep=KEEP)
    compare(selectors="anova")  # Imports and compiled code.
    result, ours = timed(partial(compare, selectors=SELECTORS))

    tests = [np.isin(cohort["subjects"].astype(str), names) for names in held_out_subjects(result)]
    splits = [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tests]
    selectors = [each for count in KEEP for each in peer_selectors(count)]
    models = [
        KNeighborsClassifier(5) if name == "knn" else plain_estimator(name, 140, max(KEEP))
        for name in MODELS
    ]
    with TemporaryDirectory() as cache:
        steps = [("scale", StandardScaler()), ("select", selectors[0]), ("model", models[0])]
        search = GridSearchCV(
            Pipeline(steps, memory=cache),
            {"select": selectors, "model": models},
            scoring="roc_auc",
            cv=splits,
            refit=False,
            error_score="raise",
        )
        _, cached = timed(partial(search.fit, values, labels))
    work = list(product(selectors, splits))
    _, once = timed(lambda: [clone(s).fit(zscore(values[at]), labels[at]) for s, (at, _) in work])
    plain = cached + (len(MODELS) - 1) * once
    print(f"fusion {ours:.1f} s, best AUC {result.scores['value'].max():.3f}")
    print(
        f"GridSearchCV with a cached Pipeline {cached:.1f} s, {cached / ours:.1f} times, "
        f"best AUC {search.best_score_:.3f}"
    )
    print(
        f"GridSearchCV with a plain Pipeline {plain:.1f} s, {plain / ours:.1f} times. Estimated: "
        f"it selects again for each model, and 1 of those {len(MODELS)} passes took {once:.1f} s"
    )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["sequential", "grid"]:
        with threadpool_limits(1):
            {"sequential": sequential, "grid": grid}[part]()
