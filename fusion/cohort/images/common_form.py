"""Converts a cohort's images to one unit, set of colours, plane and pixel size."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypedDict, TypeVar

from fusion.cohort.images.axes import as_rgb, is_rgb, unstated
from fusion.cohort.images.grids import located
from fusion.cohort.images.orientation import (
    AS_STORED,
    PLANES,
    acquisition_plane,
    is_volume,
    reordering,
)
from fusion.cohort.images.pixel_sizes import Sizes, choose_sizes, scales_between
from fusion.cohort.images.spacing import in_unit
from fusion.interfaces import MICROMETRES, spacing_of
from fusion.interfaces.sample import SPACE
from fusion.spelling import normalise_name

if TYPE_CHECKING:
    from xarray import DataArray

T = TypeVar("T")


class FileForm(TypedDict):
    """How one file was saved."""

    unit: str
    colours: str
    """It is "grey" for one channel, "rgb" for red, green and blue, and empty for other channels."""
    plane: str
    """The plane of the acquisition. Empty if the file does not say where it lies."""
    is_volume: bool
    sizes: dict[str, list[float]]
    """The pixel size along each axis, in the order that each plane gives the axes. It is 0 where
    the file states none, and across a single slice."""


Forms = Mapping[str, FileForm]
"""How each of one sample's files was saved, by column."""


@dataclass(frozen=True)
class CommonForm:
    """The unit, colours, planes and pixel sizes to which a cohort's images are converted.

    A field is None until it has been decided, and until then each file keeps its own form.
    """

    length_unit: str | None = None
    colour_images: Sequence[str] | None = None
    planes: Mapping[str, str] | None = None
    pixel_images: Sequence[str] | None = None
    resample: bool | Sizes | Mapping[str, Sizes] | None = None

    def apply(self, column: str, image: DataArray) -> DataArray:
        """Return the image in this form, with how it was saved in the attribute `file_form`.

        The plane is only recorded here, and nothing is resampled yet, because the image must keep
        its grid until the masks have been placed.
        """
        form = form_of(image)
        changes = self._changes(column, form)
        image = in_unit(image, changes["unit"]) if "unit" in changes else image
        image = as_rgb(image) if "colours" in changes else image
        return image.assign_attrs(file_form=form, plane=self._plane_of_file(column, form))

    def conversions(self, forms: Forms) -> list[str]:
        """List the conversions that a sample undergoes, since its features depend on them."""
        changes = {column: self._changes(column, form) for column, form in forms.items()}
        for column, form in forms.items():
            if scales := self.scales(column, form):
                changes[column]["size"] = f"pixels times {scales}"
        return [f"{column}: {to}" for column, each in changes.items() for to in each.values()]

    def sizes(self, column: str, form: FileForm) -> list[float]:
        """Return a file's own pixel size, in this form's unit and plane. It is 0 where unknown."""
        sizes, unit = form["sizes"][self._plane_of_file(column, form)], self.unit_of(column)
        if unit is None or unit not in MICROMETRES or form["unit"] not in MICROMETRES:
            return [0.0] * len(sizes)
        return [size * MICROMETRES[form["unit"]] / MICROMETRES[unit] for size in sizes]

    def size_of(self, column: str) -> Sizes | None:
        """Return the pixel size to which a column is resampled, if it has one."""
        if isinstance(self.resample, Mapping):
            return _of_column(self.resample, column)
        return None if isinstance(self.resample, bool) else self.resample

    def scales(self, column: str, form: FileForm) -> tuple[float, ...]:
        """Return the new pixel size over a file's own along each axis, or () if they are equal."""
        size = self.size_of(column)
        scales = scales_between(self.sizes(column, form), size) if size else ()
        return scales if any(scale != 1 for scale in scales) else ()

    def with_pixel_sizes(self, samples: Sequence[Forms]) -> CommonForm:
        """Choose the pixel size of the columns that have none. The other fields must be decided."""
        if self.resample is False:
            return self
        own = [{c: self.sizes(c, form) for c, form in forms.items()} for forms in samples]
        own = [{c: sizes for c, sizes in each.items() if any(sizes)} for each in own]
        given = {c: size for c in set().union(*own) if (size := self.size_of(c))}
        if isinstance(self.resample, Mapping):  # It may name a column that only the test set has.
            given |= {c: size for c, size in self.resample.items() if not _of_column(given, c)}
        return replace(self, resample=choose_sizes(own, given))

    def decided_by(self, samples: Sequence[Forms]) -> CommonForm:
        """Fill in the unit, colours and planes with what most files have, in any order."""
        columns = by_column(samples)
        units = (f["unit"] for c in columns if self.unit_of(c) != "pixel" for f in columns[c])
        unit = self.length_unit or _most_common(units, ["mm", "µm"]) or "pixel"
        unsized = [
            column
            for column, forms in columns.items()
            if unit != "pixel" and all(form["unit"] == "pixel" for form in forms)
        ]
        colours = [c for c, forms in columns.items() if any(f["colours"] == "rgb" for f in forms)]
        planes = {
            column: plane
            for column, forms in columns.items()
            if self._plane(column) is None
            and (plane := _most_common((f["plane"] for f in forms if f["is_volume"]), PLANES))
        }
        return CommonForm(
            unit,
            colours if self.colour_images is None else self.colour_images,
            {**(self.planes or {}), **planes},
            list(dict.fromkeys([*(self.pixel_images or ()), *unsized])),
            self.resample,
        )

    def unit_of(self, column: str) -> str | None:
        """Return the unit in which a column is measured, if that is decided."""
        return (
            "pixel"
            if normalise_name(column) in map(normalise_name, self.pixel_images or ())
            else self.length_unit
        )

    def _changes(self, column: str, form: FileForm) -> dict[str, str]:
        changes = {}
        if (unit := self.unit_of(column)) and form["unit"] not in (unit, "pixel"):
            changes["unit"] = unit
        if form["colours"] == "grey" and normalise_name(column) in map(
            normalise_name, self.colour_images or ()
        ):
            changes["colours"] = "rgb"
        plane = self._plane(column)
        # A single slice has no plane but its own.
        applies = form["plane"] and (form["is_volume"] or plane == AS_STORED)
        if plane and applies and plane != form["plane"]:
            changes["plane"] = plane
        return changes

    def _plane(self, column: str) -> str | None:
        return _of_column(self.planes or {}, column)

    def _plane_of_file(self, column: str, form: FileForm) -> str:
        return self._changes(column, form).get("plane", form["plane"]) or AS_STORED


def _of_column(settings: Mapping[str, T], column: str) -> T | None:
    wanted = normalise_name(column)
    return next((each for name, each in settings.items() if normalise_name(name) == wanted), None)


def form_of(image: DataArray) -> FileForm:
    return FileForm(
        unit=image.attrs.get("unit", "pixel"),
        colours="grey" if "channel" not in image.dims else "rgb" if is_rgb(image) else "",
        plane=acquisition_plane(image) if located(image) else "",
        is_volume=is_volume(image),
        sizes=_sizes_by_plane(image),
    )


def _sizes_by_plane(image: DataArray) -> dict[str, list[float]]:
    dims, unknown = [dim for dim in SPACE if dim in image.dims], unstated(image)
    sizes = [
        size if image.sizes[dim] > 1 and dim not in unknown else 0.0
        for dim, size in zip(dims, spacing_of(image), strict=True)
    ]
    planes = PLANES if located(image) else ()
    turned = {plane: [sizes[axis] for axis in reordering(image, plane).axes] for plane in planes}
    return {AS_STORED: sizes, **turned}


def by_column(samples: Iterable[Forms]) -> dict[str, list[FileForm]]:
    columns = defaultdict(list)
    for forms in samples:
        for column, form in forms.items():
            columns[column].append(form)
    return dict(sorted(columns.items()))


def _most_common(found: Iterable[str], choices: Iterable[str]) -> str | None:
    """Return the most common of `choices` in `found`. A tie goes to the earlier choice."""
    counts = Counter(found)
    return max((each for each in choices if counts[each]), key=counts.__getitem__, default=None)
