"""The outcomes whose labels are classes: two, several, or several in order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fusion.cohort.manifest.classes import class_names
from fusion.errors import listed
from fusion.evaluation.outcomes.call_rule import call_classes, cut_of, fit_rules, margins
from fusion.evaluation.outcomes.class_order import order_classes
from fusion.evaluation.outcomes.outcome import Labels, LinkFamily, Outcome, class_numbers
from fusion.interfaces import Floats, Integers, Mask, Metric, Model, Selector
from fusion.registry import defaults

if TYPE_CHECKING:
    from fusion.evaluation.inference.calibration import Calibration


class Classes(Outcome):
    """What all outcomes with classes share. The truth is 1 in the column of the row's class."""

    has_probabilities = True
    has_threshold = True
    has_swappable_labels = True
    estimator_type = "classifier"
    figures: ClassVar[tuple[str, ...]] = ("roc", "confusion", "calibration")

    @classmethod
    def read(
        cls, texts: Sequence[str], positive: str | None, order: Sequence[str] | None
    ) -> Labels:
        """Read two classes as a binary outcome, whichever task was asked for."""
        names = class_names(texts)
        classes = order_classes(set(names), positive, order, only_two=cls is Binary)
        outcome = cls.restore(classes, order is not None)
        position = {name: number for number, name in enumerate(classes)}
        one_hot = np.eye(len(classes))[[position[name] for name in names]]
        return Labels(outcome, one_hot[:, -len(outcome.outputs) :].copy())

    @classmethod
    def restore(cls, classes: tuple[str, ...], ordered: bool) -> Outcome:
        if len(classes) == 2:
            return Binary(classes, ordered)
        return (Ordinal if ordered else Multiclass)(classes, ordered)

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.classes

    def round_ties(self, predicted: Floats) -> Floats:
        return predicted.round(12)

    def check_entry(self, name: str, entry: Model | Metric | Selector) -> list[str]:
        problems = super().check_entry(name, entry)
        if isinstance(entry, Model | Metric) and entry.needs_order and not self.ordered:
            problems.append(
                f"The {entry.kind} '{name}' needs ordered classes. List them from first to last "
                "with order, or --order, or choose another."
            )
        return problems

    def membership(self, truth: Floats, subject: Integers) -> Mask:
        holds = np.zeros((subject.max(initial=-1) + 1, len(self.classes)), bool)
        holds[subject, class_numbers(truth)] = True
        return holds

    def positions(self, truth: Floats, subject: Integers) -> Floats:
        holds = self.membership(truth, subject)
        # Subjects with both of two classes lie between those with one, so each class is one run.
        position = holds @ np.arange(len(self.classes)) / holds.sum(axis=1)
        return np.asarray(position + 1e-6 * holds.sum(axis=1))

    def strata(self, positions: Floats, folds: int) -> Floats:
        return positions

    def most_folds(self, membership: Mask) -> int:
        return int(membership.sum(axis=0).min())

    def can_nest(self, membership: Mask) -> bool:
        return self.most_folds(membership) >= 3

    def label_column(self, truth: Floats) -> NDArray[Any]:
        return np.array(self.classes)[class_numbers(truth)]

    def label_numbers(self, truth: Floats) -> Floats:
        return class_numbers(truth).astype(float)

    def fit_rules(self, truth: Floats, centred: Floats, weight: Floats) -> Floats:
        return fit_rules(truth, centred, weight)

    def apply_rules(self, centred: Floats, rules: Floats, metric: Metric) -> Floats:
        return call_classes(margins(centred, rules))

    def score_calls(self, labels: NDArray[Any], called: NDArray[Any], training: Floats) -> float:
        """Return the accuracy. A call that was withheld counts as a mistake."""
        return float(np.mean(labels.astype(object) == called.astype(object)))

    def calls(self, predicted: Floats, prior: Floats, rule: Floats | None) -> dict[str, Any]:
        assert rule is not None
        called = self.label_column(call_classes(margins(predicted - prior, rule)))
        columns = {"prediction": called, **self.by_output("score", predicted)}
        if (cut := cut_of(rule)) is not None:
            columns["cut"] = np.full(len(predicted), prior[0] + cut)
        return columns

    def calibrated_calls(
        self, predicted: Floats, prior: Floats, calibration: Calibration | None
    ) -> dict[str, Any]:
        assert calibration
        shares = calibration.probabilities(predicted - prior)
        if calibration.rule is None:
            called = np.array(self.classes)[calibration.calls_as_in_0_2_0(shares)]
            scores = self.by_output("score", predicted)
        else:
            scores = self.calls(predicted, prior, np.array(calibration.rule))
            called = scores.pop("prediction")
        columns = self.by_output("probability", shares[:, -len(self.outputs) :])
        threshold = {} if calibration.threshold is None else {"threshold": calibration.threshold}
        return {"prediction": called} | columns | threshold | scores

    def describe(self, counts: Mapping[str, int] | None = None) -> str:
        return describe_counts(counts) if counts else f"classes {listed(self.classes, 6)}"

    def describe_for_methods(self, counts: Mapping[str, int]) -> str:
        *others, last = (
            f"{name} ({n:,} {'subject' if n == 1 else 'subjects'})" for name, n in counts.items()
        )
        kind = "ordered classes" if self.ordered else "classes"
        return f"had the {kind} {', '.join(others)} and {last}"

    def explain_most_folds(self, membership: Mask, subjects: int) -> str:
        return f"the smallest class has {self.most_folds(membership)} subjects"

    def explain_too_few(self, membership: Mask, where: str = "") -> str:
        rare = np.array(self.classes)[membership.sum(axis=0) < 2]
        return (
            f"Each class needs at least two subjects{where}, and these have fewer: {listed(rare)}. "
            "Add subjects, check the label and subject columns, or set the task to regression if "
            "the label is a quantity. To set one value against all others, pass --versus-rest."
        )


class Binary(Classes):
    """Two classes. There is one output, which is 1 for the positive class."""

    task = "binary"
    figures = (*Classes.figures, "decision")

    @property
    def positive(self) -> str:
        return self.classes[1]

    @property
    def outputs(self) -> tuple[str, ...]:
        return (self.positive,)

    def glm_terms(self, truth: Floats, predicted: Floats) -> tuple[LinkFamily, Floats, Floats]:
        return "logistic", np.hstack([1 - truth, truth]), np.hstack([0 * predicted, predicted])

    def describe(self, counts: Mapping[str, int] | None = None) -> str:
        return f"{super().describe(counts)} (the class to detect)"

    def describe_for_methods(self, counts: Mapping[str, int]) -> str:
        return f"{super().describe_for_methods(counts)}; {self.positive} was the positive class"


class Multiclass(Classes):
    """Three or more classes in no order, with one output for each."""

    task = "multiclass"

    def glm_terms(self, truth: Floats, predicted: Floats) -> tuple[LinkFamily, Floats, Floats]:
        present = truth.any(axis=0)
        return "logistic", truth[:, present], predicted[:, present]


class Ordinal(Multiclass):
    """Three or more stages, with one output for each, from first to last."""

    def default_models(self) -> Sequence[str]:
        return defaults("ordered_models")

    def default_metrics(self) -> Sequence[str]:
        return defaults("ordered")

    def glm_terms(self, truth: Floats, predicted: Floats) -> tuple[LinkFamily, Floats, Floats]:
        expected_stage = predicted @ np.arange(len(self.classes))[:, None]
        return "ordinal", truth[:, truth.any(axis=0)], expected_stage

    def describe(self, counts: Mapping[str, int] | None = None) -> str:
        return f"{super().describe(counts)}, in that order"


def describe_counts(counts: Mapping[str, int]) -> str:
    """List the size of each class, as in "12 control, 9 labelled 2"."""
    named = {name if name[:1].isalpha() else f"labelled {name}": n for name, n in counts.items()}
    return listed((f"{count} {name}" for name, count in named.items()), 6)
