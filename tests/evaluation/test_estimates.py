"""The reported figures, recomputed from the stored predictions or by scikit-learn."""

from functools import partial

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import mean_absolute_error, r2_score, roc_auc_score

import fusion
from benchmarks.calibration import trial
from benchmarks.cohorts import fit_plainly, scores_of, simulate, subsets
from fusion.evaluation import splits
from fusion.tasks import Runner
from tests.folds import dataset, random_cohort, raw


def per_fold(result, method, score):
    rows = result.predictions[result.predictions["method"] == method]
    return np.array([score(fold) for _, fold in rows.groupby(["repeat", "fold"])])


def auc(rows):
    return roc_auc_score(rows["label"], rows["score"])


def test_estimate_blend_and_gain_equal_a_nested_scikit_learn_script():
    cohort = simulate((9, 11), seed=3, patches=3, views=3, effect=0.6)
    summary = fusion.compare(**cohort, models=["ridge"], repeats=2, permutations=0).summary
    data = dataset(**cohort)
    labels, truth, candidates = data.targets[:, 0], data.truth[:, 0], subsets((0, 1, 2))

    def scores(subset, split):
        rows, train = raw(data, subset), split.train[data.subject]
        fitted = fit_plainly("ridge", rows[train], labels[train])
        return scores_of(fitted, rows[split.test[data.subject]]).reshape(-1, 3).mean(axis=1)

    aucs = []
    for split in splits.kfold(data, np.ones(20, bool), 5, 2, 0):
        inner = splits.inner(data, split)
        pooled_truth = np.concatenate([truth[each.test] for each in inner])

        def rank(subset, inner=inner, pooled_truth=pooled_truth):
            pooled = np.concatenate([scores(subset, each) for each in inner])
            closeness = np.corrcoef(pooled, pooled_truth)[0, 1]
            return -round(roc_auc_score(pooled_truth, pooled), 9), len(subset), -closeness

        ranking = sorted(candidates, key=rank)
        single, fused = (next(s for s in ranking if (len(s) > 1) == many) for many in (False, True))
        blend = np.mean([scores(subset, split) for subset in ranking[:2]], axis=0)
        choices = [scores(ranking[0], split), blend, scores(fused, split), scores(single, split)]
        aucs.append([roc_auc_score(truth[split.test], each) for each in choices])

    estimate, blend, fused, single = np.transpose(aucs)
    assert summary["estimate"]["value"] == pytest.approx(estimate.mean())
    assert summary["blend"]["value"] == pytest.approx(blend.mean())
    gain = fused - single
    lasting = 0.6  # Each split holds out only four subjects.
    reach = stats.t.ppf(0.975, 9) * np.sqrt((1 / 10 + lasting / 4) * gain.var(ddof=1))
    expected = {"value": gain.mean(), "low": gain.mean() - reach, "high": gain.mean() + reach}
    assert summary["fusion_gain"] == pytest.approx(expected)


@pytest.mark.slow
def test_a_short_calibration_on_null_cohorts():
    cases = [((11, 11), 90), ((4, 4), 30), ((3, 19), 30)]
    null = partial(trial, patches=4)  # Every setting of the comparison is its default.
    trials = [
        each for sizes, n in cases for each in Runner().map(partial(null, sizes, 0), range(n))
    ]
    estimate, p_value, covered, helps = np.array(trials, float).T
    assert 0.46 < estimate.mean() < 0.54
    found = int((p_value <= 0.05).sum())
    assert stats.binomtest(found, len(trials), 0.05, alternative="greater").pvalue > 0.01
    assert covered.mean() >= 0.92
    assert helps.mean() <= 0.05


def test_perfect_separation_of_four_against_four_is_not_certain():
    summary = fusion.compare(**simulate((4, 4), seed=0, effect=20)).summary
    assert summary["estimate"] == pytest.approx({"value": 1, "low": 0.58, "high": 1}, abs=0.005)
    assert summary["fusion_verdict"] == "this cohort cannot tell"


def test_a_score_below_chance_rules_out_no_more_than_a_score_at_chance():
    # Twins share their features and differ in class, so each misleads the model about the other.
    features, labels = np.random.default_rng(0).normal(size=(20, 60)), np.arange(40) % 2
    views = {
        "twins": features.repeat(2, axis=0) + np.random.default_rng(1).normal(0, 0.2, (40, 60))
    }
    estimate = fusion.compare(views, labels, range(40), repeats=2).summary["estimate"]
    assert estimate["value"] < 0.15
    # Newcombe's upper limit u solves (u - 0.5)² = 1.96² times the variance of an AUC of u.
    u = estimate["high"]
    variance = u * (1 - u) * (1 + 19 * ((1 - u) / (2 - u) + u / (1 + u))) / 400
    assert u - 0.5 == pytest.approx(1.96 * np.sqrt(variance), abs=1e-4)

    test = np.arange(40) >= 20
    flipped = {"view": (labels ^ test)[:, None] + features.reshape(40, -1)[:, :3] / 10}
    assert fusion.compare(flipped, labels, range(40), test=test).summary["estimate"]["high"] < 0.5


def test_two_subjects_in_a_class_give_a_table_and_no_estimate():
    result = fusion.compare(**simulate((2, 6), seed=0, views=2))
    assert result.summary["estimate"] is result.summary["fusion_gain"] is None
    assert "at least three subjects" in " ".join(result.summary["notes"])
    assert result.scores["value"].notna().all()


def test_fusion_helps_where_views_hold_independent_signal_and_not_where_one_holds_all():
    rng = np.random.default_rng(0)
    labels = np.arange(300) % 2

    def verdict(*effects):
        views = {
            str(n): rng.normal(size=(300, 2)) + e * labels[:, None] for n, e in enumerate(effects)
        }
        return fusion.compare(views, labels, range(300), repeats=3).summary["fusion_verdict"]

    assert verdict(0.7, 0.7, 0.7) == "helps"
    assert verdict(2.5, 0, 0) == "no useful gain"


def test_several_classes_are_scored_one_against_the_rest():
    result = fusion.compare(**random_cohort(0, "multiclass", subjects=24), repeats=2)

    def macro(rows):
        return np.mean([roc_auc_score(rows["label"] == c, rows[f"score_{c}"]) for c in "012"])

    assert result.summary["estimate"]["value"] == pytest.approx(
        per_fold(result, "estimate", macro).mean()
    )


def test_a_continuous_target_gets_r2_mae_and_correlation():
    result = fusion.compare(**random_cohort(0, "regression", subjects=30), repeats=2)
    references = {
        "r2": r2_score,
        "mae": mean_absolute_error,
        "correlation": lambda a, b: stats.pearsonr(a, b).statistic,
    }
    for name, reference in references.items():
        folds = per_fold(result, "estimate", lambda r, f=reference: f(r["label"], r["prediction"]))
        assert result.summary["metrics"][name]["value"] == pytest.approx(folds.mean())
    assert result.summary["p_value"] == 0.001


def test_an_error_metric_picks_the_lowest_and_reports_gain_as_positive():
    cohort = random_cohort(0, "regression", widths=(2, 2, 2), subjects=120)
    result = fusion.compare(**cohort, metrics=["mae"], repeats=1)
    assert result.scores["value"].is_monotonic_increasing
    assert result.summary["fusion_gain"]["value"] > 0
    assert min(result.summary["contributions"]["shapley"].values()) > 0


def test_hold_out_is_fifty_splits_of_a_quarter():
    result = fusion.compare(**simulate((8, 12), seed=0, views=2, patches=2), scheme="holdout")
    assert per_fold(result, "estimate", len).tolist() == [5] * 50
    assert result.summary["blend"]["value"] == pytest.approx(per_fold(result, "blend", auc).mean())


def test_leaving_one_subject_out_is_not_biased_by_the_training_prior():
    # With nothing to learn, raw pooled scores rank every subject the wrong way round.
    cohort = simulate((8, 8), seed=0, views=1) | {"scheme": "leave-one-subject-out"}
    result = fusion.compare(**cohort, models=[{"use": "knn", "neighbours": 999}])
    assert auc(result.predictions.query("method == 'estimate'")) == 0
    assert result.summary["estimate"]["value"] == 0.5
    assert result.summary["estimate"]["low"] < 0.3
    assert result.summary["splits"] == 16


def test_leaving_one_site_out_holds_out_whole_sites():
    cohort = simulate((15, 15), seed=0, views=2, patches=2, effect=1)
    result = fusion.compare(**cohort, sites=cohort["subjects"] % 3, scheme="leave-one-site-out")
    assert per_fold(result, "estimate", lambda rows: "".join(set(rows["site"]))).tolist() == [
        *"012"
    ]
    assert result.summary["estimate"]["value"] == pytest.approx(
        per_fold(result, "estimate", auc).mean()
    )


def test_an_external_test_set_picks_nothing_and_is_bootstrapped():
    cohort = simulate((60, 60), seed=0, views=3, patches=1, effect=0.5)
    test = cohort["subjects"] >= 40
    cohort["views"]["v2"][test] = np.nan
    result = fusion.compare(**cohort, test=test)
    flipped = fusion.compare(**cohort | {"labels": cohort["labels"] ^ test}, test=test)
    assert result.summary["views"] == ["v0", "v1"]
    assert flipped.scores.equals(result.scores)
    rows = result.predictions.query("method == 'estimate'")
    assert sorted(map(int, rows["subject"])) == list(range(40, 120))
    reference = stats.bootstrap(
        (rows["label"].astype(int), rows["score"]),
        roc_auc_score,
        paired=True,
        method="percentile",
        n_resamples=500,
        rng=0,
    ).confidence_interval
    estimate = result.summary["estimate"]
    assert estimate["value"] == pytest.approx(auc(rows))
    assert (estimate["low"], estimate["high"]) == pytest.approx(tuple(reference), abs=0.04)


def test_subjects_with_a_missing_view_stay_and_get_the_prior_where_they_have_none():
    cohort = simulate((10, 14), seed=0, views=2, patches=2)
    lacking = np.unique(cohort["subjects"][cohort["labels"] == 1])[:9]
    cohort["views"]["v1"][np.isin(cohort["subjects"], lacking)] = np.nan
    result = fusion.compare(**cohort, repeats=1, strategies=["concatenation", "late", "stacking"])
    assert result.held_out.sizes["prediction"] == 24
    alone = result.held_out[result.held_out["views"] == "v1"]
    alone = alone[:, np.isin(alone["subject"], lacking.astype(str))]
    np.testing.assert_allclose(alone - alone["prior"], 0, atol=1e-11)
    (missing,) = result.summary["missing"]
    assert (missing["view"], missing["subjects"]) == ("v1", {"0": 0, "1": 9})
    assert missing["follows_label"]
    table = np.array([[0, 10], [9, 5]])
    assert missing["p_value"] == pytest.approx(
        stats.f_oneway(*(np.repeat([1, 0], row) for row in table)).pvalue
    )
