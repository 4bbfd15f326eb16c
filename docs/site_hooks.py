"""Hooks for MkDocs, which let the site be built from pages that are written for GitHub."""

import re
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

DOCS = Path(__file__).parent
ROOT_PAGES = ("CHANGELOG.md", "CONTRIBUTING.md")
"""These lie beside docs/ in the repository, and beside the home page on the site."""


def on_config(config: MkDocsConfig) -> None:
    """Make the navigation from the home page's headings and the links listed under them."""
    config.nav = [{"Home": "index.md"}]
    menus: dict[int, list[Any]] = {1: config.nav}
    level = 1
    for line in (DOCS / "index.md").read_text("utf-8").splitlines():
        if heading := re.fullmatch(r"(##+) (.+)", line):
            level = len(heading[1])
            menus[level] = []
            menus[level - 1].append({heading[2]: menus[level]})
        elif link := re.match(r"- \[(.+?)\]\((.+?)\)", line):
            menus[level].append({link[1]: link[2].removeprefix("../")})


def on_files(files: Files, config: MkDocsConfig) -> None:
    """Add the pages at the root of the repository."""
    for name in ROOT_PAGES:
        files.append(File.generated(config, name, abs_src_path=str(DOCS.parent / name)))


def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    """Mend the links to and from those pages."""
    if page.file.src_uri in ROOT_PAGES:
        return markdown.replace("](docs/", "](")
    for name in ROOT_PAGES:
        markdown = markdown.replace(f"../{name}", name)
    return markdown


def on_page_content(html: str, **_: Any) -> str:
    """Drop the backslash that GitHub needs before a bar in a table's code, and MkDocs keeps."""
    return re.sub(r"<td>.*</td>", lambda cell: cell[0].replace(r"\|", "|"), html)
