"""Finds the sheets in or beside a folder of images that describe its subjects."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from fusion.cohort.discovery.layout import ProposedManifest
from fusion.cohort.discovery.names.wells import find_wells
from fusion.cohort.discovery.row_roles import add_wells, take_wells_as_subjects, well_subjects
from fusion.cohort.discovery.sheets.listed_subjects import (
    find_listed,
    find_places,
    take_listed_subjects,
)
from fusion.cohort.discovery.sheets.plate_maps import describe_wells, read_plate_maps
from fusion.cohort.images.reading.readers import Readers
from fusion.cohort.manifest.further_tables import JoinedSheets
from fusion.cohort.tables.identifiers import (
    has_identifier_header,
    is_headed_as_subjects,
    role_of_header,
)
from fusion.cohort.tables.read import read_every_sheet
from fusion.cohort.tables.sheets import SUFFIXES, Sheet, is_blank
from fusion.errors import InputError, listed
from fusion.interfaces.summary import JoinedTable
from fusion.spelling import normalise_header
from fusion.study import Cohort

MOST_TRIED, MOST_BYTES, MANY_FEATURES = 20, 5_000_000, 10
_CLINICAL = re.compile(r"(?i).*(clinic|metadata|outcome|spreadsheet).*|tables?|sheets?")
_OWN_FILES = re.compile(r"(?i)[.~].*|(manifest|features|predictions)(\.kept[^.]*)?\.csv")
"""Hidden files, a spreadsheet program's locks, and the tables that fusion itself writes."""


@dataclass
class ProposedTables:
    files: list[Path] = field(default_factory=list)
    """The tables to join."""
    copied: list[Path] = field(default_factory=list)
    """The plate maps and other tables whose columns are in the manifest."""
    columns: dict[str, list[str]] = field(default_factory=dict)
    """The columns of both, with a cell for each of the manifest's rows."""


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
    layout: ProposedManifest, write: Callable[[], Sheet], folder: Path, inside: Sequence[Path]
) -> ProposedTables:
    """Try to join each table to the manifest, and add what was found to `layout`.

    `write` saves the manifest as `layout` then is, and `inside` are the folder's files that are no
    images. Subjects are spelt as a table spells them, and taken from it if the names show none.
    """
    found = ProposedTables()
    read = {file: _sheets_of(file) for file in _find_table_files(folder, inside)}
    files = [file for file in read if not any(_is_output(sheet, layout) for sheet in read[file])]
    maps = _take_plate_maps(layout, files, found, folder.resolve().name)
    if not (files := [file for file in files if file not in found.copied]):
        return found
    sheets = [sheet for file in files if file not in maps for sheet in read[file]]
    _rename_clashes(layout, [sheet for file in files for sheet in read[file]], found)
    if sheets and not layout.has_wells_as_subjects:
        take_listed_subjects(layout, sheets)
        if "subject" not in layout.rows[0].stated:
            _take_subjects_of_pieces(layout, sheets, found)
        files = [file for file in files if file not in found.copied]
    joined, found.files, refusals = _join_tables(layout, write(), files)
    for file, refusal in refusals.items() if not (found.files or found.copied) else ():
        is_meant = file.parent == folder or any(map(_CLINICAL.fullmatch, file.parts[-2:]))
        if is_meant and file.suffix.lower() != ".txt":
            unknown = f"{file.name}, as no part of the images' names is among its subjects"
            layout.inferred.setdefault("Not joined", refusal if layout.rows[0].subject else unknown)
    if found.files:
        merged = joined.sheets[0]
        layout.say("Tables", "\n".join(joined.notes()))
        layout.unresolved += merged.cell_problems(merged.headers.index("label"))
        found.columns |= {merged.headers[at]: merged.texts(at) for at in merged.origins}
        if not any(row.subject for row in layout.rows):
            _add_subjects(layout, merged, joined.tables)
    return found


def _sheets_of(file: Path) -> list[Sheet]:
    with suppress(InputError):
        return [s for s in read_every_sheet(file, ["subject"], None) if isinstance(s, Sheet)]
    return []


def _is_output(sheet: Sheet, layout: ProposedManifest) -> bool:
    """Whether `fusion predict` or `fusion extract` wrote a table, whatever it was named."""
    channels = tuple(f"{column}_" for column in layout.rows[0].files)
    has_features = sum(header.startswith(channels) for header in sheet.headers) >= MANY_FEATURES
    is_extracted = has_features and {"subject", "sample"} <= set(sheet.headers)
    return is_extracted or sheet.find("prediction") is not None


def _rename_clashes(
    layout: ProposedManifest, sheets: Sequence[Sheet], found: ProposedTables
) -> None:
    """Rename the manifest's date, plate or well if a table has that header too."""
    taken = {normalise_header(header) for sheet in sheets for header in sheet.headers}
    layout.columns = {
        f"image_{name}" if name in taken and name not in found.columns else name: cells
        for name, cells in layout.columns.items()
    }


def _take_plate_maps(
    layout: ProposedManifest, files: Sequence[Path], found: ProposedTables, folder: str
) -> list[Path]:
    """Describe the wells by the plate maps among `files`, and return those.

    One list of one plate's wells can be joined by subject. Other maps are copied into the manifest.
    """
    wells = find_wells([row.parts for row in layout.rows])
    names = layout.columns.get("well") or (wells.names if wells else [])
    maps = read_plate_maps(files) if names else []
    maps = [m for m in maps if any(len(c.keys() & set(names)) > 1 for c in m.cells.values())]
    if not maps:
        return []
    if wells:
        add_wells(layout, wells)
    is_stated = "subject" in layout.rows[0].stated
    # Wells of the rows M and P pass for mice and patients, until a map shows what they are.
    if not is_stated and (
        not layout.rows[0].subject or layout.rows[0].subject in (wells.words if wells else ())
    ):
        take_wells_as_subjects(layout)
    columns, used = describe_wells(maps, names, layout.columns.get("plate", [folder] * len(names)))
    donors = [h for h, c in columns.items() if role_of_header(h) == "subject" and len(set(c)) > 1]
    is_joinable = len(maps) == 1 and maps[0].spelling and "plate" not in layout.columns
    if is_joinable and layout.has_wells_as_subjects and not donors:
        for row, well in zip(layout.rows, names, strict=True):
            row.subject = maps[0].spelling.get(well, well)
        return used
    if not used:
        layout.say(
            "Not joined",
            f"{listed({m.file.name: None for m in maps})} describes wells, but not for each plate "
            f"by its name. Give it a column 'plate' with: "
            f"{listed(dict.fromkeys(layout.columns.get('plate', [folder])), 5)}.",
        )
        return []
    if donors and layout.has_wells_as_subjects:
        layout.columns["plate_well"] = well_subjects(layout)
        pairs = zip(columns.pop(donors[0]), well_subjects(layout), strict=True)
        layout.set_subjects([d or well for d, well in pairs], f"the column '{donors[0]}'", True)
    _copy_columns(layout, columns, used, found)
    return used


def _copy_columns(
    layout: ProposedManifest,
    columns: Mapping[str, list[str]],
    files: Sequence[Path],
    found: ProposedTables,
) -> None:
    """Put the columns of tables that cannot be joined by subject into the manifest itself."""
    taken = {"sample", "subject", "label", *layout.columns, *layout.rows[0].files}
    own = {f"sheet_{h}" if normalise_header(h) in taken else h: c for h, c in columns.items()}
    found.columns |= own
    found.copied += files
    layout.columns |= own
    layout.say(
        "Copied",
        f"{listed(own)}, from {listed(file.name for file in found.copied)} into the manifest",
    )


def _join_tables(
    layout: ProposedManifest, sheet: Sheet, files: Sequence[Path]
) -> tuple[JoinedSheets, list[Path], dict[Path, str]]:
    """Join those of the files that describe the cohort, and say why others were refused."""
    at, names = sheet.headers.index("subject"), tuple(row.subject for row in layout.rows)
    headers, columns = list(sheet.headers), list(sheet.columns)
    headers[at], columns[at] = "subject" if any(names) else "", names
    cohort = Cohort(manifest=sheet.path, subject="subject", label="label")
    sheets = [replace(sheet, headers=headers, columns=columns)]
    joined, found = JoinedSheets(sheets, cohort, Readers.installed(), views={}), []
    subjects, refusals = len({row.subject or row.sample for row in layout.rows}), {}
    for file in files:
        tried = replace(joined, sheets=[*joined.sheets], tables=[], passed_over=[])
        try:
            tried.add(file)
        except InputError as error:
            refusals[file] = str(error)
            continue
        if any(_is_of_cohort(table, subjects) for table in tried.tables):
            joined = replace(tried, tables=joined.tables + tried.tables)
            found.append(file)
    return joined, found, refusals


def _take_subjects_of_pieces(
    layout: ProposedManifest, sheets: Sequence[Sheet], found: ProposedTables
) -> None:
    """Take the subjects from a table that says whose each slide or lesion in the paths is.

    Pieces may have passed for subjects, as numbered folders do. The table then puts them together.
    """
    is_named = bool(layout.rows[0].subject)
    places = find_places(layout.rows)[: 1 if is_named else None]
    # A table that lists the samples of unknown subjects is joined by those, and need not be copied.
    samples = set() if is_named else {row.sample for row in layout.rows}
    for sheet in sheets:
        if (owner := _column_of_owners(sheet, is_named)) is None:
            continue
        owned = find_listed(places, sheet.texts(owner), True) if is_named else None
        for key in (at for at in range(len(sheet.headers)) if at != owner):
            lines = {cell: line for line, cell in enumerate(sheet.texts(key))}
            is_key = len(lines) == len(sheet.lines) and samples.isdisjoint(lines)
            is_headed = is_named and has_identifier_header(sheet.headers[key], list(lines))
            pieces = find_listed(places, lines, is_headed) if is_key else None
            if pieces and not (owned and owned.matched >= pieces.matched):
                columns = {}
                for at, header in enumerate(sheet.headers):
                    cells = sheet.texts(at)
                    columns[header] = [cells[lines[n]] if n in lines else "" for n in pieces.names]
                source = f"the column '{sheet.headers[owner]}' of {sheet.name}"
                layout.set_subjects(columns.pop(sheet.headers[owner]), source, is_guess=is_named)
                _copy_columns(layout, {h: c for h, c in columns.items() if h}, [sheet.path], found)
                return


def _column_of_owners(sheet: Sheet, must_repeat: bool) -> int | None:
    """Return the column that names subjects, and of several the one with the fewest."""
    counts = {
        at: len(set(cells))
        for at, header in enumerate(sheet.headers)
        if role_of_header(header) == "subject"
        and (is_headed_as_subjects(header) or has_identifier_header(header, sheet.texts(at)))
        and (cells := [cell for cell in sheet.texts(at) if not is_blank(cell)])
        # Two values under "Case" are cases and controls.
        and (not must_repeat or 2 < len(set(cells)) < len(cells))
    }
    return min(counts, key=counts.__getitem__, default=None)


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
            known = ["" if is_blank(name) else name for name in names]
            layout.set_subjects(known, f"the column '{header}'")
            return
