"""The command `report`."""

from pathlib import Path
from typing import Annotated

import typer

import fusion


def report(run: Annotated[Path, typer.Argument(help="A run folder.")]) -> None:
    """Draw a run's report and figures again. It fits nothing and needs no images."""
    print(f"Report: {fusion.redraw(run)}")
