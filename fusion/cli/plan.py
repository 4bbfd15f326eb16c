"""The command `plan`."""

from pathlib import Path
from typing import Annotated

import typer

import fusion
from fusion.cli import options as o


def plan(
    run: Annotated[Path, typer.Argument(help="The run folder of a pilot.")],
    power: Annotated[
        float, typer.Option(help="The wanted chance of settling a question.", metavar="SHARE")
    ] = 0.8,
    out: Annotated[
        Path | None, o.option("A folder for the figure and the tables.", metavar="DIR")
    ] = None,
    jobs: o.Jobs = None,
    force: o.Force = False,
    registry: o.Registry = None,
) -> None:
    """Say how many subjects would settle a pilot's open questions. It needs no images."""
    from fusion.cli import display

    with display.progress() as progress:
        found = fusion.plan(run, power=power, out=out, force=force, jobs=jobs, progress=progress)
    display.show_plan(found, out)
