"""Validates a study and describes it, without running it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Never

from fusion.cluster import runner_for
from fusion.errors import InputError, listed
from fusion.interfaces import Task
from fusion.pipeline.check.describe import Check, check_study
from fusion.pipeline.input_files import as_paths, input_files
from fusion.pipeline.preflight import (
    as_study,
    named_columns,
)
from fusion.report.figures import contact_sheet
from fusion.study import Cohort, Compare, Study
from fusion.tasks import Progress
from fusion.tasks.failures import blaming_plugins


@blaming_plugins()
def check(
    study: Study | str | Path,
    out: str | Path | None = None,
    *,
    tables: str | Path | Sequence[str | Path] | None = None,
    label: str | None = None,
    duration: str | None = None,
    event: str | None = None,
    event_values: str | float | Sequence[str | float] | None = None,
    positive: str | float | None = None,
    versus_rest: str | Sequence[str | float] | None = None,
    blank_means: str | None = None,
    order: Sequence[str | float] | None = None,
    task: Task | None = None,
    subject: str | None = None,
    subject_per_row: bool | None = None,
    sample: str | None = None,
    site: str | None = None,
    covariates: str | Sequence[str] | None = None,
    categories: str | Sequence[str] | None = None,
    test: str | Path | None = None,
    test_where: Mapping[str, str | float] | None = None,
    decimal: str | None = None,
    images: str | Sequence[str] | None = None,
    axes: str | None = None,
    scene: str | int | None = None,
    time: int | None = None,
    level: int | None = None,
    stored_units: bool | None = None,
    mask_label: int | str | None = None,
    rim: float | None = None,
    nuclei: str | None = None,
    lesions: str | None = None,
    lesion_size: str | None = None,
    visit: str | None = None,
    visits: Sequence[str | float] | None = None,
    change: str | None = None,
    spacing: float | Sequence[float] | None = None,
    unit: str | None = None,
    length_unit: str | None = None,
    pixel_images: str | Sequence[str] | None = None,
    colour_images: str | Sequence[str] | None = None,
    channels_in_order: str | Sequence[str] | None = None,
    planes: Mapping[str, str] | None = None,
    resample: bool | float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = None,
    conventions: int | None = None,
    ignore_acquisition: str | Sequence[str] | None = None,
    force: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **unknown: Never,
) -> Check:
    """Validate a study or a manifest, and estimate how long it will take to run.

    The keywords from `tables` to `conventions` are the keys of `[cohort]` in a study file. They and
    `ignore_acquisition` go with a manifest only, since a study states its own.

    Parameters
    ----------
    study : Study, str or Path
        A study, the path of its file, or the path of a manifest.
    out : str or Path, optional
        A PNG file for plots of the acquisition, and a contact sheet of the prepared images.
    tables : path or list of paths, optional
        Further sheets, such as a clinical workbook, which are joined by subject.
    label, subject : str, optional
        The column to predict, and the column that tells whose sample each row is. Columns that are
        called "label" and "subject" need not be named.
    subject_per_row : bool, optional
        Instead of `subject`, states that every row is a different subject.
    duration, event : str, optional
        Instead of `label`, the columns with a time to an event, and with whether it happened.
    event_values, positive, order, task : optional
        How to read the labels, as for `compare`.
    versus_rest : str or list, optional
        The values of the label that form the positive class, against all others.
    blank_means : {"none", "unknown"}, optional
        With `versus_rest`, whether a dash or an empty label is one of the others, or is left out.
    sample, site : str, optional
        The columns that name each row's sample and its site or batch.
    covariates : str or list of str, optional
        Columns, such as age, that the score is checked against.
    categories : str or list of str, optional
        Columns of views that are categories although they hold numbers.
    test : str or Path, optional
        The manifest of an external test set.
    test_where : mapping, optional
        Instead of `test`, the columns and values that mark the test rows.
    decimal : {".", ","}, optional
        The tables' decimal mark, where it is ambiguous.
    images : str or list of str, optional
        The image columns to use. By default, all of them.
    axes, scene, time, level, stored_units, spacing, unit : optional
        How to read each image, as for `read_image`.
    mask_label : int or str, optional
        The mask value that is the region, the name of a drawn structure, or "all".
    rim : float, optional
        The width in millimetres of a rim around each mask, which becomes a view.
    nuclei : str, optional
        The channel with the nuclear stain. Each cell then becomes a row.
    lesions, lesion_size : str, optional
        How to pool a subject's lesions, and the column with their sizes in a table of features.
    visit, visits, change : optional
        The column of time points, the earlier and the later one, and how their change is taken.
    length_unit : {"µm", "mm", "pixel"}, optional
        The unit of every length in features and settings. By default, that of most files.
    pixel_images, colour_images : str or list of str, optional
        The image columns that are measured in pixels, and those that are read in three colours.
    channels_in_order : str or list of str, optional
        The image columns whose unnamed channels are matched by position, without a check.
    planes : mapping, optional
        The plane, such as "sagittal", in which each column's volumes are sliced.
    resample : bool, float, list of float or mapping, optional
        The pixel size that images are resampled to, or one for each column, or False for none.
    conventions : int, optional
        The edition of the rules by which files become images. By default, the newest.
    ignore_acquisition : str or list of str, optional
        Differences in acquisition that are really biology, as for `compare`.
    force : bool
        Whether to replace an earlier output.
    jobs : int, optional
        The number of cores to use. By default, all of them.
    scheduler : str, optional
        The address of a Dask scheduler whose workers take the tasks.
    progress : callable, optional
        Called with the name of a stage, the steps done and their total.
    **unknown
        Any other keyword is refused, with the nearest valid name.

    Returns
    -------
    Check
        The counts of `subjects`, `classes`, `samples`, `rows` and `candidates`, the `views`, a
        table of the `channels`, the estimated `seconds` of each stage, and `notes`. `acquisition`
        is a table of what varies in the acquisition, and `confounding` says whether it follows the
        label.

    Raises
    ------
    InputError
        It lists all the problems that were found.
    """
    cohort = Cohort.given_in(locals()) | unknown
    compare = Compare.given_in({"ignore_acquisition": ignore_acquisition})

    if not isinstance(study, Study) and Path(study).suffix.lower() != ".toml":
        usual = named_columns(
            Path(study), bool(subject_per_row), subject, label, duration, tables=as_paths(tables)
        )
        if label or duration or event:
            usual = {role: name for role, name in usual.items() if role == "subject"}
        sections = {"cohort": {"manifest": study, **usual, **cohort}}
        study = Study.checked(sections | ({"compare": compare} if compare else {}))
    elif cohort:
        raise InputError(f"A study states its own cohort. Leave out: {listed(cohort)}.")
    elif compare:
        raise InputError("A study states its own `ignore_acquisition`. Set it under [compare].")
    study, runner = as_study(study), runner_for(jobs, progress, scheduler)
    if out is not None:
        contact_sheet.check_free(Path(out), force, input_files(study))

    return check_study(study, None if out is None else Path(out), runner)
