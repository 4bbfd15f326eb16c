"""Writes the manifest, the study file and the workbook of a demo."""

import csv
from collections.abc import Mapping, Sequence
from datetime import datetime
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile, ZipInfo


def write_study(folder: Path, rows: Sequence[Mapping[str, object]], study: str) -> Path:
    """Write manifest.csv and study.toml, and return the path of study.toml."""
    with (folder / "manifest.csv").open("w", newline="", encoding="utf-8") as file:
        manifest = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        manifest.writeheader()
        manifest.writerows(rows)
    (path := folder / "study.toml").write_text(study, encoding="utf-8")
    return path


def write_workbook(file: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """Write one sheet. The workbook holds no time of writing, so a seed gives the same bytes."""
    from openpyxl import Workbook
    from openpyxl.writer.excel import ExcelWriter

    book, stamped = Workbook(), BytesIO()
    book.properties.created = book.properties.modified = datetime(2026, 1, 1)
    for cells in (list(rows[0]), *(list(row.values()) for row in rows)):
        book.active.append(cells)
    ExcelWriter(book, ZipFile(stamped, "w")).save()
    with ZipFile(stamped) as parts, ZipFile(file, "w") as plain:
        for name in parts.namelist():
            plain.writestr(ZipInfo(name), parts.read(name))
