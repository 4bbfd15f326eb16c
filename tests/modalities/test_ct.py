"""The CT modality: its window, its matching of slices and its baseline."""

import numpy as np
import pandas as pd
import pytest

import fusion
from fusion_plugins.modalities.ct import Ct


def scan(first, step, count, pixel=0.5, **attrs):
    """Every pixel holds the position of its slice."""
    places = first + step * np.arange(count)
    affine = [[0, 0, pixel, 0], [0, pixel, 0, 0], [step, 0, 0, first], [0, 0, 0, 1]]
    pixels = np.broadcast_to(places[:, None, None], (count, 6, 7))
    spacing = {"z": abs(step), "y": pixel, "x": pixel}
    image = fusion.as_image(pixels, "zyx", spacing=spacing, unit="mm", affine=affine)
    return image.assign_attrs(attrs)


@pytest.mark.parametrize(
    ("thin", "expected"),
    [
        (scan(-5, 1.25, 16), [0, 2.5, 5, 7.5]),
        (scan(10, -1.25, 12), [0, 2.5, 5, 7.5]),
        (scan(-0.625, 1.25, 8), [-0.625, 1.875, 4.375, 6.875]),
        (scan(0.25, 1, 9), [0.25, 2.25, 5.25, 7.25]),
        (scan(2.5, 1.25, 3), [np.nan, 2.5, 5, np.nan]),
    ],
)
def test_slices_are_matched_by_position(thin, expected):
    channels = Ct().channels({"soft": scan(0, 2.5, 4), "bone": thin})
    np.testing.assert_array_equal(channels["bone"][:, 0, 0], expected)
    np.testing.assert_array_equal(np.isnan(channels["soft"][:, 0, 0]), np.isnan(expected))
    assert fusion.same_grid(channels["soft"], channels["bone"])


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (scan(20, 1.25, 8), r"0 to 7.5 mm.*20 to 28.75 mm.*not overlap"),
        (scan(0, 5, 3), "List bone first"),
        (scan(0, 1.25, 8, pixel=0.3), "field of view"),
        (scan(0, 1.25, 8, frame_of_reference="2"), "frames of reference"),
        (fusion.as_image(np.ones((8, 6, 7)), "zyx"), "different grids"),
        (scan(0, 2.5, 4).astype(np.uint8), "not in Hounsfield units"),
    ],
)
def test_unlike_bands_are_refused(other, cause):
    with pytest.raises(fusion.InputError, match=cause):
        Ct().channels({"soft": scan(0, 2.5, 4, frame_of_reference="1"), "bone": other})


def test_the_window():
    units = fusion.as_image(np.array([[-3000, -100, -99, -98, 156, 411, 412, 32767]], "i2"), "yx")
    levels = Ct(window=(-100, 412)).rescale(units, None)
    assert levels.dtype == np.uint8
    assert levels.values.tolist() == [[0, 0, 0, 1, 128, 255, 255, 255]]
    gap = Ct().rescale(fusion.as_image([[np.nan, 0, np.inf]], "yx"), None)
    np.testing.assert_array_equal(gap, [[np.nan, 128, np.nan]])
    with pytest.raises(fusion.InputError, match="outside the window"):
        Ct().rescale(units, units.values < -2000)


def test_histograms_are_normalised_only_when_asked():
    units = fusion.as_image(np.random.default_rng(0).normal(100, 30, (40, 40)), "yx")
    assert (Ct().rescale(units + 80, None) - Ct().rescale(units, None) == 10).all()
    stretched = [Ct(normalise=True).rescale(each, None) for each in (units, 2 * units + 80)]
    np.testing.assert_array_equal(*stretched)
    assert stretched[0].values.std() == pytest.approx(256 / 6, rel=0.02)


@pytest.fixture
def cohort(tmp_path):
    """The ill are denser on the whole, and all means lie beyond the window's top."""
    rng, rows = np.random.default_rng(0), []
    for number in range(24):
        units = rng.normal(300 + 40 * (number % 2) + rng.normal(0, 30), 200, (12, 12))
        np.save(tmp_path / f"{number}.npy", units)
        about = {"subject": f"s{number:02}", "label": number % 2, "part": "ab"[number >= 16]}
        rows.append({**about, "ct": f"{number}.npy", "mean": units.mean()})
    pd.DataFrame(rows).to_csv(tmp_path / "manifest.csv", index=False)

    def study(modalities=None, cohort=(), **compare):
        columns = {"manifest": tmp_path / "manifest.csv", "label": "label", "subject": "subject"}
        return fusion.Study(
            cohort=columns | dict(cohort),
            modalities={"ct": {"window": [0, 200]}} if modalities is None else modalities,
            features={"plain": ["base_texture"]},
            compare={"repeats": 2, "permutations": 0, "models": ["ridge"], **compare},
        )

    return study, pd.DataFrame(rows)


@pytest.mark.parametrize("scheme", ["kfold", "holdout", "leave-one-subject-out", "external"])
def test_the_baseline_is_mean_hu_alone_on_the_same_splits(cohort, scheme):
    study, rows = cohort
    external = {"test_where": {"part": "b"}} if scheme == "external" else {}
    result = fusion.run(study(cohort=external, scheme=scheme), jobs=1)
    np.testing.assert_allclose(result.features["simple:mean HU"], rows["mean"])
    assert result.summary["views"] == ["ct"]
    assert result.features.sizes["feature"] == 7

    test = rows["part"] == "b" if external else None
    settings = {"models": ["lda"], "scheme": scheme, "repeats": 2, "permutations": 0, "jobs": 1}
    alone = fusion.compare({"hu": rows["mean"]}, rows.label, rows.subject, test=test, **settings)
    score, gain = (result.summary["baseline"][name] for name in ("score", "gain"))
    # Pooled scores come from different fits, so two models may order a pair or two differently.
    slack = 2 / 12**2 if scheme == "leave-one-subject-out" else 1e-9
    assert score == pytest.approx(alone.summary["estimate"], abs=slack)
    assert gain["value"] == pytest.approx(result.summary["estimate"]["value"] - score["value"])
    assert gain["low"] <= gain["value"] <= gain["high"]
    assert "circular" in str(result)


def test_the_baseline_survives_the_cache_and_the_run_folder(cohort, tmp_path):
    study, _ = cohort
    first = fusion.run(study(nested=False), tmp_path / "run", jobs=1).summary["baseline"]
    assert first["gain"] is None
    assert fusion.run(study(nested=False), jobs=1).summary["baseline"] == first
    again = fusion.compare(
        fusion.load(tmp_path / "run").features, repeats=2, permutations=0, jobs=1
    )
    assert again.summary["baseline"]["score"] == first["score"]
    assert fusion.run(study({}), jobs=1).summary["baseline"] is None


def test_a_real_scan(data, tmp_path):
    import SimpleITK

    files = {name: data / f"sts-pet-ct-mr/STS_001/{name}.nii.gz" for name in ("ct", "ct_mask")}
    pd.DataFrame([{"subject": "a", **files}]).to_csv(tmp_path / "manifest.csv", index=False)
    cohort = {"manifest": tmp_path / "manifest.csv", "subject": "subject"}
    table = fusion.feature_table(fusion.Study(cohort=cohort, modalities={"ct": {}}), jobs=1)
    units, mask = (SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(f)) for f in files.values())
    mean = units[mask > 0].mean(dtype=float)
    assert table["simple:mean HU"].item() == pytest.approx(mean)
    level = table.values[0, table["name"].values == "ct_Mean"].item()
    assert level == pytest.approx((mean + 1024) / 8 - 0.5, abs=0.5)
