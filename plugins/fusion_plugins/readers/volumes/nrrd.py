"""Reads what SimpleITK ignores in a NRRD header: its units, and some of its spaces."""

import gzip
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from fusion import MICROMETRES, Floats, InputError
from fusion_plugins.readers.microscopes.axes import micrometres
from fusion_plugins.readers.volumes.detached import data_files
from fusion_plugins.readers.volumes.geometry import RAS_TO_LPS, UNKNOWN, Geometry

TO_LPS = {
    **dict.fromkeys(("rast", "right-anterior-superior-time"), RAS_TO_LPS),
    **dict.fromkeys(
        ("las", "last", "left-anterior-superior", "left-anterior-superior-time"),
        np.diag([1.0, -1, 1, 1]),
    ),
}
"""The matrix into LPS for each space that SimpleITK gets wrong.

It does not convert spaces with time, and older versions flip the wrong axis of LAS.
"""
NO_UNIT = ("", "pixel", "pixels", "px", "voxel", "voxels")


def read_fields(path: Path) -> dict[str, str]:
    """Return the header's fields, and the pairs of key and value that a program has added."""
    fields = {}
    with path.open("rb") as file:
        while line := file.readline().decode("utf-8", "replace").rstrip("\r\n"):
            if field := re.fullmatch(r"([^#].*?)(?::=|: )(.*)", line):
                fields[field[1]] = field[2].strip()
    return fields


def check_supported(fields: Mapping[str, str]) -> None:
    """Refuse a valid file that SimpleITK would fail on."""
    if fields.get("encoding", "").lower() in ("bz2", "bzip2"):
        raise InputError(
            "It is compressed with bzip2, which is not supported. Save it with gzip, or raw."
        )
    directions = re.findall(r"\((.*?)\)", fields.get("space directions", ""))
    if fields.get("dimension") == "2" and directions and directions[0].count(",") > 1:
        raise InputError(
            "It has fewer axes than the space that it lies in, which is not supported. Save it as "
            "a volume of one slice, or as NIfTI."
        )


def check_ending(path: Path, fields: Mapping[str, str], size: int) -> None:
    """Refuse a gzip stream that lacks its last bytes, which SimpleITK never reads."""
    if fields.get("encoding", "").lower() not in ("gz", "gzip"):
        return
    with (data_files(path) or [path])[-1].open("rb") as file:
        file.seek(-4, os.SEEK_END)
        if int.from_bytes(file.read(), "little") != size % 2**32:
            # A whole file may also have several streams, or bytes to skip.
            file.seek(0)
            stream = file.read()
            with suppress(gzip.BadGzipFile):  # Something follows the stream.
                gzip.decompress(stream[stream.find(b"\x1f\x8b") :])


def complete_geometry(geometry: Geometry, fields: Mapping[str, str]) -> Geometry:
    """Bring what SimpleITK has read into LPS space and into millimetres."""
    if "space directions" in fields:
        if (to_lps := TO_LPS.get(fields.get("space", "").lower())) is not None:
            affine = to_lps @ _stated_affine(fields)
            others = () if np.allclose(affine, geometry.affine) else (geometry.affine,)
            geometry = replace(geometry, affine=affine, others=others)
        units = re.findall(r'"(.*?)"', fields.get("space units", ""))
    else:
        geometry = replace(geometry, affine=np.abs(geometry.affine), space=UNKNOWN)
        # These are given for each axis, so also for one of colours or of time.
        units = re.findall(r'"(.*?)"', fields.get("units", ""))
        units = [unit for unit in units if _micrometres(unit)]
    lengths = [_millimetres(unit) for unit in units[:3]] or [1]
    return geometry.in_millimetres(np.array([*lengths, lengths[-1], lengths[-1]][:3]))


def _stated_affine(fields: Mapping[str, str]) -> Floats:
    directions, origin = (
        [vector.split(",")[:3] for vector in re.findall(r"\((.*?)\)", text)]
        for text in (fields["space directions"], fields.get("space origin", "(0,0,0)"))
    )
    return np.vstack([np.array([*directions[:3], *origin], float).T, [0, 0, 0, 1]])


def _millimetres(unit: str) -> float:
    if unit.lower() in NO_UNIT:
        return 1
    if not _micrometres(unit):
        raise InputError(
            f"Its `space units` are '{unit}', which is no known length. Give them as mm or um."
        )
    return _micrometres(unit) / MICROMETRES["mm"]


def _micrometres(unit: str) -> float:
    """Return the micrometres in a unit, which a NRRD header gives as free text.

    A micro sign in an encoding other than UTF-8 arrives here as a replacement character.
    """
    spelling = re.sub("met(er|re)s?$", "meter", unit.lower())
    return micrometres(spelling.replace("\N{REPLACEMENT CHARACTER}", "µ"))
