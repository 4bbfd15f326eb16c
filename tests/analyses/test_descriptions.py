"""Group tests and pictures, from a study to its run folder."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from skimage.feature import graycomatrix

import fusion
from fusion.analysis.labelled_rows import labelled_rows
from fusion.evaluation.data.from_table import prepare
from fusion.features.extraction.settings.recipe import ImageSource
from fusion.pipeline.preflight import run_preflight
from fusion.report.drawing.render_exhibits import render_exhibits
from fusion.tasks import Runner
from fusion.testing import check
from fusion_plugins.analyses.groups.typical_samples import typical_rows
from fusion_plugins.analyses.image_panels import plane_of
from fusion_plugins.analyses.pictures.overlay import Overlay, overlay_of
from fusion_plugins.extractors.glcm import Glcm
from fusion_plugins.extractors.texture.levels.crop import crop
from fusion_plugins.extractors.texture.levels.quantise import bins_by_count
from fusion_plugins.extractors.texture.matrix_exhibit import matrix
from tests.features.cohorts import QUICK, image_cohort, noise, study_of

GLCM = {"glcm": ["glcm"]}


def described(manifest, cohort=None, **sections):
    study, runner = study_of(manifest, cohort, **sections), Runner(1)
    found = run_preflight(study, runner, None, "run")
    table = found.extract(runner)
    data = prepare(table, study.compare, None, study.cohort.task, [])[0]
    images = ImageSource(found.inputs.recipe, found.inputs.records, [])
    # The group tests look at no model, so nothing needs to be fitted.
    run = fusion.RunView(SimpleNamespace(features=table), study.compare, data, None, images, runner)
    return render_exhibits(fusion.create(fusion.Analysis, "group_tests").analyse(run).exhibits)


def test_the_matrix_is_that_of_scikit_image():
    image = np.random.default_rng(0).integers(0, 8, (20, 30)).astype(np.uint8)
    box = crop(fusion.Region.of(image))
    counts = graycomatrix(image, [1], np.arange(4) * np.pi / 4, 8, symmetric=True).sum(axis=(2, 3))
    assert np.allclose(matrix(box, bins_by_count(box, 8), 2, 1), counts / counts.sum())


def test_the_typical_sample_is_nearest_the_median_and_complete():
    x = np.array([[0, 0], [5, np.nan], [5.2, 5], [4.9, 6], [40, 9], [1, 1], [2, 2], [9, 9]])
    table = fusion.compare({"v": x}, list("aaaaabbb"), range(8), **QUICK).features
    assert typical_rows(labelled_rows(table, None, None)) in ({"a": 2, "b": 6}, {"a": 3, "b": 6})


def test_several_glcm_sets_give_one_exhibit_of_patches_that_are_not_augmented(
    tmp_path, monkeypatch
):
    seen = []
    monkeypatch.setattr(Glcm, "explain", lambda self, examples: seen.append(examples) or ())
    channels = {f"c{n}": lambda row, n=n: noise(10 * row + n, (16, 16)) for n in range(8)}
    sets = {f"d{d}": [{"use": "glcm", "distance": d}] for d in (1, 2, 4)}
    steps = [{"use": "tiles", "size": 8}, "augment"]
    found = described(image_cohort(tmp_path, 6, **channels), features=sets, steps=steps)
    (examples,) = seen
    best = list(dict.fromkeys(found["group_tests"].table["channel"]))
    assert list(examples) == [f"{c}: {label}" for c, label in product(best[:3], "ab")]
    tiles = [
        tile
        for row, make in product(range(6), channels.values())
        for tile in make(row).reshape(2, 8, 2, 8).swapaxes(1, 2).reshape(4, 8, 8)
    ]
    assert all(any(np.array_equal(r.image, tile) for tile in tiles) for r in examples.values())
    scales = found["composites"].table.groupby("channel")[["black", "white"]].nunique()
    assert scales.shape == (5, 2) and (scales == 1).all(axis=None)


def test_volumes_other_grids_and_a_channel_that_one_class_lacks(tmp_path):
    manifest = image_cohort(
        tmp_path,
        6,
        ct=lambda row: noise(row, (5, 12, 12)),
        slide=lambda row: None if row % 2 else noise(row, (20, 9)),
    )
    found = described(manifest, {"axes": "zyx"})
    assert list(found) == ["group_tests", "feature_matrix", "composites", "cooccurrence"]
    assert all(each.png for each in found.values())
    assert len(found["composites"].table) == 3


def test_line_profiles_are_the_files_own_pixels(tmp_path):
    y, x = np.indices((21, 30))
    ring = (np.hypot(y - 8, x - 12) < 7.5) & (np.hypot(y - 8, x - 12) > 2.5)
    makers = {f"c{n}": lambda row, n=n: noise(10 * row + n, ring.shape) for n in range(5)}
    manifest = image_cohort(tmp_path, 6, **makers, mask=lambda _: ring.astype("u1"))
    found = described(manifest, {"spacing": 2, "unit": "um"})
    assert all(f"{name} is " in found["composites"].caption for name in makers)
    assert found["line_profiles"].png
    lines = found["line_profiles"].table.groupby(["group", "channel"])
    assert len(lines) == 2 * 5
    for (group, channel), line in lines:
        assert line["x"].tolist() == list(range(11, 40, 2)) and set(line["y"]) == {17}
        assert line["in_region"].tolist() == ring[8, 5:20].tolist()
        rows = [makers[channel](row)[8, 5:20] for row in range(group == "b", 6, 2)]
        assert any(np.array_equal(line["value"], row) for row in rows)


def test_line_profiles_of_volumes_state_their_slice(tmp_path):
    makers = {f"c{n}": lambda row, n=n: noise(10 * row + n, (5, 12, 12)) for n in range(2)}
    found = described(image_cohort(tmp_path, 6, **makers), {"axes": "zyx"})["line_profiles"]
    assert found.png and set(found.table["z"]) == {2.5} and len(found.table) == 2 * 2 * 12


def test_each_of_five_channels_keeps_its_colour_over_a_bright_background():
    images = 0.6 + 0.4 * np.eye(5)[:, None]
    planes = {str(n): plane_of(None, fusion.Region.of(each)) for n, each in enumerate(images)}
    overlay = Overlay(dict.fromkeys(planes, (0, 1)))
    colours = [to_rgb(each) for each in overlay.colours.values()]
    np.testing.assert_allclose(overlay.composite(planes).pixels[0], colours, atol=0.06)


def test_a_photograph_keeps_its_colours_and_three_markers_do_not():
    def shown(images):
        names = ("he_red", "he_green", "he_blue")
        image = fusion.as_image(images[0], "yx")
        regions = dict(zip(names, map(fusion.Region.of, images), strict=True))
        planes = {name: plane_of(image, regions[name]) for name in reversed(names)}
        return overlay_of([planes], dict.fromkeys(planes, (0, 1))).composite(planes).pixels

    markers = np.random.default_rng(0).random((3, 20, 20))
    stained = 1 - markers[0] * np.reshape([0.3, 0.9, 0.5], (3, 1, 1))
    np.testing.assert_allclose(shown(stained), np.moveaxis(stained, 0, -1))
    assert not np.allclose(shown(markers), np.moveaxis(markers, 0, -1))


def test_the_matrices_are_drawn_on_the_cohorts_grey_scale(tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(Glcm, "explain", lambda _, examples: seen.extend(examples.values()) or [])
    manifest = image_cohort(tmp_path, 6, ct=lambda row: (1 + row) * noise(row).astype(float))
    described(manifest, features={"glcm": [{"use": "glcm", "intensity_range": "cohort"}]})
    assert len(seen) == 2 and seen[0].ranges == seen[1].ranges


def test_a_continuous_target(tmp_path):
    manifest = image_cohort(tmp_path, 9, ct=noise)
    pd.read_csv(manifest).assign(label=np.arange(9) / 2).to_csv(manifest, index=False)
    found = described(manifest, features=GLCM)
    assert all(each.png for each in found.values())
    assert found["composites"].table["group"].tolist() == ["lowest third", "highest third"]


def broken(*_):
    raise OSError("no luck")


FAULTS = [
    broken,
    lambda *_: [fusion.Exhibit("a", "A", "", draw=broken)],
    lambda *_: [fusion.Exhibit("a", "A", "", pd.DataFrame([[1, 2]], columns=["x", "x"]))],
    lambda *_: [fusion.Exhibit("a", "A", None)],
    lambda *_: None,
]


@pytest.mark.parametrize("fault", FAULTS)
def test_an_entry_that_fails_to_explain_is_reported(tmp_path, monkeypatch, fault):
    monkeypatch.setattr(Glcm, "explain", fault)
    *others, last = described(image_cohort(tmp_path, 4, ct=noise), features=GLCM).values()
    assert "glcm" in last.title and "could not be shown" in last.caption
    assert others[-1].png


def test_the_contract_covers_explain():
    with pytest.raises(Exception, match=r"explains regions.*no luck"):
        check(Mute())


class Mute(Glcm):
    def explain(self, examples):
        return [fusion.Exhibit("a", "A", "", draw=broken)]


def test_names_stay_text_through_save_and_load(tmp_path):
    manifest = image_cohort(tmp_path, 8, **{"$x_$": noise})
    names = {"subject": [f"00{n}" for n in range(8)], "label": ["<b>$a_$", "=1+1"] * 4}
    sheet = pd.read_csv(manifest).assign(**names, site=list("AAAABBBB"))
    sheet.to_csv(manifest, index=False)
    study = study_of(manifest, {"site": "site"}, features=GLCM, compare={**QUICK, "explain": True})
    result = fusion.run(study, tmp_path / "run", jobs=1)
    loaded = fusion.load(tmp_path / "run").explanations
    for name in ("group_tests", "group_tests_by_site", "feature_matrix", "composites"):
        pd.testing.assert_frame_equal(loaded[name].table, result.explanations[name].table)
        assert loaded[name].png == result.explanations[name].png
    assert loaded["cooccurrence"].png and loaded["composites"].png
    assert sorted(loaded["feature_matrix"].table["subject"]) == names["subject"]
    page = (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
    assert "<b>$a_$" not in page and "could not be shown" not in page
    assert "'=1+1" in (tmp_path / "run/explanations/feature_matrix.csv").read_text()
