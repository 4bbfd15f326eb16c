"""Hyperspectral SRS, CARS and Raman, unmixed without references."""

from fusion_plugins.modalities.spectral.entry import Spectral
from fusion_plugins.modalities.spectral.one_stack import Components, find_components

__all__ = ["Components", "Spectral", "find_components"]
