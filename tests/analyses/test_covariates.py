"""Covariates: reading them, the nested models, and what the checks claim."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.metrics import roc_auc_score
from statsmodels.miscmodels.ordinal_model import OrderedModel

import fusion
from fusion.cohort.tables.covariates import tidied
from fusion_plugins.analyses.covariates.glm import fit
from tests.censored import censored_cohort

QUICK = {"models": "ridge", "repeats": 1, "permutations": 0, "jobs": 1, "subject_per_row": True}


def cohort(seed, count=80, effect=0.0):
    """Age drives the features and the label. `effect` is the label's own."""
    rng = np.random.default_rng(seed)
    age = rng.normal(size=count)
    latent = 1.5 * age + rng.logistic(size=count)
    values = rng.normal(size=(count, 12)) + age[:, None] * rng.normal(size=12)
    values[:, :4] += effect * np.sign(latent)[:, None]
    return (
        values,
        latent,
        pd.DataFrame({"age": 55 + 10 * age, "sex": rng.choice(["f", "m"], count)}),
    )


def held_out(result, covariates):
    rows = result.predictions.query("method == 'estimate'")
    at = rows["subject"].str.removeprefix("row ").astype(int).to_numpy()
    return rows, covariates.iloc[at]


@pytest.mark.parametrize("kind", ["binary", "ordered", "continuous"])
def test_plain_tests_agree_with_statsmodels(kind):
    values, latent, covariates = cohort(0, 160, 0.4)
    stage = np.digitize(latent, [-1.5, 0, 1.5])
    label = {"binary": 1 * (latent > 0), "ordered": stage, "continuous": latent}[kind]
    order = {"order": [0, 1, 2, 3]} if kind == "ordered" else {}
    test = np.arange(160) >= 70
    result = fusion.compare(
        {"a": values}, label, covariates=covariates, test=test, **order, **QUICK
    )
    rows, known = held_out(result, covariates)
    y = rows["label"].to_numpy(float)
    score = rows["prediction"] if kind == "continuous" else rows.filter(like="score")
    score = score.to_numpy() @ np.arange(4) if order else score.to_numpy().ravel()
    shared = np.column_stack([(known["age"] - 55) / 10, known["sex"] == "m"])
    designs = [shared, np.c_[shared, score], np.c_[shared, score, shared * score[:, None]]]
    if order:
        fits = [OrderedModel(y, x, distr="logit").fit(method="bfgs", disp=0) for x in designs]
    else:
        model = sm.Logit if kind == "binary" else sm.OLS
        fits = [model(y, sm.add_constant(x)).fit(disp=0) for x in designs]
    plain = result.summary["covariates"]["tests"][-1]["plain"]
    assert [each["df"] for each in plain.values()] == [2, 1, 2]
    deviances = [each["deviance"] for each in plain.values()]
    np.testing.assert_allclose(deviances, [-2 * each.llf for each in fits], atol=1e-3)


def test_several_classes_agree_with_statsmodels():
    rng = np.random.default_rng(1)
    truth, age = np.eye(3)[rng.integers(3, size=60)], rng.normal(size=(60, 1))
    score = truth + rng.normal(size=(60, 3))
    alone = sm.MNLogit(truth.argmax(axis=1), sm.add_constant(age)).fit(disp=0)
    assert fit("logistic", truth, age, np.empty((60, 3, 0))).deviance == pytest.approx(
        -2 * alone.llf
    )
    # A multinomial model is a Poisson one with an intercept for each subject.
    own = np.kron(sm.add_constant(age), np.eye(3)[:, 1:])
    design = np.c_[np.eye(60).repeat(3, axis=0), own, score.ravel()]
    poisson = sm.GLM(truth.ravel(), design, sm.families.Poisson()).fit()
    ours = fit("logistic", truth, age, score[:, :, None])
    assert (ours.deviance, ours.slope) == pytest.approx(
        (poisson.deviance, poisson.params[-1]), 1e-4
    )


@pytest.mark.parametrize("family", ["logistic", "ordinal"])
def test_separation_reaches_the_limit_of_the_deviance(family):
    truth, none = np.eye(3).repeat(8, axis=0), np.empty((24, 3, 0))
    assert fit(family, truth, np.arange(24.0)[:, None], none).deviance < 1e-3
    # Only the first class is set apart, so the other 16 subjects are coin tosses.
    assert fit(family, truth, truth[:, :1], none).deviance == pytest.approx(32 * np.log(2), 1e-3)


def verdict(values, label, covariates, **more):
    result = fusion.compare({"a": values}, label, covariates=covariates, **QUICK, **more)
    return result.summary["covariates"]["tests"][0]


def test_age_alone_adds_no_value_and_a_real_effect_does():
    def claims(effect, seeds):
        cohorts = (cohort(seed, 50, effect) for seed in seeds)
        tests = [verdict(x, y > 0, c["age"]) for x, y, c in cohorts]
        return sum(test["verdict"] == "adds value" for test in tests)

    assert claims(0, range(20)) <= 3  # At a level of 5%, more happens once in 60 times.
    assert claims(1, range(3)) == 3


def test_a_score_worse_than_chance_adds_no_value():
    values, latent, covariates = cohort(0, 120, 0.7)
    test = np.arange(120) >= 60
    found = verdict(values, (latent > 0) ^ test, covariates["sex"], test=test)
    assert found["plain"]["score"]["p_value"] < 0.001
    assert found["verdict"] == "not shown"


def test_covariates_that_cannot_be_tested_say_why():
    values, latent, _ = cohort(0, 40, 1)
    sick = latent > 0
    covariates = {"years": np.where(sick, latent, np.nan), "ward": sick, "same": [1] * 40}
    covariates["none"] = [None] * 40
    result = fusion.compare({"a": values}, sick, covariates=covariates, **QUICK)
    assert [each["verdict"] for each in result.summary["covariates"]["tests"][:4]] == [
        "only one label",
        "the covariates alone separate the labels",
        "the covariate does not vary",
        "too few subjects",
    ]
    first = result.summary["covariates"]["subgroups"][0]["metrics"]
    assert first["auc"] is None
    assert first["accuracy"]["value"] > 0.5


def test_subgroups_score_their_own_subjects_and_survive_the_run_folder(tmp_path):
    values, latent, covariates = cohort(2, 140, 0.3)
    covariates.loc[135:, "age"] = np.nan
    test = np.arange(140) >= 60
    result = fusion.compare({"a": values}, latent > 0, covariates=covariates, test=test, **QUICK)
    groups = {each["group"]: each for each in result.summary["covariates"]["subgroups"]}
    assert [each["subjects"] for each in groups.values()][:4] == [25, 25, 25, 5]
    rows, known = held_out(result, covariates)
    women, auc = rows[(known["sex"] == "f").to_numpy()], groups["f"]["metrics"]["auc"]
    assert auc["value"] == pytest.approx(roc_auc_score(women["label"] == "True", women["score"]))
    assert auc["low"] < auc["value"] < auc["high"]

    result.save(tmp_path / "run")
    assert "Does it add to age and sex?" in (tmp_path / "run/report.html").read_text(
        encoding="utf-8"
    )
    assert "covariate:age" in fusion.load(tmp_path / "run").features.coords
    again = fusion.run(tmp_path / "run/study.toml", jobs=1)
    p_values = [[t["p_value"] for t in r.summary["covariates"]["tests"]] for r in (result, again)]
    assert p_values[0] == pytest.approx(p_values[1])


def test_a_typed_manifest_gives_covariates_and_no_features_of_them(tmp_path):
    lines = ["id;y;Age;sex;f", "a;0;61,5;F;1", "b;1;?;m;2", "c;0;n/a;;3", "d;1;48;f;5"]
    (tmp_path / "c.csv").write_text("\n".join(lines))
    about = {"manifest": tmp_path / "c.csv", "label": "y", "subject": "id"}
    study = {"cohort": about | {"covariates": ["age", "sex"]}, "views": {"v": "*"}}
    table = fusion.feature_table(fusion.Study.checked(study), jobs=1)
    assert table["name"].values.tolist() == ["v_f"]
    assert table["covariate:age"].values.tolist() == ["61.5", "", "", "48"]
    study["cohort"]["covariates"] = "agee"
    with pytest.raises(fusion.InputError, match="no covariate column 'agee'"):
        fusion.feature_table(fusion.Study.checked(study), jobs=1)


def test_cells_as_typed():
    ages = list(map(str, range(40, 48)))
    assert tidied("age", [f"{age} y" for age in ages] + ["-"]) == [*ages, ""]
    assert tidied("er", ["+", "-", "?"]) == ["+", "-", ""]
    assert tidied("stage", ["1a", "2a", "1a"]) == ["1a", "2a", "1a"]
    with pytest.raises(fusion.InputError, match="numbers, but also: >90"):
        tidied("age", [*ages, ">90"])
    with pytest.raises(fusion.InputError, match="30 categories"):
        tidied("name", [f"p{at}" for at in range(30)])


def test_a_covariate_is_never_a_feature():
    values, latent, covariates = cohort(0)
    with pytest.raises(fusion.InputError, match="cannot also be a feature: age"):
        verdict(pd.DataFrame(values).assign(age=covariates["age"]), latent > 0, covariates)


def test_a_run_that_stored_no_sections_gets_this_one_from_its_summary(tmp_path):
    rng = np.random.default_rng(0)
    covariates = {"age": rng.normal(size=24), "sex": rng.choice(["f", "m"], 24)}
    views = {"a": rng.normal(size=(24, 3))}
    earlier = {**QUICK, "skipped_analyses": ["table_1"]}  # Such a run had none.
    result = fusion.compare(views, np.arange(24) % 2, covariates=covariates, **earlier)
    result.save(tmp_path / "new")
    replace(result, sections=None).save(tmp_path / "old")
    assert fusion.load(tmp_path / "old").sections is None
    page = fusion.redraw(tmp_path / "old").read_text(encoding="utf-8")
    assert '<section id="covariates">' in page
    assert page == (tmp_path / "new" / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("tied", [False, True])
def test_plain_tests_of_survival_agree_with_statsmodels(tied):
    x, truth = censored_cohort(0, 160, tied=tied)
    age, test = x[:, 0] + x[:, 1], np.arange(160) >= 70
    outcome = {"durations": truth[:, 0], "events": truth[:, 1], "covariates": {"age": age}}
    result = fusion.compare({"a": x}, test=test, **outcome, **QUICK)
    rows, known = held_out(result, pd.Series(age))
    columns = np.c_[known, rows["prediction"], known.to_numpy() * rows["prediction"]]
    fits = [
        sm.PHReg(rows["duration"], columns[:, :width], rows["event"], ties="efron").fit()
        for width in (1, 2, 3)
    ]
    (found,) = result.summary["covariates"]["tests"]
    assert (found["model"], found["verdict"]) == ("cox", "adds value")
    deviances = [each["deviance"] for each in found["plain"].values()]
    np.testing.assert_allclose(deviances, [-2 * each.llf for each in fits], atol=1e-3)


def test_a_test_of_survival_counts_events_and_not_subjects():
    x, truth = censored_cohort(0, 80)
    outcome = {"durations": truth[:, 0], "events": np.arange(80) < 7}
    assert verdict(x, None, {"age": x[:, 1]}, **outcome)["verdict"] == "too few events"
