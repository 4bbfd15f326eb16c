"""What must hold for any combination of options, on seeded random draws of simulated cohorts."""

import numpy as np
import pandas as pd
import pytest

import fusion
from fusion.features.table.schema import to_frame
from fusion.prediction import file as predictor
from fusion.prediction import refit
from fusion.storage import write_csv

SUBJECTS = 48
WIDTHS = {"a": 1, "b": 3, "c": 5}
STRATEGIES = [
    "concatenation",
    "kernel",
    {"use": "kernel", "weights": {"b": 3}},
    "cca",
    "late",
    {"use": "late", "weights": "score"},
    {"use": "stacking", "second": "ridge"},
    "greedy",
]
MODELS = ["knn", "ridge", "kernel_ridge", {"use": "fast_rf", "trees": 5}]
SELECTORS = ["anova", "sfs"]
SCHEMES = ["kfold", "holdout", "leave-one-site-out", "external"]
SEEDS = range(12)


def pick(rng, options):
    return options[rng.integers(len(options))]


def draw(seed):
    """Return the arguments of a comparison whose features cleansing has no reason to drop."""
    rng = np.random.default_rng(seed)
    task = pick(rng, ["binary", "multiclass", "regression"])
    samples, patches = pick(rng, [(1, 1), (1, 1), (2, 1), (1, 2)])
    subject = np.repeat(np.arange(SUBJECTS), samples * patches)
    classes = {"binary": 2, "multiclass": 3}.get(task)
    label = np.arange(SUBJECTS) % classes if classes else rng.normal(size=SUBJECTS)
    site = subject // 6 % 4
    views = {}
    for name, width in WIDTHS.items():
        values = rng.normal(size=(len(subject), width)) + 0.3 * (label[subject] + site / 3)[:, None]
        views[name] = values * 10.0 ** rng.integers(-2, 3, width)
    if rng.random() < 0.4:
        for name in "ab":
            views[name][np.isin(subject, rng.choice(SUBJECTS, 5))] = np.nan
        views["c"][rng.integers(len(subject), size=3), 1] = np.nan
    scheme = pick(rng, SCHEMES)
    options = {
        "views": views,
        "labels": label[subject],
        "subjects": subject,
        "samples": np.arange(len(subject)) // patches,
        "sites": site,
        "test": subject >= 36 if scheme == "external" else None,
        "task": task,
        "scheme": scheme,
        "strategies": [STRATEGIES[seed % len(STRATEGIES)], pick(rng, STRATEGIES)],
        "models": [pick(rng, MODELS)],
        "search": pick(rng, ["exhaustive", "forward", "backward", "together"]),
        "level": pick(rng, ["subject", "sample", "patch"]),
        "folds": 2,
        "repeats": 1,
        "permutations": pick(rng, [0, 9]),
        "nested": scheme == "external" or rng.random() < 0.3,
        "seed": seed,
        "jobs": 1,
    }
    options |= {name: rng.random() < 0.3 for name in ("cleanse", "harmonise", "tune")}
    options["balance"] = bool(classes) and rng.random() < 0.3
    if rng.random() < 0.4:
        options |= {"selectors": pick(rng, SELECTORS), "keep": pick(rng, [1, 3])}
    return options


def scores(options, **changes):
    """Return every candidate's held-out predictions, by its views, strategy and model."""
    result = fusion.compare(**{**options, **changes})
    assert not result.summary["failed"]
    held = result.held_out
    model = held["base_model" if "base_model" in held.coords else "model"].values
    keys = zip(held["views"].values, held["strategy"].values, model, strict=True)
    return dict(zip(keys, held.values, strict=True))


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for key, values in expected.items():
        np.testing.assert_allclose(found[key], values, atol=1e-8, err_msg=str(key))


@pytest.mark.parametrize("seed", SEEDS)
def test_cleansing_gives_what_leaving_the_useless_features_out_does(seed):
    options = draw(seed) | {"nested": False, "permutations": 0}
    expected = scores(options, cleanse=False)
    assert_same(scores(options, cleanse=True), expected)
    views = options["views"]
    padded = views | {"b": np.hstack([views["b"], -3 * views["b"], 0 * views["b"]])}
    # ComBat comes first and pools over features, and a subject's rows are sorted by their values.
    if not options["harmonise"] and len(options["labels"]) == SUBJECTS:
        assert_same(scores(options, views=padded, cleanse=True), expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_an_option_with_nothing_to_do_changes_no_prediction(seed):
    options = draw(seed) | {"nested": False, "permutations": 0, "selectors": [], "keep": []}
    options |= {"scheme": "kfold", "test": None, "harmonise": False, "balance": False}
    options["sites"] = np.zeros(len(options["labels"]), int)
    expected = scores(options)
    everything = {"selectors": SELECTORS[seed % len(SELECTORS)], "keep": sum(WIDTHS.values())}
    assert_same(scores(options, **everything), expected)
    assert_same(scores(options, harmonise=True), expected)
    if options["task"] != "regression":  # Each half of the cohort has classes of equal size.
        assert_same(scores(options, balance=True), expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_predictor_and_the_study_file_reproduce_the_run(seed, tmp_path):
    options = draw(seed)
    result = fusion.compare(**options)
    assert not result.summary["failed"]
    assert result.methods.text

    predictor.write(result.kept, tmp_path / "predictor.npz")
    saved = predictor.read(tmp_path)
    assert max(refit.drift(saved, use) for use in ("best", "blend")) < 1e-9
    if (test := options["test"]) is not None and options["level"] == "subject":
        rows = {name: options[name][test] for name in ("subjects", "samples", "sites")}
        new = {name: values[test] for name, values in options["views"].items()}
        predicted = result.predictor().predict_table(new, **rows).drop_duplicates("subject")
        held = result.predictions.query("method == 'estimate'").set_index("subject")
        for column in held.filter(like="score").columns.tolist() or ["prediction"]:
            expected = held.loc[predicted["subject"], column]
            np.testing.assert_allclose(predicted[f"subject_{column}"], expected, atol=1e-9)

    write_csv(to_frame(result.features), tmp_path / "features.csv")
    (tmp_path / "study.toml").write_text(result.study.to_toml(tmp_path), encoding="utf-8")
    again = fusion.run(tmp_path / "study.toml", jobs=1)
    pd.testing.assert_frame_equal(again.scores, result.scores, atol=1e-9)
    assert again.summary["p_value"] == result.summary["p_value"]
    assert again.study.compare == result.study.compare
