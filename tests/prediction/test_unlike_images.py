"""A new image is measured as the training ones were, or its sample alone goes without a call."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy.ndimage import gaussian_filter
from typer.testing import CliRunner

import fusion
from fusion.cli.app import app
from fusion.features.table.schema import ACQUISITION, FeatureInfo, new_table
from fusion.prediction.new_samples.unlike_acquisition import TrainedColumn, summarise_acquisition
from fusion.storage import read_arrays
from tests.features.cohorts import QUICK, study_of

FINE, COARSE = 1.5, 3.0  # The grain of the two classes, in micrometres.


class Microscope:
    """Writes simulated fields of 40 micrometres, whose grain tells the class."""

    def __init__(self, folder):
        self.folder, self.rng, self.count = folder, np.random.default_rng(0), 0

    def field(self, grain=FINE, size=1.0, mean=100):
        side = round(40 / size)
        pixels = gaussian_filter(self.rng.normal(size=(side, side)), grain / size, mode="wrap")
        return (mean + 15 * pixels / pixels.std()).clip(1, 254).astype(np.uint8)

    def save(self, pixels, size=1.0):
        self.count += 1
        about = {"metadata": {"axes": "CYX"[-pixels.ndim :]}}
        if size:
            about["metadata"]["unit"], about["resolution"] = "um", (1 / size, 1 / size)
        tifffile.imwrite(file := self.folder / f"{self.count}.tif", pixels, imagej=True, **about)
        return str(file)

    def train(self, cohort=None, steps=(), **columns):
        """Each keyword is a column, and makes a file from the class's grain."""
        columns = columns or {"x": lambda grain: self.save(self.field(grain))}
        grains = [FINE, COARSE] * 10
        rows = {name: list(map(make, grains)) for name, make in columns.items()}
        rows |= {"subject": [f"Anon{n}" for n in range(20)], "label": ["fine", "coarse"] * 10}
        pd.DataFrame(rows).to_csv(manifest := self.folder / "train.csv", index=False)
        study = study_of(manifest, cohort, compare=QUICK, steps=steps)
        return fusion.run(study, self.folder / "run", jobs=1)

    def predict(self, rows, **options):
        pd.DataFrame(rows).to_csv(manifest := self.folder / "new.csv", index=False)
        return fusion.predict(self.folder / "run", manifest, jobs=1, **options)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    scope = Microscope(tmp_path_factory.mktemp("trained"))
    scope.train()
    return scope


def damaged(scope):
    file = Path(scope.save(scope.field()))
    file.write_bytes(file.read_bytes()[:900])
    return str(file)


UNLIKE = {
    "much coarser than in training": lambda s: s.save(s.field(size=2), 2),
    "states no pixel size": lambda s: s.save(s.field(), None),
    "another bit depth": lambda s: s.save(s.field().astype(np.uint16) * 257),
    "another number of channels": lambda s: s.save(np.stack([s.field(), s.field()])),
    "is blank": lambda s: s.save(np.zeros((40, 40), np.uint8)),
    "far outside the training range": lambda s: s.save(s.field().astype(np.float32) * 1000),
    "size of the measured field": lambda s: s.save(s.field()[:28, :28]),
    "could not be measured": damaged,
    "none of the views": lambda s: "",
}


@pytest.mark.parametrize("use", ["best", "blend"])
@pytest.mark.parametrize("reason", UNLIKE)
def test_an_unlike_sample_loses_its_call_and_the_others_keep_theirs(trained, reason, use):
    sound = [trained.save(trained.field(grain)) for grain in (FINE, COARSE)]
    alone = trained.predict({"subject": [*"ac"], "x": sound}, use=use)
    files = [sound[0], UNLIKE[reason](trained), sound[1]]
    table = trained.predict({"subject": [*"abc"], "x": files}, use=use)
    assert reason in table["reason"][1]
    assert table.filter(regex="prediction|probability|score").iloc[1].isna().all()
    assert alone["prediction"].tolist() == ["fine", "coarse"]
    pd.testing.assert_frame_equal(table.drop(index=1).reset_index(drop=True), alone)
    assert any("got no call (1 of 3)" in note and reason in note for note in table.attrs["notes"])


@pytest.mark.parametrize("reason", [each for each in UNLIKE if "measured" not in each])
def test_a_manifest_of_only_unlike_samples_still_gets_its_table(trained, reason):
    table = trained.predict({"subject": [*"ab"], "x": [UNLIKE[reason](trained) for _ in "ab"]})
    assert table["prediction"].isna().all()
    assert table["reason"].str.contains(reason).all()


def test_a_manifest_without_a_usable_file_is_refused(trained):
    with pytest.raises(fusion.InputError, match="row 2"):
        trained.predict({"subject": ["a"], "x": [damaged(trained)]})


@pytest.mark.parametrize("size", [0.4, 0.65, 1.1])
def test_other_pixel_sizes_are_resampled_and_called_rightly(trained, size):
    files = [trained.save(trained.field(grain, size), size) for grain in [FINE, COARSE] * 3]
    table = trained.predict({"subject": range(6), "x": files})
    assert table["prediction"].tolist() == ["fine", "coarse"] * 3


@pytest.mark.parametrize("size", [0.5, 0.9, 1.15])
def test_resampling_a_feature_that_hardly_varied_costs_no_call(tmp_path, size):
    """Every field has the same variance, which resampling lowers by a few percent."""
    scope, grains = Microscope(tmp_path), {FINE: 1.0, COARSE: 1.6}
    scope.train(x=lambda grain: scope.save(scope.field(grains[grain])))
    files = [scope.save(scope.field(grain, size), size) for grain in [*grains.values()] * 4]
    table = scope.predict({"subject": range(8), "x": files})
    assert table["prediction"].tolist() == ["fine", "coarse"] * 4


@pytest.mark.parametrize("offset", [0, 2000])
def test_a_background_is_judged_by_its_noise(tmp_path, offset):
    scope = Microscope(tmp_path)

    def dark(grain=FINE, level=offset + 10, noise=2):
        light = 20 * (scope.field(grain).astype(int) - 105).clip(0)
        light[:, :20] = 0
        counts = light + level + scope.rng.normal(0, noise, light.shape)
        return scope.save(counts.round().clip(0).astype(np.uint16))

    def notes(**changed):
        table = scope.predict({"subject": range(8), "x": [dark(**changed) for _ in range(8)]})
        return " ".join(table.attrs["notes"])

    scope.train(x=dark)
    assert "background" not in notes()
    assert "background level of x" in notes(level=offset + 12)
    assert "background noise of x" in notes(noise=3)


def test_finer_pixels_get_no_call_where_nothing_is_resampled(tmp_path):
    scope = Microscope(tmp_path)
    scope.train({"resample": False})
    table = scope.predict({"subject": ["a"], "x": [scope.save(scope.field(size=0.5), 0.5)]})
    assert "much finer" in table["reason"][0]


def test_tiles_are_judged_as_one_sample_however_many_there_are(tmp_path):
    scope = Microscope(tmp_path)
    scope.train(steps=[{"use": "tiles", "size": 20}])
    unlike = [reason for reason in UNLIKE if "field" not in reason]
    files = [scope.save(scope.field()[:20]), *(UNLIKE[reason](scope) for reason in unlike)]
    table = scope.predict({"subject": range(len(files)), "x": files})
    assert table["prediction"][0] == "fine"
    assert all(each in found for each, found in zip(unlike, table["reason"][1:], strict=True))


def test_a_feature_table_carries_its_acquisition(trained):
    rows = {"subject": ["a"], "label": ["fine"], "x": [trained.save(trained.field(size=0.5), 0.5)]}
    pd.DataFrame(rows).to_csv(manifest := trained.folder / "other.csv", index=False)
    table = fusion.feature_table(study_of(manifest), jobs=1)
    found = fusion.load(trained.folder / "run").predictor().predict_table(table)
    assert "much finer" in found["reason"][0]


def test_a_subject_is_called_from_its_comparable_samples(trained):
    sound = [trained.save(trained.field()) for _ in range(2)]
    odd = [trained.save(trained.field(COARSE, size=2), 2) for _ in range(2)]
    table = trained.predict({"subject": [*"aaab"], "x": [odd[0], *sound, odd[1]]})
    assert table["subject_prediction"].tolist()[:3] == ["fine"] * 3
    assert table["subject_score"][0] == pytest.approx(table["score"][1:3].mean())
    assert table.filter(like="subject_").iloc[3].isna().all()
    assert "Some subjects were called from only some samples: a." in table.attrs["notes"]


def test_the_command_line_explains_and_can_be_overruled(trained, tmp_path):
    files = [trained.save(trained.field()), trained.save(trained.field(size=2), 2)]
    pd.DataFrame({"subject": [*"ab"], "x": files}).to_csv(new := tmp_path / "new.csv", index=False)
    command = ["predict", f"{trained.folder}/run", str(new), "--jobs", "1", "--force", "--out"]
    for flags, calls, note in (([], 1, "got no call"), (["--no-withhold"], 2, "As you asked")):
        done = CliRunner().invoke(app, [*command, str(out := tmp_path / "out.csv"), *flags])
        assert note in " ".join(done.output.split())
        table = pd.read_csv(out)
        assert table["prediction"].count() == table["probability"].count() == calls
        assert "much coarser" in table["reason"][1]


def test_the_stored_acquisition_names_nobody(trained):
    header, _ = read_arrays(file := trained.folder / "run/predictor.npz")
    assert header["reading"]["acquisition"]["pixel size of x"] == [1, 1]
    assert header["reading"]["acquisition"]["bit depth of x"] == ["8-bit"]
    assert b"Anon" not in file.read_bytes()


def test_a_view_that_is_not_used_costs_no_call(tmp_path):
    scope = Microscope(tmp_path)
    noise = lambda _: scope.save(scope.field())  # noqa: E731
    result = scope.train(x=lambda grain: scope.save(scope.field(grain)), other=noise)
    assert result.summary["best"]["views"] == ["x"]
    others = [make(scope) for make in UNLIKE.values()]
    rows = {"subject": range(len(others)), "x": list(map(noise, others)), "other": others}
    assert set(scope.predict(rows)["prediction"]) == {"fine"}


def test_unnamed_channels_must_be_the_same_ones(tmp_path):
    scope = Microscope(tmp_path)

    def channels(grain):
        return np.stack([scope.field(grain), scope.field(COARSE), scope.field(mean=170)])

    scope.train(x=lambda grain: scope.save(channels(grain)))
    orders = [[0, 1, 2], [1, 2], [2, 1, 0], [1, 0, 2]]
    files = [scope.save(channels(FINE)[order]) for order in orders]
    table = scope.predict({"subject": range(4), "x": files})
    assert table["prediction"][0] == "fine"
    assert table["prediction"][1:].isna().all()
    assert "number of channels" in table["reason"][1]
    assert table["reason"][2:].str.contains("unnamed channels.* seem to be").all()
    files = [scope.save(channels(grain)) for grain in [FINE, COARSE] * 15]
    assert scope.predict({"subject": range(30), "x": files})["prediction"].notna().all()


def described(**descriptors):
    return {f"{what.replace('_', ' ')} of pet": value for what, value in descriptors.items()}


@pytest.mark.parametrize(
    ("trained_units", "unit", "depth", "expected"),
    [
        (["SUV", "SUV"], "SUV", "12-bit", ""),
        (["SUV", "SUV"], "Bq/ml", "16-bit", "has values in Bq/ml"),
        (["SUV", "SUV"], "", "16-bit", "no stated unit"),
        (["SUV", ""], "", "16-bit", ""),
        (["", ""], "SUV", "16-bit", ""),
        (["", ""], "", "8-bit", "another bit depth"),
        (["", ""], "", "floating point", ""),
    ],
)
def test_units_and_bit_depths(trained_units, unit, depth, expected):
    rows = described(
        missing_or_blank_file=["no"] * 2,
        dimensions=["3D"] * 2,
        bit_depth=["16-bit"] * 2,
        unit_of_values=trained_units,
    )
    rows = {ACQUISITION + name: values for name, values in rows.items()}
    seen = summarise_acquisition(new_table(np.zeros((2, 1)), rows, [FeatureInfo("a", "pet")]))
    sample = described(dimensions="3D", bit_depth=depth, unit_of_values=unit)
    found = " ".join(TrainedColumn("pet", seen, ["pet"], "mm", None).reasons(sample))
    assert expected in found
    assert bool(found) == bool(expected)


def test_another_scanner_is_only_noted():
    seen = described(dimensions=["3D"], manufacturer=["A"], voltage=[100, 120])
    column = TrainedColumn("pet", seen, ["pet"], "mm", None)
    sample = described(dimensions="3D", manufacturer="B", voltage=130)
    assert not list(column.reasons(sample))
    assert list(column.novelties(sample)) == ["manufacturer of pet"]


def test_a_predictor_of_0_2_0_only_notes_what_it_would_withhold(tmp_path):
    run = shutil.copytree(Path(__file__).parents[1] / "results/format1/run", tmp_path / "run")
    rows = pd.read_csv(run / "features.csv")
    rows.loc[rows["subject"] == rows["subject"][0], rows.filter(regex="^(ct|pet)_").columns] *= 1e4
    rows.to_csv(tmp_path / "new.csv", index=False)
    fusion.load(run).save(tmp_path / "saved again")
    for source in (run, tmp_path / "saved again"):
        table = fusion.predict(source, tmp_path / "new.csv")
        assert table["prediction"].notna().all()
        assert "far outside" in table["reason"][0]
        assert any("from release 0.2.0" in note for note in table.attrs["notes"])
