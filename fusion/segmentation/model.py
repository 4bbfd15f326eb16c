"""A segmenter that is ready to use, and the folder that keeps a trained one."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion.cohort.images.grids import same_grid
from fusion.cohort.images.orientation import reordering
from fusion.cohort.masks.objects import OF_OBJECTS
from fusion.errors import InputError, listed, nearest
from fusion.interfaces import (
    CONVENTIONS,
    RGB,
    PicksChannels,
    PredictsStacks,
    ReadsColour,
    Sample,
    Segmenter,
    SeparatesObjects,
    spacing_of,
)
from fusion.segmentation.setting_files import locate_setting_files
from fusion.spelling import normalise_name
from fusion.study import EntrySpec, Section, earlier_defaults
from fusion.study.sections import Plane

if TYPE_CHECKING:
    from xarray import DataArray

FORMAT = 2
CARD = "model.json"
WEIGHTS = "weights"
"""The folder that holds one subfolder for each trained network, numbered from 1."""


class Card(Section):
    """The content of `model.json`, which describes a trained segmenter."""

    format: int = FORMAT
    segmenter: EntrySpec
    channels: list[str]
    outputs: dict[str, str]
    """Each mask's name, and the manifest column that it was learnt from."""
    preparation: tuple[str, ...] = ()
    """The names of the modalities and steps that made the channels."""
    seen: tuple[list[str], ...] = ()
    """For each network, the digests of all images of the subjects that it learnt from."""
    conventions: int = CONVENTIONS
    """The edition of the rules by which those images were read."""
    plane: Plane = "stored"
    """The plane in which its volumes were sliced. New ones are given to it in the same way."""
    colour_images: tuple[str, ...] = ()
    """The image columns that had colours."""


@dataclass(frozen=True)
class SegmentationModel:
    """A segmenter with its channels and named outputs and, if it learns, its weights."""

    segmenter: Segmenter
    card: Card
    folder: Path | None = None

    @classmethod
    def read(cls, folder: str | Path) -> SegmentationModel:
        """Open a trained model. No code from its folder is run.

        Parameters
        ----------
        folder : str or Path
            The folder that `train_segmenter` wrote.

        Returns
        -------
        SegmentationModel
        """
        file = Path(folder, CARD)
        try:
            values = json.loads(file.read_bytes())
            written = values["format"]
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(
                f"{folder} is not a trained segmenter: it has no readable {CARD}. Give the "
                "folder that `fusion segment train` wrote."
            ) from None
        if written == 1:  # It does not state its conventions, since there were no others.
            values |= {"format": FORMAT, "conventions": 1}
        elif written != FORMAT:
            raise InputError(
                f"{file} has format {written!r}, and this release reads up to {FORMAT}. "
                "Upgrade fusion."
            )
        card = Card.checked(values, f"{file}: ")
        if written == 1:  # Settings that were added later must not take their present defaults.
            segmenter = earlier_defaults.fill("segmenter", card.segmenter)
            card = card.model_copy(update={"segmenter": segmenter})
        use = locate_setting_files(card.segmenter, Path(folder).absolute())
        model = cls(use.create(Segmenter), card, Path(folder).absolute())
        if not (card.seen and all(model._weights(n).is_dir() for n in range(len(card.seen)))):
            raise InputError(f"{folder} lacks some of its weights. Copy the whole folder again.")
        return model

    @classmethod
    def untrained(
        cls, segmenter: str | Mapping[str, Any] | Segmenter, channels: Sequence[str] = ()
    ) -> SegmentationModel:
        """Make a model from a segmenter that needs no training.

        Parameters
        ----------
        segmenter : str, mapping or Segmenter
            Its name, `{"use": NAME, ...}` with its settings, or the entry itself.
        channels : sequence of str
            The channels to segment, by default all. Each gives a mask named CHANNEL_mask.

        Returns
        -------
        SegmentationModel
        """
        use = EntrySpec.model_validate(segmenter)
        if (entry := use.create(Segmenter)).learns:
            raise InputError(
                f"The segmenter '{use.use}' must be trained. Run `fusion segment train`, and give "
                "the folder that it writes as the model."
            )
        return cls(entry, Card(segmenter=use, channels=list(channels), outputs={}))

    def files(self) -> list[Path]:
        """Return the files that decide its masks."""
        if self.folder is None:
            return list(self.segmenter.files())
        weights = sorted(each for each in (self.folder / WEIGHTS).rglob("*") if each.is_file())
        return [self.folder / CARD, *weights]

    @property
    def known_images(self) -> frozenset[str]:
        """The digests of the images of every subject that one of its networks learnt from."""
        return frozenset(digest for seen in self.card.seen for digest in seen)

    def has_seen(self, sample: Sample) -> bool:
        """Tell whether every one of its networks was trained on the subject of `sample`."""
        return bool(self.card.seen) and not self._networks_new_to(sample)

    def lacks(self, sample: Sample, channels: Sequence[str] = ()) -> bool:
        """Tell whether an empty manifest cell may have left `sample` without an input channel."""
        return lacks(sample, channels or self.card.channels)

    def input_channels(self, sample: Sample) -> list[str]:
        """Return the channels of `sample` that are segmented where none is named."""
        if self.card.channels or not isinstance(self.segmenter, PicksChannels):
            return self.card.channels or list(sample.images)
        return list(self.segmenter.pick_channels(list(sample.images)) or sample.images)

    def segment(self, sample: Sample, channels: Sequence[str] = ()) -> dict[str, DataArray]:
        """Draw a sample's masks, with a network that never saw its subject if there is one.

        Parameters
        ----------
        sample : Sample
            The sample, prepared as the training images were.
        channels : sequence of str
            Channels to use in place of the model's own, in the same order.

        Returns
        -------
        dict of str to DataArray
            Each output's boolean mask. Where the segmenter separates objects, the mask's coordinate
            `object` is their label image.
        """
        if not channels:
            channels = self.input_channels(sample)
            sample = self._with_whole_pictures(sample, channels)
        if self.folder is None:  # Each channel stands alone, so their grids may differ.
            return {f"{c}_mask": self._masks(sample, [c], None)[0] for c in channels}
        if len(channels) != len(own := self.card.channels):
            raise InputError(
                f"The model takes {len(own)} channels ({listed(own)}), and was given "
                f"{listed(channels)}. Name one for each, in that order."
            )
        weights = self._weights(min(self._networks_new_to(sample), default=0))
        masks = self._masks(sample, channels, weights)
        return dict(zip(self.card.outputs, masks, strict=True))

    def _with_whole_pictures(self, sample: Sample, picked: Sequence[str]) -> Sample:
        """Replace each colour that the segmenter picked by what it makes of the whole picture."""
        if self.card.channels or not isinstance(self.segmenter, ReadsColour):
            return sample
        images = dict(sample.images)
        for channel in picked:
            colours = [f"{channel.rpartition('_')[0]}_{colour}" for colour in RGB]
            if set(colours) <= images.keys() and set(colours) & set(picked) == {channel}:
                picture = np.stack([each.values for each in channels_of(sample, colours)])
                pixels = self.segmenter.from_colours(picture)
                images[channel] = images[channel].copy(deep=False, data=pixels)
        return replace(sample, images=images)

    def _networks_new_to(self, sample: Sample) -> list[int]:
        """Return the numbers of the networks that were not trained on the sample's subject."""
        return [n for n, seen in enumerate(self.card.seen) if sample.known.isdisjoint(seen)]

    def _weights(self, number: int) -> Path:
        return Path(self.folder or "", WEIGHTS, str(number + 1))

    def _masks(
        self, sample: Sample, channels: Sequence[str], weights: Path | None
    ) -> list[DataArray]:
        given = channels_of(sample, channels)
        to_learnt = reordering(given[0], self.card.plane if self.folder else None)
        images = dict(zip(channels, map(to_learnt.apply, given), strict=True))
        grid, slices = slices_of(replace(sample, images=images), channels)
        drawn = self._draw(grid, slices, weights)
        return [to_learnt.inverse.apply(_as_mask(each, grid)) for each in drawn]

    def _draw(
        self, grid: DataArray, slices: NDArray[Any], weights: Path | None
    ) -> Sequence[NDArray[Any]]:
        """Return a label image or a boolean mask for each output."""
        if isinstance(self.segmenter, SeparatesObjects):
            image = slices.swapaxes(0, 1).reshape(-1, *grid.shape)
            if (found := self.segmenter.find_objects(image, spacing_of(grid), weights)) is not None:
                return found
        if isinstance(self.segmenter, PredictsStacks):
            scores = self.segmenter.predict_stack(slices, weights)
        else:
            scores = np.stack([self.segmenter.predict(each, weights) for each in slices], axis=1)
        return [self.segmenter.cut(each.reshape(grid.shape)).astype(bool) for each in scores]


def _as_mask(drawn: NDArray[Any], grid: DataArray) -> DataArray:
    """Return a boolean mask on `grid`. A label image becomes its coordinate `object`."""
    mask = grid.copy(deep=False, data=drawn > 0).drop_vars("object", errors="ignore")
    if drawn.dtype == bool:
        return mask
    return mask.assign_coords(object=(mask.dims, drawn)).assign_attrs({OF_OBJECTS: True})


def lacks(sample: Sample, channels: Sequence[str]) -> bool:
    """Tell whether the sample has an empty image cell, and is without one of these channels."""
    return sample.incomplete and not set(map(normalise_name, channels)) <= set(
        map(normalise_name, sample.images)
    )


def slices_of(sample: Sample, channels: Sequence[str]) -> tuple[DataArray, NDArray[Any]]:
    """Return the first channel, and the pixels of all channels as (slices, channels, y, x).

    A scanner's padding takes the image's lowest value, and other NaN and infinite pixels become 0.
    """
    images = channels_of(sample, channels)
    pixels = np.stack([each.values.reshape(-1, *each.shape[-2:]) for each in images], axis=1)
    for channel, image in zip(pixels.swapaxes(0, 1), images, strict=True):
        if image.attrs.get("padded"):
            np.copyto(channel, np.nanmin(channel, initial=0), where=np.isnan(channel))
    return images[0], np.nan_to_num(pixels, copy=False, posinf=0, neginf=0)


def channels_of(sample: Sample, channels: Sequence[str]) -> list[DataArray]:
    """Return the channels of these names, which must lie on one grid."""
    spelt = {normalise_name(name): name for name in sample.images}
    images = []
    for name in channels:
        if normalise_name(name) not in spelt:
            raise InputError(
                f"There is no channel '{name}' to segment. {nearest(name, sample.images)}"
            )
        images.append(sample.images[name if name in sample.images else spelt[normalise_name(name)]])
        if not same_grid(images[0], images[-1]):
            raise InputError(
                f"The channels {channels[0]} and {name} lie on different grids. Segment one of "
                "them, or register one onto the other first."
            )
    return images
