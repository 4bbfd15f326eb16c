"""Converts results to the header and the arrays that `result.npz` holds, and back."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from xarray import DataArray

from fusion.interfaces import ReportSection
from fusion.interfaces.attachment import Attachment
from fusion.results.provenance import Provenance
from fusion.results.record import Explanation, RunData
from fusion.results.summary import FORMAT

_FRAMES = ("scores", "predictions")
_ARRAYS = ("held_out", "features")
_FILES = "files/"


def to_archive(
    tables: Mapping[str, pd.DataFrame], explanations: Mapping[str, Explanation]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Store the tables with their types, since CSV cannot tell the subject "007" from 7."""
    header: dict[str, Any] = {"format": FORMAT, "explanations": {}}
    arrays: dict[str, Any] = {}
    frames = dict(tables)
    for name, each in explanations.items():
        header["explanations"][name] = each.title, each.caption
        if each.reading:
            header.setdefault("readings", {})[name] = each.reading
        if each.table is not None:
            frames[f"explanations/{name}"] = each.table
        for kind, picture in each.pictures.items():
            arrays[f"explanations/{name}/{kind}"] = np.frombuffer(picture, np.uint8)
    for name, frame in frames.items():
        header[name] = list(frame.columns)
        arrays |= {f"{name}/{at}": _typed(frame[column]) for at, column in enumerate(frame)}
    return header, arrays


def explanations_in(header: Any, arrays: Any) -> dict[str, Explanation]:
    found = {}
    for name, (title, caption) in header["explanations"].items():
        place = f"explanations/{name}"
        table = from_archive(place, header, arrays) if place in header else None
        png, svg = (
            arrays[key].tobytes() if key in arrays else None
            for key in (f"{place}/png", f"{place}/svg")
        )
        reading = header.get("readings", {}).get(name, "")
        found[name] = Explanation(title, caption, table, png, svg, reading)
    return found


def record_packed(record: RunData) -> tuple[dict[str, Any], dict[str, Any]]:
    header, arrays = to_archive(
        {name: getattr(record, name) for name in _FRAMES}, record.explanations
    )
    if record.sections is not None:
        header["sections"] = list(map(asdict, record.sections))
    arrays |= {_FILES + n: np.frombuffer(f.packed, np.uint8) for n, f in record.files.items()}
    header["provenance"] = asdict(record.provenance)
    for name in _ARRAYS:
        array: DataArray = getattr(record, name)
        coords = array.coords.variables
        dims = {coord: variable.dims for coord, variable in coords.items()}
        header[name] = {"dims": array.dims, "coords": dims, "attrs": array.attrs}
        arrays[name] = array.values
        arrays |= {f"{name}/{at}": _typed(variable) for at, variable in enumerate(coords.values())}
    return header, arrays


def from_archive(name: str, header: Any, arrays: Any) -> pd.DataFrame:
    return pd.DataFrame({column: arrays[f"{name}/{at}"] for at, column in enumerate(header[name])})


def _typed(column: Any) -> Any:
    values = column.to_numpy()
    return values.astype(str) if values.dtype == object else values


def record_parts(header: Any, arrays: Any) -> dict[str, Any]:
    """Return the fields of a `RunData` that `record_packed` stored."""
    parts: dict[str, Any] = {name: from_archive(name, header, arrays) for name in _FRAMES}
    parts["explanations"] = explanations_in(header, arrays)
    parts["files"] = {
        name.removeprefix(_FILES): Attachment(packed.tobytes())
        for name, packed in arrays.items()
        if name.startswith(_FILES)
    }
    for name in _ARRAYS:
        about = header[name]
        coords = enumerate(about["coords"].items())
        parts[name] = DataArray(
            arrays[name],
            dims=about["dims"],
            coords={coord: (dims, arrays[f"{name}/{at}"]) for at, (coord, dims) in coords},
            attrs=about["attrs"],
        )
    if stored := header.get("provenance"):
        parts["provenance"] = Provenance.read(stored)
    if "sections" in header:
        parts["sections"] = [ReportSection(**each) for each in header["sections"]]
    return parts
