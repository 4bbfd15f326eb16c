"""The rules that all kinds share are enforced for each kind."""

import os
import re
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import fusion
from fusion.testing import check

CALLS = count()
RULES = {
    "drifts": "is deterministic",
    "process": "gives the same result in a worker process",
    "writes": "leaves its input untouched",
    "empty": "accepts empty masks",
    "rows": "predicts each held-out row without the others",
}


class Faulty(fusion.Entry):
    fault: str = ""
    home: int = 0

    def error(self, given=None, mask=(True,)):
        """0, unless the fault shows."""
        if self.fault == "writes":
            given.flat[0] = not given.flat[0]
        if self.fault == "empty":
            np.flatnonzero(mask).min()
        if self.fault == "drifts":
            return next(CALLS)
        return int(self.fault == "process" and os.getpid() != self.home)


class Reader(Faulty, fusion.Reader):
    suffixes = (".npy",)

    def read(self, path, choose):
        pixels = np.load(path)
        if self.fault == "writes":
            path.write_bytes(path.read_bytes() + b" ")
        return fusion.as_image(pixels + self.error(pixels.copy()), "yx")


class TableFormat(Faulty, fusion.TableFormat):
    example_headers = ("Well", "Area", "Count")

    def recognises(self, headers):
        return "Well" in headers

    def measurements(self, headers):
        error = self.error(np.zeros(1))
        if self.fault == "writes":
            headers.reverse()
        return [header for header in headers if header != "Well"] * (1 + error)


class Modality(Faulty, fusion.Modality):
    def channels(self, bands):
        return {"one": bands["image"] + float(self.error(bands["image"].values))}


class Rescaling(Faulty, fusion.Modality):
    def channels(self, bands):
        return bands

    def rescale(self, channel, inside):
        return channel + float(self.error(channel.values, True if inside is None else inside))


class Step(Faulty, fusion.Step):
    def needs_columns(self):
        return ["dose"]

    def apply(self, sample):
        error = self.error(sample.images["masked"].values, sample.masks["masked"].values)
        return replace(sample, findings={**sample.findings, "dose": sample.cells["dose"] + error})


class Segmenter(Faulty, fusion.Segmenter):
    learns = False

    def predict(self, image, folder):
        return np.full(image.shape, 1 / (1 + self.error(image)), np.float32)


class Learning(Faulty, fusion.Segmenter):
    def fit(self, lesson):
        (lesson.folder / "level").write_text(str(self.error(lesson.train[0].image)))
        return []

    def predict(self, image, folder):
        return np.full(image[:2].shape, 1 / (1 + int((folder / "level").read_text())), np.float32)


class Extractor(Faulty, fusion.Extractor):
    needs_masks = ("core",)

    def features(self, ndim):
        return ["error"]

    def extract(self, regions):
        return [[self.error(region.image, region.masks["core"])] for region in regions]


class Strategy(Faulty, fusion.Strategy):
    def predict(self, fold, subsets, model):
        leak = fold.test[0].mean() if self.fault == "rows" else 0
        return fold.predict(model, subsets) + self.error(fold.targets) + leak


class Regressor(Ridge):
    def __init__(self, entry=None):
        super().__init__()
        self.entry = entry

    def predict(self, rows):
        leak = rows.mean() if self.entry.fault == "rows" else 0
        return super().predict(rows) + self.entry.error() + leak


class Model(Faulty, fusion.Model):
    tasks = ("regression",)

    def estimator(self, task, rows, features, seed):
        return Regressor(self)


class Selector(Faulty, fusion.Selector):
    def rank(self, training):
        return np.roll(np.arange(training.features.shape[1]), self.error(training.features))


class Metric(Faulty, fusion.Metric):
    def score(self, truth, predicted):
        return self.error(predicted) - np.abs(predicted - truth).mean(axis=(1, 2))


class MaskMetric(Faulty, fusion.MaskMetric):
    def compare(self, reference, found, spacing):
        return self.error(found, found) + (reference == found).mean()


class Demo(Faulty, fusion.Demo):
    def write(self, folder, seed):
        (folder / "manifest.csv").write_text(f"subject\ns{seed + self.error()}\n")
        study = folder / "study.toml"
        study.write_text('[cohort]\nmanifest = "manifest.csv"\nsubject = "subject"\n')
        return study


FAULTS = {
    Reader: "drifts process writes",
    TableFormat: "drifts process writes",
    Modality: "drifts process writes",
    Rescaling: "drifts process writes empty",
    Step: "drifts process writes empty",
    Segmenter: "drifts process writes",
    Learning: "drifts writes",
    Extractor: "drifts process writes empty",
    Strategy: "drifts process writes rows",
    Model: "drifts process rows",
    Selector: "drifts process writes",
    Metric: "drifts process writes",
    MaskMetric: "drifts process writes empty",
    Demo: "drifts process",
}


@pytest.mark.parametrize(
    ("entry", "fault"), [(entry, fault) for entry in FAULTS for fault in FAULTS[entry].split()]
)
def test_fault_is_named(entry, fault, tmp_path):
    with pytest.raises(AssertionError, match=re.escape(RULES[fault])):
        check(entry(fault=fault, home=os.getpid()), examples(entry, tmp_path))


@pytest.mark.parametrize("entry", FAULTS)
def test_without_its_fault_it_passes(entry, tmp_path):
    check(entry(), examples(entry, tmp_path))


def examples(entry, folder):
    np.save(path := folder / "example.npy", np.arange(12).reshape(3, 4))
    return [path] if entry is Reader else []
