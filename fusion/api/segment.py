"""Trains a segmenter, draws masks with one, and scores them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from fusion.cluster import runner_for
from fusion.errors import InputError
from fusion.pipeline.preflight import as_study, named_columns
from fusion.pipeline.segment import Named, is_trained, score_masks, train_model, write_masks
from fusion.segmentation.summary import MaskScores
from fusion.study import Study
from fusion.tasks import Progress
from fusion.tasks.failures import blaming_plugins

Source: TypeAlias = Study | str | Path
Names: TypeAlias = str | Sequence[str]


@blaming_plugins()
def train_segmenter(
    source: Source,
    out: str | Path,
    *,
    segmenter: Named | None = None,
    masks: Names | Mapping[str, str] | None = None,
    channels: Names = (),
    folds: int | None = None,
    held_out: float = 0.2,
    seed: int = 0,
    subject: str | None = None,
    subject_per_row: bool = False,
    force: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> MaskScores:
    """Train a segmenter on reference masks, and score it on subjects that it has not seen.

    If training is interrupted, the same call goes on from where it stopped.

    Parameters
    ----------
    source : Study, str or Path
        A manifest, a study or a study file. A study's modalities and steps prepare the images.
    out : str or Path
        The folder for the trained model.
    segmenter : str or mapping, optional
        The segmenter's name, or `{"use": NAME, ...}` with its settings.
    masks : str, list of str or mapping, optional
        The manifest columns of reference masks, or a name for each as `{name: column}`. By
        default `mask`, or the only mask column.
    channels : str or list of str
        The input channels. By default, all of them.
    folds : int, optional
        Train this many networks, so that each subject is held out of one.
    held_out : float
        Without `folds`, the share of subjects that is kept for the score.
    seed : int
        Seeds the split and the training.
    subject : str, optional
        A manifest's column of subjects, unless it is called "subject".
    subject_per_row : bool
        States that each row of a manifest is a different subject.
    force : bool
        Whether to replace an earlier output.
    jobs : int, optional
        The number of cores to use. By default, all of them.
    scheduler : str, optional
        The address of a Dask scheduler whose workers take the tasks.
    progress : callable, optional
        Called with the name of a stage, the steps done and their total.

    Returns
    -------
    MaskScores
        The scores of the `samples`, their `summary` over subjects, and `notes`.
    """
    if isinstance(masks, str | Sequence):
        masks = {column: column for column in _names(masks)}
    outputs = None if masks is None else dict(masks)
    study = _study(source, subject, subject_per_row, needs_subjects=True)
    runner = runner_for(jobs, progress, scheduler)
    return train_model(
        study, out, segmenter, outputs, _names(channels), folds, held_out, seed, force, runner
    )


@blaming_plugins()
def segment(
    model: Named | Path,
    source: Source,
    out: str | Path,
    *,
    channels: Names = (),
    subject: str | None = None,
    subject_per_row: bool = False,
    force: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Draw each sample's masks, and write them as TIFF files, with separate objects as labels.

    Parameters
    ----------
    model : str, Path or mapping
        The folder of a trained model, or a segmenter that needs no training.
    source : Study, str or Path
        A manifest, a study or a study file. A study's modalities and steps prepare the images.
    out : str or Path
        The folder for the masks, and for `masks.csv`, which lists them.
    channels : str or list of str
        The input channels. By default, those that the model was trained on, or else all of them.
    subject : str, optional
        A manifest's column of subjects, unless it is called "subject".
    subject_per_row : bool
        States that each row of a manifest is a different subject.
    force : bool
        Whether to replace an earlier output.
    jobs : int, optional
        The number of cores to use. By default, all of them.
    scheduler : str, optional
        The address of a Dask scheduler whose workers take the tasks.
    progress : callable, optional
        Called with the name of a stage, the steps done and their total.

    Returns
    -------
    DataFrame
        One row for each sample, with each mask's file, area and number of objects.

    Examples
    --------
    >>> import tifffile
    >>> square = np.pad(np.full((10, 10), 200, np.uint8), 15)
    >>> _ = tifffile.imwrite("a.tif", square)
    >>> pd.DataFrame({"subject": ["A"], "ct": ["a.tif"]}).to_csv("manifest.csv", index=False)
    >>> int(fusion.segment("threshold", "manifest.csv", "masks").loc[0, "ct_mask_count"])
    1
    """
    study, runner = _study(source, subject, subject_per_row), runner_for(jobs, progress, scheduler)
    return write_masks(model, study, out, _names(channels), force, runner)


@blaming_plugins()
def evaluate_segmenter(
    model: Named | Path,
    source: Source,
    out: str | Path | None = None,
    *,
    masks: Names = (),
    channels: Names = (),
    observers: Names = (),
    measured: Mapping[str, str] | None = None,
    metrics: Sequence[Named] = (),
    min_pixels: int = 1,
    subject: str | None = None,
    subject_per_row: bool = False,
    force: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> MaskScores:
    """Score a model's masks, and those of other observers, against reference masks.

    Parameters
    ----------
    model : str, Path or mapping
        The folder of a trained model, or a segmenter that needs no training.
    source : Study, str or Path
        A manifest, a study or a study file. A study's modalities and steps prepare the images.
    out : str or Path, optional
        A folder for the tables and figures.
    masks : str or list of str
        The manifest columns of reference masks. By default, those that the model was trained on,
        or else `mask` or the only mask column.
    channels : str or list of str
        The input channels. By default, those that the model was trained on, or else all of them.
    observers : str or list of str
        Columns of other people's masks, which are scored as the model's are.
    measured : mapping, optional
        Maps "area" or "count" to a column of numbers to take as the reference. With several
        outputs, name one as in "bone_area".
    metrics : list of str or mapping
        The metrics that compare masks, such as "dice". By default the usual ones, which begin
        with "object_f1" and "count_error" where the references have objects.
    min_pixels : int
        Objects with fewer pixels are neither counted nor matched.
    subject : str, optional
        A manifest's column of subjects, unless it is called "subject".
    subject_per_row : bool
        States that each row of a manifest is a different subject.
    force : bool
        Whether to replace an earlier output.
    jobs : int, optional
        The number of cores to use. By default, all of them.
    scheduler : str, optional
        The address of a Dask scheduler whose workers take the tasks.
    progress : callable, optional
        Called with the name of a stage, the steps done and their total.

    Returns
    -------
    MaskScores
        The scores of the `samples`, their `summary` over subjects, the `agreement` of areas and
        counts, and `notes`.
    """
    return score_masks(
        model,
        _study(source, subject, subject_per_row, needs_subjects=is_trained(model)),
        out,
        masks=_names(masks),
        channels=_names(channels),
        observers=_names(observers),
        measured=measured or {},
        metrics=metrics,
        min_pixels=min_pixels,
        force=force,
        runner=runner_for(jobs, progress, scheduler),
    )


def _study(
    source: Source, subject: str | None, per_row: bool, needs_subjects: bool = False
) -> Study:
    if isinstance(source, Study) or Path(source).suffix.lower() == ".toml":
        if subject or per_row:
            raise InputError("A study names its own subjects. Set them under [cohort].")
        return as_study(source)
    subject = subject or named_columns(Path(source), per_row).get("subject")
    per_row = per_row or not (subject or needs_subjects)
    cohort = {"manifest": source, "subject": subject, "subject_per_row": per_row}
    return as_study(Study.checked({"cohort": cohort}))


def _names(given: Names) -> list[str]:
    return [given] if isinstance(given, str) else list(given)
