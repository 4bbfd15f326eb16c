"""Puts an exported predictor into words, and writes out its equation.

A line of the equation is an assignment, or continues the one before, or is a comment. Square
brackets hold a feature's name.
"""

from collections.abc import Iterator, Sequence
from math import log10

import numpy as np

from fusion.evaluation.data.dataset import FeatureMatrix
from fusion.evaluation.inference.calibration import FLOOR, Calibration
from fusion.evaluation.outcomes import Outcome
from fusion.evaluation.outcomes.call_rule import cut_of
from fusion.interfaces import Floats
from fusion.interfaces.parameters.equation import Equation, Factor
from fusion.prediction.exported.predictor import USE, ExportedPredictor
from fusion.report.numbers import Summary, counted, interval, metric_name

DIGITS = 8
_SHAPES = {"tanh": "tanh({})", "tanh2": "tanh({})^2"}


def answers(saved: ExportedPredictor) -> list[tuple[str, str]]:
    """Return what the predictor is, and what it scores."""
    summary, (member,) = saved.summary, saved.method(USE).members
    features = len(next(iter(saved.data.sets.values())).first_column)
    model = f"{member.model} and {member.strategy}" if len(member.views) > 1 else member.model
    outcome = saved.data.outcome.describe(summary["counts"])
    found = [
        ("Trained on", f"{counted(summary['subjects'], 'subject')}; {outcome}"),
        ("Model", f"{' + '.join(member.views)} ({counted(features, 'feature')}), with {model}"),
        ("Honest score", _score(summary)),
    ]
    if summary["run_estimate"]:
        found.append(("The run's score", _figure(summary, "run_estimate")))
    return found


def _score(summary: Summary) -> str:
    if not summary["estimate"]:
        return "There is none. The notes say why."
    scored = "test" if summary["scheme"] == "external" else "held-out"
    within = " who were acquired alike" if summary["scored_within"] else ""
    return f"{_figure(summary, 'estimate')} on {scored} subjects{within}"


def _figure(summary: Summary, key: str) -> str:
    return f"{metric_name(summary['metric'])} {interval(summary[key])}"


def equation_lines(saved: ExportedPredictor) -> list[str]:
    """Return the lines that take a sample's raw features to the columns of `fusion predict`."""
    data = saved.data
    features, outputs = next(iter(data.sets.values())), data.outcome.outputs
    scores = _numbered("score", len(outputs))
    lines = ["# [name] is a feature's raw value. A term in which a feature is missing is 0."]
    if features.levels:
        lines.append("# [name = level] is 1 or 0. Any level that is not listed here is missing.")
        lines += [
            f"# {features.names[own[0]]!r}: {', '.join(repr(features.levels[at]) for at in own)}"
            for own in features.categories
        ]
    if saved.reading.patches:
        averaged = "features" if saved.averaged else "scores"
        lines.append(f"# Take the mean of the {averaged} of a sample's patches.")
    if len(outputs) > 1:
        lines.append(
            f"# The classes: {', '.join(f'{n} is {c!r}' for n, c in enumerate(outputs, 1))}"
        )
    if len(saved.fits) == 1:
        lines += _fit_lines(saved.fits[0].equation, features, scores)
    else:
        parts = [[f"{n}_of_{at}" for n in scores] for at in range(1, len(saved.fits) + 1)]
        for fit, names in zip(saved.fits, parts, strict=True):
            lines += _fit_lines(fit.equation, features, names)
        lines.append("# If all features of a part are missing, leave out that part and its weight.")
        weights = [fit.weight for fit in saved.fits]
        total = " + ".join(map(_number, weights))
        for name, own in zip(scores, zip(*parts, strict=True), strict=True):
            lines.append(f"{name} = ({_weighted(weights, own).removeprefix('+ ')}) / ({total})")
    calibration = saved.method(USE).calibration.get("sample")
    return [*lines, *_call_lines(data.outcome, calibration, saved.prior, scores)]


def _fit_lines(equation: Equation, features: FeatureMatrix, names: Sequence[str]) -> Iterator[str]:
    link, count = equation.link, equation.weights.shape[1]
    sums = names if link == "identity" else _numbered("sum", count)
    terms = [[_factor(factor, features) for factor in term] for term in equation.terms]
    divisors = np.array([np.prod([by for _, by in term]) for term in terms])
    for at, name in enumerate(sums):
        # The mean of centred targets is 0 but for rounding.
        is_zero = abs(equation.intercepts[at]) < 1e-14 * np.abs(equation.weights).max(initial=0)
        start = 0 if is_zero or link == "cumulative" else equation.intercepts[at]
        yield f"{name} = {_number(start)}"
        for weight, term in zip(equation.weights[:, at] / divisors, terms, strict=True):
            yield f"  {_signed(weight)} * {' * '.join(text for text, _ in term)}"
    if link == "logistic":
        yield f"{names[0]} = 1 / (1 + exp(-sum))"
    elif link == "softmax":
        yield from _softmax_lines(names, sums, "{}")
    elif link == "cumulative":
        later = [f"beyond_{at}" for at in range(1, len(names))]
        for name, intercept in zip(later, equation.intercepts, strict=True):
            yield f"{name} = 1 / (1 + exp(-(sum {_signed(intercept)})))"
        for name, more, less in zip(names, ["1", *later], [*later, "0"], strict=True):
            yield f"{name} = {more} - {less}"


def _factor(factor: Factor, features: FeatureMatrix) -> tuple[str, float]:
    """Return a factor's text, and the number that its term's weight is still to be divided by."""
    column, shape, centre, scale, offset = factor
    name = features.names[column]
    name += f" = {features.levels[column]}" if features.is_level[column] else ""
    # A centre that is large beside the scale needs more digits.
    digits = DIGITS + int(log10(max(abs(centre / scale), 1)))
    name = " ".join(name.splitlines())
    if shape == "linear":
        return f"([{name}] {_signed(-centre - offset * scale, digits)})", scale
    bent = _SHAPES[shape].format(f"([{name}] {_signed(-centre, digits)}) / {_number(scale)}")
    return f"({bent} {_signed(-offset)})", 1


def _call_lines(
    outcome: Outcome, calibration: Calibration | None, prior: Floats, scores: Sequence[str]
) -> Iterator[str]:
    if not (calibration and outcome.has_probabilities):
        yield "prediction = score"
    if not calibration:
        return
    rule, slope = np.array(calibration.rule), calibration.slope
    if not outcome.has_probabilities:
        yield f"log_hazard = {_number(slope)} * (score {_signed(-prior[0] - rule[0, 1])})"
        yield f"# The risk group is high if score is above {_number(prior[0] + rule[0, 1])}."
        yield "# From 0 and between these times, the cumulative hazard rises in a straight line."
        for time, hazard in rule[2:]:
            name = f"survival_{time:.15g}"
            yield f"{name} = exp({_number(-hazard)} * exp(log_hazard))"
        return
    floored = f"{_number(FLOOR / len(outcome.classes))} + {_number(1 - FLOOR)} * {{}}"
    if (cut := cut_of(rule)) is not None:
        intercept = np.diff(calibration.intercepts)[0] - slope * prior[0]
        yield f"log_odds = {_number(slope)} * score {_signed(intercept)}"
        yield f"probability = {floored.format('(1 / (1 + exp(-log_odds)))')}"
        other, positive = outcome.classes
        yield f"# The call is {positive!r} if score > {_number(prior[0] + cut)}, else {other!r}."
        return
    logits, probabilities = (_numbered(each, len(scores)) for each in ("logit", "probability"))
    for name, score, at in zip(logits, scores, calibration.intercepts - slope * prior, strict=True):
        yield f"{name} = {_number(slope)} * {score} {_signed(at)}"
    yield from _softmax_lines(probabilities, logits, floored)
    constants = rule[-1] - prior @ rule[:-1]
    for at, name in enumerate(_numbered("margin", len(scores))):
        yield f"{name} = {_number(constants[at])} {_weighted(rule[:-1, at].tolist(), scores)}"
    yield "# The call is the class with the highest margin."


def _softmax_lines(names: Sequence[str], sums: Sequence[str], form: str) -> Iterator[str]:
    total = " + ".join(f"exp({each})" for each in sums)
    for name, own in zip(names, sums, strict=True):
        yield f"{name} = {form.format(f'exp({own}) / ({total})')}"


def _numbered(name: str, count: int) -> list[str]:
    return [f"{name}_{at}" for at in range(1, count + 1)] if count > 1 else [name]


def _weighted(weights: Sequence[float], names: Sequence[str]) -> str:
    return " ".join(f"{_signed(by)} * {name}" for by, name in zip(weights, names, strict=True))


def _number(value: float, digits: int = DIGITS) -> str:
    return f"{value:z.{digits}g}"


def _signed(value: float, digits: int = DIGITS) -> str:
    return f"{'-' if value < 0 else '+'} {_number(abs(value), digits)}"
