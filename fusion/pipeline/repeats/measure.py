"""Measures the repeats and the perturbed copies as the originals were measured."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from xarray import DataArray

from fusion.errors import InputError, listed
from fusion.features.cache.store import Cache
from fusion.features.extraction.outlines import views_of_masks
from fusion.features.extraction.settings.recipe import Recipe
from fusion.features.extraction.settings.scopes import Scope
from fusion.features.extraction.steps.before_resampling import BeforeResampling
from fusion.features.repeats.repeat import Repeat
from fusion.features.table.from_study import Inputs
from fusion.features.table.schema import CHANGES, coordinate, is_category, take_columns
from fusion.interfaces import Floats, Integers, Mask, Step
from fusion.interfaces.optional import DescribesItself, stage_of
from fusion.prediction.new_samples.measure import measure_new
from fusion.registry import defaults
from fusion.spelling import identifier_key
from fusion.study import EntrySpec, Study
from fusion.study.entry_spec import labels_of
from fusion.study.robustness import PERTURBATION, Robustness
from fusion.tasks import Runner

ALL = "all"


@dataclass(frozen=True)
class MeasuredRows:
    """Measured rows in the columns of the study's table, without the augmented ones."""

    sample: Integers
    """The position of each row's sample among those of the study's table."""
    patch: np.ndarray
    values: Floats

    def means(self, samples: int) -> Floats:
        """Return each sample's mean over its patches, or NaN where it has none."""
        means = pd.DataFrame(self.values).groupby(self.sample).mean()
        return np.array(means.reindex(range(samples)), float)


@dataclass(frozen=True)
class MeasuredRepeat:
    repeat: Repeat
    rows: MeasuredRows
    means: Floats
    """Each sample's features. They are NaN wherever the repeat measured nothing anew."""


def perturbations_of(settings: Robustness) -> list[EntrySpec]:
    """Return the steps that perturb, with the usual ones in place of "all"."""
    return [
        use.model_copy(update={"use": name})
        for use in settings.perturbations
        for name in (defaults("perturbations") if use.use == ALL else [use.use])
    ]


def check_repeats(settings: Robustness, inputs: Inputs) -> None:
    """Refuse perturbations that cannot be made, before any image is opened."""
    for use in perturbations_of(settings):
        use.create(Step)
    if settings.perturbations and not inputs.recipe.loader.images:
        raise InputError(
            "Perturbations need images, and the manifest lists none. For a table of features, "
            "name its repeats with second_reader or retest."
        )


def samples_of(table: DataArray) -> pd.MultiIndex:
    """Return the subject and the sample's name for each row."""
    return pd.MultiIndex.from_arrays([coordinate(table, name) for name in ("subject", "sample")])


def rows_like(table: DataArray, like: DataArray) -> MeasuredRows:
    """Return a table's rows with the samples and the columns of the study's table, `like`."""
    sample = samples_of(like).unique().get_indexer(samples_of(table))
    kept = (sample >= 0) & ~coordinate(table, "augmented")
    place = {name: at for at, name in enumerate(coordinate(table, "name").tolist())}
    columns = [place.get(name, -1) for name in coordinate(like, "name").tolist()]
    values = take_columns(table.values, columns)[kept]
    return MeasuredRows(sample[kept], coordinate(table, "patch")[kept], values)


def measure_repeats(
    study: Study, inputs: Inputs, table: DataArray, cache: Cache | None, runner: Runner
) -> Iterator[MeasuredRepeat]:
    """Measure each repeat with the steps, ranges and cache that gave `table`, and add its notes."""
    assert study.robustness
    uses, cohort = perturbations_of(study.robustness), study.cohort
    jobs = [(repeat, inputs.recipe) for repeat in inputs.repeats.supplied]
    for label, use in zip(labels_of(uses), uses, strict=True):
        step, given = use.create(Step), [values for values, _ in inputs.given]
        channels = listed(use.scope) if use.scope else "every channel"
        methods = step.describe_for_methods(channels) if isinstance(step, DescribesItself) else ""
        repeat = Repeat(PERTURBATION, label, inputs.records, given, methods=methods)
        jobs.append((repeat, _with_perturbation(inputs.recipe, step, Scope.of(use, study))))
    has_patches = bool((coordinate(table, "patch") != "").any())
    changing = {each for between in table.attrs.get(CHANGES, {}).values() for each in between}
    for repeat, recipe in jobs:
        again = copy(inputs)
        again.recipe, again.records, again.changing = recipe, list(repeat.records), changing
        again.given = [(v, about) for v, (_, about) in zip(repeat.given, inputs.given, strict=True)]
        again.find_other_masks()
        if any(record.images for record in repeat.records):
            # A file that the user supplied must be sound, whereas a perturbed mask may vanish.
            _, measured = measure_new(
                again, has_patches, cache, runner, repeat.source != PERTURBATION
            )
        else:
            again.leave_out([*recipe.loader.images, *recipe.loader.masks])
            measured = again.table([])
        if cohort.merges_rows:
            measured = _rename_by_subject(measured, table)
        yield match_with_originals(repeat, measured, table, recipe.loader.masks)


def match_with_originals(
    repeat: Repeat, measured: DataArray, table: DataArray, masks: Sequence[str] = ()
) -> MeasuredRepeat:
    """Return what a repeat has measured anew. Any notes on it are added to the table's."""
    samples, parts = samples_of(table).unique(), _features_by_part(table, masks)
    rows = rows_like(measured, table)
    originals, means = (each.means(len(samples)) for each in (rows_like(table, table), rows))
    if repeat.source == PERTURBATION:
        table.attrs["notes"] += _note_lost_samples(repeat.name, table, originals, means, parts)
    means[:, is_category(table)] = np.nan
    # A view that is as it was in every sample was not repeated, as PET is not by a second CT mask.
    differs = np.abs(originals - means) > 0
    for own in parts.values():
        if not differs[:, own].any():
            means[:, own] = np.nan
    copies = samples[np.flatnonzero(np.isfinite(means).any(axis=1) & ~differs.any(axis=1))]
    if len(copies) and repeat.source != PERTURBATION:
        table.attrs["notes"].append(
            f"The {repeat.source} ({repeat.name}) has exactly the original's features in "
            f"{len(copies):,} of the samples: {listed(copies.get_level_values(1), 5)}. If they are "
            "copies, leave them out, because they raise every ICC."
        )
    return MeasuredRepeat(repeat, rows, means)


def _rename_by_subject(measured: DataArray, table: DataArray) -> DataArray:
    """Give each subject's merged row the names that it has in the study's table."""
    known = {identifier_key(names[0]): names for names in samples_of(table)}
    subjects, samples = zip(
        *(known.get(identifier_key(names[0]), names) for names in samples_of(measured)), strict=True
    )
    return measured.assign_coords(subject=("row", [*subjects]), sample=("row", [*samples]))


def _with_perturbation(recipe: Recipe, step: Step, scope: Scope) -> Recipe:
    """Return the recipe with a perturbation ahead of the steps, which then act on its result.

    Where the manifest has no masks, the steps draw them. A perturbation that names no stage of its
    own then comes after those steps, and before the patches are cut.
    """
    steps, stage = recipe.scoped_steps(), stage_of(step)
    if stage == "channels" or (stage is None and recipe.loader.masks):
        steps.insert(0, (BeforeResampling(step=step), scope))
    else:
        cuts = (at for at, (each, _) in enumerate(steps) if each.lays_out)
        steps.insert(next(cuts, len(steps)), (step, scope))
    scopes = {**recipe.step_scopes, "": [each for _, each in steps]}
    return replace(recipe, steps=[each for each, _ in steps], step_scopes=scopes)


def _features_by_part(table: DataArray, masks: Sequence[str]) -> dict[str, Mask]:
    """Return the features of each channel, and those of the shape of each mask."""
    of_masks = views_of_masks(table)
    masks = sorted(masks, key=len, reverse=True)
    about = zip(*(coordinate(table, each).tolist() for each in ("channel", "name")), strict=True)
    owners = np.array(
        [
            next((m for m in masks if name.startswith(f"{m}_")), view) if view in of_masks else view
            for view, name in about
        ]
    )
    return {name: owners == name for name in dict.fromkeys(owners.tolist())}


def _note_lost_samples(
    name: str, table: DataArray, originals: Floats, means: Floats, parts: dict[str, Mask]
) -> Sequence[str]:
    """Return a note on the samples in which a perturbation left nothing to measure."""
    lost = {
        part: np.isnan(means[:, own]).all(axis=1) & ~np.isnan(originals[:, own]).all(axis=1)
        for part, own in parts.items()
    }
    if not (samples := samples_of(table).unique()[np.any([*lost.values()], axis=0)]).size:
        return []
    return [
        f"After '{name}', {listed([part for part in lost if lost[part].any()], 5)} could not be "
        f"measured in {len(samples):,} of the samples, as happens when a mask vanishes: "
        f"{listed(samples.get_level_values(1), 5)}. Their other perturbations still count."
    ]
