"""Group tests against SciPy and statsmodels, one feature at a time."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.formula.api import ols
from statsmodels.stats.anova import AnovaRM, anova_lm
from statsmodels.stats.multitest import multipletests

import fusion
from fusion_plugins.analyses.groups.studentised_range import tail

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def run(x, labels, subjects=None, **options):
    subjects = range(len(x)) if subjects is None else subjects
    return fusion.group_tests({"v": x}, labels, subjects, **options)


def term(table, name="label", pair=""):
    rows = table[(table["term"] == name) & (table["pair"] == pair)]
    return rows.set_index(rows["feature"].str[2:].astype(int)).sort_index()


def mixed_features(rows, seed=0):
    """Normal, skewed and tied features, with gaps."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 60))
    x[:, 20:] = np.exp(1.5 * x[:, 20:])
    x[:, 40:] = x[:, 40:].round()
    x[rng.random(x.shape) < 0.05] = np.nan
    return x


@pytest.mark.parametrize("first", [7, 14])
def test_two_classes_get_the_test_that_their_distributions_allow(first):
    x = mixed_features(30)
    x[first:, :10] *= 4
    found = term(run(x, np.arange(30) >= first))
    for column, row in zip(x.T, found.itertuples(), strict=True):
        a, b = (part[~np.isnan(part)] for part in (column[:first], column[first:]))
        if min(stats.shapiro(a).pvalue, stats.shapiro(b).pvalue) < 0.05:
            name, expected = "Mann-Whitney", stats.mannwhitneyu(b, a)
            assert row.effect_size == pytest.approx(np.sign(b[:, None] - a).mean())
        else:
            ratio = stats.f(len(a) - 1, len(b) - 1).cdf(a.var(ddof=1) / b.var(ddof=1))
            equal = 0.025 < ratio < 0.975
            name, expected = "Student" if equal else "Welch", stats.ttest_ind(b, a, equal_var=equal)
        assert row.test == name
        assert (row.statistic, row.p) == pytest.approx(tuple(expected))
    assert set(found["test"]) == {"Student", "Welch", "Mann-Whitney"}
    assert np.allclose(found["q"], multipletests(found["p"], method="fdr_bh")[1])


def test_hedges_g_is_positive_where_the_positive_class_is_higher():
    x, labels = np.array([1.0, 2, 3, 5, 6, 7]), list("aaabbb")
    assert run(x, labels).loc[0, "effect_size"] == pytest.approx(4 * 0.8)
    assert run(x, labels, positive="a").loc[0, "effect_size"] == pytest.approx(-4 * 0.8)


def test_labels_within_subjects_are_paired():
    x = mixed_features(40)
    found = term(run(x, [0, 1] * 20, np.arange(40) // 2))
    for column, row in zip((x[1::2] - x[::2]).T, found.itertuples(), strict=True):
        d = column[~np.isnan(column)]
        normal = stats.shapiro(d).pvalue >= 0.05
        expected = stats.ttest_1samp(d, 0) if normal else stats.wilcoxon(d, correction=True)
        assert (row.p, row.subjects) == pytest.approx((expected.pvalue, len(d)))
    assert set(found["test"]) == {"paired t", "Wilcoxon"}


def test_a_lone_subject_with_both_labels_is_left_out():
    x, labels = mixed_features(20), [0, 1] * 10
    found = run(x, labels, [0, 0, *range(1, 19)])
    pd.testing.assert_frame_equal(found, run(x[2:], labels[2:]))


def test_one_way_anova_and_tukey():
    x, labels = mixed_features(27)[:, :3], np.repeat(list("abc"), [7, 9, 11])
    x[labels == "c"] += 1
    table = run(x, labels)
    for feature, column in enumerate(x.T):
        groups = [column[(labels == name) & ~np.isnan(column)] for name in "abc"]
        assert term(table)["p"][feature] == pytest.approx(stats.f_oneway(*groups).pvalue)
        tukey = stats.tukey_hsd(*groups).pvalue[0, 2]
        assert term(table, pair="c - a")["p"][feature] == pytest.approx(tukey, rel=1e-4)


@pytest.mark.parametrize("groups", [2, 3, 10])
def test_the_studentised_range(groups):
    q, df = (each.ravel() for each in np.meshgrid([0, 1.0, 3.5, 7], [1.0, 3, 20, 2000]))
    assert tail(q, groups, df) == pytest.approx(stats.studentized_range.sf(q, groups, df), rel=1e-3)


def reference(formula, **columns):
    return anova_lm(ols(formula, pd.DataFrame(columns)).fit(), typ=2)


def test_unbalanced_two_way_anova():
    rng = np.random.default_rng(1)
    x, a, b = mixed_features(40)[:, :3], rng.integers(0, 3, 40), rng.integers(0, 2, 40)
    table = run(x, a, factor=b)
    for feature, y in enumerate(x.T):
        expected = reference("y ~ C(a) * C(b)", y=y, a=a, b=b)
        found = [term(table, name).loc[feature] for name in ("label", "factor", "label x factor")]
        assert [row["p"] for row in found] == pytest.approx(expected["PR(>F)"][:3].tolist())
        squares = expected["sum_sq"].to_numpy()
        assert found[0]["effect_size"] == pytest.approx(squares[0] / (squares[0] + squares[3]))
    assert np.allclose(term(table, "factor", "1 - 0")["p"], term(table, "factor")["p"], rtol=1e-4)


def test_a_label_that_the_factor_settles_is_not_tested():
    labels = np.arange(20) % 2
    assert run(mixed_features(20), labels, factor=labels)["p"].isna().all()


def test_blocked_anova_with_gaps():
    x, a, s = mixed_features(30)[:, :3], np.arange(30) % 3, np.arange(30) // 3
    for y, p in zip(x.T, term(run(x, a, s))["p"], strict=True):
        expected = reference("y ~ C(a) + C(s)", y=y, a=a, s=s)
        assert p == pytest.approx(expected["PR(>F)"].iloc[0])


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
def test_two_factors_with_repeats():
    s, a, b = np.indices((8, 3, 2)).reshape(3, -1)
    y = np.random.default_rng(2).normal(size=48) + s % 3
    frame = pd.DataFrame({"y": y, "s": s, "a": a, "b": b})
    both = AnovaRM(frame, "y", "s", ["a", "b"]).fit().anova_table["Pr > F"]
    assert run(y, a, s, factor=b)["p"][:2].tolist() == pytest.approx(both[:2].tolist())

    split = run(y, a, s, factor=s < 4)
    means = frame.groupby("s")["y"].mean()
    within = frame.groupby(["s", "a"], as_index=False).mean().assign(b=lambda f: f["s"] < 4)
    fits = [ols(f"y ~ C(s) + {more}", within).fit() for more in ("C(a)", "C(a) + C(a):b")]
    assert term(split, "factor")["p"][0] == pytest.approx(stats.ttest_ind(means[:4], means[4:])[1])
    assert term(split, "label x factor")["p"][0] == pytest.approx(anova_lm(*fits)["Pr(>F)"][1])


def test_a_continuous_target_gets_a_rank_correlation():
    x, target = mixed_features(30), np.random.default_rng(3).normal(size=30).round(1)
    for column, row in zip(x.T, term(run(x, target)).itertuples(), strict=True):
        expected = stats.spearmanr(column, target, nan_policy="omit")
        assert (row.effect_size, row.p) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("within", [False, True])
@pytest.mark.parametrize("kind", ["two", "three", "continuous", "factor"])
def test_null_cohorts_with_many_patches_keep_their_level(kind, within):
    rng = np.random.default_rng(4)
    subject, sample, _ = np.indices((24, 6, 4)).reshape(3, -1)
    unit = subject * 6 + sample if within else subject
    labels = rng.normal(size=144)[unit] if kind == "continuous" else unit % (2 + (kind == "three"))
    x = 2 * rng.normal(size=(24, 1000))[subject] + rng.normal(size=(144, 1000))[unit]
    x += rng.normal(size=x.shape)
    table = run(x, labels, subject, factor=subject // 8 if kind == "factor" else None)
    for _, rows in table[table["pair"] == ""].groupby("term"):
        assert 0.025 < (rows["p"] < 0.05).mean() < 0.075
        assert (rows["subjects"] == 24).all()


def test_patches_average_into_samples_and_augmented_rows_do_not_count():
    x = np.array([0, 0, 0, 4, 99, 3, 5, 8.0])
    options = {"samples": list("aaabbcde"), "augmented": x == 99}
    found = run(x, [0] * 6 + [1] * 2, list("pppppqrs"), **options).loc[0]
    assert found["mean 0"] == 2.5
    assert found["p"] == pytest.approx(stats.ttest_ind([2, 3], [5, 8]).pvalue)


@pytest.mark.parametrize("classes", [2, 3, 30])
def test_constant_and_missing_features_give_nan(classes):
    subject = np.repeat(np.arange(30), np.arange(30) % 7 + 1)
    x = np.full((len(subject), 4), np.nan)
    x[:, 0], x[0, 2], x[:, 3] = 0.1, 1, 1e300 * np.sin(subject)
    assert term(run(x, subject % classes, subject))["p"].isna().tolist() == [True] * 3 + [False]


def test_a_feature_table_and_its_refusals():
    x, labels, site = mixed_features(24), np.arange(24) % 2, np.arange(24) // 12
    quick = {"repeats": 1, "permutations": 0, "nested": False, "models": ["ridge"]}
    table = fusion.compare({"v": x}, labels, range(24), sites=site, **quick).features
    expected = run(x, labels, factor=site)["p"]
    assert fusion.group_tests(table, factor="site")["p"].equals(expected)
    for factor, words in (("sight", "site"), ([1, 2], "24 rows"), ("external", "two values")):
        with pytest.raises(fusion.InputError, match=words):
            fusion.group_tests(table, factor=factor)
