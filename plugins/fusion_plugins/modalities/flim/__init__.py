"""Fluorescence lifetime imaging (FLIM)."""

from fusion_plugins.modalities.flim.entry import Flim
from fusion_plugins.modalities.flim.one_stack import lifetime_maps

__all__ = ["Flim", "lifetime_maps"]
