import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
from PIL import Image

import fusion
from fusion import InputError
from fusion.cohort.images.reading.readers import Readers
from fusion.evaluation import plan
from fusion.features.extraction import sample_job
from fusion.features.table import schema
from fusion.report.figures.contact_sheet import OUTLINE
from tests.features.cohorts import QUICK, feature, image_cohort, noise, study_of, table_of, write


def pet(row):
    return noise(100 + row)


def counted(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(given) or function(*given))
    return calls


def test_all_kinds_of_problem_come_in_one_message(cli, tmp_path):
    image_cohort(tmp_path, 40, ct=noise, pet=pet)
    for row in range(30):
        (tmp_path / f"ct{row}.tif").unlink()
    for name in ("ct39.tif", "pet39.tif"):
        (tmp_path / name).write_bytes(b"II*\0broken")
    message = cli("check manifest.csv --model kn --extractor glmc --positive c --site centre", 2)
    wanted = ["'knn'", "'glcm'", "No label is 'c'", "'centre'", "ct0.tif", "ct39.tif", "pet39.tif"]
    assert [each for each in wanted if each not in message] == []
    assert not list(tmp_path.glob("*.png"))


def test_a_check_foretells_the_run(tmp_path, feature_cache):
    manifest = image_cohort(tmp_path, 12, ct=noise, pet=pet, mr=lambda row: noise(200 + row))
    compare = {**QUICK, "strategies": ["concatenation", "late", "greedy"]}
    study = study_of(manifest, steps=[{"use": "tiles", "size": 4}], compare=compare)
    check = fusion.check(study, jobs=1)
    assert not any(feature_cache.iterdir())
    summary = fusion.run(study, jobs=1).summary
    names = ("subjects", "classes", "samples", "rows", "views", "candidates")
    assert [getattr(check, name) for name in names] == [summary[name] for name in names]
    assert check.channels.loc["ct"].tolist() == [12, "8 x 8", "not stated", "uint16", "none"]


def test_a_table_of_features_is_checked_too(cli, tmp_path):
    write(
        tmp_path / "t.csv",
        "subject,label,x",
        *(f"P{n},{'ab'[n % 2]},{n * n % 7}" for n in range(8)),
    )
    assert "4 a, 4 b" in cli("check t.csv --view v=x")
    assert not list(tmp_path.glob("*.png"))


def test_a_run_finds_its_last_file_broken_before_extracting(tmp_path, monkeypatch):
    manifest = image_cohort(tmp_path, 12, ct=noise)
    (tmp_path / "ct11.tif").write_bytes(b"")
    extractions = counted(monkeypatch, sample_job, "measure")
    with pytest.raises(InputError, match=r"ct11\.tif"):
        fusion.run(study_of(manifest, compare=QUICK), jobs=1)
    assert not extractions


def test_cached_images_are_never_read(tmp_path, monkeypatch):
    study = study_of(image_cohort(tmp_path, 12, ct=noise))
    first = fusion.feature_table(study, jobs=1)
    reads = counted(monkeypatch, Readers, "read")
    assert fusion.feature_table(study, jobs=1).identical(first)
    assert not reads


def scaled(path, pixels, odd):
    scale = {"resolution": (2.0 + odd, 2.0 + odd), "metadata": {"unit": "um"}}
    tifffile.imwrite(path, pixels, imagej=True, **scale)


def narrowed(path, pixels, odd):
    tifffile.imwrite(path, pixels.astype(np.uint8 if odd else np.uint16))


def stacked(path, pixels, odd):
    pixels = np.stack([pixels, pixels.T]) if odd else pixels
    tifffile.imwrite(path, pixels, imagej=True, metadata={"axes": "ZYX"[-pixels.ndim :]})


def clipped(path, pixels, odd):
    tifffile.imwrite(path, np.where(odd & (pixels > 100), 4095, pixels).astype(np.uint16))


@pytest.mark.parametrize("follows", [True, False])
@pytest.mark.parametrize(
    ("save", "finding", "descriptor"),
    [
        (scaled, "were resampled", "pixel size of ct"),
        (narrowed, "bit depths", "bit depth of ct"),
        (stacked, "2D and 3D", "dimensions of ct"),
        (clipped, "satur", "saturation of ct"),
    ],
)
def test_differences_in_acquisition_are_noted(tmp_path, save, finding, descriptor, follows):
    study = study_of(image_cohort(tmp_path, 12, ct=noise), compare=QUICK)
    for row in range(12):
        save(tmp_path / f"ct{row}.tif", noise(row), bool(row % 2) if follows else row < 6)
    check, summary = fusion.check(study, jobs=1), fusion.run(study, jobs=1).summary
    (note,) = (note for note in check.notes if finding in note)
    assert note in summary["notes"]
    assert check.acquisition.loc[descriptor, "follows_label"] == follows
    assert check.confounding == ("inseparable" if follows else "unrelated")
    assert check.confounding == summary["acquisition"]["status"]


def test_the_contact_sheet_is_bounded_and_outlines_masks(tmp_path):
    sizes = set()
    for count in (60, 120):
        manifest = image_cohort(tmp_path, count, ct=noise, mask=lambda _: np.eye(8, dtype=np.uint8))
        with Image.open(fusion.check(manifest, tmp_path / "s.png", jobs=1).contact_sheet) as sheet:
            sizes.add(sheet.size)
            assert (np.array(sheet) == OUTLINE).all(axis=2).any()
    assert len(sizes) == 1


def test_the_contact_sheet_replaces_only_its_own_kind(cli, tmp_path):
    image_cohort(tmp_path, ct=noise)
    mine = write(tmp_path / "fusion-check.png", "mine")
    for _ in range(2):
        assert "fusion-check-2.png" in cli("check manifest.csv")
    assert "--force" in cli("check manifest.csv --out fusion-check.png", 2)
    assert mine.read_text() == "mine\n"


@pytest.mark.parametrize(
    ("option", "meant"),
    [
        ("--search foward", "forward"),
        ("--scheme k-fold", "kfold"),
        ("--task binray", "binary"),
        ("--model KNN", "knn"),
        ("--cost ctt=1", "ct"),
    ],
)
def test_mistyped_values_get_the_nearest(cli, tmp_path, option, meant):
    image_cohort(tmp_path, ct=noise)
    assert f"Did you mean '{meant}'" in cli(f"check manifest.csv {option}", 2)


@pytest.mark.parametrize(
    ("module", "limit", "value"),
    [
        (schema, "MOST_ROWS", 3),
        (schema, "MOST_ROWS", 40),
        (schema, "MOST_CELLS", 1000),
        (plan, "MOST_CANDIDATES", 2),
        (plan, "MOST_PREDICTIONS", 20),
    ],
)
def test_limits_are_met_before_extracting(tmp_path, monkeypatch, module, limit, value):
    manifest = image_cohort(tmp_path, 12, ct=noise, pet=pet)
    monkeypatch.setattr(module, limit, value)
    extractions = counted(monkeypatch, sample_job, "measure")
    with pytest.raises(InputError, match=f"limit (is|of) {value:,}"):
        fusion.run(study_of(manifest, steps=[{"use": "tiles", "size": 4}], compare=QUICK), jobs=1)
    assert not extractions


def test_a_check_tries_the_extractors(tmp_path):
    features = {"fine": {"use": "radiomics", "bin_width": 0.001}}
    with pytest.raises(InputError, match="levels"):
        fusion.check(study_of(image_cohort(tmp_path, ct=noise), features=features), jobs=1)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "fusion", "check", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "fusion.study", "PIL"}


def test_pixels_that_are_not_finite_are_left_out_and_counted(tmp_path):
    def holed(row):
        pixels = noise(row).astype(np.float32)
        pixels[0, :2] = np.nan, np.inf
        return pixels

    found = table_of(image_cohort(tmp_path, ct=holed))
    assert feature(found, "ct_firstorder_Mean")[0] == pytest.approx(noise(0).flat[2:].mean())
    assert "8 NaN or infinite pixels of ct" in found.attrs["notes"][0]


def test_empty_tiny_and_flat_regions_do_not_stop_a_run(tmp_path):
    manifest = image_cohort(
        tmp_path,
        12,
        ct=lambda row: noise(row) * (row != 2),
        mask=lambda row: np.uint8(np.arange(64).reshape(8, 8) < {0: 0, 1: 1}.get(row, 64)),
    )
    summary = fusion.run(study_of(manifest, compare=QUICK), jobs=1).summary
    assert summary["subjects"] == 10
    empty, blank = summary["excluded"][:2]
    assert (empty["subject"], empty["reason"]) == ("P0", "its region is empty")
    assert blank["subject"] == "P2"
    assert "blank" in blank["reason"]


def test_named_channels_are_matched_whatever_their_order(tmp_path):
    manifest = image_cohort(tmp_path, srs=noise)
    for row in range(4):
        order = slice(None, None, 1 if row % 2 else -1)
        about = {"axes": "CYX", "Channel": {"Name": ["lipid", "protein"][order]}}
        pixels = np.stack([noise(row), pet(row)][order])
        tifffile.imwrite(tmp_path / f"srs{row}.tif", pixels, ome=True, metadata=about)
    means = feature(table_of(manifest), "srs_lipid_firstorder_Mean")
    assert means == pytest.approx([noise(row).mean() for row in range(4)])


def test_spellings_of_a_header_a_class_and_a_subject_are_one(tmp_path):
    labels = ["Tumor", "normal", "tumor ", "Normal"]
    rows = [f"{('P0', ' p0')[n // 4]}{n % 4},{labels[n % 4]},{n * n}" for n in range(8)]
    manifest = write(tmp_path / "t.csv", "Patient ID ,label,x", *rows)
    check = fusion.check(study_of(manifest, {"subject": "patient id"}, views={"v": "x"}))
    assert (check.subjects, list(check.classes.values())) == (4, [2, 2])


def test_a_name_that_the_terminal_cannot_show_is_escaped(tmp_path, monkeypatch):
    rows = (f"P{n},{'ëb'[n % 2]},{n * n % 7}" for n in range(8))
    manifest = write(tmp_path / "t.csv", "subject,label,x", *rows)
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    command = [sys.executable, "-m", "fusion", "check", manifest, "--view", "v=x"]
    assert rb"4 \xeb" in subprocess.check_output(command, cwd=tmp_path)


def test_a_slow_first_use_is_not_counted_for_every_small_image(tmp_path, monkeypatch):
    manifest = image_cohort(tmp_path, 20, ct=noise)
    ticks = iter([0, *np.arange(60, 61, 0.01)])  # The first sample takes a minute to compile.
    monkeypatch.setattr(
        "fusion.pipeline.check.timing.time", SimpleNamespace(perf_counter=lambda: next(ticks))
    )
    assert fusion.check(manifest, jobs=1).seconds["extraction"] == pytest.approx(60.2, 0.01)
