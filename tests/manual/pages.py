"""The manual's pages, parsed as a Markdown renderer would."""

import re
import shlex
from pathlib import Path
from string import Template

from markdown_it import MarkdownIt

from docs.generate import NOTICE

ROOT = Path(__file__).parents[2]
INDEX = "docs/index.md"
PAGES = {
    file.relative_to(ROOT).as_posix(): MarkdownIt().enable("table").parse(file.read_text("utf-8"))
    for file in (ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md")))
}
GENERATED = {page for page in PAGES if (ROOT / page).read_text("utf-8").startswith(NOTICE)}
TUTORIALS = {page for page in PAGES if page.startswith("docs/tutorials/")}


def blocks(page):
    """The language and text of each block. An indented one has no language."""
    return [(t.info, t.content) for t in PAGES[page] if t.type in ("fence", "code_block")]


def spans(page, *kinds):
    return [span for token in PAGES[page] for span in token.children or () if span.type in kinds]


def anchors(page):
    """As GitHub names them."""
    tokens = PAGES[page]
    titles = [tokens[at + 1].content for at, t in enumerate(tokens) if t.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def command_lines(text):
    """Each command of a shell block, without comments and with its variables filled in."""
    variables = {}
    for line in text.replace("\\\n", " ").splitlines():
        words = shlex.split(Template(line).substitute(variables), comments=True)
        if len(words) == 1 and (assigned := re.fullmatch("([A-Z_]+)=(.*)", words[0])):
            variables[assigned[1]] = assigned[2]
        elif words:
            yield shlex.join(words)
