"""The evidence maps: what they find, where they lie, and whose labels they depend on."""

import json
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
import tifffile
from matplotlib.path import Path as Outline
from sklearn.metrics import roc_auc_score

import fusion
from fusion.evaluation.data import average_patches
from fusion.features.extraction import patch_layout
from fusion.report.drawing import style
from fusion_plugins.analyses.evidence.raster import Painting
from fusion_plugins.demos.focal import Focal
from fusion_plugins.demos.osteon import Null

QUICK = {"models": ["ridge"], "repeats": 1, "folds": 3, "permutations": 0, "nested": False}
SPOT = np.s_[16:32, 32:48]
TILES = {"use": "tiles", "size": 16}


@pytest.fixture(scope="module", autouse=True)
def draw():
    """Drawing is most of a small run's time, so a test that wants figures puts this back."""
    real = style.to_files
    blank = real(lambda figure: style.sheet(figure, 0.1))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(style, "to_files", lambda _: blank)
        yield real


def picture(rng, is_ill, shape=(48, 64), spot=SPOT):
    pixels = rng.normal(100, 5, shape)
    pixels[spot] += 60 * is_ill
    return pixels.astype(np.float32)


def write_cohort(folder, write=tifffile.imwrite, suffix="tif", subjects=12, **how):
    """Write subjects of whom every second has a bright spot, and return their manifest's rows."""
    rng, rows = np.random.default_rng(0), []
    for n in range(subjects):
        write(folder / f"{n}.{suffix}", picture(rng, n % 2, **how))
        rows.append({"subject": f"s{n}", "label": ["well", "ill"][n % 2], "scan": f"{n}.{suffix}"})
    return pd.DataFrame(rows).assign(sample=lambda frame: frame["subject"])


def run(folder, rows, steps=(TILES,), cohort=None, compare=None, out=None, **more):
    rows.to_csv(folder / "manifest.csv", index=False)
    labels = {"label": "label", "positive": "ill"} if "ill" in set(rows.get("label", ())) else {}
    study = {
        "cohort": {"manifest": folder / "manifest.csv", "subject": "subject", **labels}
        | (cohort or {}),
        "steps": list(steps),
        "features": {"base": ["base_texture"]},
        "compare": QUICK | {"skipped_analyses": ["misclassified", "superplots"]} | (compare or {}),
    }
    result = fusion.run(fusion.Study.checked(study | more), out, jobs=1, cache=False)
    assert not [note for note in result.summary["notes"] if "failed" in note]
    return result


def patches_of(result):
    return pd.read_csv(BytesIO(result.files["evidence/patches.csv"].content))


def map_of(result, name, kind="evidence"):
    return tifffile.imread(BytesIO(result.files[f"evidence/{name}_{kind}.tif"].content))


def features_of(result, name):
    return json.loads(result.files[f"evidence/{name}_evidence.geojson"].content)["features"]


def most_telling(result, name, column="evidence_fused"):
    own = patches_of(result).query("subject == @name")
    return own.loc[own[column].idxmax()]


def covered(geometry, shape):
    """Return the pixels whose centres lie inside a GeoJSON geometry."""
    parts = geometry["coordinates"]
    rings = parts if geometry["type"] == "Polygon" else [ring for part in parts for ring in part]
    centres = np.indices(shape)[::-1].reshape(2, -1).T + 0.5
    assert all(ring[0] == ring[-1] for ring in rings)
    return sum(Outline(ring).contains_points(centres) for ring in rings).reshape(shape) % 2 == 1


def run_demo(demo, folder):
    study = fusion.Study.read(demo.write(folder, 0))
    changes = {"repeats": 1, "explain": False, "permutations": 99}
    compare = study.compare.model_copy(update=changes)
    return fusion.run(study.model_copy(update={"compare": compare}), jobs=1, cache=False)


def words_of(result):
    (section,) = (each for each in result.sections if each.name == "evidence")
    return " ".join(block.get("text", "") for block in section.blocks)


def test_the_map_finds_the_planted_disc(tmp_path):
    result = run_demo(Focal(), tmp_path)
    affected = [f"s{n:03}" for n in range(2, 31, 2)]
    truth = np.array([tifffile.imread(tmp_path / "truth" / f"{name}.tif") for name in affected])
    maps = np.array([map_of(result, name) for name in affected])[..., ::4, ::4]
    inside = truth[..., ::4, ::4] > 0
    assert roc_auc_score(inside.ravel(), maps[:, 0].ravel()) > 0.9
    assert maps[:, 0][inside].mean() > 0.4
    # The elastin may follow the label by chance, but cannot know where the disc is.
    assert abs(roc_auc_score(inside.ravel(), maps[:, 3].ravel()) - 0.5) < 0.1
    assert "found nothing" not in words_of(result)
    gallery = result.explanations["evidence_patches"].table.query("speaks_for == 'affected'")
    assert gallery["subject"].nunique() == 6
    assert set(gallery["subject"]) <= set(affected)


def test_the_null_demo_is_pale_and_its_sectors_fill_the_ring(tmp_path):
    result = run_demo(Null(subjects=30), tmp_path)
    assert patches_of(result).filter(like="evidence_").abs().mean().max() < 0.1
    assert "found nothing beyond chance" in words_of(result)
    ring = tifffile.imread(tmp_path / "images" / "s001_mask.tif") > 0
    assert np.array_equal(np.isfinite(map_of(result, "s001")[0]), ring)


def test_a_sector_is_drawn_where_it_was_measured(tmp_path):
    y, x = np.indices((65, 65)) - 32
    ring = (np.hypot(y, x) > 8) & (np.hypot(y, x) < 30)
    lower_left = ring & (y > 0) & (x < 0)
    rows = write_cohort(tmp_path, shape=ring.shape, spot=lower_left).assign(mask="ring.tif")
    tifffile.imwrite(tmp_path / "ring.tif", ring.astype(np.uint8))
    fused = map_of(run(tmp_path, rows, [{"use": "polar_sectors", "count": 4}]), "s1")[0]
    assert (fused[lower_left] == np.nanmax(fused)).all()
    assert np.count_nonzero(fused == np.nanmax(fused)) < 0.27 * ring.sum()


def write_sized(path, pixels):
    tifffile.imwrite(path, pixels, imagej=True, resolution=(2, 2), metadata={"unit": "um"})


def write_pyramid(path, pixels):
    sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    with tifffile.TiffWriter(path, ome=True) as file:
        file.write(pixels, subifds=1, metadata={"axes": "YX", **sizes})
        file.write(pixels[::2, ::2], subfiletype=1)


@pytest.mark.parametrize(
    ("write", "steps", "cohort"),
    [
        (write_sized, [{"use": "crop", "x": [16, 64], "y": [16, 48]}, TILES], {}),
        (write_sized, [{"use": "tiles", "size": 8}], {"resample": 1.0}),
        (write_pyramid, [{"use": "tiles", "size": 8}], {"level": 1}),
        (write_sized, [TILES, {"use": "augment", "copies": 1}], {}),
    ],
    ids=["cropped", "resampled", "pyramid", "augmented"],
)
def test_places_are_in_the_pixels_of_the_file(tmp_path, write, steps, cohort):
    result = run(tmp_path, write_cohort(tmp_path, write), steps, cohort, out=tmp_path / "run")
    spot = np.zeros((48, 64), bool)
    spot[SPOT] = True
    assert most_telling(result, "s1")[["x", "y", "width", "height"]].tolist() == [32, 16, 16, 16]
    assert not patches_of(result)["patch"].str.contains("+", regex=False).any()
    with tifffile.TiffFile(tmp_path / "run" / "evidence" / "s1_evidence.tif") as file:
        fused, about = file.asarray()[0], file.imagej_metadata
        assert (about["Labels"], about["unit"]) == (["fused", "scan"], "um")
        assert file.pages[0].resolution == (2, 2)
    assert np.array_equal(fused == np.nanmax(fused), spot)
    measured = {
        f["properties"]["measurements"]["Evidence: fused"]: f for f in features_of(result, "s1")
    }
    best = measured[max(measured)]
    assert np.array_equal(covered(best["geometry"], spot.shape), spot)
    assert best["properties"]["classification"]["name"] == "ill"


def test_a_reoriented_volume_is_mapped_in_its_stored_order(tmp_path):
    import nibabel

    def write(path, pixels):
        turned = np.array([[0, 1, 0, 0], [1, 0, 0, 0], [0, 0, -2, 0], [0, 0, 0, 1]], float)
        nibabel.save(nibabel.Nifti1Image(pixels.T, turned), path)

    spot = np.s_[:4, :8, 16:24]
    rows = write_cohort(tmp_path, write, "nii", shape=(8, 16, 24), spot=spot)
    result = run(tmp_path, rows, [{"use": "tiles", "size": [4, 8, 8]}])
    fused = map_of(result, "s1")[:, 0]
    assert np.array_equal(fused == fused.max(), fusion.read_image(tmp_path / "1.nii").values > 130)
    name = most_telling(result, "s1")["patch"]
    own = [f["geometry"] for f in features_of(result, "s1") if f["properties"]["name"] == name]
    assert name != "z0_y0_x16"  # It was measured in another order.
    assert [each["plane"]["z"] for each in own] == [0, 1, 2, 3]


def test_objects_keep_their_outlines_with_holes_and_pieces(tmp_path):
    labels = np.zeros((48, 64), np.uint8)
    labels[SPOT], labels[20:24, 36:40], labels[2:9, 3:9], labels[40:44, 3:6] = 1, 0, 2, 2
    labels[32:46, 30:60] = 3 * (np.random.default_rng(1).random((14, 30)) < 0.7)
    tifffile.imwrite(tmp_path / "cells.tif", labels)
    rows = write_cohort(tmp_path).assign(mask="cells.tif")
    result = run(tmp_path, rows, [{"use": "objects"}], {"mask_label": "all"})
    assert most_telling(result, "s1")["patch"] == "object1"
    assert np.array_equal(np.isfinite(map_of(result, "s1")[0]), labels > 0)
    for number, feature in enumerate(features_of(result, "s1"), 1):
        assert np.array_equal(covered(feature["geometry"], labels.shape), labels == number)


def test_overlapping_patches_are_averaged():
    rng = np.random.default_rng(0)
    corners, values = rng.integers(0, 20, (30, 2)), rng.normal(size=(30, 1))
    masks = [rng.random((8, 8)) < 0.5 if n % 2 else None for n in range(30)]
    layers = np.ma.masked_all((30, 28, 28))
    for layer, (y, x), mask, value in zip(layers, corners, masks, values, strict=True):
        layer[y : y + 8, x : x + 8] = np.ma.array(
            np.full((8, 8), value), mask=mask is not None and ~mask
        )
    patches = [
        fusion.Footprint(tuple(c), tuple(c + 8), m) for c, m in zip(corners, masks, strict=True)
    ]
    painting = Painting(patches, [np.arange(28) + 0.5] * 2)
    painted = painting.by_area(values)[painting.areas, 0]
    np.testing.assert_allclose(painted, layers.mean(axis=0).filled(np.nan), atol=1e-6)


@pytest.mark.parametrize("averaged", [False, True])
def test_a_test_set_teaches_its_maps_nothing(tmp_path, monkeypatch, averaged):
    if averaged:
        monkeypatch.setattr(average_patches, "MOST_ROWS", 50)
    rows = write_cohort(tmp_path, subjects=16).assign(part=["train"] * 12 + ["test"] * 4)
    cohort = {"test_where": {"part": "test"}}
    result = run(tmp_path, rows, cohort=cohort)
    assert averaged == any("were averaged" in note for note in result.summary["notes"])
    rows.loc[12:, "label"] = ["ill", "well"] * 2
    tifffile.imwrite(tmp_path / "15.tif", 1.5 * picture(np.random.default_rng(1), 0))
    before, after = (
        patches_of(each).query("subject != 's15'").drop(columns="label")
        for each in (result, run(tmp_path, rows, cohort=cohort))
    )
    assert set(before["subject"]) == {"s12", "s13", "s14"}
    assert most_telling(result, "s13")[["patch", "speaks_for"]].tolist() == ["y16_x32", "ill"]
    pd.testing.assert_frame_equal(before, after)

    # The predictor is fitted to the same subjects, so it gives the same maps.
    result.save(tmp_path / "run")
    rows[12:15].to_csv(tmp_path / "new.csv", index=False)
    fusion.predict(tmp_path / "run", tmp_path / "new.csv", evidence=tmp_path / "maps", jobs=1)
    new = pd.read_csv(tmp_path / "maps" / "patches.csv")
    np.testing.assert_allclose(new["evidence_fused"], before["evidence_fused"], atol=2e-4)


def test_the_files_hold_plain_held_out_scores_even_if_the_run_finds_nothing(tmp_path):
    """Each subject's own brightness hides the spot from the mean of its tiles."""
    rows, rng = write_cohort(tmp_path), np.random.default_rng(0)
    for n in range(12):
        pixels = picture(rng, 0) + 40 * (n // 2)
        pixels[SPOT] += n % 2 * rng.normal(0, 5, (16, 16))
        tifffile.imwrite(tmp_path / f"{n}.tif", pixels + rng.normal(0, n // 2, pixels.shape))
    result = run(tmp_path, rows, compare={"permutations": 9})
    found = patches_of(result)
    assert "found nothing" in words_of(result)
    assert found["evidence_fused"].abs().max() < 0.25 * found["score_fused"].abs().max()
    # A linear model's score of a subject is the mean of its patches', and each fold is balanced.
    held_out = result.predictions.query("method == 'best'").set_index("subject")["score"]
    means = found.groupby("subject")["score_fused"].mean()
    np.testing.assert_allclose(means + 0.5, held_out[means.index], atol=1e-4)
    own = found.query("subject == 's1'")
    np.testing.assert_allclose(
        map_of(result, "s1", "scores")[0, ::16, ::16].ravel(), own["score_fused"], rtol=1e-6
    )
    written = [f["properties"]["measurements"]["Score: fused"] for f in features_of(result, "s1")]
    np.testing.assert_allclose(written, own["score_fused"])


def test_only_the_samples_in_the_figures_are_opened_again(tmp_path, monkeypatch):
    opened, plain = [], patch_layout.open_sample
    monkeypatch.setattr(
        patch_layout, "open_sample", lambda *a: opened.append(a[1].sample) or plain(*a)
    )
    result = run(tmp_path, write_cohort(tmp_path, subjects=24))
    gallery = set(result.explanations["evidence_patches"].table["sample"])
    assert len(gallery) <= len(opened) - 24 <= len(gallery) + 4


def test_a_subject_cannot_be_recognised_by_its_own_patches(tmp_path):
    """Each subject has a brightness of its own, which a neighbour in training would give away."""
    rows, rng = write_cohort(tmp_path), np.random.default_rng(0)
    for n in range(12):
        tifffile.imwrite(tmp_path / f"{n}.tif", picture(rng, 0) + 30 * n)
    found = patches_of(run(tmp_path, rows, compare={"models": ["knn"]}))
    assert (found["evidence_fused"] * np.where(found["label"] == "ill", 1, -1)).mean() < 0.05


def test_what_has_no_place_or_is_never_held_out_gets_no_map(tmp_path):
    rows = write_cohort(tmp_path, subjects=14).assign(train_only=[True] * 2 + [False] * 12)
    rng = np.random.default_rng(1)
    for n in range(14):
        tifffile.imwrite(tmp_path / f"b{n}.tif", picture(rng, 0))
    rows["second"] = [f"b{n}.tif" if n != 5 else "" for n in range(14)]
    rows["marker"] = np.arange(14) % 2 + rng.normal(0, 0.3, 14)
    found = patches_of(run(tmp_path, rows, views={"blood": ["marker"]}))
    assert set(found["subject"]) == set(rows["subject"][2:])
    assert list(found.filter(like="evidence_")) == [
        f"evidence_{n}" for n in ("fused", "scan", "second")
    ]
    assert (found["evidence_second"].isna() == (found["subject"] == "s5")).all()


@pytest.mark.parametrize(
    ("columns", "cohort", "column", "side"),
    [
        ({"y": list("acbc") * 4}, {"label": "y"}, "evidence_fused for c", "c"),
        (
            {"y": list("acbc") * 4},
            {"label": "y", "order": list("abc")},
            "evidence_fused for c",
            "c",
        ),
        (
            {"y": np.arange(16) % 2 + np.arange(16) / 99},
            {"label": "y"},
            "evidence_fused",
            "higher value",
        ),
        (
            {"days": 100 - np.arange(16) % 2 * 70 + np.arange(16), "died": [0, 1, 1, 1] * 4},
            {"duration": "days", "event": "died"},
            "evidence_fused",
            "higher risk",
        ),
    ],
    ids=["several", "ordered", "quantity", "survival"],
)
def test_every_outcome_is_mapped(tmp_path, columns, cohort, column, side, draw, monkeypatch):
    if "y" in columns and "order" not in cohort:  # One figure has several outputs, and one has one.
        monkeypatch.setattr(style, "to_files", draw)
    rows = write_cohort(tmp_path, subjects=16).drop(columns="label").assign(**columns)
    result = run(tmp_path, rows, cohort=cohort)
    assert most_telling(result, "s1", column)[["patch", "speaks_for"]].tolist() == ["y16_x32", side]
    assert result.explanations["evidence_maps"].png
    assert result.explanations["evidence_patches"].png


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evidence")
    rows = write_cohort(folder, subjects=24)
    rows.loc[:4, "sample"] = ["../s0", "s1/é:*", "=s2", "same", "SAME"]
    rows.loc[3:4, "subject"] = "s3"
    rows.loc[4, ["label", "scan"]] = "ill", "twin.tif"
    tifffile.imwrite(folder / "twin.tif", picture(np.random.default_rng(2), 1))
    run(folder, rows, out=folder / "run")
    rows[6:8].to_csv(folder / "new.csv", index=False)
    return folder


def test_the_run_folder_owns_the_maps(finished):
    maps = finished / "run" / "evidence"
    names = {each.name for each in maps.glob("*_evidence*.tif")}
    assert len({name.casefold() for name in names}) == 24
    assert {"s0_evidence.tif", "s1_é_evidence.tif", "s3_SAME_evidence_2.tif"} <= names
    assert ",'=s2," in (maps / "patches.csv").read_text("utf-8")
    written = (maps / "s0_evidence.tif").read_bytes()
    (maps / "s0_evidence.tif").unlink()
    assert 'id="evidence"' in fusion.redraw(finished / "run").read_text("utf-8")
    assert (maps / "s0_evidence.tif").read_bytes() == written

    fusion.load(finished / "run").save(copy := finished / "copy")
    (copy / "evidence" / "mine.txt").write_text("mine")
    rows = pd.read_csv(finished / "manifest.csv")
    run(finished, rows, compare={"skipped_analyses": ["evidence"]}).save(copy, force=True)
    assert [each.name for each in (copy / "evidence").iterdir()] == ["mine.txt"]


def test_predict_writes_maps_and_spares_the_users_files(finished):
    def predict(**how):
        calls = fusion.predict(
            finished / "run", finished / "new.csv", finished / "calls.csv", **how
        )
        return calls.attrs.get("evidence")

    maps = finished / "calls_evidence"
    assert predict(jobs=1) == predict(jobs=1, force=True) == str(maps)
    files = {each.name for each in maps.iterdir()}
    assert {"s7_evidence.tif", "s7_evidence.geojson", "evidence_maps.png"} <= files
    gallery = pd.read_csv(maps / "evidence_patches.csv").query("speaks_for == 'ill'")
    assert gallery.iloc[0][["sample", "patch"]].tolist() == ["s7", "y16_x32"]
    (maps / "patches.csv").write_text("mine")
    assert predict(jobs=1, force=True) == f"{maps}_2"
    assert (maps / "patches.csv").read_text() == "mine"
    assert predict(jobs=1, force=True, evidence=False) is None


def test_an_exported_predictor_maps_too(finished):
    exported, maps = fusion.export(finished / "run", jobs=1), finished / "exported"
    calls = fusion.predict(exported, finished / "new.csv", evidence=maps, jobs=1)
    found = pd.read_csv(maps / "patches.csv")
    assert found.loc[found["evidence_fused"].idxmax(), ["sample", "patch"]].tolist() == [
        "s7",
        "y16_x32",
    ]
    assert any("holds no training patches" in note for note in calls.attrs["notes"])


@pytest.mark.slow
def test_a_large_image_is_mapped_without_being_loaded_whole(tmp_path, monkeypatch, draw):
    from fusion.cohort.images.loading.load_sample import Loader

    def write(path, pixels):
        tifffile.imwrite(path, pixels, tile=(16, 16))

    rows = write_cohort(tmp_path, write)
    whole = run(tmp_path, rows)
    monkeypatch.setattr("fusion_plugins.readers.lazy.LARGE_PLANE", 100)
    monkeypatch.setattr("fusion_plugins.readers.lazy.LARGE_VALUES", 100)
    monkeypatch.setattr("fusion.cohort.images.windows.WINDOW_VALUES", 32 * 32)
    monkeypatch.setattr("fusion_plugins.analyses.evidence.raster.MOST_VALUES", 2 * 24 * 32)
    monkeypatch.delattr(Loader, "in_memory")
    monkeypatch.setattr(style, "to_files", draw)
    result = run(tmp_path, rows)
    np.testing.assert_allclose(map_of(result, "s1"), map_of(whole, "s1")[:, ::2, ::2], atol=2e-4)
    assert result.explanations["evidence_maps"].png
    assert result.explanations["evidence_patches"].png
