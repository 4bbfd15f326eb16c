"""Runs a study or a demo, or extracts a study's features."""

from collections.abc import Callable
from pathlib import Path
from shutil import copytree
from tempfile import TemporaryDirectory
from typing import Any

from xarray import DataArray

from fusion.api.information import information
from fusion.api.result import Result, write_run
from fusion.api.robustness import robustness
from fusion.cluster import runner_for
from fusion.errors import InputError
from fusion.features.cache.store import Cache
from fusion.interfaces import Demo
from fusion.pipeline.compare import Target, compare_table
from fusion.pipeline.extract import measure_checked
from fusion.pipeline.information import measure_information, save_information
from fusion.pipeline.input_files import input_files, input_tables
from fusion.pipeline.preflight import as_study, run_preflight
from fusion.pipeline.repeats.agreement import measure_agreement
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
    """Run a study: extract its features, compare the candidates and write the report.

    Parameters
    ----------
    study : Study, str or Path
        A study, or the path of its file.
    out : str or Path, optional
        The run folder to write. If the run is interrupted, the same call goes on from there.
    force : bool
        Whether to replace an earlier output.
    cache : bool
        Whether to keep extracted features in the feature cache, and reuse them.
    jobs : int, optional
        The number of cores to use. By default, all of them.
    scheduler : str, optional
        The address of a Dask scheduler whose workers take the tasks.
    progress : callable, optional
        Called with the name of a stage, the steps done and their total.

    Returns
    -------
    Result or DataFrame
        A study with `[information]` and no label gives the table that `information` does. If it has
        a label too, that table is among the result's explanations, and its report is in
        `out/information`. One with `[robustness]` and no label gives what `robustness` does.

    Examples
    --------
    This study compares two groups in a table of simulated measurements.

    >>> table = pd.DataFrame({"group": [0, 1] * 10, "ct": [3, 50, 5, 54] * 5})
    >>> (table + np.random.default_rng(0).random((20, 2)) * [0, 1]).to_csv("t.csv", index=False)
    >>> cohort = {"manifest": "t.csv", "label": "group", "subject_per_row": True}
    >>> study = fusion.Study.checked(
    ...     {"cohort": cohort, "views": {"ct": "ct"}, "compare": {"models": "ridge", "repeats": 1}}
    ... )
    >>> fusion.run(study).summary["estimate"]["value"]
    1.0
    """
    # The return type says `Any` for the DataFrame, so that type checkers let callers use the usual
    # `Result` without ruling the DataFrame out first.
    study = as_study(study)
    cohort = study.cohort
    if study.compares_nothing:
        if study.information and study.robustness:
            raise InputError(
                "Without a label, a run measures either information or robustness. Give this "
                "study to `fusion information` and to `fusion robustness`, with a folder for each."
            )
        measure: Callable[..., Any] = robustness
        if study.information:
            measure = information
        return measure(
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
        found = run_preflight(study, runner, store, "run")
        study, table, images = measure_checked(found, runner, "run")
        agreement = None
        if study.robustness:
            agreement = measure_agreement(study, found.inputs, table, store, runner)
        measured = study.information and measure_information(
            table, study.information, runner, study, images
        )
        data = compare_table(
            table,
            study.compare,
            Target(cohort.positive, cohort.task, cohort.order),
            runner,
            study,
            images,
            input_tables(study),
            agreement,
        )
        result = Result(**vars(data))
        if measured:
            caption = "Its report is information/report.html, in the run folder."
            result.explanations["information"] = Explanation(
                "Information in the views", caption, measured.table, None
            )
        if out is not None:
            if measured:  # This comes first, since summary.json marks a finished run.
                withdraw_summary(Path(out))
                save_information(measured, Path(out) / "information")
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
    """Extract a study's features, without comparing anything.

    Parameters
    ----------
    study : Study, str or Path
        A study, or the path of its file.
    cache : bool
        Whether to keep extracted features in the feature cache, and reuse them.
    jobs : int, optional
        The number of cores to use. By default, all of them.
    scheduler : str, optional
        The address of a Dask scheduler whose workers take the tasks.
    progress : callable, optional
        Called with the name of a stage, the steps done and their total.

    Returns
    -------
    DataArray
        The features, over (row, feature). Its coordinates give each row's subject and label, and
        each feature's channel and extractor. `compare` accepts it in place of arrays.
    """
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
    """Simulate a cohort of images, and run its study.

    Parameters
    ----------
    out : str or Path
        The run folder to write. The images and the study file go into `out/cohort`.
    name : str, optional
        The demo, such as "ct". `fusion plugins list` shows them all. By default, the first.
    seed : int
        Seeds the simulation.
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
    Result or DataFrame
        What `run` returns for the demo's study.
    """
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


@blaming_plugins()
def demo_files(
    out: str | Path, name: str | None = None, *, seed: int = 0, force: bool = False
) -> None:
    """Write a demo's simulated images and sheets, without a manifest or a study file.

    Nothing is run. The folder is like one that a lab starts from, so you can try `init` on it.

    Parameters
    ----------
    out : str or Path
        The folder to write.
    name : str, optional
        The demo, such as "mice" or "hospital". By default, the first.
    seed : int
        Seeds the simulation.
    force : bool
        Whether to write into a folder that holds files, and replace those of the same names.
    """
    simulator, folder = create(Demo, name or defaults("demo")[0]), Path(out)
    guard.check_writable(folder)
    if not force and folder.exists() and any(folder.iterdir()):
        raise InputError(
            f"{folder} is not empty. Choose another folder, or pass --force (force=True) to "
            "replace the files there that have the demo's names."
        )
    with TemporaryDirectory() as temporary:
        (simulated := Path(temporary, "cohort")).mkdir()
        study = simulator.write(simulated, seed)
        Study.read(study).cohort.manifest.unlink()
        study.unlink()
        with guard.writing(folder):
            copytree(simulated, folder, dirs_exist_ok=True)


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
