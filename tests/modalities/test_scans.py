"""CT, PET and MRI are measured in their own units, by name or by DICOM's Modality tag."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.ndimage import gaussian_filter

import fusion
from fusion import InputError, Sample, as_image
from fusion_plugins.steps.n4 import N4
from tests.features.cohorts import QUICK, feature, image_cohort, study_of, table_of, write
from tests.readers.pet import SUV, activity, pet_series
from tests.readers.scans import series


def smooth(mean, deviation, shape=(40, 40), seed=0):
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=shape), 1)
    return mean + deviation * noise / noise.std()


def mean_squared_level(values, origin, width):
    return np.mean((np.floor((values - origin) / width) + 1) ** 2)


def scans_of(folder, *names):
    rows = (f"P{at},{'ab'[at % 2]},{name}" for at, name in enumerate(names))
    return write(folder / "manifest.csv", "subject,label,scan", *rows)


def test_ct_is_measured_in_hu_beyond_the_window_and_mazda_within_it(tmp_path):
    units = smooth(900, 300).astype(np.int16)
    table = table_of(image_cohort(tmp_path, 1, ct=lambda _: units), modalities={"ct": {}})
    assert feature(table, "ct_firstorder_Maximum") == units.max() > 1024
    assert feature(table, "ct_gldm_HighGrayLevelEmphasis") == pytest.approx(
        mean_squared_level(units, -1000, 25)
    )
    assert feature(table, "ct_Mean") == pytest.approx(((units + 1024) // 8).clip(0, 255).mean())


@pytest.mark.parametrize(
    ("modality", "settings", "is_windowed"),
    [
        ({}, {"intensity_range": [0, 256]}, True),
        ({"windowed": "all"}, {}, True),
        ({}, {"bin_width": 5}, False),
        ({}, {"bins": 16}, False),
    ],
)
def test_a_binning_that_the_user_chose_for_ct_is_kept(tmp_path, modality, settings, is_windowed):
    units = smooth(40, 90).astype(np.int16)
    table = table_of(
        image_cohort(tmp_path, 1, ct=lambda _: units),
        modalities={"ct": modality},
        features={"own": [{"use": "radiomics", **settings}]},
    )
    seen = (units + 1024) // 8 if is_windowed else units
    expected = fusion.extract([seen], "radiomics", jobs=1, **settings)
    np.testing.assert_allclose(table.values, expected)


def test_pet_has_bins_of_a_quarter_suv_from_zero_whatever_its_outliers(tmp_path):
    suv = smooth(6, 1.2)
    hot = suv.copy()
    hot[3, 4] = 5e4
    table = table_of(image_cohort(tmp_path, 2, pet=[suv, hot].__getitem__), modalities={"pet": {}})
    assert feature(table, "pet_firstorder_Maximum").tolist() == [suv.max(), 5e4]
    assert feature(table, "pet_gldm_HighGrayLevelEmphasis") == pytest.approx(
        mean_squared_level(suv, 0, 0.25), rel=1e-3
    )


@pytest.mark.parametrize("factor", [3600, 100, 1e-3])
def test_values_that_cannot_be_suv_are_refused(tmp_path, factor):
    manifest = image_cohort(tmp_path, 1, pet=lambda _: factor * smooth(3, 0.6))
    with pytest.raises(InputError, match=r"cannot be SUV.*generic"):
        table_of(manifest, modalities={"pet": {}})


def test_the_modality_tag_selects_pet_for_the_run_and_its_predictor(tmp_path):
    uptakes = [1 + at % 2 + at / 50 for at in range(8)]
    for at, uptake in enumerate(uptakes):
        units = {"per_suv": activity()} if at < 4 else {"per_suv": 1, "Units": "GML"}
        pet_series(tmp_path / f"s{at}", suv=uptake * SUV, **units)
    manifest = scans_of(tmp_path, *(f"s{at}" for at in range(8)))
    result = fusion.run(study_of(manifest, compare=QUICK), tmp_path / "run", jobs=1)
    assert feature(result.features, "scan_gldm_HighGrayLevelEmphasis") == pytest.approx(
        [mean_squared_level(uptake * SUV, 0, 0.25) for uptake in uptakes], rel=1e-3
    )
    assert fusion.Study.read(tmp_path / "run" / "study.toml").modalities["scan"].use == "pet"
    pet_series(tmp_path / "new", activity(), suv=2.08 * SUV, PatientWeight=82_000)
    called = fusion.predict(tmp_path / "run", scans_of(tmp_path, "new"), jobs=1)
    assert called["prediction"].tolist() == ["b"]


@pytest.mark.parametrize(
    ("tags", "sections", "is_normalised"),
    [
        ({}, {}, True),
        ({"ImageType": ["DERIVED", "PRIMARY", "DIFFUSION", "ADC"]}, {}, False),
        ({}, {"modalities": {"scan": {"use": "generic"}}}, False),
        ({}, {"steps": [{"use": "threshold", "above": 300}]}, False),
        ({}, {"cohort": {"conventions": 1}}, False),
    ],
)
def test_the_modality_tag_selects_mri_except_for_maps(tmp_path, tags, sections, is_normalised):
    series(tmp_path / "mr", Modality="MR", RescaleIntercept=0, **tags)
    mean = feature(table_of(scans_of(tmp_path, "mr"), **sections), "scan_firstorder_Mean")
    assert (abs(mean) < 1) == is_normalised


def test_a_pet_without_a_weight_is_measured_only_by_choice(tmp_path):
    pet_series(tmp_path / "pet", 3000, PatientWeight=None)
    with pytest.raises(InputError, match="PatientWeight"):
        table_of(manifest := scans_of(tmp_path, "pet"))
    table = table_of(manifest, {"stored_units": True})
    assert feature(table, "scan_firstorder_Mean") == pytest.approx(3000 * SUV.mean(), rel=1e-4)


def test_gain_changes_no_default_feature_of_a_real_mri(data, tmp_path):
    folder = data / "sts-pet-ct-mr" / "STS_002"
    scan = sitk.ReadImage(folder / "mr_t1.nii.gz", sitk.sitkFloat64)
    lines = ["subject,label,mri,mask"]
    for at, gain in enumerate([1, 3.7, 0.013]):
        sitk.WriteImage(scan * gain, tmp_path / f"{at}.nii")
        lines.append(f"P{at},a,{at}.nii,{folder / 'mr_t1_mask.nii.gz'}")
    values = table_of(write(tmp_path / "m.csv", *lines), modalities={"mri": {}}).values
    np.testing.assert_allclose(values[1:], values[[0, 0]], rtol=1e-6)


@pytest.mark.parametrize("air", [0, 30])
@pytest.mark.parametrize("by", ["foreground", "region", "reference"])
def test_mri_is_normalised_by_the_chosen_pixels_however_much_air_there_is(tmp_path, by, air):
    body = smooth(500, 40)
    body[:20] += 300
    lesion, muscle = (np.zeros(body.shape, np.uint8) for _ in range(2))
    lesion[5:15, 5:15] = muscle[25:35] = 1
    scan = np.pad(body, air) + np.pad(0 * body, air, constant_values=9)
    manifest = image_cohort(
        tmp_path,
        1,
        photo=lambda _: smooth(9, 1, (11, 13)),
        mri=lambda _: scan,
        mri_mask=lambda _: np.pad(lesion, air),
        **({"muscle_mask": lambda _: np.pad(muscle, air)} if by == "reference" else {}),
    )
    settings = {"relative_to": by} | ({"reference": "muscle_mask"} if by == "reference" else {})
    inside = body[lesion > 0]
    expected = {
        "foreground": (inside.max() - body.mean()) / body.std(),
        "region": (inside.max() - inside.mean()) / inside.std(),
        "reference": inside.max() / body[muscle > 0].mean(),
    }
    table = table_of(manifest, modalities={"mri": settings})
    assert feature(table, "mri_firstorder_Maximum") == pytest.approx(expected[by], rel=1e-6)


@pytest.mark.parametrize("shape", [(96, 96), (1, 64, 64), (4, 32, 32)])
def test_n4_removes_a_simulated_bias_field(shape):
    tissue = np.where(smooth(0, 1, shape) > 0, 900.0, 500)
    shaded = tissue * np.exp(np.linspace(-0.15, 0.15, shape[-1]))
    sample = Sample("a", {"t1": as_image(shaded, "zyx"[-len(shape) :])})
    corrected = N4().apply(sample).images["t1"].values
    assert np.std(corrected / tissue) < 0.25 * np.std(shaded / tissue)
