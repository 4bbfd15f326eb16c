"""Draws masks with a frozen model, or with a segmenter that needs no training."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from fusion import Entry, Exhibit, InputError, Sample, SegmentationModel, Step, labels_of, same_grid
from fusion_plugins.imaging.grids import SEPARATED, empty_mask, on_grid
from fusion_plugins.steps.masks.segment_figure import draw

if TYPE_CHECKING:
    from xarray import DataArray


class Segment(Step):
    """Adds named masks. A subject that the model learnt from is used for training, but never
    scored.

    If the segmenter separates objects, a mask keeps their numbers for later steps and extractors.
    """

    segments = True

    model: Path | None = None
    """The folder that `fusion segment train` wrote."""
    segmenter: str | dict[str, Any] | None = None
    """A segmenter that needs no training, in place of a model: a name, or { use = NAME, ... }."""
    channels: tuple[str, ...] | str = ()
    """The input channels. By default those that the model learnt from or that the segmenter knows
    by name, or else all."""
    masks: tuple[str, ...] | str = ()
    """A name for each output. By default the model's own, or else CHANNEL_mask."""
    as_channels: bool | tuple[str, ...] = False
    """Make all outputs, or the named ones, boolean channels instead of masks. They keep their
    input's region, and replace a channel of the same name."""
    as_regions: bool | tuple[str, ...] = False
    """Make all outputs, or the named ones, narrow what is measured: in the channel of the mask's
    name if there is one, or else in every channel on a model's grid or in a segmenter's own."""
    whole_modality: bool = True
    """Whether a region drawn on some channels of a modality also narrows its other channels."""

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if (self.model is None) == (self.segmenter is None):
            raise ValueError("give either model (a trained folder) or segmenter (a name)")
        self._load_model()
        return self

    def _load_model(self) -> SegmentationModel:
        if self.model is not None:
            return SegmentationModel.read(self.model)
        return SegmentationModel.untrained(self.segmenter or "")

    def implied(self) -> Mapping[str, Any]:
        return {} if self.model else {"segmenter": self._load_model().segmenter}

    def files(self) -> Sequence[Path]:
        return self._load_model().files()

    def inner_entries(self) -> Sequence[Entry]:
        return [self._load_model().segmenter]

    def shares_regions(self) -> bool:
        return self.whole_modality

    def learnt_conventions(self) -> int | None:
        return self._load_model().card.conventions if self.model else None

    def known_images(self) -> Collection[str]:
        return self._load_model().known_images

    def reference_columns(self) -> Collection[str]:
        return list(self._load_model().card.outputs.values())

    def _outputs(self, sample: Sample) -> dict[str, str]:
        """Return the channel that each output is drawn on, by the output's name."""
        model = self._load_model()
        channels = _as_list(self.channels) or model.input_channels(sample)
        own = dict.fromkeys(model.card.outputs, channels[0]) if model.card.outputs else {}
        own = own or {f"{channel}_mask": channel for channel in channels}
        names = _as_list(self.masks) or list(own)
        if not len(set(names)) == len(names) == len(own):
            raise InputError(
                f"The step segment draws {', '.join(own)}, and `masks` names {', '.join(names)}. "
                "Give each a name of its own, or choose the input with `channels`."
            )
        for setting in ("as_channels", "as_regions"):
            if not isinstance(chosen := getattr(self, setting), bool) and set(chosen) - set(names):
                raise InputError(f"The step segment: choose {setting} from {', '.join(names)}.")
        for name, channel in zip(names, own.values(), strict=True):
            roles = _is_among(name, self.as_channels) + _is_among(name, self.as_regions)
            if roles == 2 or (not roles and name in (*sample.images, "mask")):
                raise InputError(
                    f"The step segment: say what the mask '{name}' is for, in one way. "
                    "`as_regions = true` measures images inside it, `as_channels = true` measures "
                    f'the mask itself, and `masks = "{channel}_mask"` makes it the objects of '
                    f"{channel}."
                )
        spelt = {name.casefold(): name for name in sample.images}
        inputs = (c if c in sample.images else spelt.get(c.casefold(), c) for c in own.values())
        return dict(zip(names, inputs, strict=True))

    def _narrowed_channels(self, sample: Sample, name: str, channel: str) -> list[str]:
        """Return the channels whose region an output narrows."""
        images = sample.images
        if not _is_among(name, self.as_regions):
            return []
        if name in images or self.model is None:
            return [each for each in [name if name in images else channel] if each in images]
        return [c for c in images if channel not in images or same_grid(images[c], images[channel])]

    def _lacks_input(self, sample: Sample) -> bool:
        return not sample.images or self._load_model().lacks(sample, _as_list(self.channels))

    def apply(self, sample: Sample) -> Sample:
        if not sample.images:  # The sample's image cells in the manifest are empty.
            return sample
        model, outputs = self._load_model(), self._outputs(sample)
        sample = replace(sample, train_only=sample.train_only or model.has_seen(sample))
        if self._lacks_input(sample):
            return self._empty_views(sample, outputs)
        drawn = model.segment(sample, _as_list(self.channels)).values()
        images, masks, findings = dict(sample.images), dict(sample.masks), dict(sample.findings)
        for (name, channel), mask in zip(outputs.items(), drawn, strict=True):
            findings[f"{name}_share"] = float(mask.values.mean())
            if "object" in mask.coords:
                findings[f"{name}_count"] = float(len(np.unique(labels_of(mask)[mask.values])))
                mask = mask.assign_attrs({SEPARATED: True})
            if _is_among(name, self.as_channels):
                images[name] = mask
                masks.pop(name, None)
                masks |= {name: sample.masks[channel]} if channel in sample.masks else {}
            elif not _is_among(name, self.as_regions):
                masks[name] = mask
            for each in self._narrowed_channels(sample, name, channel):
                if not same_grid(images[each], mask):
                    raise InputError(f"The mask {name} is not on its channel's grid. Rename it.")
                earlier = masks.get(each, mask)
                numbered = mask if "object" in mask.coords else earlier
                masks[each] = on_grid(mask.values & earlier.values, numbered)
        return replace(sample, images=images, masks=masks, findings=findings)

    def _empty_views(self, sample: Sample, outputs: Mapping[str, str]) -> Sample:
        """Handle a sample that lacks an input, by emptying the views that its masks would have
        shaped.

        Those views then count as missing, rather than being measured in another way.
        """
        wanted = {c.casefold() for c in _as_list(self.channels) or self._load_model().card.channels}
        inputs = [name for name in sample.images if name.casefold() in wanted]
        masks, lost = dict(sample.masks), []
        for name, channel in outputs.items():
            if _is_among(name, self.as_channels):
                lost += [name] if name in sample.images else []
            elif _is_among(name, self.as_regions):
                lost += self._narrowed_channels(sample, name, channel)
            elif inputs:
                lost += inputs
                masks[name] = empty_mask(sample.images[inputs[0]])
        masks |= {name: empty_mask(sample.images[name]) for name in lost}
        reasons = dict.fromkeys(lost, "a channel that its segmenter needs is missing")
        return replace(sample, masks=masks, emptied={**sample.emptied, **reasons})

    def explain(self, examples: Mapping[str, tuple[Sample, Sample]]) -> Sequence[Exhibit]:
        shown = {name: pair for name, pair in examples.items() if not self._lacks_input(pair[0])}
        if not shown:
            return []
        caption = (
            "The input, and beneath it the mask in orange, or the outline of each separate object. "
            "A stack shows its fullest slice."
        )
        return [
            Exhibit(
                f"segment_{output}",
                f"The mask {output}",
                caption,
                draw=partial(
                    draw, {n: self._input_and_mask(output, *pair) for n, pair in shown.items()}
                ),
                reading="Check that the mask covers what you meant to measure, and nothing else.",
            )
            for output in self._outputs(next(iter(shown.values()))[0])
        ]

    def _input_and_mask(
        self, output: str, before: Sample, after: Sample
    ) -> tuple[DataArray, NDArray[Any]]:
        """Return the input channel of an output, and the mask or labels that were drawn on it."""
        channel = self._outputs(before)[output]
        if _is_among(output, self.as_channels):
            return before.images[channel], labels_of(after.images[output])
        kept_as = [*self._narrowed_channels(before, output, channel), output][0]
        return before.images[channel], labels_of(after.masks[kept_as])


def _is_among(name: str, chosen: bool | tuple[str, ...]) -> bool:
    return chosen if isinstance(chosen, bool) else name in chosen


def _as_list(names: tuple[str, ...] | str) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
