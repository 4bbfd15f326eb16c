"""What the methods say of how files became images."""

from collections.abc import Iterator, Mapping
from typing import Any

from fusion.cohort.images.pixel_sizes import size_in_words
from fusion.report.methods.settings import joined, value_text

CHOICES = {
    "axes": "Stacks that do not name their axes were read as {}.",
    "scene": "Of files with several scenes or series, we read {}.",
    "time": "Of files with several time points, we read number {}.",
    "level": "Pyramids were read at level {}, where 0 is the finest.",
    "mask_label": "Regions were the label {} of their masks.",
}
"""The sentence for each key of `[cohort]` that picks a part of a file."""
POOLING = {
    "mean": "the mean of their features",
    "volume": "the mean of their features, weighted by the lesions' volumes (in 2D, areas)",
    "largest": "the features of the largest by volume (in 2D, by area)",
}


def describe_reading(reading: Mapping[str, Any]) -> Iterator[str]:
    """Say how files became images. `reading` holds the keys of `[cohort]` that decided it."""
    for key in (key for key in CHOICES if key in reading):
        yield CHOICES[key].format(value_text(reading[key]))
    if reading.get("stored_units"):
        yield "DICOM PET was left in the units of its files, and not converted to SUV."
    if colours := reading.get("colour_images"):
        yield f"Every file of {joined(colours)} was read as red, green and blue."
    for plane, names in _by_value(reading.get("planes", {})).items():
        if plane == "stored":
            yield f"Images of {names} kept the voxel order of their files."
        else:
            order = "axial slices in LPS voxel order" if plane == "axial" else f"{plane} slices"
            yield (
                f"Images of {names} that state their place in the body were measured in "
                f"one orientation, as {order}, by reordering their voxels."
            )
    yield from _describe_lengths(reading)
    if reading.get("conventions") == 1:
        yield "Files were read as releases up to 0.2.0 read them, with any padding."
    elif "conventions" in reading:
        yield "Padding that was found around an image was not measured."


def describe_combining(reading: Mapping[str, Any]) -> Iterator[str]:
    """Say how a subject's lesions were pooled, and how the change between visits was taken."""
    if how := reading.get("lesions"):
        yield f"Each lesion was measured on its own, and a subject was given {POOLING[how]}."
    if visits := reading.get("visits"):
        earlier, later = (f"the visit '{name}'" for name in visits)
        text = f"The change in a feature was its value at {later} less that at {earlier}"
        if reading.get("change") == "relative":
            text += ", over the magnitude of the latter; a change from zero counted as missing"
        yield f"{text}. Changes formed views of their own, beside those of {earlier}."


def _describe_lengths(reading: Mapping[str, Any]) -> Iterator[str]:
    if spacing := reading.get("spacing"):
        size = size_in_words(
            spacing if isinstance(spacing, list) else [spacing], reading.get("unit", "")
        )
        yield f"Files that state no pixel size were given one of {size.strip()}."
    if unit := reading.get("length_unit", ""):
        yield f"Lengths are in {'pixels' if unit == 'pixel' else unit}."
    if unsized := reading.get("pixel_images"):
        yield f"Lengths in {joined(unsized)} are in pixels."
    stated = (reading.get("resample") or {}).items()
    if sizes := _by_value({name: size_in_words(s, unit) for name, s in stated if any(s)}):
        each = ", and ".join(f"{size} for {names}" for size, names in sizes.items())
        yield (
            f"The pixel size was {each}. Any image of another size was resampled to "
            "it by averaging over each new pixel's area, and its masks by nearest neighbour."
        )


def _by_value(of_columns: Mapping[str, str]) -> dict[str, str]:
    """Return, for each value, the columns that have it, in words."""
    return {
        value: joined(name for name, own in of_columns.items() if own == value)
        for value in of_columns.values()
    }
