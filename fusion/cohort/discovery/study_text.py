"""Writes the study file that `fusion init` proposes, with comments on what is left to choose."""

from collections.abc import Mapping, Sequence
from textwrap import fill
from typing import Any

import tomli_w

from fusion.cohort.discovery.layout import ProposedManifest
from fusion.cohort.discovery.masks.pairing import COMPARTMENTS
from fusion.cohort.discovery.sheets.propose_columns import ProposedColumns
from fusion.cohort.images.address import ALL
from fusion.errors import listed
from fusion.registry import defaults

_STUDY = """\
# Proposed by `fusion init`. Next: `fusion check`, then `fusion run`, on this file.
format = 1

[cohort]
manifest = "manifest.csv"
{tables}{outcome}\
# Whose sample each row is. Only if no two rows can be from one patient, animal or donor,
# replace the next line with: subject_per_row = true
subject = "subject"
{site}# axes = "zyx"     # For stacks that do not say what their pages are: "zyx" or "cyx".
{labels}{columns}
# `fusion plugins list` shows what can be named under [features] and [compare].
[compare]
# folds = 5
{reference}"""
_ONE_LABEL = """\
# mask_label = 1   # For masks with several labels or structures: a number or a name.
"""
_ALL_LABELS = 'mask_label = "all"   # The masks are label images, so each label is an object.\n'
_CLINICAL_VIEW = """\
# [views]
# clinical = ["age", "sex"]   # Only what was known when the images were taken.
"""
_REFERENCE = '# reference = "clinical"   # Asks whether the images add to that view.\n'


def write_study(
    layout: ProposedManifest,
    chosen: ProposedColumns,
    tables: Sequence[str],
    headers: Sequence[str],
    modalities: Mapping[str, Any],
) -> str:
    """Return the study file. `tables` are paths from its folder, and `headers` their columns."""
    labels = {None: _ONE_LABEL, ALL: _ALL_LABELS}.get(layout.mask_label)
    columns = _comment(
        f"The tables' columns are: {_quote(headers, 40)}. They are used only where you name them. "
        'To check the score against a column, add a line such as covariates = ["age"] here. To '
        "predict from it, put it under [views]."
    )
    text = _STUDY.format(
        tables=tomli_w.dumps({"tables": tables}) if tables else "",
        outcome=_write_outcome(chosen),
        site=_write_site(chosen),
        labels=labels or tomli_w.dumps({"mask_label": layout.mask_label}),
        columns=f"\n{columns}{_CLINICAL_VIEW}" if tables else "",
        reference=_REFERENCE if tables else "",
    )
    text += "\n" + tomli_w.dumps({"modalities": modalities}) if modalities else ""
    return text + _write_cell_step(layout, layout.mask_label == ALL) + _write_readers(layout)


def _write_site(chosen: ProposedColumns) -> str:
    if chosen.site:
        also = f" It could also be: {_quote(chosen.batches, 5)}." if chosen.batches else ""
        about = _comment(f"A GUESS at the batch. Subjects are compared within their batch.{also}")
        return about + tomli_w.dumps({"site": chosen.site})
    if chosen.batches:
        about = _comment("To compare subjects only within their batch:")
        return f"{about}# {tomli_w.dumps({'site': chosen.batches[0]})}"
    return ""


def _write_cell_step(layout: ProposedManifest, has_objects: bool) -> str:
    """Return the step that gives a row for each cell, as a comment unless masks are named so."""
    are_cells = any(COMPARTMENTS.keys() & row.files.keys() for row in layout.rows)
    if not (are_cells or has_objects):
        return ""
    lines = "[[steps]]   # A row for each cell of the masks.", f'use = "{defaults("cells")[0]}"'
    return "\n" + "".join(f"{'' if are_cells else '# '}{line}\n" for line in lines)


def _write_readers(layout: ProposedManifest) -> str:
    """Return the section that keeps further readers' masks for their agreement with the first."""
    filled = {column for row in layout.rows for column in row.files}
    further = {
        first: own
        for first, columns in layout.second_reader.items()
        if first in filled and (own := sorted(filled.intersection(columns)))
    }
    return "\n" + tomli_w.dumps({"robustness": {"second_reader": further}}) if further else ""


def _write_outcome(chosen: ProposedColumns) -> str:
    """Return the lines that name the label or the time to an event, with the other choices."""
    times = [f"{duration!r} with {event!r}" for duration, event in chosen.endpoints]
    keys = {"label": chosen.label or "label"}
    if chosen.is_timed:
        keys = dict(zip(("duration", "event"), chosen.endpoints[0], strict=True))
        times.pop(0)
    lines = tomli_w.dumps(keys)
    if chosen.has_outcome:
        lines = _comment("A GUESS: check it.") + lines
    if chosen.rivals:
        lines += _comment(f"The label could also be: {_quote(chosen.rivals, 8)}.")
    if times:
        lines += _comment(
            f"For a time to an event, `duration` and `event` could be: {listed(times, 5)}."
        )
    return lines


def _quote(headers: Sequence[str], most: int) -> str:
    return listed(map(repr, headers), most)


def _comment(text: str) -> str:
    return fill(text, 100, initial_indent="# ", subsequent_indent="# ") + "\n"
