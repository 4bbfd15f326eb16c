"""Reads DICOM images, series, slides, segmentations and structure sets."""

from fusion_plugins.readers.dicom.reader import Dicom

__all__ = ["Dicom"]
