"""The evidence of each patch, with the means to find the patch in its image."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from xarray import DataArray

from fusion.analysis.patch_places import PlacedSample, place_patches
from fusion.cohort.manifest.rows import ManifestRow
from fusion.evaluation.outcomes import Outcome
from fusion.features.extraction.settings.recipe import ImageSource, Recipe
from fusion.features.table.schema import coordinate
from fusion.interfaces import Floats, Integers
from fusion.tasks import Runner

T = TypeVar("T")
R = TypeVar("R")
Patches = dict[str, int]
"""The row of the feature table that each patch of one image has, by the name that a step gave."""


@dataclass(frozen=True)
class ScoredSample:
    """One row of the manifest, with the evidence of its patches. It can be sent to a worker.

    Attributes
    ----------
    subject, name, label : str
        Its subject, its name and its label. A new sample has no label.
    part : str
        Its cell in the manifest's column of patches, if there is one.
    patches : list of str
        The names of its scored patches.
    scores : ndarray of shape (layers, patches, outputs)
        The fused held-out scores, and then those of each view, less the training subjects' mean
        outcome. They are NaN where a patch lacks the view.
    evidence : ndarray of shape (layers, patches, outputs)
        The scores, scaled by how well each layer predicts.
    """

    subject: str
    name: str
    label: str
    part: str
    patches: list[str]
    scores: Floats
    evidence: Floats
    _recipe: Recipe
    _record: ManifestRow
    _layout: str

    def open(self) -> PlacedSample:
        """Find where the patches lie in the sample's file."""
        return place_patches(self._recipe, self._record, self._layout)


@dataclass(frozen=True)
class PatchEvidence:
    """What each patch says of the outcome, by models that never saw its subject.

    Evidence is how far a patch moves the expected outcome, in standard deviations of the outcome.

    Attributes
    ----------
    outcome : Outcome
        What is predicted. Its `outputs` name the last axis of the evidence.
    views : list of str
        The views that have evidence of their own.
    fused : list of str
        The views behind the fused evidence, the most often picked first.
    samples : list of ScoredSample
        The samples that were scored.
    is_calibrated : bool
        Whether the scale was fitted to single patches. Some predictors hold none to fit it to.
    """

    outcome: Outcome
    views: list[str]
    fused: list[str]
    samples: list[ScoredSample]
    is_calibrated: bool
    _runner: Runner

    def map(self, function: Callable[[T], R], tasks: Sequence[T], stage: str = "") -> list[R]:
        """Call a function on each task, as `RunView.map` does.

        Parameters
        ----------
        function : callable
        tasks : sequence
        stage : str

        Returns
        -------
        list
        """
        return self._runner.map(function, tasks, stage)


def patches_by_image(table: DataArray, images: ImageSource) -> list[tuple[int, Patches]]:
    """Return the position of each record that a step cut up, unless each is a single patch."""
    records: dict[tuple[str, str], dict[str, list[int]]] = defaultdict(dict)
    for at, record in enumerate(images.records):
        if not record.augmented:
            records[record.subject, record.sample].setdefault(record.patch, []).append(at)
    named: dict[tuple[str, str, str], list[Patches]] = defaultdict(lambda: [{}])
    names = (coordinate(table, each).tolist() for each in ("subject", "sample", "patch"))
    augmented = coordinate(table, "augmented")
    for row, (subject, sample, patch) in enumerate(zip(*names, strict=True)):
        parts = [part for part in records[subject, sample] if patch.startswith(part)]
        if parts and not augmented[row]:
            part = max(parts, key=len)
            own, name = named[subject, sample, part], patch.removeprefix(part)
            # Rows of the manifest may share all their names. The table has them one after another.
            if own[-1] and (not name or name in own[-1] or "" in own[-1]):
                own.append({})
            own[-1][name] = row
    found = [
        (at, patches)
        for (subject, sample, part), own in named.items()
        if len(own) == len(records[subject, sample][part])
        for at, patches in zip(records[subject, sample][part], own, strict=True)
        if "" not in patches
    ]
    return found if any(len(patches) > 1 for _, patches in found) else []


def scored_samples(
    images: ImageSource,
    cut: Sequence[tuple[int, Patches]],
    scores: Floats,
    evidence: Floats,
    labels: Mapping[int, str],
) -> Iterator[ScoredSample]:
    """Share out the (layers, rows of the table, outputs) values. `labels` is by row too."""
    is_scored = np.asarray(~np.isnan(evidence).all(axis=(0, 2)))
    for at, patches in cut:
        record = images.records[at]
        if scored := {name: row for name, row in patches.items() if is_scored[row]}:
            rows: Integers = np.array(list(scored.values()))
            names = record.subject, record.sample, labels.get(rows[0], record.label), record.patch
            own = list(scored), scores[:, rows], evidence[:, rows]
            yield ScoredSample(*names, *own, images.recipe, record, images.layouts[at])
