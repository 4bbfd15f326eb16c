"""`fusion plugins`."""

import json
import sys
from collections import Counter
from inspect import cleandoc
from pathlib import Path
from textwrap import indent
from typing import Annotated

import typer

from fusion.cli import options
from fusion.errors import refuse

app = typer.Typer(
    help="See the entries that a study can use, and write your own.", no_args_is_help=True
)


@app.command("list")
def list_entries(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    registry: options.Registry = None,
) -> None:
    """List every entry."""
    from fusion.registry import BUILT_IN, KINDS, catalogue

    found = catalogue()
    listings = sorted(found.listings, key=lambda listing: KINDS.index(listing.kind))
    if as_json:
        fields = ("kind", "name", "summary", "source", "available")
        print(json.dumps([{f: getattr(each, f) for f in fields} for each in listings], indent=2))
    else:
        width = max(len(each.name) for each in listings)
        for kind in KINDS:
            print(kind)
            for each in (each for each in listings if each.kind == kind):
                source = "" if each.source == BUILT_IN else f" [{each.source}]"
                needs = (
                    "" if each.available else f" [needs {each.extra or ', '.join(each.missing)}]"
                )
                print(f"  {each.name:{width}}  {each.summary}{source}{needs}")
    for problem in found.broken:
        print(problem, file=sys.stderr)
    for (kind, name), count in Counter((each.kind, each.name) for each in listings).items():
        if count > 1:
            found.find(kind, name)  # Raises the error that names both.


@app.command()
def show(
    words: Annotated[list[str], typer.Argument(metavar="[KIND] NAME", help="The entry.")],
    registry: options.Registry = None,
) -> None:
    """Describe an entry and its settings."""
    from fusion.registry import catalogue, load

    *kinds, name = words
    for listing in catalogue().named(name, " ".join(kinds)):
        print(f"{listing.kind} {name} ({listing.source}): {listing.summary}\n")
        entry = load(listing)
        if entry.__doc__:
            print(cleandoc(entry.__doc__), end="\n\n")
        if listing.kind == "analysis":
            when = {"named": "", "explain": " or --explain"}.get(listing.runs)
            print("It is part of every run." if when is None else f"Use --analysis {name}{when}.")
        print("Settings:" if entry.model_fields else "It has no settings.")
        for setting, field in entry.model_fields.items():
            value = field.get_default(call_default_factory=True)
            default = "(required)" if field.is_required() else f"= {json.dumps(value, default=str)}"
            print(f"  {setting} {'(unset)' if value is None else default}")
            if field.description:
                print(indent(field.description, "      "))


@app.command()
def new(
    kind: Annotated[str, typer.Argument(help="Such as extractor, model or reader.")],
    name: Annotated[str, typer.Argument(help="Of the entry, and of the folder to write.")],
    registry: options.Registry = None,
) -> None:
    """Write an installable package with a working entry and its test."""
    from fusion.scaffold import write_package

    entry = write_package(kind, name, Path())
    print(f"Wrote the folder {name}. The {kind} is in {entry}. Next:")
    print(f"  pip install --editable ./{name}\n  fusion plugins check {kind} {name}")


@app.command()
def check(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[KIND] [NAME]...",
            help="Entries, as NAME or NAME:key=value, or packages. By default, all not built in.",
            show_default=False,
        ),
    ] = None,
    example: Annotated[
        list[Path] | None, options.option("A file to check readers and steps on.", metavar="FILE")
    ] = None,
    registry: options.Registry = None,
) -> None:
    """Run the contract checks. Exit with 1 if one fails, or else 2 if one cannot be run."""
    from fusion.registry import KINDS, catalogue
    from fusion.testing.verdicts import choose, judge

    names, files = list(words or ()), example or []
    refuse([f"There is no example {file}. Check the path." for file in files if not file.is_file()])
    kind = names.pop(0) if names and names[0] in KINDS else ""
    chosen = choose(kind, options.entries(names))
    outcomes = []
    for problem in [] if names else catalogue().broken:
        outcomes.append("FAILED")
        print(f"{'FAILED':9}  {problem}")
    for listing in chosen:
        outcome, reason = judge(listing, files)
        reason = " ".join(reason.split())
        outcomes.append(outcome)
        print(f"{outcome:9}  {listing.kind} {listing.name}{reason and ': '}{reason}", flush=True)
    raise typer.Exit(1 if "FAILED" in outcomes else 2 if "UNCHECKED" in outcomes else 0)
