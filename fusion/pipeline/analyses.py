"""Chooses a run's analyses from the registry, runs them, and adds what they find to the run."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from fusion.errors import Stopped
from fusion.interfaces import Analysis, Findings, ReportSection
from fusion.interfaces.attachment import Attachment
from fusion.pipeline.run_view import RunView
from fusion.registry import BUILT_IN, catalogue, create
from fusion.report.drawing.render_exhibits import describe_error, render_exhibits, with_text
from fusion.results.record import Explanation, RunData
from fusion.storage.paths import without_folders
from fusion.study import Compare
from fusion.study.entry_spec import labels_of

_FILE = re.compile(r"(?!(figures|explanations|information|images)/)\w[\w-]*/\w[\w.-]*")
"""A path in a folder that no other part of a run writes to."""


def choose_analyses(settings: Compare) -> dict[str, Callable[[], Analysis]]:
    """Return, by label and in the order of the registry, a way to create each analysis to run.

    Those that the study names are created here, so that a mistake is refused before any fit.
    """
    skipped = {catalogue().find("analysis", name).name for name in settings.skipped_analyses or ()}
    uses = [use for use in settings.analyses or () if use.use not in skipped]
    for use in uses:
        use.create(Analysis)
    named = dict(zip(labels_of(uses), uses, strict=True))
    unasked = ("always", "explain") if settings.explain else ("always",)
    chosen: dict[str, Callable[[], Analysis]] = {}
    for listing in catalogue().listings:
        if listing.kind != "analysis" or listing.name in skipped:
            continue
        own = {label: use for label, use in named.items() if use.use == listing.name}
        for label, use in own.items():
            chosen[label if len(own) > 1 else listing.name] = partial(use.create, Analysis)
        if not own and listing.runs in unasked:
            chosen[listing.name] = partial(create, Analysis, listing.name)
    for label, use in named.items():
        if not use.registered:
            name = type(use.create(Analysis)).__name__
            chosen[label if name in chosen else name] = partial(use.create, Analysis)
    return chosen


def run_analyses(
    record: RunData, settings: Compare, view_of: Callable[[RunData], RunView]
) -> RunData:
    """Return the run with the findings of its analyses. One that fails leaves only a note."""
    for name, make in choose_analyses(settings).items():
        try:
            record = add_findings(record, name, make().analyse(view_of(record)))
        except Stopped:
            raise
        except (Exception, SystemExit) as error:
            note = f"The analysis '{name}' failed; the scores are not affected. "
            note += describe_error(error)
            record = add_findings(record, name, Findings(notes=[note]))
    return record


def add_findings(record: RunData, name: str, findings: Findings) -> RunData:
    """Return the run with one analysis's findings. Raise an error if they cannot be stored."""
    if not isinstance(findings, Findings):
        raise TypeError(f"It must return fusion.Findings, not {type(findings).__name__}.")
    summary: Any = dict(record.summary)
    if values := as_json(dict(findings.summary)):
        if _is_built_in(name):
            summary |= values
        else:
            summary["analyses"] = {**summary.get("analyses", {}), name: values}
    notes = [findings.notes] if isinstance(findings.notes, str) else findings.notes
    summary["notes"] = summary["notes"] + as_json([without_folders(str(note)) for note in notes])
    explanations = dict(record.explanations)
    sections = [store_section(section, explanations) for section in findings.sections]
    explanations |= render_exhibits(map(with_text, findings.exhibits), explanations)
    sections = [*(record.sections or ()), *sections]
    for path, file in findings.files.items():
        if not (_FILE.fullmatch(path) and isinstance(file, Attachment)) or path in record.files:
            raise ValueError(f"'{path}' must be a fusion.Attachment, in a folder of its own.")
    files = {**record.files, **findings.files}
    return replace(
        record, summary=summary, explanations=explanations, sections=sections, files=files
    )


def store_section(section: ReportSection, explanations: dict[str, Explanation]) -> ReportSection:
    """Draw the section's exhibits into `explanations`, and return it with their names instead."""

    def blocks() -> Iterator[Mapping[str, Any]]:
        for block in section.blocks:
            if block["kind"] == "exhibit":
                drawn = render_exhibits([with_text(block["exhibit"])], explanations)
                explanations.update(drawn)
                kept = {key: value for key, value in block.items() if key != "exhibit"}
                yield kept | {"name": next(iter(drawn))}
            else:
                yield block

    if not all(isinstance(text, str) for text in (section.name, section.title, section.chapter)):
        raise TypeError("A section's name, title and chapter must be text.")
    return ReportSection(**as_json(asdict(replace(section, blocks=tuple(blocks())))))


def as_json(values: Any) -> Any:
    """Return the values as strict JSON holds them. An undefined or unbounded number is None."""

    def convert(value: object) -> object:
        if isinstance(value, np.generic | np.ndarray):
            return value.tolist()
        raise TypeError(f"JSON cannot hold a value of type {type(value).__name__}.")

    text = json.dumps(values, default=convert, ensure_ascii=False).encode(errors="replace")
    return json.loads(text, parse_constant=lambda _: None)


def _is_built_in(name: str) -> bool:
    wanted = "analysis", name, BUILT_IN
    return any((each.kind, each.name, each.source) == wanted for each in catalogue().listings)
