"""Finds what a PET frame's header says, wherever a classic or an enhanced file keeps it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from fusion import InputError
from fusion_plugins.readers.dicom.files import numbers, text
from fusion_plugins.readers.dicom.frames import Frame

if TYPE_CHECKING:
    from pydicom import Dataset

GROUPS = (
    "FrameContentSequence",
    "PixelMeasuresSequence",
    "UnassignedPerFrameConvertedAttributesSequence",
    "UnassignedSharedConvertedAttributesSequence",
)
"""The functional groups in which an enhanced file keeps what a classic file has at its top."""


@dataclass(frozen=True)
class PetHeader:
    frame: Frame

    @cached_property
    def _places(self) -> list[Dataset]:
        own = [
            *(item for group in GROUPS for item in self.frame.items(group)),
            self.frame.file.tags,
        ]
        tracers = [
            each for at in own for each in at.get("RadiopharmaceuticalInformationSequence") or ()
        ]
        return [*own, *tracers[:1]]

    def text(self, keyword: str) -> str:
        return next(filter(None, (text(place, keyword) for place in self._places)), "")

    def number(self, keyword: str) -> float | None:
        """Return a decimal or integer string's value, or None if it is absent or empty."""
        return next((value for place in self._places for value in numbers(place, keyword)), None)

    def positive(self, keyword: str) -> float:
        """Return a number that the conversion needs. Anonymisers often leave 0 in its place."""
        value = self.number(keyword)
        if value is None or not value > 0:
            raise self.lacks(keyword)
        return value

    def private(self, tag: int, creator: str) -> str:
        """Return a maker's private text element, unless another maker has claimed its block.

        Anonymisers may keep the element and drop the name of its creator.
        """
        for place in self._places:
            if (
                tag in place
                and creator in _as_text(place, tag & 0xFFFF0000 | 0x10, creator).upper()
            ):
                return _as_text(place, tag, "")
        return ""

    @property
    def duration(self) -> float | None:
        """The seconds for which the frame was acquired, or None if that is not stated."""
        enhanced = (place.get("FrameAcquisitionDuration") for place in self._places)
        milliseconds = next(filter(None, enhanced), None) or self.number("ActualFrameDuration")
        return milliseconds / 1000 if milliseconds and milliseconds > 0 else None

    @property
    def radionuclide(self) -> str:
        """The name of the radionuclide's code, such as "^18^Fluorine"."""
        codes = (code for at in self._places for code in at.get("RadionuclideCodeSequence") or ())
        return next((text(code, "CodeMeaning") for code in codes), "")

    def lacks(self, keyword: str) -> InputError:
        """Return the refusal of a frame without an element that the conversion needs."""
        from pydicom.datadict import dictionary_description
        from pydicom.tag import Tag

        what = dictionary_description(keyword).lower()
        return self.refusal(f"does not state the {what}, {keyword} {Tag(keyword)}")

    def refusal(self, cause: str) -> InputError:
        return InputError(
            f"It cannot be converted to SUV, because {self.frame.name} {cause}. Correct the header "
            "or export the scan again. To measure PET in the units that it was stored in, set "
            "`stored_units` to true."
        )


def _as_text(place: Dataset, tag: int, default: str) -> str:
    element = place.get_item(tag)
    if element is None or (value := element.value) is None:
        return default
    return value.decode("latin-1").strip("\0 ") if isinstance(value, bytes) else str(value)
