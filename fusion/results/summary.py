"""The content of `summary.json`. docs/reference/run-folder.md describes each key."""

from collections import Counter
from collections.abc import Mapping
from functools import partial
from itertools import combinations
from math import isfinite
from typing import Any, cast

import numpy as np
import pandas as pd

import fusion
from fusion.analysis import contributions
from fusion.analysis.confounding import sites_and_missing
from fusion.evaluation.added_value import AddedValue
from fusion.evaluation.describe_calls import describe_calls
from fusion.evaluation.evaluate import Evaluation
from fusion.evaluation.inference.permutation import is_smoother
from fusion.evaluation.inference.scoring import merit
from fusion.evaluation.search.candidates import Candidate
from fusion.evaluation.search.nested import BLEND, ESTIMATE, FIRST_VIEW
from fusion.interfaces.summary import Summary
from fusion.results.comparisons.fusion_verdict import (
    describe_added_value,
    fewer_views,
    judge_fusion,
    tied_sets,
)
from fusion.results.comparisons.gains import figures_of, paired_gain
from fusion.storage.paths import without_folders_in_notes

FORMAT = 1
VIEWS_PAIRED = 6


def summarise(
    evaluation: Evaluation,
    scores: pd.DataFrame,
    costs: Mapping[str, float],
    harmonised: bool,
    added: AddedValue | None,
    **more: Any,
) -> Summary:
    """Return the summary of a comparison.

    `scores` starts with the rows of the metric that picks, in the order of the ranking.
    `harmonised` says whether ComBat adjusted any site. `added` is the direct test of what the views
    add, and `more` holds the remaining keys.
    """
    plan, search_space = evaluation.plan, evaluation.plan.search_space
    data, ranking = search_space.data, evaluation.ranking
    rank = {candidate: place for place, candidate in enumerate(ranking)}
    numbers = {name: scores[name].to_numpy() for name in ("value", "low", "high")}

    def describe(candidate: Candidate) -> dict[str, Any]:
        views = [data.views[view] for view in candidate.views]
        return {"views": views, **candidate.family._asdict()}

    def scored(candidate: Candidate) -> dict[str, Any]:
        return describe(candidate) | {name: numbers[name][rank[candidate]] for name in numbers}

    choosers = {
        name for name, strategy in search_space.strategies.items() if strategy.chooses_views
    }
    by_score = evaluation.scoreboard.by_score()
    fixed = [c for c in by_score if len(c.views) == 1 or c.family.strategy not in choosers]
    view_costs = {view: costs[name] for view, name in enumerate(data.views) if costs}
    budgets = contributions.best_by_budget(fixed, view_costs) if costs else []
    searched = [family for family in search_space.families if search_space.searched(family)]
    nested, smallest = _nested(evaluation, added), contributions.smallest_sufficient(evaluation)
    calls = describe_calls(evaluation)
    summary = {
        "format": FORMAT,
        "version": fusion.__version__,
        "subjects": data.subjects,
        "test_subjects": int(data.is_external.sum()),
        "task": data.outcome.task,
        "classes": data.class_counts,
        "ordered": data.outcome.ordered,
        "positive": data.outcome.positive,
        **dict.fromkeys(("horizon", "unit", "events", "hazard_ratios")),
        **data.outcome.settings(),
        **data.outcome.count_events(data.holds),
        "views": data.views,
        "metric": next(iter(plan.metrics)),
        "higher_is_better": search_space.metric.higher_is_better,
        "best": describe(ranking[0]),
        "kept_all_views": ranking[0] != by_score[0],
        "tied": tied_sets(evaluation),
        **nested,
        "added_value": describe_added_value(added, data.views),
        "calls": calls,
        "youden": _at_the_cut(evaluation, calls, nested["metrics"]),
        **_permutation(evaluation),
        "smallest_sufficient": scored(smallest),
        "fewer_views": fewer_views(evaluation, smallest, nested),
        "best_by_size": list(map(scored, contributions.best_by_size(fixed))),
        "best_by_budget": [{"cost": cost, **scored(candidate)} for cost, candidate in budgets],
        "contributions": contributions.contributions(evaluation),
        "paths": [
            [scored(search_space.candidate(family, subset)) for subset, _ in path]
            for family, path in zip(searched, evaluation.scoreboard.paths, strict=False)
        ],
        "failed": [
            describe(each) | {"reason": why} for each, why in evaluation.scoreboard.failed.items()
        ],
        "selection": None,  # An analysis fills it in.
        "sites": sites_and_missing.sites(evaluation, harmonised),
        "scheme": plan.scheme,
        "splits": len(evaluation.scoreboard.splits),
        "repeats": evaluation.scoreboard.splits[-1].repeat + 1,
        "search": search_space.search,
        "candidates": len(ranking),
        "level": data.level,
        "seed": plan.seed,
        **more,
    }
    return cast(Summary, without_folders_in_notes(_plain(summary)))


def _nested(evaluation: Evaluation, added: AddedValue | None) -> dict[str, Any]:
    plan, data = evaluation.plan, evaluation.plan.search_space.data
    keys = (
        "estimate",
        "blend",
        "fusion_gain",
        "fusion_verdict",
        "useful_gain",
        "metrics",
        "picked",
        "alone",
        "differences",
    )
    found: dict[str, Any] = dict.fromkeys(keys)
    if not evaluation.nested:
        return found
    figures = {}
    measured = {name: evaluation.choices(metric) for name, metric in plan.metrics.items()}
    for name, each in measured.items():
        figures[name] = figures_of(evaluation, plan.metrics[name], each)
    first = next(iter(plan.metrics))
    picks = Counter(view for split in evaluation.nested for view in split.views)
    found |= {
        "estimate": figures[first][ESTIMATE],
        "blend": figures[first][BLEND],
        "metrics": {name: each[ESTIMATE] for name, each in figures.items()},
        "picked": {name: picks[at] / len(evaluation.nested) for at, name in enumerate(data.views)},
    }
    metric, ways = plan.metrics[first], figures[first]
    # A candidate that failed has predicted the prior, which must not pass for its score.
    scored = {each.views for each in evaluation.ranking if each not in evaluation.scoreboard.failed}
    singles = [view for view in range(len(data.views)) if (view,) in scored]
    found["alone"] = {data.views[view]: ways[FIRST_VIEW + view] for view in singles}

    gain = partial(paired_gain, metric, measured[first], ways)
    ranked = np.argsort(-merit(metric, measured[first].value[FIRST_VIEW:]), kind="stable")
    leaders = [view for view in ranked.tolist() if view in singles]
    found["differences"] = [
        {"views": [data.views[a], data.views[b]], **gain(FIRST_VIEW + a, FIRST_VIEW + b)}
        for a, b in combinations(leaders[:VIEWS_PAIRED], 2)
    ]
    fused = any(len(views) > 1 for views in scored)
    if fused and singles and isfinite(found["estimate"]["value"]):
        found |= judge_fusion(evaluation, measured[first], ways, added)
    return found


def _at_the_cut(
    evaluation: Evaluation, calls: Mapping[str, Any] | None, figures: Mapping[str, Any] | None
) -> dict[str, Any] | None:
    """Return the threshold of two classes, with the estimate's metrics that depend on it."""
    if not (calls and figures) or calls["cut"] is None:
        return None
    names = [name for name, metric in evaluation.plan.metrics.items() if metric.needs_calls]
    return {"threshold": calls["cut"], "metrics": {name: figures[name] for name in names}}


def _permutation(evaluation: Evaluation) -> dict[str, Any]:
    test, permuted = evaluation.test, evaluation.plan.permuted
    if test is None:
        return {"p_value": None, "permutation": None}
    best = evaluation.ranking[0]
    single = len(best.views) == 1 and best.family.model in permuted.models
    return {
        "p_value": test.p_value,
        "permutation": {
            "statistic": test.statistic,
            "labellings": test.labellings,
            "complete": test.complete,
            "smallest_p": test.smallest_p,
            "strategies": list(permuted.strategies),
            "models": list(permuted.models),
            "refitted": not all(is_smoother(permuted, family) for family in permuted.families),
            "covers_best": single or best.family in permuted.families,
        },
    }


def _plain(value: Any) -> Any:
    """Convert a value to what strict JSON can hold. NaN and infinity become None."""
    if isinstance(value, Mapping):
        return {str(name): _plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not isfinite(value) else value
