"""Checks registered entries in turn, with a verdict for each."""

import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from traceback import extract_tb
from typing import Any, Literal

from fusion.errors import InputError, refuse
from fusion.registry import BUILT_IN, Listing, catalogue, load
from fusion.testing.battery import check_named

Outcome = Literal["passed", "FAILED", "UNCHECKED"]


def choose(kind: str, uses: Sequence[Mapping[str, Any]], files: Sequence[Path]) -> list[Listing]:
    """The entries and packages in `uses`, or else all that are not built in, ready to `judge`."""
    refuse([f"There is no example {file}. Check the path." for file in files if not file.is_file()])
    found = catalogue()
    of_kind = [each for each in found.listings if kind in ("", each.kind)]
    chosen = [] if uses else [each for each in of_kind if each.source != BUILT_IN]
    if not (uses or chosen or found.broken):
        raise InputError(
            f"No {kind or 'entry'} of a plugin is installed. Run `pip install ./FOLDER`, give "
            "--registry PATH, or name a built-in entry."
        )
    for use in uses:
        settings = dict(use)
        name = settings.pop("use")
        package = [each for each in of_kind if _spelling(each.source) == _spelling(name)]
        for each in package or found.named(name, kind):
            chosen.append(replace(each, example_settings={**each.example_settings, **settings}))
    return [replace(each, examples=tuple(files) or each.examples) for each in chosen]


def judge(listing: Listing) -> tuple[Outcome, str]:
    """The outcome, and its reason in one line."""
    with redirect_stdout(sys.stderr):
        outcome, reason = _judge(listing)
    return outcome, " ".join(reason.split())


def _judge(listing: Listing) -> tuple[Outcome, str]:
    try:
        load(catalogue().find(listing.kind, listing.name))
    except InputError as error:
        return "FAILED" if listing.available else "UNCHECKED", str(error)
    if listing.kind == "reader" and not listing.examples:
        return "UNCHECKED", "Give it a file with --example, or list examples in its registry."
    try:
        check_named(
            listing.kind, listing.name, examples=listing.examples, **listing.example_settings
        )
    except InputError as error:
        return "UNCHECKED", f"{error} Give settings as {listing.name}:key=value."
    except AssertionError as error:
        return "FAILED", f"{error} {_place(listing, error.__cause__)}"
    except (Exception, SystemExit) as error:
        return "FAILED", f"It raised {error!r}. {_place(listing, error)}"
    return "passed", ""


def _place(listing: Listing, error: BaseException | None) -> str:
    """The last line of the entry's own module that an error passed through."""
    file = getattr(sys.modules[load(listing).__module__], "__file__", None)
    frames = extract_tb(error.__traceback__ if error else None)
    lines = [frame.lineno for frame in frames if frame.filename == file]
    return f"See {file}:{lines[-1]}." if lines else ""


def _spelling(package: str) -> str:
    """As pip compares names."""
    return re.sub(r"[-_.]+", "-", package).lower()
