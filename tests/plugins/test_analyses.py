"""Analyses from other packages: choosing them, what they may do, and what is stored of them."""

import json
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fusion
from fusion import Exhibit, Findings, ReportSection
from fusion.results import folder as run_folder
from fusion.storage import read_arrays, write_arrays
from fusion.testing import check
from tests.report.conftest import Page

PACKAGE = '''\
import fusion


class Sizes(fusion.Analysis):
    """Count the subjects of each class."""

    unit: str = "subjects"

    def analyse(self, run):
        rows = run.table.coords.to_dataset()[["subject", "label"]].to_dataframe()
        counts = rows.groupby("label")["subject"].nunique().rename(self.unit)
        section = fusion.ReportSection("sizes", "Class sizes", chapter="Cohort")
        section = section.text(f"There are **{counts.sum()}** <{self.unit}>.")
        return fusion.Findings(counts.to_dict(), sections=[section.table(counts.to_frame(), 1)])


@fusion.hookimpl
def fusion_entries():
    return [fusion.Listing("analysis", "sizes", "class_sizes:Sizes")]
'''
LABELS = np.arange(18) % 2
VIEWS = dict(
    zip("abc", np.random.default_rng(0).normal(size=(3, 18, 2)) + LABELS[:, None], strict=True)
)
QUICK = {"models": ["ridge"], "folds": 3, "repeats": 1, "permutations": 0, "jobs": 1}


def compare(labels=LABELS, **settings):
    return fusion.compare(VIEWS, labels, subject_per_row=True, **QUICK | settings)


def analysis_of(function):
    class Own(fusion.Analysis):
        def analyse(self, run):
            return function(run)

    return Own()


def view_of(**settings):
    views = []
    compare(analyses=[analysis_of(lambda run: views.append(run) or Findings())], **settings)
    return views[0]


@pytest.fixture(scope="module")
def plain():
    return compare()


def test_a_package_of_one_short_file_adds_a_section(cli, cohort, tmp_path):
    assert len(PACKAGE.splitlines()) < 40
    about = (site := tmp_path / "site") / "class_sizes-1.0.dist-info"
    about.mkdir(parents=True)
    (site / "class_sizes.py").write_text(PACKAGE)
    (about / "METADATA").write_text("Name: class-sizes\nVersion: 1.0\n")
    (about / "entry_points.txt").write_text("[fusion]\nsizes = class_sizes\n")
    line = "compare manifest.csv --label label --subject subject --extractor base_texture"
    cli(f"{line} --repeats 1 --permutations 0 --analysis sizes:unit=mice --out run", site=site)
    run = tmp_path / "run"
    expected = "Class sizes There are 12 <mice>. label mice 0 6 1 6"
    assert Page(run).sections["sizes"].startswith(expected)
    assert ">Cohort</a>" in (report := (run / "report.html").read_text(encoding="utf-8"))
    summary = json.loads((run / "summary.json").read_text())
    assert summary["analyses"] == {"sizes": {"0": 6, "1": 6}}

    cli("run run/study.toml --out again", site=site)
    assert Page(tmp_path / "again").sections["sizes"].startswith(expected)

    (run / "report.html").unlink()  # In this process, the package is not installed.
    assert fusion.redraw(run).read_text(encoding="utf-8") == report
    assert len(fusion.predict(run, tmp_path / "manifest.csv")) == 12


def test_one_analysis_can_be_added_or_left_out(plain):
    assert not plain.explanations
    assert list(compare(analyses="greedy_paths").explanations) == ["greedy_paths"]
    slow = ["impurity", "permutation", "shap", "group_tests"]
    assert list(compare(explain=True, skipped_analyses=slow).explanations) == ["greedy_paths"]
    stump = compare(analyses=[{"use": "impurity", "model": "tree"}])
    assert "From tree," in stump.explanations["impurity_by_feature"].caption


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"analyses": "shapp"}, "no analysis 'shapp'.*shap"),
        ({"skipped_analyses": "shapp"}, "no analysis 'shapp'.*shap"),
        ({"analyses": {"use": "impurity", "modle": "rf"}}, "modle.*model"),
    ],
)
def test_a_mistake_is_refused_before_any_fit(settings, message):
    stages = []
    with pytest.raises(fusion.InputError, match=message):
        compare(**settings, progress=lambda stage, *_: stages.append(stage))
    assert not stages


FAULTS = {
    "raises": lambda run: 1 / 0,
    "exits": lambda run: sys.exit(3),
    "returns nothing": lambda run: None,
    "no JSON": lambda run: Findings({"table": pd.DataFrame()}),
    "no title": lambda run: Findings({"kept": 1}, sections=[ReportSection("name", None)]),
    "writes features": lambda run: run.table.values.fill(0),
    "writes labels": lambda run: run.table["label"].values.fill("0"),
    "writes rows": lambda run: run.data.sets["default"].values.fill(0),
    "writes splits": lambda run: run.splits[0].train.fill(True),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failure_leaves_a_note_and_the_same_run(fault, plain):
    result = compare(analyses=[analysis_of(FAULTS[fault])])
    assert result.summary["notes"][-1].startswith("The analysis 'Own' failed")
    assert {**result.summary, "notes": result.summary["notes"][:-1]} == plain.summary
    assert result.features.identical(plain.features)


def test_nothing_that_an_analysis_does_or_returns_spoils_the_run_folder(plain, tmp_path):
    def meddle(run):
        summary, scores, predictions = run.summary, run.scores, run.predictions
        summary["estimate"]["value"] = scores["value"] = predictions["label"] = 0
        run.table.attrs["notes"] = ["meddled"]
        two_levels = run.scores.groupby("views").agg({"value": ["min", "max"]})
        unknown = ReportSection("odd", "Odd", blocks=({"kind": "bars"},))
        inside = ReportSection("own", "Own").exhibit(Exhibit("misclassified", "Mine", "Inside."))
        return Findings(
            {"estimate": np.float32("nan"), "rows": np.arange(2)},
            [Exhibit("levels", "Levels", "", two_levels)],
            [unknown, inside.bars({"none": np.nan})],
        )

    compare(analyses=[analysis_of(meddle)]).save(tmp_path / "run")
    result, page = fusion.load(tmp_path / "run"), Page(tmp_path / "run")
    assert result.summary.pop("analyses") == {"Own": {"estimate": None, "rows": [0, 1]}}
    assert result.summary == plain.summary
    assert result.scores["value"].equals(plain.scores["value"])
    assert result.predictions["label"].tolist() == plain.predictions["label"].tolist()
    assert list(result.explanations["levels"].table) == ["value min", "value max"]
    assert "could not be shown" in page.sections["odd"]
    assert page.sections["own"].startswith("Own Mine Inside. none n/a")
    assert "explain-misclassified" not in page.sections
    assert result.study.compare.analyses is None


def test_new_candidates_are_scored_on_the_runs_splits_as_scikit_learn_would():
    target = VIEWS["a"][:, 0] + np.linspace(0, 1, 18)
    weak = {"use": "ridge", "penalty": 1e-9}
    run = view_of(labels=target, models=[weak], metrics=["mae"], search="together")
    before, data = run.ranking, run.data
    x, y = data.sets["default"].values[:, [0, 1, 4, 5]], data.targets[:, 0]
    model, errors = make_pipeline(StandardScaler(), Ridge(1e-9)), []
    for split in run.splits:
        predicted = model.fit(x[split.train], y[split.train]).predict(x[split.test])
        errors.append(np.abs(predicted - y[split.test]).mean())
    assert run.score([run.candidate(["c", "a"])]) == pytest.approx([np.mean(errors)])
    assert run.ranking == before
    with pytest.raises(fusion.InputError, match="no view 'd'"):
        run.candidate(["d"])


@pytest.mark.parametrize("scheme", ["kfold", "leave-one-subject-out"])
def test_a_model_that_the_run_lacks_scores_as_in_a_run_of_its_own(scheme):
    run = view_of(scheme=scheme, nested=False)
    scores = compare(scheme=scheme, nested=False, models=["knn"]).scores
    asked = [run.candidate(views.split("+"), model="knn") for views in scores["views"]]
    np.testing.assert_allclose(run.score(asked), scores["value"])


def test_a_run_that_stored_no_sections_still_shows_the_built_in_ones(tmp_path):
    compare(selectors=["anova"], keep=[1]).save(new := tmp_path / "new")
    shutil.copytree(new, old := tmp_path / "old")
    header, arrays = read_arrays(old / run_folder.ARCHIVE)
    del header["sections"]
    write_arrays(old / run_folder.ARCHIVE, header, arrays)
    (old / "report.html").unlink()
    fusion.redraw(old)
    assert "stability index" in Page(old).sections["stability"]
    assert Page(old).sections == Page(new).sections


class Faulty(fusion.Analysis):
    fault: str

    def analyse(self, run):
        match self.fault:
            case "random":
                return Findings({"value": np.random.default_rng().random()})
            case "draws":
                return Findings(exhibits=[Exhibit("a", "A", "", draw=lambda figure: 1 / 0)])
            case "stores":
                return Findings({"value": {1, 2}})
        return Findings({"first": run.data.outcome.classes[0]})


@pytest.mark.parametrize(
    ("fault", "rule"),
    [
        ("random", "is deterministic"),
        ("draws", "can be drawn"),
        ("stores", "can be stored"),
        ("classes", "a continuous target"),
    ],
)
def test_the_contract_checks_name_the_broken_rule(fault, rule):
    with pytest.raises(AssertionError, match=rule):
        check(Faulty(fault=fault))
