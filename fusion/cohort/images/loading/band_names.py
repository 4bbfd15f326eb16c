"""Tells a step that corrects bands by which names a study may know each of them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from xarray import DataArray


def with_aliases(
    bands: Mapping[str, DataArray],
    columns: Mapping[str, str],
    by_source: Mapping[str, Mapping[str, str]],
) -> dict[str, DataArray]:
    """Give each band the attributes `aliases` and `channel_in_file`.

    `aliases` has its modality's name for it, its name in its file, its column and its modality.
    `channel_in_file` has that name in its file, its position there, and the number of channels.
    `by_source` has the sample's band for each band of each modality.
    """
    named = {}
    for name, band in bands.items():
        column = columns[name]
        siblings = [each for each in bands if columns[each] == column]
        channel = name.removeprefix(f"{column}_")
        uses = [(own, s) for s, names in by_source.items() for own in names if names[own] == name]
        aliases = (*(own for own, _ in uses), channel, column, *(source for _, source in uses))
        place = channel, siblings.index(name), len(siblings)
        named[name] = band.assign_attrs(aliases=aliases, channel_in_file=place)
    return named
