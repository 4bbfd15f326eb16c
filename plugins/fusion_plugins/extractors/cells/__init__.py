"""Cells and other objects: their number, area and place."""

from fusion_plugins.extractors.cells.extractor import Cells

__all__ = ["Cells"]
