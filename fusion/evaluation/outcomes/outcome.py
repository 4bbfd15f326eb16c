"""The interface that every kind of outcome implements."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fusion.errors import InputError
from fusion.evaluation.outcomes.within_groups import Scorer, average_over_groups
from fusion.interfaces import Floats, Integers, Mask, Metric, Model, Selector, Task
from fusion.registry import defaults

if TYPE_CHECKING:
    from fusion.evaluation.data.dataset import Dataset
    from fusion.evaluation.inference.calibration import Calibration

LinkFamily = Literal["logistic", "ordinal", "linear", "cox"]
SMALLEST_FOLD = 3
"""The fewest subjects that a fold holds out where there are no classes."""


class Labels(NamedTuple):
    """A column of labels as numbers, with the outcome that says what they mean."""

    outcome: Outcome
    truth: Floats


@dataclass(frozen=True)
class Outcome(ABC):
    """A kind of label, and everything that the core does differently for it.

    An outcome holds no rows. Its methods take two kinds of array. The *truth* is (rows, columns),
    and is what metrics score against. *Predictions* are (..., rows, outputs), and estimate
    `fit_targets` of the truth. The two layouts may differ: a time and an event can be predicted
    by one risk. The defaults here suit any outcome that has one output and no classes.

    Attributes
    ----------
    task : str
        Its name in a study file, in `summary.json` and in the `tasks` of an entry.
    has_probabilities : bool
        Whether its scores are calibrated into the probabilities of classes.
    has_threshold : bool
        Whether its scores become calls, or risk groups, by a rule that the training subjects fit.
    is_time_to_event : bool
        Whether its truth is a duration and an event. It then has a `horizon`.
    has_swappable_labels : bool
        Whether exchanging two labels throughout the cohort leaves every score as it was.
    estimator_type : {"regressor", "classifier"}
        What a saved predictor is to scikit-learn.
    figures : tuple of str
        The figures of held-out predictions that suit it, by their names in the report.
    classes : tuple of str
        The names of its classes, if it has any. Of two classes, the positive one is last.
    ordered : bool
        Whether the classes are stages, from first to last.
    """

    task: ClassVar[Task]
    has_probabilities: ClassVar[bool] = False
    has_threshold: ClassVar[bool] = False
    is_time_to_event: ClassVar[bool] = False
    has_swappable_labels: ClassVar[bool] = False
    estimator_type: ClassVar[Literal["regressor", "classifier"]] = "regressor"
    figures: ClassVar[tuple[str, ...]] = ()
    classes: tuple[str, ...] = ()
    ordered: bool = False

    # Reading and storing

    @classmethod
    @abstractmethod
    def read(
        cls, texts: Sequence[str], positive: str | None, order: Sequence[str] | None
    ) -> Labels:
        """Turn each row's label into its truth, or raise an `InputError` that names the remedy."""

    @classmethod
    def restore(cls, classes: tuple[str, ...], ordered: bool) -> Outcome:
        """Rebuild the outcome that a summary or a saved predictor describes."""
        return cls(classes, ordered)

    def for_cohort(self, data: Dataset, horizon: float | None, header: str) -> Outcome:
        """Return the outcome with its `settings` chosen for a cohort, or refuse that cohort.

        `data` is at the level of subjects, and `header` names its durations, if it has any.
        """
        if horizon is not None:
            raise InputError("A horizon is for a time to an event. Leave it out.")
        return self

    def settings(self) -> dict[str, Any]:
        """Return the further fields that a summary and a saved predictor store."""
        return {}

    def count_events(self, membership: Mask) -> dict[str, int]:
        """Return the summary's `events`, for an outcome that has any."""
        return {}

    @property
    def horizon(self) -> float | None:
        """The time at which survival is reported. Only a time to an event has one."""
        return None

    @property
    def positive(self) -> str | None:
        """The class that a single score detects. Only a binary outcome has one."""
        return None

    @property
    def order(self) -> list[str] | None:
        """The classes from first to last, if they are stages."""
        return list(self.classes) if self.ordered else None

    # Fitting

    @property
    def outputs(self) -> tuple[str, ...]:
        """The name of each column of a prediction."""
        return ("value",)

    @property
    def fit_task(self) -> Task:
        """The task that models, selectors and strategies are given with `fit_targets`."""
        return self.task

    def fit_targets(self, truth: Floats) -> Floats:
        """Return what models are fitted to, as (rows, outputs), from these rows' truth alone."""
        return truth

    def null_prediction(self, targets: Floats) -> Floats:
        """Return the prediction for a row without features, from the training `fit_targets`."""
        return np.asarray(targets.sum(axis=0) / len(targets))

    def permutation_scores(self, truth: Floats) -> Labels:
        """Return the numbers that a permutation test shuffles, and the outcome that they form.

        The `fit_targets` of that outcome must leave them unchanged. A linear smoother then
        predicts every shuffle with one matrix product.
        """
        return Labels(self, truth)

    def working_targets(self, truth: Floats, columns: Floats, penalties: Floats) -> Floats | None:
        """Return targets whose ridge regression on `columns` leaves the outcome's own residuals.

        The columns have length 1. It is None where the `permutation_scores` serve as they are.
        """
        return None

    def round_ties(self, predicted: Floats) -> Floats:
        """Round predictions so that those that are equal in exact arithmetic are equal here."""
        return predicted

    def default_models(self) -> Sequence[str]:
        """Return the names of the models that are compared if the user names none."""
        return defaults("models")

    def default_metrics(self) -> Sequence[str]:
        """Return the names of the metrics that every run reports. The first picks candidates."""
        return defaults(self.task)

    def check_entry(self, name: str, entry: Model | Metric | Selector) -> list[str]:
        """Return the reasons, if any, why this entry cannot be used for the outcome."""
        if self.task in entry.tasks or (entry.kind != Metric.kind and self.fit_task in entry.tasks):
            return []
        return [f"The {entry.kind} '{name}' is not for {self.task} labels. Choose another."]

    def can_be_ranked(self, truth: Floats) -> bool:
        """Return whether the labels of these units put any two of them in an order."""
        return bool(np.ptp(truth, axis=0).any())

    def score_within(
        self, score: Scorer, truth: Floats, predicted: Floats, groups: Integers
    ) -> Floats:
        """Score each candidate by comparing only units of the same site or acquisition group."""
        return average_over_groups(score, truth, predicted, groups)

    # Splitting

    def membership(self, truth: Floats, subject: Integers) -> Mask:
        """Return whether each subject has a row of each class, as (subjects, classes).

        An outcome without classes may still have a kind of subject whose number limits the folds.
        """
        return np.zeros((subject.max(initial=-1) + 1, 0), bool)

    def positions(self, truth: Floats, subject: Integers) -> Floats:
        """Return a number for each subject, which is close for subjects with similar labels."""
        return np.bincount(subject, truth[:, 0]) / np.bincount(subject)

    def strata(self, positions: Floats, folds: int) -> Floats:
        """Group the subjects at these `positions`. Each group is spread evenly over the folds."""
        return (np.argsort(np.argsort(positions, kind="stable")) // folds).astype(float)

    def most_folds(self, membership: Mask) -> int:
        """Return how many folds the subjects with this `membership` can fill."""
        return len(membership) // SMALLEST_FOLD

    def can_nest(self, membership: Mask) -> bool:
        """Return whether the training subjects of every fold can be split again."""
        return True

    # Predictions

    def label_column(self, truth: Floats) -> NDArray[Any]:
        """Return each row's label as a table of predictions shows it."""
        return truth[:, 0]

    def label_columns(self, truth: Floats) -> dict[str, NDArray[Any]]:
        """Return the columns that show the truth beside predictions, starting with "label"."""
        return {"label": self.label_column(truth)}

    def fit_rules(self, truth: Floats, centred: Floats, weight: Floats) -> Floats:
        """Fit a rule to each candidate's (candidates, units, outputs) scores less their prior.

        Only an outcome that `has_threshold` has rules. The `weight` of a subject's units sums to 1.
        """
        raise NotImplementedError

    def apply_rules(self, centred: Floats, rules: Floats, metric: Metric) -> Floats:
        """Turn each candidate's scores less their prior into what a metric of calls takes."""
        raise NotImplementedError

    def label_numbers(self, truth: Floats) -> Floats:
        """Return one number for each row, against which single features are tested."""
        return self.fit_targets(truth)[:, 0]

    def calls(self, predicted: Floats, prior: Floats, rule: Floats | None) -> dict[str, Any]:
        """Return the columns that show held-out predictions, starting with "prediction".

        An outcome that `has_threshold` needs the training `prior`, and a `rule` of calling.
        """
        return {"prediction": predicted[:, 0]}

    def calibrated_calls(
        self, predicted: Floats, prior: Floats, calibration: Calibration | None
    ) -> dict[str, Any]:
        """Return the columns that a saved predictor gives for new samples."""
        return self.calls(predicted, prior, None)

    def at_times(self, times: Any, calibration: Calibration | None) -> Outcome:
        """Return the outcome whose `calibrated_calls` give survival at the `times` of a user."""
        if times is not None:
            raise InputError("Times are for a predictor of a time to an event. Leave them out.")
        return self

    def columns_of(self, y: Any) -> dict[str, Any]:
        """Return scikit-learn's `y` as the columns of a table's rows."""
        return {"label": y}

    def score_calls(self, labels: NDArray[Any], called: NDArray[Any], training: Floats) -> float:
        """Return a saved predictor's `score` in scikit-learn. By default it is R².

        A call that was withheld is missing, and counts as the mean of the `training` targets.
        """
        from sklearn.metrics import r2_score

        return float(r2_score(labels, np.where(np.isnan(called), training.mean(), called)))

    def output_columns(self, title: str) -> list[str]:
        """Name one column for each output: "score" alone, or "score_early", "score_late"."""
        return [f"{title}_{name}" for name in self.outputs] if len(self.outputs) > 1 else [title]

    def by_output(self, title: str, values: Floats) -> dict[str, Any]:
        """Return `values`, which are (rows, outputs), under the names of `output_columns`."""
        return dict(zip(self.output_columns(title), values.T, strict=True))

    def glm_terms(self, truth: Floats, predicted: Floats) -> tuple[LinkFamily, Floats, Floats]:
        """Return the family, response and score of a model that adjusts for covariates."""
        return "linear", self.fit_targets(truth), predicted / (predicted.std() or 1)

    # Wording

    @abstractmethod
    def describe(self, counts: Mapping[str, int] | None = None) -> str:
        """Name the outcome in a phrase. `counts` gives the subjects in each class."""

    def describe_for_methods(self, counts: Mapping[str, int]) -> str:
        """Complete the sentence of a paper's methods that begins with "The outcome"."""
        return f"was {self.describe()}"

    def explain_most_folds(self, membership: Mask, subjects: int) -> str:
        """Say in a clause what limits the number of folds, in a cohort of so many `subjects`."""
        return f"there are {subjects} subjects"

    def explain_unranked(self, where: str) -> str:
        """Say what becomes of held-out subjects who cannot be ranked."""
        return (
            f"There is only one label in {where}. A metric that compares labels leaves those "
            "subjects out; accuracy or MAE does not."
        )

    def explain_too_few(self, membership: Mask, where: str = "") -> str:
        """Say why these subjects cannot fill two folds. `where` says which subjects counted."""
        return f"{self.describe().capitalize()} needs at least six subjects."


def class_numbers(targets: Floats) -> Integers:
    """Return the number of the class that each target states."""
    called = targets.argmax(axis=-1) if targets.shape[-1] > 1 else targets[..., 0] > 0.5
    return np.asarray(called, np.int64)
