"""Loads a study's samples as a segmenter sees them, with their reference masks kept apart."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import TYPE_CHECKING

from fusion.cohort.images.address import ALL, Address
from fusion.cohort.images.orientation import AS_STORED, reordering
from fusion.cohort.manifest.file_columns import addresses
from fusion.cohort.manifest.rows import ManifestRow, with_cells
from fusion.cohort.manifest.subjects import subject_names
from fusion.errors import InputError, listed, refuse
from fusion.features.cache.store import Cache
from fusion.features.extraction.settings.recipe import Recipe
from fusion.features.extraction.steps.apply_steps import through_steps
from fusion.features.extraction.steps.early_steps import EarlySteps
from fusion.features.extraction.whole_cohort.common_form import probe_forms
from fusion.features.inspection.images_by_subject import digests_by_subject
from fusion.features.table.from_study import Inputs
from fusion.interfaces import Sample, Step
from fusion.interfaces.imaging.band_options import FitsBands, HasCalibrations
from fusion.registry import catalogue, load
from fusion.segmentation.model import lacks
from fusion.spelling import identifier_key, normalise_name
from fusion.study import EntrySpec, Study
from fusion.tasks import Runner

if TYPE_CHECKING:
    from xarray import DataArray


@dataclass(frozen=True)
class Case:
    record: ManifestRow
    """The manifest's row. Its field `known` holds the hashes of all its subject's images."""
    references: Mapping[str, Address]
    """The reference masks, by column. An empty cell has no entry."""


@dataclass(frozen=True)
class Cases:
    recipe: Recipe
    rows: list[Case]
    preparation: tuple[str, ...]

    def sample(self, case: Case) -> Sample:
        """Return a case after its steps. It keeps its file's grid, so that its masks fit that."""
        loader, record = self.recipe.loader, case.record
        images = loader.in_memory(record, loader.open(record))
        early = EarlySteps(self.recipe, keeps_grid=True)
        loaded = early.on_stored_grid(loader.assemble(record, images, correct=early.correction))
        return through_steps(self.recipe, case.record, loaded)[0]

    def without_rows(self) -> Cases:
        """Return what a task needs to load one case."""
        return replace(self, rows=[])

    def having(self, channels: Sequence[str], notes: list[str]) -> Cases:
        """Return the cases without those that lack one of `channels` because a cell is empty."""
        rows = []
        for case in self.rows:
            with placed(case):
                whole = len(case.record.images) == len(self.recipe.loader.images)
                rows += [case] if whole or not lacks(self.sample(case), channels) else []
        if not rows:
            raise InputError(f"No row has {listed(channels) or 'an image'}. Fill in the manifest.")
        if lacking := len(self.rows) - len(rows):
            notes.append(f"Rows left out for lack of a channel: {lacking}.")
        return replace(self, rows=rows)

    def reference(self, case: Case, column: str, grid: DataArray) -> DataArray:
        """Return a reference mask on `grid`. All its labels count, unless the study chooses one."""
        loader = self.recipe.loader
        choices = replace(loader.choices, mask_label=loader.choices.mask_label or ALL)
        # The mask was drawn in the voxel order of the file.
        to_stored = reordering(grid, AS_STORED)
        mask = loader.mask(case.references[column], choices, to_stored.apply(grid))
        return to_stored.inverse.apply(mask)


@contextmanager
def placed(case: Case) -> Iterator[None]:
    """Prefix any `InputError` that is raised inside the block with the case's row of the
    manifest.
    """
    try:
        yield
    except InputError as error:
        raise InputError(f"{case.record.place}: {error}") from None


def read_cases(
    study: Study,
    references: Sequence[str],
    runner: Runner,
    unread: Sequence[str] = (),
    numbers: Sequence[str] = (),
) -> Cases:
    """Return the cases of a study, with the steps that come before its first segmenter.

    The steps never see the mask columns, nor the columns in `references` or `unread`. The values of
    the columns in `numbers` are put in each record's `cells`.
    """
    steps = list(takewhile(lambda use: not _is_segmenter(use), study.steps))
    inputs = _inputs(study, steps)
    refuse(problems := inputs.problems)
    loader, hidden = inputs.recipe.loader, set(map(normalise_name, [*references, *unread]))
    inputs.leave_out(
        [*loader.masks, *(name for name in loader.images if normalise_name(name) in hidden)]
    )
    if not inputs.recipe.loader.images:
        raise InputError(f"{study.cohort.manifest} has no images besides the masks. Add a column.")
    own = {
        name: list(takewhile(lambda step: not step.segments, each))
        for name, each in inputs.recipe.own_steps.items()
    }
    loader = replace(inputs.recipe.loader, keeps_padding=True)
    if loader.choices.conventions > 1:
        common = loader.common.decided_by(probe_forms(loader, inputs.records))
        loader = replace(loader, common=common)
    recipe = replace(inputs.recipe, own_steps=own, loader=loader)
    problems += [
        f"The modality {source.name} takes its channels from a whole cohort, which is not done "
        "here. Run the study first, and give this command the run's study.toml."
        for source in loader.sources
        if isinstance(source.modality, FitsBands) and source.modality.needs_fit()
        # A calibration can also be fitted to each image alone, and the channels mean the same.
        if not isinstance(source.modality, HasCalibrations)
    ]

    files: dict[str, list[Address | None]] = {column: [] for column in references}
    cells = []
    for manifest in inputs.manifests:
        sheet = manifest.sheet
        for column, found in files.items():
            found += addresses(sheet, sheet.require(column, "mask"), loader.readers, problems)
        measured = with_cells(manifest, numbers, study.cohort.decimal, problems)
        cells += [record.cells for record in measured.records]
    refuse(problems)

    owned = digests_by_subject(recipe.loader, inputs.records, Cache.default(), runner)
    subjects = subject_names(
        *([getattr(r, role) for r in inputs.records] for role in ("subject", "label", "site"))
    )
    rows = [
        Case(
            replace(
                r,
                subject=subject,
                known=owned[identifier_key(subject)],
                cells={**r.cells, **cells[at]},
            ),
            {column: file for column, found in files.items() if (file := found[at])},
        )
        for at, (r, subject) in enumerate(zip(inputs.records, subjects, strict=True))
        if r.images
    ]
    return Cases(recipe, rows, tuple(use.use for use in (*study.modalities.values(), *steps)))


def usual_reference(study: Study) -> str:
    """Return the column of references where none is named: `mask`, or the only mask column."""
    masks = _inputs(study, []).recipe.loader.masks
    return masks[0] if len(masks) == 1 else "mask"


def _inputs(study: Study, steps: Sequence[EntrySpec]) -> Inputs:
    return Inputs(study.model_copy(update={"steps": steps, "features": {}, "views": {}}))


def _is_segmenter(use: EntrySpec) -> bool:
    """Whether a step is a segmenter. Only its class is checked, since it may not be trained yet."""
    kind = load(catalogue().find("step", use.use)) if use.registered else type(use.create(Step))
    return issubclass(kind, Step) and kind.segments
