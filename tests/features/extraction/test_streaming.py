"""Large images by windows, tried on small ones with every threshold lowered."""

from hashlib import sha256

import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from PIL import Image

import fusion
from fusion import InputError
from fusion.cohort.images import windows
from fusion.features.extraction import by_window, sample_job
from fusion_plugins.readers import lazy
from fusion_plugins.steps.gaussian import Gaussian
from tests.features.cohorts import QUICK, image_cohort, noise, study_of, table_of, write
from tests.networks.small_model import save_small_model
from tests.readers.drawings import write_drawing
from tests.readers.pyramids import write_ome_tiff, write_ome_zarr

pytestmark = pytest.mark.renders

SHAPE = (100, 130)
TILES = {"use": "tiles", "size": 12}
PLAIN = {"a": ["base_texture"]}


@pytest.fixture
def stream(monkeypatch):
    """Call it to make every image large. It returns the sizes of the arrays that are then read."""

    def start():
        for name in ("LARGE_VALUES", "LARGE_PLANE", "CHUNK_PIXELS"):
            monkeypatch.setattr(lazy, name, 1000)
        monkeypatch.setattr(windows, "WINDOW_VALUES", 4000)
        sizes = []
        monkeypatch.setattr(windows, "check_size", lambda shape: sizes.append(np.prod(shape[-2:])))
        return sizes

    return start


def disc(value=1):
    y, x = np.indices(SHAPE)
    return ((np.hypot(y - 55, x - 60) < 42) * value).astype(np.uint8)


def two_labels():
    return disc() * np.where(np.arange(SHAPE[1]) < 67, 1, 2).astype(np.uint8)


def grey(folder, row):
    return write_ome_tiff(folder / f"s{row}.ome.tif", noise(row, SHAPE), "YX")


def padded(folder, row):
    """Return an image on a white canvas, of which a round part is empty."""
    y, x = np.indices((80, 100))
    pixels = noise(row, y.shape) * (np.hypot(y - 40, x - 60) > 36)
    canvas = np.pad(pixels, [(7, 13), (25, 5)], constant_values=np.iinfo(pixels.dtype).max)
    return write_ome_tiff(folder / f"s{row}.ome.tif", canvas, "YX")


def one_blank(folder, row):
    pixels = np.stack([noise(row, SHAPE), 0 * noise(row, SHAPE)])
    return write_ome_zarr(folder / f"s{row}.ome.zarr", [pixels], "cyx", names=["a", "b"])


def colour(folder, row):
    return write_ome_tiff(folder / f"s{row}.ome.tif", noise(row, (*SHAPE, 3)).astype("u1"), "YXS")


def volume(folder, row):
    pixels = noise(row, (2, 2, *SHAPE)).astype(np.float32)
    pixels[0, 0, 50, 50] = np.nan
    return write_ome_zarr(folder / f"s{row}.ome.zarr", [pixels], "czyx", names=["a", "b"])


def cohort(folder, image, mask=None, count=1, **options):
    if mask is not None:
        tifffile.imwrite(folder / "mask.tif", mask, **options)
    rows = [f"P{n},{'ab'[n % 2]},{image(folder, n).name}" for n in range(count)]
    cell = mask is not None
    return write(
        folder / "m.csv",
        "subject,label,s" + ",mask" * cell,
        *(r + ",mask.tif" * cell for r in rows),
    )


@pytest.mark.parametrize(
    ("image", "mask", "options", "sections"),
    [
        (grey, None, {}, {"features": {}}),
        (grey, disc(255), {"tile": (16, 16), "compression": "zlib"}, {}),
        (grey, disc() > 0, {}, {"steps": [{"use": "tiles", "count": 5}]}),
        (grey, disc(0), {}, {}),
        (padded, None, {}, {}),
        (padded, disc(), {}, {}),
        (one_blank, None, {}, {}),
        (
            grey,
            two_labels(),
            {"compression": "zlib", "rowsperstrip": 4},
            {"cohort": {"mask_label": 2}},
        ),
        (
            grey,
            two_labels(),
            {},
            {"cohort": {"mask_label": "all"}, "steps": [{"use": "gaussian", "sigma": 3}, TILES]},
        ),
        (
            grey,
            disc()[::2, ::2],
            {},
            {"cohort": {"level": 1}, "steps": [{"use": "tiles", "size": 6}]},
        ),
        (colour, disc(), {}, {"modalities": {"s": {"use": "he", "stains": "also"}}}),
        *(
            (volume, disc(), {}, {"modalities": {"m": {"use": use, "bands": bands, **more}}})
            for use, bands, more in (
                ("tpef", {"nadh": "a", "fad": "b"}, {"where_signal": False}),
                ("cars", {"2845": "a", "background": "b"}, {}),
                ("srs", {"2850": "a", "2930": "b"}, {}),
                ("shg", {"shg": "a"}, {}),
            )
        ),
        (volume, disc(), {}, {"steps": [{"use": "tiles", "size": [1, 20, 20]}]}),
    ],
)
def test_windows_give_the_features_of_the_whole(tmp_path, stream, image, mask, options, sections):
    manifest = cohort(tmp_path, image, mask, **options)
    study = study_of(manifest, **{"steps": [TILES], "features": PLAIN, **sections})
    whole = fusion.feature_table(study, cache=False, jobs=1)
    sizes = stream()
    found = fusion.feature_table(study, cache=False, jobs=1)
    assert 0 < max(sizes) < np.prod(SHAPE) / 2
    np.testing.assert_array_equal(found, whole)
    assert found.identical(whole)


@pytest.mark.parametrize("suffix", [".png", ".geojson"])
def test_masks_that_are_read_whole_serve_too(tmp_path, stream, suffix):
    Image.fromarray(disc() > 0).save(tmp_path / "mask.png")
    write_drawing(tmp_path / "mask.geojson", [(5, 9), (120, 20), (60, 95)])
    row = f"P0,a,{grey(tmp_path, 0).name},mask{suffix}"
    study = study_of(write(tmp_path / "m.csv", "subject,label,s,mask", row), steps=[TILES])
    whole = fusion.feature_table(study, cache=False, jobs=1)
    sizes = stream()
    assert fusion.feature_table(study, cache=False, jobs=1).identical(whole)
    assert max(sizes) < np.prod(SHAPE) / 2


def test_ranges_come_from_the_windows(tmp_path, stream):
    pytest.importorskip("keras")
    save_small_model(model := tmp_path / "own.keras")
    manifest = cohort(tmp_path, grey, disc(), 2)
    own = {"use": "keras_model", "file": model, "input_range": [0, 1]}
    study = study_of(manifest, steps=[{"use": "tiles", "size": 24}], features={"a": [own]})
    whole = fusion.feature_table(study, cache=False, jobs=1)
    stream()
    np.testing.assert_allclose(fusion.feature_table(study, jobs=1), whole, rtol=1e-4, atol=1e-6)


def test_a_check_and_a_run_never_read_the_whole(tmp_path, stream, monkeypatch):
    manifest = cohort(tmp_path, grey, disc(), 6)
    study = study_of(manifest, steps=[TILES], features=PLAIN, compare={**QUICK, "explain": True})
    expected = fusion.check(study, jobs=1)
    sizes = stream()
    monkeypatch.setattr(by_window, "OVERVIEW", 30)
    check = fusion.check(study, tmp_path / "sheet.png", jobs=1)
    fusion.run(study, tmp_path / "run", jobs=1)
    assert check.rows == expected.rows
    assert check.channels.equals(expected.channels)
    assert list((tmp_path / "run/explanations").glob("composites.png"))
    assert max(sizes) < np.prod(SHAPE) / 2


def test_copies_damage_and_doubtful_masks_are_refused(tmp_path, stream):
    stream()
    manifest = cohort(tmp_path, grey, two_labels(), 2)
    with pytest.raises(InputError, match=r"mask\.tif: The mask has 2 labels: 1, 2"):
        table_of(manifest, steps=[TILES])
    manifest = cohort(tmp_path, grey, count=2)
    (tmp_path / "s1.ome.tif").write_bytes(content := (tmp_path / "s0.ome.tif").read_bytes())
    with pytest.raises(InputError, match="same pixels"):
        table_of(manifest, steps=[TILES])
    (tmp_path / "s1.ome.tif").write_bytes(content[:9000] + bytes(200) + content[9200:])
    with pytest.raises(InputError, match=r"s1\.ome\.tif: It is truncated, damaged"):
        table_of(manifest, steps=[TILES])


def test_what_needs_the_whole_image_says_so(tmp_path, stream, monkeypatch):
    stream()
    manifest = cohort(tmp_path, grey, disc())
    notes = table_of(manifest, steps=[TILES], features={"a": ["shape"]}).attrs["notes"]
    assert (
        "Large images were read whole, because the extractor shape needs all of an image." in notes
    )
    for steps, words in (
        ([], "as --tile 256 would"),
        ([TILES, "augment"], "the step Augment needs"),
        ([TILES, "gaussian"], "the step Tiles is not the study's last"),
    ):
        assert words in " ".join(table_of(manifest, steps=steps, features=PLAIN).attrs["notes"])
    monkeypatch.setattr(by_window, "MOST_PIXELS", 1000)
    with pytest.raises(InputError, match=r"too many to read whole.*--tile"):
        table_of(manifest, features={"a": ["glcm"]})


def test_the_cache_keeps_nothing_of_how_another_study_read_an_image(tmp_path, stream, work):
    stream()
    manifest = cohort(tmp_path, volume, disc())
    for extractors in (["base_texture", "shape"], ["base_texture"], ["base_texture", "shape"]):
        study = study_of(manifest, steps=[{"use": "tiles", "size": 40}], features={"a": extractors})
        fresh = fusion.feature_table(study, cache=False, jobs=1)
        assert fusion.feature_table(study, jobs=1).identical(fresh)
        work.clear()
        assert fusion.feature_table(study, jobs=1).identical(fresh)
        assert not work


@pytest.mark.parametrize("copy", ["strips.tif", "floats.tif", "whole.png"])
def test_a_copy_is_found_however_it_is_stored(tmp_path, stream, copy):
    stream()
    rows = f"P0,a,{grey(tmp_path, 0).name}", f"P1,b,{copy}"
    manifest = write(tmp_path / "m.csv", "subject,label,s", *rows)

    def table(pixels):
        tifffile.imwrite(tmp_path / "strips.tif", pixels, compression="zlib", rowsperstrip=4)
        tifffile.imwrite(tmp_path / "floats.tif", pixels.astype(float), tile=(32, 32))
        Image.fromarray(pixels).save(tmp_path / "whole.png")
        return table_of(manifest, {"length_unit": "pixel"}, steps=[TILES], features=PLAIN)

    with pytest.raises(InputError, match="same pixels"):
        table(pixels := noise(0, SHAPE))
    pixels[-1, [0, -1]] = pixels[-1, [-1, 0]]
    assert len(table(pixels)) == 2 * 80


def test_a_folder_has_one_hash_and_an_edited_chunk_is_measured_again(tmp_path, stream):
    stream()
    manifest = cohort(tmp_path, volume, count=6)
    study = study_of(manifest, steps=[{"use": "tiles", "size": 50}], features=PLAIN, compare=QUICK)
    first = fusion.run(study, tmp_path / "run", jobs=1)
    stored = pd.read_csv(tmp_path / "run/input_hashes.csv", index_col="name")["sha256"]
    assert stored.index.tolist() == ["m.csv", *(f"s{row}.ome.zarr" for row in range(6))]
    root = tmp_path / "s0.ome.zarr"
    names = sorted(f.relative_to(root).as_posix() for f in root.rglob("*") if f.is_file())
    listing = "".join(f"{sha256((root / n).read_bytes()).hexdigest()}  {n}\n" for n in names)
    assert stored[root.name] == sha256(listing.encode()).hexdigest()

    zarr.open_array(root / "0", mode="r+")[0, 0, 0, 0] = 1e4
    again = fusion.feature_table(study, jobs=1)
    np.testing.assert_array_equal(again, fusion.feature_table(study, cache=False, jobs=1))
    assert not np.array_equal(again, first.features, equal_nan=True)
    predicted = fusion.predict(tmp_path / "run", manifest, jobs=1)
    assert predicted.equals(fusion.predict(tmp_path / "run", manifest, cache=False, jobs=1))


def test_init_finds_ome_zarr(tmp_path):
    for row in range(4):
        path = tmp_path / "ab"[row % 2] / f"P{row}_ct.ome.zarr"
        write_ome_zarr(path, [noise(row)], "yx")
    fusion.init(tmp_path)
    cells = (tmp_path / "manifest.csv").read_text()
    assert all(f"{'ab'[row % 2]}/P{row}_ct.ome.zarr" in cells for row in range(4))


@pytest.fixture
def work(monkeypatch):
    """The name of each call of a costly step, and of an extractor."""
    calls, apply, measure = [], Gaussian.apply, sample_job.measure
    monkeypatch.setattr(Gaussian, "apply", lambda *given: calls.append("step") or apply(*given))
    monkeypatch.setattr(sample_job, "measure", lambda *g: calls.append("measure") or measure(*g))
    return calls


def test_costly_steps_run_once_and_after_every_file_is_read(tmp_path, work):
    manifest = image_cohort(tmp_path, 12, ct=noise)
    table_of(manifest, steps=["gaussian"])
    assert work == ["step", "measure"] * 12
    work.clear()
    (tmp_path / "ct11.tif").write_bytes(b"")
    with pytest.raises(InputError, match=r"ct11\.tif"):
        table_of(manifest, steps=[{"use": "gaussian", "sigma": 2}])
    assert not work


def test_a_run_that_will_be_refused_measures_only_a_few_samples(tmp_path, work):
    manifest = image_cohort(tmp_path, 20, ct=noise)
    study = study_of(manifest, steps=["gaussian"], compare={**QUICK, "costs": {"ctt": 1}})
    with pytest.raises(InputError, match="Did you mean 'ct'"):
        fusion.run(study, jobs=1)
    assert work.count("measure") == 8
