"""The outcomes, and that a new one needs no change elsewhere in the core."""

import ast
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

import fusion
from fusion.evaluation.outcomes import OUTCOMES, read_labels, stored_outcome
from fusion.evaluation.outcomes.call_rule import fit_rules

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
