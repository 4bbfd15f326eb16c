"""The interfaces that take a file to its features: Reader, Modality, Step and Extractor."""

from fusion.interfaces.imaging.extractor import Extractor
from fusion.interfaces.imaging.modality import Modality, steps_proposed_by
from fusion.interfaces.imaging.reader import CONVENTIONS, Choose, Reader, reader_for
from fusion.interfaces.imaging.step import Step

__all__ = [
    "CONVENTIONS",
    "Choose",
    "Extractor",
    "Modality",
    "Reader",
    "Step",
    "reader_for",
    "steps_proposed_by",
]
