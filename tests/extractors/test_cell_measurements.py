"""Each cell's measurements, against scikit-image and against drawings with known answers."""

from itertools import permutations

import numpy as np
import pytest
import tifffile
from scipy import ndimage
from skimage import feature, filters, measure

import fusion

SHAPE = {
    "area": "area",
    "perimeter": "perimeter",
    "diameter": "equivalent_diameter_area",
    "major_axis": "axis_major_length",
    "minor_axis": "axis_minor_length",
    "eccentricity": "eccentricity",
    "solidity": "solidity",
}
INTENSITY = {
    "mean": np.mean,
    "sd": np.std,
    "median": np.median,
    "min": min,
    "max": max,
    "total": sum,
}
TEXTURE = {"contrast": "contrast", "correlation": "correlation", "homogeneity": "homogeneity"}
TEXTURE |= {"uniformity": "ASM", "entropy": "entropy"}


def measured(image, labels, **settings):
    return fusion.extract([image], "cell_measurements", masks=[labels], jobs=1, **settings)


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-6)


def haralick(pixels, inside):
    """Return scikit-image's texture of eight levels, with one matrix for all directions."""
    low, span = pixels[inside].min(), np.ptp(pixels[inside]) or 1
    levels = np.where(inside, 1 + np.minimum((pixels - low) * 8 / span, 7).astype(int), 0)
    angles = np.arange(4) * np.pi / 4
    matrix = feature.graycomatrix(levels, [1], angles, levels=9, symmetric=True)
    matrix = matrix[1:, 1:].sum(axis=3, keepdims=True)
    if not matrix.any():
        return [np.nan] * len(TEXTURE)
    values = [feature.graycoprops(matrix, name).item() for name in TEXTURE.values()]
    return [*values[:-1], values[-1] / np.log(2)]


def check_against_scikit_image(stack, labels, spacing):
    table = measured(stack, labels, spacing=spacing)
    cells = measure.regionprops(labels, np.moveaxis(stack.astype(float), 0, -1), spacing=spacing)
    index = table.index.to_frame()
    assert index["object"].tolist() == [cell.label for cell in cells]
    close(index[["position_y", "position_x"]], [cell.centroid for cell in cells])
    for ours, theirs in SHAPE.items():
        close(table[f"shape_cell_{ours}"], [cell[theirs] for cell in cells])
    crops = [[cell.image_intensity[..., at] for cell in cells] for at in range(len(stack))]
    for at, own in enumerate(crops):
        pairs = list(zip(own, (cell.image for cell in cells), strict=True))
        for name, function in INTENSITY.items():
            close(table[f"ch{at + 1}_cell_{name}"], [function(a[inside]) for a, inside in pairs])
        columns = [f"ch{at + 1}_cell_texture_{name}" for name in TEXTURE]
        close(table[columns], [haralick(*pair) for pair in pairs])
    for a, b in permutations(range(len(stack)), 2):
        level = filters.threshold_otsu(stack[b][labels > 0].astype(float))
        both = list(zip(crops[a], crops[b], (cell.image for cell in cells), strict=True))
        manders = [measure.manders_coloc_coeff(x, y > level, inside) for x, y, inside in both]
        close(table[f"colocalisation_ch{a + 1}_in_ch{b + 1}_manders"], manders)
        if a < b:
            pearson = [
                measure.pearson_corr_coeff(x, y, inside)[0]
                if np.ptp(x[inside]) and np.ptp(y[inside])
                else np.nan
                for x, y, inside in both
            ]
            close(table[f"colocalisation_ch{a + 1}_ch{b + 1}_pearson"], pearson)


@pytest.mark.parametrize("name", ["E34", "G01", "J02"])
def test_real_cells_equal_scikit_image(data, name):
    folder = data / "imc-pancreas"
    stack, labels = (tifffile.imread(folder / f"{name}_{kind}.tiff") for kind in ("imc", "mask"))
    check_against_scikit_image(stack, labels, spacing=(1, 1))


@pytest.mark.parametrize("seed", range(3))
def test_ragged_scattered_cells_with_tied_values_equal_scikit_image(seed):
    rng = np.random.default_rng(seed)
    labels = np.kron(rng.integers(0, 25, (8, 8)), np.ones((5, 5), int)) * 1000
    labels *= ndimage.gaussian_filter(rng.normal(size=labels.shape), 1) > -0.1
    check_against_scikit_image(rng.poisson(2, (2, 40, 40)).astype("u1"), labels, (0.5, 0.5))


def test_volumes_equal_scikit_image():
    spacing = (2, 0.5, 0.5)
    z, y, x = np.indices((14, 50, 70)) * np.array(spacing)[:, None, None, None]
    labels = 3 * (np.hypot(np.hypot(z - 13, y - 12), x - 11) < 9)
    labels += 8 * (((z - 12) / 10) ** 2 + ((y - 12) / 8) ** 2 + ((x - 28) / 4) ** 2 < 1)
    image = np.random.default_rng(0).random(labels.shape)
    table, cells = (
        measured(image, labels, spacing=spacing),
        measure.regionprops(labels, spacing=spacing),
    )
    for ours, theirs in SHAPE.items():
        if ours in ("area", "diameter", "major_axis", "minor_axis"):
            column = table[f"shape_cell_{ours}".replace("area", "volume")]
            close(column, [cell[theirs] for cell in cells])
    meshes = [measure.marching_cubes(labels == n, 0.5, spacing=spacing)[:2] for n in (3, 8)]
    areas = [measure.mesh_surface_area(*mesh) for mesh in meshes]
    assert table["shape_cell_surface"].tolist() == pytest.approx(areas, rel=0.01)
    close(table["cell_median"], [np.median(image[labels == n]) for n in (3, 8)])
    close(table.index.get_level_values("position_z"), [cell.centroid[0] for cell in cells])


def test_perimeter_follows_pixels_that_are_not_square():
    labels = np.pad(np.ones((11, 21), int), 2)
    assert measured(labels, labels, spacing=(3, 1))["shape_cell_perimeter"].item() == 100


def test_nuclei_are_paired_with_cells_by_overlap_whatever_their_numbers(data):
    cells, nuclei, image = (
        tifffile.imread(data / "redox-cells" / f"HPDE_2DG_10n_{name}.tiff")
        for name in ("mask_cells", "mask_nuclei", "photons")
    )
    shuffled = np.append(0, np.random.default_rng(0).permutation(45) + 7)[nuclei]
    table = measured(image, {"nuclei": shuffled, "cells": cells})
    numbers = np.arange(1, 46)
    inner, outer = (ndimage.mean(image, m, numbers) for m in (nuclei, cells * (nuclei == 0)))
    close(table["nucleus_mean"], inner)
    close(table["cytoplasm_mean"], outer)
    close(table["nucleus_to_cytoplasm_mean"], inner / outer)
    sizes = np.bincount(nuclei.ravel())[1:]
    close(
        table["shape_nucleus_to_cytoplasm_area"], sizes / (np.bincount(cells.ravel())[1:] - sizes)
    )


def test_a_cell_without_a_nucleus_has_no_cytoplasm():
    cells = np.array([[1, 1, 1, 2, 2, 2]] * 3)
    nuclei = np.array([[0] * 6, [0, 5, 5, 5, 0, 0], [0] * 6])
    table = measured(np.ones(cells.shape), {"cells": cells, "nuclei": nuclei})
    close(table["shape_nucleus_area"], [2, np.nan])
    close(table["cytoplasm_total"], [7, np.nan])


def test_neighbours_of_a_drawing():
    row = [0, 1, 1, 2, 2, 0, 0, 3, 3, 0, 0, 0, 4, 4, 0]
    labels = np.pad(np.array([row, row]), ((1, 1), (0, 0)))
    table = measured(labels, labels, spacing=0.5)
    assert table["neighbours_touching"].tolist() == [1, 1, 0, 0]
    assert table["neighbours_adjacent"].tolist() == [1, 2, 1, 0]
    assert table["neighbours_contact"].tolist() == [0.25, 0.5, 0.25, 0]
    assert table["neighbours_nearest_distance"].tolist() == [1, 1, 2, 2.5]
    assert table["neighbours_mean_distance"].isna().all()


@pytest.mark.parametrize("shape", [(9, 11), (4, 5, 6)])
def test_touching_equals_the_region_adjacency_graph(shape):
    from skimage.graph import RAG

    labels = np.kron(
        np.random.default_rng(1).integers(0, 40, shape), np.ones((3,) * len(shape), int)
    )
    graph = RAG(labels, connectivity=1)
    expected = [len(set(graph[n]) - {0}) for n in np.unique(labels[labels > 0])]
    assert measured(labels, labels, spacing=1)["neighbours_touching"].tolist() == expected


def test_nan_pixels_leave_only_their_own_channel():
    labels = np.ones((4, 4), int)
    whole = np.arange(16.0).reshape(4, 4)
    row = measured({"a": np.where(whole < 4, np.nan, whole), "b": -whole}, labels).iloc[0]
    assert row[["a_cell_mean", "b_cell_mean", "shape_cell_area"]].tolist() == [9.5, -7.5, 16]
    assert row["colocalisation_a_b_pearson"] == pytest.approx(-1)


def test_an_image_without_cells_has_the_columns_and_no_row():
    full, empty = np.ones((5, 5), int), np.zeros((5, 5), int)
    masks = [{"cells": each, "nuclei": each} for each in (empty, full)]
    table = fusion.extract([np.stack([full, full])] * 2, "cell_measurements", masks=masks)
    assert table.index.tolist() == [(1, 1, 2, 2, True)]


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (None, "label image"),
        ({"nuclei": np.ones((20, 20), int)}, "cells"),
        (np.ones((3, 3), int), "shape"),
        (np.random.default_rng(0).random((20, 20)), "intensities"),
    ],
)
def test_unusable_label_images_are_refused(mask, message):
    with pytest.raises(fusion.InputError, match=message):
        measured(np.ones((20, 20)), mask)


@pytest.mark.parametrize(("slices", "is_cut"), [(5, False), (12, True)])
def test_only_a_deep_stack_cuts_cells_at_its_ends(slices, is_cut):
    labels = np.zeros((slices, 9, 9), int)
    labels[:4, 2:7, 2:7] = 1
    assert measured(labels, labels).index.get_level_values("on_edge").tolist() == [is_cut]


def test_named_channels_are_compared_at_their_thresholds():
    image = {"a": np.array([[1, 3, 4]]), "B": np.array([[0, 5, 9]]), "c": np.array([[1, 1, 2]])}
    settings = {"measure": "colocalisation", "thresholds": {"b": 6}}
    table = measured(image, np.ones((1, 3), int), colocalise=["a", "b"], **settings)
    assert table.shape == (1, 3)
    assert table["colocalisation_a_in_b_manders"].item() == 0.5
    with pytest.raises(fusion.InputError, match="'d', which is not one of"):
        measured(image, np.ones((1, 3), int), colocalise=["a", "d"], **settings)
