"""The methods claim only what was done. The data are simulated."""

from pathlib import Path

import numpy as np
import pytest

import fusion
from fusion.evaluation.data import average_patches

IDS = np.arange(24)
STORED = Path(__file__).parents[1] / "stored/release_0_2_0"
QUICK = {"repeats": 1, "folds": 2, "permutations": 0, "models": "ridge"}


def compare(subjects=IDS, **options):
    rng = np.random.default_rng(0)
    views = {name: rng.normal(size=(len(subjects), 3)) for name in ("ct", "pet")}
    arguments = {"labels": subjects % 2, "subjects": subjects, **QUICK, **options}
    return fusion.compare(views, jobs=1, **arguments)


def text(**options):
    return compare(**options).methods.text


def cohort_of_volumes():
    """Return a stored run's cohort, to be read by today's rules."""
    return fusion.load(STORED / "volumes").study.cohort.model_copy(update={"conventions": None})


def test_sites_that_were_all_adjusted_are_named():
    methods = text(sites=np.where(IDS < 12, "A", "B"), harmonise=True)
    assert "ComBat, fitted to the training rows, adjusted the sites A and B." in methods
    assert "Site " not in methods


@pytest.mark.parametrize(
    "options",
    [
        {"sites": ["A"] * 24},
        {"sites": np.where(IDS < 12, "A", "B"), "scheme": "leave-one-site-out", "nested": False},
        {"sites": np.where(IDS < 16, "A", "B"), "test": IDS >= 16},
    ],
)
def test_combat_is_not_claimed_where_it_changed_nothing(options):
    result, plain = compare(harmonise=True, **options), compare(**options)
    np.testing.assert_array_equal(result.held_out, plain.held_out)
    assert "ComBat" not in result.methods.text
    assert "no site was adjusted" in result.methods.text
    assert "No site was harmonised" in str(result)
    assert not (result.summary["sites"] and result.summary["sites"]["harmonised"])


def test_a_site_that_was_left_alone_is_named():
    three = np.array(["A", "B", "C"])[IDS // 8]
    external = text(sites=three, harmonise=True, test=IDS >= 16)
    assert "adjusted the sites A and B. Site C was not adjusted at all" in external
    by_site = text(sites=three, harmonise=True, scheme="leave-one-site-out")
    assert "The held-out site was never adjusted" in by_site
    lone = text(sites=["C", *["A"] * 11, *["B"] * 12], harmonise=True)
    assert "Site C was not adjusted at all" in lone
    pair = text(sites=["C", "C", *["A"] * 10, *["B"] * 12], harmonise=True, folds=6)
    assert "Site C was left as it was whenever it was scored" in pair


def test_options_that_did_nothing_are_not_claimed():
    methods = text(
        sites=["A"] * 24, permutations=9, tune=True, models={"use": "knn", "neighbours": 3}
    )
    for claim in ("within sites", "gaps filled", "combination of a model's settings"):
        assert claim not in methods
    assert "every subset" not in text(strategies="greedy")
    assert "The test set was not scored" in text(test=IDS >= 16, nested=False)


def test_a_column_that_was_left_out_is_stated_and_the_predictor_still_takes_it():
    values = np.column_stack([IDS % 2, np.random.default_rng(0).normal(size=(24, 3))])
    result = fusion.compare({"ct": values}, IDS % 2, IDS, jobs=1, **QUICK)
    assert "We left out 1 supplied column" in result.methods.text
    assert "There were 3 features" in result.methods.text
    table = result.predictor().predict_table({"ct": values})
    flipped = result.predictor().predict_table({"ct": values * [-1, 1, 1, 1]})
    assert table["score"].tolist() == flipped["score"].tolist()


def test_the_permutation_test_is_told_as_it_was():
    methods = text(models="bayes", balance=True, permutations=9)
    assert "Their training sets were not balanced" in methods
    assert "For that test alone, we fitted the model rank_ensemble (penalty" in methods
    assert "the mean Bayes factor of the single features" in methods
    assert "We fitted the model bayes (smoothing = 0.1)," in methods
    paired = text(subjects=IDS // 2, labels=IDS % 2, permutations=9)
    assert "permuted by subject and among each subject's samples" in paired


def test_augmented_rows_that_were_dropped_are_not_claimed(monkeypatch):
    options = {"subjects": np.repeat(IDS, 2), "augmented": np.arange(48) % 2 == 1}
    assert "Augmented rows were never scored" in text(**options)
    monkeypatch.setattr(average_patches, "MOST_ROWS", 30)
    assert "Augmented rows were not used" in text(**options)


def test_the_reading_of_images_and_each_step_are_stated():
    cohort = cohort_of_volumes()
    study = {"cohort": cohort, "steps": ["gaussian", "gaussian"], "compare": QUICK}
    methods = fusion.run(fusion.Study.checked(study), jobs=1).methods.text
    assert methods.count("gaussian (sigma = 1.0, size = 3)") == 2
    assert "LPS voxel order" in methods
    assert "Lengths are in mm" in methods
    study["cohort"] = cohort.model_copy(update={"conventions": 1})
    assert "LPS" not in fusion.run(fusion.Study.checked(study), jobs=1).methods.text


def test_scans_are_described_in_plain_words():
    cohort = cohort_of_volumes()
    column = next(iter(fusion.run(_study(cohort), jobs=1).features["channel"].values))
    methods = fusion.run(_study(cohort, modalities={column: "mri"}), jobs=1).methods.text
    assert f"Each image of {column} was scaled to a mean of 0" in methods
    assert "measured in 32 bins over each region's range" in methods
    for jargon in ("stored_units", "edition", "interpolation", "bin_origin"):
        assert jargon not in methods
    fixed = {"all": [{"use": "radiomics", "bin_width": 5, "bin_origin": 0}]}
    methods = fusion.run(_study(cohort, features=fixed), jobs=1).methods.text
    assert "in bins of width 5 from 0" in methods
    assert "own extremes" not in methods


def _study(cohort, **parts):
    return fusion.Study.checked({"cohort": cohort, "compare": QUICK, **parts})


def test_an_information_run_of_one_view_claims_no_gain_or_overlap(tmp_path):
    views = {"ct": np.random.default_rng(0).normal(size=(24, 4))}
    fusion.information(views, out=tmp_path, jobs=1, resamples=5)
    methods = (tmp_path / "methods.md").read_text(encoding="utf-8")
    assert "5 random halves" in methods
    assert "gain" not in methods
    assert "overlap" not in methods


@pytest.mark.parametrize("options", [{}, {"tune": True}, {"selectors": "anova", "keep": [1, 2]}])
def test_the_default_model_is_described_once_and_only_if_it_was_fitted(options):
    assert text(models=(), **options).count("The model rank_ensemble averages two kernel") == 1
    assert "averages two kernel" not in text(**options)
