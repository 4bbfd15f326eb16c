"""The site holds every page, shows it as GitHub does, and needs no other host."""

import re
from collections import Counter
from html.parser import HTMLParser

import pytest

import fusion
from tests.manual.pages import PAGES, ROOT, anchors

ON_SITE = {page: page.removeprefix("docs/") for page in PAGES if page != "README.md"}
STRUCTURE = ("h1", "h2", "h3", "h4", "li", "tr", "td", "blockquote")


class Built(HTMLParser):
    """The tags of a page of the site, and those of its text alone."""

    def __init__(self, file):
        super().__init__()
        self.tags = []
        self.feed(file.read_text("utf-8"))
        start = [tag for tag, _ in self.tags].index("article")
        self.article = self.tags[start : self.tags.index(("/article", {}))]

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_endtag(self, tag):
        self.tags.append((f"/{tag}", {}))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Built strictly, so a broken link or a page that the navigation lacks is an error."""
    pytest.importorskip("material", reason="It needs the extra `site`.")
    from mkdocs.commands.build import build
    from mkdocs.config import load_config

    folder = tmp_path_factory.mktemp("site")
    config = load_config(str(ROOT / "mkdocs.yml"), site_dir=str(folder))
    config.plugins.on_startup(command="build", dirty=False)
    build(config)
    return {page: Built(folder / f"{path[:-3]}.html") for page, path in ON_SITE.items()}


@pytest.mark.slow
def test_the_site(site):
    """One test, so that only one of several workers builds the site."""
    menu = {a["href"] for _, a in site["docs/index.md"].tags if a.get("href") and is_menu(a)}
    assert {f"{path[:-3]}.html" for path in ON_SITE.values()} <= menu
    differences = {page: found for page in site if (found := unlike_github(page, site[page]))}
    assert not differences
    fetched = [
        address
        for built in site.values()
        for tag, attributes in built.tags
        if tag != "a" and "//" in (address := attributes.get("src") or attributes.get("href") or "")
    ]
    assert not fetched


def is_menu(attributes):
    return "md-nav__link" in attributes.get("class", "")


def unlike_github(page, built):
    """The anchors that the site lacks, and the kinds of block of which it has another number."""
    ours = Counter(tag for tag, _ in built.article)
    theirs = Counter(token.tag for token in PAGES[page] if token.nesting == 1)
    missing = anchors(page) - {attributes.get("id") for _, attributes in built.article}
    lists = [("ul", "ol")] if ours["ul"] + ours["ol"] != theirs["ul"] + theirs["ol"] else []
    return [*missing, *lists, *(tag for tag in STRUCTURE if ours[tag] != theirs[tag])]


def test_the_citation_names_this_version():
    citation = (ROOT / "CITATION.cff").read_text("utf-8")
    assert re.findall(r"^version: (.*)", citation, re.MULTILINE) == [fusion.__version__]
