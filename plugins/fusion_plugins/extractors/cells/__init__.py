"""Measures the number, area and position of cells and other objects."""

from fusion_plugins.extractors.cells.extractor import Cells

__all__ = ["Cells"]
