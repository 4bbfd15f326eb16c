"""Points out the manifest's columns that could be a batch, in `check` and in a run."""

import shlex
from collections.abc import Sequence

from xarray import DataArray

from fusion.analysis.confounding.batches import Batch, find_batches, following_label
from fusion.errors import listed
from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.data.from_table import prepare
from fusion.features.table.from_study import Inputs
from fusion.report.sections.acquisition import BATCH, FOLLOWS_LABEL
from fusion.study import Study

MOST_NOTED = 5


def note_batches_of_run(inputs: Inputs, table: DataArray, study: Study) -> list[str]:
    """Return a note on each possible batch that follows the label."""
    if not (batches := find_batches(inputs, table)):
        return []
    cohort = study.cohort
    data, _ = prepare(table, study.compare, cohort.positive, cohort.task, [], cohort.order)
    follows = following_label(batches, table, data, study.compare.seed)
    noted = [batch for batch, does in zip(batches, follows, strict=True) if does]
    return [_note(batch, True, study) for batch in noted[:MOST_NOTED]]


def note_batches_of_check(
    batches: Sequence[Batch], table: DataArray, data: Dataset | None, study: Study
) -> list[str]:
    """Return a note on each possible batch, with those that follow the label first."""
    follows: Sequence[bool | None] = [None] * len(batches)
    if batches and data is not None:
        follows = following_label(batches, table, data, study.compare.seed)
    ranked = sorted(zip(batches, follows, strict=True), key=lambda pair: not pair[1])
    return [_note(batch, does, study) for batch, does in ranked[:MOST_NOTED]]


def _note(batch: Batch, follows_label: bool | None, study: Study) -> str:
    header, period = batch.column.header, batch.column.period
    sentences = [BATCH.format(header)]
    if follows_label:
        sentences.append(FOLLOWS_LABEL)
    elif follows_label is not None:
        sentences.append("There is no evidence that it is linked to the outcome.")
    if batch.explains:
        sentences.append(f"The acquisition changes with it: {listed(batch.explains, 3)}.")
    if study.cohort.site:
        how = f"join it with '{study.cohort.site}' in one column, and name that as the site"
    elif period:
        how = f"add a column with its {period}, and name that with --site"
    else:
        how = f'pass --site {shlex.quote(header)}, or set site = "{header}" under [cohort]'
    return " ".join([*sentences, f"To score within batches, {how}."])
