"""The numbers of a segmenter's objects reach files, steps and extractors, wherever tasks run."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from matplotlib.figure import Figure

import fusion
from fusion.testing import check
from tests.segmentation.midway import Plateaus
from tests.segmentation.test_object_scores import cohort, squares, stain

SEGMENT = {"use": "segment", "segmenter": "plateaus"}


def table_of(folder, steps, extractor, **about):
    labels = squares()
    tifffile.imwrite(folder / "dapi.tif", stain(labels))
    tifffile.imwrite(folder / "actin.tif", stain(labels, 1) + 200)
    tifffile.imwrite(folder / "top.tif", np.uint8(np.indices(labels.shape)[0] < 18))
    row = {"subject": "a", "dapi": "dapi.tif", "actin": "actin.tif", **about.pop("columns", {})}
    pd.DataFrame([row]).to_csv(folder / "m.csv", index=False)
    about |= {"manifest": folder / "m.csv", "subject": "subject"}
    study = {"cohort": about, "steps": steps, "features": {"all": extractor}}
    return fusion.feature_table(fusion.Study.checked(study), jobs=1)


def values(table, name):
    return table.values[:, table["name"].values == name].ravel().tolist()


@pytest.mark.parametrize(
    ("role", "view"),
    [({}, "dapi"), ({"as_channels": True}, "dapi_mask"), ({"as_regions": True}, "dapi")],
)
def test_touching_objects_stay_apart_whatever_the_mask_is_for(tmp_path, role, view):
    for _ in range(2):  # The second is read from the cache.
        counts = table_of(tmp_path, [SEGMENT | role], "cells")
        assert values(counts, f"{view}_count") == [16]
        assert values(counts, f"{view}_area_fraction") == pytest.approx([16 / 36])
    patches = table_of(tmp_path, [SEGMENT | role, "objects"], "base_texture")
    assert values(patches, "actin_mean") == pytest.approx(range(301, 317))
    assert "A segmenter drew" not in " ".join(patches.attrs["notes"])


def test_objects_are_taken_inside_the_region_and_from_one_mask(tmp_path):
    table = table_of(tmp_path, [SEGMENT, "objects"], "base_texture", columns={"mask": "top.tif"})
    assert values(table, "dapi_mean") == pytest.approx(range(101, 109))
    both = SEGMENT | {"channels": ["dapi", "actin"]}
    with pytest.raises(fusion.InputError, match="objects:mask=dapi_mask"):
        table_of(tmp_path, [both, "objects"], "base_texture")
    assert len(table_of(tmp_path, [both, {"use": "objects", "mask": "dapi_mask"}], "shape")) == 16


def test_the_overlay_outlines_each_object():
    step = fusion.create(fusion.Step, "segment", segmenter="plateaus")
    before = fusion.Sample("a", {"dapi": fusion.as_image([[0, 0, 0], [101, 102, 102]], "yx")})
    after, figure = step.apply(before), Figure()
    assert after.findings["dapi_mask_count"] == 2
    step.explain({"a": (before, after)})[0].draw(figure)
    edges = figure.axes[1].lines[0].get_xydata().reshape(-1, 3, 2)[:, :2].mean(axis=1)
    assert edges.tolist() == [[0, 0.5], [1, 0.5], [2, 0.5], [0.5, 1]]


@pytest.mark.parametrize(("shape", "dtype"), [((3, 4, 5), "uint16"), ((300, 300), "float32")])
def test_labels_are_written_as_imagej_reads_them(tmp_path, shape, dtype):
    labels = np.arange(np.prod(shape)).reshape(shape)
    about = {"axes": "ZYX"[-len(shape) :], "unit": "um", "spacing": 2}
    tifffile.imwrite(
        tmp_path / "a.tif", stain(labels), imagej=True, resolution=(4, 4), metadata=about
    )
    (tmp_path / "m.csv").write_text("dapi\na.tif\n")
    (row,) = fusion.segment("plateaus", tmp_path / "m.csv", tmp_path / "out").to_dict("records")
    assert row["dapi_mask_count"] == labels.max()
    with tifffile.TiffFile(file := tmp_path / "out" / row["dapi_mask"]) as written:
        assert written.is_imagej
        assert written.asarray().dtype == dtype
    image = fusion.read_image(file)
    assert np.array_equal(image, labels)
    assert fusion.spacing_of(image) == (2, 0.25, 0.25)[-len(shape) :]
    assert image.attrs["unit"] == "µm"


class Blurred(Plateaus):
    def find_objects(self, image, spacing, folder):
        return list(image / 2)


def test_the_contract_refuses_labels_that_are_not_integers():
    check(fusion.create(fusion.Segmenter, "plateaus"))
    with pytest.raises(AssertionError, match="positive integers"):
        check(Blurred())


def test_a_cluster_gives_the_same_model_masks_and_scores(tmp_path):
    from distributed import LocalCluster

    manifest = cohort(tmp_path, [stain(squares(), seed) for seed in range(4)], [squares()] * 4)
    local = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp://"}
    with LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster:
        places = {"here": {"jobs": 1}, "there": {"scheduler": cluster.scheduler_address}}
        for name, where in places.items():
            out, where = tmp_path / name, where | {"subject_per_row": True}
            fusion.train_segmenter(manifest, out / "model", segmenter="midway", folds=3, **where)
            fusion.segment("plateaus", manifest, out / "masks", **where)
            fusion.evaluate_segmenter(out / "model", manifest, out / "scores", **where)
    for folder in ("model", "masks", "scores"):
        here, there = ((tmp_path / name / folder / "checksums.txt").read_text() for name in places)
        assert here == there
