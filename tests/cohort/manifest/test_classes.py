"""Which labels are one class, and what a pandas Categorical means."""

import numpy as np
import pandas as pd
import pytest

import fusion
from fusion import InputError
from fusion.cohort.manifest.classes import class_names

VALUES = np.random.default_rng(0).normal(size=(36, 3))
QUICK = {"subject_per_row": True, "repeats": 1, "permutations": 0, "models": ["ridge"], "jobs": 1}


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["Tumour", "tumour ", "TUMOUR", "normal"], 2),
        (["Yes", "yes", "NO", "no"], 2),
        (["M", "m", "F", "f", ""], 2),
        (["WT", "wt", "KO", "ko"], 2),
        (["Stage II", "stage ii", "Group A", "group a"], 2),
        (["1", "1.0", "0", "NULL"], 2),
        (["true", "false", "null"], 2),
        (["AA", "Aa", "aa", "aa "], 3),
        (["AaBb", "aabb", "A/a", "a/a", "mouse Aa", "Mouse aa"], 6),
        (["HET", "het", "DM", "dm"], 2),
        (["Cy", "cy", "K", "k"], 4),
        (["wt", "null", "NULL", "None", "NA", "n/a", " ", "NaN"], 3),
    ],
)
def test_the_number_of_classes(labels, classes):
    assert len(set(class_names(labels)) - {""}) == classes


def test_genotypes_stay_apart_in_the_order_the_run_folder_and_the_predictions(tmp_path):
    stage, order = np.arange(36) % 4, ["null", "aa", "Aa", "AA"]
    views, labels = {"v": VALUES + 9 * np.eye(4)[stage, :3]}, np.array(order)[stage]
    fusion.compare(views, labels, order=order, **QUICK).save(tmp_path / "run")
    result = fusion.load(tmp_path / "run")
    assert list(result.summary["classes"].items()) == [(name, 9) for name in order]
    assert result.predictor().predict(views).tolist() == labels.tolist()
    assert fusion.check(tmp_path / "run" / "study.toml").classes == result.summary["classes"]


def test_the_case_of_the_positive_class_counts_only_where_it_must():
    def positive(names, typed):
        return fusion.compare({"v": VALUES}, names * 18, positive=typed, **QUICK).summary[
            "positive"
        ]

    assert [positive(["Aa", "aa"], typed) for typed in ("Aa", "aa")] == ["Aa", "aa"]
    assert positive(["AD", "HC"], "ad") == "AD"
    with pytest.raises(InputError, match="could mean any of the classes Aa, aa"):
        positive(["Aa", "aa"], "AA")


def test_the_levels_of_a_second_factor_are_read_as_classes():
    found, expected = (
        fusion.group_tests({"v": VALUES}, [0, 1] * 18, factor=levels * 12, subject_per_row=True)
        for levels in (["Aa", "aa", "null"], ["one", "two", "three"])
    )
    assert sorted(found["p"]) == pytest.approx(sorted(expected["p"]))


CODES = pd.Categorical(np.array([2, 3, 5, 7, 11, 13])[np.arange(36) // 2 % 6])
FRAME = pd.DataFrame({"size": VALUES[:, 0], "type": CODES})


@pytest.mark.parametrize("view", [FRAME, FRAME["type"], CODES, CODES.as_ordered()])
def test_the_codes_of_a_categorical_feature_are_no_quantities(view):
    table = fusion.compare({"v": view}, [0, 1] * 18, **QUICK).features
    assert list(table.attrs["levels"].values()) == [["2", "3", "5", "7", "11", "13"]]
    tests = fusion.group_tests({"v": view}, [0, 1] * 18, range(36))
    assert (tests["test"] == "Fisher's exact").sum() == 6


def test_information_leaves_categories_out():
    notes = fusion.information({"v": FRAME, "w": VALUES}).attrs["notes"]
    assert "A spectrum needs quantities, so it leaves out: v_type." in notes
    with pytest.raises(InputError, match="categorical"):
        fusion.information({"v": CODES})


def test_a_predictor_refuses_a_category_where_it_learnt_a_quantity():
    predictor = fusion.compare({"v": FRAME.astype(float)}, [0, 1] * 18, **QUICK).predictor()
    for given in ({"v": FRAME}, FRAME.add_prefix("v_")):
        with pytest.raises(InputError, match="categorical"):
            predictor.predict(given)


def test_an_estimator_refuses_a_categorical_feature():
    model = fusion.StrategyClassifier(subject_per_row=True).fit(FRAME.astype(float), [0, 1] * 18)
    for call in (model.predict, lambda frame: model.fit(frame, [0, 1] * 18)):
        with pytest.raises(InputError, match="categorical: type"):
            call(FRAME)


def test_categorical_covariates_and_labels_are_categories():
    result = fusion.compare({"v": VALUES}, [0, 1] * 18, covariates={"type": CODES}, **QUICK)
    assert len(result.summary["covariates"]["subgroups"]) == 6
    wells = pd.Categorical(np.arange(66) % 22)
    values = np.random.default_rng(1).normal(size=(66, 2))
    assert len(fusion.compare({"v": values}, wells, **QUICK).summary["classes"]) == 22
