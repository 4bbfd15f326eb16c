"""Fibre orientation: from the structure tensor to its maps and features."""

from fusion_plugins.extractors.orientation.extractor import Orientation
from fusion_plugins.extractors.orientation.tensor import orientation_maps

__all__ = ["Orientation", "orientation_maps"]
