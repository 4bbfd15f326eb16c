"""Features of a user's own Keras model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field

from fusion import InputError
from fusion_plugins.extractors.networks.network import Network, name_units, small, start_network
from fusion_plugins.networks.keras_models import load_own
from fusion_plugins.networks.weights import Weights, find

if TYPE_CHECKING:
    from fusion_plugins.networks.batches import Running


class KerasModel(Network):
    """The output of a saved Keras model, or of one of its layers, averaged over the picture."""

    file: Path | None = None
    """A .keras file. It must be set."""
    input_range: tuple[float, float] | None = None
    """What the model expects for black and white, such as [0, 1] or [0, 255]. It must be set."""
    layer: str | None = None
    """The layer to read in place of the output."""
    size: int = Field(default=224, ge=1, le=2048)
    """The side of the picture in pixels, for a model that accepts any size."""

    def features(self, ndim: int) -> Sequence[str]:
        return name_units(self.network().width)

    def pinned(self) -> Mapping[str, Any]:
        found = self._find_weights()
        return {} if self.revision else {"revision": found.revision}

    def files(self) -> Sequence[Path]:
        return small([self.file] if self.file else [])

    def network(self) -> Running:
        return start_network(
            load_own, self._find_weights(), self.layer, self.input_range, self.size
        )

    def _find_weights(self) -> Weights:
        if not self.file or self.file.suffix != ".keras":
            raise InputError("Set `file` to a model that was saved with model.save('name.keras').")
        if not self.input_range or not self.input_range[0] < self.input_range[1]:
            raise InputError(
                "Set `input_range` to what the model expects for black and white, such as [0, 1] "
                "or [0, 255]."
            )
        return find(self.file, self.revision)
