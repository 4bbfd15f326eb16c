"""Information against analytic spectra, scikit-learn and simulated cohorts."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

import fusion
from fusion.analysis.information.spectra import Spectra, centre_columns

METRICS = ["entropy", "inverse_auc", "pc95", "power_law"]


def view(rng, rows, width, rank=4):
    signal = rng.normal(size=(rows, rank)) @ rng.normal(size=(rank, width))
    return signal + 0.3 * rng.normal(size=(rows, width))


def orthogonal(rows, width):
    values = np.random.default_rng(0).normal(size=(rows, width))
    return np.linalg.qr(values - values.mean(axis=0))[0]


def test_equal_components():
    basis = orthogonal(100, 40)
    table = fusion.information({"he": basis[:, :20], "cars": basis[:, 20:]}, resamples=0)
    assert list(table.index) == ["he", "cars", "he+cars"]
    assert_allclose(table["entropy"], np.log2([20, 20, 40]))
    assert_allclose(table["inverse_auc"], [0.25, 0.25, 0.5])
    assert list(table["pc95"]) == [19, 19, 38]
    assert table.loc["he+cars", "entropy_gain"] == pytest.approx(1)


def test_power_law_is_recovered():
    metric = fusion.create(fusion.Metric, "power_law")
    shares = np.diff(0.98 - 0.6 * np.arange(1, 61) ** -0.7, prepend=0)
    assert metric.fit(shares)[0] == pytest.approx(
        {"a": -0.6, "b": 0.7, "c": 0.98, "rmse": 0}, abs=1e-5
    )
    assert metric.measure(shares) == pytest.approx(np.log(0.6) / np.log(60) - 0.7, abs=1e-5)


@pytest.mark.parametrize("rows", [20, 45, 200])
def test_spectra_match_pca(rows):
    rng = np.random.default_rng(rows)
    a, b = view(rng, rows, 30), view(rng, rows, 25)
    length = min(rows - 1, 55)
    spectra = Spectra([centre_columns(a, True), centre_columns(b, True)], length)
    expected = PCA(length).fit(scale(np.hstack([a, b, a]))).explained_variance_ratio_
    assert_allclose(spectra.of({0: 2, 1: 1}), expected, atol=1e-12)


@pytest.mark.parametrize("rows", [30, 200])
def test_a_duplicate_gains_nothing_and_noise_gains_most(rows):
    rng = np.random.default_rng(1)
    a, b = view(rng, rows, 40), view(rng, rows, 40)
    table = fusion.information({"a": a, "copy": 3 * a + 1, "b": b}, resamples=5)
    for metric in METRICS:
        assert table.loc["a+copy", metric] == pytest.approx(table.loc["a", metric], abs=1e-6)
        assert table.loc["a+copy", f"{metric}_gain"] == 0
        assert table.loc["a+copy+b", f"{metric}_gain"] <= 0
        both = table.loc["a+b"]
        assert both[f"{metric}_duplicate"] < both[metric] < both[f"{metric}_noise"]
    assert table.loc["a+copy", "cka"] == pytest.approx(1)


@pytest.mark.parametrize("width", [5, 400])
def test_cka_matches_the_u_statistic(width):
    rng, n = np.random.default_rng(2), 40
    x, y = (scale(rng.normal(size=(n, width))) for _ in range(2))

    def hsic(x, y):
        k, m = ((g := v @ v.T) - np.diag(np.diag(g)) for v in (x, y))
        return np.sum(k * m) + k.sum() * m.sum() / (n - 1) / (n - 2) - 2 * (k @ m).sum() / (n - 2)

    cka = Spectra([x, y], 2).cka(0, 1)
    assert cka == pytest.approx(hsic(x, y) / np.sqrt(hsic(x, x) * hsic(y, y)))
    assert abs(cka) < 0.15


@pytest.mark.parametrize("width", [12, 120])
def test_intervals_cover_the_mean_of_cohorts(width):
    rng = np.random.default_rng(3)
    loadings, images = rng.normal(size=(2, 6, width)), np.repeat(np.arange(12), 6)
    rows = []
    for _ in range(60):
        latent = rng.normal(size=(2, 12, 6))[:, images] + rng.normal(size=(2, 72, 6))
        a, b = latent @ loadings + rng.normal(size=(2, 72, width))
        table = fusion.information({"a": a, "b": b}, subjects=images, metrics=METRICS[:3])
        rows.append(table.loc["a+b"])
    cohorts = pd.DataFrame(rows)
    for name in ("entropy", "entropy_gain", "inverse_auc", "pc95"):
        mean = cohorts[name].mean()
        covered = (cohorts[f"{name}_low"] <= mean) & (mean <= cohorts[f"{name}_high"])
        assert covered.mean() >= 0.88


def test_noise_gains_information_but_predicts_nothing(tmp_path):
    rng, labels = np.random.default_rng(4), np.arange(80) % 2
    views = {
        "<signal>": view(rng, 80, 10, 2) + 2 * labels[:, None],
        "noise": rng.normal(size=(80, 10)),
    }
    out = tmp_path / "out"
    table = fusion.information(views, labels, out=out, jobs=1)
    assert table.loc["noise", "entropy"] > table.loc["<signal>", "entropy"]
    assert table.loc["noise", "score"] < 0.7 < 0.9 < table.loc["<signal>", "score"]
    page = (out / "report.html").read_text()
    assert "noise is as flat as pure noise" in page
    assert "<signal>" not in page
    assert table.loc["noise", "power_law_rmse"] > 0.05
    assert "The curve of power_law misses" in page
    assert json.loads((out / "summary.json").read_text())["format"] == 1
    with pytest.raises(fusion.InputError, match="--force"):
        fusion.information(views, out=out)
    with pytest.raises(fusion.InputError, match="measures information"):
        fusion.load(out)
    fusion.information(views, out=out, force=True, resamples=0)
    assert "score" not in pd.read_csv(out / "information.csv")


def test_a_labelled_study_writes_both_reports(tmp_path):
    frame = pd.DataFrame(
        view(np.random.default_rng(5), 24, 6), columns=[a + b for a in "xyz" for b in "12"]
    )
    frame.assign(label=["a", "b"] * 12).to_csv(tmp_path / "m.csv", index=False)
    (tmp_path / "s.toml").write_text(
        'cohort = { manifest = "m.csv", label = "label", subject_per_row = true }\n'
        'views = { x = "x*", y = "y*", z = "z*" }\n'
        'compare = { models = "ridge", permutations = 0, repeats = 1 }\n'
        '[information.comparisons.mine]\nleft = "x"\nright = ["y", "z"]\n'
    )
    fusion.run(tmp_path / "s.toml", tmp_path / "run", jobs=1)
    table = pd.read_csv(tmp_path / "run/information/information.csv")
    assert list(table["views"]) == ["left", "right", "left+right"]
    assert list(table["features"]) == [2, 4, 6]
    again = fusion.information(tmp_path / "run/information/study.toml", jobs=1)
    assert_allclose(again["entropy_low"], table["entropy_low"])
    assert "information" in fusion.load(tmp_path / "run").explanations


@pytest.mark.parametrize(
    ("views", "settings", "message"),
    [
        ({str(n): np.eye(5) for n in range(11)}, {}, "limit is 10 views"),
        ({"a": np.eye(3)}, {}, "Only 3 rows"),
        ({"a": np.eye(5), "b": np.ones((5, 2))}, {}, "No feature of b varies"),
        ({"a": np.eye(5)}, {"metrics": "auc"}, "does not measure a spectrum"),
        ({"shg": np.eye(5)}, {"comparisons": {"c": {"s": "sgh"}}}, "no modality or channel"),
    ],
)
def test_refusals(views, settings, message):
    with pytest.raises(fusion.InputError, match=message):
        fusion.information(views, **settings)


def test_compare_refuses_a_spectrum_metric():
    with pytest.raises(fusion.InputError, match=r"^The metric 'pc95'.*fusion information"):
        fusion.compare({"a": np.eye(8)}, [0, 1] * 4, subject_per_row=True, metrics="pc95")
