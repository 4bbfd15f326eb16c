"""Finds the sheets in or beside a folder of images that describe its subjects."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from fusion.cohort.discovery.listed_subjects import find_listed_subjects
from fusion.cohort.discovery.propose_manifest import NO_CLASSES, NO_SUBJECTS, ProposedManifest
from fusion.cohort.images.reading.readers import Readers
from fusion.cohort.manifest.classes import FEW_CLASSES, class_names
from fusion.cohort.manifest.further_tables import JoinedSheets
from fusion.cohort.manifest.time_labels import find_endpoints
from fusion.cohort.tables.identifiers import has_identifier_header, header_words, role_of_header
from fusion.cohort.tables.read import read_every_sheet, read_sheet
from fusion.cohort.tables.sheets import SUFFIXES, Sheet, is_blank
from fusion.errors import InputError, listed
from fusion.interfaces.summary import JoinedTable
from fusion.study import Cohort

MOST_TRIED, MOST_BYTES = 20, 5_000_000
_CLINICAL = re.compile(r"(?i).*(clinic|metadata|outcome|spreadsheet).*|tables?|sheets?")
_OWN_FILES = re.compile(r"(?i)[.~].*|(manifest|features|predictions)(\.kept[^.]*)?\.csv")
"""Hidden files, a spreadsheet program's locks, and the tables that fusion itself writes."""
_LABEL_WORDS = (
    re.compile(r"\b(label|target|class|diagnosis|group|condition|genotype|phenotype)$"),
    re.compile(r"\b(outcome|response|responder|relapse|recurrence|mets|metasta\w+|malignan\w+)\b"),
    re.compile(r"^(vital |survival )?status\b|\b(event|death|dead|died)\b"),
)
"""The words in a label's header, with the likeliest first."""


@dataclass
class ProposedTables:
    files: list[Path] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    """Their columns that could be the label, with the likeliest first."""
    is_timed: bool = False
    """Whether the first of the `endpoints` is proposed, for want of any label."""
    endpoints: list[tuple[str, str]] = field(default_factory=list)
    """Their columns of durations, each with its column of events."""
    columns: list[str] = field(default_factory=list)


def _find_table_files(folder: Path, inside: Sequence[Path]) -> list[Path]:
    """Return the tables among the files `inside` a folder, the uppermost first, then those beside.

    Beside it means in its parent, or in a folder there whose name speaks of clinical data.
    """
    beside: list[Path] = []
    with suppress(OSError):
        near = sorted(folder.resolve().parent.iterdir())
        beside += near
        for other in near:
            if _CLINICAL.fullmatch(other.name) and other.is_dir() and not other.samefile(folder):
                beside += sorted(other.iterdir())

    def tables(files: Sequence[Path]) -> list[Path]:
        named = (f for f in files if f.name.lower().endswith(SUFFIXES) and f.is_file())
        small = (f for f in named if f.stat().st_size <= MOST_BYTES)
        return [f for f in small if not _OWN_FILES.fullmatch(f.name)][:MOST_TRIED]

    return tables(sorted(inside, key=lambda file: len(file.parts))) + tables(beside)


def propose_tables(
    layout: ProposedManifest, manifest: Path, folder: Path, inside: Sequence[Path]
) -> ProposedTables:
    """Try to join each table to the `manifest` of `layout`, and add what was found to `layout`.

    `inside` are the folder's files that are no images. Subjects that the names did not show are
    taken from a table, if it has them.
    """
    if not (files := _find_table_files(folder, inside)):
        return ProposedTables()
    sheet = read_sheet(manifest)
    joined, found, refusals = _join_tables(layout, sheet, files)
    if not found.files and _take_listed_subjects(layout, files):
        joined, found, refusals = _join_tables(layout, sheet, files)
    if not found.files:
        for file, refusal in refusals.items():
            is_meant = file.parent == folder or any(map(_CLINICAL.fullmatch, file.parts[-2:]))
            if is_meant and file.suffix.lower() != ".txt":
                layout.inferred.setdefault("Not joined", refusal)
        return found

    merged = joined.sheets[0]
    layout.inferred["Tables"] = "\n".join(joined.notes())
    layout.unresolved += merged.cell_problems(merged.headers.index("label"))
    found.columns = [merged.headers[at] for at in merged.origins]
    if not any(row.subject for row in layout.rows):
        _add_subjects(layout, merged, joined.tables)
    found.endpoints = find_endpoints(
        {merged.headers[at]: merged.texts(at) for at in merged.origins}
    )
    if not any(row.label for row in layout.rows):
        layout.unresolved[layout.unresolved.index(NO_CLASSES)] = _guess_outcome(found, merged)
    return found


def _join_tables(
    layout: ProposedManifest, sheet: Sheet, files: Sequence[Path]
) -> tuple[JoinedSheets, ProposedTables, dict[Path, str]]:
    """Join those of the files that describe the cohort, and say why others were refused."""
    at, names = sheet.headers.index("subject"), tuple(row.subject for row in layout.rows)
    headers, columns = list(sheet.headers), list(sheet.columns)
    headers[at], columns[at] = "subject" if any(names) else "", names
    cohort = Cohort(manifest=sheet.path, subject="subject", label="label")
    sheets = [replace(sheet, headers=headers, columns=columns)]
    joined, found = JoinedSheets(sheets, cohort, Readers.installed(), views={}), ProposedTables()
    subjects, refusals = len({row.subject or row.sample for row in layout.rows}), {}
    for file in files:
        tried = replace(joined, sheets=[*joined.sheets], tables=[], passed_over=[])
        try:
            tried.add(file)
        except InputError as error:
            refusals[file] = str(error)
            continue
        is_output = tried.sheets[0].find("prediction") is not None  # As `fusion predict` writes.
        if not is_output and any(_is_of_cohort(table, subjects) for table in tried.tables):
            joined = replace(tried, tables=joined.tables + tried.tables)
            found.files.append(file)
    return joined, found, refusals


def _take_listed_subjects(layout: ProposedManifest, files: Sequence[Path]) -> bool:
    """Set the subjects to those of a table's column of patients, if the paths hold them."""
    for sheet, at in _subject_columns(files):
        if names := find_listed_subjects(layout.rows, sheet.texts(at)):
            for row, name in zip(layout.rows, names, strict=True):
                row.subject = name
            layout.inferred["Subjects"] = (
                f"{len(set(names)):,}, from names such as '{names[0]}', as in the column "
                f"'{sheet.headers[at]}' of {sheet.name}"
            )
            with suppress(ValueError):
                layout.unresolved.remove(NO_SUBJECTS)
            return True
    return False


def _subject_columns(files: Sequence[Path]) -> Iterator[tuple[Sheet, int]]:
    for file in files:
        with suppress(InputError):
            sheets = read_every_sheet(file, ["subject"], None)
            for sheet in (each for each in sheets if isinstance(each, Sheet)):
                for at, header in enumerate(sheet.headers):
                    if role_of_header(header) == "subject":
                        yield sheet, at


def _is_of_cohort(table: JoinedTable, subjects: int) -> bool:
    """Whether most of the table's rows, or most of the subjects, matched. A few may by chance."""
    matched = table["matched"]
    return matched > 1 and (2 * matched >= subjects or matched > len(table["not_in_manifest"]))


def _add_subjects(layout: ProposedManifest, sheet: Sheet, tables: Sequence[JoinedTable]) -> None:
    """Fill in the subjects from a column that is headed as patients, animals or donors."""

    def candidates() -> Iterator[tuple[str, list[str]]]:
        for at in sheet.origins:
            if has_identifier_header(sheet.headers[at], sheet.columns[at]):
                yield sheet.headers[at], sheet.texts(at)
        for table in tables:
            absent = set(table["not_in_table"])
            for header in table["joined_by"]:
                yield header, ["" if row.sample in absent else row.sample for row in layout.rows]

    for header, names in candidates():
        if role_of_header(header) == "subject":
            for row, name in zip(layout.rows, names, strict=True):
                row.subject = "" if is_blank(name) else name
            count = len({row.subject for row in layout.rows} - {""})
            layout.inferred["Subjects"] = f"{count:,}, from the column '{header}'"
            if all(row.subject for row in layout.rows):
                layout.unresolved.remove(NO_SUBJECTS)
            return


def _guess_outcome(found: ProposedTables, sheet: Sheet) -> str:
    """Choose among the joined columns, and return what the user is left to do.

    A label is headed like one and has a few classes. An event that has a duration is none, since
    it would count a subject who left the study early as one who stayed well.
    """
    events, ranked = {event for _, event in found.endpoints}, []
    for at in (at for at in sheet.origins if sheet.headers[at] not in events):
        words = header_words(sheet.headers[at])
        kinds = [rank for rank, pattern in enumerate(_LABEL_WORDS) if pattern.search(words)]
        counts = Counter(filter(None, class_names(sheet.texts(at)) if kinds else ()))
        if 2 <= len(counts) <= FEW_CLASSES and min(counts.values()) > 1:
            ranked.append((kinds[0], len(counts), at, counts))
    ranked.sort()
    found.labels = [sheet.headers[at] for *_, at, _ in ranked]
    if ranked:
        *_, best, counts = ranked[0]
        classes = listed(f"{name} ({count:,})" for name, count in counts.most_common())
        return (
            f"The label is only a guess, from its header: '{sheet.headers[best]}' of "
            f"{sheet.origins[best][-1].sheet.name}, with {classes}. Check it in study.toml."
        )
    if found.endpoints:
        found.is_timed = True
        duration, event = found.endpoints[0]
        return (
            f"The outcome is only a guess, from its headers: the duration '{duration}' with the "
            f"event '{event}'. Check it in study.toml."
        )
    return (
        "The names show no classes. In study.toml, set `label` to a column of the tables, or fill "
        "in the manifest's label column."
    )
