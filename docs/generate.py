"""Writes docs/reference/ from the registry, the settings models, the API and the commands.

Run it with `make docs`.
"""

import ast
import inspect
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import is_dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo

import fusion
from fusion import registry, study
from fusion.cli.app import app
from fusion.cli.robustness import RobustnessOptions
from fusion.cli.study_options import CohortOptions, Comparison
from fusion.interfaces import optional
from fusion.interfaces.imaging import band_options
from fusion.study.robustness import Robustness
from fusion_plugins.extractors.ibsi import ibsi_names

FOLDER = Path(__file__).with_name("reference")
NOTICE = "<!-- `make docs` writes this page from the source. Edit the source instead. -->"
LONGEST_CELL = 25
"""The most words in a table's cell. Longer text is easier to read in a list."""
REQUIRED = "Required"
Lines = Iterator[str]


def prose(text: str | None) -> str:
    """Put text on one line, and escape what Markdown would take for markup outside code."""
    parts = " ".join((text or "").split()).split("`")
    parts[::2] = [re.sub(r"[<*]", r"\\\g<0>", part) for part in parts[::2]]
    return "`".join(parts)


def paragraphs(text: str | None) -> str:
    parts = inspect.cleandoc(text or "").split("\n\n")
    return "\n\n".join(f"```pycon\n{p}\n```" if p.startswith(">>>") else prose(p) for p in parts)


def sections(text: str | None) -> dict[str, str]:
    """Split a numpydoc docstring at its headings. The opening text is under the heading ""."""
    opening, *rest = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(text or ""), flags=re.M)
    return {"": opening, **dict(zip(rest[::2], rest[1::2], strict=True))}


def items(section: str) -> Iterator[tuple[str, str, str]]:
    """Yield the name, type and description of each item in a section such as Parameters."""
    for heading, description in re.findall(r"^(\S.*)((?:\n+ .*)*)", section, flags=re.M):
        name, _, kind = heading.partition(" : ")
        yield name, kind, description


def docstring(text: str | None) -> Lines:
    """Render a numpydoc docstring as Markdown."""
    for heading, body in sections(text).items():
        if heading in ("Parameters", "Other Parameters", "Attributes"):
            yield f"**{heading.capitalize()}**"
            yield "\n".join(
                bullet(code(n.split(", ")), prose(d), prose(k)) for n, k, d in items(body)
            )
        elif heading in ("Returns", "Yields", "Raises"):
            for name, kind, description in items(body):
                yield f"**{heading}** {code([kind or name])}. {prose(description)}".strip()
        elif heading == "Examples":
            yield paragraphs(body)
        else:
            yield (heading and f"**{heading}.** ") + paragraphs(body)


def bullet(name: str, meaning: str, aside: str = "") -> str:
    return f"- {name}" + (aside and f" ({aside})") + (meaning and f": {meaning}")


def member(label: str, text: str) -> str:
    """Render a member's numpydoc docstring as an item of a list, without its examples."""
    parts = sections(text)
    lines = [bullet(label, prose(parts[""]))]
    for name, _, description in items(parts.get("Parameters", "")):
        lines.append(bullet(code(name.split(", ")), prose(description)))
    for name, kind, description in items(parts.get("Returns", "")):
        lines.append(f"- Returns {code([kind or name])}. {prose(description)}".strip())
    return "\n    ".join(lines)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(c.replace("|", r"\|") for c in row) + " |" for row in cells)


def table_or_list(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Lay out named rows as a table, or as a list if a cell would be too long."""
    if all(len(cell.split()) <= LONGEST_CELL for row in rows for cell in row):
        return table(header, rows)
    bullets = []
    for name, *cells in rows:
        facts = dict(zip(header[1:], cells, strict=True))
        meaning = facts.pop("Meaning")
        asides = (
            fact.lower() if fact == REQUIRED else f"{title.split()[0].lower()} {fact}"
            for title, fact in facts.items()
            if fact
        )
        bullets.append(bullet(name, meaning, ", ".join(asides)))
    return "\n".join(bullets)


def code(words: Iterable[object]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def written(value: Any) -> str:
    """Spell a value as it is written in TOML."""
    if isinstance(value, float):
        return f"{value:g}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(written, value))}]"
    return json.dumps(value, ensure_ascii=False)


def choices(annotation: Any) -> list[Any]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for inner in get_args(annotation) for choice in choices(inner)]


def setting(name: str, field: FieldInfo) -> list[str]:
    value = field.get_default(call_default_factory=True)
    unset = value in (None, "", (), [], {}) or isinstance(value, BaseModel)
    default = REQUIRED if field.is_required() else "" if unset else code([written(value)])
    # Sorted, because `typing` caches unions, so their order depends on what was imported first.
    options = code(sorted(map(written, choices(field.annotation))))
    meaning = prose(field.description) + (options and f" Choices: {options}.")
    return [code([name]), default, meaning]


def entry_section(listing: registry.Listing, told: dict[str, str]) -> Lines:
    """Describe an entry. `told` maps each row of settings to the first entry that had it."""
    entry = registry.load(listing)
    yield f"### {listing.kind} `{listing.name}`"
    yield prose(listing.summary) + "." + (listing.extra and f" Needs the extra `{listing.extra}`.")
    yield from docstring(entry.__doc__)
    facts = {
        "Suffixes": code(getattr(entry, "suffixes", ())),
        "Tasks": ", ".join(entry.tasks) if listing.kind in ("model", "selector") else "",
        "Grid for `tune`": " by ".join(
            f"`{key}` {written(values)}" for key, values in getattr(entry, "grid", {}).items()
        ),
    }
    yield " ".join(f"{name}: {fact}." for name, fact in facts.items() if fact)
    rows = [setting(name, field) for name, field in entry.model_fields.items()]
    owners = [told.setdefault(str(row), listing.name) for row in rows]
    like = max(owners, key=owners.count, default=listing.name)
    if like != listing.name and owners.count(like) > 3:
        shared = [row[0] for row, owner in zip(rows, owners, strict=True) if owner == like]
        rows = [row for row in rows if row[0] not in shared]
        yield f"As for [`{like}`](#{listing.kind}-{like}): {', '.join(shared)}."
    if rows:
        yield from ("**Settings**", table_or_list(["Setting", "Default", "Meaning"], rows))


def entries() -> Lines:
    yield "# Entries"
    yield (
        "Every built-in entry, with its settings. [The study file](../how-to/study-file.md) "
        "shows how to name one. "
        "`fusion plugins list` and `fusion plugins show NAME` also cover your own plugins."
    )
    built_in = [each for each in registry.catalogue().listings if each.source == registry.BUILT_IN]
    kinds = {kind: [each for each in built_in if each.kind == kind] for kind in registry.KINDS}
    links = {
        f"[{kind}](#{kind})": ", ".join(f"[`{e.name}`](#{kind}-{e.name})" for e in listings)
        for kind, listings in kinds.items()
    }
    yield "\n".join(bullet(f"**{kind}**", names) for kind, names in links.items())
    for kind, listings in kinds.items():
        yield f"## {kind}"
        told: dict[str, str] = {}
        for listing in listings:
            yield from entry_section(listing, told)


def study_keys() -> Lines:
    yield "# Keys of the study file"
    yield (
        "[The study file](../how-to/study-file.md) has examples. "
        "The keys of `[compare]` and `[information]` "
        "are also keywords of `fusion.compare` and `fusion.information`."
    )
    yield "## Top level"
    fields = study.Study.model_fields
    yield table_or_list(["Key", "Default", "Meaning"], [setting(*each) for each in fields.items()])
    commands = typer.main.get_command(app).commands
    for model, command, offered in (
        (study.Cohort, "compare", CohortOptions.__annotations__),
        (study.Compare, "compare", Comparison.__annotations__),
        (study.Information, "information", ("metric", *study.Information.model_fields)),
        (Robustness, "robustness", RobustnessOptions.__annotations__),
    ):
        flags = {p.name: code(p.opts) for p in commands[command].params if p.name in offered}
        rows = [
            [*setting(key, field), flags.get(key) or flags.get(key.removesuffix("s"), "")]
            for key, field in model.model_fields.items()
        ]
        yield f"## `[{model.__name__.lower()}]`"
        yield table_or_list(["Key", "Default", "Meaning", f"Option of `fusion {command}`"], rows)


def call(name: str, function: Any) -> str:
    """Return a signature without its annotations, which the docstring gives in words."""
    given = inspect.signature(function).parameters.values()
    bare = [
        each.replace(annotation=each.empty) for each in given if each.name not in ("self", "cls")
    ]
    return code([f"{name}{inspect.Signature(bare)}"])


def members(kind: type) -> Lines:
    """Yield a list item for each class variable, and each field or method that has a docstring."""
    body = ast.parse(inspect.getsource(kind)).body[0].body
    for node, following in pairwise([*body, None]):
        if isinstance(node, ast.AnnAssign) and kind is not study.Study:
            name, label = node.target.id, code([node.target.id])
            text = following.value.value if isinstance(following, ast.Expr) else ""
            if "ClassVar" in ast.unparse(node.annotation) and hasattr(kind, name):
                text += f" By default `{getattr(kind, name)!r}`."
        elif isinstance(node, ast.FunctionDef):
            name, text, value = node.name, ast.get_docstring(node), getattr(kind, node.name, None)
            label = call(name, value) if callable(value) else code([name])
        else:
            continue
        if text and not name.startswith("_"):
            yield member(label, text)


def api() -> Lines:
    yield "# The public API"
    yield (
        "Every top-level name of `fusion`. [From Python](../how-to/python.md) "
        "shows them in use. The "
        "examples assume that `fusion`, `Path`, NumPy as `np` and pandas as `pd` are imported."
    )
    public = {name: getattr(fusion, name) for name in fusion.__all__}
    functions = {name: each for name, each in public.items() if inspect.isfunction(each)}
    classes = {
        n: each for n, each in public.items() if inspect.isclass(each) and not get_origin(each)
    }
    yield "## Functions"
    for name, function in functions.items():
        yield from (f"### `{name}`", call(f"fusion.{name}", function))
        yield from docstring(function.__doc__)
    yield "## Classes"
    for name, kind in classes.items():
        yield f"### `{name}`"
        if is_dataclass(kind) or hasattr(kind, "get_params"):
            yield call(f"fusion.{name}", kind).replace("<factory>", "...")
        yield from docstring(kind.__doc__)
        if kind is study.Study:
            yield "Its fields are the [keys of the study file](study.md)."
        # Members that come from a base without a section of its own are listed here.
        hidden = [
            b
            for b in kind.__mro__
            if b.__module__.startswith("fusion.") and b not in classes.values()
        ]
        bases = [kind] if "Attributes" in sections(kind.__doc__) else [kind, *hidden]
        if listed := [item for base in bases for item in members(base)]:
            yield from ("**Members**", "\n".join(listed))
    yield "## Optional methods"
    yield "An entry opts in to one of these by defining the method. There is nothing to subclass."
    protocols = [
        each
        for module in (optional, band_options)
        for each in vars(module).values()
        if inspect.isclass(each) and each.__module__ == module.__name__
    ]
    for each in protocols:
        yield from (prose(each.__doc__), "\n".join(members(each)))
    yield "## Other names"
    yield f"For plugins: {code(n for n in public if n not in functions | classes)}."


def parameter(given: Any) -> list[str]:
    is_option = given.param_type_name == "option"
    value = "" if getattr(given, "is_flag", False) else given.metavar or given.name.upper()
    name = f"{given.opts[0]} {value}".strip() if is_option else value
    notes = [
        given.help or "",
        "Repeatable." if given.multiple else "",
        "Required." if given.required and is_option else "",
        f"By default `{given.default}`." if given.default and "default" not in given.help else "",
    ]
    return [code([name]), prose(" ".join(notes))]


def leaves(name: str, command: Any) -> Iterator[tuple[str, Any]]:
    if not hasattr(command, "commands"):
        yield name, command
    for word, inner in getattr(command, "commands", {}).items():
        yield from leaves(f"{name} {word}", inner)


def commands() -> Lines:
    yield "# Commands"
    yield (
        "`fusion COMMAND --help` prints the same. The exit status is 0 when done, 2 for bad input, "
        "130 after Ctrl-C and 1 for anything else."
    )
    found = dict(leaves("fusion", typer.main.get_command(app)))
    anchors = {name: f"[`{name}`](#{name.replace(' ', '-')})" for name in found}
    summaries = [[anchors[n], prose(each.help.split("\n\n")[0])] for n, each in found.items()]
    yield table(["Command", "Does"], summaries)
    # Several commands share the options that describe a study, so those are listed only once.
    groups: dict[str, list[list[str]]] = {}
    for each in found["fusion compare"].params:
        if each.rich_help_panel:
            groups.setdefault(each.rich_help_panel, []).append(parameter(each))
    for name, command in found.items():
        rows = [parameter(each) for each in command.params]
        yield from (f"## `{name}`", paragraphs(command.help))
        taken = [group for group, shared in groups.items() if all(row in rows for row in shared)]
        rows = [row for row in rows if not any(row in groups[group] for group in taken)]
        if taken:
            links = (f"[{group}](#{group.lower()}-options)" for group in taken)
            yield f"It takes these groups of options: {', '.join(links)}."
        if rows:
            yield table_or_list(["Argument", "Meaning"], rows)
    for group, rows in groups.items():
        yield from (f"## {group} options", table_or_list(["Option", "Meaning"], rows))


def ibsi_features() -> Lines:
    yield "# IBSI's names and codes"
    yield (
        "The columns of `radiomics` and `shape` that [IBSI](ibsi.md) defines. The names and "
        "codes are those of its manual (Zwanenburg et al., arXiv:1612.07003, CC BY 4.0)."
    )
    rows = (f"| `{row.Index}` | {row.name} | {row.code} |" for row in ibsi_names().itertuples())
    yield "\n".join(["| Column | IBSI's name | Code |", "|---|---|---|", *rows])


def pages() -> dict[Path, str]:
    parts = {"entries": entries(), "study": study_keys(), "api": api(), "commands": commands()}
    parts["ibsi-features"] = ibsi_features()
    return {
        FOLDER / f"{name}.md": "\n\n".join(filter(None, [NOTICE, *lines])) + "\n"
        for name, lines in parts.items()
    }


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for file, text in pages().items():
        file.write_text(text, encoding="utf-8")
