"""Makes the choice of candidate part of what is tested."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import ceil

import numpy as np

from fusion.evaluation import splits
from fusion.evaluation.inference.calibration import Calibration, Scored, calibrate
from fusion.evaluation.inference.scoring import HeldOut, rules_from
from fusion.evaluation.search.candidates import Candidate, SearchSpace, SplitPredictions, predict
from fusion.evaluation.search.reference import best_of_sides, search_sides
from fusion.evaluation.search.scoreboard import Scoreboard
from fusion.interfaces import Floats, Subset
from fusion.tasks import Runner

ESTIMATE, BLEND, SINGLE, FUSED, FIRST_VIEW = range(5)
"""Places among a nested split's predictions. From `FIRST_VIEW` on, each view's best by itself."""
REFERENCE, OTHERS, BOTH = range(-3, 0)
"""The last places, in a run that names a reference."""


@dataclass(frozen=True)
class InnerChoice:
    """What one split's training subjects chose."""

    best: Candidate
    quarter: tuple[Candidate, ...]
    """The best quarter of the candidates, whose mean is the blend."""
    single: Candidate
    fused: Candidate
    """The best of several views; the single view if there is only one."""
    alone: tuple[Candidate, ...]
    """The best of each view by itself."""
    rules: Floats | None = field(default=None, compare=False)
    """The rule for calling classes, for each of `ways`."""
    every_rule: Floats | None = field(default=None, compare=False)
    """The same for every candidate, in the order of the scoreboard."""
    sides: tuple[Candidate, ...] = ()
    """With a reference, the best of it alone, of the other views, and of both."""
    calibrations: Floats | None = field(default=None, compare=False)
    """The slope and then the intercepts of the calibration of each of `sides`."""

    @classmethod
    def of(cls, scoreboard: Scoreboard) -> "InnerChoice":
        ranking = scoreboard.ranking()
        single = next(each for each in ranking if len(each.views) == 1)
        fused = next((each for each in ranking if len(each.views) > 1), single)
        alone = {each.views: each for each in reversed(ranking) if len(each.views) == 1}
        quarter = ranking[: max(1, ceil((len(ranking) - len(scoreboard.failed)) / 4))]
        by_view = tuple(map(alone.__getitem__, sorted(alone)))
        picks = cls(ranking[0], tuple(quarter), single, fused, by_view)
        data, held = scoreboard.search_space.data, scoreboard.held
        if not data.outcome.has_threshold:
            return picks
        every_rule, blended = rules_from(data, held), [scoreboard.place[each] for each in quarter]
        rules = every_rule[[scoreboard.place[each] for each in picks.ways]]
        blends = [HeldOut(h.units, h.prior, h.predicted[blended].mean(axis=0)[None]) for h in held]
        rules[BLEND] = rules_from(data, blends)[0]
        return replace(picks, rules=rules, every_rule=every_rule)

    @classmethod
    def with_sides(cls, scoreboard: Scoreboard) -> "InnerChoice":
        """Return the choice, and beside it the picks that a reference asks for."""
        picks, space = cls.of(scoreboard), scoreboard.search_space
        if not space.reference:
            return picks
        wider, data = search_sides(scoreboard), space.data
        picks = replace(picks, sides=best_of_sides(wider.ranking(), space.reference))
        places = [wider.place[each] for each in picks.sides]
        held = [HeldOut(h.units, h.prior, h.predicted[places]) for h in wider.held]
        if picks.rules is not None:
            picks = replace(picks, rules=np.concatenate([picks.rules, rules_from(data, held)]))
        if data.outcome.has_probabilities:
            fits = (calibrate(Scored.of(data, held, [side])) for side in range(len(places)))
            picks = replace(picks, calibrations=np.array([[f.slope, *f.intercepts] for f in fits]))
        return picks

    @property
    def ways(self) -> list[Candidate]:
        """The candidate at each place of a nested split. The best stands in for the blend."""
        return [self.best, self.best, self.single, self.fused, *self.alone, *self.sides]

    @property
    def candidates(self) -> list[Candidate]:
        """The candidates to fit, with the most views last, since a fold keeps its last choice."""
        wanted = dict.fromkeys([*self.quarter, *self.ways])
        return sorted(wanted, key=lambda candidate: len(candidate.views))


@dataclass(frozen=True)
class NestedPredictions(HeldOut):
    """One split's predictions, by the best candidate, the blend and the other inner choices."""

    best: Candidate
    views: Subset
    """The views that `best` used."""
    calibrations: Floats | None = None
    """With a reference, the slope and then the intercepts that calibrate each side."""

    def probabilities(self, place: int) -> Floats:
        """Return the (units, outputs) probabilities of `REFERENCE`, `OTHERS` or `BOTH`."""
        assert self.calibrations is not None
        slope, *intercepts = self.calibrations[place]
        centred = self.predicted[place] - self.prior
        return Calibration(slope, intercepts, None).probabilities(centred)[:, -len(self.prior) :]


def nest(scoreboard: Scoreboard, runner: Runner) -> list[NestedPredictions]:
    """Choose again inside each of the scoreboard's splits, without its held-out subjects."""
    search_space = scoreboard.search_space
    if search_space.direction:
        task = partial(_choose_and_predict, search_space)
        return runner.map(task, scoreboard.splits, "Nested choice", resumable=True)
    choices = runner.map(
        partial(choose, search_space), scoreboard.splits, "Nested choice", resumable=True
    )
    if rules := [picks.every_rule for picks in choices if picks.every_rule is not None]:
        # Without a stepwise search, every split has scored the same candidates in the same order.
        scoreboard.inner_rules.update(zip(scoreboard.place, np.stack(rules, axis=1), strict=True))
    wider = scoreboard.fork()
    wider.add(candidate for picks in choices for candidate in picks.sides)
    return [
        _gather(picks, outcome, wider.place)
        for picks, outcome in zip(choices, wider.held, strict=True)
    ]


def choose(search_space: SearchSpace, split: splits.Split) -> InnerChoice:
    # An inner fold holds a handful of subjects, too few to rank by, so the folds are pooled.
    folds = splits.inner(search_space.data, split)
    scoreboard = Scoreboard(search_space, folds, pooled=True, is_inner=True)
    return InnerChoice.with_sides(scoreboard.search())


def apply(search_space: SearchSpace, picks: InnerChoice, split: splits.Split) -> NestedPredictions:
    """Fit the chosen candidates, and predict the split's held-out subjects."""
    place = {candidate: index for index, candidate in enumerate(picks.candidates)}
    return _gather(picks, predict(search_space, list(place), split), place)


def _choose_and_predict(search_space: SearchSpace, split: splits.Split) -> NestedPredictions:
    return apply(search_space, choose(search_space, split), split)


def _gather(
    picks: InnerChoice, outcome: SplitPredictions, place: dict[Candidate, int]
) -> NestedPredictions:
    def predictions(candidates: Sequence[Candidate]) -> Floats:
        return outcome.predicted[[place[candidate] for candidate in candidates]]

    chosen = predictions(picks.ways)
    chosen[BLEND] = predictions(picks.quarter).mean(axis=0)
    views = outcome.used.get(picks.best, picks.best.views)
    return NestedPredictions(
        outcome.units,
        outcome.prior,
        chosen,
        picks.best,
        views,
        picks.calibrations,
        rules=picks.rules,
    )
