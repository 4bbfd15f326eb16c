"""Table 1 and the acquisition settings, against hand values, pandas, lifelines and real data."""

import re

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk

import fusion
from fusion_plugins.analyses.cohort.cells import format_quartiles
from tests.features.cohorts import image_cohort, noise, study_of, write
from tests.readers.scans import STORED, ct_slice, save

QUICK = {"folds": 2, "repeats": 1, "permutations": 0, "models": ["ridge"], "nested": False}
LABELS = np.repeat(["a", "b"], 6)
SHEET = pd.DataFrame(
    {
        "age": [40, 50, 60, 70, 80, np.nan, 31, 47, 35, 33, 90, 61],
        "sex": [*"FFFMMM", "f ", "M", "M", "M", "unknown", None],
    }
)
X = np.random.default_rng(0).normal(size=(12, 2))


def compare(views, labels=None, **options):
    options = {"subject_per_row": "subjects" not in options, "jobs": 1, **QUICK, **options}
    return fusion.compare(views, labels, **options)


def rows_of(result, name="table_1"):
    table = result.explanations[name].table
    return {tuple(row[:2]): row[2:] for row in table.to_numpy().tolist()}, list(table)[2:]


def numbers_in(cell):
    return [float(each) for each in re.findall(r"-?[\d.]+", cell)]


def run(manifest, cohort=None, **sections):
    sections = {"features": {"default": ["base_texture"]}, "compare": QUICK, **sections}
    return fusion.run(study_of(manifest, cohort, **sections), jobs=1)


@pytest.mark.parametrize("role", ["view", "covariates"])
def test_a_table_that_was_worked_out_by_hand(role):
    given = {"covariates": dict(SHEET.items())} if role == "covariates" else {}
    rows, headings = rows_of(compare({"x": X} | ({} if given else {"v": SHEET}), LABELS, **given))
    assert headings == ["Overall (n = 12)", "a (n = 6)", "b (n = 6)"]
    assert rows == {
        ("age", "median [IQR]"): ["50.0 [37.5, 65.5]", "60.0 [50.0, 70.0]", "41.0 [33.5, 57.5]"],
        ("age", "missing"): ["1", "1", "0"],
        ("sex", "F"): ["4 (40.0%)", "3 (50.0%)", "1 (25.0%)"],
        ("sex", "M"): ["6 (60.0%)", "3 (50.0%)", "3 (75.0%)"],
        ("sex", "missing"): ["2", "0", "2"],
    }


@pytest.mark.parametrize("options", [{}, {"level": "patch"}, {"augmented": True}])
def test_a_subject_counts_once_however_many_rows_it_has(options):
    expected = rows_of(compare({"x": X, "v": SHEET}, LABELS, sites=np.arange(12) % 2))
    at = np.arange(12).repeat(np.arange(12) % 5 * 3 + 1)
    views = {"x": X[at] + np.random.default_rng(1).normal(size=(len(at), 2)), "v": SHEET.iloc[at]}
    if "augmented" in options:
        options = {"augmented": pd.Series(at).duplicated().to_numpy()}
    views["v"] = views["v"].reset_index(drop=True)
    found = compare(views, LABELS[at], subjects=at, samples=at, sites=at % 2, **options)
    assert rows_of(found) == expected


def test_a_subject_with_both_labels_counts_in_each_class():
    sheet = pd.DataFrame({"age": np.arange(12) * 7 % 11 + 0.5, "side": [*"LRLLRRLLRLRR"]})
    subjects, labels = np.arange(12) // 2, ["a", "b"] * 6
    rows, headings = rows_of(compare({"v": sheet}, labels, subjects=subjects))
    assert headings == ["Overall (n = 6)", "a (n = 6)", "b (n = 6)"]
    ages = sheet["age"].groupby(subjects).mean(), sheet["age"][::2], sheet["age"][1::2]
    medians = [numbers_in(cell)[0] for cell in rows["age", "median [IQR]"]]
    assert medians == pytest.approx([each.median() for each in ages])
    assert rows["side", "more than one"] == ["2 (33.3%)", "0 (0.0%)", "0 (0.0%)"]
    assert rows["Samples", "n"] == ["12", "6", "6"]


@pytest.mark.parametrize("seed", range(3))
def test_the_training_and_test_sets_equal_pandas(seed):
    rng = np.random.default_rng(seed)
    test, target = np.arange(60) >= 40, rng.normal(size=60) * 10.0 ** rng.integers(-3, 5)
    organ = np.where(test, rng.choice([*"abz"], 60), rng.choice([*"abc"], 60))
    views = {"v": pd.DataFrame({"x": rng.normal(size=60), "organ": organ})}
    rows, headings = rows_of(compare(views, target, test=test))
    assert headings == ["Training set (n = 40)", "Test set (n = 20)"]
    expected = pd.Series(target).groupby(test).quantile([0.5, 0.25, 0.75]).to_numpy()
    found = [n for cell in rows["Target", "median [IQR]"] for n in numbers_in(cell)]
    assert found == pytest.approx(expected, abs=0.005 * abs(expected).max())
    for level, counts in pd.crosstab(organ, test).iterrows():
        assert [numbers_in(cell)[0] for cell in rows["organ", level]] == counts.tolist()


def test_the_views_that_are_listed():
    wide = pd.DataFrame(np.random.default_rng(2).normal(size=(12, 50))).add_prefix("f")
    views = {"ct": wide.join(SHEET["sex"]), "blood": pd.DataFrame(X, columns=["hb", "crp"])}

    def listed(**options):
        return list(
            dict.fromkeys(name for name, _ in rows_of(compare(views, LABELS, **options))[0])
        )

    assert listed() == ["sex"]
    assert listed(reference="blood") == ["sex", "hb", "crp"]
    assert listed(analyses=[{"use": "table_1", "views": ["blood"]}]) == ["hb", "crp"]
    assert not compare({"x": X}, LABELS).explanations
    notes = compare(views, LABELS, analyses=[{"use": "table_1", "views": ["bl"]}]).summary["notes"]
    assert "cannot list 'bl'" in notes[-1]


@pytest.mark.parametrize(
    ("quartiles", "text"),
    [
        ([59, 47, 65], "59 [47, 65]"),
        ([2015.25, 2015.1, 2015.5], "2015.2 [2015.1, 2015.5]"),
        ([0.00123, -1e-7, 0.004], "0.00123 [0.00000, 0.00400]"),
        ([2e-9, 1e-9, 3e-9], "2e-09 [1e-09, 3e-09]"),
        ([np.nan] * 3, ""),
    ],
)
def test_quartiles_show_the_digits_that_matter(quartiles, text):
    assert format_quartiles([np.array(quartiles, float)]) == [text]


def test_users_text_stays_text_in_the_page_and_the_file(tmp_path):
    sheet = pd.DataFrame({"<i>kind</i>": ["=1+1", "<script>x</script>", "**b**"] * 4})
    compare({"x": X, "v": sheet}, np.repeat(["=a", "<b>"], 6)).save(run := tmp_path / "run")
    written = (run / "explanations/table_1.csv").read_text()
    assert ",'=1+1," in written and ",'=a (n = 6)" in written
    for name in ("report.html", "explanations/table_1.csv"):
        (run / name).unlink()
    fusion.redraw(run)
    assert (run / "explanations/table_1.csv").read_text() == written
    (page,) = re.findall(r'(?s)id="table-1".*?</section>', (run / "report.html").read_text())
    assert "&lt;script&gt;x" in page and "**b**" in page and "&lt;i&gt;kind" in page
    assert not re.search("<(script|i|b)>", page)


@pytest.mark.filterwarnings("ignore:Approximating using")
def test_hancock_equals_pandas_and_lifelines(data):
    lifelines = pytest.importorskip("lifelines")
    folder = data / "hancock"
    times = {"duration": "days_to_last_information", "event": "survival_status", "label": None}
    views = {name: str(folder / f"{name}.csv") for name in ("clinical", "pathological")}
    cohort = {"subject": "patient_id", "categories": "histologic_type", **times}
    rows, headings = rows_of(run(folder / "targets.csv", cohort, views=views, features={}))
    assert headings == ["Overall (n = 763)", "Event (n = 213)", "Censored (n = 550)"]
    sheet = pd.read_csv(folder / "targets.csv").merge(pd.read_csv(views["pathological"]))
    alive = sheet["survival_status"] == "living"
    curve = lifelines.KaplanMeierFitter().fit(sheet["days_to_last_information"], alive)
    followed = [curve.percentile(share) for share in (0.5, 0.75, 0.25)]
    assert numbers_in(rows["Follow-up (days)", "median [IQR]"][0]) == followed
    name = "infiltration_depth_in_mm"
    for at, part in enumerate((sheet, sheet[~alive], sheet[alive])):
        expected = part[name].quantile([0.5, 0.25, 0.75]).tolist()
        assert numbers_in(rows[name, "median [IQR]"][at]) == pytest.approx(expected, abs=0.051)
        assert rows[name, "missing"][at] == str(part[name].isna().sum())
        for level, count in part["histologic_type"].value_counts().items():
            assert rows["histologic_type", str(level)][at] == f"{count} ({count / len(part):.1%})"


def test_the_sarcoma_workbook_and_scans_equal_their_files(data):
    manifest, book = (
        data / "sts-pet-ct-mr/manifest.csv",
        data / "sts-clinical/INFOclinical_STS.xlsx",
    )
    cohort = {"tables": [book], "images": ["pet"]}
    sections = {"views": {"v": ["Age", "Sex", "Grade"]}, "features": {"default": ["shape"]}}
    result = run(manifest, cohort, **sections)
    sheet = pd.read_csv(manifest).merge(pd.read_csv(data / "sts-clinical/clinical.csv"))
    rows, _ = rows_of(result)
    assert numbers_in(rows["Age", "median [IQR]"][0]) == [*sheet["age"].quantile([0.5, 0.25, 0.75])]
    for level, counts in pd.crosstab(sheet["sex"], sheet["label"] == "lung_mets").iterrows():
        assert [numbers_in(cell)[0] for cell in rows["Sex", level][1:]] == counts.tolist()
    images = [sitk.ReadImage(manifest.parent / file) for file in sheet["pet"]]
    sizes = np.unique([round(each.GetSpacing()[0], 3) for each in images], return_counts=True)
    depths = [each.GetDepth() for each in images]
    rows, _ = rows_of(result, "acquisition_settings")
    assert numbers_in(*rows["pet", "Pixel size (mm)"]) == np.ravel(sizes, "F").tolist()
    assert numbers_in(*rows["pet", "Number of slices"]) == [*np.quantile(depths, [0.5, 0, 1])]


def test_dicom_settings_are_counted_by_site(tmp_path):
    lines = ["subject,label,site,ct"]
    for number in range(8):
        tags = {"Manufacturer": "<GE>" if number < 5 else "Siemens", "SliceThickness": 1 + number}
        tags |= {"KVP": 120 if number else 100, "ConvolutionKernel": "B30f" if number > 5 else ""}
        for z in range(4):
            tagged = ct_slice(z, pixels=STORED[z] // (number + 1), InstanceNumber=z, **tags)
            save(tmp_path / f"P{number}" / f"IM{z}", tagged)
        lines.append(f"P{number},{'ab'[number % 2]},{'AB'[number // 4]},P{number}")
    result = run(write(tmp_path / "m.csv", *lines), {"site": "site"})
    rows, headings = rows_of(result, "acquisition_settings")
    assert headings == ["Overall", "Site: A", "Site: B"]
    expected = {
        "Files": ["8", "4", "4"],
        "Scanner maker": ["<GE> (n = 5); Siemens (n = 3)", "<GE>", "Siemens (n = 3); <GE> (n = 1)"],
        "Tube voltage (kV)": ["100 (n = 1); 120 (n = 7)", "100 (n = 1); 120 (n = 3)", "120"],
        "Pixel width (mm)": ["0.5"] * 3,
        "Pixel height (mm)": ["0.8"] * 3,
        "Slice spacing (mm)": ["2"] * 3,
        "Width (pixels)": ["14"] * 3,
    }
    assert {name: rows["ct", name] for name in expected} == expected
    assert rows["ct", "Slice thickness (mm)"][0] == "median 4.5 (range 1 to 8)"
    assert rows["ct", "Reconstruction kernel"][0] == "B30f (n = 2); not stated (n = 6)"


def test_columns_that_were_acquired_alike_share_their_rows(tmp_path):
    columns = {"red": noise, "green": lambda n: noise(n + 9)}
    manifest = image_cohort(tmp_path, 8, **columns, far=lambda n: noise(n + 20) if n else None)
    rows, _ = rows_of(run(manifest), "acquisition_settings")
    assert (rows["red, green", "Files"], rows["far", "Files"]) == (["8"], ["7"])
    assert not [setting for _, setting in rows if "Pixel" in setting]
