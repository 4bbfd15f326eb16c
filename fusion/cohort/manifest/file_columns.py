"""Tells which of a manifest's columns name images and masks, and finds their files."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path, PurePath

from fusion.cohort.images.address import Address, locate
from fusion.cohort.images.reading.readers import Readers
from fusion.cohort.tables.cells import cell_problem
from fusion.cohort.tables.numbers import to_number
from fusion.cohort.tables.sheets import Sheet
from fusion.errors import InputError
from fusion.interfaces import Reader
from fusion.spelling import BLANKS, normalise_name
from fusion.study import Cohort

MASK = re.compile(r"(?:(.+)[_ -])?mask|mask[_ -](.+)", re.IGNORECASE)
MASK_LIKE = re.compile(r"(?:.+[_ -])?(masks|rois?|segs?|segmentations?)", re.IGNORECASE)
"""Headers that people give to masks, but also to cropped images."""
_NAMING = re.compile(r"(subject|patient|sample|patch|case|donor|)[_ -]?(id|name|)", re.IGNORECASE)
_DOCUMENT = re.compile(
    r"\.(txt|json|pdf|md|rtf|log|xml|html?|ya?ml|toml|[ct]sv|docx?|xlsx?|pptx?|od[ts])$",
    re.IGNORECASE,
)
_CELLS_PROBED = 16
"""How many cells of a column are looked up on disk to tell what the column is."""


def mask_columns(image: str, masks: Sequence[str]) -> list[str]:
    """Return the mask columns that apply to an image column: its own, and then the shared one."""
    own = [name for name in masks if _owner(name) == normalise_name(image)]
    return own + [name for name in masks if normalise_name(name) == "mask"]


def _owner(mask: str) -> str:
    """Return the normalised name of the image column that a mask column is named for."""
    match = MASK.fullmatch(mask)
    return normalise_name(match[1] or match[2] or "") if match else ""


def file_columns(
    sheet: Sheet,
    cohort: Cohort,
    readers: Readers,
    has_views: bool,
    taken: set[int],
    problems: list[str],
) -> dict[str, int]:
    """Return the positions of the image and mask columns, by header.

    They are the columns whose cells are mostly the names of files that can be read.
    """
    if sheet.format and has_views and cohort.images is None:
        return {}  # The paths in a tool's export only say which images the tool has measured.
    found, masks, notes = {}, {}, {}
    folders: dict[str, int] = {}
    headers = set(filter(None, map(normalise_name, sheet.headers)))
    for column, header in enumerate(sheet.headers):
        if column in taken or not header or sheet.is_joined(column):
            continue
        filled = (cell for cell in sheet.columns[column] if normalise_name(cell) not in BLANKS)
        first = next((cell.strip() for cell in filled if not cell_problem(cell)), "")
        if not first and _was_meant_for_files(sheet, column, readers, has_views):
            problems += sheet.cell_problems(column)
        numeric = any(to_number(first, mark) is not None for mark in ".,")
        if not first or (numeric and not locate(first, sheet.path.parent)):
            continue
        names = [
            c
            for c in sheet.cells(column)
            if normalise_name(c) not in BLANKS and not cell_problem(c)
        ]
        suffixed = 2 * sum(_has_suffix(name, readers) for name in names) >= len(names)
        documents = 2 * sum(_is_document(name, readers) for name in names) > len(names)
        probed = [] if suffixed and not documents else names[:: len(names) // _CELLS_PROBED + 1]
        places = [place.path for name in probed if (place := locate(name, sheet.path.parent))]
        # A bare word may be a folder's name by chance, so most must be. One path is enough.
        pathlike = any("/" in name or "\\" in name for name in probed)
        known = sum(_is_readable(place, readers) for place in places)
        dotted = not numeric and any("." in name for name in names)
        most = 2 * known >= len(places if documents else probed)
        readable = suffixed or (known > 0 and (pathlike or most))
        if normalise_name(header) == "mask" or _owner(header) in headers:
            if dotted or pathlike or places:
                # Keep it even if its files are absent, so that no image goes unmasked.
                masks[header] = column
        elif readable and MASK.fullmatch(header):
            masks[header] = column
        elif documents and not _are_most_recognised(places, readers):
            if places and cohort.images is None and not has_views:
                notes[header] = column
        elif suffixed:
            # A feature table often names the images that it was made from, long since moved.
            optional = has_views or normalise_name(header) == "sample"
            if not optional or any(locate(name, sheet.path.parent) for name in names):
                found[header] = column
        elif readable:
            (folders if all(map(Path.is_dir, places)) else found)[header] = column
        elif places and cohort.images is None and not has_views:
            # Files or folders of an unknown kind, which `addresses` will report.
            if not any(map(Path.is_dir, places)):
                found[header] = column
            elif pathlike:
                folders[header] = column
    found |= _image_folders(sheet, folders, found, taken, has_views)
    # If only documents are listed, keep them, so that `addresses` says what is wrong with them.
    found = found or notes
    found = dict(sorted(found.items(), key=lambda item: item[1]))
    if has_views or len(found) > 1:  # Samples are often named after one of their files.
        found = {name: column for name, column in found.items() if normalise_name(name) != "sample"}
    chosen = found if cohort.images is None else {}
    for name in cohort.images or ():
        try:
            column = sheet.require(name, "image")
            chosen[sheet.headers[column]] = column
        except InputError as error:
            problems.append(str(error))
    left_out = set(map(normalise_name, found.keys() - chosen.keys()))
    masks = {name: column for name, column in masks.items() if _owner(name) not in left_out}
    return chosen | masks if chosen else {}


def _was_meant_for_files(sheet: Sheet, column: int, readers: Readers, has_views: bool) -> bool:
    """Whether a column with no readable cell is one of masks, or its formulas build file names."""
    quoted = (text for cell in sheet.columns[column] for text in re.findall(r'"([^"]*)"', cell))
    is_mask = MASK.fullmatch(sheet.headers[column]) is not None and not has_views
    return is_mask or any(_has_suffix(f"name{text}", readers) for text in quoted)


def _has_suffix(name: str, readers: Readers) -> bool:
    """Whether a reader knows the suffix of `file` or of `file#part`."""
    return any(readers.find(name[: cut.start()]) for cut in re.finditer("#|$", name))


def _is_document(name: str, readers: Readers) -> bool:
    """Whether a file's suffix is that of a document, such as .txt or .json.

    A suffix that a reader claims is not, unless that reader can also judge a file by its content.
    """
    if not _DOCUMENT.search(name):
        return False
    reader = readers.find(name)
    return reader is None or type(reader).recognises is not Reader.recognises


def _are_most_recognised(files: Sequence[Path], readers: Readers) -> bool:
    """Whether a reader recognises the content of at least half of the files.

    The suffix is not enough: a .txt or .json file is as often a note as a matrix or a drawing.
    """
    known = sum(_is_recognised(file, readers) for file in files)
    return known > 0 and 2 * known >= len(files)


def _is_recognised(file: Path, readers: Readers) -> bool:
    try:
        return any(reader.recognises(file) for reader in readers.readers)
    except OSError:
        return True  # Reading it will name the cause.


def _is_readable(path: Path, readers: Readers) -> bool:
    try:
        return readers.reader_of(path) is not None
    except OSError:
        return True  # Reading it will name the cause.


def _image_folders(
    sheet: Sheet,
    folders: Mapping[str, int],
    files: Mapping[str, int],
    taken: set[int],
    has_views: bool,
) -> dict[str, int]:
    """Return the columns of folders that are images.

    Columns whose folders only name the subjects, samples or groups are left out.
    """
    if not folders:
        return {}

    def paths(column: int) -> list[PurePath]:
        texts = (text.replace("\\", "/") for text in sheet.texts(column))
        return [PurePath(text) for text in texts if normalise_name(text) not in BLANKS]

    cells = {header: paths(column) for header, column in {**files, **folders}.items()}
    parents = {parent for each in cells.values() for path in each for parent in path.parents}
    roles = [paths(column) for column in taken]
    chosen = {}
    for header, column in folders.items():
        own = cells[header]
        bare = all(len(path.parts) == 1 for path in own)
        names = _NAMING.fullmatch(header) or 2 * len(set(own)) <= len(own)
        echo = own in roles and (has_views or len(cells) > 1)
        if not (bare and (names or echo)) and 2 * sum(path in parents for path in own) < len(own):
            chosen[header] = column
    return chosen


def addresses(
    sheet: Sheet, column: int, readers: Readers, problems: list[str]
) -> list[Address | None]:
    paths: list[Address | None] = []
    readable = cache(lambda path: _is_readable(path, readers))
    problems += sheet.cell_problems(column)
    for row, cell in enumerate(sheet.cells(column)):
        text = "" if cell_problem(cell) else cell
        paths.append(None if normalise_name(text) in BLANKS else locate(text, sheet.path.parent))
        about = f"{sheet.place(row)}, column '{sheet.headers[column]}'"
        if paths[-1] is None and normalise_name(text) not in BLANKS:
            problems.append(
                f"{about}: there is no file '{text}'. Paths start from the manifest's folder; "
                "leave the cell empty if the image does not exist."
            )
        elif (found := paths[-1]) and not readable(found.path):
            cause = f"no reader knows the kind of '{text}'. Convert it"
            if found.path.is_dir():
                cause = f"'{text}' holds no scan or numbered images. Name the slices' own folder"
            problems.append(
                f"{about}: {cause}, or name the image columns to use with `images` or --image. "
                f"{' '.join(readers.skipped)}".strip()
            )
    return paths
