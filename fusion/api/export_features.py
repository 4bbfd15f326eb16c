"""Writes a study's features to a CSV file."""

from collections.abc import Iterable
from pathlib import Path

from pandas import DataFrame
from xarray import DataArray

from fusion.cluster import runner_for
from fusion.errors import InputError
from fusion.features.table.schema import CELLS, to_frame, units_of
from fusion.pipeline.found_channels import write_found_channels
from fusion.pipeline.input_files import input_files
from fusion.pipeline.preflight import as_study, run_preflight
from fusion.pipeline.resume import resuming_file
from fusion.results.ownership import check_replaceable
from fusion.storage import guard, write_csv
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
    """Write the feature table to `out`, and return it. That of cells has its units beside it."""
    check_csv(out, "features", input_files(study), force)
    runner = runner_for(jobs, progress, scheduler)
    with resuming_file(out, cache) as store:
        found = run_preflight(as_study(study), runner, store, "extract")
        table = found.extract(runner)
        frame = to_frame(table)
        # Sample names under the header "subject" would later pass for real subjects, and leak.
        known = {"subject": study.cohort.subject, "label": study.cohort.has_outcome}
        unknown = [role for role, is_known in known.items() if not is_known]
        if units_file := units_file_of(table, out):
            check_csv(units_file, "units", input_files(study), force)
            save_csv(DataFrame([*units_of(table).items()], columns=["feature", "unit"]), units_file)
        save_csv(frame.drop(columns=unknown), out)
        table.attrs["notes"] += write_found_channels(found, out, force)
    return table


def units_file_of(table: DataArray, out: Path) -> Path | None:
    """Return the file that lists the units of the table in `out`, if it gets one."""
    name = out.name[: out.name.lower().rindex(".csv")]
    return out.with_name(f"{name}_units.csv") if CELLS in table.attrs and units_of(table) else None


def check_csv(out: Path, content: str, inputs: Iterable[Path], force: bool) -> None:
    """Refuse a file that `content` must not be written to."""
    guard.check_outputs([out], inputs)
    if out.is_dir() or not out.name.lower().endswith((".csv", ".csv.gz")):
        raise InputError(f"{out} is not the name of a CSV file. Give one such as {content}.csv.")
    check_replaceable(out, force)


def save_csv(frame: DataFrame, out: Path) -> None:
    with guard.writing(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        write_csv(frame, out)
