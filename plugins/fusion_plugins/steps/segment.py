"""Draws masks with a frozen model, or with a segmenter that needs no training."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import model_validator

from fusion import Exhibit, InputError, Sample, SegmentationModel, Step
from fusion_plugins.steps.grids import as_mask

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TINT = (1.0, 0.45, 0.0, 0.55)


class Segment(Step):
    """Adds named masks. A subject that the model learnt from trains, but is never scored."""

    segments = True

    model: Path | None = None
    """The folder that `fusion segment train` wrote."""
    segmenter: str | dict[str, Any] | None = None
    """Instead of a model: one that needs no training, by name or as { use = NAME, ... }."""
    channels: tuple[str, ...] | str = ()
    """The input. By default those that the model learnt from, or else all."""
    masks: tuple[str, ...] | str = ()
    """A name for each output. By default the model's own, or else CHANNEL_mask. A mask that is
    named as a channel narrows that channel's region."""
    as_channels: bool | tuple[str, ...] = False
    """Make all outputs, or the named ones, boolean channels instead of masks. They keep their
    input's region, and replace a channel of the same name."""

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if (self.model is None) == (self.segmenter is None):
            raise ValueError("give either model (a trained folder) or segmenter (a name)")
        self._ready()
        return self

    def _ready(self) -> SegmentationModel:
        if self.model is not None:
            return SegmentationModel.read(self.model)
        return SegmentationModel.untrained(self.segmenter or "")

    def files(self) -> Sequence[Path]:
        return self._ready().files()

    def known_images(self) -> Collection[str]:
        return self._ready().known_images

    def reference_columns(self) -> Collection[str]:
        return list(self._ready().card.outputs.values())

    def _outputs(self, sample: Sample) -> dict[str, str]:
        """Each output's name, and the channel that it is drawn on."""
        card = self._ready().card
        channels = _several(self.channels) or card.channels or list(sample.images)
        own = dict.fromkeys(card.outputs, channels[0]) if card.outputs else {}
        own = own or {f"{channel}_mask": channel for channel in channels}
        names = _several(self.masks) or list(own)
        if not len(set(names)) == len(names) == len(own):
            raise InputError(
                f"The step segment draws {', '.join(own)}, and `masks` names {', '.join(names)}. "
                "Give each a name of its own, or choose the input with `channels`."
            )
        if not isinstance(self.as_channels, bool) and set(self.as_channels) - set(names):
            raise InputError(f"The step segment: choose as_channels from {', '.join(names)}.")
        spelt = {name.casefold(): name for name in sample.images}
        inputs = (c if c in sample.images else spelt.get(c.casefold(), c) for c in own.values())
        return dict(zip(names, inputs, strict=True))

    def _is_channel(self, name: str) -> bool:
        return self.as_channels if isinstance(self.as_channels, bool) else name in self.as_channels

    def apply(self, sample: Sample) -> Sample:
        if not sample.images:  # Its cells in the manifest are empty.
            return sample
        model, outputs = self._ready(), self._outputs(sample)
        drawn = model.segment(sample, _several(self.channels)).values()
        images, masks, findings = dict(sample.images), dict(sample.masks), dict(sample.findings)
        for (name, channel), mask in zip(outputs.items(), drawn, strict=True):
            findings[f"{name}_share"] = float(mask.values.mean())
            if self._is_channel(name):
                images[name] = mask
                masks.pop(name, None)
                masks |= {name: sample.masks[channel]} if channel in sample.masks else {}
            elif name in images and images[name].shape != mask.shape:
                raise InputError(f"The mask {name} is not on its channel's grid. Rename the mask.")
            elif name in images and name in masks:
                masks[name] = as_mask(mask.values & masks[name].values, masks[name])
            else:
                masks[name] = mask
        seen = sample.train_only or model.has_seen(sample)
        return replace(sample, images=images, masks=masks, findings=findings, train_only=seen)

    def explain(self, examples: Mapping[str, tuple[Sample, Sample]]) -> Sequence[Exhibit]:
        shown = {name: pair for name, pair in examples.items() if pair[0].images}
        if not shown:
            return []
        caption = "The input, and beneath it the mask in orange. A stack shows its fullest slice."
        return [
            Exhibit(
                f"segment_{output}",
                f"The mask {output}",
                caption,
                draw=partial(self._draw, output, shown),
            )
            for output in self._outputs(next(iter(shown.values()))[0])
        ]

    def _draw(
        self, output: str, examples: Mapping[str, tuple[Sample, Sample]], figure: Figure
    ) -> None:
        figure.set_size_inches(9, 6)
        panels = figure.subplots(2, len(examples), squeeze=False).T
        for pair, (name, (before, after)) in zip(panels, examples.items(), strict=True):
            image = before.images[self._outputs(before)[output]].values
            mask = (after.images if self._is_channel(output) else after.masks)[output].values
            if mask.ndim == 3:
                fullest = mask.sum(axis=(1, 2)).argmax()
                image, mask = image[fullest], mask[fullest]
            image = np.nan_to_num(image.astype(float), posinf=0, neginf=0)
            low, high = np.percentile(image, (0.5, 99.8))
            for axes in pair:
                axes.imshow(image, cmap="gray", vmin=low, vmax=high)
                axes.set_axis_off()
            pair[0].set_title(name, parse_math=False)
            pair[1].imshow(mask[..., None] * np.array(TINT, np.float32))


def _several(names: tuple[str, ...] | str) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
