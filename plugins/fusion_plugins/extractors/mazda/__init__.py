"""Computes MaZda's features. Each family takes a (z, y, x) box and pools over its slices."""

from fusion_plugins.extractors.mazda.extractor import Mazda

__all__ = ["Mazda"]
