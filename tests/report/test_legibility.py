"""Every figure says how to read it, and none of its labels is cut off or covers another."""

import ast
import re
from io import BytesIO
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from matplotlib.text import Text
from PIL import Image

import fusion
from fusion.report.drawing import style
from fusion.report.figures.catalogue import charts
from fusion.report.methods.settings import value_text

ROOT = Path(__file__).parents[2]
LONG = ["second_harmonic_generation_forward", "two_photon_excited_fluorescence", "pet"]


def is_one_sentence(text):
    return bool(re.fullmatch(r"[A-Z][^.]{20,170}\.", text))


def label_faults(draw):
    """Return the labels that leave the figure, and the pairs that overlap by over a pixel."""
    drawn, original = {}, Text.draw

    def record(text, renderer):
        original(text, renderer)
        if text.get_visible() and text.get_text().strip():
            drawn[text] = Text.get_window_extent(text, renderer).padded(-1.5)

    figure = style.to_figure(draw)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", record)
        figure.draw_without_rendering()
    inside = figure.bbox.contains
    faults = [
        t.get_text() for t, box in drawn.items() if not all(inside(*p) for p in box.corners())
    ]
    upright = [text for text in drawn if text.get_rotation() % 90 == 0]
    pairs = (pair for pair in combinations(upright, 2) if drawn[pair[0]].overlaps(drawn[pair[1]]))
    return faults + [(first.get_text(), second.get_text()) for first, second in pairs]


def test_the_check_of_labels_finds_both_faults():
    def draw(figure):
        for x, text in ((0.5, "one"), (0.5, "two"), (0.98, "beyond the edge"), (0.1, "fine")):
            figure.text(x, 0.5, text)

    assert label_faults(draw) == ["beyond the edge", ("one", "two")]


def test_every_built_in_exhibit_with_a_figure_has_a_reading():
    checked = 0
    for file in (*(ROOT / "plugins").rglob("*.py"), *(ROOT / "fusion").rglob("*.py")):
        if "Exhibit(" not in (source := file.read_text(encoding="utf-8")):
            continue
        for call in ast.walk(ast.parse(source)):
            if isinstance(call, ast.Call) and ast.unparse(call.func).endswith("Exhibit"):
                given = {each.arg: each.value for each in call.keywords}
                if "draw" in given or len(call.args) > 4:
                    assert "reading" in given, f"{file}:{call.lineno}"
                    assert is_one_sentence(ast.literal_eval(given["reading"])), file
                    checked += 1
    assert checked > 30


@pytest.fixture(
    scope="module",
    params=[
        {
            "classes": ["no recurrence in five years", "early distant metastasis"],
            "reference": "pet",
        },
        {
            "classes": [f"histological subtype {n}" for n in range(5)],
            "count": 30,
            "search": "forward",
        },
        {"classes": None, "selectors": ["anova"], "keep": [1, 2]},
    ],
    ids=["two classes", "five classes", "continuous"],
)
def result(request, compare):
    return compare(views=LONG, costs=dict.fromkeys(LONG, 1), **request.param)


@pytest.mark.slow
def test_every_figure_and_chart_of_the_page_follows_a_reading(result, tmp_path):
    result.save(tmp_path / "run")
    page = (tmp_path / "run/report.html").read_text(encoding="utf-8")
    pattern = r'(?:<p class="reading">([^<]*)</p>\s*)?(?:<div class="pan|<table class="chart)'
    readings = re.findall(pattern, page)
    assert len(readings) > 6
    assert [each for each in readings if not is_one_sentence(each)] == []


@pytest.mark.slow
def test_long_names_are_neither_cut_off_nor_covered(result):
    found = {name: label_faults(chart.draw) for name, chart in charts(result).items()}
    assert {name: faults for name, faults in found.items() if faults} == {}


def test_a_reading_is_stored_with_its_run(compare, tmp_path):
    result = compare(analyses="greedy_paths", nested=False)
    result.save(tmp_path / "run")
    reading = fusion.load(tmp_path / "run").explanations["greedy_paths"].reading
    assert reading == result.explanations["greedy_paths"].reading != ""


def test_a_png_has_the_pixels_and_the_resolution_that_matplotlib_would_save():
    def draw(figure):
        figure.set_layout_engine("none")
        figure.subplots().plot([1, 4, 9])

    ours = Image.open(BytesIO(style.to_files(draw)[0]))
    theirs = Image.open(BytesIO(style.to_figure(draw)._repr_png_()))
    assert np.array_equal(ours, theirs)
    assert ours.info["dpi"] == theirs.info["dpi"]


def test_the_methods_name_filters_in_words():
    filters = ["mean", {"use": "gabor", "sigma": 2.5, "angle": None, "pool": "max"}, {"use": "log"}]
    assert value_text(filters) == "[mean, gabor (sigma = 2.5, pool = max), log]"


@pytest.mark.slow
def test_long_names_fit_the_figures_of_the_analyses(tmp_path, monkeypatch):
    rng, rows = np.random.default_rng(0), []
    stages = ["healthy adjacent tissue", "high-grade dysplasia", "metastatic adenocarcinoma"]
    for at in range(12):
        row = {"mouse": f"2024-03-11_cohortB_mouse_{at:03d}", "stage": stages[at % 3]}
        for name in LONG:
            row[name] = f"{name}_{at}.tif"
            tifffile.imwrite(tmp_path / row[name], rng.normal(1000, 50 + at % 3 * 4, (32, 32)))
        rows.append(row)
    pd.DataFrame(rows).to_csv(tmp_path / "manifest.csv", index=False)
    faults = []
    monkeypatch.setattr(style, "to_files", lambda draw: (faults.append(label_faults(draw)), b""))
    study = fusion.Study(
        cohort={"manifest": tmp_path / "manifest.csv", "label": "stage", "subject": "mouse"},
        steps=[{"use": "tiles", "size": 16}],
        features={"own": ["base_texture"]},
        compare={"models": ["ridge"], "repeats": 1, "folds": 3, "permutations": 0, "explain": True},
    )
    fusion.run(study, jobs=1)
    assert len(faults) > 12
    assert [each for found in faults for each in found] == []
