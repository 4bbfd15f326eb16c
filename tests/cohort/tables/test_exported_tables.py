import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from numpy.testing import assert_allclose

from fusion import InputError, TableFormat, create
from fusion.features.table.category_columns import ColumnRules
from fusion.features.table.from_files import given_view, with_objects
from fusion.features.table.from_study import Inputs
from tests.features.cohorts import study_of, table_of, write

MEASURED = ["AreaShape_Area", "Intensity_MeanIntensity_DNA", "Children_Spots_Count"]
BOOKKEEPING = """Metadata_Site Location_Center_X Location_MaxIntensity_Y_DNA AreaShape_Center_X
AreaShape_BoundingBoxMinimum_Y Number_Object_Number Parent_Cells Mean_Spots_Location_Center_X
Neighbors_FirstClosestObjectNumber_Adjacent ExecutionTime_01Images ModuleError_01Images Group_Index
Height_DNA Scaling_DNA Frame_DNA Series_DNA Channel_DNA MD5Digest_DNA URL_DNA ImageSet_ImageSet
TrackObjects_Label_50 TrackObjects_ParentImageNumber_50""".split()  # noqa: SIM905
OBJECTS = [(1, 1), (1, 2), (2, 1), (3, 1), (3, 2), (3, 3)]
VALUES = [[10 * image + number, number / 4, image] for image, number in OBJECTS]


@pytest.fixture(scope="module")
def radiomics(tmp_path_factory):
    """The output of PyRadiomics' own batch command."""
    pytest.importorskip("radiomics")
    folder, random = tmp_path_factory.mktemp("radiomics"), np.random.default_rng(0)
    rows = ["ID,outcome,age,Reader,Image,Mask"]
    for n in range(4):
        (folder / f"P{n}").mkdir()
        for name, top in (("ct", 200), ("roi", 2)):
            pixels = random.integers(0, top, (5, 6, 7), np.int16)
            sitk.WriteImage(sitk.GetImageFromArray(pixels), folder / f"P{n}/{name}.nrrd")
        rows.append(f"{n + 1},{'ab'[n % 2]},{50 + n},{n % 3},P{n}/ct.nrrd,P{n}/roi.nrrd")
    write(folder / "batch.csv", *rows)
    code = "from radiomics.scripts import parse_args; parse_args()"
    command = [sys.executable, "-c", code, "batch.csv", "-o", "out.csv", "-f", "csv"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    # The fork that later Pythons install writes some features as complex numbers.
    expected = pd.read_csv(folder / "out.csv").filter(regex="^original_")
    expected = expected.map(lambda cell: complex(cell).real)
    assert expected.shape == (4, 107)
    return folder, expected


def test_pyradiomics_output_as_the_manifest(radiomics):
    folder, expected = radiomics
    cohort = {"subject": "ID", "label": "outcome", "images": []}
    table = table_of(folder / "out.csv", cohort, views={"ct": "*", "clinic": "age"})
    assert_allclose(table.values, np.column_stack([expected, range(50, 54)]))


@pytest.mark.parametrize("header", ["ID,label", "subject,label,scan"])
def test_pyradiomics_output_joins_by_subject_or_by_file(radiomics, header):
    folder, expected = radiomics
    rows = [f"{n + 1},x" + f",P{n}\\ct.nrrd" * ("scan" in header) for n in (2, 0, 3)]
    cohort = {"subject": header.split(",")[0], "images": []}
    table = table_of(write(folder / "m.csv", header, *rows), cohort, views={"ct": "out.csv"})
    assert_allclose(table.values, expected.iloc[[2, 0, 3]])


def cellprofiler(path, two_rows=False, objects=OBJECTS):
    about = ["ImageNumber", "Metadata_Donor", "Metadata_Class", "FileName_DNA", "PathName_DNA"]
    own = ["ObjectNumber", *BOOKKEEPING, *MEASURED]
    rows = [["Image"] * len(about) + ["Nuclei"] * len(own)] * two_rows + [about + own]
    for (image, number), values in zip(objects, VALUES, strict=False):
        names = [image, f"D{image}", "ab"[image % 2], f"w{image}.tif", "C:\\plate"]
        rows.append([*names, number, *[image + number] * len(BOOKKEEPING), *values])
    if two_rows:
        rows[0] = [
            "Image" if name.endswith("_DNA") and name.count("_") == 1 else owner
            for owner, name in zip(*rows[:2], strict=True)
        ]
    return write(path, *(",".join(map(str, row)) for row in rows))


@pytest.mark.parametrize("two_rows", [False, True])
def test_cellprofiler_objects_as_the_manifest(tmp_path, two_rows):
    cohort = {"subject": "Metadata_Donor", "label": "Metadata_Class"}
    cellprofiler(tmp_path / "Cells.csv", objects=OBJECTS[::-1])
    manifest = cellprofiler(tmp_path / "Nuclei.csv", two_rows)
    table = table_of(manifest, cohort, views={"n": "*", "c": "Cells.csv"})
    assert_allclose(table.values, np.hstack([VALUES, VALUES[::-1]]))
    assert table["name"].values[0].endswith("Nuclei_" * two_rows + "AreaShape_Area")
    names = zip(table["sample"].values, table["patch"].values, strict=True)
    assert [(int(image), int(number)) for image, number in names] == OBJECTS


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Donor,label", "D{0},x"),
        ("id,label,ImageNumber", "S{0},x,{0}"),
        ("id,label,f", "S{0},x,w{0}.tif"),
    ],
)
def test_cellprofiler_objects_as_a_view_file(tmp_path, header, row):
    cellprofiler(tmp_path / "Nuclei.csv", two_rows=True)
    manifest = write(tmp_path / "m.csv", header, *map(row.format, (3, 1, 4)))
    study = study_of(manifest, {"subject": header.split(",")[0]}, views={"n": "Nuclei.csv"})
    manifests = with_objects(Inputs(study).manifests, study.views)
    assert [record.patch for record in manifests[0].records] == ["1", "2", "3", "1", "2", ""]
    values, _ = given_view("n", ["Nuclei.csv"], manifests, ColumnRules(), [])
    assert_allclose(values, [*VALUES[3:], *VALUES[:2], [np.nan] * 3])


def test_different_objects_are_averaged(tmp_path):
    cellprofiler(tmp_path / "Nuclei.csv")
    cellprofiler(tmp_path / "Spots.csv", objects=[(1, 1), (1, 2), (1, 3)])
    manifest = write(tmp_path / "m.csv", "Donor,label", "D1,a", "D3,b")
    table = table_of(manifest, {"subject": "Donor"}, views={"n": "Nuclei.csv", "s": "Spots.csv"})
    assert_allclose(table.values[:, [0, 3]], [[11.5, 44 / 3], [32, np.nan]])
    assert "averaged" in str(table.attrs["notes"])


def test_objects_are_never_joined_by_order(tmp_path):
    cellprofiler(tmp_path / "Nuclei.csv")
    manifest = write(tmp_path / "m.csv", "subject,label", *(f"{n},a" for n in range(1, 7)))
    with pytest.raises(InputError, match="which row of the manifest each image is"):
        table_of(manifest, views={"n": "Nuclei.csv"})


@pytest.mark.parametrize(
    "name", ["T_cells", "C", "Parent", "Location_marker", "Channel_1", "Frame", "Height", "ID"]
)
def test_no_cellprofiler_measurement_is_dropped_for_a_name(name):
    measured = [
        *(f"{name}_AreaShape_Area", f"{name}_Granularity_1_DNA", f"Count_{name}"),
        *(f"Intensity_MeanIntensity_{name}", f"Texture_Entropy_{name}_3_00_256"),
        *(f"Children_{name}_Count", f"Mean_{name}_AreaShape_Area"),
    ]
    others = [
        *("ImageNumber", f"{name}_ObjectNumber", f"{name}_Location_Center_X", f"Parent_{name}"),
        *(f"FileName_{name}", f"Height_{name}", "FileName_Count_1", "Width_Count_1"),
    ]
    assert create(TableFormat, "cellprofiler").measurements(others + measured) == measured


CELL_MEASUREMENTS = ["Nucleus: Area", "ROI: 2.00 µm per pixel: Parent: Mean", "Num ID"]


def qupath(path, has_identifiers):
    """Simulated cells, as QuPath writes them since version 0.4 or before."""
    cells = pd.DataFrame({"Image": [f"slide {image}.svs" for image, _ in OBJECTS]})
    if has_identifiers:
        cells["Object ID"] = [f"c0ffee-{image}-{number}" for image, number in OBJECTS]
    about = {"Name": "PathCellObject", "Class": ["Tumor", "Stroma"] * 3, "Parent": "Image"}
    cells = cells.assign(**about, **{"Centroid X px": 7.5, "Centroid Y px": 2.5, "Z index": 1})
    cells[CELL_MEASUREMENTS] = VALUES
    cells.to_csv(path, sep="\t", index=False)
    return path


@pytest.mark.parametrize("has_identifiers", [False, True])
def test_qupath_cells_as_the_manifest_and_as_a_view_file(tmp_path, has_identifiers):
    cells = qupath(tmp_path / "cells.tsv", has_identifiers)
    table = table_of(cells, {"subject": "Image", "label": "Class"}, views={"n": "*"})
    assert_allclose(table.values, VALUES)
    assert len(set(table["sample"].values)) == 3

    rows = (f"P{n},a,scans/slide {n}.svs" for n in (3, 1))
    table = table_of(write(tmp_path / "m.csv", "subject,label,f", *rows), views={"n": "cells.tsv"})
    assert_allclose(table.values, [*VALUES[3:], *VALUES[:2]])
    assert table["subject"].values.tolist() == ["P3"] * 3 + ["P1"] * 2


@pytest.mark.parametrize("ending", [".nd2", ".vsi - 20x_01", ".czi - Scene #1"])
def test_qupath_images_whose_names_end_in_a_digit_are_joined(tmp_path, ending):
    cells = qupath(tmp_path / "cells.tsv", True)
    cells.write_text(cells.read_text("utf-8").replace(".svs", ending), "utf-8")
    rows = (f"P{n},a,slide {n}{ending}" for n in (3, 1))
    table = table_of(write(tmp_path / "m.csv", "subject,label,f", *rows), views={"n": "cells.tsv"})
    assert_allclose(table.values, [*VALUES[3:], *VALUES[:2]])


def test_real_qupath_annotations_equal_what_pandas_reads(data, tmp_path):
    export = data / "formats/qupath/cells_measurements_annotations.tsv"
    frame = pd.read_csv(export, sep="\t")
    expected = frame.filter(regex="Count$|^Num |^Area|^Perimeter")
    assert expected.shape[1] == 7
    table = table_of(export, {"subject": "Image", "label": None}, views={"q": "*"})
    assert_allclose(table.values, expected)

    images = sorted(set(frame["Image"]), reverse=True)
    manifest = write(tmp_path / "m.csv", "subject,label", *(f"{image},a" for image in images))
    table = table_of(manifest, views={"q": str(export)})
    order = frame.sort_values("Image", ascending=False, kind="stable").index
    assert_allclose(table.values, expected.loc[order])
