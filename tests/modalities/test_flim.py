"""Lifetimes of simulated decays against their truth, and of real ones against SPCImage."""

import tracemalloc

import numpy as np
import pytest

import fusion
from fusion_plugins.modalities.flim import lifetime_maps
from tests.decays import decay, stack, write_decays

NADH = (0.4, 2.5), (0.75, 0.25)
MIXTURES = [((0.3,), (1,)), ((1.5,), (1,)), ((5,), (1,)), NADH, ((0.3, 5), (0.5, 0.5))]


def measured(counts, **settings):
    return lifetime_maps(counts, **{"period": 12.5, **settings})


@pytest.mark.parametrize(("lifetimes", "amplitudes"), MIXTURES)
@pytest.mark.parametrize(
    "instrument", [{}, {"irf": "wide"}, {"irf": "none", "at": 0}, {"at": 0}, {"window": 10}]
)
def test_lifetimes_and_phasors_without_calibration(lifetimes, amplitudes, instrument):
    counts = stack(decay(lifetimes, amplitudes, **instrument), 5000, background=200)
    maps = measured(counts, bin_width=instrument.get("window", 12.5) / 256).mean()
    assert maps["lifetime"] == pytest.approx(np.dot(lifetimes, amplitudes), rel=0.03)
    single = 1 / (1 - 2j * np.pi / 12.5 * np.array(lifetimes))
    phasor = np.average(single, weights=np.multiply(lifetimes, amplitudes))
    assert abs(maps["phasor_g"] + 1j * maps["phasor_s"] - phasor) < 0.01
    if len(lifetimes) == 2:
        assert maps["bound_fraction"] == pytest.approx(amplitudes[1], abs=0.02)


@pytest.mark.parametrize(("lifetimes", "amplitudes"), MIXTURES)
@pytest.mark.parametrize("kind", ["text", "npy", "point", "reference"])
def test_a_measured_response_that_has_shifted(tmp_path, lifetimes, amplitudes, kind):
    pulse = stack(decay([], irf="tailed", at=1.1), 2e5, (1, 1), background=2000)
    if kind == "text":
        table = np.column_stack([np.arange(256) * 12500 / 256, pulse.ravel()])
        np.savetxt(path := tmp_path / "irf.csv", table, delimiter=",", header="ps,counts")
    elif kind == "npy":
        np.save(path := tmp_path / "irf.npy", pulse.ravel())
    elif kind == "point":
        path = write_decays(tmp_path / "irf.sdt", pulse)
    settings = {"irf": path} if kind != "reference" else {}
    if kind == "reference":
        dye = stack(decay([4], irf="tailed", at=1.1, window=10), 20_000, background=100)
        path = write_decays(tmp_path / "dye.sdt", dye, window=10)
        settings = {"reference": path, "reference_lifetime": 4}
    maps = measured(stack(decay(lifetimes, amplitudes, irf="tailed", at=1.7), 5000), **settings)
    assert maps["lifetime"].mean() == pytest.approx(np.dot(lifetimes, amplitudes), rel=0.03)


def test_dead_bins_at_both_ends():
    counts = stack(decay([3], at=2), 3000, background=100)
    counts[:13], counts[241:] = 0, 0
    counts[[13, 240]] //= 2
    counts[[2, 250], 3, 4] = 1
    assert measured(counts)["lifetime"].mean() == pytest.approx(3, rel=0.02)


@pytest.mark.parametrize("mixture", [((2.5,), (1,)), NADH])
def test_lifetimes_do_not_follow_brightness(mixture):
    def mean(photons, side, seed):
        counts = stack(decay(*mixture, bins=64), photons, (side, side), background=3, seed=seed)
        return measured(counts).mean()[["lifetime", "bound_fraction", "phasor_g"]].to_array()

    dim = np.mean([mean(15, 128, seed) for seed in range(6)], axis=0)
    np.testing.assert_allclose(dim, mean(5000, 48, 6), rtol=0.02)


def test_regions_keep_their_own_lifetimes_up_to_their_edges():
    truth = np.repeat([0.3, 1, 2.5, 5], 12)
    counts = stack(np.array([decay([each]) for each in truth]).T[:, None], 2000, (100, 48))
    np.testing.assert_allclose(measured(counts)["lifetime"].mean("y"), truth, rtol=0.03)


def test_the_threshold_and_the_background():
    cell = np.hypot(*np.ogrid[-24:24, -24:24]) < 12
    counts = stack(decay([2]), 800 * cell, cell.shape) + stack(decay([5]), 20, cell.shape, seed=1)
    found = measured(counts)["lifetime"].notnull().values
    assert found[cell].all()
    assert found.sum() < 1.4 * cell.sum()
    maps = measured(counts, threshold=820)
    np.testing.assert_array_equal(maps["lifetime"].notnull(), counts.sum(axis=0) >= 820)
    np.testing.assert_array_equal(maps["photons"], counts.sum(axis=0))


def test_fad_is_bound_when_it_is_short():
    band = fusion.as_image(stack(decay(*NADH), 3000), ("decay", "y", "x"))
    flim = fusion.create(fusion.Modality, "flim", period=12.5)
    channels = flim.channels({"nadh": band, "fad": band})
    assert channels["nadh_bound_fraction"].mean() == pytest.approx(0.25, abs=0.02)
    assert channels["fad_bound_fraction"].mean() == pytest.approx(0.75, abs=0.02)
    assert channels["fad_lifetime"].attrs["value_unit"] == "ns"


def test_detectors_without_a_decay_have_no_lifetime(tmp_path):
    lit = stack(decay([2]))
    counts = [0 * lit, lit, stack(decay([2]), 0, background=300)]
    maps = lifetime_maps(write_decays(tmp_path / "a.sdt", counts))
    assert maps["ch1_lifetime"].isnull().all()
    assert maps["ch2_lifetime"].mean() == pytest.approx(2, rel=0.02)
    assert maps["ch3_lifetime"].isnull().all()


def test_a_volume_is_never_copied():
    counts = np.stack([stack(decay([t]), 300, (64, 64), seed=t) for t in (1, 3)], axis=1)
    measured(counts[..., :8, :8])
    tracemalloc.start()
    lifetimes = measured(counts)["lifetime"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(lifetimes.mean(("y", "x")), [1, 3], rtol=0.02)
    assert peak < counts.nbytes


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "`period` or the `bin_width`"),
        ({"period": 12.5e-9}, "in ns"),
        ({"bin_width": 49}, "in ns"),
        ({"period": 12.5, "reference": "dye.npy"}, "`reference_lifetime`"),
        ({"period": 12.5, "reference_lifetime": 4}, "needs a `reference`"),
        ({"period": 12.5, "irf": "dye.npy"}, "short pulse"),
        ({"period": 12.5, "irf": "absent.sdt"}, "no file"),
        ({"period": 12.5, "threshold": 1e6}, "No pixel has a lifetime"),
    ],
)
def test_refusals(tmp_path, monkeypatch, settings, message):
    monkeypatch.chdir(tmp_path)
    np.save("dye.npy", counts := stack(decay([4])))
    with pytest.raises(fusion.InputError, match=message):
        lifetime_maps(counts, **settings)


@pytest.mark.parametrize(("per_ns", "whole"), [(1000, 100), (1, 1)])
@pytest.mark.parametrize("given", ["a1[%] t1 t2", "a2[%] t1 t2", "a1 a2 t1 t2", "a1 tm"])
def test_exported_fits(per_ns, whole, given):
    values = {"a1": 0.75 * whole, "a2": 0.25 * whole, "t1": 0.4, "t2": 2.4, "tm": 0.9}
    bands = {
        name: fusion.as_image([[values[name[:2]] * (per_ns if name[0] == "t" else 1), 0]], "yx")
        for name in given.split()
    }
    channels = fusion.create(fusion.Modality, "flim").channels(bands)
    np.testing.assert_allclose(channels["lifetime"], [[0.9, np.nan]])
    np.testing.assert_allclose(channels["bound_fraction"], [[0.25, np.nan]])


def test_real_decays_follow_their_fitted_maps(data):
    from benchmarks.flim import agreement

    figures = agreement(data / "flim-tcells")
    assert figures["default"]["lifetime"]["pixel correlation"] > 0.6
    assert figures["default"]["lifetime"]["cell correlation"] > 0.7
    # SPCImage's IRF is unknown, but the field's own instant decays come nearer to it.
    ratios = [figures[way]["lifetime"]["ratio"] for way in ("default", "Gaussian")]
    assert abs(ratios[0] - 1) < abs(ratios[1] - 1) / 2


@pytest.mark.parametrize("scale", [1, 1e-3])
def test_decays_that_are_not_counts(scale):
    shares = decay(*NADH)
    for values in (np.tile(shares[:, None, None], (8, 8)), stack(shares, 5000) / 4999):
        assert measured(scale * values)["lifetime"].mean() == pytest.approx(0.925, rel=0.02)


@pytest.mark.parametrize("mixture", [NADH, ((0.5, 3), (0.6, 0.4))])
def test_background_without_anything_left_of_earlier_pulses(mixture):
    counts = stack(decay(*mixture, period=100, window=12.5), 20_000, (12, 12), background=5000)
    assert measured(counts)["lifetime"].mean() == pytest.approx(np.dot(*mixture), rel=0.03)


def test_time_that_runs_backwards_is_refused():
    with pytest.raises(fusion.InputError, match="backwards"):
        measured(stack(decay(*NADH))[::-1])


def test_a_short_lifetime_is_not_taken_for_the_irf():
    truth = np.repeat([0.15, 2], 12)
    counts = stack(np.array([decay([each]) for each in truth]).T[:, None], 2000, (48, 24))
    np.testing.assert_allclose(measured(counts)["lifetime"].mean("y"), truth, rtol=0.03)


def test_a_structure_that_answers_at_once_gives_the_irf():
    # The IRF has two afterpulses, which a Gaussian with a tail and one echo cannot follow.
    def recorded(*mixture):
        return sum(
            share * decay(*mixture, irf="tailed", at=at)
            for share, at in ((0.85, 1.5), (0.1, 2), (0.05, 3))
        )

    parts = [stack(recorded(*NADH), 5000), stack(recorded([]), 5000, (12, 24), seed=1)]
    lifetimes = measured(np.concatenate(parts, axis=1))["lifetime"]
    assert lifetimes[:24].mean() == pytest.approx(0.925, rel=0.03)


def test_an_image_without_the_tail_of_its_cohort():
    shapes = {"decays": {"tail": 0.25, "tail_share": 0.17}}
    for irf in ("gaussian", "tailed"):
        maps = measured(stack(decay(*NADH, irf=irf), 20_000, (12, 12)), fitted_irfs=shapes)
        assert maps["lifetime"].mean() == pytest.approx(0.925, rel=0.03)
