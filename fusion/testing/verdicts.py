"""Checks registered entries in turn, with a verdict for each."""

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from traceback import extract_tb
from typing import Any, Literal

from fusion.errors import InputError, listed
from fusion.registry import BUILT_IN, Listing, catalogue, load
from fusion.testing.battery import check_named

Outcome = Literal["passed", "FAILED", "UNCHECKED"]


def choose(kind: str, uses: Sequence[Mapping[str, Any]]) -> list[Listing]:
    """Return the entries to `judge`: those that `uses` names, or else all that are not built in.

    `uses` may also name whole packages.
    """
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
    return chosen


def judge(listing: Listing, files: Sequence[Path]) -> tuple[Outcome, str]:
    """Check an entry, and return the outcome and its reason.

    The example `files` are given to a step, or to a reader of their suffix.
    """
    try:
        entry = load(catalogue().find(listing.kind, listing.name))
    except InputError as error:
        return "FAILED" if listing.available else "UNCHECKED", str(error)
    if listing.kind == "reader":
        suffixes = tuple(getattr(entry, "suffixes", ()))
        files = [file for file in files if file.name.lower().endswith(suffixes)]
    examples = (files or listing.examples) if listing.kind in ("reader", "step") else ()
    if listing.kind == "reader" and not examples:
        return "UNCHECKED", "Give --example a file with its suffix, or list some in its registry."
    try:
        check_named(listing.kind, listing.name, examples=examples, **listing.example_settings)
    except InputError as error:
        return "UNCHECKED", f"{error} Give settings as {listing.name}:key=value."
    except AssertionError as error:
        return "FAILED", f"{error} {_place(listing, error.__cause__)}"
    except (Exception, SystemExit) as error:
        return "FAILED", f"It raised {error!r}. {_place(listing, error)}"
    return "passed", f"on {listed(Path(each).name for each in examples)}" if examples else ""


def _place(listing: Listing, error: BaseException | None) -> str:
    """Point to the last line of the entry's own module that an error passed through."""
    file = getattr(sys.modules[load(listing).__module__], "__file__", None)
    frames = extract_tb(error.__traceback__ if error else None)
    lines = [frame.lineno for frame in frames if frame.filename == file]
    return f"See {file}:{lines[-1]}." if lines else ""


def _spelling(package: str) -> str:
    """Normalise a package's name as pip does."""
    return re.sub(r"[-_.]+", "-", package).lower()
