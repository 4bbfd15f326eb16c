"""The contract of table formats."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from fusion.interfaces import TableFormat
from fusion.testing.rules import repeatable, require, rule

_ORDINARY_TABLES: tuple[list[str], ...] = (
    ["subject", "label", "ct", "ct_mask", "age"],
    ["ID", "Image", "Mask", "Class", "Name"],
    ["", "0", "1"],
    [],
)


class _Layout(NamedTuple):
    measurements: list[str]
    identifiers: list[str]
    lists_objects: bool


def check_table_format(table_format: TableFormat) -> None:
    headers = list(table_format.example_headers)
    require(headers, "lists the headers of a typical export in example_headers")
    require(repeatable(table_format.recognises, headers), "recognises its example_headers")
    for ordinary in _ORDINARY_TABLES:
        with rule(statement := "leaves ordinary manifests and tables alone"):
            require(not table_format.recognises(ordinary), statement, f"it claims {ordinary}")
    layout = repeatable(partial(_layout, table_format), headers)
    require(layout.measurements, "finds measurements among its example_headers")
    for changed in (["diagnosis", *headers], *([n for n in headers if n != h] for h in headers)):
        with rule("accepts a table with a column added or removed"):
            if table_format.recognises(changed):
                _layout(table_format, changed)
    merged = table_format.merge_headers(["Cells"] * len(headers), headers)
    require(len(merged) == len(headers), "merges two rows into one header for each column")


def _layout(table_format: TableFormat, headers: Sequence[str]) -> _Layout:
    named = [table_format.sample_column(headers), table_format.object_column(headers)]
    for file in table_format.file_columns(headers):
        named += [file.header, file.folder]
    identifiers = [header for header in named if header is not None]
    measurements = list(table_format.measurements(headers))
    absent = sorted({*identifiers, *measurements} - set(headers))
    require(not absent, "names only columns that the table has", ", ".join(absent))
    both = sorted(set(identifiers) & set(measurements))
    require(not both, "counts no identifier among the measurements", ", ".join(both))
    return _Layout(measurements, identifiers, table_format.lists_objects(headers))
