"""The report in headless Chromium."""

import os
import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import sync_playwright

VIEWS = ["<script>alert(1)</script>", "<img src=x onerror=alert(2)>", "pet"]
TITLE = "</title><script>alert(3)</script>"


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture(scope="module")
def result(compare):
    result = compare(views=VIEWS, classes=["<b>no</b>", "yes\x01"], models=["ridge", "knn"])
    scores = result.scores.copy()
    scores.loc[3, "value"] = float("nan")
    return replace(result, summary=result.summary | {"title": TITLE}, scores=scores)


@pytest.fixture(scope="module")
def file(result, tmp_path_factory):
    """Away from the rest of its run."""
    folder = tmp_path_factory.mktemp("browser")
    result.save(folder / "run")
    return (folder / "run/report.html").rename(folder / "report.html")


@pytest.fixture
def page(browser, file):
    """Whatever a test does, nothing may be logged, thrown, shown in a dialog or requested."""
    page, events, requests = browser.new_page(), [], []
    for event in ("console", "pageerror"):
        page.on(event, lambda each: events.append(str(each)))
    page.on("dialog", lambda each: (events.append(each.message), each.dismiss()))
    page.on("request", lambda each: requests.append(each.url))
    page.goto(file.as_uri())
    yield page
    page.close()
    assert events == []
    assert [url for url in requests if not url.startswith("data:")] == [file.as_uri()]


def test_names_stay_text_and_every_figure_loads(page):
    assert page.title() == page.inner_text("h1") == TITLE
    assert set(VIEWS) < set(page.locator("#candidates td").all_inner_texts())
    assert page.locator("script").count() == 1
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) == 5
    assert all(widths)


def test_headings_sort_the_candidates(page, result):
    def ranks(heading):
        page.locator("#candidates").get_by_role("button", name=heading).click()
        return [int(n) - 1 for n in page.locator("#candidates .count").all_inner_texts()]

    values, sizes = result.scores["value"], result.scores["views"].str.count(r"\+")
    for ascending in (True, False):
        expected = values.sort_values(ascending=ascending)
        assert values[ranks("AUC")].fillna(-1).tolist() == expected.fillna(-1).tolist()
    assert sizes[ranks("Size")].is_monotonic_increasing
    assert result.scores["model"][ranks("Method")].is_monotonic_increasing
    assert ranks("#") == list(range(14))


def test_a_narrow_screen_does_not_scroll_sideways(page):
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_in_a_notebook_names_stay_text(page, result):
    page.set_content(result._repr_html_())
    assert page.inner_text("h4") == TITLE
    assert VIEWS[0] in page.text_content("details")
    assert page.locator("script, img").count() == 0


def test_a_wide_figure_keeps_its_text_readable_on_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    scales = page.evaluate("[...document.images].map(image => image.width / image.naturalWidth)")
    assert min(scales) * 10 * 96 / 72 > 8, "Ten-point text is under 8 pixels."
    assert page.evaluate("[...document.querySelectorAll('.far')].every(e => e.scrollWidth > 360)")


def test_six_answers_fit_the_first_screen(browser, compare, tmp_path):
    sites = ["north", "south"] * 6 + ["north"] * 3 + ["south"] * 21
    views = ["clinical", "second_harmonic", "autofluorescence"]
    compare(views, count=36, reference="clinical", sites=sites, permutations=39).save(
        tmp_path / "r"
    )
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.goto((tmp_path / "r/report.html").as_uri())
    assert page.locator(".headlines > div").count() == 6
    box = page.locator(".headlines").bounding_box()
    assert box["y"] + box["height"] <= 800
    page.close()
