"""Tells which of the columns that a view matches in a table are not features, and why."""

from collections.abc import Iterable, Mapping, Sequence

from fusion.cohort.manifest.rows import ManifestRow
from fusion.cohort.tables import identifiers
from fusion.cohort.tables.sheets import Sheet
from fusion.features.table.categories import Reason
from fusion.features.table.schema import PLACE_HEADERS, has_places


def non_features(
    sheet: Sheet, columns: Iterable[int], records: Mapping[int, ManifestRow], is_joined: bool
) -> dict[int, Reason]:
    """Return why each of `columns` that is no feature is left out.

    `records` gives the manifest's record for each of the sheet's rows. A row counter is looked for
    only if the table `is_joined`, since the join loses the order that would reveal it later.
    """
    columns = list(columns)
    measured = set(sheet.format.measurements(sheet.headers)) if sheet.format else set()
    # A pattern that matches none of a tool's own columns asks for those that the user has added.
    from_tool = any(sheet.headers[column] in measured for column in columns)
    names = [[getattr(r, role) for r in records.values()] for role in ("subject", "sample")]

    places = PLACE_HEADERS.values() if has_places(sheet.headers) else ()

    def reason(column: int) -> Reason | None:
        header, cells = sheet.headers[column], sheet.columns[column]
        if from_tool and header not in measured:
            return Reason.BOOKKEEPING
        if header in places:
            return Reason.IDENTIFIER
        if identifiers.has_identifier_header(header, cells, strict=from_tool):
            return Reason.IDENTIFIER
        if identifiers.is_dates(header, cells):
            return Reason.DATE
        if identifiers.holds_text(cells) or identifiers.is_remarks(header, cells):
            return Reason.TEXT
        if any(identifiers.repeats_names((cells[row] for row in records), n) for n in names):
            return Reason.IDENTIFIER
        if from_tool:
            return None
        if identifiers.is_row_labels(header, cells):
            return Reason.IDENTIFIER
        if identifiers.holds_serial_numbers(cells) and not identifiers.is_called_measurement(
            header
        ):
            return Reason.IDENTIFIER
        return Reason.ROW_NUMBER if is_joined and _numbers_rows(header, cells) else None

    return {column: why for column in columns if (why := reason(column))}


def _numbers_rows(header: str, cells: Sequence[str]) -> bool:
    if not identifiers.is_consecutive(cells):
        return False
    is_long = len(cells) >= identifiers.FEWEST_FOR_A_PATTERN
    is_plain = identifiers.is_called_row_number(header)
    return is_plain or (is_long and not identifiers.is_called_measurement(header))
