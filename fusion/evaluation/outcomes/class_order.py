"""Puts the classes in order: the stages as the user listed them, or the positive class last."""

import re
from collections.abc import Iterable, Sequence

from fusion.cohort.manifest.classes import REST, matching_classes, number_of
from fusion.errors import InputError, listed, nearest, refuse
from fusion.spelling import normalise_name

MOST_CLASSES = 500
_NEGATIVE = re.compile(
    r"(no|not|non|without)([\W_].*)?|non.+|.*[\W_](free|neg|negative)|.*-|n|false|neg|negative|"
    r"control|ctrl|normal|healthy|benign|wt|wild.?type|sham|vehicle|untreated|quiescent|resting"
)


def order_classes(
    names: Iterable[str], positive: str | None, order: Sequence[str] | None, only_two: bool
) -> tuple[str, ...]:
    """Return the distinct `names` in the order of their outputs, or refuse them as classes."""
    numbers = {name: number_of(name) for name in names}
    words = None in numbers.values()
    classes = sorted(
        numbers, key=lambda name: (normalise_name(name), name) if words else (numbers[name],)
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
    if len(classes) > 2 and (only_two or positive is not None):
        raise InputError(
            f"A positive class needs exactly two classes, and there are {len(classes)}: "
            f"{listed(classes)}. Leave it unset, correct the labels, or set one class against all "
            "others with --versus-rest."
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
    return tuple(classes)


def _in_order(classes: Sequence[str], order: Sequence[str]) -> list[str]:
    """Sort `classes` as the user's `order` lists them, keeping the spelling of the labels."""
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
        return name != REST if REST in classes else not _NEGATIVE.fullmatch(normalise_name(name))
    if (meant := _class_called(positive, classes)) is None:
        raise InputError(f"No label is '{positive}'. {nearest(positive, list(classes))}")
    return name == meant
