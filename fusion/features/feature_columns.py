"""Tells which of the columns that a view matches in a table are not features, and why."""

from collections.abc import Iterable, Mapping
from enum import Enum

from fusion.cohort import identifiers
from fusion.cohort.manifest import Record
from fusion.cohort.sheets import Sheet


class Reason(Enum):
    """Each value completes the sentence "These columns ..."."""

    BOOKKEEPING = "are not features"
    IDENTIFIER = "are identifiers, not features"
    ROW_NUMBER = "count the rows, and are not features"
    TEXT = "hold text, and are not features"


def non_features(
    sheet: Sheet, columns: Iterable[int], records: Mapping[int, Record], is_joined: bool
) -> dict[int, Reason]:
    """Return those of `columns` that are no features. `records` are those of the sheet's rows.

    A counter is looked for only in a table that `is_joined`, since the join loses its order.
    """
    columns = list(columns)
    measured = set(sheet.format.measurements(sheet.headers)) if sheet.format else set()
    # A pattern that matches none of a tool's own columns asks for those that the user has added.
    from_tool = any(sheet.headers[column] in measured for column in columns)
    names = [[getattr(r, role) for r in records.values()] for role in ("subject", "sample")]

    def reason(column: int) -> Reason | None:
        header, cells = sheet.headers[column], sheet.columns[column]
        if from_tool and header not in measured:
            return Reason.BOOKKEEPING
        if identifiers.has_identifier_header(header, cells, strict=from_tool):
            return Reason.IDENTIFIER
        if identifiers.holds_text(cells):
            return Reason.TEXT
        if any(identifiers.repeats_names((cells[row] for row in records), n) for n in names):
            return Reason.IDENTIFIER
        if from_tool:
            return None
        if identifiers.is_row_labels(header, cells) or identifiers.holds_serial_numbers(cells):
            return Reason.IDENTIFIER
        is_long = len(cells) >= identifiers.FEWEST_FOR_A_PATTERN
        is_plain = is_long or identifiers.is_called_row_number(header)
        return (
            Reason.ROW_NUMBER if is_joined and is_plain and identifiers.counts_rows(cells) else None
        )

    return {column: why for column in columns if (why := reason(column))}
