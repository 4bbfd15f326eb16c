"""The extractor `vessels`, on drawn networks with known answers and beside skan."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image
from scipy import ndimage
from skimage.measure import euler_number
from skimage.morphology import skeletonize

import fusion
from fusion_plugins.extractors.vessels.extractor import Vessels
from fusion_plugins.extractors.vessels.thinning import pad_mask, thin

COUNTS = ["vessels", "junctions", "endpoints", "branches", "branches_j2j", "branches_j2e", "loops"]
RING = 30 * np.array([[np.sin(a), np.cos(a)] for a in np.linspace(0, 2 * np.pi, 25)])
BARS = [[(at, -45), (at, 45)] for at in (-24, 0, 24)]
NETWORKS = {
    "empty": ([], [0, 0, 0, 0, 0, 0, 0]),
    "line": ([BARS[1]], [1, 0, 2, 1, 0, 0, 0]),
    "lines": (BARS, [3, 0, 6, 3, 0, 0, 0]),
    "Y": ([[(0, 0), tip] for tip in [(40, 0), (-30, 25), (-30, -25)]], [1, 1, 3, 3, 0, 3, 0]),
    "H": ([BARS[0], BARS[2], [(-24, 0), (24, 0)]], [1, 2, 4, 5, 1, 4, 0]),
    "loop": (np.stack([RING[:-1], RING[1:]], axis=1), [1, 0, 0, 1, 0, 0, 1]),
    "grid": ([*BARS, *np.flip(BARS, axis=2)], [1, 9, 12, 24, 12, 12, 4]),
}


def measure(image, spacing=None, mask=None, **settings):
    extractor = Vessels(**settings)
    values = extractor.extract([fusion.Region.of(image, mask, spacing)])[0]
    return pd.Series(values, extractor.features(image.ndim))


def tubes(segments, radius, spacing, shift=0.0):
    """Voxels within `radius` of the segments. With no radius, lines one voxel wide."""
    segments, spacing = np.array(segments, float), np.array(spacing, float)
    if not len(segments):
        return np.zeros((8,) * len(spacing), bool)
    low = np.floor((segments.min(axis=(0, 1)) - radius) / spacing) - 2
    segments = segments - (low - shift) * spacing
    mask = np.zeros(((segments.max(axis=(0, 1)) + radius) / spacing + 3).astype(int), bool)
    for a, b in segments:
        if not radius:
            steps = int(np.ceil(abs((b - a) / spacing).max())) + 1
            mask[tuple(np.floor(np.linspace(a, b, steps) / spacing + 0.501).astype(int).T)] = True
            continue
        first = ((np.minimum(a, b) - radius) / spacing).astype(int)
        box = tuple(map(slice, first, ((np.maximum(a, b) + radius) / spacing + 2).astype(int)))
        offsets = [
            at * size - start for at, size, start in zip(np.ogrid[box], spacing, a, strict=True)
        ]
        pairs = list(zip(offsets, b - a, strict=True))
        along = np.clip(sum(o * d for o, d in pairs) / ((b - a) @ (b - a)), 0, 1)
        mask[box] |= sum((o - along * d) ** 2 for o, d in pairs) <= radius**2
    return mask


def turned(segments, ndim, rng):
    """Plane segments in `ndim` dimensions, turned at random unless `rng` is None."""
    turn = np.eye(ndim) if rng is None else np.linalg.qr(rng.normal(size=(ndim, ndim)))[0]
    return np.reshape(segments, (-1, 2, 2)) @ turn[-2:]


@pytest.mark.parametrize("spacing", [(1, 1), (0.5, 1), (1, 1, 1), (2, 1, 1)])
@pytest.mark.parametrize("radius", [0, 2, 4])
@pytest.mark.parametrize("name", NETWORKS)
def test_counts_are_exact(name, radius, spacing):
    segments, counts = NETWORKS[name]
    rng = np.random.default_rng(0)
    for turn, shift in [(None, 0), (None, 0.5), (rng, 0.2), (rng, 0.7)]:
        mask = tubes(turned(segments, len(spacing), turn), radius, spacing, shift)
        assert measure(mask, spacing)[COUNTS].tolist() == counts


@pytest.mark.parametrize("spacing", [(1, 1), (1, 3), (1, 1, 1), (3, 1, 1), (0.75, 3, 3)])
def test_tubes_at_any_angle(spacing):
    rng, ndim = np.random.default_rng(1), len(spacing)
    aligned = [np.tri(ndim)[k] / np.sqrt(k + 1) for k in range(ndim)]
    for way in [*aligned, *(turned([(0, 0), (0, 1)], ndim, rng)[0, 1] for _ in range(15))]:
        radius = max(spacing) * rng.uniform(2.5, 4)
        length = radius * rng.uniform(20, 25)
        row = measure(tubes([[0 * way, length * way]], radius, spacing, rng.random(ndim)), spacing)
        assert row["branches"] == 1
        assert row["length"] == pytest.approx(length, rel=0.1)
        assert row["diameter"] == pytest.approx(2 * radius, rel=0.1)
        assert row["tortuosity"] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("sides", [(2, 2), (2, 4), (4, 4), (1, 2), (3, 6)])
@pytest.mark.parametrize("axis", range(3))
def test_bars_of_even_width_keep_their_length(sides, axis):
    row = measure(np.moveaxis(np.ones((80, *sides), bool), 0, axis))
    assert row["branches"] == 1
    assert row["length"] == pytest.approx(80, rel=0.1)


@pytest.mark.parametrize("spacing", [(1.0, 2.0), (1.0, 1.0, 1.0), (3.0, 1.0, 0.5)])
def test_thinning_keeps_topology_and_finds_scipys_distances(spacing):
    rng, ndim = np.random.default_rng(2), len(spacing)
    for sigma in (0.5, 1, 2):
        mask = ndimage.gaussian_filter(rng.normal(size=(24,) * ndim), sigma) > 0
        voxels = pad_mask(mask)
        places, radii = thin(voxels, np.array([1, *spacing][-3:]))
        skeleton = np.zeros(voxels.shape, bool)
        skeleton.flat[places] = True
        mask, skeleton = (each[1] if ndim == 2 else each for each in (voxels > 0, skeleton))
        assert radii == pytest.approx(ndimage.distance_transform_edt(mask, spacing)[skeleton])
        assert euler_number(skeleton) == euler_number(mask)
        touching = np.ones((3,) * ndim)
        assert ndimage.label(skeleton, touching)[1] == ndimage.label(mask, touching)[1]


def test_every_feature_of_a_ring_and_an_arc():
    y, x = np.ogrid[-60:61, -70:71]
    ring, layer = abs(np.hypot(y, x) - 50) <= 4, np.broadcast_to(y >= 0, (121, 141))
    whole, half = measure(ring, (2, 2)), measure(ring, (2, 2), layer)
    assert whole["length"] == pytest.approx(200 * np.pi, rel=0.02)
    assert np.isnan(whole["tortuosity"])
    assert half["tortuosity"] == pytest.approx(np.pi / 2, rel=0.06)
    assert half["diameter"] == pytest.approx(16, rel=0.03)
    assert half["area"] == 4 * (ring & layer).sum()
    assert half["layer_thickness"] == 122
    assert half["vessel_fraction"] == pytest.approx(half["area"] / (122 * 282))
    assert half["length_density"] == pytest.approx(half["length"] / (122 * 282))


def test_diameters_are_weighted_by_length():
    mask = np.zeros((30, 310), bool)
    mask[2:5, 4:306], mask[10:17, 4:110] = True, True
    expected = {"diameter": 4, "diameter_sd": 3**0.5, "branch_length": 200}
    assert measure(mask)[list(expected)].to_dict() == pytest.approx(expected, rel=0.02)


def test_spurs_go_by_length_in_micrometres_whatever_the_unit():
    comb = np.zeros((20, 90), bool)
    comb[2], comb[2:9, 30], comb[2:16, 60] = True, True, True
    for size, unit in [(10, "µm"), (0.01, "mm")]:
        image = fusion.as_image(comb, "yx", spacing={"y": size, "x": size}, unit=unit)
        rows = pd.concat(fusion.extract([image], "vessels", min_spur=n) for n in (40, 90, 160))
        assert rows["junctions"].tolist() == [2, 1, 0]
        assert rows["length"].iloc[-1] == pytest.approx(890, rel=0.01)


def test_a_named_mask_replaces_the_pixels():
    extractor, line = Vessels(masks={"skin": "found"}), tubes([BARS[1]], 2, (1, 1))
    (role,) = extractor.masks_for("skin", ["found"])
    region = replace(fusion.Region.of(np.zeros(line.shape)), masks={role: line})
    assert extractor.extract([region])[0] == pytest.approx(measure(line).to_numpy())
    with pytest.raises(fusion.InputError, match="'found', which is not among the masks"):
        extractor.masks_for("skin", ["other"])


def test_grey_images_are_segmented_and_two_values_are_a_mask():
    rng = np.random.default_rng(3)
    for ndim in (2, 3):
        mask = tubes(turned(NETWORKS["H"][0], ndim, None), 3, (1,) * ndim)
        assert measure(mask * np.uint8(255)).equals(measure(mask))
        noise = rng.normal(20, 3, mask.shape)
        assert measure(100 * mask + noise)[COUNTS].tolist() == NETWORKS["H"][1]
        assert measure(noise)["vessels"] == 0


def test_a_cohort_gets_tags_and_the_reason_for_an_empty_mask(tmp_path):
    for name in ("Y", "empty"):
        for ndim in (2, 3):
            mask = tubes(turned(NETWORKS[name][0], ndim, None), 2, (1,) * ndim)
            sizes = {"resolution": (0.1, 0.1), "imagej": True}
            about = {"unit": "um", "spacing": 10, "axes": "ZYX"[-ndim:]}
            tifffile.imwrite(
                tmp_path / f"{name}{ndim}.tif", mask * np.uint8(1), metadata=about, **sizes
            )
    rows = "id,group,dermis_2d,skin_3d\nfull,a,Y2.tif,Y3.tif\nbare,b,empty2.tif,empty3.tif\n"
    (tmp_path / "m.csv").write_text(rows)
    (tmp_path / "study.toml").write_text(
        '[cohort]\nmanifest = "m.csv"\nlabel = "group"\nsubject = "id"\n'
        '[features]\nall = [{ use = "vessels" }]\n'
    )
    for _ in ("measured", "cached"):
        table = fusion.feature_table(tmp_path / "study.toml", jobs=1)
        assert table["layer"].values.tolist() == 16 * ["dermis"] + 16 * ["skin"]
        assert table["dimension"].values.tolist() == 16 * ["2d"] + 16 * ["3d"]
        assert set(table["scale"].values) == {"micro", "meso", "macro"}
        values = dict(zip(table["name"].values, table.values.T, strict=True))
        assert values["skin_3d_junctions"].tolist() == [1, 0]
        assert values["skin_3d_diameter"] == pytest.approx([40, np.nan], rel=0.1, nan_ok=True)
        assert sum("the region holds no vessel" in note for note in table.attrs["notes"]) == 2


REAL = [
    "chase-db1/Image_01L_1stHO.png",
    "chase-db1/Image_07R_2ndHO.png",
    "vesselnn-2p/labels/burgess2014_tgMouse_labels_v1.tif",
    "vesselnn-2p/labels/burgess2014_bbbDisruption_labels_v1.tif",
]


@pytest.mark.filterwarnings("ignore:The inplace keyword")
@pytest.mark.parametrize("file", REAL)
def test_real_skeletons_agree_with_skan(data, file):
    from skan import Skeleton, summarize

    read = tifffile.imread if file.endswith(".tif") else Image.open
    skeleton = skeletonize(np.asarray(read(data / file)) > 0)
    voxels = pad_mask(skeleton)
    kept = np.zeros(voxels.shape, bool)
    kept.flat[thin(voxels, np.ones(3))[0]] = True
    assert kept.sum() > 0.98 * skeleton.sum()
    kept = kept.squeeze()[1] if skeleton.ndim == 2 else kept
    ours, theirs = measure(kept, min_spur=0, merge_junctions=False), Skeleton(kept)
    branches = summarize(theirs, separator="_")

    # skan may leave several junctions, and steps between them, in one cluster of pixels.
    touching = np.ones((3,) * kept.ndim, np.uint8)
    neighbours = kept * ndimage.convolve(kept.view(np.uint8), touching) - kept
    paths = [neighbours[tuple(theirs.path_coordinates(n).T)] for n in range(len(branches))]
    kinds = branches["branch_type"][[(path <= 2).any() for path in paths]]
    assert ours["vessels"] == branches["skeleton_id"].nunique() + (kept & (neighbours == 0)).sum()
    assert ours["endpoints"] == ((theirs.degrees == 1) & (neighbours[kept] == 1)).sum()
    assert ours["branches_j2e"] == (kinds == 1).sum()
    assert ours["branches_j2j"] == pytest.approx((kinds == 2).sum(), abs=2)
    assert ours["branches"] == pytest.approx(len(kinds), abs=2)
    assert 0.85 < ours["length"] / branches["branch_distance"].sum() < 1
