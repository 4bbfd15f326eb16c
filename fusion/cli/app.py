"""The list of commands."""

from typing import Annotated

import typer

import fusion
from fusion.cli import (
    cache,
    export,
    information,
    init_check,
    maps,
    plan,
    plugins,
    report,
    robustness,
    run,
    segment,
)
from fusion.cli import options as o

app = typer.Typer(
    help="Which channels, features and fusion separate your groups, and will that number hold?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    run.demo,
    init_check.init,
    init_check.check,
    run.compare,
    run.run,
    information.information,
    robustness.robustness,
    run.extract,
    maps.maps,
    run.predict,
    export.export,
    report.report,
    plan.plan,
):
    app.command()(command)
app.add_typer(segment.app, name="segment")
app.add_typer(cache.app, name="cache")
app.add_typer(plugins.app, name="plugins")


def _show_version(asked: bool) -> None:
    if asked:
        print(fusion.__version__)
        raise typer.Exit


@app.callback()
def _before(
    registry: o.Registry = None,
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    pass
