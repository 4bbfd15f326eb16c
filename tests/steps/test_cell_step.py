"""The step that finds cells, alone and in studies."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy import ndimage
from skimage.segmentation import expand_labels
from typer.testing import CliRunner

import fusion
from fusion.cli.app import app
from fusion_plugins.steps.cells import samples

CENTRES = [(20, 20), (20, 36), (50, 60), (62, 25), (2, 75)]


def discs(radius, numbers=(4, 9, 11, 20, 31)):
    """Draw five discs, each up to its nearest neighbour. The edge cuts the last."""
    y, x = np.indices((80, 90))
    distances = np.array([np.hypot(y - j, x - i) for j, i in CENTRES])
    return np.where(distances.min(0) <= radius, np.array(numbers)[distances.argmin(0)], 0)


def stepped(images, masks, spacing=None, **settings):
    def wrap(pixels):
        dims = "zyx"[-pixels.ndim :]
        return fusion.as_image(pixels, dims, spacing=dict(zip(dims, spacing or (), strict=False)))

    masks = {n: wrap(m > 0).assign_coords(object=(wrap(m).dims, m)) for n, m in masks.items()}
    sample = fusion.Sample("a", {name: wrap(each) for name, each in images.items()}, masks)
    return fusion.create(fusion.Step, "cells", **settings).apply(sample)


def labels_of(sample, name="cells_mask"):
    return sample.masks[name].coords["object"].values


def noisy(pixels, seed=0):
    blurred = ndimage.gaussian_filter(np.asarray(pixels, float), 0.7)
    return np.random.default_rng(seed).poisson(blurred + 10).astype("u2")


def extracted(folder, rows, *options):
    """Write each row's arrays as files, and return the table and the messages of the command."""
    for at, row in enumerate(rows):
        for column, pixels in row.items():
            if isinstance(pixels, np.ndarray):
                row[column] = f"{column}{at}.tif"
                tifffile.imwrite(folder / row[column], pixels.astype("u2"))
    pd.DataFrame(rows).to_csv(folder / "m.csv", index=False)
    command = ["extract", folder / "m.csv", "--out", folder / "f.csv", "--jobs", "1", *options]
    result = CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return pd.read_csv(folder / "f.csv"), " ".join(result.output.split())


def test_cells_grow_by_a_physical_distance_and_keep_their_numbers():
    nuclei, spacing = np.zeros((9, 31, 31), int), (2, 0.5, 0.5)
    nuclei[4, 15, 15] = 77
    sample = stepped({"a": nuclei * 0.5}, {"nuclei_mask": nuclei}, spacing, distance=4)
    offsets = (np.indices(nuclei.shape).T - (4, 15, 15)) * spacing
    assert (labels_of(sample) == 77 * (np.linalg.norm(offsets, axis=-1).T <= 4)).all()
    assert (labels_of(sample, "cytoplasm_mask") == labels_of(sample) - nuclei).all()
    assert [(patch.name, patch.number) for patch in sample.patches["a"]] == [("object77", 77)]


def test_a_stain_gives_the_outlines_of_real_cells(data):
    cells, nuclei, stain = (
        tifffile.imread(data / "redox-cells" / f"HPDE_2DG_10n_{name}.tiff")
        for name in ("mask_cells", "mask_nuclei", "photons")
    )
    grown = labels_of(stepped({"nadh": stain}, {"nuclei_mask": nuclei}, stain="nadh"))
    pairs = [(grown == number, cells == number) for number in range(1, 46)]
    assert np.mean([(a & b).sum() / (a | b).sum() for a, b in pairs]) > 0.8


def test_cells_end_on_a_membrane():
    from skimage.segmentation import find_boundaries

    cells = discs(11)
    images = {"wga": noisy(100 * find_boundaries(cells))}
    grown = labels_of(stepped(images, {"nuclei_mask": discs(4)}, membrane="WGA"))
    assert np.count_nonzero(grown != cells) < 0.12 * np.count_nonzero(cells)


def test_no_cell_takes_the_bright_cortex_of_its_neighbour():
    from skimage.segmentation import find_boundaries

    cells = discs(11)
    actin = (cells > 0) * np.where(cells == 9, 90, 60) * (1 + find_boundaries(cells > 0))
    grown = labels_of(stepped({"actin": noisy(actin)}, {"nuclei_mask": discs(4)}, stain="actin"))
    assert np.mean(grown[cells == 4] == 4) > 0.95


def test_cut_cells_get_no_row_but_are_neighbours(tmp_path):
    cells = np.kron(np.arange(1, 10).reshape(3, 3), np.ones((10, 10), int))
    rows = [{"gfp": noisy(cells), "mask": cells}]
    table, said = extracted(tmp_path, rows, "--extractor", "cell_measurements")
    columns = ["object", "position_x", "neighbours_touching", "neighbours_contact"]
    assert table[columns].values.tolist() == [[5, 14.5, 4, 1]]
    assert "Of 9 cells, 8 were left out" in said


@pytest.mark.parametrize(
    ("nuclei", "cells", "step"),
    [
        ("nuclei_mask", "cells_mask", "cells"),
        ("mask_nucleus", "mask", "cells"),
        ("dapi_mask", "gfp_mask", "cells"),
        ("nuclei", "cell_labels", "cells"),
        ("stardist_mask", "cellpose_mask", "cells:nuclei=stardist_mask,cells=cellpose_mask"),
        ("stardist", "cellpose", "cells:nuclei=stardist,cells=cellpose"),
    ],
)
def test_label_files_are_paired_by_overlap(tmp_path, nuclei, cells, step):
    inner, outer = discs(4, (5, 3, 1, 2, 4)), discs(10)
    dapi, gfp = noisy(200 * (discs(6) > 0)), noisy(outer + inner * 9)
    rows = [{"dapi": dapi, "gfp": gfp, nuclei: inner, cells: outer}]
    table, said = extracted(tmp_path, rows, "--step", step)
    assert table["object"].tolist() == [4, 9, 11, 20]
    assert table["gfp_nucleus_mean"].tolist() == pytest.approx(
        ndimage.mean(gfp, inner, [5, 3, 1, 2])
    )
    assert table["shape_cell_area"].tolist() == np.bincount(outer.ravel())[[4, 9, 11, 20]].tolist()
    assert {"dapi", "gfp"} == {name[:-10] for name in table if name.endswith("_cell_mean")}
    assert "masked by" not in said


@pytest.mark.parametrize("column", ["mask", "gfp_mask", "nuclei_mask"])
def test_cells_grow_beyond_a_mask_column_of_nuclei(tmp_path, column):
    rows = [{"gfp": noisy(discs(10)), column: discs(4)}]
    table, _ = extracted(tmp_path, rows, "--nuclei", column)
    assert (table["shape_cytoplasm_area"] > 2 * table["shape_nucleus_area"]).tolist() == [True] * 4


def test_one_distance_serves_the_cohort_and_a_field_may_be_empty(tmp_path):
    rows = [
        {"dapi": noisy(200 * (discs(radius) > 0), at), "gfp": noisy(discs(9), at)}
        for at, radius in enumerate([4, 6, 6, -1])
    ]
    table, _ = extracted(tmp_path, rows, "--nuclei", "DAPI")
    by_sample = table.groupby("sample", sort=False)
    assert by_sample["object"].count().tolist() == [4, 4, 4, 0]
    widths = (table["shape_cell_diameter"] - table["shape_nucleus_diameter"]) / 2
    assert widths.groupby(table["sample"]).max().dropna().tolist() == pytest.approx(
        [6] * 3, abs=0.8
    )


def test_a_plain_mask_is_the_tissue_in_which_cells_count(tmp_path):
    tissue = np.indices((80, 90))[0] > 35
    rows = [{"dapi": noisy(200 * (discs(5) > 0)), "mask": tissue}]
    table, _ = extracted(tmp_path, rows, "--nuclei", "dapi")
    assert sorted(table["position_y"].round()) == [50, 62]


def test_a_sample_without_its_label_file_is_missing(tmp_path):
    rows = [{"dapi": noisy(discs(5) * 9, at), "cells_mask": discs(9)} for at in range(2)]
    rows[1]["cells_mask"] = ""
    table, _ = extracted(tmp_path, rows, "--step", "cells")
    assert table.groupby("sample")["dapi_cell_mean"].count().tolist() == [4, 0]


def test_places_are_no_features_when_the_table_is_read_again(tmp_path):
    rows = [{"subject": f"s{n}", "gfp": noisy(discs(9), n), "mask": discs(9)} for n in range(3)]
    extracted(tmp_path, rows, "--step", "cells")
    cohort = {"manifest": tmp_path / "f.csv", "subject": "subject", "images": []}
    again = fusion.feature_table(fusion.Study.checked({"cohort": cohort, "views": {"all": "*"}}))
    names = again["name"].values.tolist()
    assert "all_gfp_cell_mean" in names
    assert not [name for name in names if "position" in name or "object" in name]


@pytest.mark.parametrize(
    ("settings", "message"),
    [({}, "neither nuclei nor cells"), ({"nuclei": "dapi"}, "Its channels are: a, b")],
)
def test_a_sample_without_nuclei_is_refused(settings, message):
    with pytest.raises(fusion.InputError, match=message):
        stepped({"a": noisy(discs(5)), "b": noisy(discs(5))}, {}, **settings)


def test_init_pairs_masks_of_cells_and_nuclei_and_adds_the_step(tmp_path):
    for at, field in enumerate(("E34", "G01")):
        tifffile.imwrite(tmp_path / f"{field}_imc.tif", noisy(crowd(5) > 0, at))
        for name, radius in (("mask_cells", 5), ("nuclei_mask", 2)):
            tifffile.imwrite(tmp_path / f"{field}_{name}.tif", crowd(radius))
    proposal = fusion.init(tmp_path)
    rows = pd.read_csv(proposal.manifest)
    assert rows["cells_mask"].tolist() == ["E34_mask_cells.tif", "G01_mask_cells.tif"]
    assert rows["nuclei_mask"].tolist() == ["E34_nuclei_mask.tif", "G01_nuclei_mask.tif"]
    rows.assign(subject=[1, 2], label=["a", "b"]).to_csv(proposal.manifest, index=False)
    table = fusion.feature_table(proposal.study, jobs=1)
    assert table.values[:, table["name"] == "shape_nucleus_area"].ravel().tolist() == [13] * 72


def test_init_pairs_the_masks_of_imaging_mass_cytometry(tmp_path, data):
    rows = pd.read_csv(fusion.init(data / "imc-pancreas", tmp_path).manifest)
    assert rows["mask"].tolist() == rows["image"].str.replace("_imc.", "_mask.").tolist()


def crowd(radius):
    """Draw 36 numbered discs, none of which reaches the edge."""
    seeds = np.zeros((76, 76), "u2")
    seeds[8::12, 8::12] = np.arange(1, 37).reshape(6, 6)
    return expand_labels(seeds, radius)


@pytest.mark.parametrize("nuclei", [None, "image"])
def test_a_colour_picture_needs_no_choice_of_colour(nuclei):
    dark = np.zeros((80, 90))
    colours = {"red": dark, "green": 200 * (discs(5) > 0), "blue": dark}
    images = {f"image_{name}": noisy(each, len(name)) for name, each in colours.items()}
    assert stepped(images, {}, nuclei=nuclei).findings["cells"] == 4


def test_a_labelled_cell_that_lies_mostly_outside_the_tissue_gets_no_row(tmp_path):
    rows = [{"gfp": noisy(discs(9)), "cells_mask": discs(9), "mask": np.indices((80, 90))[0] > 25}]
    table, said = extracted(tmp_path, rows, "--step", "cells")
    assert table["object"].tolist() == [11, 20]
    units = pd.read_csv(tmp_path / "f_units.csv", index_col="feature")["unit"]
    assert units["shape_cell_area"] == "pixel²"
    assert "f_units.csv" in said.replace(" ", "")


@pytest.mark.parametrize("corner", [False, True])
def test_the_middle_of_a_large_image_gives_the_distance_unless_it_is_empty(monkeypatch, corner):
    monkeypatch.setattr(samples, "MIDDLE", 50)
    nuclei = np.pad(crowd(4), (0, 150) if corner else 0)
    sample = fusion.Sample("a", {"dapi": fusion.as_image(noisy(200 * (nuclei > 0)), "yx")}, {})
    radius = fusion.create(fusion.Step, "cells").summarise(sample)["radius"]
    assert radius == pytest.approx([4], abs=0.4)


def test_many_cells_are_fitted_by_their_means_also_from_the_exported_table(tmp_path):
    rows = [
        {"subject": n, "label": "ab"[n % 2], "gfp": noisy(crowd(5) * 0, n), "mask": crowd(5)}
        for n in range(10)
    ]
    extracted(tmp_path, rows, "--step", "cells", "--subject", "subject", "--label", "label")
    cohort = {"manifest": tmp_path / "f.csv", "subject": "subject", "label": "label"}
    of_table = {"cohort": cohort, "views": {"gfp": "gfp_*"}}
    of_images = {"cohort": cohort | {"manifest": tmp_path / "m.csv"}, "steps": ["cells"]}
    for study in (of_table, of_images):
        notes = fusion.check(fusion.Study.checked(study), jobs=1).notes
        assert "360 rows were averaged into one for each subject before fitting." in notes
    quick = {"models": ["ridge"], "repeats": 1, "permutations": 0, "nested": False}
    quick["skipped_analyses"] = ["evidence", "superplots"]
    result = fusion.run(fusion.Study.checked(of_table | {"compare": quick}), jobs=1)
    notes = fusion.predict(result, tmp_path / "f.csv").attrs["notes"]
    assert "very features of a training sample" in " ".join(notes)


def test_cells_without_a_nucleus_are_counted_in_a_note(tmp_path):
    nuclei = discs(4, (0, 0, 1, 2, 0))
    rows = [{"gfp": noisy(discs(9)), "cells_mask": discs(9), "nuclei_mask": nuclei}]
    table, said = extracted(tmp_path, rows, "--step", "cells")
    assert table["gfp_cytoplasm_mean"].isna().tolist() == [True, True, False, False]
    assert "No nucleus was found for 2 of 4 cells" in said


def test_init_takes_the_only_mask_of_a_folder_for_the_region(tmp_path):
    for at in range(2):
        (folder := tmp_path / f"P0{at}").mkdir()
        tifffile.imwrite(folder / "gfp.tif", noisy(discs(9), at))
        tifffile.imwrite(folder / "cell_mask.tif", np.uint8(discs(9) == 11))
    proposal = fusion.init(tmp_path)
    assert pd.read_csv(proposal.manifest).filter(like="mask").columns.tolist() == ["image_mask"]
    assert not fusion.Study.read(proposal.study).steps


def test_positions_count_from_the_files_corner_although_its_margin_is_cropped(tmp_path):
    margins = (30, 0), (12, 0)
    rows = [{"gfp": np.pad(noisy(discs(9)), margins), "mask": np.pad(discs(9), margins)}]
    table, _ = extracted(tmp_path, rows, "--step", "cells")
    assert table[["position_y", "position_x"]].values.tolist()[2:] == [[80, 72], [92, 37]]


def test_the_number_of_cells_is_a_simple_measure(tmp_path):
    drawn = [discs(9), discs(9, (0, 0, 1, 2, 0))]
    extracted(tmp_path, [{"gfp": noisy(m, m.max()), "mask": m} for m in drawn], "--step", "cells")
    cohort = {"manifest": tmp_path / "m.csv", "subject_per_row": True}
    table = fusion.feature_table(fusion.Study.checked({"cohort": cohort, "steps": ["cells"]}))
    assert table["simple:number of cells"].values.tolist() == [4, 4, 4, 4, 2, 2]
