"""Converts a cohort's images to one unit, set of colours and plane, however each was saved."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypedDict

from fusion.cohort.images.axes import as_rgb, is_rgb
from fusion.cohort.images.grids import located
from fusion.cohort.images.orientation import AS_STORED, PLANES, acquisition_plane, is_volume
from fusion.cohort.images.spacing import in_unit
from fusion.spelling import normalise_name

if TYPE_CHECKING:
    from xarray import DataArray


class FileForm(TypedDict):
    """How one file was saved."""

    unit: str
    colours: str
    """It is "grey" for one channel, "rgb" for red, green and blue, and empty for other channels."""
    plane: str
    """The plane of the acquisition. Empty if the file does not say where it lies."""
    is_volume: bool


Forms = Mapping[str, FileForm]
"""How each of one sample's files was saved, by column."""


@dataclass(frozen=True)
class CommonForm:
    """The unit, colours and planes to which a cohort's images are converted.

    A field is None until it has been decided, and until then each file keeps its own form.
    """

    length_unit: str | None = None
    colour_images: Sequence[str] | None = None
    planes: Mapping[str, str] | None = None
    pixel_images: Sequence[str] | None = None

    def apply(self, column: str, image: DataArray) -> DataArray:
        """Return the image in this form, with how it was saved in the attribute `file_form`.

        The plane is only recorded here, because the voxels must keep their order until the masks
        have been placed.
        """
        form = form_of(image)
        changes = self._changes(column, form)
        image = in_unit(image, changes["unit"]) if "unit" in changes else image
        image = as_rgb(image) if "colours" in changes else image
        plane = changes.get("plane", form["plane"]) or AS_STORED
        return image.assign_attrs(file_form=form, plane=plane)

    def conversions(self, forms: Forms) -> list[str]:
        """List the conversions that `apply` makes in a sample, since its features depend on
        them.
        """
        changes = {column: self._changes(column, form) for column, form in forms.items()}
        return [f"{column}: {to}" for column, each in changes.items() for to in each.values()]

    def decided_by(self, samples: Sequence[Forms]) -> CommonForm:
        """Fill in the undecided fields with what most files have, in any order of the samples."""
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
        given = (self.planes or {}).items()
        return next(
            (plane for name, plane in given if normalise_name(name) == normalise_name(column)), None
        )


def form_of(image: DataArray) -> FileForm:
    return FileForm(
        unit=image.attrs.get("unit", "pixel"),
        colours="grey" if "channel" not in image.dims else "rgb" if is_rgb(image) else "",
        plane=acquisition_plane(image) if located(image) else "",
        is_volume=is_volume(image),
    )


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
