"""Decides what a DICOM file or folder holds, and which part of it to read."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from fusion import Choose, InputError, Reader
from fusion_plugins.readers.dicom.files import SUFFIXES, File, is_dicom, open_files
from fusion_plugins.readers.dicom.frames import frames_of
from fusion_plugins.readers.dicom.grouping import describe_series, series_name
from fusion_plugins.readers.dicom.rtstruct import draw_structures
from fusion_plugins.readers.dicom.scanner import stated_modality
from fusion_plugins.readers.dicom.segmentation import draw_segments, read_segmentation
from fusion_plugins.readers.dicom.series import read_series
from fusion_plugins.readers.dicom.slides import read_slide

if TYPE_CHECKING:
    from xarray import DataArray


class Dicom(Reader):
    """A DICOM file or a folder of one scan, in millimetres. CT is read as HU, and PET as SUV."""

    suffixes = SUFFIXES

    _stored_units: bool = False

    def in_stored_units(self) -> Self:
        copy = self.model_copy()
        copy._stored_units = True
        return copy

    def modality_of(self, path: Path, choose: Choose) -> str:
        with warnings.catch_warnings(action="ignore"):
            files = self._choose_series(open_files(path), choose)
            file = next((file for file in files if not file.is_localiser), None)
            return stated_modality(frames_of(file)[0], self._stored_units) if file else ""

    def series_of(self, path: Path) -> dict[str, Any]:
        with warnings.catch_warnings(action="ignore"):
            return describe_series(path)

    def read(self, path: Path, choose: Choose) -> DataArray:
        # pydicom warns of every value that strays from the standard, as most scanners' do.
        with warnings.catch_warnings(action="ignore"):
            files = self._choose_series(open_files(path), choose)
            if self.conventions == 1:
                return read_series(files, as_stored=True)
            if files[0].is_segmentation:
                return read_segmentation(_only(files))
            if files[0].is_tiled:
                return read_slide(files)
            return read_series(files, stored_units=self._stored_units)

    def read_level(self, path: Path, choose: Choose, level: int) -> DataArray | None:
        with warnings.catch_warnings(action="ignore"):
            files = self._choose_series(open_files(path), choose)
            is_slide = files[0].is_tiled and not files[0].is_segmentation
            return read_slide(files, level) if is_slide else None

    def read_mask(self, path: Path, choose: Choose, image: DataArray) -> DataArray:
        with warnings.catch_warnings(action="ignore"):
            files = open_files(path)
            regions = [file for file in files if "StructureSetROISequence" in file.tags]
            if not (regions and self.conventions == 1):
                regions += [file for file in files if file.is_segmentation]
            if not regions:
                # A mask's values are labels, which no display polarity or palette changes.
                return read_series(self._choose_series(files, choose), as_stored=True, labels=True)
            file = _only(regions)
            draw = draw_segments if file.is_segmentation else draw_structures
            return draw(file, choose, image)

    def recognises(self, path: Path) -> bool:
        if not path.is_dir():
            return is_dicom(path)
        # Opening every file would slow down folders of other formats.
        return any(
            is_dicom(file)
            for file in path.iterdir()
            if file.suffix.lower() in SUFFIXES or not file.suffix[1:2].isalpha()
        )

    def _choose_series(self, files: Sequence[File], choose: Choose) -> list[File]:
        """Return the files of the chosen series. Segmentations beside a scan are not offered."""
        images = [file for file in files if file.has_pixels]
        if not images:
            kinds = ", ".join(sorted({file.kind for file in files}))
            raise InputError(
                f"It holds no image, only: {kinds}. Name the scan's own file or folder. A "
                "structure set goes in a mask column."
            )
        scans = [file for file in images if not file.is_segmentation]
        by_uid: dict[str, list[File]] = {}
        for file in scans if scans and self.conventions > 1 else images:
            by_uid.setdefault(file.text("SeriesInstanceUID"), []).append(file)
        found = sorted(by_uid.values(), key=lambda each: each[0].numbers("SeriesNumber"))
        names = [series_name(series[0].tags) for series in found]
        details = [f"{series[0].name} and {len(series) - 1} more files" for series in found]
        proper = [
            at
            for at, series in enumerate(found)
            if not all(file.is_localiser or file.is_segmentation for file in series)
        ]
        return found[choose(names, details, default=proper[0] if len(proper) == 1 else None)]


def _only(files: Sequence[File]) -> File:
    if len(files) > 1:
        names = ", ".join(file.name for file in files)
        raise InputError(
            f"It holds several structure sets or segmentations: {names}. Name one file."
        )
    return files[0]
