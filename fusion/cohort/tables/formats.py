"""Finds the registered format, if any, of a table that another tool has exported."""

from collections.abc import Sequence
from dataclasses import dataclass

from fusion.errors import InputError
from fusion.interfaces import TableFormat
from fusion.registry import catalogue, create, defaults


@dataclass(frozen=True)
class TableFormats:
    formats: tuple[TableFormat, ...]
    skipped: tuple[str, ...]
    """Why each of the other registered formats cannot be used."""

    def recognise(self, headers: Sequence[str]) -> TableFormat | None:
        return next((each for each in self.formats if each.recognises(headers)), None)


def installed_formats(conventions: int | None = None) -> TableFormats:
    """Return every format that loads. Those of plugins come before the built-in ones."""
    listings = reversed(catalogue().listings)
    names = [listing.name for listing in listings if listing.kind == TableFormat.kind]
    formats, skipped = [], []
    for name in defaults("first_table_formats") if conventions == 1 else dict.fromkeys(names):
        try:
            formats.append(create(TableFormat, name))
        except InputError as error:
            skipped.append(str(error))
    return TableFormats(tuple(formats), tuple(skipped))
