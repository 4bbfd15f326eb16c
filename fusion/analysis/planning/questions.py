"""The questions that a run asks, each with its chance of being settled in a larger cohort."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import sqrt

import numpy as np
from scipy.special import ndtr

from fusion.analysis.planning.power import Outlook, PilotTest, count_directions
from fusion.evaluation.added_value import LEVEL, AddedValue
from fusion.evaluation.added_value.cohort import prepare
from fusion.evaluation.data.dataset import Dataset
from fusion.interfaces import Floats, Subset

CHANCE, HELPS, NO_GAIN, ADDS = "chance", "helps", "no useful gain", "adds"
REFERENCE = "reference"
GAIN_PER_EFFECT = 0.5
"""A gain in squared error lies this many standard errors above 0 for each one of its test."""
REACH_IN_ERRORS = 2.5
"""The standard deviations of a gain that lie between it and the upper end of its interval."""
NARROWING = 0.85
"""Without a true gain, the upper end of its interval falls with this power of the subjects."""
REACH_FACTOR = 2.5
"""How much too wide a pilot's interval of the gain may be, by chance or for a small cohort."""


@dataclass(frozen=True)
class Question:
    kind: str
    text: str
    settled: bool
    power: Callable[[float, Outlook], float]
    """The chance of settling it, with so many times the pilot's subjects."""
    is_bound: bool = False
    """Whether the pilot shows only how strong the effect is at least."""


@dataclass(frozen=True)
class Directions:
    """How many independent directions a test has to search: in each view, and in all of them."""

    of_view: Floats
    of_all: float

    @classmethod
    def of(cls, data: Dataset) -> "Directions":
        views, contrasts = prepare(data)
        if not contrasts:
            return cls(np.ones(len(views)), 1.0)
        contrast = max(contrasts, key=lambda each: np.square(each.label).mean())
        outputs = np.linalg.matrix_rank(contrast.label, 1e-6)
        columns = [contrast.free(each) for each in views]
        *own, together = (
            outputs * count_directions(each, contrast.freedom)
            for each in (*columns, np.hstack(columns))
        )
        return cls(np.array(own), together)

    def without(self, *views: int) -> float:
        return float(min(np.delete(self.of_view, views).sum(), self.of_all))


def better_than_chance(p_value: float, smallest_p: float, directions: Directions) -> Question:
    test = PilotTest(p_value, directions.of_all, LEVEL, p_value <= smallest_p + 1e-12)
    return Question(CHANCE, "Better than chance", p_value <= LEVEL, test.power, test.is_bound)


def fusion_helps(
    found: AddedValue, directions: Directions, settled: bool, has_room: bool = True
) -> Question:
    """The others must be shown to add to every single view, and the gain must be positive.

    Without `has_room`, a single view scores so near to perfection that no gain could be useful.
    """
    tests = [
        PilotTest(p_value, directions.without(view), LEVEL)
        for view, p_value in enumerate(found.others_add.tolist())
    ]
    weakest = int(found.others_add.argmax())
    if not settled and found.p_value < LEVEL:
        # The gain was not positive, so the pilot counts as one that has just failed.
        tests[weakest] = replace(tests[weakest], p_value=LEVEL)

    def power(growth: float, outlook: Outlook) -> float:
        if not (has_room or settled or outlook == "best"):
            return 0.0
        positive = ndtr(GAIN_PER_EFFECT * sqrt(growth * tests[weakest].effect(outlook)))
        return float(positive * np.prod([each.power(growth, outlook) for each in tests]))

    return Question(HELPS, "Fusion helps", settled, power)


def no_useful_gain(gain: Mapping[str, float], useful: float, settled: bool) -> Question:
    """The gain's interval must end below `useful`. The size is for a true gain of nothing.

    The two models then approach each other as they learn, so the interval narrows faster than
    with the root of the subjects. The rate is a rule of thumb, from simulations.
    """

    def power(growth: float, outlook: Outlook) -> float:
        if gain["low"] >= useful or (outlook == "worst" and not settled):
            return 0.0
        # An open question has a gain that is estimated too high, or an interval that is too wide.
        reach = max(gain["high"] - gain["value"], 1e-12 if settled else useful)
        reach /= growth**NARROWING
        reach *= {"best": 1 / REACH_FACTOR, "likely": 1, "worst": REACH_FACTOR}[outlook]
        return float(ndtr(REACH_IN_ERRORS * (useful / reach - 1)))

    return Question(NO_GAIN, "No useful gain from fusion", settled, power)


def views_add(found: AddedValue, directions: Directions, names: Sequence[str]) -> list[Question]:
    """Return each claim that a view adds to the others, or that the others add to it."""
    views = range(len(names))
    others = _corrected_tests(found.others_add, [directions.without(view) for view in views])
    own = _corrected_tests(found.view_adds, directions.of_view.tolist())
    others_shown, own_shown = (each <= LEVEL for each in found.corrected())

    def claim(text: str, settled: bool, tests: Sequence[PilotTest]) -> Question:
        def power(growth: float, outlook: Outlook) -> float:
            # These tests see the same effect, so they pass or fail together.
            return min(each.power(growth, outlook) for each in tests)

        return Question(ADDS, text, bool(settled), power)

    if len(names) == 2:
        return [
            claim(f"{names[view]} adds to {names[1 - view]}", own_shown[view], [own[view]])
            for view in views
        ]
    return [
        claim(f"{name} adds to the others", own_shown[v], [own[v], *others[:v], *others[v + 1 :]])
        for v, name in enumerate(names)
    ] + [
        claim(f"The others add to {name}", others_shown[view], [others[view]])
        for view, name in enumerate(names)
    ]


def adds_to_reference(text: str, p_value: float, directions: Directions, given: Subset) -> Question:
    """The other views must be shown to add information to the `given` ones."""
    test = PilotTest(p_value, directions.without(*given), LEVEL)
    return Question(REFERENCE, text, p_value <= LEVEL, test.power)


def _corrected_tests(p_values: Floats, freedoms: Sequence[float]) -> list[PilotTest]:
    """Give each test the level that Hochberg's rule sets if the p-values keep their order."""
    return [
        PilotTest(p_value, freedom, LEVEL / int((p_values >= p_value).sum()))
        for p_value, freedom in zip(p_values.tolist(), freedoms, strict=True)
    ]
