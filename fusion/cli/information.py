"""The command `information`."""

from typing import Annotated

import typer

import fusion
from fusion.cli import options as o
from fusion.cli.study_options import CohortOptions, Comparison, FeatureOptions, study_from
from fusion.errors import InputError

PANEL = "Information"


@o.spread
def information(
    source: o.Source,
    out: o.Out,
    cohort: CohortOptions,
    features: FeatureOptions,
    grid: Annotated[
        int | None,
        typer.Option(
            help="Cut each image into N x N patches. A few uncut images get up to 10 x 10.",
            rich_help_panel="Features",
            metavar="N",
            min=1,
        ),
    ] = None,
    metric: Annotated[o.Names, o.option("A measure of information.", PANEL, metavar="NAME")] = None,
    by: Annotated[
        str | None, o.option("Form views by modality, channel or a tag.", PANEL, metavar="TAG")
    ] = None,
    resamples: Annotated[
        int | None, o.option("For the intervals. 20 by default.", PANEL, metavar="N")
    ] = None,
    seed: Annotated[int | None, o.option("Seeds noise and resamples.", PANEL, metavar="N")] = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    no_cache: o.NoCache = False,
    force: o.Force = False,
    registry: o.Registry = None,
) -> None:
    """Measure the information in each modality and combination. It needs no labels."""
    from fusion.cli import display
    from fusion.cluster import runner_for
    from fusion.pipeline.extract import with_tiles
    from fusion.results.folder import check_free
    from fusion.results.information import FILES

    study = study_from(source, cohort, features, Comparison(), needs_subjects=False)
    is_manifest = source.suffix.lower() != ".toml"
    if grid and (features.tile or not is_manifest):
        raise InputError("--grid goes with a manifest, and without --tile. Leave one of them out.")
    if is_manifest and not features.tile:
        check_free(out, force, files=FILES)
        uncut, study = (
            study,
            with_tiles(study, grid, runner_for(jobs, None, scheduler), not no_cache),
        )
        if study is not uncut and not grid:
            count = study.steps[-1].settings["count"]
            print(f"There are few images, so each is cut into {count} x {count} patches (--grid).")
    with display.progress() as progress:
        table = fusion.information(
            study,
            metrics=o.entries(metric) or None,
            by=by,
            resamples=resamples,
            seed=seed,
            out=out,
            force=force,
            cache=not no_cache,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
        )
    display.show(table, out)
