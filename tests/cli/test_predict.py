from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fusion
from tests.features.cohorts import QUICK, arrays, image_cohort, noise, study_of, write

TILES = [{"use": "tiles", "size": 4}]


def telling(row):
    return noise(row) + 150 * (row % 2)


def trained(folder, columns=None, **sections):
    """A run in which only "ct" tells the labels apart, and its manifest without them."""
    columns = columns or {
        "pet": lambda row: noise(100 + row),
        "pet_mask": lambda row: np.ones((8, 8), np.uint8),
        "ct": telling,
        "ct_mask": lambda row: np.tri(8, k=4, dtype=np.uint8),
    }
    manifest = image_cohort(folder, 12, **columns)
    result = fusion.run(study_of(manifest, compare=QUICK, **sections), folder / "run", jobs=1)
    return result, pd.read_csv(manifest).drop(columns="label")


def predicted(cli, rows, more=""):
    rows.to_csv("new.csv", index=False)
    printed = cli(f"predict run new.csv --out out.csv --force --jobs 1 {more}")
    return pd.read_csv("out.csv", keep_default_na=False), " ".join(printed.split())


@pytest.mark.parametrize("steps", [[], TILES], ids=["whole", "patches"])
def test_only_the_views_that_are_needed_are_read(cli, tmp_path, steps):
    result, rows = trained(tmp_path, steps=steps)
    expected = result.predictor().predict_table(result.features)
    for file in tmp_path.glob("pet*.tif"):
        file.unlink()
    for given in (rows, rows.drop(columns=["pet", "pet_mask"]), rows.drop(columns="pet")):
        table, printed = predicted(cli, given)
        assert "by best on ct:" in printed
        assert printed.count("Note") == 1
        assert "very features of a training sample" in printed
        assert table["prediction"].tolist() == ["a", "b"] * 6
        np.testing.assert_allclose(table["probability"], expected["probability"])
    assert "".join(predicted(cli, pd.read_csv("run/features.csv"))[0]["prediction"]) == "ab" * 6


def test_absent_columns_are_refused_and_empty_cells_kept(cli, tmp_path):
    _, rows = trained(tmp_path)
    for column in ("ct", "ct_mask"):
        rows.drop(columns=column).to_csv("new.csv", index=False)
        assert f"needs the column {column}." in cli("predict run new.csv --out x.csv", 2)
        for count in (1, 3):
            gap = rows[:count].assign(**{column: ["", *rows[column][1:count]]})
            table, printed = predicted(cli, gap)
            assert table["missing"].tolist() == ["ct", "", ""][:count]
            assert "none of the views" in printed


def test_subjects_are_the_means_of_their_samples(cli, tmp_path):
    _, rows = trained(tmp_path)
    rows = rows.drop(columns="subject").assign(donor=["x", "y"] * 6)
    assert "each sample is its own subject" in predicted(cli, rows)[1]
    table, _ = predicted(cli, rows, "--subject donor")
    means = table.groupby("subject")["score"].transform("mean")
    np.testing.assert_allclose(table["subject_score"], means)


def test_patches_that_training_averaged_are_averaged_again(cli, tmp_path):
    columns = {"pet": lambda row: noise(100 + row, (12, 12)), "ct": telling}
    result, rows = trained(tmp_path, columns, steps=TILES)
    expected = result.predictor().predict_table(result.features)
    table, printed = predicted(cli, rows.drop(columns="pet"))
    assert "were averaged" in printed
    np.testing.assert_allclose(table["score"], expected["score"])


def test_files_that_settings_name_travel_with_the_predictor(cli, tmp_path):
    spectra = write(tmp_path / "spectra.csv", "wavenumber,fat,meat", "2850,1,0.2", "2930,0.8,1")
    srs = {"bands": {"2850": "low", "2930": "high"}, "spectra": str(spectra)}
    columns = {"low": telling, "high": lambda row: noise(100 + row)}
    result, rows = trained(tmp_path, columns, modalities={"srs": srs})
    expected = result.predictor().predict_table(result.features)
    write(spectra, "wavenumber,fat,meat", "2850,0.1,5", "2930,3,1")
    np.testing.assert_allclose(predicted(cli, rows)[0]["score"], expected["score"])
    assert str(tmp_path).encode() not in Path("run/predictor.npz").read_bytes()


def test_views_in_other_files_and_the_output_guard(cli):
    views, labels, subjects = arrays()
    pd.DataFrame({"subject": subjects, "label": labels}).to_csv("train.csv", index=False)
    frame = pd.DataFrame(views["ct"], columns=["x", "y"]).assign(subject=subjects)
    frame.to_csv("ct.csv", index=False)
    options = "--label label --subject subject --repeats 1 --permutations 0 --jobs 1"
    cli(f"compare train.csv --view ct=ct.csv {options} --out run")
    frame[:4].to_csv("later.csv", index=False)
    table, _ = predicted(cli, frame[["subject"]][:4], "--view ct=later.csv")
    expected = fusion.load("run").predictor().predict_table({"ct": frame[["x", "y"]][:4]})
    np.testing.assert_allclose(table["probability"], expected["probability"])

    before = Path("out.csv").read_bytes()
    assert "--force" in cli("predict run train.csv --out out.csv", 2)
    assert Path("out.csv").read_bytes() == before
    for name in ("train", "ct"):
        assert "own input" in cli(f"predict run train.csv --out {name}.csv --force", 2)
    for run in ("run", "run/predictor.npz"):
        assert "own input" in cli(f"predict {run} train.csv --out run/predictions.csv --force", 2)
    assert "pickle" not in cli("predict train.csv run --out x.csv", 2)
    assert "best, blend" in cli("predict run train.csv --out x.csv --use worst", 2)
    assert "no run folder" in cli("predict absent train.csv --out x.csv", 2)
    assert "no view 'cf'" in cli("predict run train.csv --out x.csv --view cf=ct.csv", 2)


@pytest.mark.parametrize(("old", "new"), [("old/t", "new/t"), ("elsewhere", "new")])
def test_new_samples_never_take_the_training_tables_features(cli, tmp_path, old, new):
    labels = np.arange(12) % 2
    rows = pd.DataFrame({"subject": [f"p{n}" for n in range(12)]})  # Both cohorts count from 0.
    for folder, tables, truth in (("old", old, labels), ("new", new, 1 - labels)):
        for each in (folder, tables):
            Path(each).mkdir(exist_ok=True)
        rows.assign(label=truth).to_csv(f"{folder}/rows.csv", index=False)
        rows.assign(x=50 * truth + np.arange(12)).to_csv(f"{tables}/ct.csv", index=False)
    options = "--label label --subject subject --repeats 1 --permutations 0 --model ridge --jobs 1"
    cli(f"compare old/rows.csv --view ct={old}/ct.csv {options} --out run")
    assert fusion.predict("run", "new/rows.csv")["prediction"].tolist() == ["1", "0"] * 6
    assert str(tmp_path).encode() not in Path("run/predictor.npz").read_bytes()


@pytest.mark.parametrize("strategy", ["concatenation", "greedy"])
def test_one_new_row_of_a_table_with_some_views(cli, strategy):
    rng, labels = np.random.default_rng(0), np.arange(40) % 2
    shared = 5 * rng.normal(size=40)  # Only the difference of a and b tells the label.
    rows = pd.DataFrame({"A1": shared + 3 * labels, "B1": shared, "C1": rng.normal(size=40)})
    rows.assign(label=labels).to_csv("train.csv", index=False)
    views = " ".join(f"--view {name}={name.upper()}*" for name in "abc")
    options = "--label label --subject-per-row --repeats 1 --permutations 0 --model logistic"
    cli(f"compare train.csv {views} {options} --strategy {strategy} --jobs 1 --out run")
    table, printed = predicted(cli, rows[:1].drop(columns="C1").assign(B1=""))
    assert "on a + b:" in printed
    assert table["missing"].tolist() == ["b"]
    rows.drop(columns="B1").to_csv("new.csv", index=False)
    assert "The view b" in cli("predict run new.csv --out x.csv", 2)
