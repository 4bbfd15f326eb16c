"""Describes invalid settings in sentences with a remedy."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from fusion.errors import nearest

if TYPE_CHECKING:
    from pydantic import ValidationError

Keys = Mapping[tuple[str | int, ...], list[str]]
"""The valid keys of each table, by the path to it."""
_TYPE = re.compile(r"constrained-|[\w-]+\[|(int|float|str|bool)$")


def describe_errors(error: ValidationError, keys: Keys) -> list[str]:
    """Return a sentence for each invalid setting."""
    sentences, told = [], set()
    for problem in error.errors():
        place = problem["loc"]
        # A setting that may be of several types fails as each, and the first says enough.
        branch = next((at for at, part in enumerate(place) if at and _TYPE.match(str(part))), None)
        if branch and problem["type"] != "extra_forbidden":
            if (place := place[:branch]) in told:
                continue
            told.add(place)
        name = ".".join(map(str, place))
        cause = problem["msg"].removeprefix("Value error, ").rstrip(".")
        if problem["type"] == "extra_forbidden":
            remedy = nearest(str(place[-1]), keys.get(place[:-1], []))
            sentences.append(f"'{name}' is not a setting. {remedy}")
        elif problem["type"] == "literal_error" and (
            options := re.findall(r"'([^']*)'", problem["ctx"]["expected"])
        ):
            remedy = nearest(str(problem["input"]).lower(), options)
            sentences.append(f"{name} = {problem['input']!r} is not an option. {remedy}")
        elif problem["type"] == "missing":
            sentences.append(f"'{name}' is required.")
        elif not place or isinstance(problem["input"], dict):
            sentences.append(f"{name}: {cause}." if name else f"{cause}.")
        else:
            sentences.append(f"{name} = {problem['input']!r}: {cause}.")
    return sentences
