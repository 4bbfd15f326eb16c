"""The command `export`."""

from pathlib import Path
from typing import Annotated

import typer

import fusion
from fusion.cli import options as o


def export(
    run: Annotated[Path, typer.Argument(help="A run folder.")],
    out: Annotated[Path, o.option("The file to write, such as model.json.", metavar="FILE")],
    model: Annotated[
        o.Names, o.option("A model to try, such as logistic or cox.", metavar="NAME")
    ] = None,
    jobs: o.Jobs = None,
    force: o.Force = False,
    registry: o.Registry = None,
) -> None:
    """Write a predictor that holds no training row or label, with its own score and equation."""
    from fusion.cli import display

    with display.progress() as progress:
        exported = fusion.export(
            run, out, models=o.entries(model), force=force, jobs=jobs, progress=progress
        )
    display.show_export(exported, out)
