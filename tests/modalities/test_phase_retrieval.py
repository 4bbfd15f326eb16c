"""Phase retrieval, against the analytic susceptibility of Lorentzian lines."""

import numpy as np
import pytest

import fusion
from benchmarks.simulated_spectra import RAMAN, maps_of, susceptibility, worst_correlations
from fusion.study.earlier_defaults import fill_modality
from fusion.study.entry_spec import ModalitySpec
from fusion_plugins.modalities.spectral import find_components

AMOUNTS = np.array([0, 0.1, 0.25, 0.5, 1, 2, 3])
STRETCH = np.arange(2700, 3150, 5.0)


def envelope(axis):
    return 500 * np.exp(-(((axis - axis[0]) / np.ptp(axis) - 0.4) ** 2) / 0.36)


def bands_of(axis, chi, names):
    spectra = np.abs(1 + AMOUNTS[:, None] * chi) ** 2 * envelope(axis)
    return {name: fusion.as_image([row], "yx") for name, row in zip(names, spectra.T, strict=True)}


@pytest.mark.parametrize(("axis", "lines"), [(RAMAN, (1004, 1445, 1660)), (STRETCH, (2850, 2930))])
@pytest.mark.parametrize("given", ["nothing", "reference", "falling and unnamed"])
def test_channels_follow_concentration_where_raw_bands_do_not(axis, lines, given, tmp_path):
    chi, band = susceptibility(axis, lines, 10), np.abs(axis - lines[0]).argmin()
    names = [f"{each:g}" for each in axis]
    bands, settings, order = bands_of(axis, chi, names), {}, 1
    raw = bands[names[band]].values[0]
    if given == "reference":
        settings["nonresonant"] = tmp_path / "glass.csv"
        np.savetxt(tmp_path / "glass.csv", np.c_[axis, 3 * envelope(axis)], delimiter=",")
    elif given != "nothing":
        bands, order = {f"c{n + 1}": b for n, b in enumerate(reversed(bands.values()))}, -1
    channels = fusion.create(fusion.Modality, "cars", **settings).channels(bands)
    found = np.array(list(channels.values()))[::order][band, 0]
    np.testing.assert_allclose(found, AMOUNTS * chi.imag[band], rtol=0.04, atol=0.002)
    assert (raw[-1] - raw[0]) / AMOUNTS[-1] > 2 * (raw[2] - raw[0]) / AMOUNTS[2]


def test_spectral_unmixes_retrieved_spectra():
    rng = np.random.default_rng(0)
    chi = np.array([susceptibility(RAMAN, c, 9) for c in [(1004, 1660), (1300, 1445), (785, 1090)]])
    maps = maps_of(rng, 3, 24, "patches")
    stack = np.abs(1 + np.einsum("kb,kyx->byx", chi, maps)) ** 2 * envelope(RAMAN)[:, None, None]
    found = find_components(rng.poisson(stack), wavenumbers=RAMAN, retrieve_phase=True)
    assert min(worst_correlations(chi.imag, maps, found.spectra, found.maps)) > 0.98


def test_kept_bands_and_their_ratio():
    chi = susceptibility(STRETCH, (2850, 2930), 10)
    settings = {"keep": [2850, 2930], "ratios": {"r": [2850, 2930]}, "where_signal": False}
    bands = bands_of(STRETCH, chi, [f"{each:g}" for each in STRETCH])
    found = fusion.create(fusion.Modality, "cars", **settings).channels(bands)
    assert list(found) == ["cars_2850", "cars_2930", "r"]
    np.testing.assert_allclose(found["r"][0, 1:], 1, rtol=0.03)


def test_a_study_of_0_2_0_keeps_its_raw_bands():
    bands = bands_of(STRETCH, susceptibility(STRETCH, [2850], 10), [f"{n:g}" for n in STRETCH])
    found = fill_modality(ModalitySpec(use="cars")).create(fusion.Modality).channels(bands)
    np.testing.assert_array_equal(found["cars_2850"], bands["2850"])


def test_a_few_bands_are_refused():
    bands = {name: fusion.as_image(np.ones((2, 2)), "yx") for name in ("2845", "2930")}
    with pytest.raises(fusion.InputError, match="at least 20 bands"):
        fusion.create(fusion.Modality, "cars", retrieve_phase=True).channels(bands)


@pytest.mark.parametrize("settings", [{}, {"background": "off"}])
def test_a_background_band_is_subtracted_however_many_bands_there_are(settings):
    off = settings.get("background", "background")
    names = [*(f"{n:g}" for n in STRETCH[:-1]), off]
    bands = bands_of(STRETCH, susceptibility(STRETCH, [2850], 10), names)
    found = fusion.create(fusion.Modality, "cars", **settings).channels(bands)
    np.testing.assert_allclose(found["cars_2850"], bands["2850"] - bands[off], rtol=1e-5)
