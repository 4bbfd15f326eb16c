"""The commands that come before a run: `init` and `check`."""

from pathlib import Path
from typing import Annotated

import typer

import fusion
from fusion.cli import options as o
from fusion.cli.robustness import RobustnessOptions
from fusion.cli.study_options import CohortOptions, Comparison, FeatureOptions, study_from


def init(
    folder: Annotated[Path, typer.Argument(help="The folder that holds the images.")],
    out: Annotated[
        Path | None, o.option("Where to write. That folder by default.", metavar="DIR")
    ] = None,
    pattern: Annotated[
        str | None,
        o.option(
            "What the parts of the names mean, as in '{date}_{subject}_FOV{field}.tif'.",
            metavar="TEXT",
        ),
    ] = None,
    mask: Annotated[
        str | None,
        o.option("The structure to measure, where several were outlined.", metavar="NAME"),
    ] = None,
    force: o.Force = False,
    registry: o.Registry = None,
) -> None:
    """Propose a manifest.csv and a study.toml for a folder of images and sheets."""
    from fusion.cli import display

    display.show_proposal(fusion.init(folder, out, pattern=pattern, mask=mask, force=force))


@o.spread
def check(
    source: o.Source,
    cohort: CohortOptions,
    features: FeatureOptions,
    comparison: Comparison,
    repeats: RobustnessOptions,
    out: Annotated[
        Path | None, o.option("The contact sheet. ./fusion-check.png by default.", metavar="FILE")
    ] = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    force: o.Force = False,
    registry: o.Registry = None,
) -> None:
    """Validate and describe a manifest or a study, without running it."""
    from fusion.cli import display
    from fusion.report.figures.contact_sheet import default_path

    study = study_from(source, cohort, features, comparison, needs_subjects=True)
    study = repeats.added_to(study, source)
    with display.progress() as progress:
        found = fusion.check(
            study,
            out or default_path(),
            force=force,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
        )
    display.show_check(found)
