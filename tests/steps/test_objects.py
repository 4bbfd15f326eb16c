import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from skimage.measure import label, regionprops

import fusion
from fusion import InputError, Sample, as_image
from fusion.cohort.images.reading.readers import Readers
from fusion.cohort.masks.regions import place_mask
from tests.features.cohorts import feature, image_cohort, noise, table_of, write

MEANS = {"features": {"f": ["radiomics"]}}


def objects(sample, **settings):
    return fusion.create(fusion.Step, "objects", **settings).apply(sample)


@pytest.mark.parametrize("shape", [(30, 40), (6, 12, 14)])
def test_connected_parts_agree_with_scikit_image(shape):
    inside = np.random.default_rng(0).random(shape) < 0.6 / len(shape) ** 2
    mask = as_image(inside, ("z", "y", "x")[-len(shape) :])
    other = mask[1:]
    sample = Sample("s", {"a": mask, "b": mask, "elsewhere": other}, {"a": mask})
    patches = objects(sample, min_size=3).patches
    expected = [part for part in regionprops(label(inside)) if part.area >= 3]
    assert patches.keys() == {"a", "b"}
    for channel in "ab":
        for patch, part in zip(patches[channel], expected, strict=True):
            assert patch.box == part.slice
            assert_array_equal(patch.mask, part.image)
    assert not objects(sample, min_size=10**4).masks["a"].any()
    with pytest.raises(InputError, match="needs a mask"):
        objects(Sample("s", {"a": mask}))


def test_numbers_survive_placing_in_physical_space():
    numbers = np.zeros((2, 4, 6), np.float32)
    numbers[:, :2, :2], numbers[:, :2, 2:] = 7, 70_000
    affine = np.eye(4)[:, [2, 1, 0, 3]]
    moved = affine.copy()
    moved[0, 3] = 3
    image = as_image(np.zeros((2, 4, 12)), "zyx", affine=affine)
    mask = as_image(numbers, "zyx", affine=moved)
    placed = place_mask(mask, image, "All")
    assert_array_equal(placed["object"], np.pad(numbers, [(0, 0), (0, 0), (3, 3)]))
    assert_array_equal(placed, placed["object"] > 0)
    assert place_mask(mask, image, "7").sum() == 8
    with pytest.raises(InputError, match=r'by its number.*"all".*`objects`'):
        place_mask(mask, image, "Tumor")
    for chosen in (2, "Tumor", "all", None):
        assert_array_equal(place_mask(image < 1, image, chosen), image < 1)


def test_real_nuclei(data, tmp_path):
    image, mask = (data / f"nuclei-stardist/{name}2d.tif" for name in ("img", "mask"))
    manifest = write(tmp_path / "m.csv", "subject,label,dna,mask", f"a,x,{image},{mask}")
    table = table_of(manifest, {"mask_label": "all"}, steps=["objects"], **MEANS)
    expected = regionprops(tifffile.imread(mask), tifffile.imread(image))
    assert len(expected) == 125
    assert table["patch"].values.tolist() == [f"object{part.label}" for part in expected]
    assert_allclose(feature(table, "dna_firstorder_Mean"), [p.intensity_mean for p in expected])


def test_real_compartments_are_matched_by_number(data, tmp_path):
    image, nuclei, cells = (
        data / f"redox-cells/HPDE_2DG_10n_{name}.tiff"
        for name in ("photons", "mask_nuclei", "mask_cells")
    )
    rows = ("subject,label,a,a_mask,b,b_mask", f"s,x,{image},{nuclei},{image},{cells}")
    manifest = write(tmp_path / "m.csv", *rows)
    table = table_of(manifest, {"mask_label": "all"}, steps=["objects"], **MEANS)
    for channel, mask in (("a", nuclei), ("b", cells)):
        means = dict(
            zip(table["patch"].values, feature(table, f"{channel}_firstorder_Mean"), strict=True)
        )
        parts = regionprops(tifffile.imread(mask).astype(int), tifffile.imread(image))
        assert len(parts) > 10
        assert_allclose(
            [means[f"object{p.label}"] for p in parts], [p.intensity_mean for p in parts], 1e-6
        )


def test_a_shared_mask_is_read_once_in_each_pass(tmp_path, monkeypatch):
    reads, read_mask = [], Readers.read_mask
    monkeypatch.setattr(Readers, "read_mask", lambda *a: reads.append(a[1]) or read_mask(*a))
    manifest = image_cohort(
        tmp_path, a=noise, b=lambda row: noise(row + 9), mask=lambda row: noise(row) // 100
    )
    table_of(manifest, **MEANS)
    assert len(reads) == 2 * len(set(reads)) == 8
