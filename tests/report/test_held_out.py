import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import logit
from sklearn.metrics import confusion_matrix, roc_auc_score, roc_curve
from statsmodels.stats.proportion import proportion_confint

import fusion
from fusion.report.sections import predictions, probabilities
from fusion.report.sections.roc import roc_curves

SCHEMES = {
    "kfold": {},
    "holdout": {"repeats": 5},
    "leave-one-subject-out": {},
    "leave-one-site-out": {"sites": np.arange(27) // 9},
    "external": {"test": np.arange(27) >= 18},
}


@pytest.mark.parametrize("classes", ["ab", "abc"])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_curves_and_the_matrix_agree_with_the_predictions(compare, report, scheme, classes):
    result = compare(
        classes=list(classes), count=27, models=["knn"], scheme=scheme, **SCHEMES[scheme]
    )
    rows = predictions.nested(result)
    scores = rows.filter(like="score")
    if scheme != "leave-one-subject-out":  # There the prior would break the ties of neighbours.
        for (name, curve), column in zip(roc_curves(result).groupby("class"), scores, strict=True):
            repeats = [each for _, each in rows.groupby("repeat")]
            areas = [roc_auc_score(each["label"] == name, each[column]) for each in repeats]
            area = np.trapezoid(curve["sensitivity"], curve["false_positive_rate"])
            assert area == pytest.approx(np.mean(areas), abs=0.02 if "site" in scheme else 0.003)
    else:
        curves = roc_curves(result).groupby("class")
        areas = [np.trapezoid(c["sensitivity"], c["false_positive_rate"]) for _, c in curves]
        assert np.mean(areas) == pytest.approx(result.summary["estimate"]["value"], abs=0.002)
    counts = confusion_matrix(rows["label"], rows["prediction"]) / rows["repeat"].nunique()
    np.testing.assert_allclose(list(predictions.confusion(result).values()), counts)
    assert {"estimate", "confusion"} < report(result).sections.keys()


def shifted(effect, count=60, **settings):
    labels = np.arange(count) % 2
    values = np.random.default_rng(0).normal(size=(count, 5)) + effect * labels[:, None]
    quick = {"models": "ridge", "repeats": 3, "permutations": 0, "jobs": 1}
    return fusion.compare({"a": values}, labels, np.arange(count), **quick | settings)


def test_the_curve_starts_at_what_one_cut_gives_in_a_repeat():
    result, reached = shifted(0.5), []
    for _, rows in predictions.nested(result).groupby("repeat"):
        alarms, hits, _ = roc_curve(rows["label"] == "1", rows["score"])
        reached.append(hits[alarms == 0].max())
    assert roc_curves(result)["sensitivity"][0] == pytest.approx(np.mean(reached))


def test_the_band_holds_the_curve_and_leaves_doubt_about_a_few_separated_subjects():
    curve = roc_curves(shifted(0.5))
    assert curve.eval("low <= sensitivity + 1e-12 and sensitivity <= high + 1e-12").all()
    few = roc_curves(shifted(9, 8))
    assert few["sensitivity"][0] == 1
    assert few["low"][0] == pytest.approx(proportion_confint(4, 4, method="wilson")[0], abs=1e-4)


def test_the_calibration_slope_is_that_of_a_logistic_regression():
    found = probabilities.cross_fitted(shifted(0.6, repeats=1))
    line = probabilities.reliability(found).iloc[0]
    fitted = sm.Logit(found.truth[:, 0], sm.add_constant(logit(found.calibrated))).fit(disp=0)
    expected = [fitted.params[1], *fitted.conf_int()[1]]
    assert list(line[["slope", "slope_low", "slope_high"]]) == pytest.approx(expected, abs=1e-3)
    assert probabilities.reliability(probabilities.cross_fitted(shifted(9)))["slope"].isna().all()


def test_each_subject_is_plotted_once_with_a_prediction_that_was_made(compare):
    result = compare(classes=None)
    first = result.predictions.query("method == 'estimate' and repeat == 0")
    expected = first[["label", "prediction"]].to_numpy()
    assert len(expected) == 24
    np.testing.assert_array_equal(predictions.true_and_predicted(result), expected)
