"""Optional methods by which a modality treats some extractors differently from others."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

from fusion.interfaces.imaging import Extractor


@runtime_checkable
class SetsExtractors(Protocol):
    """A modality whose channels are best measured with other settings than an extractor's own."""

    def extractor_settings(self) -> Mapping[str, Mapping[str, Any]]:
        """Return the default settings on its channels, by the name of the extractor."""


@runtime_checkable
class RescalesForSome(Protocol):
    """A modality whose `rescale` suits only some extractors."""

    def rescales_for(self, name: str, extractor: Extractor) -> bool:
        """Return whether this extractor, registered as `name`, is given the rescaled channels."""


@runtime_checkable
class SkipsFeatures(Protocol):
    """A modality for whose channels some features mean nothing, or mislead."""

    def skipped_features(self, name: str) -> Sequence[str]:
        """Return the features of the extractor `name` to leave out, with wildcards if you like."""
