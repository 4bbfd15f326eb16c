"""Images of any method."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from fusion import Modality

if TYPE_CHECKING:
    from xarray import DataArray


class Generic(Modality):
    """Each band is a channel, under its own name and with its pixels unchanged."""

    threadsafe = True
    local = True

    def channels(self, bands: Mapping[str, DataArray]) -> Mapping[str, DataArray]:
        return dict(bands)
