"""Measures all the cells of an image at once, and sorts the features into views."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, FiniteFloat

from fusion import (
    Extractor,
    Floats,
    InputError,
    LabelledImage,
    ObjectMeasures,
    Region,
    TakesObjects,
)
from fusion_plugins.extractors.cell_measurements import intensity, neighbours, shape, texture
from fusion_plugins.extractors.cell_measurements.colocalisation import measure_colocalisation
from fusion_plugins.extractors.cell_measurements.pixel_lists import PixelLists
from fusion_plugins.imaging.label_images import (
    Labels,
    as_labels,
    cut_by_edge,
    parts_within,
    renumber,
)
from fusion_plugins.modalities.markers import ChannelName, channel_called, mask_of

Family = Literal["intensity", "texture", "shape", "neighbours", "colocalisation"]
Columns = dict[str, Floats]
_ONE_OR_MORE = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)

COMPARTMENTS = ("cell", "nucleus", "cytoplasm")
RATIO = "nucleus_to_cytoplasm"
MOST_COLOCALISED = 8
"""The pairs of more channels than this would outnumber all other features."""


class CellMeasurements(Extractor, TakesObjects):
    """A row for each cell: intensities by compartment, texture, shape, neighbours, colocalisation.

    Each channel is a view, and so are `shape`, `neighbours` and `colocalisation`. The cells come
    from the step `cells`, which a study gains if it has no step that makes objects.

    >>> import fusion
    >>> cells = np.array([[1, 1, 0, 7], [1, 1, 0, 7]])
    >>> table = fusion.extract([cells * 10], "cell_measurements", masks=[cells], spacing=2)
    >>> table[["cell_mean", "shape_cell_area"]].values.tolist()
    [[10.0, 16.0], [70.0, 8.0]]
    """

    level = "object"
    threadsafe = True

    measure: Annotated[tuple[Family, ...], _ONE_OR_MORE] = Field(
        default=("intensity", "texture", "shape", "neighbours", "colocalisation"), min_length=1
    )
    """The families of features to measure."""
    levels: int = Field(default=8, ge=2, le=64)
    """For texture, the number of grey levels between each cell's lowest and highest value."""
    gap: int = Field(default=2, ge=0, le=100)
    """Cells with at most this many pixels of background between them are adjacent."""
    colocalise: tuple[ChannelName, ...] = ()
    """The channels whose pairs are compared. By default all, unless there are more than eight."""
    thresholds: dict[str, FiniteFloat] = Field(default_factory=dict)
    """A channel's threshold for Manders' coefficients. By default it is Otsu's threshold of the
    channel's values in all the measured cells of the image."""

    def object_masks(self) -> Sequence[str]:
        return "cells", "nuclei"

    def features(self, ndim: int) -> Sequence[str]:
        """Name what `extract` gives for a cell alone, without its nucleus or its neighbours."""
        return [f"cell_{n}" for n in (*intensity.FEATURES, *texture.FEATURES, *shape.POWERS[ndim])]

    def views(self, origins: Mapping[str, str]) -> Mapping[str, Sequence[str]]:
        channels = list(origins)
        views = {name: [name] for name in channels if {"intensity", "texture"} & {*self.measure}}
        views |= {name: channels[:1] for name in ("shape", "neighbours") if name in self.measure}
        named = [channel_called(name, channels) for name in self.colocalise]
        paired = set(filter(None, named)) if named else set(channels)
        if "colocalisation" in self.measure and 1 < len(paired) <= (len(named) or MOST_COLOCALISED):
            views["colocalisation"] = sorted(paired, key=str.casefold)
        return views

    def masks_for(self, view: str, present: Sequence[str]) -> Mapping[str, str]:
        found = {role: mask_of(role, present) for role in self.object_masks()}
        return {role: name for role, name in found.items() if name}

    def tags(self, feature: str) -> Mapping[str, str]:
        compartment, _, rest = feature.partition("_")
        if feature.endswith(("_pearson", "_manders")):
            return {"family": "colocalisation"}
        if feature in neighbours.POWERS:
            return {"family": "neighbours"}
        if feature.startswith(RATIO):
            return {"family": "intensity" if feature.endswith("mean") else "shape"}
        family = "texture" if rest in texture.FEATURES else "shape"
        family = "intensity" if rest in intensity.FEATURES else family
        return {"family": family, "compartment": compartment}

    def feature_units(self, ndim: int, length: str, value: str) -> Mapping[str, str]:
        of_power = ["", length, f"{length}²", f"{length}³"]
        units = {name: of_power[power] for name, power in shape.POWERS[ndim].items()}
        units |= dict.fromkeys(intensity.FEATURES, value)
        units = {f"{part}_{name}": unit for part in COMPARTMENTS for name, unit in units.items()}
        return units | {name: of_power[power] for name, power in neighbours.POWERS.items()}

    def extract(self, regions: Sequence[Region]) -> Floats:
        alone, rows = self.model_copy(update={"measure": ("intensity", "texture", "shape")}), []
        for region in regions:
            image = LabelledImage(region.mask.astype(np.int32), {"": region})
            views = alone.extract_objects(image).views
            rows.append(np.concatenate([*views[""].values(), *views["shape"].values()]))
        return np.array(rows)

    def extract_objects(self, image: LabelledImage) -> ObjectMeasures:
        self._check_names(image)
        spacing = next(iter(image.channels.values())).spacing
        drawn = as_labels(image.labels)
        cells, numbers = renumber(drawn)
        parts = _compartments(cells, len(numbers), image.masks.get("nuclei"))
        views: dict[str, Columns] = {}
        for view, channels in self.views(dict.fromkeys(image.channels, "")).items():
            found = views[view] = {}
            if view in image.mean_only:
                every = self._measure_channel(image.channels[view], parts)
                found |= {name: each for name, each in every.items() if name.endswith("_mean")}
            elif view in image.channels:
                found |= self._measure_channel(image.channels[view], parts)
            if view == "shape":
                found |= _measure_shapes(parts, spacing)
            elif view == "neighbours":
                found |= self._measure_neighbours(cells, parts["cell"], image, spacing)
            elif view == "colocalisation":
                paired = (c for c in channels if self.colocalise or c not in image.mean_only)
                found |= self._colocalise({c: image.channels[c] for c in paired}, parts["cell"])
        centroids = parts["cell"].centroids[:, -len(spacing) :] * spacing
        places = dict(zip("xyz", centroids.T[::-1], strict=False))
        return ObjectMeasures(numbers, places, np.isin(numbers, cut_by_edge(drawn)), views)

    def describe_for_methods(self, channels: str) -> str:
        if "colocalisation" not in self.measure:
            return ""
        others = "Where no threshold was given, " if self.thresholds else ""
        rule = "Otsu's threshold of a channel's values in all the measured cells of an image."
        return f"{others}Manders' coefficients used {rule}"

    def _check_names(self, image: LabelledImage) -> None:
        for name in () if image.incomplete else (*self.colocalise, *self.thresholds):
            if not channel_called(name, image.channels):
                raise InputError(
                    f"The extractor cell_measurements is to compare '{name}', which is not one of "
                    f"the channels that it measures. Choose from {', '.join(image.channels)}."
                )

    def _measure_channel(self, channel: Region, parts: Mapping[str, PixelLists]) -> Columns:
        found: Columns = {}
        for part, lists in parts.items():
            values, own = lists.values(channel), Columns()
            if "intensity" in self.measure:
                own |= intensity.measure_intensity(values, lists.starts)
            if "texture" in self.measure and part != "cytoplasm":
                own |= texture.measure_texture(values, lists, self.levels)
            found |= {f"{part}_{name}": column for name, column in own.items()}
        if "nucleus" in parts and "intensity" in self.measure:
            found[f"{RATIO}_mean"] = _ratio(found["nucleus_mean"], found["cytoplasm_mean"])
        return found

    def _measure_neighbours(
        self, cells: Labels, lists: PixelLists, image: LabelledImage, spacing: Sequence[float]
    ) -> Columns:
        """Count among the neighbours the cells that get no row, such as those at the edge."""
        count = len(lists.boxes)
        if count and "cells" in image.masks:
            others, numbers = renumber(np.where(cells > 0, 0, as_labels(image.masks["cells"])))
            cells = np.where(others > 0, others + np.int32(count), cells)
            lists = PixelLists.of(cells, count + len(numbers))
        found = neighbours.measure_neighbours(cells, lists, spacing, self.gap)
        return {name: column[:count] for name, column in found.items()}

    def _colocalise(self, channels: Mapping[str, Region], cells: PixelLists) -> Columns:
        named = {channel_called(name, channels): level for name, level in self.thresholds.items()}
        thresholds = {name.casefold(): level for name, level in named.items() if name}
        # Files may spell one channel in different cases, and must still give the same columns.
        values = {name.casefold(): cells.values(each) for name, each in channels.items()}
        return measure_colocalisation(values, cells.starts, thresholds)


def _compartments(cells: Labels, count: int, nuclei: Any) -> dict[str, PixelLists]:
    """List the pixels of each compartment. A cell without a nucleus has no known cytoplasm."""
    parts = {"cell": PixelLists.of(cells, count)}
    if nuclei is not None:
        inside = parts_within(cells, nuclei)
        parts["nucleus"] = PixelLists.of(cells * inside, count)
        has_nucleus = np.append(False, parts["nucleus"].sizes > 0)
        parts["cytoplasm"] = PixelLists.of(cells * (has_nucleus[cells] & ~inside), count)
    return parts


def _measure_shapes(parts: Mapping[str, PixelLists], spacing: Sequence[float]) -> Columns:
    found = {
        f"{part}_{name}": column
        for part in (part for part in parts if part != "cytoplasm")
        for name, column in shape.measure_shape(parts[part], spacing).items()
    }
    if "nucleus" in parts:
        size = next(iter(shape.POWERS[len(spacing)]))
        cytoplasm = parts["cytoplasm"].sizes.astype(float) * math.prod(spacing)
        found[f"cytoplasm_{size}"] = np.where(parts["nucleus"].sizes > 0, cytoplasm, np.nan)
        found[f"{RATIO}_{size}"] = _ratio(found[f"nucleus_{size}"], cytoplasm)
    return found


def _ratio(nucleus: Floats, cytoplasm: Floats) -> Floats:
    return nucleus / np.where(cytoplasm > 0, cytoplasm, np.nan)
