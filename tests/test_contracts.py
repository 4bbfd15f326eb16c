"""Every built-in entry keeps its contract, and faulty entries are caught."""

import os
import pickle
import re
from dataclasses import replace

import numpy as np
import pytest

import fusion
from fusion.evaluation.inference import intervals
from fusion.registry import BUILT_IN, catalogue
from fusion.testing import check, check_named
from tests.networks.small_model import save_small_model
from tests.networks.small_onnx import save_small_onnx
from tests.readers import constructed
from tests.readers.drawings import write_drawing
from tests.readers.pyramids import write_ome_zarr
from tests.segmenters.small_resnet import save_small_resnet

LISTINGS = [each for each in catalogue().listings if each.source == BUILT_IN]
NETWORK_SIZES = {
    **dict.fromkeys(("vgg16", "resnet50", "densenet121", "mobilenetv2"), 32),
    "inceptionv3": 75,
    "dinov2": 28,
}
DEMO_SUBJECTS = {"ct": 6, "confocal": 6, "histology": 2, "rsom": 8, "osteon": 12, "null": 12}
DEMO_SUBJECTS |= {"mice": 8, "hospital": 8}
PIXELS = np.arange(120, dtype=np.uint8).reshape(10, 12)


def example_files(reader, folder):
    """A file for each suffix of the reader that can be written here."""
    import SimpleITK
    import tifffile
    from PIL import Image

    paths = []
    for suffix in reader.suffixes:
        path = folder / f"example{suffix}"
        if suffix in (".tif", ".tiff"):
            tifffile.imwrite(path, PIXELS)
        elif suffix in (".png", ".jpg", ".bmp"):
            Image.fromarray(PIXELS).save(path)
        elif suffix in (".nii", ".nii.gz", ".nrrd", ".mha", ".dcm"):
            SimpleITK.WriteImage(SimpleITK.GetImageFromArray(PIXELS.reshape(2, 5, 12)), str(path))
        elif suffix in (".roi", ".json", ".geojson"):
            write_drawing(path, [(2, 1), (9, 3), (4, 8)])
        elif suffix == ".zarr":
            write_ome_zarr(path, [PIXELS], "yx")
        elif not constructed.example(path, PIXELS):
            continue
        paths.append(path)
    return paths


def case_of(listing):
    slow = listing.kind == "demo" or listing.extra == "deep"
    return pytest.param(
        listing, id=f"{listing.kind}-{listing.name}", marks=[pytest.mark.slow] * slow
    )


@pytest.mark.parametrize("listing", list(map(case_of, LISTINGS)))
def test_built_in_entry(listing, tmp_path, request, monkeypatch):
    if not listing.available:
        pytest.skip(f"needs {', '.join(listing.missing)}")
    monkeypatch.setattr(intervals, "BOOTSTRAPS", 20)  # The runs that analyses get have subgroups.
    examples = []
    if listing.kind == "reader":
        examples = example_files(fusion.create(fusion.Reader, listing.name), tmp_path)
    if listing.name == "squares":  # The usual examples are smaller than its default size.
        image = fusion.as_image(np.ones((2, 60, 64)), "zyx")
        examples = [fusion.Sample("example", {"ct": image}, {"ct": image > 0})]
    if listing.name == "skin":
        band = fusion.as_image(PIXELS.reshape(10, 3, 4), "zyx", spacing={"z": 20}, unit="µm")
        projection = fusion.create(fusion.Step, "skin_projection")
        examples = [projection.apply(fusion.Sample("example", {"low": band}))]
    if listing.name == "nd2":  # No library writes this format.
        examples = sorted(request.getfixturevalue("data").glob("formats/nd2/*.nd2"))
    few = {}
    if listing.kind == "demo" and listing.name in DEMO_SUBJECTS:
        few = {"subjects": DEMO_SUBJECTS[listing.name]}
    if listing.kind == "extractor" and listing.name in NETWORK_SIZES:
        few = {"size": NETWORK_SIZES[listing.name], "slices": 2}
    if listing.name == "keras_model":
        few = {"file": save_small_model(tmp_path / "own.keras"), "input_range": (0, 1)}
    if listing.name == "onnx":
        few = {"file": save_small_onnx(tmp_path / "own.onnx"), "input_range": (0, 1)}
    if (listing.kind, listing.name) == ("step", "segment"):
        few = {"segmenter": "threshold"}
    if listing.kind == "segmenter" and listing.name not in ("nuclei", "threshold", "tubeness"):
        few = {"width": 2, "epochs": 1, "least_steps": 1}
        pretrained = listing.name == "unet_resnet34"
        few |= {"folder": save_small_resnet(tmp_path)} if pretrained else {"depth": 1}
    check_named(listing.kind, listing.name, examples=examples, **few)


@pytest.mark.parametrize(
    ("kind", "name", "settings"),
    [
        ("extractor", "glcm", {"levels": 8, "distance": [1, 3]}),
        ("step", "tiles", {"size": [2, 8, 8]}),
        ("strategy", "late", {"weights": "score"}),
    ],
)
def test_built_in_entry_with_settings(kind, name, settings):
    check_named(kind, name, **settings)


class Mean(fusion.Extractor):
    fault: str = ""

    def features(self, ndim):
        return ["mean", "mean"] if self.fault == "names" else ["mean"]

    def extract(self, regions):
        means = np.array([[self.measure(each)] * len(self.features(2)) for each in regions])
        return {"flat": means.ravel(), "batch": means - means.mean()}.get(self.fault, means)

    def measure(self, region):
        values = region.values.astype(float)
        match self.fault:
            case "writes":
                region.image[~region.mask] = 0
            case "random":
                return np.random.default_rng().random()
            case "process":
                return os.getpid()
            case "context":
                return region.image.mean()
            case "floats":
                np.finfo(region.image.dtype)
            case "strides":
                memoryview(region.image).cast("B")
            case "pixel":
                return values[1]
            case "constant":
                return 1 / float(np.ptp(values)) if len(values) > 1 else np.nan
            case "refuses":
                raise fusion.InputError("No.")
        return values.mean()


class Surround(Mean):
    reads_context = True


class FlatRatio(fusion.Extractor):
    needs_channels = ("a", "b")
    needs_masks = ("core",)

    def features(self, ndim):
        if ndim == 3:
            raise fusion.InputError("It measures 2D images only.")
        return ["ratio"]

    def extract(self, regions):
        ratios = [(each.channels["a"] > each.channels["b"], each) for each in regions]
        return [[(above & each.masks["core"])[each.mask].mean()] for above, each in ratios]


class Difference(fusion.Modality):
    example_bands = ("on", "off")
    fault: str = ""

    def channels(self, bands):
        image = bands["on"].astype(float) - bands["off"]
        if self.fault == "writes":
            bands["on"].values[:] = 0
        return {"signal": {"bare": image.values, "grid": image[1:]}.get(self.fault, image)}


class Proposing(Difference):
    steps = ("no_such_step",)


class Cutting(fusion.Step):
    fault: str = ""

    def apply(self, sample):
        if self.fault == "writes":
            sample.masks.clear()
        if self.fault == "grid":
            return replace(sample, images={name: x[1:] for name, x in sample.images.items()})
        start = 500 if self.fault == "outside" else 0
        patch = fusion.Patch("corner", (slice(start, start + 4),))
        return replace(sample, patches={"whole": [patch] * (2 if self.fault == "names" else 1)})


class Arrays(fusion.Reader):
    suffixes = (".npy",)
    dims: tuple[str, str] = ("y", "x")

    def read(self, path, choose):
        return fusion.as_image(np.load(path), self.dims)


class Joined(fusion.Strategy):
    fault: str = ""

    def predict(self, fold, subsets, model):
        predicted = fold.predict(model, subsets)
        match self.fault:
            case "flat":
                return predicted[:, :, 0]
            case "batch":
                return predicted / len(subsets)
            case "rows":
                return predicted - predicted.mean(axis=1, keepdims=True)
            case "labels":
                return predicted + fold.source.data.targets[fold.test_rows]
            case "squares":
                return predicted**2
            case "writes":
                fold.targets[0] = 0.5
        return predicted

    def linear(self):
        return True


class Prior(fusion.Model):
    smoother = True
    fault: str = ""

    def estimator(self, task, rows, features, seed):
        from sklearn.dummy import DummyClassifier, DummyRegressor

        if self.fault == "classes" and task == "regression":
            return DummyClassifier(strategy="constant")
        return DummyRegressor(strategy="median" if self.fault == "median" else "mean")

    def smooth(self, fold, subsets):
        return np.tile(fold.prior, (len(subsets), len(fold.test[0]), 1))


class Error(fusion.Metric):
    higher_is_better = False
    fault: str = ""

    def score(self, truth, predicted):
        if self.fault == "writes":
            predicted.clip(0, 1, out=predicted)
        errors = np.abs(predicted - truth).mean(axis=(1, 2))
        faults = {"scalar": errors.mean(), "batch": errors / len(errors), "sign": -errors}
        return faults.get(self.fault, errors)


class NarrowError(Error):
    limits = (0.0, 0.5)


class RelativeError(Error):
    relative = True


class Halving(fusion.Segmenter):
    fault: str = ""

    def fit(self, lesson):
        place = lesson.scratch if self.fault == "scratch" else lesson.folder
        (place / "level").write_bytes(pickle.dumps(128) if self.fault == "pickle" else b"128")
        return []

    def predict(self, image, folder):
        scores = np.float32(image[:2] > int((folder / "level").read_text()))
        return {"range": 2 * scores, "shape": scores[:, 1:]}.get(self.fault, scores)


class Unseeded(fusion.Demo):
    def write(self, folder, seed):
        (folder / "manifest.csv").write_text("subject\na\n")
        study = folder / "study.toml"
        study.write_text('[cohort]\nmanifest = "manifest.csv"\nsubject = "subject"\n')
        return study


def local_entry():
    class Local(Mean):
        pass

    return Local()


SOUND = [Mean(), Surround(fault="context"), FlatRatio(), Difference(), Cutting(), Prior(), Error()]
SOUND += [Halving()]
FAULTY = [
    (Halving(fault="scratch"), "writes its model into the lesson's folder"),
    (Halving(fault="pickle"), "writes no pickle"),
    (Halving(fault="range"), "gives scores from 0 to 1"),
    (Halving(fault="shape"), "returns the shape (outputs, y, x)"),
    (local_entry(), "survives pickling"),
    (Mean(fault="names"), "has unique feature names"),
    (Mean(fault="flat"), "returns the shape (regions, features)"),
    (Mean(fault="batch"), "gives the same values in a batch as one by one"),
    (Mean(fault="writes"), "leaves its input untouched"),
    (Mean(fault="random"), "is deterministic"),
    (Mean(fault="process"), "gives the same result in a worker process"),
    (Mean(fault="context"), "ignores pixels outside the mask"),
    (Mean(fault="floats"), "accepts bool images"),
    (Mean(fault="strides"), "gives the same values for read-only, strided arrays"),
    (Mean(fault="pixel"), "accepts a region of one pixel"),
    (Mean(fault="constant"), "accepts a constant region"),
    (Mean(fault="refuses"), "accepts at least one of the examples"),
    (Difference(fault="writes"), "leaves its input untouched"),
    (Difference(fault="bare"), "gives each channel as a (y, x) or (z, y, x) DataArray"),
    (Difference(fault="grid"), "keeps its channels on the first band's grid"),
    (Proposing(), "proposes registered steps"),
    (Cutting(fault="writes"), "leaves its input untouched"),
    (Cutting(fault="grid"), "keeps each mask on its channel's grid"),
    (Cutting(fault="outside"), "lays patches inside the image"),
    (Cutting(fault="names"), "has unique patch names"),
    (Arrays(), "is checked on example files"),
    (Joined(fault="flat"), "returns the shape (subsets, held-out rows, outputs)"),
    (Joined(fault="batch"), "predicts the same for a subset alone as in a batch"),
    (Joined(fault="rows"), "predicts each held-out row without the others"),
    (Joined(fault="labels"), "uses no held-out label"),
    (Joined(fault="squares"), "is linear in the targets"),
    (Joined(fault="writes"), "leaves its input untouched"),
    (Prior(fault="median"), "predicts with smooth what its estimator predicts"),
    (Prior(fault="classes"), "handles the task 'regression'"),
    (Error(fault="scalar"), "returns the shape (candidates,)"),
    (Error(fault="batch"), "scores candidates together as it does one by one"),
    (Error(fault="sign"), "scores a perfect prediction best"),
    (Error(fault="writes"), "leaves its input untouched"),
    (NarrowError(), "stays within its limits"),
    (RelativeError(), "sets relative exactly if"),
    (Unseeded(), "simulates another cohort for another seed"),
]


@pytest.mark.parametrize("entry", SOUND, ids=repr)
def test_sound_entry_passes(entry):
    check(entry)


@pytest.mark.parametrize(("entry", "rule"), FAULTY, ids=[repr(entry) for entry, _ in FAULTY])
def test_fault_is_named(entry, rule):
    message = f"The {entry.kind} '{type(entry).__name__}' breaks the rule that it {rule}"
    with pytest.raises(AssertionError, match=re.escape(message)):
        check(entry)


def test_reader_must_name_its_axes(tmp_path):
    np.save(path := tmp_path / "example.npy", PIXELS)
    check(Arrays(), [path])
    with pytest.raises(AssertionError, match="names its axes y and x"):
        check(Arrays(dims=("row", "column")), [path])


def test_a_class_or_an_unknown_kind_is_refused():
    with pytest.raises(TypeError, match="Pass an instance"):
        check(Mean)
    with pytest.raises(fusion.InputError, match="Did you mean 'extractor'"):
        check_named("extracter", "glcm")
