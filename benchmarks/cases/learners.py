"""One un-nested pass of 5 folds over the 7 subsets of 3 views, beside a scikit-learn script.

Both sides also set a threshold in each fold, from 4 inner folds, for the best subset and for each
view. Only fusion tests what each view adds. The command also explains the result, stores a
predictor and draws the report.
"""

import warnings
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn import discriminant_analysis as discriminant
from sklearn import ensemble, svm
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import fusion
from benchmarks.cases.case import OUT, Case
from benchmarks.cases.inputs import digits
from benchmarks.cohorts import held_out_subjects, mean_aucs, plain_scores, subsets
from benchmarks.ordinal import stepwise

ROWS = 60
STUDY = """
[cohort]
manifest = "table.csv"
{outcome}
subject = "subject"
{order}
[views]
kar = "kar_*"
zer = "zer_*"
mor = "mor_*"
[compare]
models = ["{model}"]
strategies = ["{strategy}"]
repeats = 1
nested = false
permutations = 0
"""
OUTCOME_KEYS = {"label": "labels", "duration": "durations", "event": "events"}
LOGISTIC = LogisticRegression(max_iter=2000)
ESTIMATORS = {
    "logistic": LOGISTIC,
    "additive": make_pipeline(FunctionTransformer(np.tanh), LOGISTIC),
    "svm": svm.SVC(),
    "nusvm": svm.NuSVC(),
    "bayes": GaussianNB(var_smoothing=0.1),
    "lda": discriminant.LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.5),
    "qda": discriminant.QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=0.5),
    "mlp": MLPClassifier((32,), solver="lbfgs", alpha=1, max_iter=100),
    "tree": DecisionTreeClassifier(max_depth=4, min_samples_leaf=2),
    "rf": ensemble.RandomForestClassifier(),
    "extra_trees": ensemble.ExtraTreesClassifier(),
    "adaboost": ensemble.AdaBoostClassifier(learning_rate=0.5),
    "gbdt": ensemble.GradientBoostingClassifier(
        learning_rate=0.05, max_depth=2, max_features="sqrt"
    ),
    "lightgbm": LGBMClassifier(
        num_leaves=4, learning_rate=0.05, min_child_samples=5, max_bin=63, n_jobs=1, verbose=-1
    ),
}
KERNEL_MODELS = ("knn", "ridge", "kernel_ridge", "rank_ridge", "rank_ensemble")
ENSEMBLES = ("rf", "adaboost", "gbdt")
ESTIMATORS |= {f"fast_{name}": ESTIMATORS[name] for name in ENSEMBLES}
SLOW = (*ENSEMBLES, *(f"fast_{name}" for name in ENSEMBLES), "extra_trees")
SLOW += ("ordinal", "stacking", "greedy")
"""Their peers are timed on one fold."""


def _case(model, strategy, cohort, script, peer_name="scikit-learn", order=None):
    """`script` takes the cohort and each fold's held-out subjects."""
    blocks = [pd.DataFrame(x).add_prefix(f"{view}_") for view, x in cohort["views"].items()]
    outcome = {role: cohort[key] for role, key in OUTCOME_KEYS.items() if key in cohort}
    features = pd.concat(blocks, axis=1)
    table = features.assign(**outcome, subject=cohort["subjects"])
    table.to_csv("table.csv", index=False)
    stages = f"order = {order}" if order else ""
    columns = "\n".join(f'{role} = "{role}"' for role in outcome)
    study = STUDY.format(outcome=columns, model=model, strategy=strategy, order=stages)
    Path("study.toml").write_text(study)
    compare = partial(fusion.compare, **cohort, order=order, repeats=1, nested=False, jobs=1)
    compare = partial(compare, permutations=0)
    python = partial(compare, models=[model], strategies=[strategy])
    text = f"{ROWS} digits, {features.shape[1]} features"
    cli = f"run study.toml --jobs 1 --out {OUT}"
    if not script:
        return Case(text, python, cli)
    folds = held_out_subjects(compare(models=["ridge"]))
    timed = folds[:1] if model in SLOW or strategy in SLOW else folds

    def peer():
        with warnings.catch_warnings(action="ignore"):
            script(cohort, timed)

    return Case(text, python, cli, peer_name, peer, len(timed) / len(folds))


def _compare(scores, cohort, held_out, sizes=(1, 2, 3)):
    """Score the subsets of these sizes, and set the thresholds of the best and of each view."""
    candidates = [each for each in subsets(cohort["views"]) if len(each) in sizes]
    table = mean_aucs(cohort, held_out, scores, candidates)
    called = {max(table, key=table.get), *((view,) for view in cohort["views"])}
    trains = [np.flatnonzero(~np.isin(cohort["subjects"].astype(str), n)) for n in held_out]
    return table, [_threshold(scores, cohort, each, rows) for each in called for rows in trains]


def _threshold(scores, cohort, subset, train):
    """Return where sensitivity equals specificity among the training rows' held-out scores."""
    labels, found = cohort["labels"][train], np.empty(len(train))
    for inner, test in StratifiedKFold(4).split(train, labels):
        found[test] = scores(cohort, subset, train[inner], train[test])
    false, true, cuts = roc_curve(labels, found)
    return cuts[np.abs(true + false - 1).argmin()]


def model(name, scale):
    plain = (lambda _: ESTIMATORS[name]) if name in ESTIMATORS else name
    peer_name = "LightGBM" if name == "lightgbm" else "scikit-learn"
    script = partial(_compare, partial(plain_scores, plain))
    return _case(name, "concatenation", digits(ROWS * scale, 2), script, peer_name)


def ordinal(scale):
    def script(cohort, held_out):
        for names in held_out:
            train = ~np.isin(cohort["subjects"].astype(str), names)
            for subset in subsets(cohort["views"]):
                rows = np.hstack([cohort["views"][view] for view in subset])[train]
                stepwise(
                    StandardScaler().fit_transform(rows), cohort["labels"][train], skip_hessian=True
                )

    cohort = digits(ROWS * scale, 3, columns=2)
    return _case("ordinal", "concatenation", cohort, script, "statsmodels", [0, 1, 2])


def cox(scale):
    from sksurv.linear_model import CoxPHSurvivalAnalysis
    from sksurv.util import Surv

    cohort, rng = digits(ROWS * scale, 2), np.random.default_rng(0)
    labels = cohort.pop("labels")
    death = rng.exponential(np.where(labels == labels[0], 1, 3))
    end = rng.exponential(4, len(death))
    cohort |= {"durations": np.minimum(death, end), "events": death < end}
    y = Surv.from_arrays(cohort["events"], cohort["durations"])

    def script(cohort, held_out):
        for names in held_out:
            test = np.isin(cohort["subjects"].astype(str), names)
            for subset in subsets(cohort["views"]):
                rows = np.hstack([cohort["views"][view] for view in subset])
                peer = CoxPHSurvivalAnalysis(4.0 * rows.shape[1], ties="efron")
                pipeline = make_pipeline(StandardScaler(), peer)
                pipeline.fit(rows[~test], y[~test]).score(rows[test], y[test])

    return _case("cox", "concatenation", cohort, script, "scikit-survival")


def _blocks(widths):
    edges = pairwise(np.cumsum([0, *widths]))
    return [(f"view{at}", "passthrough", slice(*edge)) for at, edge in enumerate(edges)]


def _members(combine, widths):
    members = [(x[0], make_pipeline(ColumnTransformer([x]), LOGISTIC)) for x in _blocks(widths)]
    return combine(members) if len(widths) > 1 else LOGISTIC


def _weighted(widths):
    weights = {name: width**-0.5 for (name, *_), width in zip(_blocks(widths), widths, strict=True)}
    return make_pipeline(ColumnTransformer(_blocks(widths), transformer_weights=weights), LOGISTIC)


def _greedy(cohort, subset, train, test):
    """Score with the best views on a forward path through the training rows."""
    views, labels, _ = cohort.values()
    pipeline, path = make_pipeline(StandardScaler(), LOGISTIC), [(0, list(subset[:1]))]
    chosen = []
    for _ in subset if len(subset) > 1 else ():
        steps = [[*chosen, view] for view in subset if view not in chosen]
        tables = (np.hstack([views[view][train] for view in step]) for step in steps)
        aucs = [
            cross_val_score(pipeline, x, labels[train], cv=4, scoring="roc_auc").mean()
            for x in tables
        ]
        path.append(max(zip(aucs, steps, strict=True)))
        chosen = path[-1][1]
    return plain_scores(lambda _: LOGISTIC, cohort, max(path)[1], train, test)


FUSED = {
    "concatenation": lambda _: LOGISTIC,
    "stacking": partial(_members, partial(ensemble.StackingClassifier, cv=4)),
    "late": partial(_members, partial(ensemble.VotingClassifier, voting="soft")),
    "kernel": _weighted,
}
SCRIPTS = {name: partial(_compare, partial(plain_scores, build)) for name, build in FUSED.items()}
SCRIPTS |= {"greedy": partial(_compare, _greedy, sizes=(1, 3)), "cca": None}


def strategy(name, scale):
    return _case("logistic", name, digits(ROWS * scale, 2), SCRIPTS[name])


STRATEGY_CASES = {name: partial(strategy, name) for name in SCRIPTS}
MODEL_CASES = {name: partial(model, name) for name in (*KERNEL_MODELS, *ESTIMATORS)}
MODEL_CASES |= {"ordinal": ordinal, "cox": cox}
