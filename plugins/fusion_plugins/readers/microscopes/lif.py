"""Reads Leica LIF files."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from fusion import RGB, Choose, InputError, Reader, check_size
from fusion_plugins.readers.damage import refusing_damage
from fusion_plugins.readers.microscopes.axes import micrograph, micrometres, summary
from fusion_plugins.readers.microscopes.instrument import Instrument

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

    from xarray import DataArray

DESCRIPTION = "Data/Image/ImageDescription"
SPACE = {"1": "x", "2": "y", "3": "z"}
SWEEPS = {"Λ": "ex", "λ": "em"}


class Lif(Reader):
    """One series of a Leica file, or one tile of an unmerged mosaic. Wavelengths become
    channels.
    """

    suffixes = (".lif",)
    threadsafe = True

    def read(self, path: Path, choose: Choose) -> DataArray:
        from liffile import LifFile

        with refusing_damage("liffile", "array size"), LifFile(path) as file:
            parts = [(it, tile) for it in file.images for tile in range(it.sizes.get("M", 1))]
            names = [it.path + (f" tile {n + 1}" if "M" in it.sizes else "") for it, n in parts]
            image, tile = parts[choose(names, [summary(it.dims, it.shape) for it, _ in parts])]
            if image.is_flim:
                raise InputError(f"'{image.path}' holds raw FLIM photons. Choose another series.")
            check_size(image.shape)
            for each, _ in parts:
                size = image.nbytes if each is image else each.memory_block.size
                if size and not 0 <= each.memory_block.offset <= path.stat().st_size - size:
                    raise ValueError(f"it ends before the end of '{each.path}'")
            pixels = image.asarray()
            if "M" in image.sizes:
                pixels = pixels.take([tile], image.dims.index("M"))
            sweeps = {
                code: [f"{prefix}{metres * 1e9:.5g}" for metres in image.coords.get(code, ())]
                for code, prefix in SWEEPS.items()
                if code in image.sizes
            }
            bands = {"C": _dyes(image.xml_element), **sweeps, "S": RGB}
            found = micrograph(pixels, image.dims, bands, _sizes(image.xml_element))
            return found.assign_attrs(_instrument(image.xml_element).attrs)


def _instrument(image: Element) -> Instrument:
    objectives = (each.get("ObjectiveName") for each in image.iterfind(".//*[@ObjectiveName]"))
    channels = image.iterfind(f"{DESCRIPTION}/Channels/ChannelDescription")
    return Instrument(next(objectives, None), next((c.get("Resolution") for c in channels), None))


def _dyes(image: Element) -> list[str]:
    """Return each channel's dye. Display colours are ignored, as they need not say what was
    imaged.
    """
    channels = image.findall(f"{DESCRIPTION}/Channels/ChannelDescription")
    channels.sort(key=lambda channel: int(channel.get("BytesInc", 0)))
    dyes = (each.findtext("ChannelProperty[Key='DyeName']/Value", "") for each in channels)
    return [dye.removeprefix("Leica/") for dye in dyes]


def _sizes(image: Element) -> dict[str, float]:
    sizes = {}
    for axis in image.iterfind(f"{DESCRIPTION}/Dimensions/DimensionDescription"):
        # The length runs from the centre of the first pixel to that of the last.
        steps = int(axis.attrib["NumberOfElements"]) - 1
        if steps and (dim := SPACE.get(axis.attrib["DimID"])):
            sizes[dim] = abs(float(axis.attrib["Length"])) * micrometres(axis.get("Unit")) / steps
    return sizes
