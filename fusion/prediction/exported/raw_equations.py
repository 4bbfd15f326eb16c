"""Fits a candidate to all training subjects, and writes its equations in the raw features."""

from dataclasses import replace

import numpy as np

from fusion.evaluation.fitting.equations import fit_equation
from fusion.evaluation.fitting.fold import CachedFold
from fusion.evaluation.search.candidates import Candidate, SearchSpace, refusing_failures
from fusion.interfaces import Floats, Subset
from fusion.interfaces.parameters.equation import AveragesFits, Equation
from fusion.interfaces.parameters.moments import known_moments
from fusion.prediction.exported.predictor import Fit


def fit_raw(search_space: SearchSpace, fold: CachedFold, candidate: Candidate) -> list[Fit]:
    """Return the candidate's fits. Their columns are those of its feature set."""
    family, views = candidate
    fold = fold.using(search_space.models[family.model])
    model, strategy = search_space.model(family.model), search_space.strategies[family.strategy]
    assert isinstance(strategy, AveragesFits)
    with refusing_failures(family):
        weights = strategy.fits_to_average(fold, views, model) if len(views) > 1 else {views: 1.0}
        return [
            Fit(_in_raw_features(fit_equation(model, fold, subset), fold, subset), weight)
            for subset, weight in weights.items()
            if fold.train_present[list(subset)].any()  # A view that nobody has gets no say.
        ]


def _in_raw_features(equation: Equation, fold: CachedFold, subset: Subset) -> Equation:
    """Fold the standardising into the factors, and drop the terms of features that never vary."""
    centres, slopes = _standardising(fold)
    places = np.arange(len(fold.coding.columns))
    place = np.concatenate([places[fold.coding.blocks[view]] for view in subset])
    equation = equation.renumbered(place.tolist())
    kept = [
        at
        for at, term in enumerate(equation.terms)
        if equation.weights[at].any() and all(slopes[factor.column] for factor in term)
    ]
    terms = [
        [
            factor._replace(
                centre=centres[factor.column] + factor.centre / slopes[factor.column],
                scale=factor.scale / slopes[factor.column],
            )
            for factor in equation.terms[at]
        ]
        for at in kept
    ]
    raw = replace(equation, terms=terms, weights=equation.weights[kept])
    return raw.renumbered(fold.coding.columns.tolist())


def _standardising(fold: CachedFold) -> tuple[Floats, Floats]:
    """Return the centre and the slope with which the fold makes each of its columns.

    Without harmonising, its scaler is a straight line, so two points tell it.
    """
    coding, features = fold.coding, fold.source.data.sets[fold.source.feature_set]
    coded = coding(features.values[fold.train_rows])
    mean, step = known_moments(coded, ~np.isnan(coded))
    step[step == 0] = 1
    first, second = fold.scaler(np.array([mean, mean + step]), np.full(2, -1))
    slopes = (second - first) / step
    centres = mean - first / np.where(slopes == 0, np.inf, slopes)
    level_scale = np.ones(features.edges[-1])
    for levels, scale in zip(coding.seen, coding.scales, strict=True):
        level_scale[levels] = scale
    return centres / level_scale[coding.columns], slopes * level_scale[coding.columns]
