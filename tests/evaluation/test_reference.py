"""The reference alone, the other views, and both."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import fusion
from fusion.report.opening.story import story_of
from fusion.report.sections import decision_curves, reference
from tests.cli.conftest import cli  # noqa: F401

QUICK = {"models": "ridge", "repeats": 1, "permutations": 0, "jobs": 1}
SIDES = "reference", "others", "both"


def cohort(subjects=60, effects=(1.2, 1.5, 0.0), seed=0):
    rng, labels = np.random.default_rng(seed), np.arange(subjects) % 2
    views = {
        name: rng.normal(size=(subjects, 3)) + effect * labels[:, None] * [1, 0, 0]
        for name, effect in zip(("clinical", "ct", "pet"), effects, strict=True)
    }
    return {"views": views, "labels": labels, "subjects": np.arange(subjects)}


def compare(data=None, **options):
    return fusion.compare(**(data or cohort()), **QUICK | {"reference": "clinical"} | options)


def rows_of(result, method):
    return result.predictions[result.predictions["method"] == method].reset_index(drop=True)


WAYS = {
    "exhaustive": {},
    "forward": {"search": "forward"},
    "backward": {"search": "backward"},
    "together": {"search": "together"},
    "greedy": {"strategies": "greedy"},
    "greedy and forward": {"strategies": "greedy", "search": "forward"},
    "holdout": {"scheme": "holdout", "repeats": 3, "search": "together"},
    "one subject": {"scheme": "leave-one-subject-out", "search": "together"},
    "one site": {"scheme": "leave-one-site-out", "sites": np.arange(60) // 20},
    "external": {"test": np.arange(60) >= 40, "search": "backward"},
    "calls": {"metrics": "balanced_accuracy", "search": "together"},
}


@pytest.mark.parametrize("way", WAYS)
def test_a_side_scores_as_a_run_of_its_views_alone_and_nothing_else_changes(way):
    data, options = cohort(), WAYS[way]
    result, plain = compare(**options), compare(**options, reference=None)
    stricter = dict.fromkeys(("reference", "added_value"))
    assert result.summary | stricter == plain.summary | stricter
    # Only the tests that take the reference as given may differ.
    for view, claim in ((0, "adds"), (1, "others_add"), (2, "others_add")):
        ours, theirs = (r.summary["added_value"]["views"][view][claim] for r in (result, plain))
        assert ours["p_value"] == theirs["p_value"]
    pd.testing.assert_frame_equal(result.scores, plain.scores)
    scores = result.summary["reference"]["scores"][result.summary["metric"]]
    for side, names in (("reference", ["clinical"]), ("others", ["ct", "pet"])):
        views = {name: data["views"][name] for name in names}
        alone = compare(data | {"views": views}, **options, reference=None)
        assert scores[side] == pytest.approx(alone.summary["estimate"])
        ours, theirs = rows_of(result, side), rows_of(alone, "estimate")
        np.testing.assert_allclose(ours["score"], theirs["score"], atol=1e-9)
        assert ours["prediction"].tolist() == theirs["prediction"].tolist()
    gain = result.summary["reference"]["gain"]["value"]
    assert gain == pytest.approx(scores["both"]["value"] - scores["reference"]["value"])


@pytest.mark.parametrize("search", ["exhaustive", "forward", "backward", "together"])
def test_both_holds_the_whole_reference_and_another_view(search):
    """With one other view, only one set qualifies, however poor it is."""
    result = compare(cohort(effects=(0, 3, 0)), reference=["pet", "Clinical"], search=search)
    assert result.summary["reference"]["views"] == ["clinical", "pet"]
    every = compare(cohort(effects=(0, 3, 0)), reference=None).held_out
    for side, views in (("reference", "clinical+pet"), ("both", "clinical+ct+pet")):
        expected = every.values[every["views"].values == views].ravel()
        np.testing.assert_allclose(rows_of(result, side)["score"], expected, atol=1e-9)


def test_the_scores_are_those_of_the_stored_predictions():
    result = compare()
    for side in SIDES:
        folds = rows_of(result, side).groupby("fold")
        aucs = [roc_auc_score(rows["label"] == "1", rows["score"]) for _, rows in folds]
        assert result.summary["reference"]["scores"]["auc"][side]["value"] == pytest.approx(
            np.mean(aucs)
        )


def test_test_labels_reach_no_pick_and_no_probability():
    data, test = cohort(), np.arange(60) >= 40
    flipped = data | {"labels": np.where(test, 1 - data["labels"], data["labels"])}
    first, second = compare(data, test=test), compare(flipped, test=test)
    for side in SIDES:
        np.testing.assert_allclose(
            *(rows_of(each, side)["probability"] for each in (first, second))
        )
    assert first.summary["reference"]["p_value"] == second.summary["reference"]["p_value"]


def test_the_first_line_answers_the_question():
    result = compare(cohort(120), repeats=3)
    adds, (question, verdict, text, _) = result.summary, story_of(result).answers[0]
    assert (question, verdict) == ("Do ct and pet add to clinical?", "Yes")
    assert text.startswith("ct and pet add to clinical (p < 0.001): the gain in AUC is +")
    assert "evidence of new information in ct (p < 0.001), but none for pet." in text
    assert adds["reference"]["p_value"] == adds["added_value"]["views"][0]["others_add"]["p_value"]
    text = story_of(compare(cohort(effects=(1.2, 0, 0)))).answers[0].detail
    assert text.startswith("There is no evidence that ct and pet add to clinical (p = ")


def test_net_benefit_by_hand(tmp_path):
    result = compare(repeats=2)
    result.save(tmp_path / "run")
    curves = pd.read_csv(tmp_path / "run/figures/reference_decision.csv").set_index("threshold")
    for side in SIDES:
        rows = rows_of(result, side)
        acted, ill = rows["probability"] >= 0.4, rows["label"] == "1"
        expected = ((acted & ill).sum() - (acted & ~ill).sum() * 0.4 / 0.6) / len(rows)
        assert curves.loc[0.4, side] == pytest.approx(expected)
    assert curves.loc[0.2, "all"] == pytest.approx(0.5 - 0.5 * 0.2 / 0.8)
    assert "Do ct and pet add to clinical?" in (tmp_path / "run/report.html").read_text()
    assert "Vickers and Elkin" in (tmp_path / "run/methods.md").read_text()
    assert fusion.load(tmp_path / "run").summary == result.summary
    assert fusion.plan(tmp_path / "run", jobs=1).questions["question"][0] == (
        "ct and pet add to clinical"
    )


def test_survival_has_the_scores_and_the_decision_curves_of_lifelines(tmp_path):
    lifelines = pytest.importorskip("lifelines")
    rng = np.random.default_rng(1)
    age, tumour = rng.normal(size=(2, 150))
    event, end = rng.exponential([np.exp(-age - tumour), np.full(150, 2)])
    views = {
        "clinical": pd.DataFrame({"age": age, "sex": rng.choice(["F", "M"], 150)}),
        "ct": tumour[:, None] + 0.5 * rng.normal(size=(150, 3)),
    }
    times = {"durations": np.minimum(event, end).round(2) + 0.01, "events": event <= end}
    result = compare({"views": views, "subjects": np.arange(150), **times}, repeats=2, horizon=1)
    assert result.summary["reference"]["verdict"] == "helps"
    result.save(tmp_path / "run")
    curves = pd.read_csv(tmp_path / "run/figures/reference_decision.csv").set_index("threshold")
    for side in SIDES:
        rows = rows_of(result, side)
        folds = [each for _, each in rows.groupby(["repeat", "fold"])]
        scores = [
            lifelines.utils.concordance_index(f["duration"], -f["prediction"], f["event"])
            for f in folds
        ]
        ours = result.summary["reference"]["scores"]["c_index"][side]["value"]
        assert ours == pytest.approx(np.mean(scores))
        for threshold in (0.01, 0.3, 0.6):
            acted = rows[1 - rows["survival"] >= threshold]
            free = lifelines.KaplanMeierFitter().fit(acted["duration"], acted["event"]).predict(1)
            expected = ((1 - free) - free * threshold / (1 - threshold)) * len(acted) / len(rows)
            assert curves.loc[threshold, side] == pytest.approx(expected)
    assert "probability of the event by time 1" in (tmp_path / "run/report.html").read_text()


def test_no_risk_is_made_up_beyond_the_follow_up():
    truth = np.array([[1, 1], [2, 0], [3, 1], [9, 0]], float)
    risk_among = decision_curves.risk_by(5, truth, np.ones(4))
    assert risk_among(np.arange(4) >= 0) == pytest.approx(1 - 3 / 4 * 1 / 2)
    assert risk_among(np.arange(4) < 3) == 1
    assert np.isnan(risk_among(np.arange(4) < 2))


def test_a_better_score_from_a_v_shape_is_no_yes_anywhere_on_the_page():
    rng = np.random.default_rng(2)
    age = rng.uniform(30, 90, (200, 1))
    risk = np.abs(age - 60) / 9
    views = {"clinical": age, "ct": risk + 0.3 * rng.normal(size=(200, 3))}
    labels = 1 * (risk[:, 0] + 0.7 * rng.normal(size=200) > 1.7)
    result = compare({"views": views, "labels": labels, "subjects": np.arange(200)})
    summary = result.summary
    assert summary["reference"]["gain"]["value"] > 0.2
    assert summary["reference"]["gain"]["low"] <= 0
    first = story_of(result).answers[0]
    assert first[:2] == ("Does ct add to clinical?", "No evidence of a gain")
    assert "can also come from repeating clinical in an easier form" in first.detail
    assert summary["fusion_verdict"] != "helps"
    assert summary["added_value"]["views"][1]["adds"]["p_value"] == summary["reference"]["p_value"]


def test_subjects_with_a_gap_that_matters_are_scored_but_not_tested():
    data = cohort(120, effects=(2, 2, 0))
    data["views"]["clinical"][:15, 0] = np.nan
    result = compare(data)
    assert result.summary["reference"]["left_out"] == 15
    assert rows_of(result, "both")["subject"].nunique() == 120
    assert "leaves out 15 subjects with gaps in clinical." in str(result)


@pytest.mark.parametrize("outcome", ["classes", "stages", "quantity"])
def test_every_outcome_with_patches_and_gaps(outcome, tmp_path):
    rng = np.random.default_rng(0)
    owner, parts = np.repeat(np.arange(90), 2), rng.normal(size=(2, 90))
    labels = parts.sum(axis=0)
    if outcome != "quantity":
        labels = np.array(list("abc"))[np.digitize(labels, [-0.6, 0.6])]
    clinical, ct = (each[owner, None] + 0.3 * rng.normal(size=(180, 2)) for each in parts)
    clinical[owner < 5], ct[owner >= 85] = np.nan, np.nan
    data = {"views": {"clinical": clinical, "ct": ct}, "labels": labels[owner], "subjects": owner}
    result = compare(data, order=list("abc") if outcome == "stages" else None)
    assert result.summary["reference"]["verdict"] == "helps"
    result.save(tmp_path / "run")
    assert "Decision curves" not in (tmp_path / "run/report.html").read_text()


def test_without_nesting_there_is_only_the_test():
    summary = compare(cohort(120), nested=False).summary
    assert summary["reference"]["scores"] is None
    assert "add to clinical (p < 0.001); there is no honest" in reference.answer(summary)


@pytest.mark.parametrize(
    ("reference", "message"),
    [("clinicl", "Did you mean 'clinical'"), (["clinical", "ct", "pet"], "Every view is a ref")],
)
def test_refusals(reference, message):
    with pytest.raises(fusion.InputError, match=message):
        compare(reference=reference)


def test_a_label_that_is_the_site_gets_no_answer(tmp_path):
    compare(sites=cohort()["labels"]).save(tmp_path / "run")
    assert "add to clinical" not in (tmp_path / "run/report.html").read_text()
    assert "The reference was" not in (tmp_path / "run/methods.md").read_text()


def test_the_only_view_is_refused():
    data = cohort()
    with pytest.raises(fusion.InputError, match="none is left that could add"):
        compare(data | {"views": {"clinical": data["views"]["clinical"]}})


def test_the_command_and_the_study_that_it_writes(cli, tmp_path):  # noqa: F811
    data = cohort()
    table = pd.DataFrame({"id": data["subjects"], "ill": data["labels"]})
    table["age"], table["size"] = data["views"]["clinical"][:, 0], data["views"]["ct"][:, 0]
    table.to_csv(tmp_path / "cohort.csv", index=False)
    line = "compare cohort.csv --label ill --subject id --view clinical=age --view ct=size"
    line += " --model ridge --repeats 1 --jobs 1 --out run --reference"
    assert "Did you mean 'clinical'" in cli(f"{line} clinic", status=2)
    assert "ct adds to clinical" in cli(f"{line} clinical")
    again = fusion.run(tmp_path / "run/study.toml", jobs=1)
    assert again.summary["reference"] == fusion.load(tmp_path / "run").summary["reference"]
