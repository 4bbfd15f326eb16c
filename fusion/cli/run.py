"""The commands that compute: `demo`, `compare`, `run`, `extract` and `predict`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

import fusion
from fusion.cli import options as o
from fusion.cli.robustness import RobustnessOptions
from fusion.cli.study_options import (
    CohortOptions,
    Comparison,
    FeatureOptions,
    find_file,
    study_from,
    study_of,
)


def demo(
    name: Annotated[str | None, typer.Argument(help="A demo from `fusion plugins list`.")] = None,
    out: o.Out = Path("demo-run"),
    seed: Annotated[int, typer.Option(min=0, help="Seeds the simulation.", metavar="N")] = 0,
    files_only: Annotated[
        bool,
        typer.Option(
            "--files-only", help="Write only the images and sheets, to try `fusion init` on."
        ),
    ] = False,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    force: o.Force = False,
    registry: o.Registry = None,
) -> None:
    """Simulate a cohort, write its study.toml and run it."""
    from fusion.cli import display

    if files_only:
        fusion.demo_files(out, name, seed=seed, force=force)
        typer.echo(f"Wrote simulated files into {out}. Next: fusion init {shlex.quote(str(out))}")
        return
    with display.progress() as progress:
        result = fusion.demo(
            out, name, seed=seed, force=force, jobs=jobs, scheduler=scheduler, progress=progress
        )
    display.show(result, out)


@o.spread
def compare(
    manifest: Annotated[Path, typer.Argument(help="A table with one row for each sample.")],
    out: o.Out,
    cohort: CohortOptions,
    features: FeatureOptions,
    comparison: Comparison,
    repeats: RobustnessOptions,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    no_cache: o.NoCache = False,
    force: o.Force = False,
    registry: o.Registry = None,
) -> None:
    """Compare a manifest's channels and their combinations."""
    study = repeats.added_to(study_of(manifest, cohort, features, comparison), manifest)
    _run(study, out, force, no_cache, jobs, scheduler)


def run(
    study: Annotated[Path, typer.Argument(help="A study.toml.")],
    out: o.Out,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    no_cache: o.NoCache = False,
    force: o.Force = False,
    registry: o.Registry = None,
) -> None:
    """Carry out a study file."""
    _run(study, out, force, no_cache, jobs, scheduler)


def _run(
    study: "fusion.Study | Path",
    out: Path,
    force: bool,
    no_cache: bool,
    jobs: int | None,
    scheduler: str | None,
) -> None:
    from fusion.cli import display

    with display.progress() as progress:
        result = fusion.run(
            study,
            out,
            force=force,
            cache=not no_cache,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
        )
    display.show(result, out)


@o.spread
def extract(
    source: o.Source,
    out: Annotated[Path, o.option("The CSV file to write.", metavar="FILE")],
    cohort: CohortOptions,
    features: FeatureOptions,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    no_cache: o.NoCache = False,
    force: o.Force = False,
    registry: o.Registry = None,
) -> None:
    """Write the feature table, and compare nothing."""
    from fusion.api.export_features import export_features, units_file_of
    from fusion.cli import display

    study = study_from(source, cohort, features, Comparison(), needs_subjects=False)
    with display.progress() as progress:
        table = export_features(
            study,
            out,
            force=force,
            cache=not no_cache,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
        )
    display.show_features(table, out, units_file_of(table, out))


def predict(
    run: Annotated[Path, typer.Argument(help="A run folder, or an exported predictor.")],
    manifest: Annotated[Path, typer.Argument(help="The new samples. It needs no labels.")],
    out: Annotated[Path, o.option("The CSV file to write.", metavar="FILE")],
    use: Annotated[str, typer.Option(help="Which predictor.", metavar="best|blend")] = "best",
    subject: Annotated[
        str | None, o.option("The subject column, if not the study's.", metavar="COL")
    ] = None,
    view: Annotated[
        o.Names, o.option("A view's columns or files, if not the study's.", metavar="NAME=GLOB")
    ] = None,
    table: Annotated[
        o.Names, o.option("A further sheet on the new samples.", metavar="FILE")
    ] = None,
    time: Annotated[
        list[float] | None, o.option("A time at which to give survival.", metavar="TIME")
    ] = None,
    no_withhold: Annotated[
        bool,
        typer.Option("--no-withhold", help="Call even samples unlike the training ones."),
    ] = False,
    no_evidence: Annotated[
        bool, typer.Option("--no-evidence", help="Write no evidence maps beside the CSV file.")
    ] = False,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    no_cache: o.NoCache = False,
    force: o.Force = False,
    registry: o.Registry = None,
) -> None:
    """Predict new samples with a run's saved predictor."""
    from fusion.cli import display

    views = o.grouped(view, "--view", "NAME=GLOB")
    with display.progress() as progress:
        predictions = fusion.predict(
            run,
            manifest,
            out,
            use=use,
            subject=subject,
            views=views,
            tables=[find_file(name, manifest) for name in table or ()],
            times=time or None,
            withhold=not no_withhold,
            evidence=not no_evidence,
            force=force,
            cache=not no_cache,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
        )
    display.show_predictions(predictions, out)
