"""The verdict on fusion, its words, and ties. The data are simulated unless they are named."""

import numpy as np
import pandas as pd
import pytest

import fusion
from benchmarks import adds
from fusion.report import wording
from fusion.results.comparisons.fusion_verdict import verdict_of


def compare(simulated, **settings):
    settings = {"models": ["ridge"], "repeats": 2, "permutations": 0, "jobs": 1} | settings
    return fusion.compare(**simulated, **settings)


def said(result):
    return dict(wording.details(result.summary))


@pytest.mark.parametrize(
    ("value", "high", "shown", "verdict"),
    [
        (0.05, 0.15, True, "helps"),
        (0.05, 0.15, False, "this cohort cannot tell"),
        (-0.01, 0.05, True, "this cohort cannot tell"),
        (0.003, 0.006, True, "no useful gain"),
        (-0.01, 0.01, False, "no useful gain"),
    ],
)
def test_the_rule(value, high, shown, verdict):
    assert verdict_of({"value": value, "high": high}, 0.02, shown) == verdict


def test_the_b_cells_of_three_donors_do_not_show_that_fusion_helps(data):
    cells = pd.read_csv(data / "lymphocyte-omi/Bcell_cyto_2group.csv")
    views = {"nadh": cells.filter(regex="^NADH_"), "fad": cells.filter(regex="^FAD_")}
    settings = {"repeats": 3, "permutations": 0, "jobs": 1}
    result = fusion.compare(views, cells["Activation"], cells["Donor"], **settings)
    assert result.summary["fusion_verdict"] != "helps"
    assert said(result)["What adds"] == "Too few subjects to show it: p cannot fall below 0.25."


def test_verdicts_agree_with_their_numbers_and_intervals_cover_the_mean_gain():
    cohorts = (adds.shifted(rng, 30, (1.5, 1.5)) for rng in np.random.default_rng(0).spawn(40))
    results = [compare(each, repeats=4) for each in cohorts]
    for result in results:
        summary, text = result.summary, said(result)["Fusion"]
        gain, shown = summary["fusion_gain"], summary["added_value"]["p_value"] <= 0.05
        if summary["fusion_verdict"] == "helps":
            assert shown and gain["value"] > 0 and gain["high"] >= 0.02
            assert "nothing" not in said(result)["What adds"]
        elif summary["fusion_verdict"] == "this cohort cannot tell":
            assert gain["low"] <= 0 and f"up to {gain['high']:.2f} remains possible" in text
            assert "is enough" not in repr(result)
    assert len({each.summary["fusion_verdict"] for each in results}) > 1
    value, low, high = pd.DataFrame([each.summary["fusion_gain"] for each in results]).to_numpy().T
    assert np.mean((low <= value.mean()) & (value.mean() <= high)) >= 0.85


def test_a_directed_claim_reaches_the_terminal_the_report_and_the_methods(tmp_path):
    rng = np.random.default_rng(1)
    labels = np.arange(80) % 2
    ct = rng.normal(size=(80, 3)) + labels[:, None]
    views = {"CT": ct, "PET": adds.noisy(rng, ct, 2)}
    result = compare({"views": views, "labels": labels, "subjects": range(80)})
    claim = "CT adds to PET (p < 0.001); there is no evidence that PET adds to CT."
    assert claim in repr(result)
    result.save(tmp_path / "run")
    page = (tmp_path / "run/report.html").read_text(encoding="utf-8")
    assert claim.replace("<", "&lt;") in page and "What each view adds" in page
    assert "Hochberg" in (tmp_path / "run/methods.md").read_text(encoding="utf-8")
    assert fusion.load(tmp_path / "run").summary["added_value"] == result.summary["added_value"]


def test_equal_views_tie():
    rng = np.random.default_rng(2)
    labels = np.arange(30) % 2
    view = rng.normal(size=(30, 3)) + labels[:, None]
    result = compare(adds.cohort([view, 2 * view], labels))
    assert result.summary["tied"] == [["v1"], ["v0", "v1"]]
    assert said(result)["Best"].startswith("A tie between v0, v1 and v0 + v1.")
    assert said(result)["View against view"].startswith("A tie")
    assert "Which views are needed? v0 or v1 alone is enough." in str(result)


def test_a_clear_winner_has_no_tie():
    result = compare(adds.shifted(np.random.default_rng(3), 200, (1.5, 1.5)))
    assert result.summary["tied"] == []
    assert said(result)["Best"].startswith("v0 + v1, with")
    assert said(result)["Fusion"].startswith("Helps")


def test_answers_that_seem_to_disagree_are_explained():
    summary = compare(adds.shifted(np.random.default_rng(3), 200, (1.5, 1.5))).summary
    plain = dict(wording.details(summary))
    assert "alone" not in plain["Fusion"] and "test" not in plain["What adds"]

    def changed(question, **keys):
        return dict(wording.details({**summary, **keys}))[question]

    single = changed("Fusion", best=summary["best"] | {"views": ["v1"]})
    assert single.startswith("Helps") and single.endswith("the predictor takes, is v1 alone.")
    assert changed("What adds", scheme="external").endswith("the training subjects only.")
    assert "no evidence that the models" in changed("What adds", p_value=0.2)
    assert changed("What adds", p_value=0.01) == plain["What adds"]


def test_the_p_value_is_said_to_leave_out_the_selector():
    simulated = adds.shifted(np.random.default_rng(3), 30, (1.5, 1.5))
    result = compare(simulated, models=(), selectors="anova", keep=2, permutations=19)
    assert "covers rank_ensemble with concatenation, without a selector, and" in repr(result)


def test_the_report_of_a_run_that_cannot_tell_points_to_the_plan(tmp_path):
    result = compare(adds.shifted(np.random.default_rng(0), 20, (0.5, 0.5)), repeats=1)
    assert result.summary["fusion_verdict"] == "this cohort cannot tell"
    result.save(tmp_path / "run")
    page = (tmp_path / "run/report.html").read_text(encoding="utf-8")
    assert "<code>fusion plan</code> (in Python, <code>fusion.plan</code>) estimates" in page
