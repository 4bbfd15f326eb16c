"""Categories with every registered entry, and what a fold learns of their levels."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import fusion
from fusion.registry import BUILT_IN, catalogue

QUICK = {"folds": 3, "repeats": 1, "permutations": 0, "jobs": 1, "subject_per_row": True}
KEYWORDS = {"strategy": "strategies", "model": "models", "selector": "selectors"}
ORGANS = ["a", "b", "c", "d", "e"]
pytestmark = [pytest.mark.filterwarnings("ignore:Some samples got no call"), pytest.mark.renders]


def simulate(seed, count=72):
    """The risk is high in the second and fourth level, so the levels' codes say nothing of it."""
    rng = np.random.default_rng(seed)
    organ = rng.choice(ORGANS, count, p=[0.18, 0.25, 0.14, 0.25, 0.18])
    risk = np.isin(organ, ["b", "d"]) + rng.normal(0, 0.25, count)
    clinical = pd.DataFrame({"age": rng.normal(size=count), "organ": organ})
    clinical["sex"] = rng.choice(["F", "M", None], count, p=[0.45, 0.45, 0.1])
    clinical.loc[0, "organ"] = f"only in cohort {seed}"
    return {"clinical": clinical, "scan": rng.normal(size=(count, 2))}, risk


def names(*kinds):
    listings = catalogue().listings
    return [(e.kind, e.name) for e in listings if e.kind in kinds and e.source == BUILT_IN]


VIEWS, RISK = simulate(0)
OUTCOMES = {
    "binary": {"labels": RISK > 0.5},
    "ordered": {"labels": np.digitize(RISK, [0.2, 0.8]), "order": ["0", "1", "2"]},
    "continuous": {"labels": RISK},
    "survival": {"durations": np.exp(-RISK), "events": np.arange(len(RISK)) % 4 > 0},
}
NEEDS = {"cox": "survival", "ordinal": "ordered"}


@pytest.mark.parametrize(("kind", "name"), names(*KEYWORDS))
@pytest.mark.slow
def test_every_entry_learns_from_the_levels(kind, name):
    options = {KEYWORDS[kind]: name, "nested": False, **OUTCOMES[NEEDS.get(name, "binary")]}
    options |= {"keep": 1, "models": "ridge"} if kind == "selector" else {}
    result = fusion.compare(VIEWS, **QUICK | options)
    assert not result.summary["failed"]
    assert result.scores["value"].max() > 0.68
    new, risk = simulate(1)
    found = result.predictor().predict_table(new)
    score = next(found[each] for each in ("log_hazard", "score", "score_2") if each in found)
    assert roc_auc_score(risk > 0.5, score) > 0.8


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_every_analysis_keeps_the_levels_together(outcome):
    result = fusion.compare(
        VIEWS,
        analyses=[name for _, name in names("analysis")],
        covariates={"weight": np.arange(len(RISK)) * 7 % 23},
        models="ridge",
        selectors="anova",
        keep=1,
        **QUICK | OUTCOMES[outcome],
    )
    assert not [note for note in result.summary["notes"] if "failed" in note]
    assert not [each for each in result.explanations.values() if "not be shown" in each.caption]
    for name in ("impurity_by_feature", "permutation_by_feature", "shap"):
        features = result.explanations[name].table["feature"]
        assert (features.iloc[0], len(features)) == ("clinical_organ", 5), name
    assert result.summary["selection"]["selected"][0]["feature"] == "clinical_organ"


def test_a_level_that_training_lacks_is_missing_in_that_fold():
    clinical = VIEWS["clinical"].copy()
    gap = clinical.assign(organ=[None, *clinical["organ"][1:]])
    options = QUICK | {"models": "ridge", "subject_per_row": False, "subjects": range(len(RISK))}
    scores = [
        fusion.compare({"v": each}, RISK > 0.5, **options).predictions.query("subject == '0'")
        for each in (clinical, gap)
    ]
    assert_allclose(*(each["score"] for each in scores))
