"""Measures the orientation of fibres from the structure tensor, as maps and as features."""

from fusion_plugins.extractors.orientation.extractor import Orientation
from fusion_plugins.extractors.orientation.tensor import orientation_maps

__all__ = ["Orientation", "orientation_maps"]
