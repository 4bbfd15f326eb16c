"""Blind unmixing, against simulated components and real stacks."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import fusion
from benchmarks.simulated_spectra import (
    RAMAN,
    STRETCH,
    maps_of,
    peaks,
    stack_of,
    worst_correlations,
)
from fusion_plugins.modalities.spectral import find_components
from fusion_plugins.spectroscopy.baseline import baselines
from fusion_plugins.spectroscopy.spikes import without_spikes


def simulated(axis=RAMAN, kind="patches", seed=0, **faults):
    rng = np.random.default_rng(seed)
    spectra, maps = peaks(rng, axis, 3)(axis), maps_of(rng, 3, 32, kind)
    return spectra, maps, stack_of(rng, spectra, maps, **faults)


def image(stack, axis=None):
    names = None if axis is None else [f"{each:.10g}" for each in axis]
    return {"stack": fusion.as_image(stack, ["channel", "y", "x"], channels=names)}


@pytest.mark.parametrize("axis", [RAMAN, STRETCH], ids=["raman", "stretch"])
@pytest.mark.parametrize(("kind", "faulty"), [("patches", True), ("mixed", False)])
def test_components_and_their_number_are_recovered(axis, kind, faulty):
    for seed in range(3):
        spectra, maps, stack = simulated(axis, kind, seed, baseline=faulty, spikes=faulty)
        found = find_components(stack, wavenumbers=axis)
        assert len(found.spectra) == 3
        assert min(worst_correlations(spectra, maps, found.spectra, found.maps)) > 0.95


def test_peaks_of_their_own_separate_components_that_every_pixel_holds():
    rng = np.random.default_rng(0)
    centres = np.array([[700, 1450], [1000, 1450], [1250, 1660]])[..., None]
    spectra = np.exp(-(((RAMAN - centres) / 15) ** 2)).sum(axis=1)
    maps = rng.normal(1, 0.2, (3, 32, 32))
    found = find_components(stack_of(rng, spectra, maps, noise=0.005))
    assert min(worst_correlations(spectra, maps, found.spectra, found.maps)) > 0.98


def test_one_component_does_not_leak_into_the_map_of_another():
    _, maps, stack = simulated(noise=0.05, baseline=True)
    design = np.column_stack([maps.reshape(3, -1).T, np.ones(32 * 32)])
    shares = np.linalg.lstsq(design, find_components(stack).maps.reshape(3, -1).T)[0][:3]
    assert (np.sort(np.abs(shares / shares.max(axis=0)), axis=0)[:2] < 0.01).all()


def test_spikes_go_and_a_rare_peak_of_one_band_stays():
    rng = np.random.default_rng(0)
    clean = rng.uniform(50, 150, (1000, 1)) * (1 + np.sin(np.arange(80) / 9)) + rng.normal(
        size=(1000, 80)
    )
    clean[:10, 40] += 400
    spiked = clean.copy()
    for row, band in enumerate([0, 1, 20, 41, 60, 77, 79], 100):
        spiked[row, band : band + 1 + row % 3] += 500
    assert np.abs(without_spikes(spiked) - clean).max() < 7


def test_a_baseline_runs_through_the_noise_under_the_peaks():
    narrow = np.exp(-(((RAMAN - np.array([[800], [1100], [1500]])) / 12) ** 2)).sum(axis=0)
    curve = 5 * np.exp(-np.linspace(0, 2, len(RAMAN)))
    noisy = curve + narrow + np.random.default_rng(0).normal(0, 0.02, (50, len(RAMAN)))
    assert np.abs(baselines(noisy, 5).mean(axis=0) - curve).max() < 0.01


@pytest.mark.parametrize(
    "axis", [RAMAN + 3, RAMAN[::-1], np.linspace(600, 1800, 170), np.linspace(400, 2000, 1000)]
)
def test_other_bands_give_the_same_amounts(axis):
    rng = np.random.default_rng(0)
    at, maps = peaks(rng, RAMAN, 3), maps_of(rng, 3, 24, "patches")
    found = find_components(stack_of(rng, at(RAMAN), maps, 0.005), wavenumbers=RAMAN)
    other = found.modality.channels(image(stack_of(rng, at(axis), 2 * maps, 0.005), axis))
    assert np.abs(np.array(list(other.values())) - 2 * found.maps).max() < 0.02 * found.maps.max()


def test_bands_that_cannot_be_matched_are_refused():
    stack = simulated()[2]
    named, unnamed = (find_components(image(stack, a)["stack"]).modality for a in (RAMAN, None))
    gap = np.r_[:100, 160:300]
    for modality, bands, words in [
        (named, image(stack[:200], RAMAN[:200]), "do not cover"),
        (named, image(stack[gap], RAMAN[gap]), "do not cover"),
        (named, image(stack), "does not say where"),
        (unnamed, image(stack[:200]), "It has 200 bands"),
    ]:
        with pytest.raises(fusion.InputError, match=words):
            modality.channels(bands)
    with pytest.raises(fusion.InputError, match="no spectral stack"):
        named.channels({"plane": fusion.as_image(stack[0], "yx")})
    with pytest.raises(fusion.InputError, match="has a spectrum that varies"):
        find_components(np.ones((30, 8, 8)))


def test_missing_values_spoil_only_their_own_pixel():
    stack = simulated()[2]
    stack[7], stack[50, 3, 4] = np.nan, np.nan
    found = find_components(stack, wavenumbers=RAMAN).maps
    assert np.argwhere(np.isnan(found[0])).tolist() == [[3, 4]]


def test_the_phasor_equals_that_of_phasorpy():
    peer = pytest.importorskip("phasorpy.phasor")
    stack = simulated(STRETCH, "mixed")[2]
    settings = {"method": "phasor", "baseline_degree": -1, "despike": False}
    found = fusion.create(fusion.Modality, "spectral", **settings).channels(image(stack, STRETCH))
    assert list(found) == ["intensity", "phasor_g", "phasor_s"]
    for own, expected in zip(found.values(), peer.phasor_from_signal(stack, axis=0), strict=True):
        np.testing.assert_allclose(own, expected, rtol=1e-4, atol=1e-5)


def test_the_worm_has_components_like_three_of_its_references(data):
    found = find_components(data / "srs-celegans/CElegans")
    references = fusion.read_image(data / "srs-celegans/celegans_spec_init.mat").values
    alike = np.corrcoef(references, found.spectra)[:4, 4:]
    assert len(found.spectra) == 4
    assert np.sort(alike[linear_sum_assignment(-alike)])[1] > 0.98


def test_a_component_of_the_cartilage_marks_its_cells(data):
    from sklearn.metrics import roc_auc_score

    file = data / "raman-chondro/chondro.npz"
    found, clusters = find_components(file), np.load(file)["cluster"]
    assert found.maps.shape[1:] == (25, 35)
    assert found.axis[[0, -1]].tolist() == [602, 1798]
    assert max(roc_auc_score(clusters == "cell", each.ravel()) for each in found.maps) > 0.95


def broad_lines(rng):
    """Three spectra of two wide Lorentzians each, whose wings never reach 0."""
    centres = np.array([[2850, 2960], [2885, 3010], [2930, 2830]])[..., None]
    spectra = (rng.uniform(0.5, 1, (3, 2, 1)) / (1 + ((STRETCH - centres) / 14) ** 2)).sum(axis=1)
    return spectra, np.linspace(0, 1, len(STRETCH))


@pytest.mark.parametrize("background", ["fixed slope", "fixed curve", "varying curve"])
def test_a_background_does_not_distort_the_spectra_of_amounts_that_add_up(background):
    rng = np.random.default_rng(0)
    (spectra, t), maps = broad_lines(rng), rng.dirichlet(np.ones(3), 900).T
    under = {
        "fixed slope": 0.3 + 1.5 * t,
        "fixed curve": 0.3 + 4 * (t - 0.3) ** 2,
        "varying curve": rng.random((900, 3)) @ [t**0, t, t**2],
    }[background]
    found = find_components(maps.T @ spectra + under + rng.normal(0, 0.01, (900, len(t))))
    assert len(found.spectra) == 3
    assert min(worst_correlations(spectra, maps, found.spectra, found.maps)) > 0.97


def test_the_shot_noise_of_a_short_sweep_gives_no_components():
    rng, axis = np.random.default_rng(0), np.linspace(500, 700, 16)
    spectra = np.exp(-(((axis - [[530], [570]]) / 22) ** 2))
    maps = 30 * maps_of(rng, 2, 48, "patches").reshape(2, -1)
    found = find_components(rng.poisson(maps.T @ spectra + 0.05))
    assert len(found.spectra) == 2
    assert min(worst_correlations(spectra, maps, found.spectra, found.maps)) > 0.95


@pytest.mark.parametrize("scene", [1, 2])
def test_a_real_sweep_has_the_one_spectrum_that_its_pixels_show(data, scene):
    file = data / "formats/lif/LeicaLASX_wavelength-sweep_example.lif"
    stack = fusion.read_image(file, stack=True, scene=scene)
    (spectrum,) = find_components(stack).spectra
    assert np.corrcoef(spectrum, stack.values.mean(axis=(1, 2)))[0, 1] > 0.99
