"""Finds the new samples that were not acquired or saved as the training samples were."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from xarray import DataArray

from fusion.features.extraction.steps.apply_steps import SampleInfo
from fusion.features.inspection import descriptors as d
from fusion.features.inspection.channel_order import find_mismatch
from fusion.features.inspection.channel_signatures import Signature
from fusion.features.table.schema import acquisition_of, coordinate, simple_of
from fusion.features.table.simple_columns import PATCH_SIZE, SIZE

SIZE_MARGIN = 1.25
"""Pixels may be this many times as large as any in training, and more if those differed."""
ROUNDING = 0.005
"""Other quantities that differ by this share are equal."""
LEVEL_ERROR, NOISE_ERROR = 0.3, 0.2
"""The shares of its noise by which the level and the noise of one background may be misjudged."""
LEAST_ERROR = 0.25
"""The same in counts, where values are whole numbers."""
NO_SCALE = ("floating point", "32-bit", "64-bit")
"""Such a bit depth holds values of any scale, so only the features can show a difference."""
NO_UNIT = "no stated unit"
FIELD = "size of the measured field"
SAME_FIELD = 1.5
"""Sizes within this ratio are set by the instrument or by tiles, and not by the specimen."""
_SWAYING = (FIELD, d.BACKGROUND, d.WHITE_LEVEL, d.NOISE, d.SATURATION)
_DECISIVE = (d.PIXEL_SIZE, d.SLICE_SPACING, d.CALIBRATION, d.DIMENSIONS, d.CHANNELS, d.VALUE_UNIT)
_IMMATERIAL = (d.MISSING, d.STORED_TYPE, d.BIT_DEPTH, d.PADDING, d.BLANK_CHANNEL, d.CEILING)

Seen = Mapping[str, list[Any]]
"""For each descriptor, the categories seen in training, or its lowest and highest value."""
Described = Mapping[str, Any]
"""The known descriptors of one sample."""


def summarise_acquisition(table: DataArray) -> dict[str, list[Any]]:
    """Return what the table's training rows show of their acquisition, with nothing per subject."""
    seen, training = {}, ~coordinate(table, "external")
    found = {name: values[training] for name, values in descriptors_of_rows(table).items()}
    for name, values in found.items():
        if known := sorted(filter(_is_known, set(values.tolist()))):
            seen[name] = known if isinstance(known[0], str) else [known[0], known[-1]]
    for column in image_columns(seen):
        if (unit := d.descriptor(d.VALUE_UNIT, column)) in seen:
            has_file = found[d.descriptor(d.DIMENSIONS, column)] != ""
            if (found[unit][has_file] == "").any():
                seen[unit].append(NO_UNIT)
    for name in [name for name in seen if name.startswith(d.descriptor(FIELD, ""))]:
        smallest, largest = seen[name]
        if largest > SAME_FIELD * smallest:  # Then the size follows the specimen.
            del seen[name]
    return seen


def describe_rows(table: DataArray) -> list[Described]:
    """Return the known descriptors of each of the table's rows."""
    values = {name: each.tolist() for name, each in descriptors_of_rows(table).items()}
    return [
        {name: each[row] for name, each in values.items() if _is_known(each[row])}
        for row in range(len(table))
    ]


def descriptors_of_rows(table: DataArray) -> dict[str, np.ndarray[Any, Any]]:
    """Return the table's descriptors, and the size of what each row measures in each channel.

    Many texture features count pixels, so a smaller field of view passes for another texture.
    """
    found, simple = acquisition_of(table), simple_of(table)
    for channel in dict.fromkeys(coordinate(table, "channel").tolist()):
        names = (each for what in (PATCH_SIZE, SIZE) for each in (f"{what} of {channel}", what))
        if name := next((each for each in names if each in simple), None):
            found[d.descriptor(FIELD, channel)] = simple[name]
    return found


def sways_features(descriptor: str) -> bool:
    """Tell whether a new value of this descriptor is known to shift common features."""
    return descriptor.startswith(tuple(d.descriptor(what, "") for what in _SWAYING))


def image_columns(seen: Seen) -> list[str]:
    """Return the image columns that the training samples had."""
    start = d.descriptor(d.MISSING, "")
    return [name.removeprefix(start) for name in seen if name.startswith(start)]


@dataclass(frozen=True)
class TrainedColumn:
    """How the training files of one image column were acquired."""

    name: str
    seen: Seen
    channels: Collection[str]
    """The channels that the predictor takes from this column."""
    unit: str
    """The unit of its pixel sizes. It is "pixel" if the study ignores them."""
    resampled_to: list[float] | None
    """The pixel size to which the new samples were resampled, if they were."""
    signatures: Sequence[Signature] = ()
    """Those of the training files, if they had several unnamed channels."""

    def reasons(self, sample: Described) -> Iterator[str]:
        """Yield a sentence for each difference that leaves the sample's file incomparable."""
        if (dimensions := self._of(sample, d.DIMENSIONS)) is None:
            return  # The sample has no such image.
        file = f"Its image {self.name}"
        if dimensions not in (trained := self._seen(d.DIMENSIONS)) and trained:
            yield f"{file} is {dimensions}, and those in training were {_either(trained)}."
        count, trained = self._of(sample, d.CHANNELS), self._seen(d.CHANNELS)
        if trained and count not in trained and not self._has_named_channels(sample):
            yield (
                f"{file} has another number of channels than those in training: {count}, and not "
                f"{_either(trained)}."
            )
        unit, units = self._of(sample, d.VALUE_UNIT) or NO_UNIT, self._seen(d.VALUE_UNIT)
        if units and unit not in units:
            yield f"{file} has values in {unit}, and those in training in {_either(units)}."
        is_calibrated = unit in units and unit != NO_UNIT  # HU mean the same at any bit depth.
        depth, depths = self._of(sample, d.BIT_DEPTH), self._seen(d.BIT_DEPTH)
        if depth and depths and not (is_calibrated or _may_share_scale(depth, depths)):
            yield (
                f"{file} has another bit depth than those in training: {depth}, and not "
                f"{_either(depths)}."
            )
        if self.unit != "pixel":
            yield from self._size_reasons(sample)

    def pixel_reasons(self, facts: SampleInfo, unused: Collection[str]) -> Iterator[str]:
        """Yield a sentence for each blank band of a sample's file, and for swapped channels.

        A band may be blank if it is among the `unused` channels, or if training had such gaps.
        """
        for name, band in facts.bands.items():
            gaps = self._seen(d.MISSING) + self.seen.get(d.descriptor(d.BLANK_CHANNEL, name), [])
            is_needed = band.column == self.name and (name == self.name or name not in unused)
            if band.is_blank and is_needed and "yes" not in gaps:
                yield f"Its image {name} is blank."
        signature = facts.signatures.get(self.name, [])
        alike = [each for each in self.signatures if len(each) == len(signature)]
        if mismatch := find_mismatch(alike, signature):
            yield f"Its image {self.name} is unlike those in training: {mismatch}."

    def novelties(self, sample: Described) -> Iterator[str]:
        """Yield the other descriptors, such as scanner settings, whose value is new."""
        own = tuple(d.descriptor("", source) for source in (self.name, *self.channels))
        judged = tuple(d.descriptor(what, "") for what in (*_DECISIVE, *_IMMATERIAL))
        for name, value in sample.items():
            if name.endswith(own) and not name.startswith(judged) and name in self.seen:
                trained = self.seen[name]
                if isinstance(value, str) or isinstance(trained[0], str):
                    is_new = value not in trained
                else:
                    low, high = trained
                    margin = max(high - low, self._error(name))
                    is_new = not low - margin <= value <= high + margin
                if is_new:
                    yield name

    def was_resampled(self, sample: Described) -> bool:
        """Tell whether the sample's file had another pixel size than it was measured at."""
        if not (target := self.resampled_to):
            return False
        pairs = (
            (self._of(sample, d.PIXEL_SIZE), np.sqrt(np.prod(target[-2:]))),
            (self._of(sample, d.SLICE_SPACING), target[0]),
        )
        return any(own and new and abs(own / new - 1) > 2 * d.SAME_SIZE for own, new in pairs)

    def _error(self, name: str) -> float:
        """Return by how much a quantity may differ between samples that were acquired alike."""
        for what in (d.BACKGROUND, d.WHITE_LEVEL, d.NOISE):
            if (band := name.removeprefix(d.descriptor(what, ""))) == name:
                continue
            if noise := self.seen.get(d.descriptor(d.NOISE, band)):
                is_whole = any("int" in each for each in self._seen(d.STORED_TYPE))
                least = LEAST_ERROR if is_whole else 1e-4 * abs(self.seen[name][1])
                return float(
                    max((NOISE_ERROR if what == d.NOISE else LEVEL_ERROR) * noise[1], least)
                )
        return float(ROUNDING * abs(self.seen[name][1]))

    def _size_reasons(self, sample: Described) -> Iterator[str]:
        if self._seen(d.PIXEL_SIZE) and self._of(sample, d.PIXEL_SIZE) is None:
            yield (
                f"Its image {self.name} states no pixel size, so it cannot be brought to the size "
                "of those in training."
            )
        for what, axis in ((d.PIXEL_SIZE, -1), (d.SLICE_SPACING, 0)):
            if (size := self._of(sample, what)) is None or not self._seen(what):
                continue
            finest, coarsest = self._seen(what)
            margin = SIZE_MARGIN * np.sqrt(coarsest / finest)
            target = self.resampled_to[axis] if self.resampled_to else 0
            length = f"{size:g} {self.unit}".strip()
            found = f"The {what} of its image {self.name} is {length}, which is much"
            if size > margin * max(coarsest, target):
                yield f"{found} coarser than in training (at most {coarsest:g})."
            elif size < finest / margin and not target:
                yield f"{found} finer than in training (at least {finest:g}), and not resampled."

    def _has_named_channels(self, sample: Described) -> bool:
        """Tell whether the channels are matched by their names, so that their number is free."""
        if "1" in (self._of(sample, d.CHANNELS), *self._seen(d.CHANNELS)):
            return False
        first = d.descriptor("", f"{self.name}_1")
        return not any(name.endswith(first) for name in (*self.seen, *sample))

    def _seen(self, what: str) -> list[Any]:
        return self.seen.get(d.descriptor(what, self.name), [])

    def _of(self, sample: Described, what: str) -> Any:
        return sample.get(d.descriptor(what, self.name))


def _may_share_scale(depth: str, trained: Collection[str]) -> bool:
    return depth in trained or any(each in NO_SCALE for each in (depth, *trained))


def _is_known(value: Any) -> bool:
    return bool(value != "" and value == value)  # NaN is not equal to itself.


def _either(categories: Collection[str]) -> str:
    return " or ".join(categories)
