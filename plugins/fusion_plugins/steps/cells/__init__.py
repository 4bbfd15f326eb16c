"""Finds each cell with its nucleus and its cytoplasm, and makes a patch of it."""

from fusion_plugins.steps.cells.step import Cells

__all__ = ["Cells"]
