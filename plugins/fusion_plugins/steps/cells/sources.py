"""Decides which of a sample's masks or channels hold its nuclei and its cells."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion import RGB, InputError, Sample, is_label_image, labels_of
from fusion_plugins.modalities.markers import channel_called, structure_of

if TYPE_CHECKING:
    from xarray import DataArray

_MASK = re.compile(r"(?:(.+)[_ -])?mask|mask[_ -](.+)", re.IGNORECASE)
_NUCLEI = re.compile(r"nuc|nucle(i|us|ar)")
_DNA = re.compile(r"(?<![a-z])(dna|draq5|h2b)(?![a-z])", re.IGNORECASE)
_CELLS = re.compile(r"cells?")
_CYTOPLASM = re.compile(r"cyto(plasm)?")


@dataclass(frozen=True)
class Sources:
    """What a sample offers. Label images may be boolean masks."""

    rest: Sample
    """The sample without the masks and channels that hold those label images."""
    cells: NDArray[Any] | None = None
    nuclei: NDArray[Any] | None = None
    nuclear_stain: str | None = None
    """The channel in which the nuclei are yet to be found, or the column of a colour picture."""


def find_sources(sample: Sample, nuclei: str | None, cells: str | None) -> Sources:
    """Look up the settings `nuclei` and `cells`. Where they are unset, go by the usual names."""
    stain = channel_called(nuclei, [*sample.images, *_pictures(sample)]) if nuclei else None
    if stain and stain in sample.images and _holds_labels(sample.images[stain]):
        stain = None
    own_nuclei = _take_named(sample, nuclei, "nuclei") if nuclei and not stain else None
    sample = own_nuclei[0] if own_nuclei else sample
    own_cells = _take_named(sample, cells, "cells") if cells else _take_usual(sample, _CELLS)
    sample = own_cells[0] if own_cells else sample
    if not own_nuclei:
        own_nuclei = _take_usual(sample, _NUCLEI)
        stain = stain or next(filter(_is_nuclear, sample.images), None)
        if stain and not own_nuclei:
            own_nuclei = _take_drawn_on(sample, stain)
        sample = own_nuclei[0] if own_nuclei else sample
    if not own_cells:
        regions = [name for name in sample.images if name in sample.masks]
        numbered = [name for name in regions if "object" in sample.masks[name].coords]
        # Beside nuclei, a mask without numbers is the outline of the tissue, and no cell.
        if chosen := numbered or ([] if stain or own_nuclei else regions):
            own_cells = _take_mask(sample, chosen[0])
            sample = own_cells[0]
    if unused := _take_usual(sample, _CYTOPLASM):  # It is the cell less the nucleus anyway.
        sample = unused[0]
    alone = _pictures(sample) if len(sample.images) == len(RGB) else [*sample.images]
    if not (stain or own_nuclei or own_cells) and len(alone) == 1:
        stain = alone[0]
    return Sources(
        sample,
        own_cells[1] if own_cells else None,
        own_nuclei[1] if own_nuclei else None,
        None if own_nuclei else stain,
    )


def _is_nuclear(channel: str) -> bool:
    return structure_of(channel) == "nuclei" or bool(_DNA.search(channel))


def _pictures(sample: Sample) -> list[str]:
    """Return the columns whose channels are the three colours of a picture."""
    columns = dict.fromkeys(channel.rpartition("_")[0] for channel in sample.images)
    return [each for each in columns if all(f"{each}_{c}" in sample.images for c in RGB)]


Taken = tuple[Sample, NDArray[Any]]
"""A sample without one of its label images, and that label image."""


def _take_named(sample: Sample, name: str, setting: str) -> Taken:
    """Take what a setting names: a mask, a channel of labels, or a column that masks images."""
    named = [each for each in sample.masks if each not in sample.images]
    for spelling in (name, f"{name}_mask", f"mask_{name}"):
        if mask := channel_called(spelling, named) if spelling != "mask" else None:
            return _take_mask(sample, mask)
    if (channel := channel_called(name, sample.images)) and _holds_labels(sample.images[channel]):
        labels = np.nan_to_num(sample.images[channel].values).astype(np.int64)
        images = {each: image for each, image in sample.images.items() if each != channel}
        masks = {each: mask for each, mask in sample.masks.items() if each != channel}
        is_binary = len(np.unique(labels)) <= 2
        return replace(sample, images=images, masks=masks), labels > 0 if is_binary else labels
    if _MASK.fullmatch(name):
        owner = re.compile(rf"(.+_)?{re.escape(_owner(name)) or '.+'}(_.+)?", re.IGNORECASE)
        for channel in filter(owner.fullmatch, sample.images):
            if channel in sample.masks:
                return _take_mask(sample, channel)
    raise InputError(
        f"The step cells takes its {setting} from '{name}', which sample '{sample.name}' does not "
        f"have. Name {'a channel or ' if setting == 'nuclei' else ''}a mask column with label "
        f"images. Its channels are: {', '.join(sample.images)}."
    )


def _take_usual(sample: Sample, words: re.Pattern[str]) -> Taken | None:
    """Take the mask that is named for a structure, as `nuclei_mask` or `mask_cell` are."""
    for name in sample.masks:
        if name not in sample.images and words.fullmatch(_owner(name) or name.casefold()):
            return _take_mask(sample, name)
    for name, image in sample.images.items():
        structure = re.sub(r"[_ -](labels?|masks|seg\w*)$", "", name.casefold())
        if words.fullmatch(structure) and _holds_labels(image):
            return _take_named(sample, name, "cells")
    return None


def _take_drawn_on(sample: Sample, stain: str) -> Taken | None:
    """Take the objects that a segmenter or a mask column gives for the nuclear stain alone."""
    if f"{stain}_mask" in sample.masks:
        return _take_mask(sample, f"{stain}_mask")
    own = sample.masks.get(stain)
    if own is None or "object" not in own.coords:
        return None
    others = (sample.masks.get(name) for name in sample.images if name != stain)
    return None if any(_is_same(own, each) for each in others) else _take_mask(sample, stain)


def _take_mask(sample: Sample, name: str) -> Taken:
    """Take a mask. Channels that had it as their region are then measured everywhere."""
    mask = sample.masks[name]
    masks = {key: each for key, each in sample.masks.items() if not _is_same(mask, each)}
    if name not in sample.images:  # Another named mask may have the same pixels by chance.
        masks |= {
            key: each for key, each in sample.masks.items() if key not in (name, *sample.images)
        }
    return replace(sample, masks=masks), labels_of(mask)


def _is_same(mask: DataArray, other: DataArray | None) -> bool:
    return other is mask or (other is not None and np.array_equal(mask.values, other.values))


def _owner(mask: str) -> str:
    match = _MASK.fullmatch(mask)
    return (match[1] or match[2] or "").casefold() if match else ""


def _holds_labels(image: DataArray) -> bool:
    """Tell whether a channel is a label image or a mask. A blank one is a field without cells."""
    pixels = np.nan_to_num(image.values)
    is_binary = pixels.min() == 0 and not pixels[pixels != pixels.max()].any()
    return bool(is_binary) or is_label_image(pixels)
