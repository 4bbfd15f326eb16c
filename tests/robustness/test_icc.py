import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fusion

JUDGES = np.array(
    [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
).T
"""Table 2 of Shrout and Fleiss 1979."""
FORMS = ("ICC(1,1)", "ICC(2,1)", "ICC(3,1)")
BOUNDED = ["icc", "low", "high"]


def simulated(seed, readers=2, samples=20, features=4, bias=0.0):
    generator = np.random.default_rng(seed)
    truth = generator.normal(size=(samples, features))
    errors = generator.normal(size=(readers, samples, features)) * 0.5
    return list(truth + errors + bias * generator.normal(size=(readers, 1, features)))


@pytest.mark.parametrize(
    ("form", "published", "from_pingouin"),
    [
        ("ICC(1,1)", 0.17, [0.165742, -0.132932, 0.722560]),
        ("ICC(2,1)", 0.29, [0.289764, 0.018787, 0.761084]),
        ("ICC(3,1)", 0.71, [0.714841, 0.342465, 0.945858]),
    ],
)
def test_the_table_of_shrout_and_fleiss(form, published, from_pingouin):
    found = fusion.icc(list(JUDGES), form=form).iloc[0]
    assert round(found["icc"], 2) == published
    assert found[BOUNDED].tolist() == pytest.approx(from_pingouin, abs=1e-6)


def test_unequal_numbers_of_repeats_follow_the_anova_of_statsmodels():
    from statsmodels.formula.api import ols

    values = np.array(simulated(0, readers=4, features=1))[..., 0]
    values[2, :7] = values[3, 4:12] = np.nan
    long = pd.DataFrame(values).melt(var_name="sample").dropna()
    fit, counts = ols("value ~ C(sample)", long).fit(), long.groupby("sample").size()
    size = (counts.sum() - (counts**2).sum() / counts.sum()) / (len(counts) - 1)
    expected = (fit.fvalue - 1) / (fit.fvalue + size - 1)
    assert fusion.icc(list(values), form="ICC(1,1)")["icc"][0] == pytest.approx(expected)


@given(st.integers(0, 999), st.sampled_from(FORMS), st.floats(1e-9, 1e9), st.floats(-1e3, 1e3))
def test_units_offsets_and_the_order_of_samples_change_nothing(seed, form, scale, offset):
    values = simulated(seed, readers=3, bias=0.3)
    found = fusion.icc(values, form=form)[BOUNDED]
    moved = fusion.icc([(each[::-1] + offset) * scale for each in values], form=form)[BOUNDED]
    np.testing.assert_allclose(moved, found, atol=1e-8)
    assert ((found["low"] < found["icc"]) & (found["icc"] < found["high"])).all()


@pytest.mark.parametrize("form", FORMS)
def test_intervals_cover_the_true_value(form):
    found = fusion.icc(simulated(1, features=2000), form=form)
    assert 0.93 < ((found["low"] < 0.8) & (found["high"] > 0.8)).mean() < 0.97


def test_a_steady_difference_lowers_agreement_but_not_consistency():
    first = np.arange(10.0)
    assert fusion.icc([first, first + 5], form="ICC(3,1)")["icc"][0] == pytest.approx(1)
    found = fusion.icc([first, first + 5]).iloc[0]
    assert found["icc"] == pytest.approx(first.var(ddof=1) / (first.var(ddof=1) + 12.5))
    assert found["low"] < found["icc"] < found["high"]


@pytest.mark.parametrize("form", FORMS)
def test_constant_identical_sparse_and_missing_features(form):
    first, second = simulated(2)
    first[:, 0] = second[:, 0] = 0.1
    second[:, 1] = first[:, 1]
    second[2:, 2], second[:5, 3] = np.nan, np.inf
    found = fusion.icc([first, second], form=form)
    assert found.loc[[0, 2], BOUNDED].isna().all(axis=None)
    assert found.loc[1, BOUNDED].tolist() == pytest.approx([1, 1, 1])
    rest = fusion.icc([first[5:, 3], second[5:, 3]], form=form)
    assert found.loc[3, BOUNDED].tolist() == pytest.approx(rest.loc[0, BOUNDED].tolist())
    assert found["subjects"].tolist() == [20, 20, 2, 15]


@pytest.mark.parametrize("form", FORMS)
def test_copies_of_a_subjects_samples_do_not_narrow_the_interval(form):
    values = simulated(3)
    once = fusion.icc(values, form=form)
    copied = [np.repeat(each, 10, axis=0) for each in values]
    found = fusion.icc(copied, form=form, subjects=np.repeat(np.arange(20), 10))
    np.testing.assert_allclose(found[BOUNDED], once[BOUNDED], atol=0.04)


def test_dataframes_are_matched_by_their_names():
    first, second = (pd.DataFrame(each, columns=list("abcd")) for each in simulated(4))
    found = fusion.icc([first, second.loc[15:3:-1, ["c", "a"]]])
    expected = fusion.icc([first.loc[3:15].to_numpy(), second.loc[3:15].to_numpy()])
    np.testing.assert_allclose(found.loc[["a", "c"], BOUNDED], expected.loc[[0, 2], BOUNDED])
    assert found.loc["b", "subjects"] == 0


@pytest.mark.parametrize(
    ("measurements", "message"),
    [
        ([np.ones((5, 2))], "two or more"),
        ([np.ones((5, 2)), np.ones((4, 2))], "one shape"),
        ([np.ones((2, 2))] * 2, "3 subjects"),
        ([pd.DataFrame({"sex": list("mfm")})] * 2, "needs numbers"),
        ([pd.DataFrame(np.eye(3)).add_prefix(each) for each in "ab"], "matched by name"),
    ],
)
def test_unusable_measurements_are_refused(measurements, message):
    with pytest.raises(fusion.InputError, match=message):
        fusion.icc(measurements)
