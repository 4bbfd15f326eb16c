from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tifffile

import fusion
from fusion import InputError, registry
from fusion.features.extraction import patch_layout, sample_job
from tests.features.cohorts import (
    QUICK,
    feature,
    image_cohort,
    noise,
    study_of,
    table_of,
    views,
    write,
)

TILES = [{"use": "tiles", "size": 4}]


class Ratio(fusion.Modality):
    extractors = ("area",)

    def channels(self, bands):
        return {"excess": bands["high"].astype(float) - bands["low"]}


class Area(fusion.Extractor):
    level = "sample"

    def features(self, ndim):
        return ["area"]

    def extract(self, regions):
        return [[region.mask.sum()] for region in regions]


class Product(fusion.Extractor):
    needs_channels = ("ct", "pet")

    def features(self, ndim):
        return ["sum"]

    def extract(self, regions):
        return [[(r.channels["ct"] * r.channels["pet"])[r.mask].sum()] for r in regions]


class Shifted(fusion.Step):
    def apply(self, sample):
        extra = fusion.Patch("shifted", (slice(2, 6), slice(2, 6)), augmented=True)
        return replace(sample, patches={c: (*p, extra) for c, p in sample.patches.items()})


@pytest.fixture(autouse=True)
def entries(monkeypatch):
    found = registry.catalogue()
    added = [
        fusion.Listing(entry.kind, entry.__name__.lower(), f"{__name__}:{entry.__name__}")
        for entry in (Ratio, Area, Product, Shifted)
    ]
    monkeypatch.setattr(found, "listings", [*found.listings, *added])


def pet(row):
    return noise(100 + row)


def top(row):
    return np.repeat(np.uint8([[255], [0]]), 4, 0).repeat(8, 1)


def means(make, part=np.s_[:]):
    return pytest.approx([make(row)[part].mean() for row in range(4)])


def edit(path, old, new):
    path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")


@pytest.mark.parametrize("column", ["ct_mask", "CT mask", "mask_ct", "ct-mask"])
def test_a_mask_applies_to_its_own_image(tmp_path, column):
    table = table_of(image_cohort(tmp_path, ct=noise, pet=pet, **{column: top}))
    assert views(table) == ["ct", "pet", "shape"]
    assert feature(table, "ct_firstorder_Mean") == means(noise, np.s_[:4])
    assert feature(table, "pet_firstorder_Mean") == means(pet)


def test_an_own_mask_comes_before_the_shared_one(tmp_path):
    table = table_of(
        image_cohort(tmp_path, ct=noise, pet=pet, mask=top, pet_mask=lambda r: ~top(r))
    )
    assert feature(table, "ct_firstorder_Mean") == means(noise, np.s_[:4])
    assert feature(table, "pet_firstorder_Mean") == means(pet, np.s_[4:])


def test_a_mask_of_no_image_is_pointed_out(tmp_path):
    table = table_of(image_cohort(tmp_path, ct=noise, tumour_mask=top))
    assert "No image is masked by tumour_mask" in table.attrs["notes"][0]


@pytest.mark.parametrize("suffix", [".png", ".roi"])
def test_absent_masks_are_never_passed_over(tmp_path, suffix):
    manifest = image_cohort(tmp_path, 1, ct=noise)
    write(manifest, "subject,label,ct,mask,age", f"P0,a,ct0.tif,gone{suffix},50")
    with pytest.raises(InputError, match="no file 'gone"):
        table_of(manifest, views={"clinic": "age"})


def test_choosing_images_leaves_out_the_masks_of_the_others(tmp_path):
    small = {"pet": lambda row: noise(row, (4, 4)), "pet_mask": lambda row: top(row)[2:6, :4]}
    assert views(table_of(image_cohort(tmp_path, ct=noise, **small), {"images": "ct"})) == ["ct"]


def test_an_empty_cell_keeps_the_subject(tmp_path):
    table = table_of(image_cohort(tmp_path, ct=noise, pet=lambda row: pet(row) if row else None))
    assert np.isnan(feature(table, "pet_firstorder_Mean")).tolist() == [True, False, False, False]
    assert feature(table, "ct_firstorder_Mean") == means(noise)
    assert [(e["subject"], e["view"]) for e in table.attrs["excluded"]] == [("P0", "pet")]


def test_paths_start_from_the_manifest(tmp_path, monkeypatch):
    (scans := tmp_path / "a" / "mes données").mkdir(parents=True)
    text = image_cohort(scans, ct=noise).read_text()
    for row in range(4):
        text = text.replace(f"ct{row}", f"mes données\\ct{row}")
    write(tmp_path / "a" / "m.csv", text)
    monkeypatch.chdir(tmp_path)
    assert feature(table_of("a/m.csv"), "ct_firstorder_Mean") == means(noise)


def test_every_problem_is_reported_at_once(tmp_path):
    manifest = image_cohort(tmp_path, ct=noise)
    for row in range(3):
        (tmp_path / f"ct{row}.tif").unlink()
    with pytest.raises(InputError, match=r"(?s)4 problems.*subject, label, ct.*row 4.*ct2\.tif"):
        table_of(manifest, {"label": "lable"})


def test_one_image_under_two_subjects_is_refused(tmp_path):
    manifest = image_cohort(tmp_path, ct=lambda row: noise(row % 3))
    with pytest.raises(InputError, match=r"ct3\.tif of P3 has the same pixels as .*ct0\.tif"):
        table_of(manifest)
    edit(manifest, "ct3", "ct0")
    with pytest.raises(InputError, match="listed under both P0 and P3"):
        table_of(manifest)


def test_a_multichannel_file_gives_a_view_for_each_channel(tmp_path):
    manifest = image_cohort(tmp_path, srs=lambda row: np.stack([noise(row), pet(row)]), mask=top)
    table = table_of(manifest, {"axes": "cyx"})
    assert views(table) == ["srs_1", "srs_2", "shape"]
    assert feature(table, "srs_2_firstorder_Mean") == means(pet, np.s_[:4])


@pytest.mark.parametrize("bands", [{"low": "ct", "high": "pet"}, {"low": 1, "high": 2}])
def test_a_modality_turns_bands_into_channels(tmp_path, bands):
    stack = {"srs": lambda row: np.stack([noise(row), pet(row)])}
    manifest = image_cohort(tmp_path, **(stack if bands["low"] == 1 else {"ct": noise, "pet": pet}))
    table = table_of(manifest, {"axes": "cyx"}, modalities={"ratio": {"bands": bands}})
    assert (views(table), views(table, "modality")) == (["excess"], ["ratio"])
    assert feature(table, "excess_firstorder_Mean") == means(
        lambda row: 1.0 * pet(row) - noise(row)
    )
    assert feature(table, "excess_area").tolist() == [64] * 4


def test_a_modality_takes_the_mask_of_a_later_band(tmp_path):
    manifest = image_cohort(tmp_path, ct=noise, pet=pet, pet_mask=top)
    table = table_of(manifest, modalities={"ratio": {"bands": {"low": "ct", "high": "pet"}}})
    assert feature(table, "excess_area").tolist() == [32] * 4


def test_a_plus_in_a_channel_is_spelt_out(tmp_path):
    manifest = image_cohort(tmp_path, im=noise)
    for row in range(4):
        about = {"axes": "CYX", "Labels": ["CD4+", "DAPI"]}
        stack = np.stack([noise(row), noise(row + 9)])
        tifffile.imwrite(tmp_path / f"im{row}.tif", stack, imagej=True, metadata=about)
    assert views(table_of(manifest)) == ["im_CD4plus", "im_DAPI"]


def test_a_misspelt_band_is_refused(tmp_path):
    modalities = {"ratio": {"bands": {"low": "ct", "high": "pett"}}}
    with pytest.raises(InputError, match="Did you mean 'pet'"):
        table_of(image_cohort(tmp_path, ct=noise, pet=pet), modalities=modalities)


def test_tiles_on_a_shared_grid_are_rows(tmp_path):
    features = {"all": ["base_texture", "area", "product"]}
    table = table_of(image_cohort(tmp_path, ct=noise, pet=pet), steps=TILES, features=features)
    assert table["patch"].values[:4].tolist() == ["y0_x0", "y0_x4", "y4_x0", "y4_x4"]
    assert views(table) == ["ct", "pet", "product"]
    assert feature(table, "pet_mean")[1::4] == means(pet, np.s_[:4, 4:])
    assert feature(table, "ct_area").tolist() == [64] * 16
    assert feature(table, "product_sum")[0] == (noise(0) * pet(0))[:4, :4].sum()


def test_tiles_on_different_grids_are_averaged_without_the_augmented(tmp_path):
    def wide(row):
        return noise(row, (8, 12))

    manifest = image_cohort(tmp_path, ct=wide, pet=pet)
    table = table_of(manifest, steps=[*TILES, "shifted"])
    assert feature(table, "ct_firstorder_Mean") == means(wide)
    assert "different grids" in table.attrs["notes"][0]
    with pytest.raises(InputError, match="needs pet on the grid of ct"):
        table_of(manifest, features={"joint": "product"})


def test_augmented_patches_are_never_scored(tmp_path):
    manifest = image_cohort(tmp_path, 12, ct=noise)
    study = study_of(manifest, steps=[*TILES, "shifted"], compare={**QUICK, "level": "patch"})
    result = fusion.run(study, jobs=1)
    assert result.features["augmented"].values.tolist() == [False, False, False, False, True] * 12
    assert set(result.predictions["patch"]) == {"y0_x0", "y0_x4", "y4_x0", "y4_x4"}


def test_feature_sets_compete_and_by_regroups(tmp_path):
    manifest = image_cohort(tmp_path, 12, ct=noise, pet=pet)
    features = {
        "coarse": ["base_texture", {"use": "glcm", "levels": 4}],
        "fine": ["base_texture", {"use": "glcm", "levels": 16}],
    }
    study = study_of(manifest, features=features, compare={**QUICK, "by": "extractor"})
    result = fusion.run(study, tmp_path / "run", jobs=1)
    assert result.summary["views"] == ["base_texture", "glcm"]
    assert set(result.scores["features"]) == {"coarse", "fine"}
    header = (tmp_path / "run" / "features.csv").read_text().splitlines()[0].split(",")
    assert len(set(header)) == len(header) == 3 + 2 * (7 + 5 + 5)


def test_a_costly_sample_is_prepared_once_where_the_first_rows_share_a_label(tmp_path, monkeypatch):
    manifest = image_cohort(tmp_path, 20, ct=lambda row: noise(row, (16, 16)))
    pd.read_csv(manifest).assign(label=["a"] * 16 + ["b"] * 4).to_csv(manifest, index=False)
    opened, plain = [], sample_job.open_sample
    for module in (sample_job, patch_layout):
        monkeypatch.setattr(
            module, "open_sample", lambda *a, **k: opened.append(a[1].sample) or plain(*a, **k)
        )
    fusion.run(study_of(manifest, steps=["gaussian"], compare=QUICK), jobs=1, cache=False)
    assert len(opened) == len(set(opened)) == 20
