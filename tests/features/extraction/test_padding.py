"""Blank images, padding and empty tiles are not measured as tissue."""

import nibabel
import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy.ndimage import gaussian_filter, rotate

import fusion
from fusion.cohort.images.foreground.padding import BLANK, NO_SIGNAL, find_padding, is_blank

TILES = '[[steps]]\nuse = "tiles"\nsize = 16\n'
SMOOTHED = '[[steps]]\nuse = "gaussian"\n'


def tissue(seed, shape=(48, 48), grain=1.0):
    """Return a simulated texture in which no pixel is black or white."""
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=shape), grain)
    return np.clip(110 + 20 * noise / noise.std(), 1, 254).astype(np.uint8)


def table_of(folder, samples, rest="", cohort=""):
    """Measure samples, each a mapping of columns to pixels, as one subject's."""
    rows = []
    for number, sample in enumerate(samples):
        rows.append({"subject": "a", "sample": f"s{number}"})
        for column, pixels in sample.items():
            rows[-1][column] = f"{column}{number}.tif"
            tifffile.imwrite(folder / rows[-1][column], pixels)
    pd.DataFrame(rows).to_csv(folder / "m.csv", index=False)
    head = f'[cohort]\nmanifest = "m.csv"\nsubject = "subject"\nsample = "sample"\n{cohort}\n'
    (folder / "study.toml").write_text(head + rest, encoding="utf-8")
    return fusion.feature_table(folder / "study.toml", jobs=1)


def assert_measured_alike(table):
    first, second = (table[table["sample"].values == name] for name in ("s0", "s1"))
    assert first["patch"].values.tolist() == second["patch"].values.tolist()
    assert np.isfinite(first.values).mean() > 0.9
    np.testing.assert_allclose(second.values, first.values, rtol=1e-9)


def reasons(table):
    return {(each["sample"], each["view"]): each["reason"] for each in table.attrs["excluded"]}


@pytest.mark.parametrize("seed", range(12))
def test_margins_of_any_value_are_found_exactly_on_any_side(seed):
    rng = np.random.default_rng(seed)
    shape = (48, 40) if seed % 3 else (8, 24, 24)
    photons = rng.poisson(0.7, shape)
    image, value = [(tissue(seed, shape), 255), (tissue(seed, shape), 0), (photons, 0)][seed // 4]
    widths = rng.integers(3, 20, (len(shape), 2)) * rng.integers(2, size=(len(shape), 2))
    widths[-1, seed % 2] = 9
    expected = np.pad(np.zeros(shape, bool), widths, constant_values=True)
    assert np.array_equal(find_padding(np.pad(image, widths, constant_values=value)), expected)


def test_hot_pixels_hide_neither_padding_nor_a_blank_image(tmp_path):
    clean = tissue(0).astype(np.uint16)
    padded, blank = np.pad(clean, [(0, 9), (0, 32)]), np.zeros_like(clean)
    padded[[10, -1], [-5, -1]] = blank[[4, 30], [4, 9]] = 4095
    table = table_of(tmp_path, [{"x": clean}, {"x": padded}, {"x": blank}])
    assert_measured_alike(table)
    assert reasons(table) == {("s2", "x"): BLANK}


@pytest.mark.parametrize("seed", range(8))
def test_a_true_background_is_no_padding(seed):
    rng = np.random.default_rng(seed)
    y, x = np.ogrid[:96, :96]
    cell = np.hypot((y - 47.3) * rng.uniform(1, 1.5), x - 48.4) < rng.uniform(5, 40)
    masked = tissue(seed, cell.shape) * cell
    square = np.pad(np.ones((20, 20), np.uint8), 10)
    images = {
        "a cell on black": masked,
        "a crop around it": masked[cell.any(axis=1)][:, cell.any(axis=0)],
        "few photons": rng.poisson(0.05 + cell),
        "a clipped background": np.clip(tissue(seed, grain=3).astype(int) - 120, 0, None),
        "a mask": square * 255,
        "a boolean mask": square > 0,
        "labels": np.hstack([square, 2 * square]),
    }
    assert [name for name, image in images.items() if find_padding(image) is not None] == []


@pytest.mark.parametrize("reshape", [False, True])
@pytest.mark.parametrize("angle", [7, 30, 45, 71])
def test_the_corners_around_a_rotated_image_are_padding(angle, reshape):
    turned = rotate(tissue(0, (80, 80)), angle, reshape=reshape, order=1)
    padding = find_padding(turned)
    assert padding[turned == 0].all()
    assert (~padding).sum() > 0.9 * np.count_nonzero(turned)


@pytest.mark.parametrize("value", [-1024, -2000, -3024])
def test_what_lies_outside_the_field_of_a_ct_is_padding(value):
    y, x = np.ogrid[:64, :64]
    outside = np.broadcast_to(np.hypot(y - 31.5, x - 31.5) > 32, (5, 64, 64))
    air = np.clip(np.random.default_rng(0).normal(-1000, 20, outside.shape), -1024, None)
    assert np.array_equal(find_padding(np.where(outside, value, air).astype(np.int16)), outside)


def test_real_images_with_many_zeros_have_no_padding(data):
    files = [
        *sorted((data / "pshg-breast/cores").glob("*_dcp.png")),
        *sorted((data / "tcell-nadh/cells").iterdir())[::4],
    ]
    images = {file.name: fusion.read_image(file).values for file in files}
    assert len(images) > 200
    assert [
        n for n, each in images.items() if is_blank(each) or find_padding(each) is not None
    ] == []


@pytest.mark.parametrize("rest", ["", TILES, SMOOTHED + TILES])
@pytest.mark.parametrize("value", [0, 255])
def test_padding_changes_no_feature_and_no_tile(tmp_path, value, rest):
    padded = np.pad(tissue(0), [(5, 0), (11, 30)], constant_values=value)
    assert_measured_alike(table_of(tmp_path, [{"x": tissue(0)}, {"x": padded}], rest))


def test_a_mask_on_the_canvas_is_cropped_with_its_image(tmp_path):
    mask = np.pad(np.ones((36, 40), np.uint8), [(12, 0), (0, 8)])
    plain, widths = {"x": tissue(0), "mask": mask}, [(7, 3), (21, 0)]
    padded = {"x": np.pad(tissue(0), widths), "mask": np.pad(mask, widths, "edge")}
    assert_measured_alike(table_of(tmp_path, [plain, padded], TILES))


def test_a_padded_scan_keeps_its_place_under_its_mask(tmp_path):
    """The mask has the unpadded scan's grid, and both are stored from head to foot."""
    scan, mask = tissue(0, (24, 28, 10)).astype(np.int16), np.zeros((24, 28, 10), np.uint8)
    mask[:14, 5:20, 2:9] = 1
    place = np.diag([1.0, -1, -2, 1])
    place[:3, 3] = 30, 40, 50
    earlier = place @ nibabel.affines.from_matvec(np.eye(3), [-6, -3, -2])
    padded = np.pad(scan, [(6, 1), (3, 9), (2, 0)], constant_values=-2000)
    files = {"s0": (scan, place), "s1": (padded, earlier), "mask": (mask, place)}
    for name, (voxels, affine) in files.items():
        nibabel.save(nibabel.Nifti1Image(voxels, affine), tmp_path / f"{name}.nii")
    rows = "".join(f"a,s{n},s{n}.nii,mask.nii\n" for n in range(2))
    (tmp_path / "m.csv").write_text("subject,sample,x,mask\n" + rows, encoding="utf-8")
    head = '[cohort]\nmanifest = "m.csv"\nsubject = "subject"\nsample = "sample"\n'
    (tmp_path / "study.toml").write_text(head + SMOOTHED, encoding="utf-8")
    assert_measured_alike(fusion.feature_table(tmp_path / "study.toml", jobs=1))


@pytest.mark.parametrize(
    ("shape", "widths", "modality", "cohort"),
    [
        ((48, 48, 3), [(9, 0), (4, 20), (0, 0)], "he", ""),
        ((5, 48, 48), [(0, 0), (9, 0), (4, 20)], "confocal", 'axes = "zyx"'),
    ],
)
def test_a_modality_sees_no_margins(tmp_path, shape, widths, modality, cohort):
    mask = np.pad(np.ones((40, 40), np.uint8), 4)
    plain = {"x": tissue(0, shape), "mask": mask}
    padded = {
        "x": np.pad(plain["x"], widths, constant_values=255),
        "mask": np.pad(mask, [(9, 0), (4, 20)]),
    }
    rest = f'[modalities]\nx = "{modality}"'
    assert_measured_alike(table_of(tmp_path, [plain, padded], rest, cohort))


def test_a_centre_is_given_in_the_pixels_of_the_padded_file(tmp_path):
    table_of(tmp_path, [{"x": tissue(0)}, {"x": np.pad(tissue(0), [(10, 0), (20, 5)])}])
    rows = pd.read_csv(tmp_path / "m.csv").assign(cy=[20, 30], cx=[25, 45])
    rows.to_csv(tmp_path / "m.csv", index=False)
    with (tmp_path / "study.toml").open("a", encoding="utf-8") as study:
        study.write('[[steps]]\nuse = "squares"\nsize = 12\nx = "cx"\ny = "cy"\n')
    assert_measured_alike(fusion.feature_table(tmp_path / "study.toml", jobs=1))


def test_a_sparse_channel_is_cropped_with_a_dense_one(tmp_path):
    sparse = np.zeros((48, 48), np.uint8)
    sparse[20:26, 20:26] = tissue(1, (6, 6))
    plain = {"x": tissue(0), "y": sparse}
    assert_measured_alike(table_of(tmp_path, [plain, {c: np.pad(a, 9) for c, a in plain.items()}]))


def test_the_missing_tiles_of_a_mosaic_are_left_out_of_the_whole_image(tmp_path):
    mosaic = tissue(0)
    mosaic[16:32, 16:32] = mosaic[32:, 32:] = 0
    table = table_of(tmp_path, [{"x": mosaic}])
    found = dict(zip(table["name"].values, table.values[0], strict=True))
    assert found["x_firstorder_Mean"] == pytest.approx(mosaic[mosaic > 0].mean())


def test_a_tile_is_dropped_only_if_it_is_empty_in_every_channel(tmp_path):
    y, x = np.ogrid[:48, :48]
    small, large = (tissue(0) * (np.hypot(y, x) < radius) for radius in (20, 40))
    table = table_of(tmp_path, [{"x": small, "y": large}], TILES)
    means = table.values[:, table["name"].values == "x_firstorder_Mean"][:, 0]
    found = dict(zip(table["patch"].values, means, strict=True))
    assert len(found) == 8
    assert "y32_x32" not in found
    assert found["y0_x32"] == 0


def test_a_sample_whose_tiles_are_all_empty_is_missing(tmp_path):
    beyond = np.zeros((40, 40), np.uint8)
    beyond[36, 37] = 9
    table = table_of(tmp_path, [{"x": tissue(0)}, {"x": beyond}], TILES)
    assert reasons(table) == {("s1", "x"): NO_SIGNAL}
    assert np.isnan(table.values[table["sample"].values == "s1"]).all()


@pytest.mark.parametrize("value", [0, 77, 255])
def test_a_blank_band_is_missing_and_so_is_what_is_made_of_it(tmp_path, value):
    samples = [{"nadh": tissue(0), "fad": tissue(1)} for _ in range(2)]
    samples[1]["fad"][:] = value
    table = table_of(tmp_path, samples, '[modalities.tpef]\nbands = {nadh = "nadh", fad = "fad"}')
    assert reasons(table) == {("s1", "fad"): BLANK, ("s1", "redox"): BLANK}
    assert np.isnan(table.values[1]).tolist() == [
        name[:4] != "nadh" for name in table["name"].values
    ]


def test_an_empty_mask_is_a_count_of_zero(tmp_path):
    cell = np.pad(np.full((12, 12), 255, np.uint8), 10)
    table = table_of(tmp_path, [{"x": cell}, {"x": 0 * cell}], '[features]\nall = ["cells"]')
    assert table.values[:, table["name"].values == "x_count"].ravel().tolist() == [1, 0]


def test_the_first_conventions_measure_padding_and_blank_images(tmp_path):
    samples = [{"x": np.pad(tissue(0), [(0, 0), (0, 48)])}, {"x": 0 * tissue(0)}]
    table = table_of(tmp_path, samples, TILES, "conventions = 1")
    assert len(table) == 18 + 9
    assert not reasons(table)
