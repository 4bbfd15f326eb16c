"""Finds which image and which object each row of another tool's table describes."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from fusion.cohort.manifest.rows import Manifest, column_cells
from fusion.cohort.tables.joining.join_keys import Evidence, Identifier, Key
from fusion.cohort.tables.sheets import Sheet
from fusion.interfaces import FileColumn
from fusion.spelling import normalise_name

_FILE_NAME = re.compile(r"\.[^\W\d_]")
"""Finds an extension. A tool may put a series after it, as in `slide.vsi - 20x_01`."""


def image_keys(sheet: Sheet, manifests: Sequence[Manifest]) -> list[Key]:
    """Return the keys that match a tool's images to the manifest, by image number or by file."""
    if sheet.format is None:
        return []
    first, files = manifests[0].sheet, sheet.format.file_columns(sheet.headers)
    if (column := sheet.exported("sample")) is not None:
        header = sheet.headers[column]
        if header in first.headers and all(file.header != header for file in files):
            numbers = Identifier("", header, column_cells(manifests, header))
            return [Key(column, sheet.texts(column), numbers, Evidence.DECLARED)]
    listings = [
        Identifier("", header, [normalise_name(cell) for cell in column_cells(manifests, header)])
        for header, cells in zip(first.headers, first.columns, strict=True)
        if any(map(_FILE_NAME.search, cells))
    ]
    keys: dict[bool, Key] = {}  # One image can be measured under several masks.
    for file in files:
        for paths in _paths(sheet, file):
            for listing in listings:
                column, names = sheet.headers.index(file.header), _as_listed(paths, listing.cells)
                if (found := Key(column, names, listing, Evidence.DECLARED)).overlap:
                    keys.setdefault(file.is_mask, found)
    return list(keys.values())


def object_names(sheet: Sheet) -> list[list[str]]:
    """Return each way to name the rows as patches: none, unless the rows are objects."""
    if sheet.format is None or not sheet.format.lists_objects(sheet.headers):
        return []
    image_column, object_column = sheet.exported("sample"), sheet.exported("patch")
    images = [""] * len(sheet.lines) if image_column is None else sheet.texts(image_column)
    if object_column is not None:
        objects = sheet.texts(object_column)
    elif image_column is None or len(set(images)) == len(images):
        return []
    else:
        objects, counts = [], Counter[str]()
        for image in images:
            counts[image] += 1
            objects.append(str(counts[image]))
    return [objects, [f"{image}_{each}" for image, each in zip(images, objects, strict=True)]]


def _paths(sheet: Sheet, file: FileColumn) -> Iterator[list[str]]:
    """Yield the rows' whole paths, and then their file names if those tell the files apart."""
    names = sheet.texts(sheet.headers.index(file.header))
    if file.folder is None:
        yield names
        return
    folders = sheet.texts(sheet.headers.index(file.folder))
    paths = [f"{folder}/{name}" for folder, name in zip(folders, names, strict=True)]
    yield paths
    if len(set(names)) == len(set(paths)):
        yield names


def _as_listed(paths: Sequence[str], listed: Sequence[str]) -> list[str]:
    """Replace each path by its spelling in `listed`, if exactly one there matches it.

    Two paths match if one ends with the other.
    """
    whole = {_parts(text): text for text in listed if text}
    endings: dict[tuple[str, ...], list[str]] = {}
    for parts, text in whole.items():
        for start in range(len(parts)):
            endings.setdefault(parts[start:], []).append(text)

    def match(path: str) -> str:
        parts = _parts(path)
        tails = (parts[start:] for start in range(len(parts)))
        found = next(([whole[tail]] for tail in tails if tail in whole), endings.get(parts, []))
        return found[0] if len(found) == 1 else path

    matches = {path: match(path) for path in set(paths)}
    return [matches[path] for path in paths]


def _parts(path: str) -> tuple[str, ...]:
    parts = normalise_name(path).replace("\\", "/").split("/")
    return tuple(part for part in parts if part not in ("", ".", ".."))
