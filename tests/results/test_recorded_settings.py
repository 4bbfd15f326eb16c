"""A run's study file, predictor and methods hold every setting. The data are simulated."""

import tomllib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
import tomli_w
from pydantic import Field, field_validator, model_validator
from scipy.ndimage import gaussian_filter

import fusion
from fusion import registry
from fusion.features.extraction import sample_job
from fusion.features.extraction.settings.proposals import with_extraction_defaults
from fusion.features.extraction.settings.recipe import make_recipe
from fusion.interfaces import INTERFACES
from fusion.prediction import file as predictor
from fusion.study import EntrySpec
from fusion.study.settings import settings_of
from tests.later_release import other_defaults

QUICK = {"folds": 2, "repeats": 1, "permutations": 0, "nested": False, "search": "together"}
STUDIES = {
    "defaults": {
        "modalities": {"scan": {"use": "ct"}, "fibres": {"use": "shg"}},
        "steps": ["gaussian", "tiles"],
        "compare": {**QUICK, "permutations": 9},
    },
    "nested settings": {
        "modalities": {"scan": {"use": "confocal"}},
        "steps": [{"use": "segment", "segmenter": "threshold", "channels": "fibres"}],
        "features": {
            "default": ["glcm", {"use": "glcm", "levels": 8, "distance": (1, 2)}],
            "other": [{"use": "cells", "threshold": {"clearance": 1}}, "cells"],
        },
        "compare": {
            **QUICK,
            "strategies": ["stacking", {"use": "stacking", "second": "lda"}],
            "models": [{"use": "fast_rf", "trees": 3}],
            "selectors": "relief",
            "keep": 3,
            "permutations": 19,
        },
    },
    "tuned": {
        "features": {"texture": "base_texture"},
        "compare": {**QUICK, "models": ["knn", {"use": "kernel_ridge", "scale": 2}], "tune": True},
    },
}


@pytest.fixture
def cohort(tmp_path):
    rng, rows = np.random.default_rng(0), []
    for number in range(12):
        files = {column: f"{column}{number}.tif" for column in ("scan", "fibres")}
        for file in files.values():
            noise = gaussian_filter(rng.normal(size=(24, 24)), 1 + number % 2 / 4)
            tifffile.imwrite(tmp_path / file, (400 + 100 * noise / noise.std()).astype("i2"))
        rows.append({"subject": f"s{number}", "label": "ab"[number % 2], **files})
    pd.DataFrame(rows).to_csv(tmp_path / "manifest.csv", index=False)
    return {"manifest": tmp_path / "manifest.csv", "label": "label", "subject": "subject"}


def run(cohort, **sections):
    return fusion.run(fusion.Study.checked({"cohort": cohort, **sections}), jobs=1)


def written(result):
    return tomllib.loads(result.study.to_toml(Path("elsewhere")))


def run_again(values, **options):
    return fusion.run(fusion.Study.checked(tomllib.loads(tomli_w.dumps(values))), jobs=1, **options)


def assert_same_run(again, result):
    assert again.features["name"].values.tolist() == result.features["name"].values.tolist()
    np.testing.assert_allclose(again.features, result.features, rtol=1e-9)
    pd.testing.assert_frame_equal(again.scores, result.scores)
    for key in ("p_value", "permutation"):
        assert again.summary[key] == result.summary[key]


@pytest.mark.parametrize("name", STUDIES)
def test_a_run_is_repeated_from_the_cache_and_after_the_defaults_change(name, cohort, tmp_path):
    result = run(cohort, **STUDIES[name])
    predictor.write(result.kept, file := tmp_path / "predictor.npz")
    expected = fusion.predict(file, cohort["manifest"], use="blend", jobs=1)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sample_job, "measure", lambda *_: pytest.fail("It missed the cache."))
        assert_same_run(again := run_again(written(result)), result)
    assert written(again) == written(result)

    with other_defaults():
        assert_same_run(run_again(written(result), cache=False), result)
        predicted = fusion.predict(file, cohort["manifest"], use="blend", cache=False, jobs=1)
    pd.testing.assert_frame_equal(predicted, expected)
    assert predicted.attrs["drift"] < 1e-9


def test_the_defaults_are_stated_in_all_three_places_and_labels_stay_short(cohort):
    result = run(cohort, **STUDIES["defaults"])
    for study in (written(result), result.kept.reading.study):
        radiomics, shape = study["features"]["default"]
        assert (shape["use"], shape["for"], shape["convention"]) == (
            "shape",
            "masks",
            "pyradiomics",
        )
        assert (radiomics["use"], radiomics["bins"], radiomics["margin"]) == ("radiomics", 32, 5)
        assert study["steps"][1]["count"] == 3
        assert study["modalities"]["scan"]["window"] == [-1024, 1024]
        assert study["modalities"]["scan"]["extractors"][0]["levels"] == 64
        assert study["modalities"]["fibres"]["extractors"][0]["block"] == 40
    assert written(result)["compare"]["models"][0]["sparse_penalty"] == 2
    assert all(each["model"].keys() > {"use"} for each in result.kept.entries["models"].values())
    assert set(result.scores["model"]) == {"rank_ensemble"}
    for words in ("bins = 32", "size = 3", "count = 3", "levels = 64", "sparse_penalty = 2"):
        assert words in result.methods.text
    assert "directions = averaged" in result.methods.text
    assert "intensity_range unset (each region's own extremes)" in result.methods.text


def test_a_setting_with_settings_of_its_own_is_spelled_out(cohort):
    result = run(cohort, **STUDIES["nested settings"])
    study = written(result)
    assert study["steps"][0]["segmenter"]["level"] == "otsu"
    assert study["features"]["other"][0]["threshold"]["sigma"] == 1
    assert study["modalities"]["scan"]["steps"][0]["width"] == 20
    assert study["compare"]["strategies"][0]["second"]["use"] == "logistic"
    assert study["compare"]["strategies"][1]["second"] == {"use": "lda", "shrinkage": 0.5}
    assert set(result.scores["strategy"]) == {"stacking", "stacking(second=lda)"}
    assert any("cells(threshold={'clearance': 1})" in n for n in result.features["name"].values)


def test_edits_to_a_runs_study_file_take_effect(cohort):
    sections = {"steps": ["gaussian"], "features": {"one": "glcm", "two": "glcm"}}
    sections["compare"] = {**QUICK, "models": ["knn", "ridge"]}
    study = written(run(cohort, **sections))
    study["steps"][0]["sigma"] = 2  # Its window must grow with it.
    study["features"]["two"][0]["levels"] = 8
    knn, ridge = study["compare"]["models"]
    study["compare"] |= {"models": [knn, {**knn, "neighbours": 1}]}
    edited = run_again(study)

    sections["steps"] = [{"use": "gaussian", "sigma": 2}]
    sections["features"]["two"] = {"use": "glcm", "levels": 8}
    sections["compare"] = {**QUICK, "models": ["knn", {"use": "knn", "neighbours": 1}]}
    assert_same_run(edited, run(cohort, **sections))

    study["compare"] |= {"models": [ridge], "tune": True}
    assert set(run_again(study).scores["model"]) == {
        f"ridge(penalty={p})" for p in (0.1, 1.0, 10.0)
    }


def test_a_setting_that_a_modality_passes_on_is_edited_in_one_place(cohort):
    study = fusion.Study.checked({"cohort": cohort, "modalities": {"scan": {"use": "rsom"}}})
    values = tomllib.loads(with_extraction_defaults(study).to_toml(Path("elsewhere")))
    values["modalities"]["scan"]["plexus"] = 55
    with other_defaults():
        recipe = make_recipe(fusion.Study.checked(values), None, ["scan"], [], problems := [])
    assert not problems
    _, skin = recipe.own_steps["scan"]
    assert (skin.plexus, skin.faintest) == (55, 0.1)
    assert [(each.label, each.declined) for each in recipe.wanted] == [
        ("radiomics", ("scan",)),
        ("shape", ("scan",)),
        ("vessels", ()),
    ]


def test_an_information_run_records_its_settings(cohort, tmp_path):
    study = fusion.Study.checked({"cohort": cohort, "information": {"resamples": 0}})
    table = fusion.information(study, out=tmp_path / "run", jobs=1)
    text = (tmp_path / "run/methods.md").read_text(encoding="utf-8")
    for words in ("bins = 32", "directions = averaged", "share = 0.95", "ridge (penalty = 1.0)"):
        assert words in text
    stored = tomllib.loads((tmp_path / "run/study.toml").read_text(encoding="utf-8"))
    assert stored["features"]["default"][0]["bins"] == 32
    assert stored["information"]["metrics"][2]["share"] == 0.95
    pd.testing.assert_frame_equal(fusion.information(tmp_path / "run/study.toml", jobs=1), table)


def test_every_built_in_entry_comes_back_from_a_study_file_as_it_was():
    checked = 0
    for listing in registry.catalogue().listings:
        if listing.kind in ("reader", "demo") or listing.needs:
            continue
        given = {"segmenter": "tubeness"} if listing.name == "segment" else {}
        given |= listing.example_settings
        interface, use = INTERFACES[listing.kind], EntrySpec(use=listing.name, **given)
        entry, complete = use.create(interface), use.with_defaults(interface, "binary")
        text = tomli_w.dumps({"entry": complete.model_dump(mode="json")})
        again = EntrySpec.checked(tomllib.loads(text)["entry"])
        assert again.settings.keys() == type(entry).model_fields.keys()
        assert again.label == use.label
        assert settings_of(again.create(interface), "binary") == settings_of(entry, "binary")
        checked += 1
    assert checked > 70


class Fussy(fusion.Extractor):
    """A plugin that tells given settings from defaults, and has one that no file can hold."""

    scale: float = 2
    shift: float = 0
    summarise: Callable = np.mean
    table: Path | None = None

    @model_validator(mode="after")
    def _not_both(self):
        if {"scale", "shift"} <= self.model_fields_set:
            raise ValueError("give scale or shift")
        return self

    def features(self, ndim):
        return [f"times_{self.scale}"]

    def extract(self, regions):
        extra = float(self.table.read_text()) if self.table else 0
        return [[self.summarise(each.values) * self.scale + extra] for each in regions]


@pytest.fixture
def fussy(monkeypatch):
    listing = registry.Listing("extractor", "fussy", f"{__name__}:Fussy")
    monkeypatch.setattr(registry.catalogue(), "listings", [*registry.catalogue().listings, listing])


def test_a_plugin_sees_filled_in_defaults_as_not_given(cohort, fussy):
    result = run(cohort, features={"own": "fussy"}, compare=QUICK)
    assert result.features["name"].values.tolist() == ["scan_times_2", "fibres_times_2"]
    assert written(result)["features"]["own"][0]["scale"] == 2
    assert_same_run(run_again(written(result)), result)


def test_features_named_after_a_file_keep_their_names_in_a_predictor(cohort, fussy, tmp_path):
    uses = []
    for number in range(2):
        (file := tmp_path / f"folder{number}/shift.txt").parent.mkdir()
        file.write_text(str(number))
        uses.append({"use": "fussy", "table": file})
    result = run(cohort, features={"own": uses}, compare=QUICK)
    assert result.features["name"].values.tolist()[:2] == [
        "scan_fussy(table=shift.txt)_times_2",
        "scan_fussy(table=shift.txt) 2_times_2",
    ]
    predicted = fusion.predict(result, cohort["manifest"], jobs=1)
    assert any("very features of a training sample" in note for note in predicted.attrs["notes"])


class Unusual(fusion.Extractor):
    """A plugin whose settings do not come back as they were if they are simply written out."""

    percent: float = Field(50, validate_default=True)
    weight: float = Field(1, alias="lambda")
    state: str = "unset"
    marks: list[str | None] = ["'unset", None]  # noqa: RUF012 (pydantic copies defaults)
    bundled: Path = Path(__file__)

    @field_validator("percent")
    @classmethod
    def _as_share(cls, percent):
        return percent / 100

    def features(self, ndim):
        return ["value"]

    def extract(self, regions):
        assert (self.state, self.marks) == ("unset", ["'unset", None])
        assert self.bundled.is_file()
        return [[each.values.std() * self.percent * self.weight] for each in regions]


@pytest.mark.parametrize("given", [{}, {"lambda": 3, "percent": 20, "state": "unset"}])
def test_a_plugin_gets_the_settings_that_it_would_have_without_a_record(
    cohort, given, monkeypatch, tmp_path
):
    listing = registry.Listing("extractor", "unusual", f"{__name__}:Unusual")
    monkeypatch.setattr(registry.catalogue(), "listings", [*registry.catalogue().listings, listing])
    result = run(cohort, features={"own": {"use": "unusual", **given}}, compare=QUICK)
    spread = tifffile.imread(tmp_path / "scan0.tif").std()
    assert result.features.values[0, 0] == pytest.approx(spread * (0.6 if given else 0.5))
    assert "bundled" not in written(result)["features"]["own"][0]
    assert_same_run(run_again(written(result), cache=False), result)
    predictor.write(result.kept, alone := tmp_path / "predictor.npz")
    predicted = fusion.predict(alone, cohort["manifest"], jobs=1, cache=False)
    assert any("very features of a training sample" in note for note in predicted.attrs["notes"])
