"""An exported predictor is the procedure that was scored, and its equation is the predictor."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fusion
from tests.export.cohorts import STAGES, by_hand, cohort, compare, flat

LATE = {"use": "late", "weights": "score"}
CASES = [
    ("binary", "additive", {}),
    ("binary", "logistic", {"selectors": "anova", "keep": 4, "cleanse": True}),
    ("binary", "lda", {"balance": True}),
    ("binary", "ridge", {"strategies": "greedy"}),
    ("multiclass", "additive", {"strategies": "late"}),
    ("multiclass", "logistic", {}),
    ("ordered", "ordinal", {}),
    ("continuous", "ridge", {"strategies": LATE}),
    ("continuous", "ridge", {}),
    ("continuous", "additive", {"selectors": "anova", "keep": 3}),
    ("survival", "additive", {}),
    ("survival", "cox", {}),
]


@pytest.fixture(scope="module", params=CASES, ids=lambda case: "-".join([*case[:2], *case[2]]))
def pair(request, tmp_path_factory):
    """A run whose model can be exported, and its export as it is read from the file."""
    kind, model, settings = request.param
    result, file = compare(kind, models=model, **settings), tmp_path_factory.mktemp("x") / "m.json"
    fusion.export(result, file, jobs=1)
    return result, fusion.load_export(file)


def calls(source, new):
    return source.predictor().set_params(withhold=False).predict_table(new)


def test_it_scores_and_predicts_as_the_run_does_with_the_same_model(pair):
    result, exported = pair
    assert exported.summary["estimate"] == pytest.approx(result.summary["estimate"])
    new = flat(cohort(seed=1)[0])
    found, expected = calls(exported, new), calls(result, new)
    assert list(found) == list(expected)
    for name in found.filter(regex="^(prediction|score|probability|threshold|cut)"):
        pd.testing.assert_series_equal(found[name], expected[name], atol=1e-6)
    for name in found.filter(regex="^survival"):  # Its baseline hazard is rounded.
        np.testing.assert_allclose(found[name], expected[name], atol=3e-3)


def test_the_equation_gives_the_predictions_by_hand(pair):
    exported, new = pair[1], flat(cohort(seed=2)[0])
    new.loc[0, "clinic_place"] = "neck"
    if "_of_" in exported.equation:  # A part whose features are all missing is left out.
        new = new[new["scan_size"].notna()].reset_index(drop=True)
    found = calls(exported, new)
    hand = pd.DataFrame([by_hand(exported.equation, row) for _, row in new.iterrows()])
    for number, name in re.findall(r"(\d) is '(\w+)'", exported.equation):
        hand = hand.rename(columns=lambda c: re.sub(f"_{number}$", f"_{name}", c))  # noqa: B023
    shown = found.filter(regex="^(score|probability|log_hazard|survival)").columns
    for name in shown if "probability" in "".join(shown) else [*shown, "prediction"]:
        np.testing.assert_allclose(hand[name], found[name], rtol=1e-6, atol=1e-6)
    if "margin_late" in hand:
        called = hand[[f"margin_{name}" for name in STAGES]].to_numpy().argmax(axis=1)
        assert np.array(STAGES)[called].tolist() == found["prediction"].tolist()
    if cut := re.search(r"(?:score >|is above) (\S+?)[,.](?:\s|$)", exported.equation):
        is_high = found.get("risk_group", found["prediction"]).isin(["ill", "high"])
        assert is_high.tolist() == (hand["score"] > float(cut[1])).tolist()


def test_a_logistic_equation_has_the_coefficients_of_scikit_learn():
    views, hidden = cohort()
    scan = views["scan"].fillna(1).assign(level=hidden * 3 + 40)
    result = compare("binary", {"scan": scan}, hidden + scan["noise"].to_numpy())
    equation = fusion.export(result, models="logistic", jobs=1).equation
    peer = make_pipeline(StandardScaler(), LogisticRegression())
    peer.fit(scan, hidden + scan["noise"] > 0.5)
    weights = {n: float(s + w) for s, w, n in re.findall(r"([+-]) (\S+) \* \(\[(\w+)\]", equation)}
    assert list(weights) == [f"scan_{name}" for name in scan]
    np.testing.assert_allclose(list(weights.values()), peer[1].coef_[0] / peer[0].scale_, 1e-5)


def test_the_score_is_that_of_the_exported_model_and_not_of_the_run():
    """Neighbours learn that two signs must agree, and no sum of single features can."""
    x = np.random.default_rng(0).normal(size=(150, 2))
    hidden = np.sign(x[:, 0] * x[:, 1])
    result = compare("binary", {"v": x}, hidden, models="knn", strategies="stacking")
    exported = fusion.export(result, jobs=1)
    assert exported.summary["run_estimate"] == result.summary["estimate"]
    assert exported.summary["estimate"]["value"] < 0.65 < 0.9 < result.summary["estimate"]["value"]
    direct = compare("binary", {"v": x}, hidden, models="additive")
    assert exported.summary["estimate"] == pytest.approx(direct.summary["estimate"])
    assert "knn cannot be stored" in repr(exported)


def test_a_cox_model_joins_the_stand_in_for_a_time_to_an_event():
    found = fusion.export(compare("survival"), jobs=1).summary
    direct = compare("survival", models=["additive", "cox"]).summary
    assert found["estimate"] == pytest.approx(direct["estimate"])
    assert found["candidates"] == direct["candidates"] == 6


def test_a_test_set_gives_the_score_and_trains_nothing():
    views, hidden = cohort(count=80)
    test = np.arange(80) >= 60
    found = [
        fusion.export(compare("continuous", views, each, test=test, models="ridge"), jobs=1)
        for each in (hidden, np.where(test, -hidden, hidden))
    ]
    assert found[0].equation == found[1].equation
    assert found[0].summary["subjects"] == 60
    assert found[0].summary["estimate"]["value"] > 0.3 > 0 > found[1].summary["estimate"]["value"]


@pytest.mark.parametrize("patches", [3, 40], ids=["rows", "averaged"])
def test_subjects_with_many_rows_are_called_as_the_run_calls_them(patches):
    rng, subject = np.random.default_rng(0), np.repeat(np.arange(60), patches)
    x = rng.normal(size=(len(subject), 3)) + subject[:, None] % 2
    sample = subject * 3 + np.arange(len(subject)) % 3
    result = compare(
        "binary", {"v": x}, subject % 2, subjects=subject, samples=sample, models="ridge"
    )
    rows = {"subjects": subject, "samples": sample}
    found, expected = (
        each.predictor().set_params(withhold=False).predict_table({"v": x + 0.1}, **rows)
        for each in (fusion.export(result, jobs=1), result)
    )
    pd.testing.assert_frame_equal(found.iloc[:, :-2], expected.iloc[:, :-2])


def test_a_run_that_was_adjusted_for_its_sites_is_exported_so():
    rng, site = np.random.default_rng(0), np.arange(90) % 2
    hidden = 1.5 * site + rng.normal(size=90)
    x = rng.normal(size=(90, 3)) + np.column_stack([3 * site, hidden - 1.5 * site, 0 * site])
    result = compare("binary", {"v": x}, hidden, sites=site, models="ridge")
    exported = fusion.export(result, jobs=1)
    assert exported.summary["estimate"] == pytest.approx(result.summary["estimate"])
    assert "the label followed the site" in repr(exported)
    np.testing.assert_allclose(*(calls(e, {"v": x})["score"] for e in (exported, result)), 0, 1e-9)


def test_the_equation_of_wide_views_predicts_as_their_kernels_were_scored():
    rng = np.random.default_rng(0)
    views = {name: pd.DataFrame(rng.lognormal(size=(40, 30))).add_prefix("f") for name in "ab"}
    hidden = np.log(views["a"]["f0"] * views["b"]["f0"] * views["a"]["f1"]).to_numpy()
    is_test = np.arange(40) >= 30
    result = compare("continuous", views, hidden, models="additive", test=is_test)
    exported = fusion.export(result, jobs=1)
    labels = 100 + 7 * hidden[is_test]
    hand = [by_hand(exported.equation, row)["score"] for _, row in flat(views)[30:].iterrows()]
    explained = 1 - np.square(labels - hand).mean() / labels.var()
    assert exported.summary["estimate"]["value"] == pytest.approx(explained, abs=1e-6)
