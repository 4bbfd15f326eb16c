"""The manual's links lead somewhere, what it names exists, and its reference is up to date."""

import re
import subprocess
import tomllib
from itertools import pairwise
from posixpath import dirname, join, normpath

import pytest
import typer

import fusion
from docs import generate
from fusion.cli.app import app
from tests.manual.pages import GENERATED, INDEX, PAGES, ROOT, anchors, blocks, spans
from tests.manual.reductions import ELSEWHERE, SUBSTITUTIONS


def links(page):
    """The file and the anchor of each link and picture within the project."""
    for span in spans(page, "link_open", "image"):
        file, _, anchor = (span.attrs.get("href") or span.attrs["src"]).partition("#")
        if "://" not in file:
            yield normpath(join(dirname(page), file)) if file else page, anchor


def code(pattern):
    """Its matches in all inline code and blocks."""
    texts = [span.content for page in PAGES for span in spans(page, "code_inline")]
    texts += [text for page in PAGES for _, text in blocks(page)]
    found = {match for text in texts for match in re.findall(pattern, text, re.MULTILINE)}
    assert found
    return found


def test_the_reference_is_up_to_date():
    stored = {ROOT / page: (ROOT / page).read_text("utf-8") for page in GENERATED}
    pages = generate.pages()
    stale = [file.name for file in stored | pages if stored.get(file) != pages.get(file)]
    if f"typer=={typer.__version__}\n" not in (ROOT / "constraints.txt").read_text("utf-8"):
        stale = [name for name in stale if name != "commands.md"]  # Its text is Typer's help.
    assert not stale, "Run `make docs`."


@pytest.mark.parametrize("page", PAGES)
def test_links_and_anchors_exist(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links(page)
        if not (ROOT / file).exists() or (anchor and anchor not in anchors(file))
    ]
    assert not broken


@pytest.mark.parametrize("page", PAGES)
def test_no_table_cell_holds_a_paragraph(page):
    cells = [text.content for cell, text in pairwise(PAGES[page]) if cell.type == "td_open"]
    assert not [cell for cell in cells if len(cell.split()) > generate.LONGEST_CELL]


def test_the_index_lists_every_page():
    assert set(PAGES) - {file for file, _ in links(INDEX)} == {"README.md", INDEX}


def test_commands_and_options_in_the_text_exist():
    commands = dict(generate.leaves("fusion", typer.main.get_command(app)))
    for words in code(r"^fusion [a-z]+(?: [a-z]+)?"):
        assert any(f"{words} ".startswith(f"{c} ") or c.startswith(f"{words} ") for c in commands)
    options = {name for each in commands.values() for given in each.params for name in given.opts}
    of_dask = {"--nthreads"}
    assert code(r"\A--[a-z-]+") - of_dask <= options


def test_python_names_in_the_text_exist():
    assert code(r"\Afusion\.(?!plot_NAME|testing)(\w+)") <= set(fusion.__all__)


def test_make_targets_exist():
    targets = code(r"^make (\w+)")
    done = subprocess.run(["make", "--dry-run", *targets], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_extras_exist():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert code(r"'\.\[(\w+)\]'") <= set(project["optional-dependencies"])


def test_reductions_name_pages_and_tests_that_exist():
    assert all(blocks(page) for page in ELSEWHERE | SUBSTITUTIONS)
    for page, listed in ELSEWHERE.items():
        for start, _, test in listed:
            if test is None:  # Only what is not code goes without.
                assert any(kind == "text" and text.startswith(start) for kind, text in blocks(page))
            else:
                file, name = test.split("::")
                assert f"def {name}(" in (ROOT / "tests" / file).read_text("utf-8")
