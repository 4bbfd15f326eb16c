"""A plugin opts in to an optional method by defining it, with or without its relatives."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import fusion
from tests.features.cohorts import feature, image_cohort, noise, table_of


class Doubled(fusion.Modality):
    baseline = "the brightest pixel"

    def channels(self, bands):
        return {"ct": next(iter(bands.values()))}

    def rescale(self, channel, inside):
        return channel * 2

    def baseline_of(self, values):
        return float(values.max())


class Plain(fusion.Modality):
    baseline = "the mean"

    def channels(self, bands):
        return {"ct": next(iter(bands.values()))}


class IgnoresAnswers(fusion.Step):
    def apply(self, sample):
        return replace(sample)

    def reference_columns(self):
        return ["Answer"]


class Gappy(fusion.Extractor):
    def features(self, ndim):
        return ["mean", "never"]

    def extract(self, regions):
        return [[region.values.mean(), np.nan] for region in regions]

    def view_tags(self, view, ndim):
        return {"depth": f"{ndim}D"}

    def why_undefined(self, row):
        return "it has no vessel"


@pytest.mark.parametrize(
    ("modality", "factor", "baseline"), [(Doubled, 2, np.max), (Plain, 1, np.mean)]
)
def test_a_modality_rescales_and_measures_its_baseline(tmp_path, modality, factor, baseline):
    manifest = image_cohort(tmp_path, 2, ct=noise)
    table = table_of(manifest, modalities={"ct": modality()}, features={"a": ["base_texture"]})
    assert feature(table, "ct_mean") == pytest.approx([factor * noise(n).mean() for n in (0, 1)])
    measured = table[f"simple:{modality.baseline}"].values
    assert measured == pytest.approx([baseline(noise(n)) for n in (0, 1)])


def test_a_step_and_an_extractor_define_only_what_they_need(tmp_path):
    manifest = image_cohort(tmp_path, 2, ct=noise, answer=lambda n: noise(n + 9))
    table = table_of(manifest, steps=[IgnoresAnswers()], features={"a": [Gappy()]})
    assert set(table["channel"].values) == {"ct"}
    assert set(table["depth"].values) == {"2D"}
    assert any("it has no vessel" in note for note in table.attrs["notes"])


@pytest.mark.parametrize(("step", "setting"), [("segment", "model"), ("skin", "vessels")])
def test_a_step_with_an_old_model_says_by_which_rules_its_images_were_read(step, setting):
    pytest.importorskip("keras")
    old = Path(__file__).parents[1] / "segmentation" / "format1"
    assert fusion.create(fusion.Step, step, **{setting: old}).learnt_conventions() == 1
