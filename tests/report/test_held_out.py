import numpy as np
import pytest

from fusion.report.sections import predictions

SCHEMES = {
    "kfold": {},
    "holdout": {"repeats": 5},
    "leave-one-subject-out": {},
    "leave-one-site-out": {"sites": np.arange(27) // 9},
    "external": {"test": np.arange(27) >= 18},
}


@pytest.mark.parametrize("classes", ["ab", "abc"])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_curves_and_the_matrix_agree_with_the_scores(compare, report, scheme, classes):
    result = compare(
        classes=list(classes), count=27, models=["knn"], scheme=scheme, **SCHEMES[scheme]
    )
    scores = {name: figure["value"] for name, figure in result.summary["metrics"].items()}
    curves = list(predictions.roc_curves(result).values())
    area = np.trapezoid(curves, predictions.FALSE_POSITIVE_RATES).mean()
    assert area == pytest.approx(scores["auc"], abs=0.002)
    matrix = np.array(list(predictions.confusion(result).values()))
    assert matrix.sum(axis=1) == pytest.approx(1)
    assert matrix.diagonal().mean() == pytest.approx(scores["balanced_accuracy"])
    assert {"estimate", "confusion"} < report(result).sections.keys()


def test_each_subject_is_plotted_once_with_a_prediction_that_was_made(compare):
    result = compare(classes=None)
    first = result.predictions.query("method == 'estimate' and repeat == 0")
    expected = first[["label", "prediction"]].to_numpy()
    assert len(expected) == 24
    np.testing.assert_array_equal(predictions.true_and_predicted(result), expected)
