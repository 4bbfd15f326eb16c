"""Reads channel names and pixel sizes from a TIFF's OME, ImageJ, LSM, SVS, QPTIFF or plain tags."""

from __future__ import annotations

import math
import re
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

from fusion_plugins.readers.microscopes.axes import micrometres
from fusion_plugins.readers.microscopes.instrument import Instrument

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPage, TiffPageSeries

TAG_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}
COARSEST_TAG = 25400 / 1201
"""Up to 1200 dpi, a plain resolution tag describes a screen or a printer, not the specimen."""
DEFAULT_DPI = (72, 96, 120, 144, 150, 180, 240, 300, 350, 600, 1200)
"""The resolutions of screens, cameras and printers.

ImageJ and Bio-Formats turn these into a calibration, although they say nothing of the specimen.
"""


def describe(
    file: TiffFile, series: TiffPageSeries, conventions: int
) -> tuple[list[str], dict[str, float], Instrument]:
    """Return any channel names, the pixel sizes in µm if y and x have one, and the settings."""
    page, instrument = series.keyframe, Instrument()
    if series.kind == "ome":
        names, sizes, instrument = _ome(file, series)
    elif lsm := file.lsm_metadata:
        names = (lsm.get("ChannelColors") or {}).get("ColorNames", [])
        sizes = {dim: lsm[f"VoxelSize{dim.upper()}"] * 1e6 for dim in "zyx"}
    elif series.kind == "svs" and (stated := re.search(r"MPP = (\d*\.?\d+)", page.description)):
        names, sizes = [], dict.fromkeys("yx", float(stated[1]))
    elif series.kind == "qpi" and (conventions > 1 or file.filename.lower().endswith(".qptiff")):
        names, sizes = _qptiff(series)
    else:
        names, sizes = _imagej(file.imagej_metadata or {}, page)
    known = {dim: size for dim, size in sizes.items() if 0 < size < math.inf}
    if not {"y", "x"} <= known.keys() or (conventions > 1 and _is_default_resolution(known)):
        return names, _tag_sizes(page), instrument
    return names, known, instrument


def metadata_file(xml: str) -> str:
    """Return the name of the file to which this OME-XML refers for all metadata, if any."""
    if "BinaryOnly" not in xml:
        return ""
    link = ElementTree.fromstring(xml).find("{*}BinaryOnly")
    return "" if link is None else link.get("MetadataFile", "")


def linked_files(xml: str) -> list[str]:
    """Return the names of the files in which this OME-XML places planes."""
    if "FileName" not in xml:
        return []
    links = ElementTree.fromstring(xml).iterfind(".//{*}TiffData/{*}UUID")
    return [link.get("FileName", "") for link in links]


def _ome(file: TiffFile, series: TiffPageSeries) -> tuple[list[str], dict[str, float], Instrument]:
    xml, tree = file.ome_metadata or "", ElementTree.TreeBuilder()
    root = tree.start("file", {})
    # The annotations that follow the last image can run to megabytes.
    end = xml.find("<StructuredAnnotations", xml.find("Pixels>"))
    ElementTree.XMLParser(target=tree).feed(xml[:end] if end > 0 else xml)
    images = root.findall("{*}OME/{*}Image")
    if len(images) == len(file.series):
        image = images[[each is series for each in file.series].index(True)]
    else:  # tifffile skips the images whose planes it cannot find.
        image = next(each for each in images if each.get("Name", "") == series.name)
    pixels = next(image.iterfind("{*}Pixels"))
    names = [channel.get("Name", "") for channel in pixels.iterfind("{*}Channel")]
    keys = {dim: f"PhysicalSize{dim.upper()}" for dim in "zyx"}
    sizes = {
        dim: float(pixels.get(key, 0)) * micrometres(pixels.get(f"{key}Unit", "µm"))
        for dim, key in keys.items()
    }
    return names, sizes, _ome_instrument(root, image, pixels)


def _ome_instrument(
    root: ElementTree.Element, image: ElementTree.Element, pixels: ElementTree.Element
) -> Instrument:
    used = [each.get("ID") for each in image.iterfind("{*}ObjectiveSettings")]
    objectives = root.iterfind("{*}OME/{*}Instrument/{*}Objective")
    exposures, gains = {}, {}
    for at, channel in enumerate(pixels.iterfind("{*}Channel")):
        name = channel.get("Name") or str(at + 1)
        if (plane := pixels.find(f"{{*}}Plane[@TheC='{at}']")) is not None:
            exposures[name] = plane.get("ExposureTime"), plane.get("ExposureTimeUnit", "s")
        if (detector := channel.find("{*}DetectorSettings")) is not None:
            gains[name] = detector.get("Voltage") or detector.get("Gain")
    objective = next((each.get("Model") for each in objectives if each.get("ID") in used), None)
    return Instrument(objective, pixels.get("SignificantBits"), exposures, gains)


def _qptiff(series: TiffPageSeries) -> tuple[list[str], dict[str, float]]:
    """Return the channel names and pixel sizes of a QPTIFF.

    Each page has its own description, which names its dye or filter and often its marker.
    """
    pages = [
        ElementTree.fromstring(page.aspage().description or "<page/>")
        for page in series
        if page is not None
    ]
    markers = [
        (page.findtext("Biomarker/Name") or page.findtext("Biomarker", "")).strip()
        for page in pages
    ]
    dyes = [page.findtext("Name", "").strip() for page in pages]
    names = [marker or dye for marker, dye in zip(markers, dyes, strict=True)]
    # A nuclear stain or a blank may be imaged in several cycles.
    names = [
        f"{name}_{names[: at + 1].count(name)}" if name and names.count(name) > 1 else name
        for at, name in enumerate(names)
    ]
    scanned = float(pages[0].findtext(".//PixelSizeMicrons") or 0)
    return names, _tag_sizes(series.keyframe) or dict.fromkeys("yx", scanned)


def _is_default_resolution(sizes: dict[str, float]) -> bool:
    """Whether pixel sizes match one of `DEFAULT_DPI`, or one dot per inch.

    Some rounding is allowed, since files may store 72 dpi as 28.35 dots per cm.
    """
    return any(
        all(math.isclose(sizes[dim] * dpi, micrometres("inch"), rel_tol=5e-4) for dim in "yx")
        for dpi in (1, *DEFAULT_DPI)
    )


def _imagej(metadata: dict[str, Any], page: TiffPage) -> tuple[list[str], dict[str, float]]:
    # Labels name planes, and by default hold the file's name or the plane's position.
    labels = list(dict.fromkeys(map(str, metadata.get("Labels", ()))))
    automatic = any(label.startswith("c:") or ".tif" in label.lower() for label in labels)
    sizes = {"z": abs(float(metadata.get("spacing", 1))), **_pixel_lengths(page)}
    unit = metadata.get("unit", "")
    if unit == "inch" or (unit == "cm" and page.resolution == (1, 1)):
        # ImageJ adopts a plain resolution tag as its calibration, however meaningless.
        unit = ""
    sizes = {d: size * micrometres(metadata.get(f"{d}unit", unit)) for d, size in sizes.items()}
    if "spacing" not in metadata and sizes["z"] == 1:
        del sizes["z"]  # ImageJ writes the same for a step of 1 as for none.
    return [] if automatic else labels, sizes


def _tag_sizes(page: TiffPage) -> dict[str, float]:
    unit = micrometres(TAG_UNITS.get(page.resolutionunit, ""))
    sizes = {dim: length * unit for dim, length in _pixel_lengths(page).items()}
    return sizes if all(0 < size < COARSEST_TAG for size in sizes.values()) else {}


def _pixel_lengths(page: TiffPage) -> dict[str, float]:
    per_unit = zip("xy", page.resolution, strict=True)
    return {dim: 1 / pixels if pixels else 0 for dim, pixels in per_unit}
