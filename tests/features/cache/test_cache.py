import numpy as np
import pytest
import SimpleITK as sitk
import tifffile

import fusion
from fusion.features.extraction import sample_job
from tests.features.cohorts import QUICK, feature, image_cohort, noise, study_of, table_of, write


@pytest.fixture
def extractions(monkeypatch):
    """The extractor of each measurement that was really made."""
    made, measure = [], sample_job.measure

    def counted(extractor, *rest):
        made.append(type(extractor).__name__)
        return measure(extractor, *rest)

    monkeypatch.setattr(sample_job, "measure", counted)
    return made


def test_another_model_or_folder_extracts_nothing(tmp_path, extractions):
    (old := tmp_path / "old").mkdir()
    first = fusion.run(study_of(image_cohort(old, 12, ct=noise), compare=QUICK), jobs=1)
    assert len(extractions) == 12
    moved = old.rename(tmp_path / "new") / "manifest.csv"
    second = fusion.run(study_of(moved, compare={**QUICK, "models": ["knn"]}), jobs=1)
    assert len(extractions) == 12
    assert second.features.identical(first.features)


def test_only_what_changed_is_extracted_again(tmp_path, extractions):
    manifest = image_cohort(tmp_path, ct=noise, mask=lambda row: np.ones((8, 8), np.uint8))
    table_of(manifest)
    extractions.clear()
    table_of(manifest, features={"a": ["radiomics", {"use": "glcm", "levels": 4}]})
    assert extractions == ["Glcm"] * 4
    tifffile.imwrite(tmp_path / "ct0.tif", noise(50))
    tifffile.imwrite(tmp_path / "mask1.tif", np.eye(8, dtype=np.uint8))
    found = feature(table_of(manifest), "ct_firstorder_Mean")[:2]
    assert found == pytest.approx([noise(50).mean(), noise(1).diagonal().mean()])
    assert extractions[4:] == ["Radiomics", "Shape"] * 2


def test_damaged_entries_are_extracted_again(tmp_path, feature_cache):
    manifest = image_cohort(tmp_path, ct=noise)
    first, rng = table_of(manifest), np.random.default_rng(0)
    for _ in range(10):
        for file in feature_cache.rglob("*.npz"):
            content = np.fromfile(file, np.uint8)
            content[rng.integers(len(content), size=3)] ^= 0x55
            content[: rng.choice([0, 100, len(content), len(content)])].tofile(file)
        assert table_of(manifest).identical(first)


def test_without_the_cache_nothing_is_read_or_kept(tmp_path, feature_cache, extractions):
    study = study_of(image_cohort(tmp_path, ct=noise))
    fusion.feature_table(study, cache=False, jobs=1)
    assert not any(feature_cache.iterdir())
    fusion.feature_table(study, jobs=1)
    fusion.feature_table(study, cache=False, jobs=1)
    assert len(extractions) == 12


def test_pixels_apart_from_their_header_are_never_stale(tmp_path):
    manifest = write(tmp_path / "m.csv", "subject,label,ct", "P0,a,ct.nhdr")
    for seed in (0, 1):
        pixels = noise(seed, (3, 4, 4))
        sitk.WriteImage(sitk.GetImageFromArray(pixels), tmp_path / "ct.nhdr")
        assert feature(table_of(manifest), "ct_firstorder_Mean") == pytest.approx([pixels.mean()])
