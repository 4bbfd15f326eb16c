"""The contracts of the entries that learn from a fold: strategies and models."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from fusion.evaluation.fitting.equations import fit_equation
from fusion.evaluation.fitting.fold import CachedFold, fill_unknown
from fusion.interfaces import (
    DirectFit,
    FittableStrategy,
    Fitted,
    Floats,
    Model,
    Rows,
    Selector,
    Strategy,
    Subset,
)
from fusion.interfaces.learning import ANY_TASK
from fusion.interfaces.parameters.equation import AveragesFits, HasEquation
from fusion.registry import create, defaults
from fusion.testing.cohorts import CLASSES, ROWS, TRAINING, SimulatedCohort
from fusion.testing.rules import (
    UNTOUCHED,
    accepted,
    repeatable,
    require,
    require_shape,
    rule,
    same,
)

Learner = Callable[[CachedFold, Sequence[Subset]], ArrayLike]

FUSED: list[Subset] = [(0, 1), (1, 2), (0, 1, 2)]


def check_strategy(strategy: Strategy) -> None:
    cohorts = [SimulatedCohort.simulated(task, gaps=at == 0) for at, task in enumerate(ANY_TASK)]
    for name in defaults("checking_models"):
        model = create(Model, name)
        learner = partial(_fuse, strategy, model)
        for cohort in accepted(cohorts, partial(_predict, learner, FUSED)):
            predicted = _check_learner(learner, FUSED, cohort)
            if isinstance(strategy, FittableStrategy):
                fit = partial(_fit_strategy, strategy, model)
                with rule(statement := "predicts after fit what predict does"):
                    require(same(_fit_first(fit, FUSED, cohort), predicted), statement)
            if isinstance(strategy, AveragesFits):
                with rule(statement := "predicts the weighted mean of its fits_to_average"):
                    averaged = _predict(partial(_average_fits, strategy, model), FUSED, cohort)
                    require(same(averaged, predicted), statement)
            if strategy.linear() and model.smoother:
                _check_linear(
                    learner, FUSED, cohort, "is linear in the targets if linear() says so"
                )


def check_claims(entry: Model | Selector) -> None:
    require(entry.tasks and set(entry.tasks) <= set(CLASSES), f"lists tasks among {(*CLASSES,)}")
    require(0 < entry.cost(100, 10) < np.inf, "states a positive cost")


def check_model(model: Model) -> None:
    check_claims(model)
    plain = partial(_fit_plainly, model)
    for task in model.tasks:
        cohort = SimulatedCohort.simulated(task, gaps=False)
        with rule(f"handles the task '{task}' that it lists"):
            predicted = _check_learner(plain, FUSED[:1], cohort)
            if isinstance(model, DirectFit):
                with rule(statement := "predicts with fit_directly what its estimator predicts"):
                    fitted = _fit_first(partial(_fit_model, model), FUSED[:1], cohort)
                    require(same(fitted, predicted), statement)
                    direct = _check_learner(model.predict_directly, FUSED, cohort)
                    require(same(direct[:1], predicted), statement)
            if isinstance(model, HasEquation):
                with rule(statement := "predicts with its equation what its estimator predicts"):
                    fold = cohort.fold()
                    equation = fit_equation(model, fold, FUSED[0])
                    found = equation.predict_standardised(fold.held_out.side_by_side(FUSED[0]))
                    require(same(found[None], predicted), statement)
            if model.smoother:
                _check_smoother(model, plain, cohort)


def _check_smoother(model: Model, plain: Learner, cohort: SimulatedCohort) -> None:
    subsets = [(0,), (2,), *FUSED]
    statement = "predicts with smooth what its estimator predicts"
    with rule(statement):
        smoothed = _check_learner(model.smooth, subsets, cohort)
        require(same(smoothed, _predict(plain, subsets, cohort)), statement)
    _check_linear(model.smooth, subsets, cohort, "is linear in the targets if it is a smoother")


def _check_learner(learner: Learner, subsets: Sequence[Subset], cohort: SimulatedCohort) -> Floats:
    predict = partial(_predict, learner, subsets)
    predicted = repeatable(predict, cohort)
    if len(subsets) > 1:
        # One fold serves them all, as in a run, so what it remembers is tested too.
        fold = cohort.fold()
        alone = np.concatenate([_answer(learner, [each], fold) for each in reversed(subsets)])
        require(same(alone[::-1], predicted), "predicts the same for a subset alone as in a batch")
    moved = predict(cohort.with_other_held_out_rows())
    require(same(moved[:, 0], predicted[:, 0]), "predicts each held-out row without the others")
    require(same(predict(cohort.with_other_held_out_labels()), predicted), "uses no held-out label")
    return predicted


def _fit_first(
    fit: Callable[[CachedFold, Sequence[Subset]], Fitted],
    subsets: Sequence[Subset],
    cohort: SimulatedCohort,
) -> Floats:
    """Fit in a fold that has no held-out rows, as a saved predictor does, and then predict them."""
    fold = cohort.fold()
    rows = fold.held_out
    nothing = Rows([view[:0] for view in rows.views], rows.present[:, :0])
    fitted = fit(fold.with_rows(nothing).using(None, keep_fits=True), subsets)
    return fill_unknown(np.array(fitted(rows), float), rows, subsets, fold.prior)


def _fit_strategy(
    strategy: FittableStrategy, model: Model, fold: CachedFold, subsets: Sequence[Subset]
) -> Fitted:
    return strategy.fit(fold, subsets, model)


def _average_fits(
    strategy: AveragesFits, model: Model, fold: CachedFold, subsets: Sequence[Subset]
) -> list[Floats]:
    found = []
    for subset in subsets:
        fits = strategy.fits_to_average(fold, subset, model)
        present = [fold.test_present[list(views)].any(axis=0) for views in fits]
        weights = (np.transpose(present) * list(fits.values())).T[:, :, None]
        total = (fold.predict(model, list(fits)) * weights).sum(axis=0)
        found.append(total / np.maximum(weights.sum(axis=0), 1e-300))
    return found


def _fit_model(model: Model, fold: CachedFold, subsets: Sequence[Subset]) -> Fitted:
    return fold.fit(model, subsets)


def _check_linear(
    learner: Learner, subsets: Sequence[Subset], cohort: SimulatedCohort, statement: str
) -> None:
    """Predicting each row's indicator gives the weights, which must then fit any targets."""
    noise = np.random.default_rng(2).normal(size=(ROWS, 2))
    with rule(statement):
        weights = _predict(learner, subsets, replace(cohort, targets=np.eye(ROWS)))
        for targets in (cohort.targets, noise):
            predicted = _predict(learner, subsets, replace(cohort, targets=targets))
            require(same(weights @ targets, predicted), statement)


def _predict(learner: Learner, subsets: Sequence[Subset], cohort: SimulatedCohort) -> Floats:
    return _answer(learner, subsets, cohort.fold())


def _answer(learner: Learner, subsets: Sequence[Subset], fold: CachedFold) -> Floats:
    before = deepcopy(_shared(fold))
    predicted = np.array(learner(fold, list(subsets)), dtype=float)
    require(same(_shared(fold), before, 0), UNTOUCHED)
    expected = (len(subsets), ROWS - TRAINING, len(fold.prior))
    require_shape(predicted, expected, "subsets, held-out rows, outputs")
    fill_unknown(predicted, fold.held_out, subsets, fold.prior)
    require(np.isfinite(predicted).all(), "predicts finite numbers")
    return predicted


def _shared(fold: CachedFold) -> list[object]:
    return [fold.train, fold.test, fold.train_present, fold.test_present, fold.targets, fold.prior]


def _fuse(
    strategy: Strategy, model: Model, fold: CachedFold, subsets: Sequence[Subset]
) -> ArrayLike:
    return strategy.predict(fold, subsets, model)


def _fit_plainly(model: Model, fold: CachedFold, subsets: Sequence[Subset]) -> Floats:
    return fold.fit_plainly(model, subsets)(fold.held_out)
