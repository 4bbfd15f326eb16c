"""A study to a result."""

from pathlib import Path
from typing import Any

from xarray import DataArray

from fusion.api.information import inform, information, save
from fusion.api.result import Result, write_run
from fusion.cluster import runner_for
from fusion.errors import InputError
from fusion.features.cache.store import Cache
from fusion.interfaces import Demo
from fusion.pipeline.compare import Target, compare_table
from fusion.pipeline.extract import measure_study
from fusion.pipeline.input_files import input_files, input_tables
from fusion.pipeline.preflight import as_study, run_preflight
from fusion.pipeline.resume import resuming
from fusion.registry import create, defaults
from fusion.results.folder import check_free, holds_edited_study, is_unfinished
from fusion.results.information import FILES as INFORMATION_FILES
from fusion.results.ownership import withdraw_summary
from fusion.results.record import Explanation
from fusion.storage import guard
from fusion.study import Study
from fusion.tasks import Progress
from fusion.tasks.failures import blaming_plugins


@blaming_plugins()
def run(
    study: Study | str | Path,
    out: str | Path | None = None,
    *,
    force: bool = False,
    cache: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Result | Any:
    """Carry out a study, and save the run folder if `out` is given.

    A study with `[information]` and no label gives what `information` does. With a label too,
    that table joins the result's explanations, and its report lies in `out/information`.
    """
    # Only the file tells which it is. With `Any` for the table, a type checker holds callers to
    # `Result` and does not make each of them rule the table out first.
    study = as_study(study)
    cohort = study.cohort
    if study.only_informs:
        return information(
            study,
            out=out,
            force=force,
            cache=cache,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
        )
    if out is not None:
        force = force or is_unfinished(Path(out))
        check_free(Path(out), force, input_files(study))
        if study.information:
            check_free(Path(out) / "information", force, input_files(study), INFORMATION_FILES)
    keep_study = out is not None and holds_edited_study(Path(out), study)
    with resuming(out, runner_for(jobs, progress, scheduler), cache) as (runner, store):
        study, table, images = measure_study(study, runner, store, "run")
        measured = study.information and inform(table, study.information, runner, study, images)
        data = compare_table(
            table,
            study.compare,
            Target(cohort.positive, cohort.task, cohort.order),
            runner,
            study,
            images,
            input_tables(study),
        )
        result = Result(**vars(data))
        if measured:
            caption = "Its report is information/report.html, in the run folder."
            result.explanations["information"] = Explanation(
                "Information in the views", caption, measured.table, None
            )
        if out is not None:
            if measured:  # First, because the run's own summary says that all is there.
                withdraw_summary(Path(out))
                save(measured, Path(out) / "information")
            write_run(result, Path(out), keep_study)
    return result


@blaming_plugins()
def feature_table(
    study: Study | str | Path,
    *,
    cache: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> DataArray:
    """A study's features, over (row, feature). `compare` accepts the table."""
    runner = runner_for(jobs, progress, scheduler)
    found = run_preflight(as_study(study), runner, Cache.default() if cache else None, "extract")
    return found.extract(runner)


@blaming_plugins()
def demo(
    out: str | Path,
    name: str | None = None,
    *,
    seed: int = 0,
    force: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Result | Any:
    """Simulate a cohort in `out/cohort`, and run its study into `out`."""
    simulator = create(Demo, name or defaults("demo")[0])
    runner = runner_for(jobs, None, scheduler)
    check_free(Path(out), force)
    folder = Path(out) / "cohort"
    marker = folder / "SIMULATED.txt"
    if folder.exists() and not marker.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(
            f"{folder} is not a demo's, and would be overwritten. Choose another --out."
        )
    guard.check_writable(folder)
    with resuming(out, runner, True):
        return run(
            _simulate(simulator, marker, seed),
            out,
            force=True,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
        )


def _simulate(simulator: Demo, marker: Path, seed: int) -> Path:
    """Write a cohort beside `marker`, which lists its files so that edits to them can be kept."""
    folder = marker.parent
    with guard.writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        others = guard.changed_files(marker) if marker.exists() else []
        if others is None:  # Release 0.2.0 listed no files, and these are what users edit.
            others = [*folder.glob("*.toml"), *folder.glob("*.csv")]
        marker.touch()
    with guard.keeping(others):
        study = simulator.write(folder, seed)
        guard.list_files(marker, "`fusion demo` simulated these files, and may replace them.")
    return study
