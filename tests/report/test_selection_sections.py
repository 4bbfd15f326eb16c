from dataclasses import replace

import numpy as np
import pytest

import fusion
from fusion.cli import display
from fusion.report import wording
from fusion.report.drawing.style import labels
from fusion.report.sections import candidates, predictions, selectors


class Forwards(fusion.Selector):
    def rank(self, training):
        return np.arange(training.features.shape[1])


class Backwards(fusion.Selector):
    def rank(self, training):
        return np.arange(training.features.shape[1])[::-1]


@pytest.fixture(scope="module")
def selecting(compare):
    chosen = {"selectors": [Forwards(), Backwards()], "keep": [1, 2], "models": ["ridge", "knn"]}
    return compare(**chosen, classes=None, metrics=["mae", "r2"], search="forward")


def test_each_point_and_cell_is_the_best_of_its_candidates(selecting):
    scores = selecting.scores.query("metric == 'mae'")
    for name, rows in selectors.by_count(selecting).items():
        best = scores[scores["selector"] == name].groupby("keep")["value"].min()
        assert rows["value"].tolist() == best.tolist()
    table = selectors.by_model(selecting)
    best = scores.groupby(["base_model", "selector"])["value"].min()
    assert {pair: table[pair[0]][pair[1]].value for pair in best.index} == best.to_dict()
    assert [table[m][s].shade for m, s in (best.idxmax(), best.idxmin())] == [0, 1]


def test_the_page_and_the_terminal_show_the_selection(selecting, report, tmp_path, capsys):
    page, found = report(selecting), selecting.summary["selection"]
    assert {"selectors", "by-model"} < page.sections.keys()
    assert b"Number of features" in page.figures["by_count"]
    assert f"{found['selected'][0]['feature']} 100%" in page.sections["stability"]
    assert "the leading 6 of 8 searches" in page.sections["paths"]
    assert ", fused by concatenation" in page.sections["leaders"]
    display.show(selecting, tmp_path)
    assert "selection" in capsys.readouterr().out


def test_two_views_are_compared_in_one_line_and_more_with_a_caution(compare, report):
    two, three = compare(), compare(views=["a", "b", "c"])
    gain = wording.interval(two.summary["differences"][0], signed=True)
    sections = report(two).sections
    assert f"{gain} for ct over pet" in sections["technical"]
    assert f"ct over pet {gain}" in sections["differences"]
    assert f"ct {wording.interval(two.summary['alone']['ct'])}" in sections["alone"]
    assert "not corrected" not in sections["differences"]
    assert "not corrected" in report(three).sections["differences"]
    assert "View against view" not in dict(wording.details(three.summary))


@pytest.mark.parametrize(
    ("low", "answer"),
    [
        (0.01, "pet is better: +0.10 (+0.01 to +0.20)"),
        (-0.002, "No clear difference: +0.100 (-0.002 to +0.200)"),
    ],
)
def test_a_view_is_better_only_if_the_interval_excludes_0(selecting, low, answer):
    difference = {"views": ["pet", "ct"], "value": 0.1, "low": low, "high": 0.2}
    found = dict(wording.details(selecting.summary | {"differences": [difference]}))
    assert found["View against view"] == f"{answer} for pet over ct (a gain is a fall in MAE)"


@pytest.mark.parametrize("classes", ["ba", "bca"])
def test_each_view_s_matrix_agrees_with_its_score(compare, report, classes):
    result = compare(
        classes=list(classes),
        count=15 * len(classes),
        models=["knn", "ridge"],
        metrics="balanced_accuracy",
    )
    matrices = predictions.view_confusions(result, candidates.leaders(result)[0])
    assert len(matrices) == 2
    for row, matrix in matrices:
        counts = np.array(list(matrix.values()))
        assert np.mean(counts.diagonal() / counts.sum(axis=1)) == pytest.approx(row["value"])
    assert "For exploring" in report(result).sections["view-confusions"]


def test_failures_are_grouped_by_reason(selecting, report):
    best = selecting.summary["best"]
    failed = [best | {"reason": "rare"}, *[best | {"reason": "<common>"}] * 2000]
    text = report(replace(selecting, summary=selecting.summary | {"failed": failed}))
    assert "and 1,997 more rare" in text.sections["failed"]
    assert "Candidates <common>" in text.sections["failed"]


def test_long_names_stay_whole_or_at_least_apart():
    names = [f"ADC_log-sigma-3-0-mm-3D_gldm_{size}DependenceHighGrayLevel" for size in "SL"]
    assert [each.replace("\n", "") for each in labels(names)] == names
    assert max(len(line) for each in labels(names) for line in each.splitlines()) <= 40
    assert len(set(labels(f"{'a' * 60}{middle}{'z' * 60}" for middle in "bcb"))) == 2
