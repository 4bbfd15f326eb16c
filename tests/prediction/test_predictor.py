import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fusion
from fusion import InputError
from fusion.storage import read_arrays, write_arrays
from tests.features.cohorts import QUICK

pytestmark = pytest.mark.filterwarnings("ignore:Some samples:UserWarning")
KNN = {"models": [{"use": "knn", "neighbours": 3}], "strategies": ["concatenation"]}


def cohort(count, seed, classes=2, each=1, effect=1.5, wobble=1.0):
    rng = np.random.default_rng(seed)
    subjects = np.repeat(np.arange(count), each)
    labels = subjects % classes
    views = {
        name: rng.normal(size=(count, width))[subjects] * (each > 1) / 2
        + wobble * rng.normal(size=(len(subjects), width))
        + effect * labels[:, None]
        for name, width in (("ct", 2), ("pet", 3))
    }
    return views, labels, np.array([f"Anon{seed}-{n:04}" for n in subjects])


def compare(views, labels, subjects, **settings):
    return fusion.compare(views, labels, subjects, **{**QUICK, **settings}, jobs=1)


def columns(views, names):
    return np.hstack([views[name] for name in names])


def scores_of(table):
    return table.filter(regex="^score").to_numpy()


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize("use", ["best", "blend"])
def test_scores_equal_a_plain_scikit_learn_refit(tmp_path, task, use):
    views, labels, subjects = cohort(30, 0, 2 + (task == "multiclass"))
    labels = labels + views["ct"][:, 0] if task == "regression" else labels
    models = [{"use": "knn", "neighbours": k} for k in (3, 5, 7)]
    compare(views, labels, subjects, **{**KNN, "models": models}).save(tmp_path)
    result, new = fusion.load(tmp_path), cohort(12, 1)[0]

    expected = []
    for row in result.scores.head(1 if use == "best" else 3).itertuples():
        kind = KNeighborsRegressor if task == "regression" else KNeighborsClassifier
        plain = make_pipeline(StandardScaler(), kind(int(row.model[-2])))
        plain.fit(columns(views, row.views.split("+")), labels)
        answer = plain.predict if task == "regression" else plain.predict_proba
        expected.append(answer(columns(new, row.views.split("+"))))
    expected = np.mean(expected, axis=0)

    predictor = result.predictor(use)
    table = predictor.predict_table(new)
    assert table.attrs["drift"] < 1e-9
    if task == "regression":
        assert is_regressor(predictor)
        assert not hasattr(predictor, "predict_proba")
        np.testing.assert_allclose(predictor.predict(new), expected)
    else:
        np.testing.assert_allclose(scores_of(table), expected[:, task == "binary" :], atol=1e-11)
        np.testing.assert_allclose(predictor.predict_proba(new).sum(axis=1), 1)
        assert predictor.classes_.tolist() == sorted(set(labels))


@pytest.mark.parametrize(
    ("settings", "each"),
    [
        ({"models": ["knn", "ridge"], "cleanse": True, "tune": True}, 2),
        ({"models": ["tree"], "seed": 7, "strategies": ["stacking", "greedy"]}, 1),
        ({"models": ["ridge"], "selectors": ["anova"], "keep": [1, 3]}, 1),
        ({"harmonise": True}, 2),
        ({"models": ["knn"]}, 80),
    ],
    ids=["tuned", "seeded", "selected", "harmonised", "averaged"],
)
def test_new_subjects_are_scored_as_a_run_scores_its_test_set(settings, each):
    views, labels, subjects = cohort(36, 0, each=each)
    views["pet"][:each] = np.nan
    row = np.arange(len(labels))
    test, sites = row >= 24 * each, np.array(["north", "south"])[row // each // 2 % 2]
    about = {"samples": row // 2 if each > 2 else row, "sites": sites}
    result = compare(views, labels, subjects, test=test, **about, **settings)
    new = {name: values[test] for name, values in views.items()}
    rows = {name: values[test] for name, values in {**about, "subjects": subjects}.items()}
    for use, method in (("best", "estimate"), ("blend", "blend")):
        table = result.predictor(use).predict_table(new, **rows).drop_duplicates("subject")
        run = result.predictions[result.predictions["method"] == method]
        np.testing.assert_allclose(table["subject_score"], run["score"], atol=1e-9)
        assert table.attrs["drift"] < 1e-9


def test_the_test_sets_labels_do_not_reach_the_predictor(tmp_path):
    views, labels, subjects = cohort(36, 0)
    test = np.arange(36) >= 24
    kept = []
    for name, given in (("true", labels), ("flipped", labels ^ test)):
        compare(views, given, subjects, test=test).save(tmp_path / name)
        kept.append(read_arrays(tmp_path / name / "predictor.npz"))
    assert kept[0][0] == kept[1][0]
    assert len(kept[0][1]["targets"]) == 24
    assert b"Anon" not in (content := (tmp_path / "true" / "predictor.npz").read_bytes())
    assert "Anon".encode("utf-32-le") not in content


def test_probabilities_are_calibrated_for_subjects_and_for_single_samples():
    views, labels, subjects = cohort(200, 0, each=6, effect=1, wobble=2)
    predictor = compare(views, labels, subjects).predictor()
    views, labels, subjects = cohort(1000, 1, each=6, effect=1, wobble=2)
    table = predictor.predict_table(views, subjects=subjects)
    for column in ("probability", "subject_probability"):
        odds = np.log(table[[column]] / (1 - table[[column]]))
        assert 0.7 < LogisticRegression(C=1e6).fit(odds, labels).coef_[0, 0] < 1.5


@pytest.mark.parametrize(("count", "effect"), [(4, 50), (8, 50), (8, 0), (20, 0), (20, 50)])
@pytest.mark.parametrize("scheme", ["kfold", "leave-one-subject-out"])
def test_small_cohorts_give_sane_probabilities(count, effect, scheme):
    result = compare(*cohort(count, 0, effect=effect), scheme=scheme)
    new = {name: 100 * values for name, values in cohort(40, 1, effect=0)[0].items()}
    table = result.predictor().set_params(withhold=False).predict_table(new).sort_values("score")
    assert table["probability"].between(0.0004, 0.9996).all()
    assert table["probability"].is_monotonic_increasing
    if effect:
        views, labels, _ = cohort(40, 1, effect=effect)
        assert result.predictor().score(views, labels) == 1
        assert result.predictor().predict_proba(views).max() < 1 - 0.5 / count


@pytest.mark.parametrize("nested", [True, False])
def test_picking_among_noise_gives_no_confidence(nested):
    sure = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        views, new = ({name: rng.normal(size=(24, 3)) for name in "abcd"} for _ in range(2))
        result = compare(views, np.arange(24) % 2, np.arange(24), nested=nested, **KNN)
        sure.append(np.abs(result.predictor().predict_table(new)["probability"] - 0.5).mean())
    assert np.mean(sure) < 0.1


def test_the_threshold_finds_a_rare_class():
    rng = np.random.default_rng(0)
    labels = np.where(np.arange(1200) % 8, "well", "ill")
    values = rng.normal(size=(1200, 1)) + 1.5 * (labels == "ill")[:, None]
    result = compare({"ct": values[:200]}, labels[:200], np.arange(200), positive="ill")
    predictor, new = result.predictor(), {"ct": values[200:]}
    called = predictor.predict(new)
    for name in ("ill", "well"):  # The best cut gets 77% of each.
        assert np.mean(called[labels[200:] == name] == name) > 0.65
    assert predictor.classes_.tolist() == ["ill", "well"]
    assert predictor.predict_proba(new)[:, 0].mean() == pytest.approx(1 / 8, abs=0.03)


def test_it_is_a_scikit_learn_estimator():
    predictor = compare(*cohort(24, 0), **KNN).predictor()
    assert is_classifier(predictor)
    assert predictor.get_params()["use"] == "best"
    views, labels, subjects = cohort(40, 1)
    values, fresh = columns(views, views), clone(predictor)
    with pytest.raises(NotFittedError):
        fresh.predict(values)
    assert cross_val_score(fresh, values, labels, scoring="roc_auc", cv=3).min() > 0.8

    fresh.fit(views, np.array(["x", "y"])[1 - labels], subjects=subjects)
    assert np.mean(fresh.predict(values) == np.array(["y", "x"])[labels]) > 0.8
    frame = pd.DataFrame(values, columns=predictor.feature_names_in_).iloc[:, ::-1]
    np.testing.assert_array_equal(predictor.predict_proba(frame), predictor.predict_proba(views))
    with pytest.raises(InputError, match=r"had \d in training"):
        predictor.predict({"ct": values, "pet": values})


def test_no_column_stands_in_for_another():
    views, labels, subjects = cohort(24, 0)
    frame = pd.DataFrame(views["pet"], columns=["d", "D", "e"])
    predictor = compare({"pet": frame}, labels, subjects).predictor()
    respelt = predictor.predict_proba({"pet": frame.rename(columns={"e": "E"})})
    np.testing.assert_array_equal(respelt, predictor.predict_proba({"pet": frame}))
    for name in "dD":
        with pytest.raises(InputError, match=f"lack: pet_{name}"):
            predictor.predict({"pet": frame.drop(columns=name)})
    predictor = compare({"pet": views["pet"]}, labels, subjects).predictor()
    with pytest.raises(InputError, match="had 3 in training"):
        predictor.predict({"pet": pd.DataFrame(views["pet"])[[2, 0, 1, 2]]})


def test_missing_views_and_far_samples_are_flagged():
    views, labels, subjects = cohort(24, 0)
    predictor = compare({"ct": views["ct"]}, labels, subjects).predictor()
    new = np.array([[0.5, 0.5], [np.nan, np.nan], [500, 0]])
    table = predictor.predict_table({"ct": new})
    assert table["missing"].tolist() == ["", "ct", ""]
    assert table["outside"].tolist() == ["", "", "ct"]
    assert table["score"].isna().tolist() == [False, True, True]
    assert predictor.set_params(withhold=False).predict_table({"ct": new})["score"][1] == 0.5
    with pytest.warns(UserWarning, match="far outside"):
        predictor.predict({"ct": new[2:]})
    with pytest.raises(InputError, match="needs the view ct"):
        predictor.predict({"pet": new})


def test_drift_is_reported_and_a_later_format_refused(tmp_path):
    views, labels, subjects = cohort(24, 0)
    compare(views, labels, subjects, **KNN).save(tmp_path)
    header, arrays = read_arrays(file := tmp_path / "predictor.npz")
    for about in header["entries"]["models"].values():
        about["model"]["neighbours"] = 15
    write_arrays(file, header, arrays)
    assert "drifted" in fusion.predict(tmp_path, tmp_path / "features.csv").attrs["notes"][-1]
    write_arrays(file, {**header, "format": 99}, arrays)
    with pytest.raises(InputError, match="has format 99"):
        fusion.load(tmp_path).predictor()


def test_an_entry_passed_as_an_object_leaves_no_predictor(tmp_path):
    result = compare(*cohort(12, 0), models=[LogisticRegression()])
    result.save(tmp_path)
    assert not (tmp_path / "predictor.npz").exists()
    for each in (result, fusion.load(tmp_path)):
        with pytest.raises(InputError, match="as an object"):
            each.predictor()


def test_part_of_the_sarcoma_cohort_predicts_the_rest_in_a_new_process(tmp_path, data):
    folder = data / "sts-pet-ct-mr"
    rows = pd.read_csv(folder / "manifest.csv")
    files = rows.columns[3:]
    rows[files] = rows[files].map(lambda name: str(folder / name), na_action="ignore")
    rows[:36].to_csv(tmp_path / "train.csv", index=False)
    rows[36:].drop(columns="label").to_csv(new := tmp_path / "new.csv", index=False)
    roles = {"manifest": tmp_path / "train.csv", "label": "label", "subject": "subject"}
    study = fusion.Study.checked({"cohort": roles, "compare": {"repeats": 1, "permutations": 0}})
    result = fusion.run(study, tmp_path / "run", jobs=1)
    expected = result.predictor("blend").set_params(withhold=False).predict_table(new)

    line = "predict run new.csv --out out.csv --use blend --no-withhold --no-cache --jobs 1"
    subprocess.run([sys.executable, "-m", "fusion", *line.split()], cwd=tmp_path, check=True)
    found = pd.read_csv(tmp_path / "out.csv", keep_default_na=False)
    assert found["subject"].tolist() == rows["subject"][36:].tolist()
    assert found["score"].nunique() == 15
    pd.testing.assert_frame_equal(found, expected, rtol=1e-14, atol=0)
