"""The simple measures are scored on the estimate's splits, and the features set against them."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import fusion
from fusion.features.table.schema import SIMPLE, given_column, new_table

SUBJECTS = 60
CLASSES = np.arange(SUBJECTS) % 2


def compare(features, measures, labels=CLASSES, rows=None, **settings):
    rows = {"subject": [f"P{n:04}" for n in range(len(labels))], "label": labels, **(rows or {})}
    rows = {"sample": rows["subject"], **rows} | {SIMPLE + n: v for n, v in measures.items()}
    columns = [given_column("v", f"f{n}") for n in range(features.shape[1])]
    quick = {"repeats": 2, "permutations": 0, "models": ["ridge"], "jobs": 1}
    return fusion.compare(new_table(features, rows, columns), **quick | settings)


def draws(seed, rows=SUBJECTS):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, 3)), rng.normal(size=rows), rng.normal(size=rows)


def own_scores(result):
    return {each["name"]: each["value"] for each in result.summary["simple"]["measures"]}


def test_a_feature_table_has_no_simple_measures():
    result = compare(draws(0)[0], {})
    assert result.summary["simple"] is None
    assert "simple measure? Not tested." in str(result)


@pytest.mark.parametrize(
    ("in_features", "in_size", "verdict", "words"),
    [
        (3, 0, "beaten", "simple measure? Yes."),
        (0, 3, "not beaten", "does as well.\nOne simple measure, size,"),
        (9, 9, "not beaten", "does as well.\nOne simple measure, size, gives AUC 1.00"),
    ],
)
def test_the_verdict(in_features, in_size, verdict, words):
    features, size, other = draws(1)
    measures = {"other": other, "size": size - in_size * CLASSES, "constant": np.ones(SUBJECTS)}
    result = compare(features + in_features * CLASSES[:, None], measures)
    simple, estimate = result.summary["simple"], result.summary["estimate"]
    assert simple["verdict"] == verdict
    assert words in str(result)
    assert simple["gain"]["value"] == pytest.approx(estimate["value"] - simple["value"])
    assert own_scores(result).keys() == {"other", "size"}


def test_features_that_are_as_good_as_a_measure_are_seldom_said_to_differ():
    found = []
    for seed in range(30):
        features, size, _ = draws(seed)
        found.append(compare(features[:, :1] + CLASSES[:, None], {"size": size + CLASSES}))
    undecided = ["may do as well.\nOne simple measure, size," in str(result) for result in found]
    assert np.mean(undecided) >= 0.8


def test_on_a_test_set_a_measure_scores_its_plain_auc_despite_an_outlier():
    features, peak, _ = draws(2)
    peak += 2 * CLASSES
    peak[0], test = 1e6, np.arange(SUBJECTS) >= 40
    result = compare(features, {"peak": peak}, rows={"external": test})
    assert result.summary["simple"]["value"] == pytest.approx(
        roc_auc_score(CLASSES[40:], peak[40:])
    )


def test_the_choice_among_many_measures_of_noise_scores_as_chance():
    chosen, highest = [], []
    for seed in range(25):
        noise = np.random.default_rng(seed).normal(size=(40, SUBJECTS))
        result = compare(draws(seed + 99)[0], {f"m{n}": each for n, each in enumerate(noise)})
        chosen.append(result.summary["simple"]["value"])
        highest.append(max(own_scores(result).values()))
    assert np.mean(chosen) == pytest.approx(0.5, abs=0.05)
    assert np.mean(highest) > 0.63


@pytest.mark.parametrize(
    "scheme", ["kfold", "holdout", "leave-one-subject-out", "leave-one-site-out", "external"]
)
@pytest.mark.parametrize("outcome", ["two", "three", "stages", "quantity"])
def test_a_measure_that_states_the_label_is_found_for_every_outcome_and_scheme(outcome, scheme):
    features, size, other = draws(3, 36)
    level = np.arange(36) % (2 if outcome == "two" else 3)
    size = level + size / 20
    labels = 10 * size if outcome == "quantity" else np.array(["low", "mid", "top"])[level]
    rows = {
        "external": {"external": np.arange(36) >= 24},
        "leave-one-site-out": {"site": np.repeat(["a", "b", "c"], 12)},
    }
    order = {"order": ["low", "mid", "top"]} if outcome == "stages" else {}
    measures = {"other": other, "size": size}
    result = compare(features, measures, labels, rows.get(scheme), scheme=scheme, **order)
    simple = result.summary["simple"]
    assert simple["leader"] == "size"
    assert simple["gain"]["value"] < 0
    assert simple["low"] <= simple["value"] <= simple["high"]
    assert simple["value"] > 0.97


def test_an_error_is_better_when_it_is_lower():
    features, size, other = draws(4)
    result = compare(features, {"other": other, "size": size}, 5 * size, metrics=["mae"])
    simple = result.summary["simple"]
    assert [each["name"] for each in simple["measures"]] == ["size", "other"]
    assert (simple["leader"], simple["verdict"]) == ("size", "not beaten")
    assert simple["value"] < 0.1


def test_a_site_effect_does_not_turn_a_measure_round():
    features, size, _ = draws(5)
    at_b = (CLASSES == 1) ^ (np.arange(SUBJECTS) % 10 < 3)
    measures = {"size": size + 5 * CLASSES - 50 * at_b}
    result = compare(features, measures, rows={"site": np.where(at_b, "b", "a")})
    assert result.summary["simple"]["value"] > 0.9


def test_labels_that_vary_within_subjects_and_gaps():
    features, size, _ = draws(6)
    size = np.where(np.arange(SUBJECTS) < 6, np.nan, size + 9 * CLASSES)
    rows = {"subject": np.arange(SUBJECTS) % 5, "sample": np.arange(SUBJECTS)}
    result = compare(features, {"size": size}, rows=rows)
    assert result.summary["level"] == "sample"
    assert result.summary["simple"]["value"] > 0.98


def test_averaged_patches_score_as_their_means_whatever_the_augmented_rows_hold():
    subject = np.repeat(np.arange(SUBJECTS), 40)
    features, size, _ = draws(7, len(subject))
    size += 0.2 * CLASSES[subject]
    augmented = np.arange(len(subject)) % 40 == 0
    rows = {"subject": [f"P{n:04}" for n in subject], "patch": np.arange(len(subject))}
    measures = {"size": np.where(augmented, 1e3 * subject, size)}
    tiled = compare(features, measures, CLASSES[subject], rows | {"augmented": augmented})
    means = pd.Series(size[~augmented]).groupby(subject[~augmented]).mean().to_numpy()
    assert own_scores(tiled) == pytest.approx(own_scores(compare(draws(7)[0], {"size": means})))


def test_the_report_and_the_methods_name_the_simplest_of_equal_measures(tmp_path):
    features, share, mean = draws(8)
    measures = {"share of signal": share + 9 * CLASSES, "mean intensity": mean + 90 * CLASSES}
    compare(features, measures).save(tmp_path / "run")
    first_screen, rest = (tmp_path / "run/report.html").read_text("utf-8").split("</header>")
    assert "does as well</b> One simple measure, share of signal," in first_screen
    assert "mean intensity" in rest.partition('<section id="simple">')[2].partition("</section>")[0]
    assert "mean intensity; share of signal" in (tmp_path / "run/methods.md").read_text("utf-8")


def test_without_an_estimate_the_measures_are_scored_and_nothing_is_claimed():
    features, size, _ = draws(9)
    result = compare(features, {"size": size + 9 * CLASSES}, nested=False)
    simple = result.summary["simple"]
    assert (simple["value"], simple["gain"], simple["verdict"]) == (1, None, None)
    assert "no honest score to compare that with" in str(result)


def test_the_baseline_of_release_0_2_0_is_still_shown_and_can_be_compared_again(tmp_path):
    features, density, _ = draws(10)
    old = compare(features, {})
    about = {"name": "mean HU", "caution": "It is circular."}
    old.features.coords["baseline"] = "row", density + 9 * CLASSES
    old.features.attrs["baseline"] = about
    score = {"value": 1.0, "low": 0.9, "high": 1.0}
    old.summary["baseline"] = about | {"score": score, "gain": None}
    old.save(tmp_path / "run")
    stored = json.loads((tmp_path / "run/summary.json").read_text("utf-8"))
    del stored["simple"]
    (tmp_path / "run/summary.json").write_text(json.dumps(stored), "utf-8")

    opened = fusion.load(tmp_path / "run")
    assert "One simple measure, mean HU, gives" in str(opened)
    assert "A caution on measures like mean HU: It is circular." in str(opened)
    again = fusion.compare(opened.features, repeats=2, permutations=0, jobs=1).summary
    assert again["simple"]["leader"] == "mean HU"
    assert again["baseline"]["score"]["value"] == 1
