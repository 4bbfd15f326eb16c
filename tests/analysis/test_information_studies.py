"""Information from images: checks, samples that fail, colour pictures and real pairs."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

import fusion

pytestmark = pytest.mark.renders

UNLABELLED = """
cohort = { manifest = "m.csv", sample = "sample", subject_per_row = true }
steps = [
  { use = "register", transform = "translation", failed = "exclude" },
  { use = "tiles", count = 3 },
]
features = { plain = "base_texture" }

[information]
resamples = 0
"""
MIXED = """
cohort = { manifest = "m.csv", label = "label", subject_per_row = true }
features = { plain = "base_texture", deep = { use = "mobilenetv2", size = 32 } }
compare = { models = "ridge", folds = 2, repeats = 1, permutations = 0 }

[information]
resamples = 0
by = "channel"
"""


def cohort(folder, study, count, unrelated=()):
    rng, rows = np.random.default_rng(0), []

    def tissue():
        return np.clip(128 + 250 * gaussian_filter(rng.normal(size=(72, 72)), 2), 0, 255)

    for n in range(count):
        grey = tissue()
        colours = np.dstack([grey, grey / 2, 255 - grey]).astype("u1")
        Image.fromarray(colours).save(folder / f"photo{n}.png")
        other = tissue() if n in unrelated else np.roll(grey, 2, 0)
        Image.fromarray(other.astype("u1")).save(folder / f"shg{n}.png")
        rows.append([f"s{n}", "ab"[n % 2], f"photo{n}.png", f"shg{n}.png"])
    frame = pd.DataFrame(rows, columns=["sample", "label", "photo", "shg"])
    frame.to_csv(folder / "m.csv", index=False)
    (folder / "s.toml").write_text(study)
    return folder / "s.toml"


def test_an_unlabelled_study_is_checked_and_names_a_failed_registration(tmp_path):
    study = cohort(tmp_path, UNLABELLED, 3, unrelated=[1])
    check = fusion.check(study, tmp_path / "sheet.png", jobs=1)
    assert (check.subjects, check.rows, check.views) == (2, 18, ["photo", "shg"])
    assert "2: no labels" in repr(check)
    table = fusion.information(study, jobs=1)
    assert (table.attrs["subjects"], table.attrs["rows"]) == (2, 18)
    for notes in (check.notes, table.attrs["notes"]):
        assert sum("s1: the registration of shg failed" in note for note in notes) == 1
    assert not any("lack a view" in note for note in table.attrs["notes"])
    again = fusion.information(fusion.feature_table(study, jobs=1), resamples=0, jobs=1)
    pd.testing.assert_frame_equal(again, table)


def test_a_misspelt_fixed_channel_is_not_hidden_by_excluding(tmp_path):
    study = cohort(tmp_path, UNLABELLED.replace("failed =", 'fixed = "foto", failed ='), 2)
    with pytest.raises(fusion.InputError, match="registration lacks its fixed"):
        fusion.information(study, jobs=1)


def test_tiles_that_do_not_fit_are_noted(tmp_path):
    study = cohort(tmp_path, UNLABELLED.replace("count = 3", "size = 500"), 4)
    assert any("one patch" in note for note in fusion.information(study, jobs=1).attrs["notes"])


@pytest.mark.parametrize(
    ("line", "message"),
    [('metrics = "auc"', "measure a spectrum"), ('comparisons.c.s = "sgh"', "no modality")],
)
def test_check_finds_mistakes_in_the_section(tmp_path, line, message):
    with pytest.raises(fusion.InputError, match=message):
        fusion.check(cohort(tmp_path, UNLABELLED + line, 1), jobs=1)


def test_a_colour_picture_is_one_view_where_a_network_sees_it_whole(tmp_path):
    study = cohort(tmp_path, MIXED, 8)
    result = fusion.run(study, tmp_path / "run", jobs=1)
    assert result.summary["views"] == ["photo", "shg"]
    table = pd.read_csv(tmp_path / "run/information/information.csv")
    assert list(table["views"]) == ["photo", "shg", "photo+shg"] * 2
    assert len(fusion.predict(tmp_path / "run", tmp_path / "m.csv", jobs=1)) == 8
    sides = {"c": {"red": "photo_red", "shg": "shg"}}
    notes = fusion.information(study, comparisons=sides, jobs=1).attrs["notes"]
    assert any("mobilenetv2 has no features of red" in note for note in notes)


def test_train_only_subjects_are_not_scored(tmp_path):
    rng, labels = np.random.default_rng(1), np.arange(40) % 2
    frame = pd.DataFrame({"x1": labels + rng.normal(0, 0.1, 40), "x2": rng.normal(size=40)})
    frame["label"] = np.array(["a", "b"])[np.where(np.arange(40) < 10, 1 - labels, labels)]
    frame.to_csv(tmp_path / "m.csv", index=False)
    about = {"manifest": tmp_path / "m.csv", "label": "label", "subject_per_row": True}
    table = fusion.feature_table(fusion.Study.checked({"cohort": about, "views": {"x": "x*"}}))
    assert fusion.information(table, resamples=0, jobs=1).loc["x", "score"] < 0.9
    table = table.assign_coords(train_only=("row", np.arange(40) < 10))
    assert fusion.information(table, resamples=0, jobs=1).loc["x", "score"] == 1


def test_real_pairs_overlap_more_once_registered(data, tmp_path):
    pairs = [(he, he.parents[1] / "shg" / he.name) for he in data.glob("shg-he-pairs/he/*.tif")]
    pd.DataFrame(sorted(pairs), columns=["he", "shg"]).to_csv(tmp_path / "m.csv", index=False)

    def measured(**register):
        study = {
            "cohort": {"manifest": tmp_path / "m.csv", "subject_per_row": True},
            "modalities": {"he": {}},
            "steps": [*[register] * bool(register), {"use": "tiles", "count": 10}],
            "features": {"plain": "base_texture"},
        }
        return fusion.information(fusion.Study.checked(study), resamples=0, jobs=1)

    registered = measured(use="register", fixed="he", method="lucas_kanade")
    assert list(registered.index) == ["he", "shg", "he+shg"]
    both = registered.loc["he+shg"]
    assert both["entropy_duplicate"] < both["entropy"] < both["entropy_noise"]
    assert both["cka"] > measured().loc["he+shg", "cka"]
