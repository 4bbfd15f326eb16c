"""The step that finds the cells of a sample."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from fusion import (
    RGB,
    Entry,
    Exhibit,
    InputError,
    Sample,
    SegmentationModel,
    Step,
    TakesObjects,
)
from fusion_plugins.imaging.grids import channels_by_grid
from fusion_plugins.imaging.label_images import as_labels, cut_by_edge, parts_within, renumber
from fusion_plugins.modalities.markers import ChannelName, channel_called
from fusion_plugins.steps.cells import growth
from fusion_plugins.steps.cells.figure import Outlines, draw
from fusion_plugins.steps.cells.samples import (
    cut_cells,
    measured_region,
    middle_of,
    mostly_in,
    numbered_mask,
    patches_of,
    sample_spacing,
    without_cells,
)
from fusion_plugins.steps.cells.sources import Sources, find_sources

CELLS, NUCLEI, CYTOPLASM = "cells_mask", "nuclei_mask", "cytoplasm_mask"
GUIDED_RADII = 4
"""Along a stain, cells grow by at most this many radii of a nucleus."""
ENOUGH_NUCLEI = 10
"""So many whole nuclei tell their usual size in an image."""


class Cells(Step, TakesObjects):
    """Make a patch of each cell, and the masks `cells_mask`, `nuclei_mask` and `cytoplasm_mask`.

    Cells are grown from their nuclei and keep their numbers, unless label images give them. A
    patch is named for its number, as in `object7`. With this step, the default feature set is
    `cell_measurements`.
    """

    threadsafe = True

    nuclei: ChannelName | None = None
    """The channel with the nuclear stain, or the mask column with the nuclei. By default a mask
    called `nuclei_mask`, a channel named for DAPI or Hoechst, or else the only image."""
    cells: str | None = None
    """The mask column with the cells. By default `cells_mask`, or else a region with labels."""
    stain: ChannelName | None = None
    """A channel that shows whole cells or their cytoplasm. Cells are grown as far as it does."""
    membrane: ChannelName | None = None
    """Instead of `stain`: a channel that shows the cells' outlines, up to which they are grown."""
    distance: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """How far cells grow from their nuclei, in the image's unit. By default it is the median radius
    of the training samples' nuclei, or at most four times that along a stain."""
    grow: bool | None = None
    """Whether cells are grown. By default they are, unless training samples have their masks."""
    edge: Literal["drop", "keep"] = "drop"
    """Whether the cells that the image's edge cuts are measured. They are always neighbours."""
    segmenter: str | dict[str, Any] = "nuclei"
    """What finds the nuclei in their stain: a name, or { use = NAME, ... } with its settings."""

    @model_validator(mode="after")
    def _check_guides(self) -> Self:
        if self.stain and self.membrane:
            raise ValueError("give stain or membrane, but not both")
        if self.cells and (self.stain or self.membrane or self.distance is not None or self.grow):
            raise ValueError("cells are either read from masks or grown, so set cells alone")
        SegmentationModel.untrained(self.segmenter)
        return self

    def implied(self) -> Mapping[str, Any]:
        return {"segmenter": self.inner_entries()[0]}

    def inner_entries(self) -> Sequence[Entry]:
        return [SegmentationModel.untrained(self.segmenter).segmenter]

    def needs_fit(self) -> bool:
        return not self.cells and self.grow is not False and None in (self.grow, self.distance)

    def summarise(self, sample: Sample) -> Mapping[str, NDArray[Any]]:
        if (sources := self._sources(sample)) is None:
            return {}
        if sources.cells is not None:
            return {"has_cells": np.ones(1)}
        nuclei = None if self.distance is not None else self._typical_nuclei(sources)
        if nuclei is None or not nuclei.any():
            return {}
        return {"radius": np.median(growth.radii_of(nuclei, sample_spacing(sample)), keepdims=True)}

    def _typical_nuclei(self, sources: Sources) -> NDArray[Any] | None:
        """Return the nuclei in the middle of a large image, which spares segmenting it twice."""
        if sources.nuclear_stain and (middle := middle_of(sources.rest)):
            nuclei = self._nuclei(replace(sources, rest=middle))
            assert nuclei is not None
            whole = np.where(np.isin(nuclei, cut_by_edge(nuclei)), 0, nuclei)
            if len(renumber(whole)[1]) >= ENOUGH_NUCLEI:
                return whole
        return self._nuclei(sources)

    def fit(self, summaries: Sequence[Mapping[str, NDArray[Any]]]) -> Mapping[str, Any]:
        """Settle whether cells are grown, and how far.

        One distance serves all samples, or else a cell's size would hide that of its nucleus.
        """
        if any("has_cells" in each for each in summaries):
            return {"grow": False}
        radius = np.median([each["radius"] for each in summaries]) if summaries else 0
        return {"grow": True, "distance": self._distance(float(radius))}

    def _distance(self, radius: float) -> float:
        radii = GUIDED_RADII if self.stain or self.membrane else 1
        return float(f"{radii * radius:.3g}") if self.distance is None else self.distance

    def _sources(self, sample: Sample) -> Sources | None:
        """Return None for a sample that lacks what the others have, through an empty cell."""
        if len(channels_by_grid(sample)) > 1:
            raise InputError(
                f"The channels of sample '{sample.name}' lie on different grids, so they cannot "
                "share their cells. Resample or register them first, or choose some with `images`."
            )
        try:
            sources = find_sources(sample, self.nuclei, self.cells)
            guide = self._guide(sources.rest)
        except InputError:
            if sample.incomplete or not sample.images:
                return None
            raise
        if self.grow or guide or self.distance is not None:
            sources = replace(sources, cells=None)
        has_nuclei = sources.nuclei is not None or sources.nuclear_stain
        if sources.cells is not None or (has_nuclei and self.grow is not False):
            return sources if sources.rest.images else None
        if sample.incomplete or self.grow is False:
            return None
        raise InputError(
            f"The step cells finds neither nuclei nor cells in sample '{sample.name}'. Name the "
            f"nuclear stain among {', '.join(sample.images)}, as in --nuclei CHANNEL, or add "
            "label images in a column called 'cells_mask' or 'nuclei_mask'."
        )

    def _guide(self, sample: Sample) -> str | None:
        """Return the channel along which cells are grown, if there is one."""
        if not (name := self.stain or self.membrane):
            return None
        if channel := channel_called(name, sample.images):
            return channel
        raise InputError(
            f"The step cells grows cells along '{name}', which is no channel of sample "
            f"'{sample.name}'. Choose from {', '.join(sample.images)}."
        )

    def _nuclei(self, sources: Sources) -> NDArray[Any] | None:
        """Return the nuclei as a label image, without those that lie mostly outside the region."""
        nuclei: NDArray[Any] | None
        if sources.nuclear_stain:
            model = SegmentationModel.untrained(self.segmenter)
            stain, images = sources.nuclear_stain, sources.rest.images
            if stain in images:
                drawn = model.segment(sources.rest, [stain])
            else:  # Given a colour picture alone, the segmenter chooses how to read it.
                picture = {name: images[name] for name in (f"{stain}_{each}" for each in RGB)}
                drawn = model.segment(replace(sources.rest, images=picture))
            mask = next(iter(drawn.values()))
            nuclei = mask.coords.get("object", mask).values
        elif (nuclei := sources.nuclei) is None:
            return None
        region = measured_region(sources.rest)
        if sources.cells is not None and sources.cells.dtype != bool:
            return nuclei  # A mask without numbers is shared out among the cells as it is.
        return mostly_in(region, as_labels(nuclei))

    def _cells(self, sources: Sources, nuclei: NDArray[Any] | None) -> NDArray[Any]:
        sample, given = sources.rest, sources.cells
        spacing = sample_spacing(sample)
        if given is not None:
            if given.dtype == bool and nuclei is not None:
                return growth.share_out(given, nuclei, spacing)
            return mostly_in(measured_region(sample), as_labels(given))
        assert nuclei is not None
        if not nuclei.any():
            return nuclei
        limit = self._distance(float(np.median(growth.radii_of(nuclei, spacing))))
        if limit and (guide := self._guide(sample)):
            stain = sample.images[guide].values
            return growth.grow_along_stain(nuclei, stain, spacing, limit, bool(self.membrane))
        return growth.grow_by_distance(nuclei, spacing, limit)

    def apply(self, sample: Sample) -> Sample:
        if (sources := self._sources(sample)) is None:
            return without_cells(sample, "the image or the mask that gives its cells is missing")
        sample, nuclei = sources.rest, self._nuclei(sources)
        grid = next(iter(sample.images.values()))
        cells = self._cells(sources, nuclei) * measured_region(sample)
        index, numbers = renumber(cells)
        masks, nucleated = {CELLS: numbered_mask(cells, grid)}, numbers
        if nuclei is not None:
            inside = parts_within(index, nuclei)
            masks[NUCLEI] = numbered_mask(cells * inside, grid)
            nucleated = np.unique(cells[inside])
            masks[CYTOPLASM] = numbered_mask(cells * (np.isin(cells, nucleated) & ~inside), grid)
        cut = cut_cells(cells, grid) if self.edge == "drop" else set()
        patches = patches_of(index, numbers.tolist(), cut)
        counts = {"cells": len(patches), "cells_cut_by_edge": len(cut)}
        counts["cells_without_nucleus"] = len({*numbers.tolist()} - {*nucleated.tolist()} - cut)
        sample = replace(
            sample,
            masks={**sample.masks, **masks},
            patches={**sample.patches, **dict.fromkeys(sample.images, patches)},
            findings={**sample.findings, **counts},
        )
        if patches:
            return sample
        reason = "the image's edge cuts all its cells" if cut else "no cell was found"
        return without_cells(sample, reason)

    def note_findings(self, findings: Mapping[str, Sequence[float]]) -> Iterable[str]:
        if cut := sum(findings.get("cells_cut_by_edge", ())):
            yield (
                f"Of {cut + sum(findings['cells']):,.0f} cells, {cut:,.0f} were left out because "
                'the image\'s edge cuts them. To measure them, add the line edge = "keep" '
                'below use = "cells" in the study file.'
            )
        if bare := sum(findings.get("cells_without_nucleus", ())):
            yield (
                f"No nucleus was found for {bare:,.0f} of {sum(findings['cells']):,.0f} cells, so "
                "their nucleus and cytoplasm were not measured."
            )

    def describe_for_methods(self, channels: str) -> str:
        if not self.grow:
            how = "Cells were read from masks, and given any nuclei that they mostly covered."
        elif guide := self.stain or self.membrane:
            how = f"Cells were grown from their nuclei by a watershed of the channel {guide}."
        else:
            how = "Cells were grown from their nuclei by a fixed distance, up to their neighbours."
        cut = "left out" if self.edge == "drop" else "kept"
        return f"{how} Those that the edge of the image cut were {cut}."

    def explain(self, examples: Mapping[str, tuple[Sample, Sample]]) -> Sequence[Exhibit]:
        shown = {}
        for name, (_, after) in examples.items():
            if CELLS in after.masks and "cells" in after.findings:
                usual = channel_called(self.nuclei or "", after.images) or next(iter(after.images))
                channel = self._guide(after) or usual
                cells = after.masks[CELLS].coords["object"].values
                nuclei = cells * (after.masks[NUCLEI].values if NUCLEI in after.masks else 0)
                measured = [patch.number or 0 for patch in after.patches[channel]]
                shown[name] = Outlines(after.images[channel], cells, nuclei, measured)
        caption = (
            "Measured cells are outlined in orange, cells that the edge cuts in grey, and nuclei "
            "in blue. A large image shows its middle, and a stack its fullest slice."
        )
        if self.grow and not (self.stain or self.membrane):
            caption += (
                " Each cell is its nucleus grown by a fixed distance, so its outline need not "
                "follow the cell's true edge."
            )
        exhibit = Exhibit(
            "cell_outlines",
            "Cells found",
            caption,
            draw=partial(draw, shown),
            reading="Check that each blue outline holds one nucleus and, if the stain shows whole "
            "cells, that each orange outline holds one cell.",
        )
        return [exhibit] if shown else []
