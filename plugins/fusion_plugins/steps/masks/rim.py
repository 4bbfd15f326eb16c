"""Adds the tissue around each channel's region as a channel of its own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fusion import MICROMETRES, RGB, Exhibit, InputError, Mask, Patch, Sample, Step, spacing_of
from fusion_plugins.extractors.texture.levels.settings import IntensityRange
from fusion_plugins.imaging.distances import box_around, grow, nearest_objects, pixels_within
from fusion_plugins.imaging.grids import on_grid, region_of
from fusion_plugins.imaging.masks import extent
from fusion_plugins.steps.masks.segment_figure import draw

if TYPE_CHECKING:
    from xarray import DataArray

TISSUE_HU = (-900, 400)
MUCH = 0.1
"""A rim that loses more than this share of its pixels gets a note."""
CUT, NO_TISSUE, SLICES = "share cut off", "share of air and bone", "slices spanned"
COARSE, WIDENED, OTHERS = "pixel in mm", "width in mm", "share of other lesions"


class Rim(Step):
    """Measure the tissue within `mm` of each channel's mask, as a view such as `ct_rim`.

    Distances run between the centres of pixels, on each image's own grid. The rim lies outside all
    parts of the mask and their cavities, and outside other lesions: the masks that other rows have
    for the same image, and the mask file's other numbered labels that do not touch the chosen one.
    It ends at the image's edge and at its padding. It is at least one pixel wide, but a channel
    whose pixels are over twice as wide as `mm` gets none.
    """

    threadsafe = True
    reads_intensities = False
    needs_other_regions = True

    mm: float = Field(default=5, gt=0, le=100)
    """Its width in millimetres, also for images in micrometres."""
    hu: IntensityRange | Literal["all"] = TISSUE_HU
    """The [low, high] that it keeps of an image in Hounsfield units. The default leaves out air
    and bone."""
    name: str = Field(default="rim", pattern=r"^\w+$")
    """Ends the names of its views. A second rim needs another."""

    def apply(self, sample: Sample) -> Sample:
        masked = [
            name
            for name, image in sample.images.items()
            if name in sample.masks and "made_from" not in image.attrs
        ]
        if sample.images and not masked:
            raise InputError(
                "The step rim needs a mask to go around. Add a column called 'mask', or put a step "
                "that draws one first."
            )
        pixels = {name: _pixel_in_mm(name, sample.images[name]) for name in masked}
        coarse = {
            name: mm for name, mm in pixels.items() if not pixels_within(2 * self.mm, [mm])[0]
        }
        if coarse and coarse == pixels and not sample.incomplete:
            finest = min(coarse, key=coarse.__getitem__)
            raise InputError(
                f"A rim of {self.mm:g} mm is thinner than half a pixel of {finest}, which is "
                f"{coarse[finest]:.4g} mm wide. Make the rim wider."
            )
        for channel in (name for name in masked if name not in coarse):
            sample = self._add_rim(sample, channel, pixels[channel])
        found = {f"{self._name_rim(sample, name)}: {COARSE}": mm for name, mm in coarse.items()}
        return replace(sample, findings={**sample.findings, **found})

    def _add_rim(self, sample: Sample, channel: str, pixel_mm: float) -> Sample:
        image, name = sample.images[channel], self._name_rim(sample, channel)
        width = max(self.mm, pixel_mm) * MICROMETRES["mm"] / MICROMETRES[image.attrs["unit"]]
        rim, emptied = np.zeros(image.shape, bool), dict(sample.emptied)
        found: dict[str, float] = {}
        if (lesion := region_of(sample, channel)).any():
            rim, found = self._draw(image, lesion, width)
        if not pixels_within(self.mm, [pixel_mm])[0]:
            found[WIDENED] = pixel_mm
        if not rim.any():
            emptied[name] = "no tissue is shown around its region"
        elif (values := image.values[rim]).min() == values.max():
            rim[:], emptied[name] = False, "its image is blank outside the mask"
        mask = _with_nearest_objects(on_grid(rim, image), sample.masks[channel])
        added = replace(
            sample,
            images={**sample.images, name: image.assign_attrs(made_from=channel, rim_width=width)},
            masks={**sample.masks, name: mask},
            findings={**sample.findings, **{f"{name}: {what}": x for what, x in found.items()}},
            emptied=emptied,
        )
        if not (patches := sample.patches.get(channel)):
            return added
        if patches[0].size is None:
            raise InputError(
                "The step rim must come before the step that makes the patches. List it there, as "
                "in --step rim:mm=5 --step objects."
            )
        return replace(added, patches={**added.patches, name: rims_of(patches, added.images[name])})

    def _name_rim(self, sample: Sample, channel: str) -> str:
        """Name a channel's rim. A colour stays last, so that networks still find the picture."""
        stem, _, last = channel.rpartition("_")
        name = f"{stem}_{self.name}_{last}" if stem and last in RGB else f"{channel}_{self.name}"
        if name in sample.images or name in sample.masks:
            raise InputError(
                f"There is a channel {name} already. Give the step rim another `name`."
            )
        return name

    def _draw(self, image: DataArray, lesion: Mask, width: float) -> tuple[Mask, dict[str, float]]:
        """Return the rim, and how much of it was lost."""
        spacing = spacing_of(image)
        reach = pixels_within(width, spacing)
        box = box_around(lesion, reach)
        first, end = extent(lesion)
        # It is grown beyond the image's edge too, to see how much is missing there.
        beyond = np.maximum([reach - first, reach + end - lesion.shape], 0)
        beyond[:, np.equal(lesion.shape, 1)] = 0
        padded, pixels = np.pad(lesion[box], beyond.T), image.values[box]
        whole = grow(padded, spacing, width) & ~_with_cavities(padded)
        within = tuple(map(slice, beyond[0], beyond[0] + pixels.shape))
        found = {}
        if "other_regions" in image.coords:
            others = whole[within] & image.coords["other_regions"].values[box]
            found[OTHERS] = others.sum() / max(whole.sum(), 1)
            whole[within] &= ~others
        shown = whole[within] & np.isfinite(pixels)
        if "padding" in image.coords:
            shown &= ~image.coords["padding"].values[box]
        is_hu = image.attrs.get("value_unit") == "HU"
        if image.attrs["unit"] == "mm":  # In a micrograph, a flat background is a dark one.
            # Air and bone are flat where a scan's values were clipped.
            unclipped = shown & _between(pixels, TISSUE_HU) if is_hu else shown
            shown &= ~_find_filling(image.values, box, unclipped)
        found[CUT] = 1 - shown.sum() / max(whole.sum(), 1)
        rim = np.zeros(lesion.shape, bool)
        rim[box] = shown
        if is_hu and self.hu != "all":
            rim[box] &= _between(pixels, self.hu)
            found[NO_TISSUE] = (shown.sum() - rim[box].sum()) / max(whole.sum(), 1)
        if image.sizes.get("z", 1) > 1:
            found[SLICES] = reach[0]
        return rim, found

    def explain(self, examples: Mapping[str, tuple[Sample, Sample]]) -> Sequence[Exhibit]:
        shown: dict[str, dict[str, tuple[DataArray, Mask]]] = {}
        for name, (before, after) in examples.items():
            for rim in (each for each in after.images if each not in before.images):
                shown.setdefault(rim, {})[name] = _close_up(
                    after.images[rim], region_of(after, rim)
                )
        caption = (
            f"The image, and beneath it the rim of {self.mm:g} mm in orange. A stack shows the "
            "slice in which it is widest."
        )
        return [
            Exhibit(
                f"rim_{rim}",
                f"The region of {rim}",
                caption,
                draw=partial(draw, pictures),
                reading="Check that the orange rim lies in the tissue that you meant to measure.",
            )
            for rim, pictures in shown.items()
            if not rim.endswith(tuple(f"_{colour}" for colour in RGB[1:]))
        ]

    def note_findings(self, findings: Mapping[str, Sequence[float]]) -> Iterator[str]:
        causes = {
            CUT: "lies beyond the image's edge or in its padding. Such rims are not comparable "
            "with the others: use a narrower rim, or images with a wider margin",
            NO_TISSUE: "is air or bone, which was left out. `hu` sets what is kept",
            OTHERS: "lies in another row's mask, or in a separate label of its own mask file. That "
            "was taken for another lesion, and left out",
        }
        for title, values in findings.items():
            view, _, what = title.rpartition(": ")
            if self.name not in view.split("_") and not view.endswith(f"_{self.name}"):
                continue
            if what == COARSE:
                yield (
                    f"{view} was not measured in {len(values)} samples, whose pixels are over "
                    f"twice as wide as the rim: up to {max(values):.4g} mm against {self.mm:g} mm. "
                    "A wider rim would measure it."
                )
            elif what == WIDENED:
                yield (
                    f"In {len(values)} samples, {view} is one pixel wide, which is up to "
                    f"{max(values):.4g} mm and not {self.mm:g} mm."
                )
            elif what == SLICES and not min(values):
                yield (
                    f"The slices of {view} are more than {self.mm:g} mm apart, so it holds nothing "
                    "above or below the lesion."
                )
            elif what in causes and (many := sum(value > MUCH for value in values)):
                yield (
                    f"In {many} of {len(values)} samples, over {MUCH:.0%} of {view} (up to "
                    f"{max(values):.0%}) {causes[what]}."
                )

    def describe_for_methods(self, channels: str) -> str:
        text = (
            f"The {self.name} of {channels} held the pixels outside the mask and its cavities "
            f"whose centres lay within {self.mm:g} mm of that of a pixel inside it, as far as the "
            "image reached and apart from other lesions. Unless stated otherwise, it was measured "
            "with the extractors and settings of its channel. Where pixels were wider, it was one "
            "pixel wide, and where they were over twice as wide there was none."
        )
        if self.hu == "all":
            return text
        return f"{text} In any image in HU, it kept only {self.hu[0]:g} to {self.hu[1]:g} HU."


def _between(pixels: NDArray[Any], ends: Sequence[float]) -> Mask:
    return (ends[0] <= pixels) & (pixels <= ends[1])


def _with_cavities(lesion: Mask) -> Mask:
    """Add what a lesion encloses, such as the necrosis that a threshold has left out."""
    from scipy.ndimage import binary_fill_holes

    return np.asarray(binary_fill_holes(np.atleast_1d(lesion.squeeze()))).reshape(lesion.shape)


def _find_filling(pixels: NDArray[Any], box: tuple[slice, ...], rim: Mask) -> Mask:
    """Return the part of a rim, within its box, in which a scan was filled with one value.

    A scan that was resampled from an oblique one, or stripped of its skull, has such a filling. It
    reaches a corner of the image, and is flat where the rest has noise.
    """
    from scipy.ndimage import binary_opening, label

    found, corners = np.zeros(rim.shape, bool), np.ix_(*[[0, -1]] * rim.ndim)
    square, own = np.ones((1, 3, 3)[-rim.ndim :], bool), pixels[box]
    for value in np.intersect1d(pixels[corners], own[rim]):
        if (binary_opening(own == value, square) & rim).any():
            areas = label(pixels == value)[0]
            found |= (own == value) & np.isin(areas[box], areas[corners])
    varies = (own[..., 1:] != own[..., :-1])[~found[..., 1:]]
    return np.asarray(found & rim & (2 * varies.sum() > varies.size))


def _close_up(image: DataArray, rim: Mask) -> tuple[DataArray, Mask]:
    """Return the surroundings of a rim. In a stack, the slice is that which it encloses most of."""
    from scipy.ndimage import binary_fill_holes

    if not rim.any():
        return image, rim
    box = box_around(rim, pixels_within(2 * image.attrs["rim_width"], spacing_of(image)))
    if rim.ndim == 3:
        z = box[0].start + int(np.argmax([binary_fill_holes(each).sum() for each in rim[box]]))
        box = (slice(z, z + 1), *box[1:])
    return image[box], rim[box]


def _pixel_in_mm(channel: str, image: DataArray) -> float:
    """Return the width of an image's pixels within a slice."""
    if (unit := image.attrs.get("unit", "pixel")) not in MICROMETRES:
        raise InputError(
            f"A rim in millimetres needs the pixel size of {channel}, which is measured in pixels. "
            "Give the size with `spacing` and `unit`, or limit the step rim with `for`."
        )
    return max(spacing_of(image)[-2:]) * MICROMETRES[unit] / MICROMETRES["mm"]


def rims_of(lesions: Sequence[Patch], rim: DataArray) -> tuple[Patch, ...]:
    """Return the part of a rim channel that surrounds each lesion, with that lesion's size."""
    spacing, width = spacing_of(rim), rim.attrs["rim_width"]
    reach, patches = pixels_within(width, spacing), []
    for lesion in lesions:
        spans = list(zip(lesion.box, reach, rim.shape, strict=True))
        margins = [(min(n, span.start), min(n, size - span.stop)) for span, n, size in spans]
        box = (slice(max(span.start - n, 0), min(span.stop + n, size)) for span, n, size in spans)
        around = grow(np.pad(np.asarray(lesion.mask), margins), spacing, width)
        patches.append(replace(lesion, box=tuple(box), mask=around))
    return tuple(patches)


def _with_nearest_objects(rim: DataArray, lesions: DataArray) -> DataArray:
    """Number each pixel of a rim as its nearest object, so that `objects` pairs them."""
    if "object" not in lesions.coords or not rim.values.any():
        return rim
    box = box_around(rim.values | lesions.values, [0] * rim.ndim)
    objects = lesions.coords["object"].values
    numbers = np.zeros(rim.shape, objects.dtype)
    numbers[box] = nearest_objects(objects[box], lesions.values[box], spacing_of(rim))
    return rim.assign_coords(object=(rim.dims, numbers))
