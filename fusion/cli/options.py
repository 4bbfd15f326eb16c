"""Defines the options that most commands take, and helps to declare and parse others."""

import re
import tomllib
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

import fusion
from fusion.errors import InputError


def option(help: str, panel: str | None = None, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(
        *names, help=help, rich_help_panel=panel, metavar=metavar, show_default=False
    )


def _add_registries(paths: list[Path] | None) -> None:
    for path in paths or ():
        fusion.add_registry(path)


Registry = Annotated[
    list[Path] | None,
    typer.Option(
        help="A registry.toml with more entries.", metavar="PATH", callback=_add_registries
    ),
]
Out = Annotated[Path, option("The run folder to write.", metavar="DIR")]
Force = Annotated[bool, option("Replace what is already there.", None, "--force")]
Jobs = Annotated[int | None, option("Cores to use. All by default.", metavar="N")]
Scheduler = Annotated[
    str | None, option("Run the tasks on this Dask scheduler's workers.", metavar="ADDRESS")
]
NoCache = Annotated[bool, option("Extract again, and keep nothing.", None, "--no-cache")]

Source = Annotated[Path, typer.Argument(help="A manifest, or a study.toml.")]
Names = list[str] | None


def spread(command: Callable[..., None]) -> Callable[..., None]:
    """Offer the fields of each dataclass that `command` takes as options of their own."""
    parameters = signature(command, eval_str=True).parameters
    groups = {
        name: each.annotation
        for name, each in parameters.items()
        if isinstance(each.annotation, type) and is_dataclass(each.annotation)
    }
    flat = [
        each.replace(kind=each.KEYWORD_ONLY)
        for name, whole in parameters.items()
        for each in (signature(groups[name]).parameters.values() if name in groups else [whole])
    ]

    @wraps(command)
    def gathered(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{each.name: given.pop(each.name) for each in fields(group)})
        command(**given)

    gathered.__dict__["__signature__"] = Signature(flat)
    gathered.__annotations__ = {each.name: each.annotation for each in flat}
    return gathered


def pairs(texts: list[str] | None, flag: str, form: str) -> list[tuple[str, str]]:
    found = [text.partition("=") for text in texts or ()]
    for name, equals, value in found:
        if not (name and value):
            raise InputError(f"{flag} {name}{equals}{value}: write it as {form}.")
    return [(name.strip(), value.strip()) for name, _, value in found]


def grouped(texts: list[str] | None, flag: str, form: str) -> dict[str, list[str]]:
    """Parse NAME=VALUE options as `pairs` does, and gather the values of each name."""
    found: dict[str, list[str]] = {}
    for name, value in pairs(texts, flag, form):
        found.setdefault(name, []).append(value)
    return found


def named(texts: list[str] | None, flag: str, form: str) -> dict[str, str]:
    """Parse NAME=VALUE options as `pairs` does, but refuse a name with two different values."""
    found: dict[str, str] = {}
    for name, value in pairs(texts, flag, form):
        if found.setdefault(name, value) != value:
            raise InputError(
                f"{flag} gives '{name}' both {found[name]} and {value}. Keep one, or rename one."
            )
    return found


_WORD = re.compile(r"=(?!(?:true|false|inf)\b)((?:[^\W\d]|[./])[^,=\[\]{}]*)")
_LISTED_WORD = re.compile(r"(?<=[\[,]) *(?!(?:true|false|inf|nan)\b)([^\W\d][^,=\[\]{}]*)(?=[,\]])")


def entries(texts: list[str] | None) -> list[dict[str, Any]]:
    """Parse each `name` or `name:key=value,key=value`, with values as in TOML, into a study's
    entry.
    """
    found = []
    for text in texts or ():
        name, _, settings = text.partition(":")
        if not {'"', "'"} & set(settings):  # A shell strips quotes, so plain words need none.
            settings = _WORD.sub(r"='\1'", _LISTED_WORD.sub(r"'\1'", settings))
        try:
            found.append({"use": name, **tomllib.loads(f"x = {{{settings}}}")["x"]})
        except tomllib.TOMLDecodeError:
            raise InputError(
                f"The settings in '{text}' cannot be read. Write them as in TOML, such as "
                "'glcm:levels=16,distance=[1,2]' or stacking:second=tree."
            ) from None
    return found
