"""The contract of a metric."""

from functools import partial

import numpy as np

from fusion.evaluation.outcomes.kinds import OUTCOMES
from fusion.interfaces import CurveFit, Floats, Mask, MaskMetric, Metric, SpectrumMetric, Task
from fusion.testing.cohorts import CLASSES, class_sizes, targets_of
from fusion.testing.images import SHAPES, blob
from fusion.testing.rules import EMPTY, ROUNDING, repeatable, require, require_shape, rule, same


def check_metric(metric: Metric) -> None:
    require(metric.limits[0] < metric.limits[1], "states its limits as (low, high)")
    if isinstance(metric, SpectrumMetric):
        _check_spectrum_metric(metric)
    if isinstance(metric, MaskMetric):
        _check_mask_metric(metric)
    if metric.input != "predictions":
        return
    require(metric.tasks and set(metric.tasks) <= set(CLASSES), f"lists tasks among {(*CLASSES,)}")
    unmoved = []
    for task in metric.tasks:
        truth = targets_of(task)
        perfect = _predict_durations(metric, truth) if OUTCOMES[task].is_time_to_event else truth
        predicted = _candidates(perfect)
        values = repeatable(partial(_score, metric), truth, predicted)
        alone = np.concatenate([_score(metric, truth, each[None]) for each in predicted])
        require(same(alone, values), "scores candidates together as it does one by one")
        _check_range(metric, values)
        _check_interval(metric, task, truth, values[~np.isnan(values)])
        shift = np.linspace(0.375, -0.25, predicted.shape[2])
        unmoved.append(same(_score(metric, truth, predicted + shift), values))
    require(
        metric.relative == all(unmoved),
        "sets relative exactly if adding a constant to the predictions changes nothing",
    )


def _predict_durations(metric: Metric, truth: Floats) -> Floats:
    """Return the best prediction of durations: a risk that falls with them, or who survives."""
    if not metric.needs_calls:
        return np.exp(-truth[:, :1])
    horizon = getattr(metric, "horizon", None) or np.median(truth[:, 0])
    return np.asarray(truth[:, :1] > horizon, float)


def _check_mask_metric(metric: MaskMetric) -> None:
    for shape in SHAPES:
        reference, empty = blob(shape), np.zeros(shape, bool)
        found = [reference, np.roll(reference, 3, axis=-1), ~reference, empty]
        with rule(EMPTY):
            _compare(metric, reference, [empty])
            values = _compare(metric, empty, [reference, empty])
        _check_range(metric, np.array(repeatable(partial(_compare, metric), reference, found)))
        require(not np.isinf(values).any(), "gives a number or NaN for an empty reference")


def _compare(metric: MaskMetric, reference: Mask, found: list[Mask]) -> list[float]:
    return [float(metric.compare(reference, each, (0.5,) * each.ndim)) for each in found]


def _check_spectrum_metric(metric: SpectrumMetric) -> None:
    ranks = np.arange(1.0, 41)
    spectra = [each / each.sum() for each in (ranks**-3, ranks**-1, ranks <= 1, ranks <= 9)]
    values = np.array(repeatable(partial(_measure, metric), spectra))
    require_shape(values, (len(spectra),), "one number for each spectrum")
    low, high = metric.limits
    outside = (values < low - ROUNDING) | (values > high + ROUNDING) | np.isinf(values)
    require(not outside.any(), "stays finite and within its limits", f"it gave {values}")
    require(metric.higher_is_better and values[1] > values[0], "scores a flatter spectrum higher")
    if isinstance(metric, CurveFit) and (fitted := metric.fit(spectra[0])):
        require_shape(fitted[1], ranks.shape, "components,")


def _measure(metric: SpectrumMetric, spectra: list[Floats]) -> list[float]:
    return [metric.measure(spectrum) for spectrum in spectra]


def _candidates(truth: Floats) -> Floats:
    """Return the truth, its opposite, a constant, and guesses that stray outside 0 to 1."""
    noise = np.random.default_rng(3).uniform(-0.1, 1.1, (3, *truth.shape))
    return np.array([truth, 1 - truth, np.full_like(truth, 0.5), *(0.2 * truth + 0.9 * noise)])


def _score(metric: Metric, truth: Floats, predicted: Floats) -> Floats:
    values = np.asarray(metric.score(truth, predicted), dtype=float)
    require_shape(values, (len(predicted),), "candidates,")
    return values


def _check_range(metric: Metric, values: Floats) -> None:
    low, high = metric.limits
    outside = values[(values < low - ROUNDING) | (values > high + ROUNDING)]
    require(not outside.size, "stays within its limits", f"{outside} is outside {metric.limits}")
    perfect, *others = values if metric.higher_is_better else -values
    require(
        np.nanmin(others) < perfect >= np.nanmax(others) - ROUNDING,
        "scores a perfect prediction best, in the direction of higher_is_better",
    )


def _check_interval(metric: Metric, task: Task, truth: Floats, values: Floats) -> None:
    counts = class_sizes(task)
    if (limits := metric.interval(values.copy(), counts, len(truth))) is not None:
        require_shape(limits, (2, len(values)), "low and high, candidates")
        around = (limits[0] <= values + ROUNDING) & (values - ROUNDING <= limits[1])
        require(around.all(), "gives intervals that hold their values")
