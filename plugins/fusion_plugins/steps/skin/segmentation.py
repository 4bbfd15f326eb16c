"""Segments skin in two steps: first its layers, and then its vessels."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from fusion import Entry, Exhibit, InputError, Mask, Sample, SegmentationModel, Step, as_image
from fusion_plugins.imaging import contrast
from fusion_plugins.imaging.grids import empty_mask, on_grid, region_of
from fusion_plugins.segmenters.tubeness import Length, Tubeness
from fusion_plugins.steps.masks.segment import Segment
from fusion_plugins.steps.skin import figure
from fusion_plugins.steps.skin.halo import bright_cores, smooth_slices, to_half_maximum
from fusion_plugins.steps.skin.layers import (
    is_projection_upside_down,
    is_upside_down,
    layers_of,
    subtract_melanin,
)
from fusion_plugins.steps.skin.projection import (
    FLAT,
    GREY,
    micrometres,
    normalise_bands,
    scaled_band,
)

if TYPE_CHECKING:
    from xarray import DataArray

LAYERS = ("epidermis", "dermis")
UPSIDE_DOWN = (
    "most vessels lie above the skin's surface, so the scan is probably upside down (flip it, so "
    "that the surface comes first along z, or in the top rows of a projection)"
)


class SkinSettings(BaseModel):
    """The settings of the step `skin`, which the modality `rsom` passes on to it."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    layers: Path | None = None
    """A model from `fusion segment train`, with the outputs epidermis and dermis. By default the
    layers come from the depth profile."""
    vessels: Path | None = None
    """A model whose outputs are vessels. By default they come from the segmenter `tubeness`."""
    plexus: float = Field(default=30, ge=0, allow_inf_nan=False)
    """How far the epidermal layer reaches below its bright band, in µm."""
    sigmas: tuple[Length, ...] = Field(default=(12, 20, 32), min_length=1)
    """The scales of tubeness in µm: about the vessels' radii."""
    faintest: float = Field(default=0.1, ge=0, le=1)
    """The least tubeness, as a share of the strongest vessels'."""
    by_slice: bool = True
    """Whether a volume is filtered in slices along y, and not in 3D."""
    subtract_melanin: bool = True
    """Whether the even part of the epidermal signal is taken out before the filter."""
    check_projection: bool = True
    """Whether a projection that seems to be upside down is listed as missing, as a volume is."""
    composite: Literal["magenta_green", "green_magenta", "red_green", "green_red"] = "magenta_green"
    """The colours of the low and the high band in the report. The paper's are red and green, which
    many colour-blind readers cannot tell apart."""


class Skin(Step, SkinSettings):
    """After `skin_projection`, replaces the bands with epidermis_2d and dermis_2d, and for a volume
    also epidermis_3d and dermis_3d. Their pixels mark vessels, and their regions are the layers.
    Each carries the signal that was segmented, from which `vessels` takes diameters.
    """

    segments = True

    @model_validator(mode="after")
    def _check_models(self) -> Self:
        for folder in filter(None, (self.layers, self.vessels)):
            SegmentationModel.read(folder)
        return self

    def _models(self) -> list[Segment]:
        return [Segment(model=folder) for folder in (self.layers, self.vessels) if folder]

    def files(self) -> Sequence[Path]:
        return [file for model in self._models() for file in model.files()]

    def inner_entries(self) -> Sequence[Entry]:
        return [entry for model in self._models() for entry in model.inner_entries()]

    def learnt_conventions(self) -> int | None:
        return min(
            filter(None, (each.learnt_conventions() for each in self._models())), default=None
        )

    def known_images(self) -> Collection[str]:
        return {digest for model in self._models() for digest in model.known_images()}

    def reference_columns(self) -> Collection[str]:
        return [column for model in self._models() for column in model.reference_columns()]

    def apply(self, sample: Sample) -> Sample:
        if not sample.images:
            return sample
        bands = {name: band for name, band in sample.images.items() if name + FLAT in sample.images}
        if not bands or GREY + FLAT not in sample.images:
            raise InputError("The step skin needs projections. Put skin_projection before it.")
        region = region_of(sample, next(iter(bands)))
        views = {"2d": {name: sample.images[name + FLAT] for name in bands}}
        views |= {"3d": bands} if region.ndim == 3 else {}
        images, masks, findings = {}, {}, dict(sample.findings)
        why = "no such layer of skin was found"
        for dimension, view in views.items():
            grid = next(iter(view.values()))
            inside = region if grid.ndim == region.ndim else region.any(axis=1)
            layers, vessels, grey, seen = self._segment(sample, view)
            sample = replace(sample, train_only=seen)
            signal = grey[0] if grid.ndim == 2 else grey.swapaxes(0, 1)
            for name, layer in zip(LAYERS, layers, strict=True):
                channel, layer = f"{name}_{dimension}", _from_slices(layer, grid) & inside
                masks[channel] = on_grid(layer, grid)
                image = on_grid(_from_slices(vessels, grid) & layer, grid)
                images[channel] = image.assign_coords(intensity=(grid.dims, signal))
                findings[f"{channel}_share"] = float(layer.mean())
        if region.ndim == 3:
            is_turned = is_upside_down(layers[0], layers[1], vessels)
        else:
            flat = sample.images[GREY + FLAT]
            is_turned = self.check_projection and is_projection_upside_down(
                flat.values, micrometres(flat)
            )
        if is_turned:
            masks, why = {name: empty_mask(mask) for name, mask in masks.items()}, UPSIDE_DOWN
        emptied = dict.fromkeys(images, why)
        return replace(
            sample, images=images, masks=masks, patches={}, findings=findings, emptied=emptied
        )

    def _segment(
        self, sample: Sample, bands: Mapping[str, DataArray]
    ) -> tuple[Sequence[Mask], Mask, contrast.Unit, bool]:
        """Return the layers, the vessels and their signal as (slices, depth, x), and whether a
        model saw the subject.
        """
        depth, *between, width = micrometres(next(iter(bands.values())))
        spacing = (between[0] if between else width, depth, width)
        if self._models():
            stacks = {name: _to_slices(each) for name, each in normalise_bands(bands).items()}
            grey = stacks[GREY + FLAT]
            sample = replace(sample, images={n: as_image(s, "zyx") for n, s in stacks.items()})
        else:
            grey = _mean_of_bands(bands)
        if self.layers:
            drawn, sample = _apply_model(self.layers, sample)
            if not drawn.keys() >= set(LAYERS):
                raise InputError(
                    f"The model of the layers draws {', '.join(drawn)}. Train it with "
                    "--mask epidermis=COLUMN --mask dermis=COLUMN."
                )
            upper, lower = (drawn[name] for name in LAYERS)
            layers = upper, lower & ~upper
        else:
            layers = layers_of(grey, spacing, self.plexus)
        if self.vessels:
            drawn, sample = _apply_model(self.vessels, sample)
            vessels = np.any(list(drawn.values()), axis=0)
        else:
            if self.subtract_melanin:
                subtract_melanin(grey, layers[0], spacing)
            # All of its settings are given, so that its defaults cannot move a stored predictor.
            tubeness = Tubeness(
                sigmas=self.sigmas,
                faintest=self.faintest,
                vessels="bright",
                window=12 * max(self.sigmas),
                clearance=6,
            )
            filtered = spacing[1:] if self.by_slice or not between else spacing
            smooth = smooth_slices(grey, spacing, min(self.sigmas) / 2)
            vessels = tubeness.mask(grey, filtered, bright_cores(smooth, spacing, max(self.sigmas)))
            vessels = to_half_maximum(vessels, smooth, spacing)
        return layers, vessels, grey, sample.train_only

    def explain(self, examples: Mapping[str, tuple[Sample, Sample]]) -> Sequence[Exhibit]:
        shown = {name: pair for name, pair in examples.items() if pair[0].images}
        low, high = self.composite.split("_")
        caption = (
            f"Above, the maximum along y, with low frequencies in {low} and high ones in {high}, "
            "each up to its own peak. A scan of one band is grey. Beneath, the vessels on their "
            "layers: epidermal in orange, and dermal in blue. A volume's are shown as a projection."
        )
        draw = partial(figure.draw, shown, LAYERS, {"low": low, "high": high})
        return (
            [
                Exhibit(
                    "skin",
                    "Skin layers and vessels",
                    caption,
                    draw=draw,
                    reading="Check that the border between the layers and the coloured vessels "
                    "follow the scan above them.",
                )
            ]
            if shown
            else []
        )


def _apply_model(model: Path, slices: Sample) -> tuple[dict[str, Mask], Sample]:
    """Return a model's outputs, and the sample, marked if the model learnt from its subject."""
    after = Segment(model=model, as_channels=True).apply(replace(slices, masks={}))
    drawn = {name: each.values for name, each in after.images.items() if each.dtype == bool}
    return drawn, replace(slices, train_only=after.train_only)


def _mean_of_bands(bands: Mapping[str, DataArray]) -> contrast.Unit:
    """Return the mean that `normalise_bands` gives, with only one band in memory beside it."""
    grey = np.zeros(_to_slices(next(iter(bands.values())).values).shape, np.float32)
    for band in bands.values():
        grey += _to_slices(scaled_band(band.values))
    grey /= len(bands)
    return grey


def _to_slices(pixels: contrast.Unit) -> contrast.Unit:
    return pixels[None] if pixels.ndim == 2 else pixels.swapaxes(0, 1)


def _from_slices(slices: Mask, grid: DataArray) -> Mask:
    return slices[0] if grid.ndim == 2 else np.ascontiguousarray(slices.swapaxes(0, 1))
