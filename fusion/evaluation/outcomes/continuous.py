"""A continuous outcome, such as a bone's strength."""

from collections.abc import Mapping, Sequence

import numpy as np

from fusion.cohort.manifest.classes import number_of
from fusion.errors import InputError, listed
from fusion.evaluation.outcomes.outcome import Labels, Outcome
from fusion.evaluation.outcomes.within_groups import Scorer, score_deviations
from fusion.interfaces import Floats, Integers


class Continuous(Outcome):
    """One number for each row, which is both the truth and what models are fitted to."""

    task = "regression"
    figures = ("predicted",)

    @classmethod
    def read(
        cls, texts: Sequence[str], positive: str | None, order: Sequence[str] | None
    ) -> Labels:
        if order is not None:
            raise InputError("An order is for classes, but the task is regression. Leave one out.")
        numbers = {text: number_of(text) for text in set(texts)}
        if words := sorted(text for text, number in numbers.items() if number is None):
            raise InputError(
                f"The labels are a continuous target, but some are not numbers: {listed(words)}. "
                "Correct or empty those cells, or set the task to multiclass. If a + marks a "
                "censored time, set it to survival."
            )
        if len(set(numbers.values())) < 2:
            raise InputError("Every label is the same number, so there is nothing to predict.")
        return Labels(cls(), np.array([[numbers[text]] for text in texts], float))

    def score_within(
        self, score: Scorer, truth: Floats, predicted: Floats, groups: Integers
    ) -> Floats:
        return score_deviations(score, truth, predicted, groups)

    def describe(self, counts: Mapping[str, int] | None = None) -> str:
        return "a continuous target"

    def describe_for_methods(self, counts: Mapping[str, int]) -> str:
        return "was continuous"
