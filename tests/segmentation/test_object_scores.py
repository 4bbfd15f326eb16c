"""Object F1 and the count error, and the references for which they are reported."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image
from scipy.optimize import linear_sum_assignment
from skimage.segmentation import expand_labels

import fusion


def crowd(rng, shape, count, reach=4):
    """Simulated cells that touch, with gaps in their numbers."""
    seeds = np.zeros(shape, np.int64)
    seeds.flat[rng.choice(seeds.size, count, replace=False)] = rng.choice(10**6, count) + 1
    return expand_labels(seeds, reach)


def squares(side=4, size=6):
    """A label image of side x side squares, which touch in pairs."""
    labels = np.zeros((side * (size + 3), side * (size + 3)), np.uint16)
    for number, (row, column) in enumerate(np.ndindex(side, side), start=1):
        top, left = row * (size + 3) + 1, column * (size + 3) + 1 - 3 * (column % 2)
        labels[top : top + size, left : left + size] = number
    return labels


def stain(labels, seed=0):
    """An image in which the segmenter `plateaus` finds exactly these labels."""
    noise = np.random.default_rng(seed).integers(1, 60, labels.shape)
    return np.where(labels > 0, labels + 100, noise).astype(
        np.uint16 if labels.max() < 999 else "f4"
    )


def cohort(folder, images, references):
    for at, (image, reference) in enumerate(zip(images, references, strict=True)):
        axes = {"axes": "ZYX"[-image.ndim :]}
        tifffile.imwrite(folder / f"{at}.tif", image, imagej=True, metadata=axes)
        if isinstance(reference, Image.Image):
            reference.save(folder / f"{at}_labels.png")
        else:
            tifffile.imwrite(folder / f"{at}_labels.tif", reference, photometric="minisblack")
    masks = sorted(file.name for file in folder.glob("*_labels.*"))
    rows = {"dapi": [f"{at}.tif" for at in range(len(images))], "dapi_mask": masks}
    pd.DataFrame(rows).to_csv(folder / "cells.csv", index=False)
    return folder / "cells.csv"


@pytest.mark.parametrize("overlap", [0.2, 0.5, 0.6])
@pytest.mark.parametrize("shape", [(40, 50), (8, 16, 18)])
def test_object_f1_equals_an_optimal_assignment(shape, overlap):
    metric = fusion.create(fusion.Metric, "object_f1", overlap=overlap)
    rng, scores = np.random.default_rng(0), []
    for _ in range(5):
        reference = crowd(rng, shape, 20)
        extra = crowd(rng, shape, 5, reach=3)
        found = np.where(extra, extra, np.roll(reference, 1, axis=-1) * 3)
        wanted, drawn = ([each == n for n in np.unique(each)[1:]] for each in (reference, found))
        near = np.array([[(a & b).sum() / (a | b).sum() >= overlap for b in drawn] for a in wanted])
        matched = near[linear_sum_assignment(near, maximize=True)].sum()
        scores.append(metric.compare_objects(reference, found, (1,) * len(shape)))
        assert scores[-1] == pytest.approx(2 * matched / (len(wanted) + len(drawn)))
    assert 0 < np.mean(scores) < 1


def test_two_exact_halves_match_once_and_empty_masks_are_scored_where_they_can_be():
    f1, error = (fusion.create(fusion.Metric, name) for name in ("object_f1", "count_error"))
    whole, halves, empty = np.array([[[1, 1, 1, 1]], [[1, 1, 2, 2]], [[0, 0, 0, 0]]])
    pairs = [(whole, halves), (halves, whole), (whole, empty), (empty, whole), (empty, empty)]
    for metric, expected in (
        (f1, [2 / 3, 2 / 3, 0, 0, np.nan]),
        (error, [1, 0.5, 1, *[np.nan] * 2]),
    ):
        np.testing.assert_allclose([metric.compare_objects(*p, (1, 1)) for p in pairs], expected)


def saved_as(form, labels):
    colours = np.random.default_rng(0).integers(1, 256, (256, 3), dtype=np.uint8)
    colours[0] = 0
    if form == "palette":
        picture = Image.fromarray(labels.astype(np.uint8))
        picture.putpalette(colours.ravel())
        return picture
    return {
        "16-bit": Image.fromarray(labels * np.uint16(1000)),
        "colours": Image.fromarray(colours[labels]),
        "two colours": Image.fromarray(colours[np.where(labels, labels % 2 + 1, 0)]),
        "uint32": labels.astype(np.uint32) * 70_000,
        "float": labels.astype(np.float32),
    }[form]


@pytest.mark.parametrize("form", ["16-bit", "palette", "colours", "two colours", "uint32", "float"])
def test_a_label_image_is_a_reference_however_it_is_saved(tmp_path, form):
    manifest = cohort(tmp_path, [stain(squares())], [saved_as(form, squares())])
    summary = fusion.evaluate_segmenter("plateaus", manifest).summary
    assert summary[["metric", "mean"]].values[:3].tolist() == [
        ["object_f1", 1],
        ["count_error", 0],
        ["dice", 1],
    ]


def test_a_plain_segmenter_is_scored_by_its_parts_and_counts_agree_by_object(tmp_path, cli):
    references = [squares(side) for side in (2, 4, 6)]
    manifest = cohort(tmp_path, list(map(stain, references)), references)
    joined = fusion.evaluate_segmenter({"use": "threshold", "level": 100, "sigma": 0}, manifest)
    # A joined pair overlaps each of its squares by exactly a half, and matches one of them.
    assert joined.samples["object_f1"].tolist() == pytest.approx([2 / 3] * 3)
    assert joined.samples["count_error"].tolist() == [0.5] * 3
    said = " ".join(cli("segment evaluate plateaus cells.csv --out scores").split())
    assert said.index("object_f1") < said.index("count_error") < said.index("dice")
    assert "56 objects found, and 56 in the reference" in said
    assert "Each row counts as a subject" in said
    counts = pd.read_csv("scores/agreement.csv").set_index("measurement").loc["count"]
    assert [counts["pearson"], counts["bias"]] == pytest.approx([1, 0])
    assert (
        fusion.evaluate_segmenter("plateaus", manifest, min_pixels=37).samples["count"].sum() == 0
    )


def test_binary_blobs_are_objects_and_vessels_or_one_region_are_not(tmp_path):
    vessels, region = np.zeros((2, 36, 36), np.uint8)
    vessels[2::5, 1:-1], region[5:25, 5:25], region[30, ::4] = 1, 1, 1
    classes = vessels * np.uint8(np.arange(36) % 2 + 1)[:, None]
    blobs = np.uint8(squares() % 2)
    for reference, first in (
        (blobs, "object_f1"),
        *((e, "dice") for e in (vessels, classes, region)),
    ):
        manifest = cohort(tmp_path, [stain(reference)], [reference])
        scores = fusion.evaluate_segmenter("threshold", manifest)
        assert scores.summary["metric"][0] == first
        assert ("object_f1" in scores.samples) == (first == "object_f1")
    asked = fusion.evaluate_segmenter("plateaus", manifest, metrics=["count_error"])
    assert asked.summary["metric"].tolist() == ["count_error"]


def test_a_stack_is_matched_in_3d_with_labels_or_with_outlines_on_each_slice(tmp_path):
    from roifile import ImagejRoi, roiwrite

    labels = np.stack([squares(2)] * 3 + [squares(2) * 0])
    manifest = cohort(tmp_path, [stain(labels)], [labels])  # The reference names no axes.
    outlines = []
    for z, number in np.ndindex(3, 4):
        (top, *_, bottom), (left, *_, right) = np.nonzero(labels[z] == number + 1)
        corners = [(left, top), (right + 1, top), (right + 1, bottom + 1), (left, bottom + 1)]
        outlines.append(ImagejRoi.frompoints(np.array(corners), z=z, name=f"{z}-{number}"))
    roiwrite(tmp_path / "rois.zip", outlines)
    pd.read_csv(manifest).assign(drawn="rois.zip").to_csv(manifest, index=False)
    for column in ("dapi_mask", "drawn"):
        samples = fusion.evaluate_segmenter(
            "plateaus", manifest, masks=column, observers="drawn"
        ).samples
        assert samples[["object_f1", "reference_count"]].values.tolist() == [[1, 4]] * 2


def test_training_reports_objects_and_needs_to_be_told_the_subjects(tmp_path):
    manifest = cohort(tmp_path, [stain(squares(), seed) for seed in range(4)], [squares()] * 4)
    with pytest.raises(fusion.InputError, match="subject_per_row"):
        fusion.train_segmenter(manifest, tmp_path / "model", segmenter="midway")
    scores = fusion.train_segmenter(
        manifest, tmp_path / "model", segmenter="midway", subject_per_row=True
    )
    assert scores.summary["metric"][:2].tolist() == ["object_f1", "count_error"]
    assert scores.summary["mean"][:2].tolist() == pytest.approx([2 / 3, 0.5])
    with pytest.raises(fusion.InputError, match="subject_per_row"):
        fusion.evaluate_segmenter(tmp_path / "model", manifest)


def test_real_nuclei_keep_their_count(data, tmp_path):
    fusion.init(data / "nuclei-3d", tmp_path)
    samples = fusion.evaluate_segmenter("threshold", tmp_path / "study.toml", metrics=["object_f1"])
    assert samples.samples["reference_count"].tolist() == [54, 32, 50]
