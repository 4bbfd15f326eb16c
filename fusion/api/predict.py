"""Predicts new samples with a run's saved predictor."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

import pandas as pd

from fusion.api.export import Export
from fusion.api.export_features import check_csv, save_csv
from fusion.cluster import runner_for
from fusion.errors import InputError, nearest, refuse
from fusion.pipeline.after_run.new_maps import maps_folder, write_maps
from fusion.pipeline.input_files import as_paths, input_files
from fusion.pipeline.resume import resuming_file
from fusion.prediction.exported.file import read_predictor
from fusion.prediction.new_samples.read import NewImages, Request, read_new
from fusion.prediction.predict import Caller
from fusion.results.folder import STUDY, archived_study, opened
from fusion.results.ownership import own_files
from fusion.results.record import RunData
from fusion.study import Study
from fusion.tasks import Progress
from fusion.tasks.failures import blaming_plugins


@blaming_plugins()
def predict(
    run: RunData | Export | str | Path,
    manifest: str | Path,
    out: str | Path | None = None,
    *,
    use: str = "best",
    subject: str | None = None,
    views: Mapping[str, str | Sequence[str]] | None = None,
    tables: str | Path | Sequence[str | Path] | None = None,
    times: float | Sequence[float] | None = None,
    withhold: bool = True,
    evidence: bool | str | Path = True,
    force: bool = False,
    cache: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Predict new samples with the predictor that a run saved.

    The samples are read, prepared and measured just as those of the run were. One that is still
    unlike them, in how it was acquired or in its features, gets no call, and a `reason`.

    Parameters
    ----------
    run : Result, Export, str or Path
        A result, a run folder, that folder's `predictor.npz`, or what `export` returned or wrote.
    manifest : str or Path
        The table of new samples. It needs no labels.
    out : str or Path, optional
        A CSV file for the predictions.
    use : {"best", "blend"}
        Whether to predict with the best candidate or with the blend.
    subject : str, optional
        The subject column, if its name differs from the study's.
    views : mapping, optional
        A view's columns or files, if they differ from the study's.
    tables : path or list of paths, optional
        Further sheets with the new samples' columns, which are joined by subject. By default, the
        study's own are looked for beside `manifest`.
    times : float or list of float, optional
        For a time to an event, the times at which to give survival. By default the run's horizon.
    withhold : bool
        Whether a sample that cannot be compared with the training ones goes without a call. If
        not, it gets one that may well be wrong. The column `reason` says why in either case.
    evidence : bool, str or Path
        Whether to write evidence maps beside `out`, if the samples are cut into patches, or else
        the folder for them. For `calls.csv` that is `calls_evidence`. If a folder of that name
        holds anything of yours, the name gets a number.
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
    DataFrame
        One row for each sample. Its `attrs` hold `notes`, the `views` that were read, the
        `drift` of the refitted predictor from the run's own, and any folder of `evidence` maps.

    Examples
    --------
    >>> labels = np.array(["healthy", "ill"] * 10)
    >>> density = np.random.default_rng(0).normal(size=20) + 20 * (labels == "ill")
    >>> views = {"ct": pd.DataFrame({"density": density})}
    >>> result = fusion.compare(views, labels, subject_per_row=True, models="ridge", repeats=1)
    >>> new = pd.DataFrame({"subject": ["A", "B", "C"], "ct_density": [0, 20, 900]})
    >>> new.to_csv("new.csv", index=False)
    >>> calls = fusion.predict(result, "new.csv")
    >>> calls["prediction"].tolist()
    ['healthy', 'ill', nan]
    >>> calls["reason"][2]
    'Its features of ct lie far outside the training range.'
    """
    saved = run.saved() if isinstance(run, RunData | Export) else read_predictor(Path(run))
    # An unknown name or an impossible time is refused before anything is read.
    saved.data.outcome.at_times(times, saved.method(use).calibration.get("subject"))
    manifest, sheets = Path(manifest), as_paths(tables)
    given = {name: [v] if isinstance(v, str) else v for name, v in (views or {}).items()}
    known = saved.reading.widths
    refuse([f"The run has no view '{n}'. {nearest(n, known)}" for n in given if n not in known])
    if out is not None:
        patterns = {**saved.reading.study.get("views", {}), **given}
        found = [manifest.parent / name for name in saved.reading.study["cohort"].get("tables", ())]
        cohort = {"manifest": manifest, "subject_per_row": True, "tables": sheets + found}
        new = Study.checked({"cohort": cohort, "views": patterns})
        check_csv(Path(out), "predictions", chain(input_files(new), _run_files(run)), force)
    runner = runner_for(jobs, progress, scheduler)
    folder = maps_folder(evidence, out)
    with resuming_file(out, cache) as store, NewImages() as images:
        strict = saved.is_from_0_2_0
        request = Request(manifest, subject, given, store, runner, strict, sheets, images)
        caller = Caller(saved, use)
        table = read_new(saved.reading, caller.features, request)
        frame = caller.predictions(table, withhold, from_files=True, times=times)
        if out is not None:
            save_csv(frame, Path(out))
        if folder and images.source:
            write_maps(caller.fitted, table, frame, images.source, runner, folder, force)
    return frame


def _run_files(run: RunData | Export | str | Path) -> Iterator[Path]:
    """Yield the files of the run that is predicted from, and those that it was trained on."""
    if isinstance(run, Export):
        return
    if isinstance(run, RunData):
        yield from input_files(run.study) if run.study else ()
        return
    if Path(run).is_file():
        yield Path(run)
    folder = Path(run) if Path(run).is_dir() else Path(run).parent
    yield from (folder / name for name in own_files(folder))
    # The predictor may have been moved away from its run, and the study file may be edited.
    with suppress(InputError):
        yield from input_files(Study.read(folder / STUDY))
    with suppress(InputError):
        if text := opened(folder)[1]["study"]:
            yield from input_files(archived_study(text, folder))
