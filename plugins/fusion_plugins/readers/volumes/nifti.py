"""Reads NIfTI-1, NIfTI-2 and Analyze, as one file or as a .hdr and .img pair."""

from __future__ import annotations

import gzip
import logging
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, InputError, check_size
from fusion_plugins.readers.signatures import refuse_other_format
from fusion_plugins.readers.volumes.geometry import RAS_TO_LPS, SCANNER, UNKNOWN, Geometry

AXES = ("x", "y", "z", "time", "channel", "unknown_0", "unknown_1")
SPACES = {1: SCANNER, 2: "aligned", 3: "Talairach", 4: "MNI", 5: "template"}
"""The name of the space for each code of an sform or a qform."""
ALIGNED, FIRST_TEMPLATE = 2, 3
MILLIMETRES = {1: 1e3, 3: 1e-3}
"""The millimetres in a unit, by its code: 1 is a metre, and 3 a micrometre."""
PAIRED = re.compile(r"(.*)\.(?:hdr|img)(?:\.gz)?", re.IGNORECASE)
REMEMBERED_HEADERS = 2048
"""A run opens each file more than once, and a header takes longer to parse than a small scan."""

# nibabel reports each repair that it makes to a header.
_repairs = logging.Logger(__name__)
_repairs.addHandler(logging.NullHandler())


def partner(path: Path, suffix: str) -> Path | None:
    """Return the file with this suffix, zipped or not, that belongs to a .hdr or .img file."""
    if not (paired := PAIRED.fullmatch(path.name)):
        return None
    ends = (suffix, suffix.upper(), f"{suffix}.gz", f"{suffix}.gz".upper())
    return next(filter(Path.is_file, (path.with_name(paired[1] + end) for end in ends)), None)


def read_header(path: Path) -> Any:
    """Return nibabel's header, with the small errors repaired that many programs write.

    Files with the same header share the result, so it must not be changed.
    """
    from nibabel import Nifti1Header, Nifti2Header, Spm2AnalyzeHeader

    source = partner(path, ".hdr") or path
    try:
        with gzip.open(source) if _is_zipped(source) else source.open("rb") as file:
            start = file.read(Nifti2Header.sizeof_hdr)
    except gzip.BadGzipFile:
        refuse_other_format(source)
        raise
    kinds: list[Any] = [Nifti1Header, Nifti2Header]
    if PAIRED.fullmatch(path.name):
        kinds.append(Spm2AnalyzeHeader)
    for kind in kinds:
        if kind.may_contain_header(start):
            return _repaired(kind, start[: kind.sizeof_hdr])
    refuse_other_format(source, ".nii")
    raise ValueError("it does not start with a NIfTI or Analyze header")


def read_voxels(path: Path, header: Any) -> tuple[NDArray[Any], list[str]]:
    """Return the values, scaled as the header says, and their axes. Colours lie along "colour"."""
    shape, dtype = header.get_data_shape()[::-1], header.get_data_dtype()
    if not 2 <= len(shape) <= len(AXES) or min(shape) < 1:
        raise ValueError(f"its header gives the sizes {shape[::-1]}")
    dims = list(AXES[: len(shape)][::-1])
    if colour := bool(dtype.names):
        shape, dims, dtype = (*shape, len(dtype.names)), [*dims, "colour"], np.dtype(np.uint8)
    elif dtype.kind not in "iuf":
        kind = header.get_value_label("datatype")
        raise InputError(f"Its data type ({kind}) is not a real number. Save it as 32-bit floats.")
    check_size(shape)

    source, start = path, header.get_data_offset()
    if not PAIRED.fullmatch(path.name):
        start = max(start, header.single_vox_offset)
    elif (voxel_file := partner(path, ".img")) is None:
        raise InputError(
            "Its voxels belong in an .img file beside it, which is missing. Copy both."
        )
    else:
        source = voxel_file
    size = start + math.prod(shape) * dtype.itemsize
    data = _unzip(source, size) if _is_zipped(source) else np.fromfile(source, np.uint8, size)
    if len(data) < size:
        raise ValueError(f"it holds {len(data):,} of the {size:,} bytes that its header promises")
    voxels = data[start:].view(dtype).reshape(shape)
    return voxels if colour else _scale(voxels, header), dims


def read_geometry(path: Path, header: Any) -> Geometry:
    """Place the volume by its sform, or else its qform, or else the .mat file that SPM writes."""
    if "sform_code" in header:
        kind: Any = type(header)
        return _stated_geometry(kind, header.binaryblock)
    return _geometry(header, _spm_form(path))


def companions(path: Path) -> Sequence[Path]:
    found = (partner(path, suffix) for suffix in (".hdr", ".img", ".mat"))
    return [file for file in found if file and file != path]


@lru_cache(maxsize=REMEMBERED_HEADERS)
def _repaired(kind: Any, block: bytes) -> Any:
    header = kind(block, check=False)
    header.check_fix(_repairs, error_level=logging.CRITICAL)
    if not np.isfinite(header["scl_inter"]):
        header["scl_inter"] = 0
    return header


@lru_cache(maxsize=REMEMBERED_HEADERS)
def _stated_geometry(kind: Any, block: bytes) -> Geometry:
    header = kind(block, check=False)
    return _geometry(header, _forms(header))


def _geometry(header: Any, forms: Sequence[tuple[Floats, int]]) -> Geometry:
    sizes = np.ones(3)
    stated = header.get_zooms()[:3]
    sizes[: len(stated)] = np.where(np.isfinite(stated), stated, 1)
    unit = MILLIMETRES.get(int(header.get("xyzt_units", 0)) % 8, 1)
    if not forms:
        return Geometry(np.diag([*sizes, 1]), sizes, UNKNOWN).in_millimetres(unit)
    (affine, code), *rest = forms
    others = tuple(other for other, _ in rest if not np.allclose(other, affine, atol=1e-3))
    # Where axes are skewed, these are the distances between rows and between planes.
    steps = np.abs(np.linalg.qr(affine[:3, :3]).R.diagonal())
    # An sform into a template may stretch the subject, whose own sizes are in the qform.
    if not np.allclose(steps, sizes, rtol=1e-5, atol=0) and not (others and code >= FIRST_TEMPLATE):
        sizes = steps
    return Geometry(affine, sizes, SPACES[code], others).in_millimetres(unit)


def _forms(header: Any) -> list[tuple[Floats, int]]:
    """Return the usable ones of the sform and the qform, in LPS space, each with its code."""
    found = [header.get_sform(coded=True)]
    with suppress(ValueError):  # The quaternion may be no valid rotation.
        found.append(header.get_qform(coded=True))
    forms = [(RAS_TO_LPS @ affine, code) for affine, code in found if code]
    for affine, _ in forms:
        if not affine[:3, 2].any():  # A single slice may have no third axis.
            normal = np.cross(affine[:3, 0], affine[:3, 1])
            affine[:3, 2] = normal / (np.linalg.norm(normal) or 1)
    return [form for form in forms if np.isfinite(form[0]).all() and np.linalg.det(form[0])]


def _spm_form(path: Path) -> list[tuple[Floats, int]]:
    from nibabel import Spm2AnalyzeImage
    from nibabel.fileholders import FileHolder

    roles = {"header": ".hdr", "image": ".img", "mat": ".mat"}
    files = {role: partner(path, suffix) for role, suffix in roles.items()}
    if not files["mat"]:
        return []
    holders = {role: FileHolder(str(file)) for role, file in files.items()}
    image = Spm2AnalyzeImage.from_file_map(holders)  # type: ignore[no-untyped-call]
    return [(RAS_TO_LPS @ image.affine, ALIGNED)]


def _scale(voxels: NDArray[Any], header: Any) -> NDArray[Any]:
    slope, intercept = header.get_slope_inter()
    if slope is None or (slope == 1 and not intercept):
        return voxels
    scaled: NDArray[Any] = voxels * np.float64(slope) + (intercept or 0)
    return scaled.astype(np.result_type(voxels.dtype, np.float32), copy=False)


def _is_zipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _unzip(path: Path, size: int) -> NDArray[np.uint8]:
    """Return the first `size` bytes, or all there are. nibabel's own reading is slower."""
    from imagecodecs import DeflateError, gzip_decode

    data = np.empty(size, np.uint8)
    # libdeflate is the faster, but takes only a single gzip member that fits the buffer.
    with suppress(DeflateError, ValueError):
        if len(gzip_decode(path.read_bytes(), out=data.data)) == size:
            return data
    with gzip.open(path) as file:
        filled = file.readinto(data.data)
        file.read(1)  # Reaching the end verifies the checksum.
    return data[:filled]
