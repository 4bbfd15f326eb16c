"""Writes feature maps as NIfTI or OME-TIFF files that overlay their image."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xarray import DataArray

from fusion.errors import InputError, nearest
from fusion.features.maps.grid import Grid
from fusion.interfaces import MICROMETRES, spacing_of
from fusion.interfaces.sample import SPACE
from fusion.storage import guard

NIFTI, OME_TIFF = "nifti", "ome-tiff"
SUFFIXES = {NIFTI: (".nii.gz", ".nii"), OME_TIFF: (".ome.tif", ".ome.tiff", ".tif", ".tiff")}
_OTHER_IMAGES = (".nrrd", ".mha", ".mhd", ".png", ".jpg", ".npy", ".npz", ".h5", ".zarr", ".dcm")
_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
_SPACE_CODES = {"unknown": 0, "aligned": 2, "Talairach": 3, "MNI": 4, "template": 5}
"""NIfTI's code for each space. That of the scanner is 1."""
_NIFTI_1_SIDE = 2**15 - 1
_PLAIN_TIFF_BYTES = 2**31


def plan_files(
    out: Path,
    form: str | None,
    features: Sequence[str],
    grid: Grid,
    force: bool,
    inputs: Iterable[Path],
) -> dict[Path, Sequence[str]]:
    """Return the files to write, each with its features, or refuse what must not be written."""
    if form is not None and form not in SUFFIXES:
        raise InputError(f"There is no format '{form}' for maps. {nearest(form, SUFFIXES)}")
    files: dict[Path, Sequence[str]]
    if named := format_of(out):
        if form not in (None, named):
            raise InputError(f"{out} is not the name of a file in the format {form}. Rename it.")
        if named == NIFTI and len(features) > 1:
            raise InputError(
                f"{out} can hold one map, and there are {len(features):,}. Name a folder, which "
                "gets a file for each, or choose one feature."
            )
        files = {out: features}
    elif out.suffix.lower() in _OTHER_IMAGES:
        raise InputError(
            f"Maps cannot be written as {out.suffix}. Name a folder, or a file that ends in "
            ".nii.gz or .ome.tif."
        )
    else:
        suffix = SUFFIXES[form or (NIFTI if "affine" in grid.blank.attrs else OME_TIFF)][0]
        stems = _file_stems(features)
        files = {
            out / f"{stem}{suffix}": [name] for stem, name in zip(stems, features, strict=True)
        }
    guard.check_outputs(files, inputs)
    if folder := next(filter(Path.is_dir, files), None):
        raise InputError(f"{folder} is a folder, so no map can be written as it. Write elsewhere.")
    if not force and (any(out.iterdir()) if out.is_dir() else out.exists()):
        raise InputError(
            f"{out} {'holds other files' if out.is_dir() else 'exists'}. "
            "Choose another place, or pass --force (force=True) to write there."
        )
    return files


def format_of(file: Path) -> str | None:
    return next((form for form, ends in SUFFIXES.items() if file.name.lower().endswith(ends)), None)


def write_nifti(file: Path, image: DataArray, grid: Grid, about: str) -> None:
    """Write one map, with the text `about` as a comment."""
    from nibabel import Nifti1Image, Nifti2Image
    from nibabel.nifti1 import Nifti1Extension

    def in_ras(affine: Any = None) -> Any:
        return _LPS_TO_RAS @ grid.place(affine)[:, [2, 1, 0, 3]]

    sform, voxels = in_ras(), _as_volume(image).T
    if image.dims == SPACE[1:] and not sform[2, [0, 1, 3]].any():
        voxels = voxels[..., 0]
    kind: Any = Nifti2Image if max(voxels.shape) > _NIFTI_1_SIDE else Nifti1Image
    code = _SPACE_CODES.get(grid.blank.attrs.get("space", ""), 1)
    if not code and sform[:3, 3].any():  # Without a code, a file cannot say where it starts.
        code = 1
    # Where the image's file had two placements, programs differ in which they take. So the map
    # gets both. A placement that differs only in its unit of length is none of those.
    others = map(in_ras, grid.blank.attrs.get("other_affines", ()))
    qform = next((each for each in others if _is_of_like_size(each, sform)), None)
    nifti = kind(voxels, None)
    nifti.set_qform(sform if qform is None else qform, code if qform is None else 1)
    nifti.set_sform(sform, code)
    nifti.header.set_xyzt_units({"mm": "mm", "µm": "micron"}.get(grid.unit, "unknown"))
    nifti.header["descrip"] = str(image.name).encode("ascii", "replace")[:79]
    nifti.header.extensions.append(Nifti1Extension("comment", about.encode()))
    nifti.to_filename(file)


def write_ome_tiff(
    file: Path, maps: Mapping[str, DataArray], features: Sequence[str], grid: Grid, about: str
) -> None:
    """Write maps as named channels, one map at a time, with `about` as the description."""
    from tifffile import imwrite

    first = _as_volume(maps[features[0]])
    shape, dtype, size = (len(features), *first.shape), first.dtype, len(features) * first.nbytes
    del first

    def planes() -> Iterator[NDArray[Any]]:
        for name in features:
            yield from _as_volume(maps[name])

    metadata: dict[str, Any] = {"axes": "CZYX", "Channel": {"Name": list(features)}}
    sizes = dict(zip(map(str, grid.blank.dims), spacing_of(grid.blank), strict=True))
    calibration: dict[str, Any] = {}
    if micrometres := MICROMETRES.get(grid.unit):
        per_centimetre = tuple(1e4 / (micrometres * sizes.get(dim, 1)) for dim in "xy")
        calibration = {"resolution": per_centimetre, "resolutionunit": "CENTIMETER"}
    if micrometres or set(sizes.values()) != {1}:
        for dim, length in sizes.items():
            metadata[f"PhysicalSize{dim.upper()}"] = length
            metadata[f"PhysicalSize{dim.upper()}Unit"] = grid.unit
    imwrite(
        file,
        planes(),
        shape=shape,
        dtype=dtype,
        ome=True,
        bigtiff=size > _PLAIN_TIFF_BYTES,
        photometric="minisblack",
        metadata=metadata | {"Description": about},
        compression="zlib",
        compressionargs={"level": 1},
        maxworkers=1,
        **calibration,
    )


def _as_volume(image: DataArray) -> NDArray[Any]:
    lacking = [dim for dim in SPACE if dim not in image.dims]
    return image.drop_vars(image.coords).expand_dims(lacking).transpose(*SPACE).to_numpy()


def _is_of_like_size(one: NDArray[Any], other: NDArray[Any]) -> bool:
    return bool(0.01 < np.linalg.norm(one[:3, :3]) / np.linalg.norm(other[:3, :3]) < 100)


def _file_stems(features: Sequence[str]) -> list[str]:
    """Return a name for each feature that any file system takes, and tells from the others."""
    stems: dict[str, str] = {}
    for name in features:
        stem = re.sub(r"[^\w.+-]|^\.", "_", name)
        while stem.lower() in stems:
            stem += "_"
        stems[stem.lower()] = stem
    return list(stems.values())
