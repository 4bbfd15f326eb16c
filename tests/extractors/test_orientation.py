import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy.stats import circmean, circstd

import fusion
from fusion_plugins.extractors.orientation import Orientation, orientation_maps


def grating(angle, shape=(80, 80), spacing=(1, 1), period=14):
    """Stripes that rise to the right at `angle` degrees, as the image is shown."""
    y, x = np.indices(shape) * np.reshape(spacing, (2, 1, 1))
    across = x * np.sin(np.radians(angle)) + y * np.cos(np.radians(angle))
    return 100 + 50 * np.sin(2 * np.pi * across / period)


def measure(image, mask=None, spacing=None, **settings):
    extractor = Orientation(**settings)
    row = extractor.extract([fusion.Region.of(image, mask, spacing)])[0]
    return dict(zip(extractor.features(2), row, strict=True))


def gap(a, b):
    return np.abs((a - b + 90) % 180 - 90)


def test_matches_orientationj(data):
    folder = data / "orientationj-collagen"
    found = orientation_maps(tifffile.imread(folder / "images/collagen.tif"))
    angle, coherency, energy = (
        tifffile.imread(folder / f"results/maps/collagen-{name}.tif") for name in found._fields
    )
    assert np.median(gap(found.orientation, angle)[coherency > 0.2]) < 1
    assert np.median(np.abs(found.coherency - coherency)) < 0.03
    assert np.median(found.energy / energy) == pytest.approx(1, abs=0.1)


@given(st.floats(-90, 90), st.sampled_from([(1, 1), (2, 1), (1, 1.5)]))
def test_gratings(angle, spacing):
    image = grating(angle, spacing=spacing)
    found = measure(image, spacing=np.multiply(spacing, 0.3))
    assert gap(found["mean_angle"], angle) < 0.2
    assert min(found["coherency_mean"], found["local_coherency"], found["alignment"]) > 0.999
    assert found["energy_mean"] == pytest.approx((50 * 2 * np.pi / 14) ** 2 / 2, rel=0.05)
    inner = orientation_maps(image, spacing=spacing).orientation[8:-8, 8:-8]
    assert gap(inner, angle).max() < 0.1


def test_slices_are_pooled_as_axial_data():
    angles = [80, -82, 68, 85]
    found = measure([grating(angle) for angle in angles], spacing=(5, 1, 1))
    assert found["mean_angle"] == pytest.approx(circmean(angles, 90, -90), abs=0.05)
    assert found["circular_std"] == pytest.approx(circstd(angles, 90, -90), abs=0.05)
    shares = [found[f"share_{name}"] for name in ("75_to_90", "-90_to_-75", "60_to_75")]
    assert [*shares, found["entropy"]] == pytest.approx([0.5, 0.25, 0.25, 1.5])


def test_block_size_sets_the_scale():
    crossed = np.hstack([grating(40, (40, 40)), grating(-50, (40, 40))])
    assert measure(crossed)["coherency_mean"] > 0.85
    assert measure(crossed)["alignment"] < 0.1
    assert measure(crossed, block=80)["coherency_mean"] < 0.15


@pytest.mark.parametrize("slope", [0, 0.4, 1])
def test_the_outline_has_no_direction(slope):
    y, x = np.indices((400, 400))
    strips = (y + slope * x) % 12 < 6
    flat = measure(np.where(strips, 77.7, 0), strips)
    assert (flat["energy_mean"], flat["coherency_mean"]) == (0, 0)
    assert np.isnan(flat["mean_angle"])
    noisy = np.random.default_rng(0).normal(100, 1, strips.shape) * strips
    assert measure(noisy, strips, block=400)["coherency_mean"] < 0.03
    assert gap(measure(grating(-25, strips.shape) * strips, strips)["mean_angle"], -25) < 0.5


def test_small_regions():
    assert measure(grating(30, (5, 6)))["mean_angle"] == pytest.approx(30, abs=1)
    assert np.isnan(list(measure(grating(30, (2, 50))).values())).all()


def test_maps_of_a_masked_volume():
    volume = np.array([grating(20), grating(-60)])
    mask = np.broadcast_to(np.tri(80, dtype=bool), volume.shape)
    maps = orientation_maps(np.where(mask, volume, 1e9), mask)
    assert np.isnan(np.array(maps)[:, ~mask]).all()
    assert np.nanmedian(maps.orientation, axis=(1, 2)) == pytest.approx([20, -60], abs=0.01)


def test_unwrapped_rings_lie_at_zero_degrees():
    radius = np.hypot(*(np.indices((161, 161)) - 80))
    rings, mask = np.sin(radius / 2), (radius > 25) & (radius < 75)
    assert measure(rings, mask)["alignment"] < 0.1
    sample = fusion.Sample("s", *({"shg": fusion.as_image(each, "yx")} for each in (rings, mask)))
    flat = fusion.create(fusion.Step, "polar_sectors").apply(sample)
    found = measure(flat.images["shg"].values, flat.masks["shg"].values)
    assert (found["mean_angle"], found["alignment"]) == pytest.approx((0, 1), abs=0.1)


def test_figure_draws_blocks_along_the_stripes(tmp_path):
    examples = {"stripes": grating(30), "$ volume $^": np.ones((2, 9, 9)), "dot": np.ones((1, 1))}
    (exhibit,) = Orientation().explain({k: fusion.Region.of(v) for k, v in examples.items()})
    exhibit.draw(figure := Figure())
    figure.savefig(tmp_path / "figure.png")
    strokes = figure.axes[0].lines[:-2]  # The last two are the scale bar.
    steps = np.array([np.diff(line.get_xydata(), axis=0)[0] for line in strokes])
    assert np.degrees(np.arctan2(-steps[:, 1], steps[:, 0])) == pytest.approx([30] * 4, abs=0.2)
