"""Registers modalities to each other."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import radians
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field
from threadpoolctl import threadpool_limits

from fusion import Exhibit, Floats, InputError, Sample, Step, same_grid
from fusion_plugins.imaging.grids import channels_by_grid, empty_mask, on_grid, region_of

if TYPE_CHECKING:
    from xarray import DataArray

    from fusion_plugins.steps.registration.moving import Placement
    from fusion_plugins.steps.registration.refinement import Transform

Names = str | tuple[str, ...]


class Absent(InputError):
    """Raised if a sample lacks its fixed or its moving channels."""


class Register(Step):
    """Move channels and their masks onto the grid of the fixed ones, so that patches align.

    Moving channels that share a grid move together. Pixels that any of the modalities lacks leave
    the region of all. A name stands for that channel and for all that start with it and `_`.
    """

    fixed: Names = ()
    """The channels that stay. By default the first, with those named like it: he_red and he_*."""
    moving: Names = ()
    """The channels that move. By default all others."""
    method: Literal["mutual_information", "lucas_kanade"] = "mutual_information"
    """How the alignment is refined. Lucas-Kanade assumes that the contrasts are alike."""
    transform: Literal["translation", "rigid", "similarity", "affine", "auto", "none"] = "auto"
    """What may change: a shift, also a turn, also one scale, or also any stretch and shear. `auto`
    is rigid for scans that state their place, and else affine. `none` takes the files as they lie.
    """
    deformable: bool = False
    """Whether a section is then also bent smoothly, as cutting and staining bend it."""
    stiffness: float = Field(default=1, ge=0.1, le=100)
    """How strongly a deformable section resists bending. At 2, half as much is expected."""
    start: Literal["position", "middles"] = "position"
    """Whether scans start from the place that their files state, or are treated as any image is."""
    max_rotation: float = Field(default=20, ge=0, le=180)
    """The largest turn to search for, in degrees."""
    max_tilt: float | None = Field(default=None, ge=0, le=180)
    """The same for a volume's turns about y and x. By default `max_rotation`, but at most 45."""
    max_scale: float = Field(default=1.25, ge=1, le=4)
    """The largest scale factor to search for, beyond that of the pixel sizes or the image sizes."""
    min_quality: float = Field(default=2, ge=0)
    """A registration below this quality has failed. Unrelated images rarely reach 1.8."""
    failed: Literal["refuse", "exclude"] = "refuse"
    """Whether a failure, or a missing image, stops the run, or empties that sample's regions."""
    interpolation: Literal["linear", "nearest"] = "linear"
    """How pixels are resampled. `nearest` keeps the values and their noise, but makes edges
    jagged.
    """

    def apply(self, sample: Sample) -> Sample:
        from fusion_plugins.steps.registration.moving import find_overlap, moved_image, moved_mask

        try:
            fixed, groups = self._sides(sample)
        except Absent as error:
            if self.failed == "refuse":
                raise InputError(
                    f'{error} If it only lacks an image, set failed = "exclude".'
                ) from None
            empty = {name: empty_mask(image) for name, image in sample.images.items()}
            emptied = dict.fromkeys(empty, "registration lacks its fixed or its moving channel")
            return replace(sample, masks={**sample.masks, **empty}, emptied=emptied)
        grid = sample.images[fixed[0]]
        images, masks, findings = dict(sample.images), dict(sample.masks), dict(sample.findings)
        shared, emptied = np.ones(grid.shape, bool), dict(sample.emptied)
        registered = [*fixed, *(name for group in groups for name in group)]
        for group in groups:
            placement, quality = self._place_or_refuse(sample, fixed, group)
            overlap = find_overlap(images[group[0]], grid, placement)
            if self.transform != "none":
                findings[_finding("quality", group)] = quality
            if placement.displacement is not None:
                bend = np.linalg.norm(placement.displacement, axis=0)[overlap.squeeze()]
                findings[_finding("bend in pixels", group)] = float(bend.max(initial=0))
            findings[_finding("overlap", group)] = float(overlap.mean())
            shared &= overlap
            if quality < self.min_quality:
                shared[:] = False
                why = f"the registration of {group[0]} failed (quality under {self.min_quality:g})"
                emptied |= dict.fromkeys(registered, why)
            for name in group:
                images[name] = moved_image(
                    images[name], grid, placement, self.interpolation == "linear"
                ).assign_attrs(grid_of=fixed[0])
            for name, mask in sample.masks.items():
                if _owner(sample, name) in group:
                    masks[name] = moved_mask(mask, grid, placement)
        for name in registered:
            own = masks[name].values if name in masks else True
            masks[name] = on_grid(shared & own, masks.get(name, images[name]))
        return replace(sample, images=images, masks=masks, findings=findings, emptied=emptied)

    def find(self, fixed: Sequence[DataArray], moving: Sequence[DataArray]) -> tuple[Floats, float]:
        """Return the matrix from a fixed index ([z,] y, x, 1) to the moving one, and its
        quality.
        """
        from fusion_plugins.steps.registration.estimate import Pyramid, Search, estimate
        from fusion_plugins.steps.registration.refinement import refine
        from fusion_plugins.steps.registration.scans.align import align_scans, is_scan

        if self.transform == "none":
            return _as_stated(fixed[0], moving[0]), np.nan
        are_scans = self.start == "position" and is_scan(fixed[0]) and is_scan(moving[0])
        usual: Transform = "rigid" if are_scans else "affine"
        kind = usual if self.transform == "auto" else self.transform
        tilt = min(self.max_rotation, 45) if self.max_tilt is None else self.max_tilt
        search = Search(
            kind, self.method, radians(self.max_rotation), radians(tilt), self.max_scale
        )
        with threadpool_limits(1):
            if not are_scans:
                return estimate(fixed, moving, search)
            matrix, quality = align_scans(fixed, moving, kind, search.reaches)
            if self.method == "lucas_kanade":
                both = Pyramid(fixed, moving)
                matrix = refine(*both.details(2, matrix), matrix, both.spacing, kind, self.method)
            return matrix, quality

    def find_displacement(
        self, fixed: Sequence[DataArray], moving: Sequence[DataArray], matrix: Floats
    ) -> Floats:
        """Return a section's bend as (2, y, x): what to add to a fixed index before `matrix`."""
        from fusion_plugins.steps.registration.bending import find_bend
        from fusion_plugins.steps.registration.estimate import Pyramid

        if fixed[0].sizes.get("z", 1) > 1:
            raise InputError(
                "The deformable stage of register is for sections, and these images are volumes. "
                'Remove deformable. With transform = "affine", a volume may still stretch.'
            )
        both = Pyramid(*([e[0] if e.ndim == 3 else e for e in side] for side in (fixed, moving)))
        shape, flat = fixed[0].shape[-2:], matrix[-3:, -3:]
        with threadpool_limits(1):
            levels = [both.details(at, flat) for at in range(3)]
            return find_bend(levels, shape, flat, self.method, self.stiffness).displacement(shape)

    def explain(self, examples: Mapping[str, tuple[Sample, Sample]]) -> Sequence[Exhibit]:
        from fusion_plugins.steps.registration import overlay

        rows = []
        for name, (before, after) in examples.items():
            try:
                fixed, groups = self._sides(before)
            except Absent:
                continue
            rows += [
                overlay.Row(
                    _caption(name, group, after),
                    [before.images[each] for each in fixed],
                    [_as_it_lay(before.images[each], before.images[fixed[0]]) for each in group],
                    [after.images[each] for each in group],
                    region_of(after, group[0]),
                )
                for group in groups
            ]
        caption = (
            "The fixed channels in magenta and the moved ones in green. What lies outside the "
            "region is pale, or in a scan beyond the yellow line. Quality compares the agreement "
            "as aligned with what chance gives: "
            f"unrelated images rarely reach 1.8, and below {self.min_quality:g} counts as failed."
        )
        draw = partial(overlay.draw, rows)
        return (
            [
                Exhibit(
                    "registration",
                    "Registration",
                    caption,
                    draw=draw,
                    reading="Images are well aligned where the magenta and the green structures "
                    "lie on each other.",
                )
            ]
            if rows
            else []
        )

    def _sides(self, sample: Sample) -> tuple[list[str], list[list[str]]]:
        """Return the fixed channels, and the moving channels grouped by grid."""
        if sample.lacks_first and not self.fixed:
            # On the next channel's grid, its features would be at another scale than the others'.
            raise Absent(
                f"Sample '{sample.name}' lacks the first channel, which the others are registered "
                "to. Set fixed to a channel that every sample has."
            )
        first = next(iter(sample.images), "")
        fixed = _find_channels(sample, self.fixed or first.rpartition("_")[0] or first, "fixed")
        moving = (
            _find_channels(sample, self.moving, "moving") if self.moving else list(sample.images)
        )
        others = {name: sample.images[name] for name in moving if name not in fixed}
        if not others:
            raise Absent(
                f"Sample '{sample.name}' has nothing to register to {', '.join(fixed)}. Name "
                "other channels as fixed and moving."
            )
        if not all(same_grid(sample.images[fixed[0]], sample.images[name]) for name in fixed):
            raise InputError(
                f"The fixed channels {', '.join(fixed)} lie on different grids. Name one of them."
            )
        if any(name in sample.patches for name in (*fixed, *others)):
            raise InputError("Put the step register before the step that makes the patches.")
        images = [sample.images[fixed[0]], *others.values()]
        if len({(image.ndim, image.sizes.get("z", 1) > 1) for image in images}) > 1:
            raise InputError(
                f"Sample '{sample.name}' has both planes and volumes, which cannot be registered "
                "to each other. Name fixed and moving channels of one kind."
            )
        return fixed, channels_by_grid(replace(sample, images=others))

    def _place_or_refuse(
        self, sample: Sample, fixed: list[str], group: list[str]
    ) -> tuple[Placement, float]:
        from fusion_plugins.steps.registration.moving import Placement, find_overlap

        ours, theirs = ([sample.images[name] for name in side] for side in (fixed, group))
        matrix, quality = self.find(ours, theirs)
        cause = f"the quality is {quality:.2f}, and min_quality is {self.min_quality:g}."
        remedy = (
            "Check that they show the same field, unmirrored, or raise max_rotation or max_scale."
        )
        if all("affine" in each[0].attrs for each in (ours, theirs)):
            remedy = (
                "Check that both are this subject's, and of the same part. If the scanner has "
                'aligned them, as in PET/CT, transform = "none" keeps them as they lie.'
            )
        if (
            self.transform == "none"
            and not find_overlap(theirs[0], ours[0], Placement(matrix)).any()
        ):
            quality, cause = -np.inf, "their files put them in different places."
            remedy = 'Remove transform = "none".'
        if quality < self.min_quality and self.failed == "refuse":
            raise InputError(
                f"In sample '{sample.name}', {', '.join(group)} could not be registered to "
                f'{", ".join(fixed)}: {cause} {remedy} With failed = "exclude", the run goes on '
                "without it."
            )
        if self.deformable and not quality < self.min_quality:
            return Placement(matrix, self.find_displacement(ours, theirs, matrix)), quality
        return Placement(matrix), quality


def _as_stated(fixed: DataArray, moving: DataArray) -> Floats:
    """Return the matrix by the files' places. Images without one have their middles together."""
    from fusion_plugins.steps.registration.estimate import starting_matrices
    from fusion_plugins.steps.registration.scans.align import in_millimetres

    if all(each.ndim == 3 and "affine" in each.attrs for each in (fixed, moving)):
        return np.asarray(np.linalg.solve(in_millimetres(moving), in_millimetres(fixed)), float)
    return starting_matrices(fixed, moving)[-1]


def _as_it_lay(image: DataArray, grid: DataArray) -> DataArray:
    """Return a scan on `grid` as its file places it, and any other image as it is."""
    from fusion_plugins.steps.registration.moving import Placement
    from fusion_plugins.steps.registration.scans.align import is_scan

    if not (is_scan(image) and is_scan(grid)):
        return image
    placement, pixels = Placement(_as_stated(grid, image)), image.values.astype(np.float32)
    return grid.copy(deep=False, data=placement.pull(pixels, grid, 1, "nearest"))


def _caption(name: str, group: Sequence[str], after: Sample) -> str:
    quality = after.findings.get(_finding("quality", group))
    return f"{name}: {group[0]}, " + ("unchecked" if quality is None else f"quality {quality:.1f}")


def _find_channels(sample: Sample, names: Names, setting: str) -> list[str]:
    found = []
    for name in [names] if isinstance(names, str) else names:
        matches = [c for c in sample.images if f"{c}_".casefold().startswith(f"{name}_".casefold())]
        if not matches:
            raise Absent(
                f"Sample '{sample.name}' has no channel '{name}' to register. Set {setting} to "
                f"some of its channels: {', '.join(sample.images)}."
            )
        found += matches
    return list(dict.fromkeys(found))


def _owner(sample: Sample, mask: str) -> str:
    """Return the channel that a mask moves with: the one it is named for, or the first on
    its grid.
    """
    if mask in sample.images:
        return mask
    alike = [name for name, image in sample.images.items() if same_grid(image, sample.masks[mask])]
    named = mask.removesuffix("_mask")
    return named if named in alike else next(iter(alike or sample.images))


def _finding(what: str, group: Sequence[str]) -> str:
    return f"registration {what} of {group[0]}"
