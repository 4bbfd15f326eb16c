"""The outcomes, and that a new one needs no change elsewhere in the core."""

import ast
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from scipy.stats import spearmanr

import fusion
from fusion.evaluation.outcomes import OUTCOMES, Labels, Outcome, read_labels, stored_outcome
from fusion.evaluation.outcomes.call_rule import fit_rules
from fusion.evaluation.outcomes.continuous import Continuous
from fusion.prediction.file import read
from fusion.registry import add_registry, remove_registry

CASES = {
    "Binary": (["ill", "healthy"], None),
    "Multiclass": (["b", "c", "a"], None),
    "Ordinal": (["late", "early", "middle"], ["early", "middle", "late"]),
    "Continuous": ([str(1.5 * number) for number in range(30)], None),
}


@pytest.mark.parametrize("kind", CASES)
def test_an_outcome_gives_back_the_labels_that_it_read(kind):
    names, order = CASES[kind]
    texts = np.random.default_rng(0).permutation(names * (30 // len(names))).tolist()
    outcome, truth = read_labels(texts, range(30), order=order)
    assert type(outcome).__name__ == kind
    assert list(map(str, outcome.label_column(truth))) == texts
    targets = outcome.fit_targets(truth)
    prior = outcome.null_prediction(targets)
    (rule,) = fit_rules(targets, targets[None] - prior, np.ones(30)) if outcome.classes else [None]
    assert list(map(str, outcome.calls(targets, prior, rule)["prediction"])) == texts
    assert outcome.fit_targets(truth).shape == (30, len(outcome.outputs))
    stored = {"task": outcome.task, "classes": list(outcome.classes), "ordered": outcome.ordered}
    assert stored_outcome(stored) == outcome


def test_a_study_file_can_name_every_outcome():
    assert set(get_args(fusion.Task)) == set(OUTCOMES)


def test_two_stages_are_a_binary_outcome_that_keeps_its_order():
    outcome, truth = read_labels(["healthy", "ill"], range(2), order=["ill", "healthy"])
    assert (outcome.task, outcome.positive, outcome.order) == (
        "binary",
        "healthy",
        ["ill", "healthy"],
    )
    assert truth.tolist() == [[1], [0]]


def comparisons_with_a_task(source):
    """Return the lines that compare something with the name of a task, or match on one."""
    return [
        node.lineno
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Compare | ast.MatchValue)
        if any(isinstance(part, ast.Constant) and part.value in OUTCOMES for part in ast.walk(node))
    ]


def test_only_the_outcomes_compare_the_name_of_a_task():
    assert comparisons_with_a_task('a == "binary"\nb == "c"\nd in ("e", "regression")') == [1, 3]
    core = Path(fusion.__file__).parent
    # The wrapper of a user's estimator is a model, and every model is told its task by name.
    allowed = core / "evaluation" / "outcomes", core / "interfaces" / "sklearn_model.py"
    found = [
        f"{file.relative_to(core)}:{line}"
        for file in core.rglob("*.py")
        if not any(map(file.is_relative_to, allowed))
        for line in comparisons_with_a_task(file.read_text(encoding="utf-8"))
    ]
    found += [f.name for f in core.rglob("*.html") if ".task" in f.read_text(encoding="utf-8")]
    assert not found, "Ask the outcome here, and give it a new member if it has none that fits."


class Survival(Outcome):
    """A time to an event, written "12" or, if it is censored, "12+". It is predicted by a risk."""

    task = "survival"
    fit_task = "regression"
    outputs = ("risk",)

    @classmethod
    def read(cls, texts, positive, order):
        return Labels(cls(), np.array([[float(t.rstrip("+")), t[-1] != "+"] for t in texts]))

    def fit_targets(self, truth):
        """Return the martingale residuals under the Nelson-Aalen estimate."""
        time, event = truth.T
        reached = time[:, None] >= time
        return (event - reached @ (event / reached.sum(axis=0)))[:, None]

    def permutation_scores(self, truth):
        return Labels(Continuous(), self.fit_targets(truth))

    def positions(self, truth, subject):
        return np.bincount(subject, truth[:, 1]) / np.bincount(subject)

    def default_metrics(self):
        return ["harrells_c"]

    def describe(self, counts=None):
        return "a time to an event"


class HarrellsC(fusion.Metric):
    tasks = ("survival",)
    limits = (0, 1)
    relative = True

    def score(self, truth, predicted):
        time, event = truth.T
        first, later = np.nonzero((time[:, None] < time) & (event[:, None] == 1))
        return (np.sign(predicted[:, first, 0] - predicted[:, later, 0]).mean(axis=1) + 1) / 2


def simulated_survival(effect, subjects=80):
    rng = np.random.default_rng(0)
    views = {name: rng.normal(size=(subjects, 3)) for name in ("risky", "noise")}
    risk = views["risky"][:, 0]
    death, end = rng.exponential(np.exp(-effect * risk)), rng.exponential(2, subjects)
    labels = [f"{d:.6f}" if d < e else f"{e:.6f}+" for d, e in zip(death, end, strict=True)]
    return views, labels, risk


@pytest.fixture
def compare_survival(monkeypatch, tmp_path):
    monkeypatch.setitem(OUTCOMES, "survival", Survival)
    registry = (tmp_path / "registry.toml").resolve()
    registry.write_text(f'[metric.harrells_c]\nobject = "{__name__}:HarrellsC"')
    add_registry(registry)

    def compare(views, labels, **more):
        settings = {"repeats": 2, "permutations": 199, "jobs": 1} | more
        subjects = range(len(labels))
        return fusion.compare(views, labels=labels, subjects=subjects, task="survival", **settings)

    yield compare
    remove_registry(registry)


def test_survival_is_one_class_and_one_line_of_the_table(compare_survival, tmp_path):
    views, labels, risk = simulated_survival(effect=1.5)
    result = compare_survival(views, labels)
    summary = result.summary
    (ideal,) = HarrellsC().score(Survival.read(labels, None, None).truth, risk[None, :, None])
    assert summary["task"] == "survival"
    assert "risky" in summary["best"]["views"]
    assert summary["estimate"]["value"] == pytest.approx(ideal, abs=0.06)
    assert summary["p_value"] == 1 / 200
    assert not summary["permutation"]["refitted"]
    assert result.held_out["target"].values.tolist() == ["risk"]
    held_out = result.predictions.query("method == 'estimate'")
    assert spearmanr(held_out["prediction"], risk[held_out["subject"].astype(int)])[0] > 0.7

    result.save(tmp_path / "run")
    assert "a time to an event" in (tmp_path / "run" / "report.html").read_text()
    assert read(tmp_path / "run").data.outcome == Survival()
    fresh = dict(zip(views, np.random.default_rng(1).normal(size=(2, 30, 3)), strict=True))
    predicted = result.predictor().predict(fresh)
    assert spearmanr(predicted, fresh["risky"][:, 0])[0] > 0.8


@pytest.mark.parametrize(
    "options",
    [
        {"strategies": ["stacking", "late", "greedy", "kernel"]},
        {"models": ["tree"], "selectors": ["anova"], "keep": [2], "refit_permutations": True},
        {"scheme": "leave-one-site-out", "sites": ["a", "b"] * 40, "harmonise": True},
        {"covariates": {"age": np.arange(80.0), "sex": ["f", "m"] * 40}},
    ],
    ids=lambda options: next(iter(options)),
)
def test_survival_goes_with_the_other_options(compare_survival, options):
    views, labels, _ = simulated_survival(effect=1.5)
    summary = compare_survival(views, labels, repeats=1, permutations=19, **options).summary
    assert not summary["failed"]
    assert summary["estimate"]["value"] > 0.65
    assert summary["p_value"] == 1 / 20


def test_single_features_are_tested_against_survival_with_its_censoring():
    outcome, truth = Survival.read(["5", "5+", "9"], None, None)
    died, censored, _ = outcome.label_numbers(truth)
    assert died - censored == pytest.approx(1)


def test_survival_without_a_signal_claims_nothing(compare_survival):
    summary = compare_survival(*simulated_survival(effect=0)[:2]).summary
    assert summary["estimate"]["low"] < 0.5 < summary["estimate"]["high"]
    assert summary["p_value"] > 0.05


def test_survival_refuses_a_metric_of_another_outcome(compare_survival):
    with pytest.raises(fusion.InputError, match="'r2' is not for survival labels"):
        compare_survival(*simulated_survival(effect=0)[:2], metrics=["r2"])
