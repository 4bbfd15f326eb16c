"""The default features of `shg` do not depend on the angle at which a slide is mounted."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fusion
from tests.features.cohorts import feature, image_cohort, table_of

SHG = {"shg": "shg"}


def fibres(seed, degrees, size=64, width=1.0):
    """Simulate fibres at an angle. They are drawn at it, so no interpolation blurs them."""
    waves = 2 * np.pi * np.fft.fftfreq(size)
    y, x, angle = waves[:, None], waves[None], np.radians(degrees)
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    spectrum = np.fft.fft2(np.random.default_rng(seed).normal(size=(size, size)))
    field = np.fft.ifft2(spectrum * np.exp(-((6 * along) ** 2 + (width * across) ** 2) / 2)).real
    return np.clip(100 + 20 * field / field.std(), 0, 255).astype(np.uint8)


def test_quarter_turns_and_flips_change_no_default_feature(tmp_path):
    image = fibres(0, 20, size=101)[:, :90]
    forms = [np.rot90(each, turns) for each in (image, image.T) for turns in range(4)]
    table = table_of(image_cohort(tmp_path, 8, shg=forms.__getitem__), modalities=SHG)
    assert {"shg_alignment", "shg_coherency_mean", "shg_glcm_Contrast"} <= set(table["name"].values)
    np.testing.assert_allclose(table.values, np.tile(table.values[0], (8, 1)), rtol=1e-6)


@pytest.mark.parametrize("degrees", [22, 45])
def test_no_default_feature_tells_an_oblique_mounting_apart(tmp_path, degrees):
    manifest = image_cohort(tmp_path, 60, shg=lambda row: fibres(row, degrees * (row % 2)))

    def largest_effect(modality):
        values = table_of(manifest, modalities={"shg": modality}).values
        straight, turned = values[::2], values[1::2]
        spread = np.sqrt((straight.var(axis=0) + turned.var(axis=0)) / 2)
        return np.max(np.abs(straight.mean(axis=0) - turned.mean(axis=0)) / (spread + 1e-12))

    assert largest_effect("shg") < 1.5
    assert largest_effect({"use": "shg", "keep_directional": True}) > 10


def test_the_features_that_stay_still_tell_thick_fibres_from_thin(tmp_path):
    manifest = image_cohort(tmp_path, 12, shg=lambda row: fibres(row, 15 * row, width=1 + row % 2))
    energy = feature(table_of(manifest, modalities=SHG), "shg_energy_mean")
    assert energy[::2].min() > energy[1::2].max()


def test_a_setting_keeps_the_angles_and_other_columns_keep_their_texture(tmp_path):
    manifest = image_cohort(tmp_path, 2, shg=lambda n: fibres(n, 30), x=lambda n: fibres(n + 9, 0))
    names = table_of(manifest, modalities=SHG)["name"].values
    assert "x_glrlm_RunEntropy" in names
    assert not {"shg_glrlm_RunEntropy", "shg_mean_angle", "shg_share_0_to_15"} & set(names)
    kept = table_of(manifest, modalities={"shg": {"keep_directional": True}})
    assert feature(kept, "shg_mean_angle") == pytest.approx([-30, -30], abs=5)
    named = table_of(manifest, modalities=SHG, features={"mine": ["orientation"]})
    assert feature(named, "shg_mean_angle") == pytest.approx([-30, -30], abs=5)


@given(st.integers(5, 40), st.integers(5, 40), st.integers(2, 30))
def test_even_blocks_lie_the_same_from_either_end(height, width, block):
    image = np.random.default_rng(height * width).normal(size=(height, width))
    forms = [image, image[::-1], image[:, ::-1], image.T]
    found = fusion.extract(forms, "orientation", block=block, even_blocks=True, smoothing=1, jobs=1)
    values = found[["energy_std", "coherency_mean", "alignment"]].to_numpy()
    np.testing.assert_allclose(values, np.tile(values[0], (4, 1)), rtol=1e-7, atol=1e-12)


def test_smoothing_reads_nothing_outside_the_mask_and_leaves_a_flat_region_flat():
    inside = np.pad(np.ones((20, 20), bool), 6) & ~np.eye(32, dtype=bool)
    images = [np.where(inside, 0.1, outside) for outside in (0.0, 1e6)]
    found = fusion.extract(images, "orientation", masks=[inside] * 2, smoothing=1)
    assert found["energy_mean"].tolist() == [0, 0]
    assert found["alignment"].isna().all()
