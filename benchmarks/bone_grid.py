"""The grid of Zhang et al. 2026 on 28 simulated osteons, beside a plain script, on one thread.

Five channels, eight sectors and seven feature sets; 50 splits of eight models on single channels
and of five on concatenation and stacking; both greedy paths on 20 splits. Neither side augments or
nests. The estimators have the same settings: where we use a compiled ensemble, the script uses
scikit-learn's. The script's time is extrapolated from a tenth of the splits; for the three
ensembles, both times are extrapolated from one split.
"""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from scipy import ndimage, stats
from skimage.feature import graycomatrix, graycoprops
from skimage.transform import warp_polar
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, StratifiedShuffleSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import fusion
from benchmarks.cohorts import plain_estimator, scores_of, subject_auc

CHANNELS = ("protein", "lipid", "hydroxyapatite", "shg", "tpef")
DISTANCES = (1, 2, 4, 8, 16)
ENSEMBLES = ("fast_rf", "fast_adaboost", "fast_gbdt")
FUSED = ("knn", "svm", *ENSEMBLES)
MODELS = ("tree", "bayes", "logistic", *FUSED)
SPLITS, GREEDY_SPLITS, SIDE = 50, 20, 384
GLCM = {f"glcm{d}": [{"use": "glcm", "distance": d}] for d in DISTANCES}
SETS = {"base": ["base_texture"], **GLCM, "both": ["base_texture", *GLCM["glcm4"]]}


def write_osteons(folder):
    rng, rows = np.random.default_rng(0), []
    radius = np.hypot(*np.indices((SIDE, SIDE)) - (SIDE - 1) / 2)
    tifffile.imwrite(folder / "mask.tif", ((radius > 50) & (radius < 180)).astype(np.uint8))
    for osteon in range(28):
        subject = osteon % 22
        rows.append({"subject": subject, "label": subject % 2, "mask": "mask.tif"})
        for channel in CHANNELS:
            grain = np.exp(rng.normal(0.5 + 0.2 * (subject % 2) * (channel == "protein"), 0.15))
            pixels = 9000 * (1 + ndimage.gaussian_filter(rng.normal(size=radius.shape), grain))
            rows[-1][channel] = f"{osteon}_{channel}.tif"
            tifffile.imwrite(folder / rows[-1][channel], pixels.astype(np.uint16))
    pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)


def our_features(folder):
    cohort = {"manifest": folder / "manifest.csv", "label": "label", "subject": "subject"}
    study = fusion.Study(cohort=cohort, steps=["gaussian", "polar_sectors"], features=SETS)
    return fusion.feature_table(study, cache=False, jobs=1)


def plain_features(folder):
    """Each feature set as (channels, sectors, features), with the sectors' labels and subjects."""
    manifest, found = pd.read_csv(folder / "manifest.csv"), {name: [] for name in SETS}
    for channel in CHANNELS:
        for name in manifest[channel]:
            image = tifffile.imread(folder / name).astype(float)
            polar = warp_polar(
                ndimage.gaussian_filter(image, 1, radius=1), output_shape=(720, 192), radius=192
            )
            for sector in np.split(polar[:, 51:180], 8):
                grey = ((sector - sector.min()) / np.ptp(sector) * 31).astype(np.uint8)
                shares, values = np.bincount(grey.ravel()) / grey.size, sector.ravel()
                moments = [values.mean(), values.std(), stats.skew(values), stats.kurtosis(values)]
                base = [*moments, 1 - 1 / (1 + grey.var()), shares @ shares, stats.entropy(shares)]
                matrices = graycomatrix(grey, DISTANCES, np.arange(4) * np.pi / 4, 32, True, True)
                names = ("homogeneity", "correlation", "contrast", "entropy", "ASM")
                glcm = np.transpose([graycoprops(matrices, each).mean(axis=1) for each in names])
                for each, row in zip(SETS, [base, *glcm, [*base, *glcm[2]]], strict=True):
                    found[each].append(row)
    sets = [np.reshape(rows, (len(CHANNELS), 28 * 8, -1)) for rows in found.values()]
    return sets, *(manifest[name].to_numpy().repeat(8) for name in ("label", "subject"))


def our_grid(table, model, splits):
    strategies = ["concatenation", "stacking"][: 1 + (model in FUSED)]
    compare(table, model, repeats=splits, search="together", strategies=strategies)


def our_paths(table, model, splits):
    for search in ("forward", "backward"):
        compare(table, model, repeats=splits, search=search)


def compare(table, model, **settings):
    fusion.compare(
        table, models=[model], scheme="holdout", nested=False, permutations=0, jobs=1, **settings
    )


def plain_setup(cohort, model, splits):
    _, labels, subjects = cohort
    estimator = plain_estimator(model, len(labels), 5)
    pipeline = make_pipeline(
        StandardScaler(), KNeighborsClassifier() if model == "knn" else estimator
    )
    splitter = StratifiedShuffleSplit(splits, test_size=0.25, random_state=0)
    tests = [np.isin(subjects, test) for _, test in splitter.split(range(22), np.arange(22) % 2)]

    def scores(rows, test, model=pipeline):
        return scores_of(clone(model).fit(rows[~test], labels[~test]), rows[test])

    def auc(views):
        rows = np.hstack(views)
        return np.mean([subject_auc(labels[t], subjects[t], scores(rows, t)) for t in tests])

    return pipeline, tests, scores, auc


def plain_grid(cohort, model, splits):
    sets, labels, subjects = cohort
    pipeline, tests, scores, auc = plain_setup(cohort, model, splits)
    method = "predict_proba" if hasattr(pipeline, "predict_proba") else "decision_function"
    for views in sets:
        for view in views:
            auc([view])
        if model in FUSED:
            auc(views)
            for test in tests:
                second = np.empty((len(labels), len(views)))
                inner = {"groups": subjects[~test], "cv": GroupKFold(4), "method": method}
                for at, view in enumerate(views):
                    held = cross_val_predict(pipeline, view[~test], labels[~test], **inner)
                    second[~test, at] = held.reshape(len(held), -1)[:, -1]
                    second[test, at] = scores(view, test)
                subject_auc(
                    labels[test], subjects[test], scores(second, test, LogisticRegression())
                )


def plain_paths(cohort, model, splits):
    auc = plain_setup(cohort, model, splits)[3]
    for views in cohort[0]:
        everything = frozenset(range(len(views)))
        taken, left = frozenset(), everything
        auc(views)
        while taken != everything:
            options = [taken | {view} for view in everything - taken]
            taken = max(options, key=lambda subset, views=views: auc(views[list(subset)]))
        while len(left) > 1:
            options = [left - {view} for view in left]
            left = max(options, key=lambda subset, views=views: auc(views[list(subset)]))


def seconds(run, splits=1, of=1):
    start = time.process_time()
    run(splits)
    return (time.process_time() - start) * of / splits


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_osteons(folder)
        table, cohort = our_features(folder), plain_features(folder)
        for model in ("knn", "fast_rf"):  # The first run imports and compiles.
            our_grid(table, model, 1)
        times = {
            "features": [seconds(lambda _, f=f: f(folder)) for f in (our_features, plain_features)]
        }
    for model in MODELS:
        times[model] = np.zeros(2)
        parts = [(our_grid, plain_grid, SPLITS), (our_paths, plain_paths, GREEDY_SPLITS)]
        for ours, script, splits in parts[: 1 + (model in FUSED)]:
            our_share, its_share = (1, 1) if model in ENSEMBLES else (splits, splits // 10)
            times[model] += [
                seconds(partial(ours, table, model), our_share, splits),
                seconds(partial(script, cohort, model), its_share, splits),
            ]
    times["all"] = np.sum(list(times.values()), axis=0)
    for part, (ours, script) in times.items():
        print(f"{part:14}{ours:8.1f} s  script {script:7.1f} s  {script / ours:6.1f} x")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
