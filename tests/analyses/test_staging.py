"""Ordered labels, from the options to the predictor, and the trends over them."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm
from statsmodels.stats.multitest import multipletests
from typer.testing import CliRunner

import fusion
from fusion.analysis.labelled_rows import labelled_rows
from fusion.cli.app import app
from fusion.evaluation.outcomes import read_labels
from fusion.features.table.from_arrays import table_of
from fusion_plugins.analyses.groups.trend import trend_tests
from fusion_plugins.models.ordinal.estimator import CumulativeLink

ORDER = ["healthy", "early", "late"]
QUICK = {"repeats": 1, "permutations": 0, "jobs": 1}


def cohort(within=False):
    rng, subject = np.random.default_rng(0), np.repeat(np.arange(30), 3)
    stage = np.arange(90) % 3 if within else subject % 3
    effects = {"up": [0, 2, 4], "down": [4, 2, 0], "peak": [0, 6, 4], "flat": [0, 0, 0]}
    frame = pd.DataFrame({n: np.take(e, stage) + rng.normal(size=90) for n, e in effects.items()})
    return {"skin": frame.assign(constant=2.0)}, np.take(ORDER, stage), subject


def trends(views, labels, subjects):
    table = table_of(views, {"label": labels, "subject": subjects}, False)
    return trend_tests(labelled_rows(table, None, None, ORDER)).table.set_index("feature")


@pytest.fixture(scope="module")
def result():
    return fusion.compare(*cohort(), order=ORDER, **QUICK)


def test_the_order_survives_saving_predicting_and_refitting(result, tmp_path):
    views, labels, subjects = cohort()
    result.save(tmp_path)
    loaded = fusion.load(tmp_path)
    assert list(loaded.summary["classes"]) == loaded.study.cohort.order == ORDER
    assert loaded.summary["metric"] == "concordance"
    assert "ordinal" in set(loaded.scores["model"])
    assert not loaded.summary["failed"]
    assert list(loaded.predictions.filter(like="score_")) == [f"score_{name}" for name in ORDER]
    for predictor in (loaded.predictor(), loaded.predictor().fit(views, labels, subjects=subjects)):
        assert list(predictor.classes_) == ORDER
        assert (predictor.classes_[predictor.predict_proba(views).argmax(1)] == labels).mean() > 0.8
        columns = predictor.predict_table(views).filter(regex="^probability_")
        assert list(columns) == [f"probability_{name}" for name in ORDER]


def test_the_command_line_and_its_study_file(tmp_path):
    views, labels, subjects = cohort()
    views["skin"].assign(label=labels, subject=subjects).to_csv(tmp_path / "m.csv", index=False)
    options = "--view skin=up --order late,early,healthy --model ordinal --repeats 1 --jobs 1"
    options += " --label label --subject subject"
    arguments = ["compare", str(tmp_path / "m.csv"), "--out", str(tmp_path / "run")]
    assert CliRunner().invoke(app, [*arguments, *options.split()]).exit_code == 0
    assert "Segmental feature map" in (tmp_path / "run/report.html").read_text()
    again = fusion.run(tmp_path / "run/study.toml", jobs=1)
    assert list(again.summary["classes"]) == ORDER[::-1]
    assert again.explanations["stage_trends"].table["direction"].tolist() == ["falls"]


def test_the_model_is_told_the_subjects_behind_a_selector_too(monkeypatch):
    sizes, fit = set(), CumulativeLink.fit

    def watched(self, x, y, subjects):
        sizes.update(np.unique(subjects, return_counts=True)[1].tolist())
        return fit(self, x, y, subjects)

    monkeypatch.setattr(CumulativeLink, "fit", watched)
    settings = {"models": "ordinal", "selectors": "anova", "nested": False, **QUICK}
    found = fusion.compare(*cohort(), order=ORDER, **settings)
    assert sizes == {3}
    assert not found.summary["failed"]


def test_ordinal_as_the_second_model_of_a_stack():
    views, labels, subjects = cohort()
    views = {name: views["skin"][[name]] for name in ("up", "down")}
    settings = {"models": "ridge", "strategies": {"use": "stacking", "second": "ordinal"}, **QUICK}
    with pytest.raises(fusion.InputError, match="needs ordered classes"):
        fusion.compare(views, labels, subjects, **settings)
    found = fusion.compare(views, labels, subjects, order=ORDER, **settings)
    assert found.scores.set_index("views").loc["up+down", "value"] > 0.9
    assert found.predictor().score(views, labels) > 0.7


def test_entries_for_plain_classes_score_ordered_ones_alike():
    settings = {"models": ["lda", "ridge"], "metrics": "auc", **QUICK}
    plain = fusion.compare(*cohort(), **settings)
    ordered = fusion.compare(*cohort(), order=sorted(ORDER), **settings)
    pd.testing.assert_frame_equal(plain.scores, ordered.scores)
    assert "stage_trends" not in plain.explanations


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"order": ["healthy", "erly", "late"]}, "Did you mean 'early'"),
        ({"order": ["healthy", "late"]}, "not in the order: early"),
        ({"order": []}, "not in the order"),
        ({"order": [*ORDER, "dead"]}, "'dead', but no label is that"),
        ({"order": [*ORDER, "Late"]}, "'late' more than once"),
        ({"order": "healthy,early,late"}, "is no list"),
        ({"order": set(ORDER)}, "is no list"),
        ({"order": ORDER, "task": "regression"}, "An order is for classes"),
        ({"models": "ordinal"}, "model 'ordinal' needs ordered classes"),
        ({"metrics": "weighted_kappa"}, "metric 'weighted_kappa' needs ordered classes"),
    ],
)
def test_mistakes(settings, message):
    with pytest.raises(fusion.InputError, match=message):
        fusion.compare(*cohort(), **settings, **QUICK)


def test_numbers_spellings_and_two_stages():
    grades = [f"{grade}.0" for grade in range(7)]
    assert read_labels(grades, range(7), order=list("6543210")).outcome.classes == tuple(
        grades[::-1]
    )
    two, _ = read_labels(["Ill", "Healthy"], range(2), order=["ill", "healthy"])
    assert (two.task, two.classes) == ("binary", ("Ill", "Healthy"))
    with pytest.raises(fusion.InputError, match="last of the order"):
        read_labels(["a", "b"], range(2), positive="a", order=["a", "b"])


@pytest.mark.parametrize("within", [False, True])
def test_only_steady_trends_are_monotonic(within):
    table = trends(*cohort(within))
    found = table[table["monotonic"]]["direction"].to_dict()
    assert found == {"skin_up": "rises", "skin_down": "falls"}
    assert table.loc["skin_peak", "q"] < 0.05
    assert table.loc["skin_up", "subjects"] == 30
    tested = table.drop("skin_constant")
    assert_allclose(tested["q"], multipletests(tested["p"], method="fdr_bh")[1])


def test_the_p_value_is_jonckheeres_on_the_subjects_means():
    views, labels, subjects = cohort()
    means = views["skin"].groupby(subjects).mean()["flat"].to_numpy()
    count = sum((b[:, None] > a).sum() for a, b in combinations(means.reshape(10, 3).T, 2))
    z = (count - 150) / np.sqrt((30**2 * 63 - 3 * 10**2 * 23) / 72)
    p = trends(views, labels, subjects).loc["skin_flat", "p"]
    assert p == pytest.approx(2 * norm.sf(abs(z)))


def test_patches_of_null_subjects_show_no_more_trends_than_chance():
    rng, subjects = np.random.default_rng(0), np.repeat(np.arange(12), 8)
    values = rng.normal(size=(12, 600))[subjects] + rng.normal(0, 0.3, (96, 600))
    table = trends({"noise": values}, np.take(ORDER, subjects % 3), subjects)
    assert (table["p"] < 0.05).mean() < 0.07
    assert not table["monotonic"].any()


def test_the_map_has_each_stages_mean_as_a_share_of_the_largest_subject(result):
    views, labels, subjects = cohort()
    means = views["skin"].groupby([labels, subjects]).mean()["up"]
    low = min(means.min(), 0)
    expected = (means.groupby(level=0).mean()[ORDER] - low) / (means.max() - low)
    shown = result.explanations["segmental_map"]
    assert_allclose(shown.table.set_index("feature").filter(like="share").loc["skin_up"], expected)
    assert shown.png
    assert result.explanations["stage_trends"].png


def test_the_map_is_coloured_by_scale_where_features_have_one(result):
    table = result.features.assign_coords(scale=("feature", ["micro", "meso", "meso", "", ""]))
    shown = fusion.compare(table, order=ORDER, models="ridge", **QUICK).explanations[
        "segmental_map"
    ]
    assert shown.table["group"].value_counts().to_dict() == {"meso": 2, "other": 2, "micro": 1}
