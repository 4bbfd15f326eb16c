"""Label images work as Cellpose and StarDist save them."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image
from skimage.segmentation import expand_labels

import fusion
from fusion.cohort.masks.regions import place_mask


def tissue(count, side=60, reach=5, seed=0):
    """Simulated small cells that touch, and a noisy image of them."""
    rng, seeds = np.random.default_rng(seed), np.zeros((side, side), np.uint16)
    places = rng.choice((side // 4) ** 2, count, replace=False)
    seeds[1::4, 1::4].flat[places] = 3 * np.arange(1, count + 1)
    labels = expand_labels(seeds, reach)
    return labels, np.uint16(rng.integers(1, 50, labels.shape) + 100 * (labels > 0))


def measure(manifest, extractor, name, steps=(), modalities=None, **about):
    cohort = {"manifest": manifest, "subject_per_row": True, **about}
    study = {"cohort": cohort, "steps": steps, "modalities": modalities or {}}
    table = fusion.feature_table(fusion.Study.checked(study | {"features": {"f": extractor}}))
    return table.values[:, table["name"].values == name].ravel().tolist()


def test_init_pairs_cellposes_masks_and_passes_over_its_other_files(tmp_path):
    for name, count in (("field1", 30), ("field2", 3)):
        labels, image = tissue(count)
        tifffile.imwrite(tmp_path / f"{name}.tif", image)
        Image.fromarray(labels).save(tmp_path / f"{name}_cp_masks.png")
        np.save(tmp_path / f"{name}_seg.npy", {"masks": labels})
        for extra in ("flows_cp_masks.tif", "dP.tif", "outlines.png", "cp_output.png", "rois.zip"):
            (tmp_path / f"{name}_{extra}").write_bytes(b"never read")
    proposal = fusion.init(tmp_path)
    rows = pd.read_csv(proposal.manifest).drop(columns=["subject", "label"])
    assert rows.values.tolist() == [
        [n, f"{n}.tif", f"{n}_cp_masks.png"] for n in ("field1", "field2")
    ]
    assert fusion.Study.read(proposal.study).cohort.mask_label == "all"
    rows.to_csv(manifest := tmp_path / "bare.csv", index=False)
    assert measure(manifest, "cells", "image_count") == [30, 3]
    assert len(measure(manifest, "base_texture", "image_mean")) == 2
    assert len(measure(manifest, "base_texture", "image_mean", ["objects"])) == 33

    rows.replace("cp_masks.png", "seg.npy", regex=True).to_csv(manifest, index=False)
    with pytest.raises(fusion.InputError, match=r"is a pickle.*_cp_masks"):
        measure(manifest, "cells", "image_count")


def test_many_objects_need_no_choice_and_classes_or_organs_do():
    labels, pixels = tissue(30)
    image = fusion.as_image(pixels, "yx")
    placed = place_mask(fusion.as_image(labels, "yx"), image, finds_objects=True)
    assert np.array_equal(placed["object"], labels)
    scan = fusion.as_image(labels[None], "zyx", affine=np.eye(4)[:, [2, 1, 0, 3]])
    classes = fusion.as_image(np.where(labels, labels % 10 + 1, 0), "yx")
    for mask, grid in ((scan, scan), (classes, image)):
        with pytest.raises(fusion.InputError, match="mask_label"):
            place_mask(mask, grid, finds_objects=True)


@pytest.mark.parametrize("column", ["mask", "nuclei"])
def test_small_crowded_labels_are_never_averaged_or_stretched(tmp_path, column):
    labels, image = tissue(120)
    for name, pixels in (("image", image), ("labels", labels)):
        tifffile.imwrite(tmp_path / f"{name}.tif", pixels)
    manifest, view = tmp_path / "m.csv", "image" if column == "mask" else column
    manifest.write_text(f"image,{column}\nimage.tif,labels.tif\n")
    finer = {"spacing": 1, "unit": "µm", "resample": 0.7}
    stretched = {view: {"use": "confocal", "stretch": True, "gamma": 0.5}}
    for settings in ({}, finer, {"modalities": stretched}):
        assert measure(manifest, "cells", f"{view}_count", **settings) == [120]


def test_enlarged_or_smooth_intensities_are_not_labels():
    rng = np.random.default_rng(0)
    for top in (20, 255, 4000):
        enlarged = rng.integers(0, top, (30, 30)).repeat(4, axis=0).repeat(4, axis=1)
        enlarged[:8] = 0
        assert not fusion.is_label_image(enlarged)
    assert not fusion.is_label_image(np.indices((90, 90)).sum(axis=0) // 4)
    assert fusion.is_label_image(tissue(120)[0])
