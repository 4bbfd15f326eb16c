"""A study to a result."""

from pathlib import Path
from typing import Any

from xarray import DataArray

from fusion.api.comparing import Target, compare_table
from fusion.api.informing import inform, information, save
from fusion.api.measuring import input_tables, measure_study
from fusion.api.result import Result
from fusion.api.resuming import resuming
from fusion.api.surveying import as_study, survey
from fusion.cluster import runner_for
from fusion.errors import InputError
from fusion.features.cache import Cache
from fusion.interfaces import Demo
from fusion.registry import create, defaults
from fusion.results.folder import SUMMARY, check_free, is_unfinished
from fusion.results.information import FILES as INFORMATION_FILES
from fusion.results.record import Explanation
from fusion.study import Study
from fusion.tasks import Progress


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
        check_free(Path(out), force, input_tables(study))
        if study.information:
            check_free(Path(out) / "information", force, files=INFORMATION_FILES)
    with resuming(out, runner_for(jobs, progress, scheduler), cache) as (runner, store):
        study, table, images = measure_study(study, runner, store, "run")
        measured = study.information and inform(table, study.information, runner, study, images)
        result = compare_table(
            table,
            study.compare,
            Target(cohort.positive, cohort.task, cohort.order),
            runner,
            study,
            images,
            input_tables(study),
        )
        if measured:
            caption = "Its report is information/report.html, in the run folder."
            result.explanations["information"] = Explanation(
                "Information in the views", caption, measured.table, None
            )
        if out is not None:
            if measured:  # First, because the run's own summary says that all is there.
                (Path(out) / SUMMARY).unlink(missing_ok=True)
                save(measured, Path(out) / "information")
            result.save(out, force=force)
    return result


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
    found = survey(as_study(study), runner, Cache.default() if cache else None, "extract")
    return found.extract(runner)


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
    with resuming(out, runner, True):
        try:
            folder.mkdir(parents=True, exist_ok=True)
            marker.write_text("`fusion demo` simulated these files, and may replace them.\n")
        except OSError as error:
            raise InputError(
                f"{out} cannot be written: {error.strerror}. Choose another."
            ) from None
        return run(
            simulator.write(folder, seed),
            out,
            force=True,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
        )
