"""The SHA-256 of each of a run's inputs."""

import os
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path

import numpy as np
from xarray import DataArray

from fusion.cohort.manifest.rows import ManifestRow
from fusion.features.cache.store import content_digest, digest
from fusion.features.extraction.settings.recipe import ImageSource
from fusion.features.table.schema import ROW_DEFAULTS, coordinate, covariates_of
from fusion.storage.paths import short_name


def hash_files(tables: Sequence[Path], images: ImageSource | None) -> list[dict[str, str]]:
    """List each input file's digest. The images were already hashed when they were opened."""
    found = {path: ("table", content_digest(path)) for path in dict.fromkeys(tables)}
    if images:
        recipe, records = images.recipe, images.records
        found |= {path: ("image", sha) for each in records for path, sha in _images(each).items()}
        settings = dict.fromkeys(file for entry in recipe.entries for file in entry.files())
        found |= {path: ("setting", content_digest(path)) for path in settings}
    return [_input(sha, kind, _name(p, tables[0].parent)) for p, (kind, sha) in found.items()]


def _images(record: ManifestRow) -> dict[Path, str]:
    """Return a row's digests. A folder, which may hold a million chunks, gets one for all."""
    found, folders = dict(record.digests), {}
    for path in {each.path for each in (*record.images.values(), *record.masks.values())}:
        inside = {} if path in record.digests else _inside(path, record.digests)
        if inside:
            lines = sorted((f.relative_to(path).as_posix(), sha) for f, sha in inside.items())
            listing = "".join(f"{sha}  {name}\n" for name, sha in lines)
            folders[path] = sha256(os.fsencode(listing)).hexdigest()
            found = {file: sha for file, sha in found.items() if file not in inside}
    return found | dict(sorted(folders.items()))


def _inside(folder: Path, digests: Mapping[Path, str]) -> dict[Path, str]:
    return {file: sha for file, sha in digests.items() if file.is_relative_to(folder)}


def _name(path: Path, folder: Path) -> str:
    """Name a file from `folder`. A path outside it is shortened, since it may name its owner."""
    if path.is_relative_to(folder):
        return path.relative_to(folder).as_posix()
    return f".../{short_name(path)}"


def hash_arrays(table: DataArray) -> list[dict[str, str]]:
    """Hash each view as little-endian doubles, row by row, and each row coordinate as JSON."""
    channels, found = coordinate(table, "channel"), []
    for name in dict.fromkeys(channels.tolist()):
        values = np.ascontiguousarray(table.values[:, channels == name], "<f8")
        values[np.isnan(values)] = np.nan  # NaN has many bit patterns.
        found.append(_input(sha256(values.data).hexdigest(), "view", name))
    columns = {
        name: values
        for name, default in ROW_DEFAULTS.items()
        if ((values := coordinate(table, name)) != default).any()
    }
    columns |= covariates_of(table)
    return found + [_input(digest(*x.tolist()), "column", name) for name, x in columns.items()]


def _input(sha: str, kind: str, name: str) -> dict[str, str]:
    return {"sha256": sha, "kind": kind, "name": name}
