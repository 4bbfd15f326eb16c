"""Reads plain, ImageJ and OME TIFF, Zeiss LSM, Aperio SVS and Akoya QPTIFF."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fusion import RGB, Choose, InputError, Reader
from fusion_plugins.readers.damage import refusing_damage
from fusion_plugins.readers.microscopes.axes import micrograph, summary
from fusion_plugins.readers.signatures import refuse_other_format
from fusion_plugins.readers.tiff.metadata import describe, linked_files, metadata_file
from fusion_plugins.readers.tiff.pixels import check_ending, pixels_of
from fusion_plugins.readers.tiff.values import stored_in_colours, to_rgb, to_values

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPageSeries
    from xarray import DataArray

XML = (".ome", ".xml")
POSITIONS = {"lsm": "MP", "mmstack": "R"}
"""The axes along which each kind of series lists tiles and stage positions."""
JPEG = (6, 7, 33007, 34892)
"""The values of the tag Compression that stand for JPEG."""
LOST_PIXELS = (
    r"invalid page offset|invalid offset to first|corrupted|are zeroed|failed to (re)?shape"
    r"|OME series failed to read|truncated (strip|tile)|invalid offset to page|series is missing"
    r"|TiffTag (258|27[039]|28[23]|32[045]|33[09]|347|34412|5083[89]) .*invalid value offset"
)
"""Matches the damage that tifffile only logs, before it returns missing planes or no metadata."""


class Tiff(Reader):
    """One series of a TIFF file, with pixel sizes in micrometres where the file has them."""

    suffixes = (".tif", ".tiff", ".btf", ".tf8", ".lsm", ".svs", ".qptiff")
    threadsafe = True

    def read(self, path: Path, choose: Choose) -> DataArray:
        image = self.read_level(path, choose, 0)
        assert image is not None
        return image

    def read_level(self, path: Path, choose: Choose, level: int) -> DataArray | None:
        with refusing_damage("tifffile", LOST_PIXELS), _open(path) as file:
            series, position = _choose_series(file, choose)
            if level >= len(series.levels):
                return None
            pixels = pixels_of(file, series.levels[level])
            check_ending(file)
            names, sizes, instrument = describe(file, series, self.conventions)
            for dim in sizes.keys() & {"y", "x"} if level else ():
                at = series.axes.index(dim.upper())
                sizes[dim] *= series.shape[at] / pixels.shape[at]
            axes, page = _axes(file, series, self.conventions), series.keyframe
            samples, alpha = _samples(series) if "S" in axes else (), None
            if samples:
                at = axes.index("S")
                alpha = pixels[_along(at, slice(len(samples), None))]
                pixels = pixels[_along(at, slice(len(samples)))]
            if self.conventions > 1 and "S" in axes and stored_in_colours(page):
                pixels, samples = to_rgb(pixels, axes.index("S"), page), RGB
            elif self.conventions > 1:
                pixels = to_values(pixels, file, page, self.as_mask)
            orientation = int(page.tags.valueof("Orientation", 1))

        if position:
            pixels = pixels[tuple(position.get(code, slice(None)) for code in axes)].copy()
            axes = "".join(code for code in axes if code not in position)
        if samples != RGB:
            samples = () if "C" in axes else names
        image = micrograph(pixels, axes, {"C": names, "S": samples}, sizes)
        image.attrs |= instrument.attrs
        if self.as_stack:  # ImageJ keeps bands as slices, each with a label.
            image.attrs["band_names"] = list(names)
        if page.compression in JPEG:
            image.attrs["lossy"] = True
        if orientation > 1:
            image.attrs["exif_orientation"] = orientation
        if self.as_mask and alpha is not None and alpha.size and "C" not in axes:
            dims = [dim for dim in image.dims if dim != "channel"]
            image = image.assign_coords(alpha=(dims, alpha.reshape([image.sizes[d] for d in dims])))
        return image

    def companions(self, path: Path) -> Sequence[Path]:
        from tifffile import TiffFile

        # Reading the file reports what is wrong with it.
        with suppress(Exception), refusing_damage("tifffile", LOST_PIXELS), TiffFile(path) as file:
            xml = file.ome_metadata or ""
            holder = metadata_file(xml)
            names = {holder, *linked_files(_ome_xml(path.parent / holder) if holder else xml)}
            return [path.parent / name for name in sorted(names - {"", path.name})]
        return []


def _open(path: Path) -> TiffFile:
    """Open a TIFF file, with the OME-XML of its set if another file holds that."""
    from tifffile import TiffFile, TiffFileError

    try:
        file = TiffFile(path)
    except TiffFileError:
        refuse_other_format(path, ".tif")
        raise
    if not (holder := metadata_file(file.ome_metadata or "")):
        return file
    file.close()
    if not (path.parent / holder).is_file():
        raise InputError(f"Its metadata is in '{holder}', which is missing. Copy the whole set.")
    if holder.lower().endswith(XML):
        return TiffFile(path, omexml=_ome_xml(path.parent / holder))
    return TiffFile(path.parent / holder)


def _ome_xml(path: Path) -> str:
    from tifffile import tiffcomment

    return path.read_text("utf-8") if path.suffix.lower() in XML else str(tiffcomment(path))


def _choose_series(file: TiffFile, choose: Choose) -> tuple[TiffPageSeries, dict[str, int]]:
    """Return the chosen series, and the chosen index along each of its axes of stage positions."""
    if not file.series:
        raise ValueError("it holds no image")
    found = [series for series in file.series if not series.keyframe.is_reduced] or file.series
    # A slide's other series are its label and the like.
    found = found[:1] if found[0].kind in ("svs", "qpi") else found
    parts, names = [], []
    for number, series in enumerate(found, start=1):
        codes = [code for code in POSITIONS.get(series.kind, "") if code in series.axes]
        counts = [series.shape[series.axes.index(code)] for code in codes]
        for place, index in enumerate(np.ndindex(*counts), start=1):
            parts.append((series, dict(zip(codes, index, strict=True))))
            names.append(f"Position {place}" if codes else series.name or f"Series {number}")
    return parts[choose(names, [summary(series.axes, series.shape) for series, _ in parts])]


def _axes(file: TiffFile, series: TiffPageSeries, conventions: int) -> str:
    """Return tifffile's axis codes, with Q in place of S where the samples may not be colours."""
    axes = series.axes.upper()
    is_bare = series.kind == "shaped" and "axes" not in (file.shaped_metadata or ({},))[0]
    if is_bare and not (conventions > 1 and stored_in_colours(series.keyframe)):
        # Given a bare array, tifffile's writer has taken any axis of 3 or 4 for RGB or RGBA.
        four_bands = series.shape[-1] == 4 and series.dtype != np.uint8
        if four_bands or not axes.endswith("S"):
            return axes.replace("S", "Q")
    return axes


def _along(axis: int, part: slice) -> tuple[slice, ...]:
    return (*[slice(None)] * axis, part)


def _samples(series: TiffPageSeries) -> Sequence[str]:
    """Return a name for each sample of a pixel, except the alpha."""
    from tifffile import EXTRASAMPLE, PHOTOMETRIC

    page = series.keyframe
    alpha = bool(page.extrasamples) and page.extrasamples[-1] != EXTRASAMPLE.UNSPECIFIED
    count = page.samplesperpixel - alpha
    if count == len(RGB) and page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR):
        return RGB
    return [str(number + 1) for number in range(count)]
