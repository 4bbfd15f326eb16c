"""Reads OME-Zarr, as specified at ngff.openmicroscopy.org in versions 0.4 and 0.5."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fusion import Choose, InputError, Reader, check_size
from fusion_plugins.readers.lazy import is_large, lazily
from fusion_plugins.readers.microscopes.axes import micrograph, micrometres

if TYPE_CHECKING:
    from xarray import DataArray
    from zarr import Group

VERSIONS = ("0.4", "0.5")
TYPES = {"time": "T", "channel": "C"}


class OmeZarr(Reader):
    """A multiscale image in a local folder, with pixel sizes in micrometres where it has them."""

    suffixes = (".zarr",)
    threadsafe = True

    def recognises(self, path: Path) -> bool:
        return any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))

    def read(self, path: Path, choose: Choose) -> DataArray:
        image = self.read_level(path, choose, 0)
        if image is None:
            raise ValueError("it lists no dataset")
        return image

    def read_level(self, path: Path, choose: Choose, level: int) -> DataArray | None:
        import zarr

        group, about, multiscale = _choose_image(path, choose)
        if (
            version := about.get("version", multiscale.get("version", VERSIONS[0]))
        ) not in VERSIONS:
            raise InputError(f"It is OME-Zarr {version}. Convert it to {' or '.join(VERSIONS)}.")
        if level >= len(multiscale["datasets"]):
            return None
        dataset, axes = multiscale["datasets"][level], multiscale["axes"]
        stored = zarr.open_array(group.store_path / dataset["path"], mode="r")
        codes = [TYPES.get(axis.get("type"), axis["name"].upper()) for axis in axes]
        scales = _scales(dataset, len(axes)) * _scales(multiscale, len(axes))
        sizes = {
            code.lower(): float(scale) * micrometres(axis.get("unit"))
            for code, scale, axis in zip(codes, scales, axes, strict=True)
            if code in ("Z", "Y", "X")
        }
        if is_large(stored.shape, codes):
            pixels = lazily(stored, stored.chunks, codes)
        else:
            check_size(stored.shape)
            pixels = stored[...]
        names = [str(each.get("label", "")) for each in about.get("omero", {}).get("channels", ())]
        return micrograph(pixels, codes, {"C": names}, sizes)


def _choose_image(path: Path, choose: Choose) -> tuple[Group, Mapping[str, Any], Mapping[str, Any]]:
    """Return the chosen image's group, the group's metadata, and its entry in `multiscales`."""
    import zarr

    root = zarr.open(zarr.storage.LocalStore(path, read_only=True), mode="r")
    groups = [root] if isinstance(root, zarr.Group) else []
    if groups and "bioformats2raw.layout" in _ome_metadata(groups[0]):
        series = sorted((int(name), each) for name, each in groups[0].groups() if name.isdecimal())
        groups = [each for _, each in series]
    found = [
        (g, _ome_metadata(g), each)
        for g in groups
        for each in _ome_metadata(g).get("multiscales", ())
    ]
    if not found:
        raise InputError(
            "It is Zarr without OME's `multiscales`. Name an image's own folder, such as "
            "plate.zarr/A/1/0 in a plate, or save it as OME-Zarr."
        )
    names: Sequence[str] = [str(each.get("name") or group.basename) for group, _, each in found]
    return found[choose(names)]


def _ome_metadata(group: Group) -> Mapping[str, Any]:
    """Return a group's OME metadata, which version 0.5 keeps under the key "ome"."""
    attributes: dict[str, Any] = dict(group.attrs)
    return dict(attributes.get("ome", attributes))


def _scales(owner: Mapping[str, Any], count: int) -> Any:
    changes = owner.get("coordinateTransformations", ())
    return np.prod(
        [np.ones(count), *(each["scale"] for each in changes if "scale" in each)], axis=0
    )
