"""The read-only view of a run that analyses are given."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import fields, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from xarray import DataArray

from fusion.analysis.confounding.covariates import Covariate, read_covariates
from fusion.analysis.labelled_rows import LabelledRows, labelled_rows
from fusion.analysis.nested_scores import pool_nested, score_units
from fusion.analysis.refitting import Refitting
from fusion.analysis.robustness import Repeatability
from fusion.analysis.row_images import RowImages, open_row
from fusion.analysis.subject_images import Channels, open_subject
from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.evaluate import Evaluation
from fusion.evaluation.splits import Split
from fusion.features.extraction.settings.recipe import ExtractorSpec, ImageSource
from fusion.features.table.schema import view_of_features
from fusion.interfaces import Floats, Integers, Mask, Metric
from fusion.interfaces.summary import Score
from fusion.pipeline.repeats.agreement import Agreement
from fusion.pipeline.repeats.of_run import repeatability_of
from fusion.prediction.evidence.of_run import held_out_evidence
from fusion.prediction.evidence.patch_evidence import PatchEvidence
from fusion.report.sections.misclassified import ranked
from fusion.report.terms import terms_of
from fusion.results.record import RunData
from fusion.study import Compare
from fusion.tasks import Runner

T = TypeVar("T")
R = TypeVar("R")
Arrays = TypeVar("Arrays", Dataset, Split)


class RunView(Refitting):
    """A finished comparison, as an analysis sees it.

    Arrays cannot be written to, and tables and dicts are copies, so an analysis cannot alter the
    run. The core makes the view; a plugin only reads it.
    """

    def __init__(
        self,
        record: RunData,
        settings: Compare,
        whole: Dataset,
        evaluation: Evaluation,
        images: ImageSource | None,
        runner: Runner,
        agreement: Agreement | None = None,
    ) -> None:
        super().__init__(evaluation, runner)
        self._agreement = agreement
        self._record, self._settings, self._whole, self._images = record, settings, whole, images

    @property
    def table(self) -> DataArray:
        """The feature table over (row, feature), with each row's subject, label and covariates."""
        table = self._record.features
        coords = {name: (c.dims, _read_only(c.values)) for name, c in table.coords.items()}
        return DataArray(_read_only(table.values), coords, table.dims, attrs=deepcopy(table.attrs))

    @cached_property
    def data(self) -> Dataset:
        """The rows that were fitted, as arrays, with their outcome and each feature set."""
        return _read_only_dataset(self._evaluation.plan.search_space.data)

    @cached_property
    def cohort(self) -> Dataset:
        """Like `data`, before any averaging and without augmented rows. Each unit has one label."""
        data = self._whole
        data = data.take(~data.augmented) if data.augmented.any() else data
        return _read_only_dataset(replace(data, level=data.label_level))

    @property
    def settings(self) -> Compare:
        """The keys of `[compare]` as they were given, such as `by`, `explain` and `seed`."""
        return self._settings.model_copy(deep=True)

    @property
    def summary(self) -> dict[str, Any]:
        """The content of `summary.json`, with what earlier analyses have added."""
        return deepcopy(dict(self._record.summary))

    @property
    def view_noun(self) -> str:
        """What the report calls a view of this run, such as "channel" or "modality"."""
        return terms_of(self._record).view

    @property
    def scores(self) -> pd.DataFrame:
        """Every candidate's scores, best first, as in `scores.csv`."""
        return self._record.scores.copy()

    @property
    def predictions(self) -> pd.DataFrame:
        """The held-out predictions, as in `predictions.csv`."""
        return self._record.predictions.copy()

    @property
    def metrics(self) -> Mapping[str, Metric]:
        """The run's metrics by name. The first one picks the candidates."""
        return dict(self._evaluation.plan.metrics)

    @property
    def splits(self) -> list[Split]:
        """The run's splits. `train` and `test` are masks over `data.subject_names`."""
        return list(map(_with_read_only_arrays, self._evaluation.scoreboard.splits))

    def map(self, function: Callable[[T], R], tasks: Sequence[T], stage: str = "") -> list[R]:
        """Call a function on each task, on the run's cores or its cluster.

        Parameters
        ----------
        function : callable
            It may be sent to another process, so define it at the top level of a module.
        tasks : sequence
            Its arguments, one for each call.
        stage : str
            The name of the progress bar.

        Returns
        -------
        list
            The results, in the order of the tasks.
        """
        return self._runner.map(function, tasks, stage)

    def labelled_rows(self) -> LabelledRows:
        """Return the table's labelled rows, without augmented ones, copies and a test set."""
        outcome = self._whole.outcome
        return labelled_rows(self._record.features, outcome.positive, outcome.task, outcome.order)

    def group_features(self, by: str) -> dict[str, str]:
        """Return, by feature name, the view that it has if views are formed by the tag `by`."""
        table = self._record.features
        return dict(zip(table["name"].values.tolist(), view_of_features(table, by), strict=True))

    @property
    def has_images(self) -> bool:
        """Whether the run measured images, so that `open_row` can open them."""
        return self._images is not None

    @property
    def extractors(self) -> list[ExtractorSpec]:
        """Each `extractor` that measured the images, with its `name` and its feature `sets`."""
        return list(self._images.recipe.wanted) if self._images else []

    def open_row(self, row: int) -> RowImages:
        """Read the images behind this row of `table`. The run must have images."""
        if self._images is None:
            raise ValueError("This run has no images. Ask `has_images` first.")
        return open_row(self._record.features, row, self._images)

    def open_subject(
        self, subject: str, label: str = "", sample: str | None = None
    ) -> tuple[str, Channels]:
        """Read one of a subject's samples without running a step, which could hide a flaw in it.

        Parameters
        ----------
        subject, label, sample : str
            As in `predictions`. The label and the sample choose among the subject's samples.

        Returns
        -------
        name : str
            The name of the sample that was read.
        channels : dict of str to (DataArray, Region)
            Each channel's image and region. It is empty if the subject has no images.
        """
        return open_subject(self._images, subject, label, sample) if self._images else ("", {})

    def patch_evidence(self) -> PatchEvidence | None:
        """Score each patch by models that never saw its subject, if steps cut images into any."""
        if self._images is None:
            return None
        table = self._record.features
        return held_out_evidence(self._evaluation, self._whole, table, self._images, self._runner)

    def misclassified(self) -> pd.DataFrame:
        """Return the subjects that the nested predictions ever called wrongly, the worst first."""
        return ranked(self._record.predictions)

    def covariates(self, notes: list[str], data: Dataset | None = None) -> list[Covariate]:
        """Return the covariates of each unit of `data`. Dropped values are told in `notes`."""
        return read_covariates(self._record.features, data or self.data, notes)

    def repeatability(self) -> Repeatability | None:
        """Return the features' ICCs and how far predictions move, if the study has repeats."""
        if self._agreement is None:
            return None
        return repeatability_of(
            self._agreement, self._settings.by, self._evaluation, self._whole, self._runner
        )

    def nested_predictions(self, centred: bool = False) -> tuple[Integers, Floats]:
        """Return the held-out predictions behind the estimate, which the run must have.

        Parameters
        ----------
        centred : bool
            Subtract each split's training prior, so that splits can be compared.

        Returns
        -------
        units : ndarray of int
            For each prediction, its row of `data.truth`. A unit occurs once in each repeat.
        predicted : ndarray of shape (predictions, outputs)
        """
        units, predicted = pool_nested(self._evaluation, centred)
        return _read_only(units), _read_only(predicted)

    def score_units(self, inside: Mask, metric: Metric, inflation: float = 1) -> Score | None:
        """Score the nested predictions of some units, without fitting anything again.

        Parameters
        ----------
        inside : ndarray of bool
            For each row of `data.truth`, whether to score it.
        metric : Metric
            One of `metrics`, or another that suits the outcome.
        inflation : float
            The factor by which to widen the variance of the bootstrap of subjects.

        Returns
        -------
        dict or None
            Its `value`, `low` and `high`, or None if the metric is undefined for these units.
        """
        return score_units(self._evaluation, metric, inside, inflation)


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.flags.writeable = False
    return view


def _read_only_dataset(data: Dataset) -> Dataset:
    sets = {name: replace(f, values=_read_only(f.values)) for name, f in data.sets.items()}
    return replace(_with_read_only_arrays(data), sets=sets)


def _with_read_only_arrays(record: Arrays) -> Arrays:
    """Return a copy of a dataclass whose array fields cannot be written to."""
    values = {each.name: getattr(record, each.name) for each in fields(record)}
    arrays: dict[str, Any] = {
        name: _read_only(value) for name, value in values.items() if isinstance(value, np.ndarray)
    }
    return replace(record, **arrays)
