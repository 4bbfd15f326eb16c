"""The cache never gives what is stale or damaged, and removes only its own files."""

import importlib
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pytest
import tifffile

import fusion
from fusion.features.cache import keys
from fusion.features.cache.store import Cache, digest, identity
from fusion.features.extraction import sample_job
from fusion.software import versions
from tests.features.cohorts import feature, image_cohort, noise, table_of, write

BASE = {"features": {"a": ["base_texture"]}}


class Tunable(fusion.Extractor):
    setting: Any = None

    def features(self, ndim):
        return ["one"]

    def extract(self, regions):
        return np.ones((len(regions), 1))


@pytest.fixture
def later():
    """Forgets what a process works out only once, as the next command would."""

    def forget():
        for memo in (keys._code, versions.computing_libraries, versions._package):
            memo.cache_clear()

    yield forget
    forget()


def test_a_new_subject_is_the_only_one_extracted(tmp_path, extractions):
    table_of(image_cohort(tmp_path, 4, ct=noise), **BASE)
    table_of(image_cohort(tmp_path, 5, ct=noise), **BASE)
    assert len(extractions) == 5


def test_a_steps_setting_is_part_of_the_key(tmp_path, extractions):
    manifest = image_cohort(tmp_path, 2, ct=noise)
    for sigma in (1, 2, 1):
        table_of(manifest, steps=[{"use": "gaussian", "sigma": sigma}], **BASE)
    assert len(extractions) == 4


def test_every_setting_and_version_has_a_key_of_its_own(monkeypatch):
    inner = [fusion.create(fusion.Extractor, "glcm", levels=levels) for levels in (4, 8)]
    settings = [None, np.inf, -np.inf, np.nan, 1, "1", True, np.zeros(2), np.ones(2), *inner]
    found = [digest(identity(Tunable(setting=each))) for each in settings]
    assert found == [digest(identity(Tunable(setting=each))) for each in settings]
    monkeypatch.setattr(Tunable, "version", "2")
    assert len({*found, digest(identity(Tunable()))}) == len(settings) + 1


@pytest.mark.parametrize(("library", "count"), [("numpy", 4), ("imagecodecs", 4), ("rich", 2)])
def test_an_upgrade_counts_where_it_could_change_values(
    tmp_path, monkeypatch, extractions, later, library, count
):
    table_of(manifest := image_cohort(tmp_path, 2, ct=noise), **BASE)
    write(tmp_path / f"site/{library}-99.dist-info/METADATA", f"Name: {library}", "Version: 99")
    monkeypatch.syspath_prepend(tmp_path / "site")
    later()
    table_of(manifest, **BASE)
    assert len(extractions) == count


def test_what_a_plugin_imports_is_part_of_its_key(tmp_path, monkeypatch, later):
    lines = "import fusion, lab_helper", "class Entry(fusion.Demo):", "    def write(self): ..."
    write(tmp_path / "lab_entry.py", *lines)
    helper = write(tmp_path / "lab_helper.py", "import lab_library")
    write(tmp_path / "lab_library.py", "")
    about = write(tmp_path / "lab_library-1.dist-info/METADATA", "Name: lab_library", "Version: 1")
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("lab_entry")
    found = [digest(identity(module.Entry()))]
    write(helper, "import lab_library", "FACTOR = 2")
    found.append(digest(identity(importlib.reload(module).Entry())))
    write(about, "Name: lab_library", "Version: 2")
    later()
    found.append(digest(identity(module.Entry())))
    for name in ("lab_entry", "lab_helper", "lab_library"):
        del sys.modules[name]
    assert len(set(found)) == 3


def test_a_file_that_changes_midway_is_refused_and_spoils_nothing(tmp_path, monkeypatch):
    manifest, measure = image_cohort(tmp_path, 2, ct=noise), sample_job.measure

    def meddling(*arguments):
        tifffile.imwrite(tmp_path / "ct1.tif", noise(50))
        return measure(*arguments)

    with monkeypatch.context() as patch, pytest.raises(fusion.InputError, match="changed while"):
        patch.setattr(sample_job, "measure", meddling)
        table_of(manifest, **BASE)
    image_cohort(tmp_path, 2, ct=noise)
    assert feature(table_of(manifest, **BASE), "ct_mean")[1] == pytest.approx(noise(1).mean())


def test_no_flipped_bit_gives_other_values(tmp_path):
    cache, key, values = Cache(tmp_path), digest("key"), np.arange(3000.0)
    cache.put(key, {"rows": 3}, {"values": values})
    (file,) = cache.files()
    whole = file.read_bytes()
    start = whole.index(values.tobytes())
    refused = 0
    for place in [*range(start + 8), *range(start + values.nbytes - 8, len(whole))]:
        for bit in (1, 2, 1 << place % 8):
            file.write_bytes(whole[:place] + bytes([whole[place] ^ bit]) + whole[place + 1 :])
            if kept := cache.get(key):
                assert kept[0] == {"rows": 3}
                np.testing.assert_array_equal(kept[1]["values"], values)
            refused += not kept
    assert refused > 1000


def test_an_entry_under_another_name_is_not_used(tmp_path):
    cache, one, other = Cache(tmp_path), "a" * 64, "a" * 63 + "b"
    cache.put(one, 1, {})
    next(cache.files()).rename(tmp_path / f"features/aa/{other}.npz")
    assert cache.get(other) is None


def test_two_runs_share_a_cache_even_while_it_is_cleared(tmp_path):
    manifest = image_cohort(tmp_path, 12, ct=noise)
    expected = table_of(manifest, **BASE)
    fusion.clear_cache()
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(table_of, manifest, **BASE) for _ in range(6)]
        while not runs[3].done():
            fusion.clear_cache()
    assert all(run.result().identical(expected) for run in runs)
    assert fusion.cache_info().temporary_files == 0


def test_a_cache_that_cannot_be_written_costs_no_run(tmp_path, monkeypatch):
    monkeypatch.setenv("FUSION_CACHE", str(write(tmp_path / "file", "")))
    assert len(table_of(image_cohort(tmp_path, ct=noise), **BASE)) == 4
    assert fusion.clear_cache().entries == 0


def test_clear_removes_what_fusion_wrote_and_nothing_else(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("FUSION_CACHE", str(tmp_path))
    manifest = image_cohort(tmp_path, ct=noise)
    for name in ("features/table.csv", "features/ab/mine.npz", f"outside/{'c' * 64}.npz"):
        write(tmp_path / name, "mine")
    (tmp_path / "features/cc").symlink_to(tmp_path / "outside")
    before = set(tmp_path.rglob("*"))
    monkeypatch.setattr(Cache, "_path", lambda c, key: c.folder / f"features/dd/dd{key[2:]}.npz")
    table_of(manifest, **BASE)
    write(tmp_path / f"features/ab/.{'0' * 32}.{'ab' * 32}.npz", "half")
    size = sum(each.stat().st_size for each in set(tmp_path.rglob("*.npz")) - before)
    assert fusion.cache_info() == fusion.CacheInfo(tmp_path, 4, 1, size)
    assert f"{tmp_path} holds 4 entries and 1 temporary" in cli("cache info")
    assert "Removed 4 entries" in cli("cache clear")
    assert set(tmp_path.rglob("*")) == before
    assert "holds 0 entries (0 bytes)" in cli("cache info")
