"""The table of outcomes, and the choice of one for a column of labels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fusion.cohort.manifest.classes import FEW_CLASSES, MOST_NUMBERED_CLASSES, number_of
from fusion.cohort.manifest.events import are_times
from fusion.errors import InputError, nearest
from fusion.evaluation.outcomes.classes import Binary, Multiclass
from fusion.evaluation.outcomes.continuous import Continuous
from fusion.evaluation.outcomes.outcome import Labels, Outcome
from fusion.evaluation.outcomes.survival import Survival
from fusion.features.table.schema import DURATION, TIME_AS_LABEL, coordinate
from fusion.interfaces import Task

if TYPE_CHECKING:
    from xarray import DataArray

OUTCOMES: dict[str, type[Outcome]] = {
    "binary": Binary,
    "multiclass": Multiclass,
    "regression": Continuous,
    "survival": Survival,
}
"""The class that reads and restores each task. With an order, "multiclass" gives `Ordinal`."""


def read_labels(
    texts: Sequence[str],
    subjects: Sequence[object],
    positive: str | None = None,
    task: Task | None = None,
    order: Sequence[str] | None = None,
) -> Labels:
    """Turn each row's label into an outcome and its truth.

    Without a `task` or an `order`, numbers are a continuous target unless they take few values
    that subjects share.
    """
    if task is None:
        continuous = order is None and _looks_continuous(texts, subjects)
        task = "regression" if continuous else "multiclass"
    return OUTCOMES[task].read(texts, positive, order)


def stored_outcome(stored: Mapping[str, Any]) -> Outcome:
    """Return the outcome of a run's summary, or of a saved predictor's header."""
    outcome = OUTCOMES[stored["task"]].restore(
        tuple(stored["classes"]), bool(stored.get("ordered"))
    )
    return replace(outcome, **{name: stored[name] for name in outcome.settings()})


def check_task(task: Task | None) -> None:
    """Refuse a task that no outcome has."""
    if task not in (None, *OUTCOMES):
        raise InputError(f"task = {task!r} is not an option. {nearest(str(task), OUTCOMES)}")


def task_of(table: DataArray, task: Task | None) -> Task | None:
    """Return the task that was set. Labels that came as a pandas Categorical are classes.

    A time to an event is refused without its events, since every subject would count as one.
    """
    if DURATION in table.attrs:
        if task not in (None, Survival.task):
            raise InputError(
                f"A duration and an event are for survival, not {task}. Leave one out."
            )
        return Survival.task
    if task == Survival.task and not are_times(coordinate(table, "label").tolist()):
        raise InputError(
            "The label does not say who was censored. Name the columns with --duration and --event "
            "(in Python, durations= and events=), or write a censored time as 12+."
        )
    task = task or ("multiclass" if table.attrs.get("categorical_label") else None)
    if task is None and TIME_AS_LABEL in table.attrs:
        raise InputError(table.attrs[TIME_AS_LABEL])
    return task


def order_of(given: object) -> list[str] | None:
    """Return, as text, an order of the classes that was passed from Python."""
    if given is None:
        return None
    if isinstance(given, str | Set) or not isinstance(given, Iterable):
        raise InputError(
            f"order = {given!r} is no list. Give the classes from first to last, such as "
            "['healthy', 'early', 'late']."
        )
    return [str(name) for name in given]


def _looks_continuous(texts: Sequence[str], subjects: Sequence[object]) -> bool:
    numbers = {text: number_of(text) for text in set(texts)}
    held = {(numbers[text], subject) for text, subject in zip(texts, subjects, strict=True)}
    counts = Counter(number for number, _ in held if number is not None)
    return len(counts) > MOST_NUMBERED_CLASSES or (
        len(counts) > FEW_CLASSES and min(counts.values()) == 1
    )
