"""Turns labels, which are text, into a task and its targets."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from typing import get_args

import numpy as np
from xarray import DataArray

from fusion.cohort.manifest.classes import (
    FEW_CLASSES,
    MOST_NUMBERED_CLASSES,
    class_names,
    matching_classes,
    number_of,
)
from fusion.errors import InputError, listed, nearest, refuse
from fusion.interfaces import Floats, Task
from fusion.spelling import normalise_name

MOST_CLASSES = 500
_NEGATIVE = re.compile(
    r"(no|not|non|without)([\W_].*)?|non.+|.*[\W_](free|neg|negative)|.*-|n|false|neg|negative|"
    r"control|ctrl|normal|healthy|benign|wt|wild.?type|sham|vehicle|untreated|quiescent|resting"
)


@dataclass(frozen=True)
class Labels:
    task: Task
    classes: tuple[str, ...]
    """Empty for a continuous target. Of two classes, the positive one is last."""
    targets: Floats


def check_task(task: Task | None) -> None:
    if task not in (None, *get_args(Task)):
        raise InputError(f"task = {task!r} is not an option. {nearest(str(task), get_args(Task))}")


def encode(
    texts: Sequence[str],
    subjects: Sequence[object],
    positive: str | None = None,
    task: Task | None = None,
    order: Sequence[str] | None = None,
) -> Labels:
    """Numbers are a continuous target unless they take few values that subjects share.

    With an `order`, they are classes in that order.
    """
    if order is not None and task == "regression":
        raise InputError("An order is for classes, but the task is regression. Leave one out.")
    numbers = {text: number_of(text) for text in set(texts)}
    words = sorted(text for text, number in numbers.items() if number is None)
    held = {(numbers[text], subject) for text, subject in zip(texts, subjects, strict=True)}
    counts = Counter(number for number, _ in held if number is not None)
    continuous = len(counts) > MOST_NUMBERED_CLASSES or (
        len(counts) > FEW_CLASSES and min(counts.values()) == 1
    )
    if task == "regression" or (task is None and order is None and continuous):
        if words:
            raise InputError(
                f"The labels are a continuous target, but some are not numbers: {listed(words)}. "
                "Correct or empty those cells, or set the task to multiclass."
            )
        if len(counts) < 2:
            raise InputError("Every label is the same number, so there is nothing to predict.")
        return Labels("regression", (), np.array([[numbers[text]] for text in texts], float))

    names = class_names(texts)
    classes = sorted(
        set(names), key=lambda name: (normalise_name(name), name) if words else (numbers[name],)
    )
    if len(classes) < 2:
        raise InputError(
            f"Every label is '{classes[0]}', so there is nothing to separate. "
            "Choose a label column with at least two classes."
        )
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"There are {len(classes):,} different labels, and the limit is {MOST_CLASSES}. "
            "Check that the label column is not one of names."
        )
    if len(classes) > 2 and (task == "binary" or positive is not None):
        raise InputError(
            f"A positive class needs exactly two classes, and there are {len(classes)}: "
            f"{listed(classes)}. Leave it unset, or correct the labels."
        )
    if order is not None:
        classes = _in_order(classes, order)
        if positive is not None and not _is_positive(classes[1], positive, classes):
            raise InputError(
                f"The positive class is the last of the order, '{classes[1]}', and not "
                f"'{positive}'. Leave it unset, or reverse the order."
            )
    elif len(classes) == 2:
        classes = sorted(classes, key=lambda name: _is_positive(name, positive, classes))
    position = {name: number for number, name in enumerate(classes)}
    one_hot = np.eye(len(classes))[[position[name] for name in names]]
    if len(classes) == 2:
        return Labels("binary", tuple(classes), one_hot[:, 1:].copy())
    return Labels("multiclass", tuple(classes), one_hot)


def task_of(table: DataArray, task: Task | None) -> Task | None:
    """Return the task that was set. Labels that came as a pandas Categorical are classes."""
    return task or ("multiclass" if table.attrs.get("categorical_label") else None)


def order_of(given: object) -> list[str] | None:
    """An order that was passed from Python, as text."""
    if given is None:
        return None
    if isinstance(given, str | Set) or not isinstance(given, Iterable):
        raise InputError(
            f"order = {given!r} is no list. Give the classes from first to last, such as "
            "['healthy', 'early', 'late']."
        )
    return [str(name) for name in given]


def _in_order(classes: Sequence[str], order: Sequence[str]) -> list[str]:
    """`classes`, as the labels spell them."""
    found = [_class_called(stage, classes) for stage in order]
    unplaced = [name for name in classes if name not in found]
    problems = [
        f"The order has '{stage}', but no label is that. "
        + (nearest(stage, unplaced) if unplaced else "Take it out of the order.")
        for stage, name in zip(order, found, strict=True)
        if name is None
    ]
    problems += [
        f"The order has '{name}' more than once. List each class once."
        for name in classes
        if found.count(name) > 1
    ]
    if unplaced:
        problems.append(
            f"These labels are not in the order: {listed(unplaced)}. List every class from first "
            "to last, or correct or empty those cells."
        )
    refuse(problems)
    return sorted(classes, key=found.index)


def _class_called(typed: str, classes: Sequence[str]) -> str | None:
    matches = matching_classes(typed, classes)
    if len(matches) > 1:
        raise InputError(
            f"'{typed}' could mean any of the classes {listed(matches)}. Write it in the same "
            "case as the labels."
        )
    return matches[0] if matches else None


def _is_positive(name: str, positive: str | None, classes: Sequence[str]) -> bool:
    if positive is None:
        return not _NEGATIVE.fullmatch(normalise_name(name))
    if (meant := _class_called(positive, classes)) is None:
        raise InputError(f"No label is '{positive}'. {nearest(positive, list(classes))}")
    return name == meant
