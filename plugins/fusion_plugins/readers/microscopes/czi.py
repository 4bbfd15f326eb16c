"""Reads Zeiss CZI files."""

from __future__ import annotations

import math
import os
import struct
from collections import Counter
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

from fusion import RGB, Choose, InputError, Reader, check_size
from fusion_plugins.readers.damage import refusing_damage
from fusion_plugins.readers.microscopes import czi_2019
from fusion_plugins.readers.microscopes.axes import micrograph, summary
from fusion_plugins.readers.microscopes.instrument import Instrument

if TYPE_CHECKING:
    from xarray import DataArray

LOST_PIXELS = r"other files|SubBlockDirectory|does not match|failed"


class Czi(Reader):
    """One scene of a Zeiss CZI file at full resolution, with its tiles placed where it says."""

    suffixes = (".czi",)
    threadsafe = True

    def read(self, path: Path, choose: Choose) -> DataArray:
        import czifile

        library: Any = czifile
        with refusing_damage("czifile", LOST_PIXELS), library.CziFile(path) as file:
            # Without these two checks, czifile would salvage the planes of a truncated file.
            last = max(file.header.directory_position, file.header.metadata_position)
            if last >= path.stat().st_size:
                raise ValueError("it ends before its directory or metadata")
            _check_segments(path)
            xml = file.metadata() or "<ImageDocument/>"
            dimensions = _section(xml, "Metadata/Information/Image/Dimensions")
            scenes = file.scenes if hasattr(file, "scenes") else czi_2019.scenes(file)
            titles = {s.get("Index"): s.get("Name") for s in dimensions.iterfind("S/Scenes/Scene")}
            names = [titles.get(str(index)) or f"Scene {index + 1}" for index in scenes]
            found = list(scenes.values())
            scene = found[choose(names, [summary(each.dims, each.shape) for each in found])]
            check_size(scene.shape)
            _check_complete(scene)
            pixels = scene.asarray(maxworkers=1)

        channels = [each.get("Name", "") for each in dimensions.iterfind("Channels/Channel")]
        sizes = {
            each.get("Id", "").lower(): float(each.findtext("Value") or 0) * 1e6
            for each in _section(xml, "Metadata/Scaling").iterfind("Items/Distance")
        }
        if scene.dims[-1] == "S":
            pixels = pixels[..., : len(RGB)]
        if "Y" not in scene.dims:
            sizes.pop("y", None)
        image = micrograph(pixels, scene.dims, {"C": channels, "S": RGB}, sizes)
        return image.assign_attrs(_instrument(xml, dimensions).attrs)


def _instrument(xml: str, dimensions: ElementTree.Element) -> Instrument:
    listed = enumerate(dimensions.iterfind("Channels/Channel"), start=1)
    channels = {each.get("Name") or str(number): each for number, each in listed}
    objective = _section(xml, "Metadata/Information/Instrument/Objectives").find("Objective")
    return Instrument(
        objective=None if objective is None else objective.get("Name"),
        bits=dimensions.findtext("Channels/Channel/ComponentBitCount"),
        exposures={name: (each.findtext("ExposureTime"), "ns") for name, each in channels.items()},
        gains={
            name: each.findtext("DetectorSettings/Voltage")
            or each.findtext("DetectorSettings/Gain")
            for name, each in channels.items()
        },
    )


def _check_segments(path: Path) -> None:
    """Refuse a file that ends within a segment.

    Each segment starts with its kind, the bytes set aside for it, and the bytes that it uses.
    """
    header, at, size = struct.Struct("<16sqq"), 0, path.stat().st_size
    with path.open("rb", buffering=0) as file:
        while (start := file.read(header.size)).startswith((b"ZISRAW", b"DELETED")):
            _, allocated, used = header.unpack(start)
            if at + header.size + (used or allocated) > size:
                raise ValueError("it ends within one of its segments")
            at = file.seek(max(allocated, 0), os.SEEK_CUR)


def _check_complete(scene: Any) -> None:
    """Refuse a scene in which a plane has fewer tiles than others, which czifile would
    leave as 0.
    """
    sizes = zip(scene.dims, scene.shape, strict=True)
    across = {code: size for code, size in sizes if code not in "YXS"}
    tiles: Counter[tuple[int, ...]] = Counter()
    for tile in scene.directory_entries:
        codes = tile.dims if hasattr(tile, "dims") else tile.axes
        spans = dict(zip(codes, zip(tile.start, tile.shape, strict=True), strict=True))
        tiles.update(
            product(*(range(at, at + n) for at, n in (spans.get(c, (0, 1)) for c in across)))
        )
    most, planes = max(tiles.values()), math.prod(across.values())
    if short := planes - sum(count == most for count in tiles.values()):
        raise InputError(
            f"Pixels are missing from {short} of its {planes} planes, as when an acquisition is "
            "aborted. Export the complete ones."
        )


def _section(xml: str, path: str) -> ElementTree.Element:
    """Return the XML element at `path`, or an empty element if there is none."""
    tag = path.rpartition("/")[2]
    start, end = xml.find(f"<{tag}>"), xml.rfind(f"</{tag}>")
    # Parsing all of the XML, mostly hardware settings, can take longer than reading the pixels.
    if 0 <= start < end and xml.find(f"</{tag}>", start) == end:
        return ElementTree.fromstring(xml[start:end] + f"</{tag}>")
    return next(ElementTree.fromstring(xml).iterfind(path), ElementTree.Element(tag))
