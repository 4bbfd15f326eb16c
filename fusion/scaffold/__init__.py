"""Writes a new plugin package from the templates beside this module."""

import ast
import re
from importlib.util import find_spec
from pathlib import Path
from string import Template

from fusion.errors import InputError
from fusion.registry import INTERFACE_VERSIONS, KINDS, catalogue, check_kind

TEMPLATES = Path(__file__).with_name("templates")
LONGEST_NAME = 40
_NAME = re.compile(r"[a-z][a-z0-9]*([_-][a-z0-9]+)*")


def write_package(kind: str, name: str, parent: Path) -> Path:
    """Write the new folder `parent/name`, and return the file that holds the entry."""
    check_kind(kind)
    module = f"fusion_{name}".replace("-", "_")
    _check_name(kind, name, module)
    folder, files = parent / name, _files(kind, name, module)
    try:
        folder.mkdir()
        for place, text in files.items():
            (folder / place).parent.mkdir(exist_ok=True)
            (folder / place).write_text(text, encoding="utf-8")
    except FileExistsError:
        raise InputError(f"{folder} exists already. Choose another name, or move it.") from None
    except OSError as error:
        raise InputError(
            f"{folder} cannot be written: {error.strerror}. Run this in another folder."
        ) from None
    return folder / module / "entry.py"


def _check_name(kind: str, name: str, module: str) -> None:
    if not _NAME.fullmatch(name) or len(name) > LONGEST_NAME or name in KINDS:
        raise InputError(
            f"'{name}' cannot name a plugin. Use up to {LONGEST_NAME} lower-case letters and "
            f"digits, starting with a letter, and _ or - between words: such as my_{kind}."
        )
    for listing in catalogue().listings:
        if (listing.kind, listing.name) == (kind, name):
            raise InputError(
                f"The {kind} '{name}' exists already ({listing.source}). Choose another name."
            )
    if find_spec(module):
        raise InputError(
            f"'{name}' would make the package {module}, which exists already. Choose another name."
        )


def _files(kind: str, name: str, module: str) -> dict[str, str]:
    """Each file's text, by its place in the new folder."""
    words = {
        "kind": kind,
        "name": name,
        "module": module,
        "package": module.replace("_", "-"),
        "Class": "".join(map(str.capitalize, re.split("[_-]", f"{name}_{kind}"))),
        "interface": str(INTERFACE_VERSIONS[-1]),
    }

    def filled(template: str | Path) -> str:
        return Template((TEMPLATES / template).read_text(encoding="utf-8")).substitute(words)

    entry = filled(f"{kind}/entry.py.in")
    (entry_class,) = (each for each in ast.parse(entry).body if isinstance(each, ast.ClassDef))
    words["summary"] = (ast.get_docstring(entry_class) or "").splitlines()[0].rstrip(".")
    examples = {file.name: filled(file) for file in (TEMPLATES / kind).glob("example.*")}
    words["examples"] = "".join(f'\nexamples = ["{file}"]' for file in examples)
    return {
        "pyproject.toml": filled("pyproject.toml.in"),
        "README.md": filled("README.md.in"),
        f"{module}/__init__.py": filled("__init__.py.in"),
        f"{module}/registry.toml": filled("registry.toml.in"),
        f"{module}/entry.py": entry,
        f"tests/test_{module}.py": filled(f"{kind}/test.py.in") + "\n\n" + filled("test.py.in"),
        **{f"{module}/{file}": text for file, text in examples.items()},
    }
