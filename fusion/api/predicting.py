"""A saved predictor and a manifest of new samples to predictions."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from fusion.api.exporting import check_csv, save_csv
from fusion.api.measuring import input_tables
from fusion.api.resuming import resuming_file
from fusion.cluster import runner_for
from fusion.errors import InputError, nearest, refuse
from fusion.features.given import view_files
from fusion.features.reading import Request, read_new
from fusion.results import calls, predictor
from fusion.results.folder import FILES, STUDY, SUMMARY
from fusion.results.record import Record
from fusion.results.refitting import members_used
from fusion.study import Study
from fusion.tasks import Progress


def predict(
    run: Record | str | Path,
    manifest: str | Path,
    out: str | Path | None = None,
    *,
    use: str = "best",
    subject: str | None = None,
    views: Mapping[str, str | Sequence[str]] | None = None,
    force: bool = False,
    cache: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Predict a manifest's samples: one row each, written to `out` if that is given.

    `run` is a run folder, its `predictor.npz` or a result, and `use` is "best" or "blend".
    `subject` and `views` name the subject column and a view's columns or files where they differ
    from the study's. The table's `attrs` hold `notes`, the `views` read and the `drift`.
    """
    saved = run.saved() if isinstance(run, Record) else predictor.read(Path(run))
    method, manifest = saved.method(use), Path(manifest)
    given = {name: [v] if isinstance(v, str) else v for name, v in (views or {}).items()}
    known = saved.reading.widths
    refuse([f"The run has no view '{n}'. {nearest(n, known)}" for n in given if n not in known])
    if out is not None:
        patterns = {**saved.reading.study.get("views", {}), **given}.values()
        tables = [
            file for each in patterns for p in each for file in view_files(p, manifest.parent)
        ]
        if not isinstance(run, Record):
            folder = Path(run) if Path(run).is_dir() else Path(run).parent
            tables += [folder / name for name in FILES if (folder / SUMMARY).is_file()]
            with suppress(InputError):  # The predictor may have been moved away from its run.
                tables += input_tables(Study.read(folder / STUDY))
        elif run.study:
            tables += input_tables(run.study)
        check_csv(Path(out), "predictions", [manifest, *tables], force)
    runner = runner_for(jobs, progress, scheduler)
    with resuming_file(out, cache) as store:
        request = Request(manifest, subject, given, store, runner)
        used = members_used(saved, method.members)
        table = read_new(saved.reading, calls.features_of(saved.data, used), request)
        frame = calls.predictions(saved, use, used, table, from_files=True)
        if out is not None:
            save_csv(frame, Path(out))
    return frame
