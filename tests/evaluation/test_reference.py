"""The reference alone, the other views, and both."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import fusion
from fusion.report import wording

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
    assert {**result.summary, "reference": None} == plain.summary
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
    adds = compare(cohort(120), repeats=3).summary
    question, text = wording.answers(adds)[0]
    assert question == "Added value"
    assert text.startswith("ct and pet add to clinical (p < 0.001): the gain in AUC is +")
    assert "Taken singly, ct (p < 0.001) adds." in text
    assert adds["reference"]["p_value"] == adds["added_value"]["views"][0]["others_add"]["p_value"]
    text = wording.answers(compare(cohort(effects=(1.2, 0, 0))).summary)[0][1]
    assert text.startswith("ct and pet are not shown to add to clinical (p = ")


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
    assert "add to clinical (p < 0.001); there is no honest" in wording.answers(summary)[0][1]


@pytest.mark.parametrize(
    ("reference", "message"),
    [("clinicl", "Did you mean 'clinical'"), (["clinical", "ct", "pet"], "Every view is a ref")],
)
def test_refusals(reference, message):
    with pytest.raises(fusion.InputError, match=message):
        compare(reference=reference)
