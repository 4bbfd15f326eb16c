"""A study's features as a CSV file."""

from collections.abc import Iterable
from pathlib import Path

from pandas import DataFrame
from xarray import DataArray

from fusion.api.measuring import input_tables
from fusion.api.resuming import resuming_file
from fusion.api.surveying import as_study, survey
from fusion.cluster import runner_for
from fusion.errors import InputError
from fusion.features.table import to_frame
from fusion.storage import write_csv
from fusion.study import Study
from fusion.tasks import Progress


def export_features(
    study: Study,
    out: Path,
    *,
    force: bool,
    cache: bool,
    jobs: int | None,
    scheduler: str | None,
    progress: Progress | None,
) -> DataArray:
    """Write the feature table to `out`, and return it."""
    check_csv(out, "features", input_tables(study), force)
    runner = runner_for(jobs, progress, scheduler)
    with resuming_file(out, cache) as store:
        table = survey(as_study(study), runner, store, "extract").extract(runner)
        frame = to_frame(table)
        # Sample names under the header "subject" would later pass for real subjects, and leak.
        unknown = ["subject"] * (not study.cohort.subject) + ["label"] * (not study.cohort.label)
        save_csv(frame.drop(columns=unknown), out)
    return table


def check_csv(out: Path, content: str, inputs: Iterable[Path], force: bool) -> None:
    """Refuse a file that `content` must not be written to."""
    if out.is_dir() or not out.name.lower().endswith((".csv", ".csv.gz")):
        raise InputError(f"{out} is not the name of a CSV file. Give one such as {content}.csv.")
    if out.resolve() in [path.resolve() for path in inputs]:
        raise InputError(
            f"The {content} would overwrite their own input {out}. Choose another file."
        )
    if out.exists() and not force:
        raise InputError(f"{out} exists. Choose another file, or pass --force to replace it.")


def save_csv(frame: DataFrame, out: Path) -> None:
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_csv(frame, out)
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        raise InputError(f"{out} cannot be written: {error.strerror}. Choose another.") from None
