"""Reads a cohort's manifests, with the columns of its further tables joined to their rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fusion.cohort.images.reading.readers import Readers
from fusion.cohort.manifest.rows import Manifest, parse_manifest, role_names
from fusion.cohort.tables.joining.join import Match, match_rows
from fusion.cohort.tables.joining.merge import merge_columns
from fusion.cohort.tables.read import read_every_sheet, read_sheet
from fusion.cohort.tables.sheets import Sheet
from fusion.errors import InputError, listed, refuse
from fusion.interfaces.summary import JoinedTable
from fusion.spelling import identifier_key, normalise_header, split_list
from fusion.study import Cohort


@dataclass
class JoinedSheets:
    """The sheets of the manifest and of the test set, which grow with each table that is added."""

    sheets: list[Sheet]
    cohort: Cohort
    readers: Readers
    views: Mapping[str, Sequence[str]]
    tables: list[JoinedTable] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)
    """Why some sheets of a workbook were not joined."""

    def read(self, problems: list[str]) -> list[Manifest]:
        """Read and join all of the cohort's files, and `parse` them.

        If one cannot be read or joined, that is refused along with the `problems` so far.
        """
        cohort, expected = self.cohort, role_names(self.cohort).values()
        try:
            for path in filter(None, (cohort.manifest, cohort.test)):
                self.sheets.append(read_sheet(path, expected, cohort.conventions))
            for path in dict.fromkeys(cohort.tables or ()):
                self.add(path)
            return self.parse(problems)
        except InputError as error:
            if not cohort.tables:  # Otherwise a column may only seem to be absent.
                self.parse(problems)
            refuse([*problems, str(error)])
            raise

    def parse(self, problems: list[str]) -> list[Manifest]:
        """Return the manifests, and add everything that is wrong with them to `problems`."""
        return [
            parse_manifest(sheet, self.cohort, self.readers, bool(self.views), problems)
            for sheet in self.sheets
        ]

    def add(self, path: Path, merges: bool = True) -> None:
        """Join a table, or each of a workbook's sheets that names rows of the manifest.

        Without `merges`, only the columns that the manifest lacks are added.
        """
        expected = role_names(self.cohort).values()
        sheets, errors = read_every_sheet(path, expected, self.cohort.conventions), []
        for sheet in sheets:
            try:
                if isinstance(sheet, InputError):
                    raise sheet
                self._add_sheet(sheet, merges)
            except InputError as error:
                errors.append(str(error))
        if len(errors) == len(sheets):
            refuse(errors)
        self.passed_over += [f"A sheet of {path.name} was passed over. {each}" for each in errors]

    def _add_sheet(self, table: Sheet, merges: bool) -> None:
        manifests = self.parse([])
        if any(_is_same_table(table, each) for each in self.sheets):
            return
        wanted = role_names(self.cohort)
        named = {
            role: at for role, name in wanted.items() if (at := table.headed(name)) is not None
        }
        values = {at for role, at in named.items() if role not in ("subject", "sample")}
        typed = [pattern for patterns in self.views.values() for pattern in patterns]
        patterns = (*typed, *(name for each in typed for name in split_list(each)))
        values |= {at for at in map(table.headed, patterns) if at is not None}
        match = match_rows(table, manifests, [], values, in_order=False)
        if any(len(rows) > 1 for rows in match.rows.values()):
            raise InputError(
                f"{table.location} lists several objects for each sample. Make it a view, with "
                f"--view NAME={table.path.name}."
            )
        # A column of names is kept only where it gives what the manifest lacks, such as subjects.
        lacking = {at for role, at in named.items() if role not in manifests[0].roles}
        naming = match.naming - values - lacking
        columns = [at for at, header in enumerate(table.headers) if header and at not in naming]
        # Beside a manifest's `pet`, a clinical sheet's `PET` is a date or an answer, and no file.
        first = manifests[0]
        settled = [*first.images, *first.masks] if merges else first.sheet.headers
        taken = set(map(normalise_header, settled))
        columns = [at for at in columns if normalise_header(table.headers[at]) not in taken]
        start = 0
        for position, sheet in enumerate(self.sheets):
            own = range(start, start := start + len(sheet.lines))
            rows = {at - own.start: match.rows[at][0] for at in own if at in match.rows}
            self.sheets[position] = merge_columns(sheet, table, columns, rows)
        self.tables.append(_describe_join(table, match, manifests))

    def notes(self) -> list[str]:
        """Return what a user should know of the joins, in sentences."""
        notes = [_describe_in_words(each) for each in self.tables]
        disputed = {sheet.headers[at]: None for sheet in self.sheets for at in sheet.conflicts}
        if disputed:
            notes.append(
                "These columns are not used, but occur twice with different values, so check that "
                f"the tables describe the same subjects: {listed(disputed, 5)}."
            )
        return notes + self.passed_over


def _describe_in_words(table: JoinedTable) -> str:
    columns = " and ".join(f"'{header}'" for header in table["joined_by"])
    subjects = "subject" if table["matched"] == 1 else "subjects"
    text = f"{table['name']} was joined by {columns}: {table['matched']:,} {subjects} matched."
    if absent := table["not_in_table"]:
        text += f" It has no row for {len(absent):,} in the manifest: {listed(absent, 10)}."
    if spare := table["not_in_manifest"]:
        text += f" The manifest lacks {len(spare):,} of its rows: {listed(spare, 10)}."
    return text


def _is_same_table(table: Sheet, sheet: Sheet) -> bool:
    """Whether a table is the manifest itself, as one sheet of a workbook may be."""
    headers = sheet.headers[: len(table.headers)]
    is_same = table.path.samefile(sheet.path) and table.headers == headers
    return is_same and table.columns[0] == sheet.columns[0]


def _describe_join(table: Sheet, match: Match, manifests: Sequence[Manifest]) -> JoinedTable:
    records = [record for manifest in manifests for record in manifest.records]
    subjects = [record.subject or record.sample for record in records]
    matched = {identifier_key(subjects[at]) for at in match.rows}
    absent = (
        f"{subject} ({record.sample})" if identifier_key(subject) in matched else subject
        for at, (subject, record) in enumerate(zip(subjects, records, strict=True))
        if at not in match.rows
    )
    rows = [tuple(each.cells[row] for each in match.keys) for row in range(len(table.lines))]
    used = {rows[row] for (row,) in match.rows.values()}  # A row that was typed twice is no spare.
    spare = (
        " ".join(names).strip() or f"row {line}"
        for names, line in zip(rows, table.lines, strict=True)
        if names not in used
    )
    return {
        "name": table.name,
        "joined_by": [table.headers[each.column] for each in match.keys],
        "matched": len(matched),
        "not_in_table": _each_once(absent),
        "not_in_manifest": _each_once(spare),
    }


def _each_once(names: Iterable[str]) -> list[str]:
    return list({identifier_key(name): name for name in names}.values())
