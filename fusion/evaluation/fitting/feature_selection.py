"""Cleansing and feature selection, which belong to a candidate just as its model does."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from fusion.interfaces import Model, Selector


@dataclass(frozen=True, eq=False)
class Selection:
    """The cleansing and the selector that decide which features a candidate's model is given."""

    base: str
    """The name of the model by itself, without the selector and the number of features."""
    cleanse: bool = False
    selector: Selector | None = None
    selector_name: str = ""
    keep: int | None = None
    """How many of the selector's leading features the model is given."""
    most: int = 0
    """The largest `keep` among the candidates that share the ranking."""
    sharers: int = 1
    """How many candidates share the ranking, and so its cost."""
    as_in_0_2_0: bool = False
    """Set for that release's predictors. It selected features only after a strategy had weighed
    or mixed them, and kept them in the selector's order even when all of them stayed."""

    @cached_property
    def ranking_key(self) -> Hashable:
        """A value that is equal for the selections that share a ranking."""
        return self.cleanse, self.selector_name, repr(self.selector), self.most


@dataclass(frozen=True, eq=False)
class Learner:
    """What a label in the `model` column of the tables stands for."""

    model: Model
    selection: Selection | None = None

    @property
    def keep(self) -> int | None:
        """How many features a selector leaves the model, or None if there is no selector."""
        return self.selection.keep if self.selection else None

    @property
    def smoother(self) -> bool:
        """Whether it is linear in the targets. A selector reads them, and cleansing does not."""
        return self.model.smoother and not (self.selection and self.selection.selector)

    def cost(self, rows: int, features: int) -> float:
        """Estimate the seconds for one fit, with its share of the ranking."""
        if not (selection := self.selection):
            return self.model.cost(rows, features)
        ranking = selection.selector.cost(rows, features) if selection.selector else 0
        fit = self.model.cost(rows, min(features, selection.keep or features))
        return 5e-5 + ranking / selection.sharers + fit


def list_learners(
    models: Mapping[str, Model],
    selectors: Mapping[str, Selector],
    keep: Sequence[int],
    cleanse: bool,
) -> dict[str, Learner]:
    """Pair each model with each selector and number of features, under its label in the tables."""
    if not selectors:
        return {
            base: Learner(model, Selection(base, cleanse=True) if cleanse else None)
            for base, model in models.items()
        }
    sharers = len(models) * len(keep)
    return {
        f"{base} on the top {count} by {name}": Learner(
            model, Selection(base, cleanse, selector, name, count, max(keep), sharers)
        )
        for name, selector in selectors.items()
        for base, model in models.items()
        for count in keep
    }
