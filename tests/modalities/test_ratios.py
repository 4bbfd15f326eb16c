"""Ratios are measured where there is signal, so they do not follow the specimen's cover."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import fusion
from fusion.cohort.images.foreground.padding import NO_SIGNAL
from fusion.cohort.images.foreground.signal import find_signal_threshold
from tests.features.extraction.test_padding import reasons, table_of

SHAPE = (96, 96)
TPEF = '[modalities.tpef]\nbands = {nadh = "nadh", fad = "fad"}'


def patches(rng, share, grain=4):
    noise = gaussian_filter(rng.normal(size=SHAPE), grain)
    return noise <= np.quantile(noise, share)


def field(rng, cells, nadh=300, fad=100, offset=0):
    """Return simulated counts of cells on a dark background."""
    light = {"nadh": nadh, "fad": fad}
    return {
        band: (offset + rng.poisson(np.where(cells, counts, 2))).astype(np.uint16)
        for band, counts in light.items()
    }


def channels(use, bands, **settings):
    images = {name: fusion.as_image(band, "yx") for name, band in bands.items()}
    made = fusion.create(fusion.Modality, use, **settings).channels(images)
    return {name: image.values for name, image in made.items()}


def mean_redox(bands, cells):
    return np.mean(bands["fad"][cells] / (bands["nadh"] + bands["fad"])[cells])


@pytest.mark.parametrize("cover", [0.01, 0.2, 0.6, 0.95, 1])
@pytest.mark.parametrize(
    ("brightness", "texture", "offset"),
    [(300, 0, 0), (15, 0, 0), (300, 0.4, 0), (300, 0, 500), (300, 0.4, 100)],
)
def test_redox_is_that_of_the_cells_at_any_confluence(cover, brightness, texture, offset):
    rng = np.random.default_rng(0)
    cells, grain = patches(rng, cover), gaussian_filter(rng.normal(size=SHAPE), 2)
    nadh = brightness * np.exp(texture * grain / grain.std())
    bands = field(rng, cells, nadh, nadh / 3, offset)
    redox = channels("tpef", bands)["redox"]
    assert np.nanmean(redox) == pytest.approx(mean_redox(bands, cells), abs=0.015)
    assert np.isfinite(redox[cells]).mean() > 0.75


@pytest.mark.parametrize("cover", [0.5, 0.7, 0.9])
def test_narrow_gaps_between_cells_are_background(cover):
    rng = np.random.default_rng(0)
    cells = patches(rng, cover, grain=1.2)
    assert np.array_equal(np.isfinite(channels("tpef", field(rng, cells))["redox"]), cells)


@pytest.mark.parametrize("cover", [0.3, 1])
def test_hot_pixels_do_not_decide_where_there_is_signal(cover):
    rng = np.random.default_rng(0)
    cells = patches(rng, cover)
    bands = field(rng, cells)
    for band in bands.values():
        band[[5, 9, 50], [90, 2, 50]] = 4095
    redox = channels("tpef", bands)["redox"]
    assert np.nanmean(redox) == pytest.approx(0.25, abs=0.005)
    assert np.isfinite(redox[cells]).mean() > 0.9


@pytest.mark.parametrize("cover", [0.3, 0.8, 1])
def test_dim_cells_are_measured_beside_bright_ones(cover):
    rng = np.random.default_rng(1)
    cells, dim = patches(rng, cover), patches(rng, 0.5, grain=10)
    bands = field(rng, cells, np.where(dim, 60, 600), np.where(dim, 40, 200))
    redox = channels("tpef", bands)["redox"]
    assert np.nanmean(redox) == pytest.approx(mean_redox(bands, cells), abs=0.01)


def test_a_users_mask_and_padding_leave_the_ratio_right(tmp_path):
    rng = np.random.default_rng(2)
    cells, left = patches(rng, 0.3), np.broadcast_to(np.arange(96) < 48, SHAPE)
    bands = field(rng, cells, fad=np.where(left, 100, 200))
    samples = [{**bands, "mask": mask.astype(np.uint8)} for mask in (left, cells & ~left)]
    samples.append({name: np.pad(each, 20) for name, each in samples[0].items()})
    table = table_of(tmp_path, samples, TPEF)
    means = table.values[:, table["name"].values == "redox_firstorder_Mean"].ravel()
    assert means == pytest.approx([0.25, 0.4, 0.25], abs=0.005)


def test_a_field_without_cells_has_no_ratio(tmp_path):
    rng = np.random.default_rng(3)
    table = table_of(
        tmp_path, [field(rng, cells) for cells in (patches(rng, 0.3), np.zeros(SHAPE))], TPEF
    )
    assert reasons(table) == {("s1", "redox"): NO_SIGNAL}


def test_real_cells_give_the_ratio_of_their_masks(data):
    stem = data / "redox-cells/HPDE_2DG_10"
    bands = {band: np.loadtxt(f"{stem}{band[0]}_photons.asc") for band in ("nadh", "fad")}
    cells = fusion.read_image(f"{stem}n_mask_cells.tiff").values > 0
    redox = channels("tpef", bands)["redox"]
    found = np.isfinite(redox)
    assert 2 * (found & cells).sum() / (found.sum() + cells.sum()) > 0.88
    assert np.nanmean(redox) == pytest.approx(mean_redox(bands, cells), abs=0.02)
    assert np.nanmean(channels("tpef", bands, where_signal=False)["redox"]) > 0.5


@pytest.mark.parametrize("cover", [0.1, 0.9])
def test_the_ratios_of_cars_and_srs_are_those_of_the_specimen(cover):
    rng = np.random.default_rng(4)
    cells = patches(rng, cover)
    light = {"2850": 0.93 * 200 + 0.18 * 100, "2930": 0.85 * 200 + 100}
    bands = {name: each * cells + rng.normal(0, 3, SHAPE) for name, each in light.items()}
    srs = channels("srs", bands, ratios={"r": ("lipid", "protein")})["r"]
    cars = channels("cars", bands, ratios={"r": (2850, 2930)})["r"]
    assert np.nanmean(srs) == pytest.approx(2, rel=0.02)
    assert np.nanmean(cars) == pytest.approx(204 / 270, rel=0.01)
    with pytest.raises(fusion.InputError, match="no channel 'fat' for a ratio"):
        channels("srs", bands, ratios={"r": ("fat", "protein")})


def test_a_denominator_that_is_only_noise_gives_no_wild_ratio():
    rng = np.random.default_rng(6)
    droplets = patches(rng, 0.1)
    bands = {"2845": np.where(droplets, 400, 200), "2930": np.where(droplets, 0, 100)}
    bands = {name: each + rng.normal(0, 3, SHAPE) for name, each in bands.items()}
    found = channels("cars", bands, ratios={"r": (2845, 2930)})["r"]
    assert np.isfinite(found[~droplets]).all()
    assert np.nanmean(found) == pytest.approx(2, rel=0.1)


def test_a_histogram_has_a_threshold_only_if_it_has_a_background():
    rng = np.random.default_rng(5)
    cells = rng.lognormal(6, 0.4, 3000)
    assert find_signal_threshold(cells) == -np.inf
    for background in (np.zeros(9000), rng.normal(20, 1, 9000)):
        values = np.concatenate([background, cells])
        assert np.count_nonzero(values > find_signal_threshold(values)) == pytest.approx(
            3000, abs=5
        )
