"""For each entry and command, a function from a scale, 1 or 10, to its `Case`."""

from typer.main import get_command

from benchmarks.cases import commands, extractors, learners, readers
from fusion.cli.app import app
from fusion.registry import BUILT_IN, catalogue

CASES = {
    "command": commands.CASES,
    "extractor": extractors.CASES,
    "strategy": learners.STRATEGY_CASES,
    "model": learners.MODEL_CASES,
    "reader": readers.CASES,
}


def entries():
    """The kind and name of all that is timed. One that has no case is an error."""
    found = [("command", name) for name in _commands(get_command(app))]
    found += [
        (each.kind, each.name)
        for each in catalogue().listings
        if each.source == BUILT_IN and each.kind in CASES
    ]
    if missing := [f"the {kind} {name}" for kind, name in found if name not in CASES[kind]]:
        raise LookupError(f"Add a case to benchmarks/cases for {', '.join(missing)}.")
    return found


def _commands(group):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from (f"{name} {inner}" for inner in _commands(command))
        else:
            yield name
