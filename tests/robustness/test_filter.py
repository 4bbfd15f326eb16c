import numpy as np
import pandas as pd
import pytest

import fusion
from fusion.evaluation.splits import Split
from fusion.pipeline.after_run.reopen import reopen
from tests.robustness.readings import QUICK, STABLE, laid_out, readings, run, study_of

FILTERED = {"retest": {"v": "b_*"}, "min_icc": 0.8}


def side_by_side(about, first, second):
    return about.join([first.add_prefix("a_"), second.add_prefix("b_")])


@pytest.mark.parametrize("model", ["rank_ensemble", "kernel_ridge"])
def test_the_predictor_is_that_of_a_table_without_the_dropped_features(model, tmp_path):
    about, first, second = readings(repeated=30)
    frame = side_by_side(about, first, second)
    compare = QUICK | {"models": model, "search": "together"}
    settings = {"retest": {"v": "b_f*", "w": "b_f*"}, "min_icc": 0.8}
    study = study_of(frame, tmp_path, {"v": "a_f[013]", "w": "a_f[245]"}, settings, compare=compare)
    counts = run(study, tmp_path / "run").summary["robustness"]["filter"]["views"]
    assert [(each["features"], each["kept"]) for each in counts] == [(3, 2), (3, 1)]
    found = pd.read_csv(tmp_path / "run/explanations/icc.csv")
    assert found.loc[found["kept"], "feature"].str[-2:].tolist() == STABLE
    views = {"v": "a_f[01]", "w": "a_f2"}
    run(study_of(frame, tmp_path, views, compare=compare), tmp_path / "plain")

    new = about.join(readings(seed=1)[1].add_prefix("a_"))
    new.assign(a_f3=1e6, a_f4=np.nan).to_csv(tmp_path / "new.csv", index=False)
    filtered, plain = (
        fusion.predict(tmp_path / name, tmp_path / "new.csv", jobs=1) for name in ("run", "plain")
    )
    columns = ["score", "missing", "outside", "reason"]
    pd.testing.assert_frame_equal(filtered[columns], plain[columns])
    assert not [note for note in filtered.attrs["notes"] if "drift" in note]


def test_dropped_features_have_no_importance(tmp_path):
    frame = side_by_side(*readings(repeated=30))
    compare = QUICK | {"models": "tree", "selectors": "anova", "keep": 2, "explain": True}
    compare |= {"search": "together"}
    settings = {"retest": {"v": "b_f*", "w": "b_f*"}, "min_icc": 0.8}
    views = {"v": "a_f[0-3]", "w": "a_f[45]"}
    result = run(study_of(frame, tmp_path, views, settings, compare=compare))
    tables = [each.table for each in result.explanations.values() if each.table is not None]
    tables = [each.set_index("feature") for each in tables if {"importance", "feature"} <= {*each}]
    assert len(tables) == 3
    for each in tables:
        is_stable = each.index.str[-2:].isin(STABLE)
        assert each["importance"][is_stable].any() and not each["importance"][~is_stable].any()
    selected = result.summary["selection"]["selected"]
    assert selected and all(each["feature"][-2:] in STABLE for each in selected)


@pytest.fixture(scope="module")
def borderline(tmp_path_factory):
    """The readers agree on f0 in everyone but the first subject."""
    about, first, second = readings(repeated=30)
    second.loc[0, "f0"] += 40
    folder = tmp_path_factory.mktemp("borderline")
    study = study_of(side_by_side(about, first, second), folder, {"v": "a_*"}, FILTERED)
    run(study, folder / "run")
    return folder / "run", first, second


def test_each_fold_asks_only_its_training_subjects(borderline):
    folder, first, second = borderline
    space = reopen(fusion.load(folder), [])[0].search_space
    subjects = np.array([int(name[1:]) for name in space.data.subject_names])
    widths = set()
    for seed in range(12):
        train = np.random.default_rng(seed).random(30) < 0.6
        iccs = fusion.icc([each.loc[subjects[train]] for each in (first, second)], form="ICC(1,1)")
        expected = first.loc[:, iccs["icc"] >= 0.8]
        fold = space.fold(next(iter(space.data.sets)), Split(train, ~train, 0))
        rows = expected.loc[subjects[space.data.subject[fold.train_rows]]]
        np.testing.assert_allclose(fold.train[0], (rows - rows.mean()) / rows.std(ddof=0))
        assert fold.test[0].shape[1] == expected.shape[1]
        widths.add(expected.shape[1])
    assert widths == {2, 3}


def test_the_predictor_names_no_subject(borderline):
    with np.load(borderline[0] / "predictor.npz") as stored:
        texts = [stored[name] for name in stored if stored[name].dtype.kind in "US"]
    assert texts and not any("P07" in str(each.tolist()) for each in texts)


def test_a_cohort_without_labels_lends_its_repeats_and_a_test_set_does_not(tmp_path):
    about, first, second = readings(40, 12)
    frame = side_by_side(about, first, second).assign(part=["test"] * 12 + ["train"] * 28)
    study = study_of(frame, tmp_path, {"v": "a_*"}, FILTERED, {"test_where": {"part": "test"}})
    with pytest.raises(fusion.InputError, match="at least 5 training subjects"):
        run(study)
    frame["label"] = frame["label"].mask(frame["part"] == "test")
    summary = run(study_of(frame, tmp_path, {"v": "a_*"}, FILTERED), tmp_path / "run").summary
    assert summary["subjects"] == 28
    (counts,) = summary["robustness"]["filter"]["views"]
    assert (counts["fewest"], counts["most"], counts["kept"]) == (3, 3, 3)
    assert (
        fusion.predict(tmp_path / "run", tmp_path / "manifest.csv", jobs=1)["score"].notna().all()
    )


@pytest.mark.parametrize("strategy", ["concatenation", "stacking", "kernel", "cca", "late"])
def test_signal_in_unstable_features_earns_nothing(strategy, tmp_path):
    about, first, second = readings(40, 40)
    noise = np.random.default_rng(1).normal(size=(40, 3))
    first[STABLE], second[STABLE] = noise, noise + 0.01
    first.iloc[:, 3:] += 2 * about[["label"]].to_numpy()
    second.iloc[:, 3:] *= 3
    views = {"v": "a_f[012]", "w": "a_f[345]"}
    settings = {"retest": {"v": "b_f*", "w": "b_f*"}, "min_icc": 0.8}
    compare = QUICK | {"strategies": strategy, "permutations": 99}
    frame = side_by_side(about, first, second)
    summary = run(study_of(frame, tmp_path, views, settings, compare=compare)).summary
    assert not summary["failed"]
    assert summary["estimate"]["value"] < 0.75 and summary["p_value"] > 0.05
    assert summary["added_value"]["p_value"] > 0.05
    assert any("left w no feature in 3 of 3 folds" in note for note in summary["notes"])


def test_the_lower_bound_is_stricter(tmp_path):
    about, first, second = readings()
    second["f0"] += np.random.default_rng(0).normal(size=20) * 0.5
    iccs = fusion.icc([first, second])
    threshold = iccs.loc["f0", ["icc", "low"]].mean()
    for bound, kept in ((False, 3), (True, 2)):
        settings = {"min_icc": threshold, "lower_bound": bound}
        summary = run(laid_out("rows", tmp_path, about, first, second, **settings)).summary
        assert summary["robustness"]["filter"]["views"][0]["kept"] == kept


@pytest.mark.parametrize("strategy", ["concatenation", "late"])
def test_an_export_is_that_of_a_table_without_the_dropped_features(strategy, tmp_path):
    about, first, second = readings(repeated=30)
    frame, compare = side_by_side(about, first, second), QUICK | {"strategies": strategy}
    settings = {"retest": dict.fromkeys("vwx", "b_f*"), "min_icc": 0.8}
    compare |= {"search": "together"}
    studies = {
        "filtered": ({"v": "a_f[013]", "x": "a_f[4]", "w": "a_f[25]"}, settings),
        "plain": ({"v": "a_f[01]", "w": "a_f[2]"}, None),
    }
    about.join(readings(seed=1)[1][STABLE].add_prefix("a_")).to_csv(tmp_path / "new.csv")
    scores = []
    for name, (views, robustness) in studies.items():
        run(study_of(frame, tmp_path, views, robustness, compare=compare), tmp_path / name)
        fusion.export(tmp_path / name, tmp_path / f"{name}.json", jobs=1)
        scores.append(fusion.predict(tmp_path / f"{name}.json", tmp_path / "new.csv", jobs=1))
    assert not any(word in (tmp_path / "filtered.json").read_text() for word in ("a_f3", "P07"))
    np.testing.assert_allclose(scores[0]["score"], scores[1]["score"], atol=1e-6)
