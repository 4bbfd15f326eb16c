from dataclasses import replace
from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

import fusion
from fusion.report.drawing.render_exhibits import stored
from fusion.report.figures.catalogue import FIGURES, charts
from fusion.report.sections import misclassified, probabilities


@pytest.fixture(scope="module")
def result(compare):
    return compare(views=["ct", "pet", "mr"], count=60, search="forward")


def test_each_figure_has_three_files_and_a_plot_function(result, tmp_path):
    result.save(tmp_path)
    for name in FIGURES:
        plot = getattr(fusion, f"plot_{name}")
        if name in (
            "by_count",
            "predicted",
            "stability",
            "budgets",
            "kaplan_meier",
            "hazard_ratios",
            "reference_decision",
        ):
            with pytest.raises(fusion.InputError, match="It needs"):
                plot(result)
            continue
        assert isinstance(figure := plot(result), Figure)
        with Image.open(tmp_path / f"figures/{name}.png") as saved:
            assert saved.size == Image.open(BytesIO(figure._repr_png_())).size
        assert ElementTree.parse(tmp_path / f"figures/{name}.svg").getroot().tag.endswith("svg")
        assert len(pd.read_csv(tmp_path / f"figures/{name}.csv"))


def test_the_upset_chart_marks_each_set_s_views_beneath_its_score(result):
    scores, matrix = fusion.plot_combinations(result).axes
    names = [each.get_text() for each in matrix.texts]
    values = dict(np.concatenate([line.get_xydata() for line in scores.lines[:2]]))
    dots = np.concatenate([line.get_xydata() for line in matrix.lines[:2]]).astype(int)
    drawn = {frozenset(names[y] for x, y in dots if x == at): values[at] for at in values}
    best = result.scores.groupby("views")["value"].max()
    assert drawn == {frozenset(views.split("+")): value for views, value in best.items()}


def test_a_subject_s_own_label_has_no_part_in_its_calibration(result, monkeypatch):
    fitted, real = [], probabilities.calibrate
    monkeypatch.setattr(probabilities, "calibrate", lambda s: fitted.append(s) or real(s))
    found = probabilities.cross_fitted(result)
    centred = found.raw[:, 0] - 0.5
    inner = (found.raw[:, 0] > 0) & (found.raw[:, 0] < 1)
    assert [each.weight.sum() for each in fitted] == pytest.approx([48] * 5)
    for at in np.flatnonzero(inner):
        (unseen,) = [s for s in fitted if not np.isclose(s.centred, centred[at], 0, 1e-12).any()]
        expected = real(unseen).probabilities(centred[at].reshape(1, 1))[0, 1]
        assert found.calibrated[at, 0] == pytest.approx(expected)


def test_probabilities_approach_the_true_ones(compare):
    """Three normal features, each shifted by 1, have known odds."""
    found = probabilities.cross_fitted(compare(views=["ct"], count=600, repeats=1))
    bins = probabilities.reliability(found).query("kind != 'raw score'")
    assert np.abs(bins["predicted"] - bins["observed"]).mean() < 0.05
    assert roc_auc_score(found.truth, found.calibrated) == pytest.approx(0.885, abs=0.04)
    for row in bins.itertuples():
        test = binomtest(round(row.observed * row.count), round(row.count))
        assert (row.low, row.high) == pytest.approx(test.proportion_ci(method="wilson"), abs=1e-4)


@pytest.mark.parametrize(
    "settings",
    [
        {"scheme": "leave-one-subject-out"},
        {"scheme": "holdout", "repeats": 12},
        {"scheme": "leave-one-site-out", "sites": np.arange(36) // 12},
        {"test": np.arange(36) >= 18},
        {"classes": list("abc")},
    ],
)
def test_every_scheme_gives_probabilities(compare, settings):
    found = probabilities.cross_fitted(compare(count=36, **settings))
    assert ((found.calibrated > 0) & (found.calibrated < 1)).all()
    assert found.calibrated.mean(axis=0) == pytest.approx(found.truth.mean(axis=0), abs=0.05)
    assert np.corrcoef(found.raw.ravel(), found.calibrated.ravel())[0, 1] > 0.8


def test_few_subjects_get_no_probabilities(compare):
    assert not {"calibration", "decision"} & charts(compare(count=8)).keys()


def test_net_benefit_by_hand():
    p, truth = np.array([[0.9, 0.6, 0.3, 0.1]]).T, np.array([[1.0, 0, 1, 0]]).T
    found = probabilities.Probabilities(["yes"], p, p, truth, np.ones(4), np.arange(4))
    table = probabilities.net_benefit(found).set_index("threshold")
    assert table.loc[0.2].tolist() == pytest.approx([2 / 4 - 1 / 4 / 4, 2 / 4 - 2 / 4 / 4])
    assert table.loc[0.75].tolist() == pytest.approx([1 / 4, 2 / 4 - 2 / 4 * 3])


def test_mistakes_by_hand():
    rows = [("a", "no", 0.6), ("a", "no", 0.2), ("b", "yes", 0.4), ("b", "yes", 0.4)]
    rows += [("c", "no", 0.9), ("c", "no", 0.7), ("d", "yes", 0.8), ("d", "yes", 0.9)]
    table = pd.DataFrame(rows, columns=["subject", "label", "score"]).assign(method="estimate")
    found = misclassified.ranked(
        table.assign(prediction=np.where(table["score"] > 0.5, "yes", "no"))
    )
    assert found[["subject", "wrong", "called"]].values.tolist() == [
        ["c", 2, "yes"],
        ["b", 2, "no"],
        ["a", 1, "yes"],
    ]
    assert found["true_class_score"].tolist() == pytest.approx([0.2, 0.4, 0.6])
    assert misclassified.ranked(table.assign(prediction=table["label"])).empty


@pytest.mark.parametrize(
    ("pixel", "unit", "text", "length"),
    [(0.5, "µm", "10 µm", 20), (1, "pixel", "20 px", 20), (0.002, "mm", "0.05 mm", 25)],
)
def test_a_scale_bar_is_as_long_as_it_says(pixel, unit, text, length):
    axes = Figure().subplots()
    axes.imshow(np.zeros((40, 100)))
    fusion.scale_bar(axes, pixel, unit)
    assert axes.texts[0].get_text() == text
    assert np.ptp(axes.lines[0].get_xdata()) == pytest.approx(length)
    assert axes.get_xlim() == (-0.5, 99.5)


def test_a_plugin_s_exhibit_gets_the_style_both_formats_and_escaping(result):
    def draw(figure):
        figure.subplots().plot([1, 2])
        figure.suptitle("<b>\x01")

    table = pd.DataFrame({"<script>": ["<script>"]})
    shown = stored(fusion.Exhibit("x", "<script>", "<script>", table, draw))
    assert b"#0072b2" in shown.svg
    assert "<b> " in ElementTree.fromstring(shown.svg).itertext()
    assert "<script>" not in shown._repr_html_()
    explained = replace(result, explanations={"x": shown})
    assert fusion.plot_explanation(explained, "x").axes[0].images[0].get_size() == (480, 1080)
    with pytest.raises(fusion.InputError, match="Choose from x"):
        fusion.plot_explanation(explained, "y")


def test_the_page_stays_small_with_a_quarter_of_a_million_candidates(result, report):
    scores = result.scores.sample(250_000, replace=True, random_state=0).sort_index()
    summary = result.summary | {"candidates": len(scores)}
    page = report(replace(result, scores=scores.reset_index(drop=True), summary=summary))
    assert "the first 300 of 250,000" in page.sections["candidates"]
    assert len(page.tags) < 4000


def test_the_small_charts_draw_the_summary_s_numbers(compare):
    result = compare(selectors=["anova"], keep=[2], costs={"ct": 1, "pet": 3})
    summary = result.summary
    bars = fusion.plot_picked(result).axes[0]
    names = [each.get_text() for each in bars.texts[-2:]]
    assert dict(zip(names, bars.containers[0].datavalues, strict=True)) == summary["picked"]
    shares = fusion.plot_stability(result).axes[0].containers[0].datavalues
    assert list(shares) == [row["share"] for row in summary["selection"]["selected"]]
    for plot, key in (("differences", "differences"), ("budgets", "best_by_budget")):
        ranges, dots = getattr(fusion, f"plot_{plot}")(result).axes[0].collections
        assert list(dots.get_offsets()[:, 0]) == [row["value"] for row in summary[key]]
        assert [line[0, 0] for line in ranges.get_segments()] == [r["low"] for r in summary[key]]
    rows = charts(result)["view_confusions"].table.groupby(["view", "true"])["share"].sum()
    assert rows.tolist() == pytest.approx([1] * 4)
