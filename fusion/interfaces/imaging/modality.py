"""The interface of modalities, which turn raw bands into named channels."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from fusion.interfaces.abilities import ProposesSteps
from fusion.interfaces.entry import Entry

if TYPE_CHECKING:
    from xarray import DataArray


class Modality(Entry):
    """An imaging method, which turns raw bands into named channels.

    Examples
    --------
    >>> class Ratiometric(fusion.Modality):
    ...     example_bands = ("bound", "free")
    ...
    ...     def channels(self, bands):
    ...         return {"ratio": bands["bound"] / bands["free"]}
    >>> bound, free = (fusion.as_image([[value]], "yx") for value in (6, 2))
    >>> Ratiometric().channels({"bound": bound, "free": free})["ratio"].item()
    3.0
    """

    kind = "modality"
    steps: ClassVar[Sequence[str | Mapping[str, Any]]] = ()
    """Steps for its channels, written as in a study file. They run before the study's own.
    If they depend on its settings, see `ProposesSteps`."""
    extractors: ClassVar[Sequence[str | Mapping[str, Any]]] = ()
    """Extractors that its channels get on top of the default feature set."""
    takes_default_extractors: ClassVar[bool] = True
    """Whether the default extractors measure its channels, besides its own `extractors`."""
    example_bands: ClassVar[tuple[str, ...]] = ("image",)
    """Bands that it accepts. `fusion.testing` simulates an image for each."""
    baseline: ClassVar[str] = ""
    """The name of a simple measure of its first channel: the mean, or what `baseline_of` gives."""
    baseline_caution: ClassVar[str] = ""
    """A sentence to show wherever the features are compared with the simple measures."""
    local: ClassVar[bool] = False
    """Whether `channels` and `rescale` work pixel by pixel, so that they can be given windows."""

    @abstractmethod
    def channels(self, bands: Mapping[str, DataArray]) -> Mapping[str, DataArray]:
        """Compute one sample's channels from its bands.

        Parameters
        ----------
        bands : mapping of str to DataArray
            The images as they were read, by the band's name.

        Returns
        -------
        mapping of str to DataArray
            Named (y, x) or (z, y, x) images, on the first band's grid.
        """


def steps_proposed_by(modality: Modality) -> Sequence[str | Mapping[str, Any]]:
    """Return the steps that a modality proposes with its present settings."""
    return modality.proposed_steps() if isinstance(modality, ProposesSteps) else modality.steps
