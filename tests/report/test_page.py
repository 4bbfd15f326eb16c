import copy
import re
from base64 import b64decode
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

import fusion
from fusion.report import wording
from fusion.report.opening.story import story_of
from fusion.report.sections import candidates

ALWAYS = {"head", "first", "leaders", "technical", "candidates", "methods", "checklists"}


def svg_texts(svg):
    return [each.text for each in ElementTree.fromstring(svg).iterfind(".//{*}text")]


@pytest.fixture(scope="module")
def full(compare):
    def spoil(arrays, labels):
        arrays["pet"][:30][labels[:30] == "yes"] = np.nan
        labels[-1] = None

    sites = np.repeat(["north", "south"], 24)
    return compare(rows=2, edit=spoil, sites=sites, costs={"ct": 1, "pet": 5}, permutations=19)


def test_the_first_screen_has_the_answers_and_cautions(full, report):
    page = report(full)
    summary, first = full.summary, page.sections["first"]
    value, low, high = (summary["estimate"][key] for key in ("value", "low", "high"))
    assert f"AUC {value:.2f} (95% interval {low:.2f} to {high:.2f})" in first
    for each in story_of(full).answers:
        assert f"{each.question} {each.verdict}" in first
    groups = "within groups of like site, missing view pet"
    assert f"p = {summary['p_value']:.2g} (19 permutations {groups})" in page.sections["technical"]
    assert "Cohort 24 subjects" in first
    assert " ".join(["Keep in mind", *wording.cautions(summary)]) in page.sections["cautions"]
    assert "3-fold cross-validation by subject, repeated 2 times" in page.sections["methods"]


def test_the_checks_show_the_summary_s_numbers(full, report):
    summary, sections = full.summary, report(full).sections
    honest, inflated = summary["estimate"]["value"], summary["split_by_patch"]
    assert f"Honest AUC {honest:.2f}" in sections["leakage"]
    assert f"Inflated: do not quote AUC {inflated:.2f} Split by sample" in sections["leakage"]
    assert f"north 6 6 {summary['sites']['table'][0]['value']:.2f}" in sections["sites"]
    assert "pet 0 of 12 7 of 12 Yes" in sections["missing"]
    assert "The whole sample it has no label" in sections["exclusions"]
    assert "Cost 1: ct" in sections["budgets"]
    assert "Exact Shapley values" in sections["shapley"]
    assert "Model: ridge and concatenation" in sections["shapley"]


def test_scores_that_picking_inflates_say_so(full, report):
    sections = report(full).sections
    for name in ("leaders", "by-size", "budgets", "candidates"):
        assert "For exploring" in sections[name]
    assert "For exploring" not in sections["estimate"]


def test_the_page_holds_its_figures_and_refers_to_nothing(full, report):
    page = report(full)
    links = [attrs[name] for _, attrs in page.tags for name in ("src", "href") if name in attrs]
    assert all(link.startswith(("data:", "#")) for link in links)
    assert not re.search(r"url\(|@import", page.sections["head"])
    embedded = [b64decode(attrs["src"].split(",")[1]) for tag, attrs in page.tags if tag == "img"]
    shown = ("combinations", "by_size", "roc", "calibration", "decision")
    assert embedded == [page.figures[name] for name in shown]


def test_a_loaded_run_gives_the_same_bytes_under_other_matplotlib_settings(full, tmp_path):
    full.save(tmp_path / "a")
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        fusion.load(tmp_path / "a").save(tmp_path / "b")
        assert matplotlib.rcParams["axes.facecolor"] == "black"
    for name in ("report.html", "figures/roc.svg"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()


@pytest.mark.filterwarnings("error")
def test_names_stay_text(compare, report):
    names = ["<script>alert(1)</script>", r"$\x$", "_low", "中文"]
    result = compare(views=names[:2], classes=[*names, "long\x01" * 20], count=25)
    page = report(replace(result, summary=result.summary | {"title": "</title><script>"}))
    assert [tag for tag, _ in page.tags].count("script") == 1  # The one that sorts.
    assert page.sections["first"].startswith("</title><script>")
    assert f"{names[0]} + {names[1]}" in page.sections["leaders"]
    texts = svg_texts(page.figures["roc"])
    assert set(names) < set(texts)
    assert max(map(len, texts)) == 40


def test_one_view_without_an_estimate_has_only_the_candidates(compare, report):
    page = report(compare(views=["ct"], nested=False))
    assert page.sections.keys() == ALWAYS
    assert not page.figures
    assert "honest" not in page.sections["leaders"].lower()


def test_a_continuous_target_with_an_error_metric(compare, report):
    result = compare(classes=None, metrics=["mae", "r2"], sites=np.arange(24) % 2)
    page = report(result)
    assert page.figures.keys() == {"combinations", "by_size", "shapley", "honest", "predicted"} | {
        "picked",
        "differences",
    }
    assert "confusion" not in page.sections
    assert "MAE (lower is better)" in page.sections["leaders"]
    first = result.scores.groupby("metric", sort=False).head(1).to_dict("records")
    assert " ".join(map(wording.interval, first)) in page.sections["candidates"]


def test_many_classes_share_one_colour(compare, report):
    page = report(compare(classes=list("abcdefgh"), count=32))
    assert {"Each class", "Mean of the classes"} < set(svg_texts(page.figures["roc"]))


def test_twenty_views(compare, report, monkeypatch):
    monkeypatch.setattr(candidates, "MOST_RANKED", 50)
    page = report(compare(views=[f"v{at}" for at in range(20)], repeats=1, nested=False))
    assert "Sampled Shapley" in page.sections["shapley"]
    assert "the first 50 of 210" in page.sections["candidates"]
    assert page.sections["candidates"].count(" to ") == 50
    assert page.sections["paths"].count("Add v") == 19
    assert "ridge and concatenation" in svg_texts(page.figures["paths"])


def test_a_backward_path_removes_views(compare, report):
    steps = report(compare(views=["a", "b", "c"], search="backward")).sections["paths"]
    assert "Start with all 3 views" in steps
    assert steps.count("Remove") == 2


def test_an_external_test_has_one_pick_and_so_no_frequencies(compare, report):
    page = report(compare(test=np.arange(24) >= 16))
    assert "picked" not in page.sections
    assert "without the test subjects" in page.sections["leaders"]


def test_undefined_numbers_are_shown_as_such(full, report):
    summary, blank = copy.deepcopy(full.summary), dict.fromkeys(("value", "low", "high"))
    for figure in (summary["estimate"], summary["fusion_gain"], *summary["best_by_size"]):
        figure |= blank
    summary["contributions"]["chance"] = summary["contributions"]["shapley"]["ct"] = None
    summary["contributions"]["pairs"][0]["synergy"] = summary["sites"]["within_site"] = None
    scores = full.scores.assign(value=np.nan, low=-np.inf, high=np.nan)
    page = report(replace(full, summary=summary, scores=scores))
    assert "ct n/a" in page.sections["shapley"]
    assert "n/a (n/a to n/a)" in page.sections["candidates"]
    styles = [attrs.get("style", "") for _, attrs in page.tags]
    text = " ".join([*page.sections.values(), *styles])
    assert re.findall(r".{0,40}\b(?:None(?! were)|nan|inf)\b.{0,40}", text) == []
