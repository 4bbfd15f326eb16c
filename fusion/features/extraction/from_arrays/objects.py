"""Reads the arrays that `fusion.extract` is given to measure each object, and makes its table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fusion.cohort.images.axes import channel_names
from fusion.cohort.masks.regions import is_intensity
from fusion.errors import InputError, listed
from fusion.features.table.limits import checked_images
from fusion.features.table.schema import PLACE_HEADERS
from fusion.interfaces import ObjectMeasures

GLANCED_ROWS = 32
"""So many rows of a label image are enough to tell it from intensities."""


def label_images(given: Any, roles: Sequence[str]) -> tuple[NDArray[Any], dict[str, NDArray[Any]]]:
    """Return the label image of the first of `roles`, and those of the others that are given."""
    named = dict(given) if isinstance(given, Mapping) else {roles[0]: given}
    if named.get(roles[0]) is None or not named.keys() <= set(roles):
        raise InputError(
            f"This extractor measures the objects of a label image. Pass one of the {roles[0]} for "
            f"each image, as in masks=[labels], or several in a dict with the keys {listed(roles)}."
        )
    found = {role: _as_labels(each) for role, each in named.items() if each is not None}
    if len({each.shape for each in found.values()}) > 1:
        raise InputError(
            f"The label images of {listed(found)} differ in shape. Give them one grid."
        )
    return found.pop(roles[0]), found


def _as_labels(given: Any) -> NDArray[Any]:
    labels = np.asarray(np.ma.filled(checked_images([given], "mask")[0], 0))
    if labels.dtype.kind not in "biuf" or labels.ndim not in (2, 3) or not labels.size:
        raise InputError(
            f"A label image must be a 2D or 3D array of whole numbers, not {labels.dtype} of shape "
            f"{labels.shape}. Pass a list with one for each image."
        )
    if labels.dtype.kind == "f":
        labels = np.where(np.isfinite(labels), labels, 0)
    rows = labels[..., :: labels.shape[-2] // GLANCED_ROWS + 1, :]
    if is_intensity(rows, rows != 0, np.unique(rows)):
        raise InputError(
            "A mask holds intensities. Give a label image: 0 for the background, and one whole "
            "number for each object."
        )
    return labels.astype(np.int64) if labels.dtype.kind == "f" else labels


def planes_of(image: Any, labels: NDArray[Any]) -> dict[str, Any]:
    """Return an image's channels by name. The only channel of a plain image has none."""
    if isinstance(image, Mapping):
        planes = dict(zip(map(str, image), checked_images(image.values(), "channel"), strict=True))
    elif "channel" in getattr(image, "dims", ()):
        planes = {n: image.isel(channel=at, drop=True) for at, n in enumerate(channel_names(image))}
    elif np.ndim(image) == labels.ndim + 1:
        axis = 0 if np.shape(image)[1:] == labels.shape else -1
        stack = np.moveaxis(np.asanyarray(image), axis, 0)
        planes = {f"ch{number}": plane for number, plane in enumerate(stack, 1)}
    else:
        planes = {"": image}
    if (shapes := {np.shape(plane) for plane in planes.values()}) != {labels.shape}:
        raise InputError(
            f"A label image has shape {labels.shape}, and its image's channels have "
            f"{listed(map(str, shapes)) or 'none'}. Give a label image on the image's grid."
        )
    return planes


def object_table(measured: Sequence[ObjectMeasures]) -> pd.DataFrame:
    """Return a row for each object. What identifies it is in the index, so no model can use it."""
    if len({len(each.centroids) for each in measured}) > 1:
        raise InputError("The images are a mixture of 2D and 3D. Extract each kind by itself.")
    frames = []
    for position, each in enumerate(measured):
        columns = {
            f"{view}_{name}" if view else name: np.where(np.isinf(values), np.nan, values)
            for view, features in each.views.items()
            for name, values in features.items()
        }
        levels = {"image": np.full(len(each.numbers), position), "object": each.numbers}
        levels |= {PLACE_HEADERS[axis]: at for axis, at in each.centroids.items()}
        index = pd.MultiIndex.from_frame(pd.DataFrame({**levels, "on_edge": each.on_edge}))
        frames.append(pd.DataFrame(columns, index))
    return pd.concat(frames)
