"""Pairs a modality with the columns or channels that give it its bands."""

from collections.abc import Mapping
from dataclasses import dataclass

from fusion.interfaces import Modality
from fusion.interfaces.imaging.band_options import TakesDecays, TakesStacks


@dataclass(frozen=True)
class ModalityBands:
    """A modality, and where its bands come from."""

    name: str
    modality: Modality
    bands: Mapping[str, str]
    """The column or channel for each band of the modality. If empty, the column `name` has them."""
    prefix: str = ""
    """A prefix for the channels' names, which tells apart two sources that use one modality."""

    @property
    def takes_stack(self) -> bool:
        modality = self.modality
        return not self.bands and isinstance(modality, TakesStacks) and modality.takes_stacks()

    @property
    def takes_decays(self) -> bool:
        return isinstance(self.modality, TakesDecays) and self.modality.takes_decays()
