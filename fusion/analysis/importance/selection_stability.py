"""Which features a selector takes, and how much that changes from fold to fold."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any

import numpy as np

from fusion.evaluation.evaluate import Evaluation
from fusion.evaluation.fitting.feature_selection import Narrowed
from fusion.evaluation.fitting.fold import CachedFold
from fusion.evaluation.search.candidates import Candidate, SearchSpace
from fusion.evaluation.splits import Split
from fusion.interfaces import Integers, Mask, Subset
from fusion.tasks import Runner

MOST_SPLITS = 20


def selection(evaluation: Evaluation) -> dict[str, Any] | None:
    """Of the best candidate, or of the best single view if that one selects no named feature."""
    single = next(each for each in evaluation.ranking if len(each.views) == 1)
    return _selection(evaluation, evaluation.ranking[0]) or _selection(evaluation, single)


def stability(selected: Mask) -> float | None:
    """Nogueira's index of (folds, features): 1 if the folds agree, and about 0 by chance.

    It is undefined where nothing or everything is selected. See Nogueira, Sechidis and Brown
    (2018), "On the stability of feature selection algorithms", JMLR 18(174).
    """
    share = selected.mean()
    if len(selected) < 2 or not 0 < share < 1:
        return None
    return float(1 - selected.var(axis=0, ddof=1).mean() / (share * (1 - share)))


def _selection(evaluation: Evaluation, candidate: Candidate) -> dict[str, Any] | None:
    search_space, family = evaluation.plan.search_space, candidate.family
    model = search_space.models[family.model]
    if not (isinstance(model, Narrowed) and model.selector):
        return None
    rivals = {
        other.selector_name: Candidate(family._replace(model=name), candidate.views)
        for name, other in search_space.models.items()
        if isinstance(other, Narrowed) and (other.base, other.keep) == (model.base, model.keep)
    }
    # Folds that leave out one subject are nearly the same, so k-fold stands in for them.
    splits = evaluation.interval_scores.splits[:MOST_SPLITS]
    runner = evaluation.scoreboard.runner or Runner(1)
    taken = runner.map(partial(_taken, search_space, list(rivals.values())), splits, "Stability")
    selected = dict(zip(rivals, np.stack(taken, axis=1), strict=True))
    shares = selected[model.selector_name].mean(axis=0)
    if not shares.any():
        return None
    views, features = search_space.data.views, search_space.data.sets[family.features]
    offered = np.isin(features.view, candidate.views)
    indices = {
        name: stability(each[:, offered]) if each.any(axis=1).all() else None
        for name, each in selected.items()
    }
    return {
        "candidate": {"views": [views[view] for view in candidate.views], **family._asdict()},
        "selector": model.selector_name,
        "keep": model.keep,
        "cleansed": model.cleanse,
        "offered": offered.sum(),
        "splits": len(splits),
        "stability": indices[model.selector_name],
        "by_selector": indices,
        "selected": [
            {"feature": features.names[at], "view": views[features.view[at]], "share": shares[at]}
            for at in np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
        ],
    }


@dataclass(eq=False)
class _Watched(CachedFold):
    """Notes what is selected, since a strategy may select among all its views or within each."""

    taken: list[int] = field(default_factory=list)

    def columns(self, model: Narrowed, subset: Subset) -> Integers:
        columns = super().columns(model, subset)
        if len(self.train) == len(self.views):  # Otherwise the strategy made its own features.
            edges = np.cumsum([0, *(block.shape[1] for block in self.train)])
            places = np.concatenate([np.arange(edges[view], edges[view + 1]) for view in subset])
            self.taken += places[columns].tolist()
        return columns


def _taken(search_space: SearchSpace, candidates: Sequence[Candidate], split: Split) -> Mask:
    """(candidates, features) of one feature set."""
    name = candidates[0].family.features
    plain = search_space.fold(name, split)
    fold = _Watched(**{each.name: getattr(plain, each.name) for each in fields(plain) if each.init})
    taken = np.zeros((len(candidates), len(search_space.data.sets[name].view)), bool)
    for line, (family, views) in zip(taken, candidates, strict=True):
        fold.taken.clear()
        search_space.predict_rows(fold, family, [views])
        line[fold.taken] = True
    return taken
