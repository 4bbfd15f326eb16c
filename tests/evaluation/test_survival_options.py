"""A time to an event with every registered entry and every scheme. The cohorts are simulated."""

import numpy as np
import pytest

import fusion
from fusion.registry import BUILT_IN, catalogue
from tests.censored import censored_cohort

SUBJECTS = 90
X, TRUTH = censored_cohort(0, SUBJECTS, width=6, effect=1.5)
X[:, 3] += X[:, 0]
DURATIONS, EVENTS = TRUTH.T
ORDER = np.arange(SUBJECTS)
QUICK = {"folds": 3, "repeats": 1, "permutations": 19, "jobs": 1}
KEYWORDS = {"strategy": "strategies", "model": "models", "selector": "selectors"}
FOR_CLASSES = {
    "model": {"logistic", "bayes", "lda", "qda", "ordinal"},
    "selector": {"fisher", "relief", "logistic", "rfe"},
}
pytestmark = pytest.mark.filterwarnings("ignore:Some samples got no call")


def names(*kinds):
    listings = catalogue().listings
    return [(e.kind, e.name) for e in listings if e.kind in kinds and e.source == BUILT_IN]


def compare(x=X, truth=TRUTH, **options):
    views = {"risky": x[:, :3], "echo": x[:, 3:]}
    outcome = {"durations": truth[:, 0], "events": truth[:, 1], "subjects": range(len(x))}
    return fusion.compare(views, **(outcome | QUICK | options))


def assert_finds_the_risk(options):
    result = compare(**options)
    summary = result.summary
    assert not summary["failed"]
    assert (summary["estimate"] or result.scores.iloc[0])["value"] > 0.62
    assert summary["p_value"] == 1 / 20
    if summary["estimate"]:
        assert result.predictions.query("method == 'estimate'")["survival"].between(0, 1).all()
    new, truth = censored_cohort(1, 200, width=6, effect=1.5)
    new[:, 3] += new[:, 0]
    predictor, views = result.predictor(), {"risky": new[:, :3], "echo": new[:, 3:]}
    sites = {"sites": np.arange(200) % 2} if options.get("harmonise") else {}
    assert predictor.score(views, truth, **sites) > 0.62


@pytest.mark.parametrize(("kind", "name"), names(*KEYWORDS))
def test_every_entry_finds_the_risk_or_is_refused_by_name(kind, name):
    options = {KEYWORDS[kind]: name, "nested": kind != "model"}
    options |= {"keep": 2, "models": "ridge"} if kind == "selector" else {}
    if name in FOR_CLASSES.get(kind, ()):
        with pytest.raises(fusion.InputError, match=f"{kind} '{name}' is not for survival"):
            compare(**options)
    else:
        assert_finds_the_risk(options)


def with_gaps():
    x = X.copy()
    x[::7, 3:], x[3::11, :3], x[5::9, 1] = np.nan, np.nan, np.nan
    return x


def in_patches():
    rows = ORDER.repeat(3)
    x = X[rows] + np.random.default_rng(0).normal(0, 0.5, (len(rows), 6))
    return {"x": x, "truth": TRUTH[rows], "subjects": rows, "samples": rows}


SCHEMES = {
    "holdout": {"scheme": "holdout", "repeats": 3},
    "leave one subject out": {"scheme": "leave-one-subject-out", "models": "ridge"},
    "leave one site out": {"scheme": "leave-one-site-out", "sites": ORDER % 3},
    "sites": {"sites": ORDER % 2},
    "harmonised": {"sites": ORDER % 2, "harmonise": True},
    "test set": {"test": ORDER >= 60},
    "not nested": {"nested": False},
    "patches": in_patches(),
    "scored by patch": in_patches() | {"level": "patch"},
    "augmented": in_patches() | {"augmented": np.arange(3 * SUBJECTS) % 3 > 0},
    "missing views": {"x": with_gaps()},
    "missing views, stacked": {"x": with_gaps(), "strategies": "stacking"},
    "forward": {"search": "forward"},
    "backward": {"search": "backward"},
    "tuned": {"tune": True, "cleanse": True},
    "refitted": {"refit_permutations": True},
    "reference": {"reference": "echo"},
    "heavy ties": {"truth": np.column_stack([np.ceil(DURATIONS / 8), EVENTS])},
    "no censoring": {"truth": np.column_stack([DURATIONS, np.ones(SUBJECTS)])},
    "times of zero": {"truth": np.column_stack([np.floor(DURATIONS), EVENTS])},
}


@pytest.mark.parametrize("name", SCHEMES)
def test_every_scheme_finds_the_risk(name):
    assert_finds_the_risk(SCHEMES[name])


def test_every_analysis_runs():
    covariates = {"age": X[:, 1], "sex": ORDER % 2}
    result = compare(
        analyses=[name for _, name in names("analysis")],
        covariates=covariates,
        selectors="anova",
        keep=2,
    )
    assert not result.summary["notes"]
    tables = {name: each.table for name, each in result.explanations.items()}
    for name in ("impurity_by_feature", "permutation_by_feature", "shap", "group_tests"):
        assert tables[name]["feature"].iloc[0] == "risky_0", name
    assert [each["verdict"] for each in result.summary["covariates"]["tests"]] == ["adds value"] * 3
