"""Measures each cell of a label image: its intensities, texture, shape and neighbours."""

from fusion_plugins.extractors.cell_measurements.extractor import CellMeasurements

__all__ = ["CellMeasurements"]
