"""A study to a result."""

from pathlib import Path

from xarray import DataArray

from fusion.api.comparing import Target, compare_table
from fusion.api.result import Result
from fusion.api.surveying import as_study, survey
from fusion.errors import InputError
from fusion.features.cache import Cache
from fusion.features.given import view_files
from fusion.features.recipe import feature_sets
from fusion.interfaces import Demo
from fusion.registry import create, defaults
from fusion.results.folder import check_free
from fusion.study import Study
from fusion.tasks import Progress, Runner


def run(
    study: Study | str | Path,
    out: str | Path | None = None,
    *,
    force: bool = False,
    cache: bool = True,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Carry out a study, and save the run folder if `out` is given."""
    study = as_study(study)
    cohort, runner = study.cohort, Runner(jobs, progress)
    if out is not None:
        check_free(Path(out), force, input_tables(study))
    found = survey(study, runner, Cache.default() if cache else None, "run")
    study = found.study
    if found.samples:
        study = study.model_copy(update={"features": feature_sets(study)})
    table = found.extract(runner)
    images = (found.inputs.recipe, found.inputs.records) if found.samples else None
    del found  # It holds pixels.
    result = compare_table(
        table, study.compare, Target(cohort.positive, cohort.task), runner, study, images
    )
    if out is not None:
        result.save(out, force=force)
    return result


def feature_table(
    study: Study | str | Path,
    *,
    cache: bool = True,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> DataArray:
    """A study's features, over (row, feature). `compare` accepts the table."""
    runner = Runner(jobs, progress)
    found = survey(as_study(study), runner, Cache.default() if cache else None, "extract")
    return found.extract(runner)


def demo(
    out: str | Path,
    name: str | None = None,
    *,
    seed: int = 0,
    force: bool = False,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Simulate a cohort in `out/cohort`, and run its study into `out`."""
    simulator = create(Demo, name or defaults("demo")[0])
    Runner(jobs)
    check_free(Path(out), force)
    folder = Path(out) / "cohort"
    marker = folder / "SIMULATED.txt"
    if folder.exists() and not marker.exists():
        raise InputError(
            f"{folder} is not a demo's, and would be overwritten. Choose another --out."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        marker.write_text("`fusion demo` simulated these files, and may replace them.\n")
    except OSError as error:
        raise InputError(f"{out} cannot be written: {error.strerror}. Choose another.") from None
    return run(simulator.write(folder, seed), out, force=True, jobs=jobs, progress=progress)


def input_tables(study: Study) -> list[Path]:
    """The tables that a study reads, which no output may replace."""
    cohort = study.cohort
    patterns = [pattern for patterns in study.views.values() for pattern in patterns]
    files = [file for pattern in patterns for file in view_files(pattern, cohort.manifest.parent)]
    return [*filter(None, (cohort.manifest, cohort.test)), *files]
