"""Samples whose features lie where the training ones say nothing get no call."""

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

import fusion
from benchmarks import withholding
from fusion.prediction.withholding.distance import Neighbours, TrainingSpread
from fusion.prediction.withholding.shared_shift import SharedShift
from tests.features.cohorts import QUICK

pytestmark = pytest.mark.filterwarnings("ignore:Some samples:UserWarning")


def compare(views, labels, **settings):
    settings = {"subjects": np.arange(len(labels)), **QUICK, **settings}
    return fusion.compare(views, labels, **settings, jobs=1)


def cohort(count=40, classes=2, width=5, effect=2.0, seed=0):
    labels = np.arange(count) % classes
    return np.random.default_rng(seed).normal(size=(count, width)) + effect * labels[
        :, None
    ], labels


def test_distances_are_those_of_scikit_learn():
    train, new = cohort()[0], 3 * cohort(1500, seed=1)[0]
    scale = StandardScaler().fit(train).transform
    expected = NearestNeighbors(n_neighbors=1).fit(scale(train)).kneighbors(scale(new))[0][:, 0]
    found = Neighbours(train, robust=False).distances(new)
    np.testing.assert_allclose(found, expected / np.sqrt(5))


@pytest.mark.parametrize("count", [6, 12, 40])
@pytest.mark.parametrize("width", [1, 3, 50])
@pytest.mark.parametrize("heavy", [False, True], ids=["normal", "lognormal"])
def test_few_of_a_cohorts_own_samples_are_far(count, width, heavy):
    rng, far = np.random.default_rng(0), []
    for _ in range(60):
        values = rng.normal(size=(count + 100, 1)) + rng.normal(size=(count + 100, width))
        values = np.exp(values / 1.5) if heavy else values
        far.append(
            TrainingSpread(values[:count], np.arange(count)).excess(values[count:])[:, 0] > 0
        )
    assert np.mean(far) <= 0.02


@pytest.mark.parametrize("use", ["best", "blend"])
@pytest.mark.parametrize("task", ["binary", "multiclass", "ordered", "regression"])
def test_every_outcome_withholds_a_far_sample(task, use):
    values, labels = cohort(classes=2 if task == "binary" else 3)
    target = labels + values[:, 0] / 9 if task == "regression" else labels
    settings = {"order": ["0", "1", "2"]} if task == "ordered" else {}
    models = ["ridge", {"use": "rf", "trees": 20}]
    predictor = compare({"v": values}, target, models=models, **settings).predictor(use)
    new = np.vstack([values[:2] + 0.1, np.full(5, 40)])
    table = predictor.predict_table(new)
    answers = table.filter(regex="prediction|probability|score|spread")
    assert answers.isna().all(axis=1).tolist() == [False, False, True]
    assert answers[:2].notna().all(axis=None)
    assert table["reason"].tolist()[:2] == ["", ""]
    with pytest.warns(UserWarning, match="got no call"):
        assert pd.isna(predictor.predict(new)).tolist() == [False, False, True]
    anyway = predictor.set_params(withhold=False).predict_table(new)
    assert anyway["prediction"].notna().all()
    assert anyway["reason"].tolist() == table["reason"].tolist()


@pytest.mark.parametrize("names", [[0, 1], ["ill", "well"], [False, True]], ids=str)
def test_scikit_learn_gets_gaps_and_counts_them_as_mistakes(names):
    values, labels = cohort(effect=4)
    labels = np.array(names)[labels]
    predictor = compare({"v": values}, labels).predictor()
    new = np.vstack([values[:3], np.full(5, 1e3)])
    assert predictor.predict(new)[:3].tolist() == labels[:3].tolist()
    assert np.isnan(predictor.predict_proba(new)).all(axis=1).tolist() == [False] * 3 + [True]
    assert predictor.score(new, labels[:4]) == 0.75
    assert predictor.score(new[3:], labels[3:4]) == 0
    assert predictor.set_params(withhold=False).score(new, labels[:4]) == 1


def test_a_kernel_that_falls_back_to_the_prior_gives_no_wrong_call():
    """The further a sample lies on the positive side, the less a kernel model sees of it."""
    rng = np.random.default_rng(0)
    labels = (np.arange(60) % 3 == 0).astype(int)
    values = np.exp(rng.normal(size=(60, 8)) / 2 + labels[:, None])
    predictor = compare({"v": values}, labels, models=["kernel_ridge"]).predictor()
    new = np.geomspace(3, 300, 200)[:, None] * np.ones(8)
    table = predictor.predict_table(new)
    assert set(table["prediction"].dropna()) == {"1"}
    assert table["prediction"].isna().iloc[-1]


def test_one_wild_feature_among_many_cannot_turn_a_call():
    values, labels = cohort(width=400, effect=0.6)
    predictor = compare({"v": values}, labels).predictor()
    new = cohort(20, width=400, effect=0.6, seed=1)[0][::2]
    assert set(predictor.predict(new)) == {0}
    new[:, np.argmax(values[1::2].mean(axis=0) - values[::2].mean(axis=0))] = 1e4
    assert predictor.predict_table(new)["reason"].str.contains("edge of that range").all()


def test_a_small_shift_that_most_samples_share_costs_their_calls():
    predictor = compare({"v": cohort(width=50)[0]}, cohort()[1]).predictor()
    new = cohort(30, width=50, seed=1)[0]
    assert predictor.predict_table(new).attrs["notes"] == []
    shifted = new + np.resize([0.8, -0.8], 50)
    assert predictor.predict_table(shifted[:5])["prediction"].notna().all()
    table = predictor.predict_table(shifted)
    assert table["reason"].str.contains("as are those of most").mean() > 0.5
    assert "Most of these samples are more unusual in v" in table.attrs["notes"][0]


def test_far_samples_do_not_cost_the_others_their_calls():
    predictor = compare({"v": cohort(width=50)[0]}, cohort()[1]).predictor()
    new = cohort(30, width=50, seed=1)[0]
    table = predictor.predict_table(np.vstack([new, new + 50, new - 50]))
    assert table["prediction"].notna().tolist() == [True] * 30 + [False] * 60


def test_a_manifest_of_one_rare_and_varied_class_keeps_its_calls():
    rng, labels = np.random.default_rng(0), (np.arange(200) % 10 == 0).astype(int)
    values = rng.normal(size=(240, 30))
    values[np.append(labels, [1] * 40) == 1] *= 1.3
    table = compare({"v": values[:200]}, labels).predictor().predict_table(values[200:])
    assert not table["reason"].str.contains("as are those of most").any()


@pytest.mark.parametrize("count", [5, 12, 40])
def test_the_samples_of_one_unusual_subject_are_no_shared_shift(count):
    rng, shown, unusual = np.random.default_rng(0), [], []
    subject = np.repeat(np.arange(count + 20), 20)
    for _ in range(20):
        values = rng.normal(size=(count + 20, 10))[subject] + rng.normal(0, 0.3, (len(subject), 10))
        is_old = subject < count
        spread = TrainingSpread(values[is_old], subject[is_old])
        shift = SharedShift.of(spread.held_out, subject[is_old], np.zeros((20 * count, 0), bool))
        for each in (spread.excess(values[~is_old])[:, 1] > 0).reshape(20, 20):
            shown.append(shift.is_shown(each, np.zeros(20, int)))
            unusual.append(each.mean() > 0.5)
    assert np.mean(shown) <= 0.01 < 0.05 < np.mean(unusual)


def test_features_and_views_that_are_not_used_cost_no_call():
    signal, labels = cohort(width=1, effect=5)
    views = {
        "v": np.hstack([signal, cohort(effect=0, seed=1)[0]]),
        "w": cohort(effect=0, seed=2)[0],
    }
    result = compare({"v": views["v"]}, labels, selectors=["anova"], keep=[1])
    assert "anova" in result.summary["best"]["model"]
    new = views["v"] * [1, *[1e6] * 5]
    assert result.predictor().predict({"v": new}).tolist() == labels.tolist()
    result = compare({"v": signal, "w": views["w"]}, labels)
    assert result.predictor().predict({"v": signal, "w": 1e6 * views["w"]}).tolist() == [*labels]


def test_single_samples_are_not_judged_by_the_means_of_subjects(tmp_path):
    """The run averages each subject's 150 noisy samples, and the means lie much closer."""
    rng, subjects = np.random.default_rng(0), np.repeat(np.arange(16), 150)
    values = rng.normal(size=(len(subjects) + 300, 20))
    values[: len(subjects), 0] += subjects % 2
    compare({"v": values[: len(subjects)]}, subjects % 2, subjects=subjects).save(tmp_path)
    predictor = fusion.load(tmp_path).predictor()
    assert predictor.saved.data.rows == 16
    new = values[len(subjects) :]
    assert predictor.predict_table(new)["prediction"].isna().mean() <= 0.02
    assert predictor.predict_table(new + 20)["prediction"].isna().all()


def test_a_harmonised_site_keeps_its_calls_only_under_its_own_name():
    values, labels = cohort(80)
    sites = np.repeat(["north", "south"], 40)
    values[40:] += 50
    predictor = compare({"v": values}, labels, sites=sites, harmonise=True).predictor()
    new = cohort(10, seed=1)[0] + 50
    assert predictor.predict_table(new, sites=["south"] * 10)["prediction"].notna().all()
    assert predictor.predict_table(new, sites=["north"] * 10)["prediction"].isna().all()


def test_a_run_says_which_test_samples_its_predictor_would_not_call():
    values, labels = cohort(50)
    test = np.arange(50) >= 40
    notes = [compare({"v": values}, labels, test=test).summary["notes"]]
    values[-3:] *= 100
    notes.append(compare({"v": values}, labels, test=test).summary["notes"])
    assert not any("cannot be compared" in note for note in notes[0])
    assert any("3 of the 10 samples of the test set" in note for note in notes[1])


def test_a_predictor_from_an_inseparable_run_says_so_every_time(tmp_path):
    values, labels = cohort()
    compare({"v": values}, labels, sites=np.array(["a", "b"])[labels]).save(tmp_path)
    result = fusion.load(tmp_path)
    assert result.summary["acquisition"]["status"] == "inseparable"
    first, *_ = fusion.predict(tmp_path, tmp_path / "features.csv").attrs["notes"]
    assert "could not be told apart from the acquisition: site" in first
    with pytest.warns(UserWarning, match="could not be told apart"):
        result.predictor().predict(values)


def test_a_predictor_from_an_adjusted_run_says_what_it_disregards(tmp_path):
    values, labels = cohort()
    sites = np.array(["a", "b"])[labels ^ (np.arange(40) % 5 == 0)]
    compare({"v": values}, labels, sites=sites).save(tmp_path)
    first, *_ = fusion.predict(tmp_path, tmp_path / "features.csv").attrs["notes"]
    assert first.startswith("In training, the label followed the site.")


@pytest.mark.parametrize("name", ["Head-Neck-PET-CT", "QIN-HEADNECK", "HCC-TACE-Seg"])
def test_real_held_out_subjects_keep_their_calls_and_shifted_ones_do_not(name, data):
    found = pd.concat(withholding.trials(*withholding.COHORTS[name]()))
    shares = found.groupby(["shift", "use"])["withheld"].mean()
    assert shares["none"].max() <= 0.02
    assert shares[["gain x 10", "offset", "other units"]].min() > 0.9
