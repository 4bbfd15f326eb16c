"""Models that see only some features. Each number of features is a candidate of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fusion.interfaces import Model, Selector, Task


@dataclass(frozen=True)
class Selection:
    """The cleansing and the selector that decide which features a candidate's model is given."""

    base: str
    """The name of the model by itself, without the selector and the number of features."""
    cleanse: bool = False
    selector: Selector | None = None
    selector_name: str = ""
    keep: int | None = None
    most: int = 0


class Narrowed(Model):
    """`model` on the features that are left by cleansing, and then by a selector."""

    model: Model
    base: str
    """The name of `model`."""
    cleanse: bool = False
    selector: Selector | None = None
    selector_name: str = ""
    keep: int | None = None
    most: int = 0
    """The largest `keep` among the candidates that share the ranking."""
    sharers: int = 1
    as_in_0_2_0: bool = False
    """For that release's predictors. It narrowed features only after a strategy had weighed or
    mixed them, and kept them in the selector's order even when all of them stayed."""

    def estimator(self, task: Task, rows: int, features: int, seed: int) -> Any:
        return self.model.estimator(task, rows, features, seed)

    def cost(self, rows: int, features: int) -> float:
        ranking = self.selector.cost(rows, features) / self.sharers if self.selector else 0
        return 5e-5 + ranking + self.model.cost(rows, min(features, self.keep or features))


class CleansedSmoother(Narrowed):
    """Cleansing does not look at the labels, so a smoother stays one."""

    smoother = True


def narrowed(
    models: Mapping[str, Model],
    selectors: Mapping[str, Selector],
    keep: Sequence[int],
    cleanse: bool,
) -> dict[str, Model]:
    """Each model behind each selector and number of features, by its name in tables."""
    if selectors:
        return {
            f"{base} on the top {count} by {name}": Narrowed(
                model=model,
                base=base,
                cleanse=cleanse,
                selector=selector,
                selector_name=name,
                keep=count,
                most=max(keep),
                sharers=len(models) * len(keep),
            )
            for name, selector in selectors.items()
            for base, model in models.items()
            for count in keep
        }
    if not cleanse:
        return dict(models)
    return {
        base: (CleansedSmoother if model.smoother else Narrowed)(
            model=model, base=base, cleanse=True
        )
        for base, model in models.items()
    }


def kept(model: Model) -> int | None:
    """How many features a selector leaves it. None where there is no selector."""
    return model.keep if isinstance(model, Narrowed) else None
