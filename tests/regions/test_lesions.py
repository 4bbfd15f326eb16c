"""A subject's lesions are measured one by one, and pooled."""

import numpy as np
import pandas as pd
import pytest

import fusion
from fusion.features.extraction import sample_job
from tests.features.cohorts import QUICK, feature, study_of, table_of
from tests.regions.scans import PLAIN, SPACING, ball, manifest, save, tissue, within

LESIONS = [ball((14, 10, 10), 4), ball((14, 26, 24), 8), ball((14, 10, 22), 5)]
ALL = np.any(LESIONS, axis=0)
VOLUMES = np.sum(LESIONS, axis=(1, 2, 3)) * np.prod(SPACING)
WEIGHTS = {"mean": [1, 1, 1], "volume": VOLUMES, "largest": [0, 1, 0]}
IMAGE = tissue(0) * (1 + np.tensordot([1, 2, 4], LESIONS, 1)).astype(np.float32)
FORMS = {
    "parts": ([ALL], {}),
    "labels": ([np.tensordot([7, 2, 3], LESIONS, 1).astype(np.uint8)], {"mask_label": "all"}),
    "rows": (LESIONS, {}),
    "parts and rows": ([LESIONS[0] | LESIONS[1], LESIONS[2]], {}),
}


def cohort_of(folder, masks):
    files = [save(folder, f"mask{at}", mask) for at, mask in enumerate(masks)]
    image = save(folder, "ct", IMAGE)
    return manifest(
        folder, {"subject": "A", "label": "a", "sample": files, "ct": image, "mask": files}
    )


@pytest.mark.parametrize("how", WEIGHTS)
@pytest.mark.parametrize("form", FORMS)
def test_lesions_and_their_rims_are_pooled_however_they_are_saved(tmp_path, form, how):
    masks, reading = FORMS[form]
    table = table_of(cohort_of(tmp_path, masks), {"lesions": how, "rim": 5, **reading}, **PLAIN)
    regions = {"ct": LESIONS, "ct_rim": [within(each, 5) & ~ALL for each in LESIONS]}
    for view, own in regions.items():
        expected = np.average([IMAGE[each].std(dtype=float) for each in own], weights=WEIGHTS[how])
        assert feature(table, f"{view}_std") == pytest.approx([expected], rel=1e-5)


def test_the_default_features_are_those_of_each_lesion_alone_and_the_burden(tmp_path):
    alone = table_of(cohort_of(tmp_path, LESIONS))
    speck = ball((2, 2, 2), 0.5)
    table = table_of(cohort_of(tmp_path, [ALL | speck]), {"lesions": "volume"})
    for name in alone["name"].values:
        expected = np.average(feature(alone, name), weights=VOLUMES)
        assert feature(table, name) == pytest.approx([expected], rel=1e-6), name
    assert feature(table, "mask_lesions") == 3
    assert feature(table, "mask_total_volume") == pytest.approx(VOLUMES.sum())
    assert any("too small to count as lesions: 1 in ct" in n for n in table.attrs["notes"])


def test_the_cache_keeps_each_lesion_for_another_way_of_pooling(tmp_path, monkeypatch):
    file = cohort_of(tmp_path, [ALL])
    table_of(file, {"lesions": "mean"}, **PLAIN)
    for name in ("open_sample", "open_noting_layout"):
        monkeypatch.setattr(sample_job, name, lambda *_, **__: pytest.fail("Read again."))
    table = table_of(file, {"lesions": "largest"}, **PLAIN)
    assert feature(table, "ct_mean") == pytest.approx(IMAGE[LESIONS[1]].mean(dtype=float))


def lesion_rows(seed, subjects=12):
    rng = np.random.default_rng(seed)
    owners = rng.permutation(np.repeat(np.arange(subjects), rng.integers(1, 5, subjects)))
    rows = pd.DataFrame({"subject": [f"P{at}" for at in owners], "label": owners % 2})
    values = rng.normal(size=(len(rows), 2)) + 3 * rows[["label"]].to_numpy()
    return rows.assign(ml=rng.uniform(1, 50, len(rows)), ct_a=values[:, 0], ct_b=values[:, 1])


@pytest.mark.parametrize("seed", range(3))
def test_rows_of_given_features_are_pooled_as_pandas_does(tmp_path, seed):
    rows = lesion_rows(seed)
    by_subject = rows.assign(weighed=rows.ct_a * rows.ml).groupby("subject", sort=False)
    expected = {
        "mean": by_subject.ct_a.mean(),
        "volume": by_subject.weighed.sum() / by_subject.ml.sum(),
        "largest": rows.ct_a[by_subject.ml.idxmax()],
    }
    for how, values in expected.items():
        cohort = {"lesions": how, "lesion_size": "ml"}
        table = table_of(manifest(tmp_path, rows), cohort, views={"ct": "ct_*"})
        assert feature(table, "ct_a") == pytest.approx(values.to_numpy())


def test_what_cannot_be_pooled_is_refused(tmp_path):
    rows, given = lesion_rows(0), {"views": {"ct": "ct_*"}}
    with pytest.raises(fusion.InputError, match="--lesion-size"):
        table_of(manifest(tmp_path, rows), {"lesions": "largest"}, **given)
    with pytest.raises(fusion.InputError, match="Say how they are pooled"):
        table_of(cohort_of(tmp_path, [ALL]), features={"count": [{"use": "burden"}]})
    torn = rows.assign(label=np.arange(len(rows)) % 2)
    with pytest.raises(fusion.InputError, match="one outcome for each subject"):
        table_of(manifest(tmp_path, torn), {"lesions": "mean"}, **given)


def test_a_predictor_pools_the_lesions_of_new_subjects(tmp_path):
    cohort, new = {"lesions": "largest", "lesion_size": "ml"}, lesion_rows(1)
    file = manifest(tmp_path, lesion_rows(0, 20))
    result = fusion.run(study_of(file, cohort, views={"ct": "ct_*"}, compare=QUICK), jobs=1)
    largest = new.loc[new.groupby("subject", sort=False).ml.idxmax()]
    found, expected = (
        fusion.predict(result, manifest(tmp_path, each, "new.csv"), jobs=1).drop(columns="sample")
        for each in (new, largest)
    )
    pd.testing.assert_frame_equal(found, expected)


def test_a_predictor_pools_the_lesions_of_new_images(tmp_path):
    rows = []
    for at in range(16):
        pixels = tissue(at) + np.float32(8 * (at % 2)) * LESIONS[1]
        image, masks = save(tmp_path, f"ct{at}", pixels), save(tmp_path, "all", ALL)
        rows.append({"subject": f"P{at}", "label": "ab"[at % 2], "ct": image, "mask": masks})
    study = study_of(manifest(tmp_path, rows[:14]), {"lesions": "volume"}, compare=QUICK, **PLAIN)
    result = fusion.run(study, jobs=1)
    files = [save(tmp_path, f"mask{at}", mask) for at, mask in enumerate(LESIONS)]
    apart = [{**row, "mask": file, "sample": file} for row in rows[14:] for file in files]
    found, expected = (
        fusion.predict(result, manifest(tmp_path, each, "new.csv"), jobs=1).drop(columns="sample")
        for each in (apart, rows[14:])
    )
    pd.testing.assert_frame_equal(found, expected)
    assert found["prediction"].tolist() == ["a", "b"]
