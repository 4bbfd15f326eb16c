"""Stacking, as in section 4.9 of Zhang et al. 2026, with the first level split by subject."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import field_validator

from fusion import (
    Exhibit,
    FittableStrategy,
    Fitted,
    Floats,
    Fold,
    InputError,
    Model,
    Rows,
    Subset,
    Task,
    Trial,
    create,
)


class Stacking(FittableStrategy):
    """One model for each view, and a second model on their standardised held-out predictions."""

    second: str | dict[str, Any] | None = None
    """The second model, by name or as { use = NAME, ... }. By default `logistic` for classes and
    `ridge` for a continuous target."""

    @field_validator("second")
    @classmethod
    def _is_a_model(cls, second: str | dict[str, Any] | None) -> str | dict[str, Any] | None:
        if second is not None:
            _create(second)
        return second

    def implied_for(self, task: Task) -> Mapping[str, Model]:
        return {"second": _create(self._second(task))}

    def _second(self, task: Task) -> str | dict[str, Any]:
        return self.second or ("ridge" if task == "regression" else "logistic")

    def fit(self, fold: Fold, subsets: Sequence[Subset], model: Model) -> Fitted:
        given = self._second(fold.task)
        second, name = _create(given), given if isinstance(given, str) else given["use"]
        if fold.task not in second.tasks:
            raise InputError(f"The second model '{name}' is not for {fold.task} labels.")
        if second.needs_order and not fold.ordered:
            raise InputError(
                f"The second model '{name}' needs ordered classes. List them from first to "
                "last with order, or --order, or choose another."
            )
        views = sorted({view for subset in subsets for view in subset})
        singles = [(view,) for view in views]
        train, first = fold.cross_predict(model, singles), fold.fit(model, singles)
        # The inner folds' priors differ with the labels held out, so they must not stand in.
        train[~fold.train_present[views]] = fold.prior
        spread = train.std(axis=1, keepdims=True)
        spread[spread <= 1e-9 * np.abs(fold.targets).max()] = np.inf
        train /= spread

        def fit_second(subset: Subset) -> Callable[[Rows], Floats]:
            places = tuple(map(views.index, subset))
            fitted = fold.fit_features(second, np.concatenate([train[at] for at in places], axis=1))
            return lambda scores: fitted(scores.side_by_side(places))

        stacked = fold.fit_each(fit_second, subsets)
        return lambda rows: stacked(Rows(list(first(rows) / spread), rows.present[views]))

    def fits(self, views: int, subsets: int) -> int:
        return 5 * views + subsets

    def explain(self, trials: Iterable[Trial], views: Subset, model: Model) -> list[Exhibit]:
        """Show each view's conditional probability, as in section 2.2, if there are classes."""
        import pandas as pd

        stacked, both = np.zeros((2, len(views)), int)
        for trial in trials:
            fold = trial.fold
            if fold.task == "regression":
                return []
            first = fold.predict(model, singles := [(view,) for view in views])
            predicted = trial.average(np.concatenate([self.predict(fold, [views], model), first]))
            right = _called(trial.calls([views, *singles], predicted)) == _called(trial.truth)
            present = fold.test_present[list(views), :, None].astype(float)
            has_view = trial.average(present)[..., 0] > 0
            stacked += (right[0] & has_view).sum(axis=1)
            both += (right[0] & has_view & right[1:]).sum(axis=1)
        table = pd.DataFrame(
            {
                "view": [fold.views[view] for view in views],
                "probability": both / np.where(stacked, stacked, np.nan),
                "both_right": both,
                "stacking_right": stacked,
            }
        ).sort_values("probability", ascending=False, kind="stable")

        def draw(figure: Any) -> None:
            shown = table.head(20)
            figure.set_size_inches(9, 0.9 + 0.27 * len(shown))
            axes = figure.subplots()
            bars = axes.barh(range(len(shown)), shown.probability.fillna(0))
            counts = zip(shown.both_right, shown.stacking_right, strict=True)
            axes.bar_label(bars, [f"{part} of {whole}" for part, whole in counts], padding=4)
            axes.set_yticks(range(len(shown)), [name[:40] for name in shown.view])
            axes.set(xlim=(0, 1), xlabel="Share that the view's own model also gets right")
            axes.invert_yaxis()

        caption = (
            "Among the held-out cases that stacking classifies correctly, the share that each "
            "view's own model does too. A case counts only for the views that it has. Even a "
            "useless view is right by chance, so compare the views with each other."
        )
        title = "Conditional probability in stacking"
        return [
            Exhibit(
                "conditional_probability",
                title,
                caption,
                table,
                draw,
                reading="A view with a higher share is more often right when the fused model is "
                "right.",
            )
        ]


def _create(given: str | dict[str, Any]) -> Model:
    settings = {"use": given} if isinstance(given, str) else dict(given)
    if not isinstance(name := settings.pop("use", None), str):
        raise ValueError('name the model, as in { use = "logistic", c = 0.1 }')
    return create(Model, name, **settings)


def _called(scores: Floats) -> Any:
    scores = scores.round(12)
    return scores.argmax(axis=-1) if scores.shape[-1] > 1 else scores[..., 0] > 0.5
