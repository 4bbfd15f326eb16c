"""Asks each of a run's strategies to show how it fuses the views."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from fusion import Analysis, Exhibit, Findings, RunView, SmallFold, try_exhibits
from fusion_plugins.analyses.captions import describe_folds


class StrategyExhibits(Analysis):
    """Gathers each strategy's exhibits, for the feature set and model that it fuses best with."""

    def analyse(self, run: RunView) -> Findings:
        return Findings(exhibits=try_exhibits("strategies", "Strategies", partial(_gather, run)))


def _gather(run: RunView) -> Iterator[Exhibit]:
    fused = [each.family for each in run.ranking if len(each.views) > 1]
    for name in run.strategies:
        if family := next((each for each in fused if each.strategy == name), None):
            parts = run.small_folds(family, SmallFold.MOST_ROWS)
            for each in run.explain_strategy(parts):
                yield replace(each, caption=f"{each.caption} {describe_folds(parts)}")
