"""Reads what each well of a plate holds, from a list of wells or from a grid like the plate."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from string import ascii_uppercase

from fusion.cohort.discovery.names.wells import well_name
from fusion.cohort.discovery.names.words import loose_key
from fusion.cohort.tables.identifiers import header_words
from fusion.cohort.tables.lines import read_lines
from fusion.cohort.tables.read import read_every_sheet
from fusion.cohort.tables.sheets import Sheet, is_blank
from fusion.errors import InputError
from fusion.spelling import identifier_key

_PLATE = re.compile(r"(.+ )?(plate( (id|name|no|nr|number|barcode))?|barcode)")
_UNTITLED = re.compile(r"(?i)|rows?|wells?|sheet ?\d*|.*(plate|layout|map).*|.*[/\\].*")


@dataclass
class PlateMap:
    file: Path
    plate: str
    """The plate that a column, a worksheet or the file is named for."""
    cells: dict[str, dict[str, str]] = field(default_factory=dict)
    """The cells by header and well."""
    spelling: dict[str, str] = field(default_factory=dict)
    """How each well is typed, if one column lists them and none tells plates apart."""


def read_plate_maps(files: Sequence[Path]) -> list[PlateMap]:
    maps: list[PlateMap] = []
    for file in files:
        with suppress(InputError):
            grids = list(_read_grids(file))
            sheets = [] if grids else read_every_sheet(file, ["well"], None)
            maps += grids + [m for s in sheets if isinstance(s, Sheet) for m in _read_list(s)]
    return maps


def _read_list(sheet: Sheet) -> list[PlateMap]:
    headers = list(map(header_words, sheet.headers))
    wells, keys = _wells_of(sheet, headers)
    if not keys:
        return []
    naming = [at for at, header in enumerate(headers) if _PLATE.fullmatch(header)]
    plates = sheet.texts(naming[0]) if naming else [sheet.title or sheet.path.stem] * len(wells)
    maps = {plate: PlateMap(sheet.path, plate) for plate in plates}
    for at, header in enumerate(sheet.headers):
        if header and at not in (*keys, *naming):
            for plate, well, cell in zip(plates, wells, sheet.texts(at), strict=True):
                if well and maps[plate].cells.setdefault(header, {}).setdefault(well, cell) != cell:
                    del maps[plate].cells[header][well]  # It differs between the well's fields.
    if len(maps) == len(keys) == 1:
        maps[plates[0]].spelling = dict(zip(wells, sheet.texts(keys[0]), strict=True))
    return list(maps.values())


def _wells_of(sheet: Sheet, headers: Sequence[str]) -> tuple[list[str], list[int]]:
    """Return each row's well, and the one or two columns that give it."""
    for at, header in enumerate(headers):
        if re.search(r"\b(wells?|pos|position|location)\b", header):
            wells = list(map(well_name, sheet.texts(at)))
            if 2 * wells.count("") < len(wells):
                return wells, [at]
    rows, columns = (
        [at for at, header in enumerate(headers) if re.fullmatch(f"(.+ )?({word})", header)]
        for word in ("row", "col|column")
    )
    if not (rows and columns):
        return [], []
    pairs = zip(
        *(map(identifier_key, sheet.texts(at)) for at in (rows[0], columns[0])), strict=True
    )
    wells = [well_name(f"r{r}c{c}" if r.isdecimal() else r + c) for r, c in pairs]
    return wells, [rows[0], columns[0]]


def _read_grids(file: Path) -> Iterator[PlateMap]:
    """Yield each block of cells that has column numbers above it and row letters to its left."""
    for title, worksheet in read_lines(file)[1].items():
        lines = [[cell.strip() for cell in cells] for _, cells in worksheet.lines]
        count = 0
        for at, line in enumerate(lines):
            keys = list(map(identifier_key, line))
            numbered = [c for c, key in enumerate(keys) if c and key.isdecimal() and int(key) <= 24]
            numbers = [int(keys[column]) for column in numbered]
            if len(numbers) < 2 or numbers != list(range(numbers[0], numbers[0] + len(numbers))):
                continue
            left, cells = numbered[0] - 1, {}
            if _is_row_letter(line[left]):
                continue
            for below in lines[at + 1 :]:
                if not _is_row_letter(below[left]):
                    break
                for column, number in zip(numbered, numbers, strict=True):
                    cells[f"{below[left].upper()}{number:02}"] = below[column]
            if cells:
                above = lines[at - 1] if at and not _is_row_letter(lines[at - 1][left]) else []
                titles = [line[left], next(filter(None, above), ""), title]
                count += 1
                named = (t for t in titles if not _UNTITLED.fullmatch(t) and len(t.split()) < 4)
                header = next(named, "condition")
                plate = next((t for t in titles if re.search(r"\d", t)), file.stem)
                yield PlateMap(file, plate, {header: cells})


def _is_row_letter(cell: str) -> bool:
    return len(cell) == 1 and cell.upper() in ascii_uppercase[:16]


def describe_wells(
    maps: Sequence[PlateMap], wells: Sequence[str], plates: Sequence[str]
) -> tuple[dict[str, list[str]], list[Path]]:
    """Return the maps' columns with a cell for each of `wells`, and the files that gave them.

    A map serves the plate that it is named for. One that is named for none serves them all, unless
    another map has the same column.
    """
    own = {name: [m for m in maps if _is_for(m, name)] for name in set(plates)}
    general = [m for m in maps if not any(m is e for each in own.values() for e in each)]
    headers = Counter(header for each in maps for header in each.cells)
    rivalled = {header for header, count in headers.items() if count > 1}
    columns: dict[str, list[str]] = {}
    files: dict[Path, None] = {}
    for at, (well, plate) in enumerate(zip(wells, plates, strict=True)):
        for each in (*general, *own[plate]):
            for header, cells in each.cells.items():
                is_clear = header not in rivalled or any(each is mine for mine in own[plate])
                if is_clear and not is_blank(cell := cells.get(well, "")):
                    columns.setdefault(header, [""] * len(wells))[at] = cell
                    files[each.file] = None
    return columns, list(files)


def _is_for(plate_map: PlateMap, plate: str) -> bool:
    """Whether one name is part of the other, as `Plate 1` is of `plate1_map`."""
    ours, theirs = (f" {loose_key(name)} " for name in (plate, plate_map.plate))
    return bool(ours.strip() and theirs.strip()) and (ours in theirs or theirs in ours)
