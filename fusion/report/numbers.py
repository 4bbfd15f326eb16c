"""Writes scores, intervals and counts as text."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from math import floor, log10
from typing import Any

from fusion.errors import InputError
from fusion.interfaces import Metric
from fusion.registry import create
from fusion.spelling import capitalise

Summary = Mapping[str, Any]


def metric_name(metric: str) -> str:
    """Return a metric's name for display. A name of up to three letters is an acronym."""
    name, bracket, settings = metric.partition("(")
    with suppress(InputError):  # A stored run may have used a plugin that is not installed.
        if own := create(Metric, name).display_name:
            return f"{own} {bracket}{settings}".rstrip()
    return metric.upper().replace("R2", "R²") if len(metric) <= 3 else metric.replace("_", " ")


def metric_meaning(metric: str) -> str:
    """Return a sentence on what a metric measures, if it is installed and has one."""
    with suppress(InputError):
        if meaning := create(Metric, metric.partition("(")[0]).display_meaning:
            return f"{capitalise(metric_name(metric))} is {meaning}."
    return ""


def number(value: float | None, signed: bool = False, places: int = 2) -> str:
    if value is None or value != value:
        return "n/a"
    digits = ".2g" if 0 < abs(value) < 0.005 and not signed else f".{places}f"
    return format(value, f"+z{digits}" if signed else f"z{digits}")


def places_for(values: Iterable[float | None], digits: int = 2) -> int:
    """Return the decimal places, at least two, that show `digits` digits of the largest value."""
    largest = max((abs(value) for value in values if value and abs(value) > 1e-12), default=1)
    return max(2, digits - 1 - floor(log10(min(largest, 1))))


def interval(figure: Summary, signed: bool = False) -> str:
    three = [figure[name] for name in ("value", "low", "high")]
    places = places_for(three, digits=1) if signed else 2
    if signed and 0.1 <= -(figure["low"] or 0) * 2 * 10**places <= 1:
        places += 1  # Rounded to +0.00, the low end would seem to exclude 0.
    value, low, high = (number(each, signed, places) for each in three)
    return f"{value} ({low} to {high})"


def better_or_worse(gain: Summary, than: str = "") -> str:
    """Write a gain so that a negative one does not read as a rise.

    >>> better_or_worse({"value": -0.02, "low": -0.07, "high": 0.04}, "size")
    '0.02 worse than size (difference -0.07 to +0.04)'
    """
    value, _, ends = interval(gain, signed=True).partition(" (")
    size, link = f"{value[1:]} {'worse' if value[0] == '-' else 'better'}", "than"
    if gain["value"] is None:
        size, link = "an unknown amount more or less", "than"
    elif not float(value):
        size, link = "the same", "as"
    compared = f"{size} {link} {than}" if than else size
    return compared if gain["low"] is None else f"{compared} (difference {ends}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
