from itertools import product

import numpy as np
import pandas as pd
import pytest
import tifffile

import fusion
from tests.features.cohorts import noise

CLASSES = {"P01": "healthy", "P02": "healthy", "P03": "fibrosis", "P04": "fibrosis"}


@pytest.fixture
def tmp_path(tmp_path):
    """A folder without neighbours, since `init` looks for sheets in the folders beside its own."""
    (alone := tmp_path / "alone").mkdir()
    return alone


def tree(folder, names):
    for seed, name in enumerate(names):
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(path, np.eye(8, dtype=np.uint8) if "mask" in name else noise(seed))


def proposed(folder, names):
    tree(folder, names)
    proposal = fusion.init(folder)
    return proposal, pd.read_csv(proposal.manifest, dtype=str, keep_default_na=False)


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{c}/{s}/{ch}.tif", "{c}/{s}/{ch}_mask.tif"),
        ("{c}/{s}/{ch}.tif", "{c}/{s}/mask.tif"),
        ("{c}/{s}/field{f}/{ch}.tif", "{c}/{s}/field{f}/roi.zip"),
        ("{c}/{s}_f{f}_{ch}.tif", "{c}/{s}_f{f}_mask.tif"),
        ("{c}/{s}_{f}_{ch}.tif", "{c}/{s}_{f}.roi"),
        ("{ch}/{c}/{s}_{f}.tif", "masks/{c}/{s}_{f}.tif"),
        ("{c}/{ch}/{s}.tif", "{c}/{ch}/{s}_mask.tif"),
        ("images/{c}/{s} {f} {ch}.tif", "masks/{s} {f} {ch}.tif"),
        ("{c}/{ch}_{s}-{f}.ome.tif", "{c}/mask_{s}-{f}.tif"),
    ],
)
def test_usual_layouts(tmp_path, image, mask):
    fields = [
        {"c": CLASSES[s], "s": s, "f": f, "ch": ch}
        for s, f, ch in product(CLASSES, "12", ("shg", "tpef"))
    ]
    pairs = {(image.format(**each), mask.format(**each), each["s"], each["ch"]) for each in fields}
    proposal, table = proposed(tmp_path, sorted({name for pair in pairs for name in pair[:2]}))
    found = {
        (row[ch], row.get(f"{ch}_mask", row.get("mask")), row["subject"], ch)
        for _, row in table.iterrows()
        for ch in ("shg", "tpef")
    }
    assert found == pairs
    assert table["label"].tolist() == table["subject"].map(CLASSES).tolist()
    assert not proposal.unresolved


def test_flat_names(tmp_path):
    names = [
        f"{c}_mouse{m}_{f}_{ch}.tif"
        for (c, m), f, ch in product([("ko", 1), ("wt", 2)], "12", ("2850", "2930"))
    ]
    _, table = proposed(tmp_path, names)
    assert list(table)[3:] == ["2850", "2930"]
    assert (table["subject"] + table["label"]).tolist() == ["mouse1ko"] * 2 + ["mouse2wt"] * 2


@pytest.mark.parametrize(
    "pattern",
    [
        "{c}/img{a}{b}.tif",
        "{c}/{a}_{b}.tif",
        "{c}/field{a}{b}/shg.tif",
        "{c}/A{a}_{b}/shg.tif",
        "{c}/image_{a}{b}/shg.tif",
        "{c}/roi_{a}{b}/shg.tif",
        "{c}/{a}{b}/shg.tif",
        "{c}/slide{a}/{b}.tif",
        "{c}/x{a}_p{b}.tif",
    ],
)
def test_a_subject_that_is_not_evident_is_left_to_the_user(cli, tmp_path, pattern):
    names = [pattern.format(c=c, a=a, b=b) for c, a, b in product(("dry", "wet"), "12", "12")]
    proposal, table = proposed(tmp_path, names)
    assert table["subject"].tolist() == [""] * 8
    assert table["label"].tolist() == ["dry"] * 4 + ["wet"] * 4
    assert "Fill in the subject" in proposal.unresolved[0]
    assert "the subject is missing" in cli("run study.toml --out run", 2)


def test_a_split_is_no_class_and_spellings_are_one_subject(tmp_path):
    _, table = proposed(tmp_path, ["test/P01.tif", "test/P02.tif", "train/p_1.tif", "train/P3.tif"])
    assert table["label"].tolist() == [""] * 4
    assert table["subject"].tolist() == ["P01", "P02", "P3", "P01"]


def test_masks_that_do_not_pair_off_are_named(tmp_path):
    proposal, _ = proposed(tmp_path, ["P1.tif", "P1_mask.tif", "P2.tif", "P7_mask.tif"])
    assert "P7_mask.tif" in proposal.unresolved[0]
    assert "P2.tif" in proposal.unresolved[1]


def test_init_check_and_run_reach_a_report(cli, tmp_path):
    rows = product(range(8), ("shg", "tpef"))
    tree(tmp_path / "scans", [f"{('wt', 'ko')[n % 2]}/rat{n}/{ch}.tif" for n, ch in rows])
    assert "Subjects" in cli("init scans --out study")
    assert "--force" in cli("init scans --out study", 2)
    cli("init scans --out study --force")
    assert not list((tmp_path / "scans").glob("*.*"))
    assert "4 wt, 4 ko" in cli("check study/study.toml")
    cli("run study/study.toml --out run --jobs 1")
    assert fusion.load("run").summary["views"] == ["shg", "tpef"]


def test_nothing_to_propose(cli):
    assert "no images" in cli("init .", 2)
    assert "not a folder" in cli("init gone", 2)


@pytest.mark.parametrize(
    ("name", "subjects"), [("sts-pet-ct-mr", True), ("pshg-breast", False), ("tcell-nadh", False)]
)
def test_real_cohorts_agree_with_their_own_manifests(data, tmp_path, name, subjects):
    ours = pd.read_csv(fusion.init(data / name, tmp_path).manifest, keep_default_na=False)
    theirs = pd.read_csv(data / name / "manifest.csv")
    files = theirs.loc[:, theirs.iloc[0].str.contains("/")].map(lambda f: str(data / name / f))
    found = ours.drop(columns=["sample", "subject", "label"], errors="ignore")
    assert set(map(frozenset, found.values)) == set(map(frozenset, files.values))
    assert ours["subject"].tolist() == (
        theirs["subject"].tolist() if subjects else [""] * len(ours)
    )


def test_a_dicom_series_is_one_image(data, tmp_path):
    table = pd.read_csv(fusion.init(data / "ibsi/ct_phantom/dicom", tmp_path).manifest)
    assert table["image"].tolist() == [str(data / "ibsi/ct_phantom/dicom/image")]
    assert table["image_mask"].str.endswith(".dcm").all()


PATIENTS = [f"P{number:02}" for number in range(1, 9)]


@pytest.mark.parametrize("place", ["scans/sheet.xlsx", "sheet.xlsx", "clinical data/sheet.xlsx"])
def test_a_sheet_in_or_beside_the_folder_is_joined_and_its_label_guessed(tmp_path, place):
    tree(tmp_path / "scans", [f"{name}/{ch}.tif" for name in PATIENTS for ch in ("shg", "tpef")])
    sheet = {
        "Patient ID": [*PATIENTS[:0:-1], "P99"],
        "Sex": list("MF" * 4),
        "SHG": "done",
        "Relapse": ["yes"] * 4 + ["no"] * 4,
    }
    (tmp_path / place).parent.mkdir(exist_ok=True)
    pd.DataFrame(sheet).to_excel(tmp_path / place, index=False)
    pd.DataFrame({"item": list("abcdefgh"), "class": list("xy" * 4)}).to_csv(tmp_path / "shop.csv")
    proposal = fusion.init(tmp_path / "scans")
    assert "7 subjects matched" in proposal.inferred["Tables"]
    [doubt] = proposal.unresolved
    assert "only a guess" in doubt and "# A GUESS" in proposal.study.read_text()
    assert str(tmp_path) not in proposal.study.read_text()
    study = fusion.Study.read(proposal.study)
    assert [file.resolve() for file in study.cohort.tables] == [tmp_path / place]
    assert fusion.check(study, jobs=1).classes == {"no": 3, "yes": 4}


@pytest.mark.parametrize(
    ("duration", "event"),
    [
        ("os_days", "os_event"),
        ("OS.time", "OS"),
        ("Time (months)", "Status"),
        ("days to relapse", "relapse"),
    ],
)
def test_an_event_with_a_duration_is_proposed_as_a_time_to_an_event(tmp_path, duration, event):
    names = [f"P{number:02}" for number in range(24)]
    sheet = pd.DataFrame({"patient": names, duration: range(30, 102, 3), event: [1, 0, 1] * 8})
    sheet.insert(1, "HPV status", [0, 1] * 12)
    sheet.to_csv(tmp_path / "sheet.csv", index=False)
    proposal, _ = proposed(tmp_path, [f"{name}/shg.tif" for name in names])
    cohort = fusion.Study.read(proposal.study).cohort
    assert (cohort.duration, cohort.event, cohort.label) == (duration, event, None)
    assert fusion.feature_table(proposal.study, jobs=1)["label"].values[:2].tolist() == [
        "30",
        "33+",
    ]

    sheet[duration] = sheet[duration].where(sheet[event] == 1)  # The censored have no time.
    sheet.to_csv(tmp_path / "sheet.csv", index=False)
    assert fusion.Study.read(fusion.init(tmp_path, force=True).study).cohort.duration is None


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("LC-{n:03}/{ch}.tif", "LC-{n:03}"),
        ("LC-{n:03}/{ch}.tif", "LC_{n:03}"),
        ("LUNG1-{n:03}/{ch}.tif", "LUNG1-{n:03}"),
        ("Patient {n}/field{f}_{ch}.tif", "Patient {n}"),
        ("TCGA-A{n}-X{n}QZ/visit{f}/{ch}.tif", "TCGA-A{n}-X{n}QZ"),
        ("HN-CHUS-P{n:02}_{f}_{ch}.tif", "HN-CHUS-P{n:02}"),
        ("{n:03}/{f}/{ch}.tif", "{n}"),
    ],
)
def test_subjects_keep_the_names_that_their_sheet_has(tmp_path, path, name):
    fields = [{"n": n, "f": f, "ch": ch} for n, f, ch in product(range(1, 10), "12", ("ct", "pet"))]
    tree(tmp_path / "scans", sorted({path.format(**each) for each in fields}))
    relapsed = {name.format(n=n): "yes" if n % 3 else "no" for n in range(8, 0, -1)}
    sheet = pd.DataFrame({"PatientID": relapsed.keys(), "Relapse": relapsed.values()})
    sheet.to_csv(tmp_path / "sheet.csv", index=False)
    proposal = fusion.init(tmp_path / "scans")
    assert "8 subjects matched" in proposal.inferred["Tables"]
    found = pd.read_csv(proposal.manifest, dtype=str).set_index("ct")["subject"]
    for each in (each for each in fields if each["ch"] == "ct" and each["n"] < 9):
        assert found[path.format(**each)] == name.format(**each)


@pytest.mark.parametrize("path", ["slide{a}/{b}.tif", "{a}/slide{b}.tif"])
def test_numbered_fields_and_visits_are_not_a_sheets_numbered_patients(tmp_path, path):
    tree(tmp_path / "scans", [path.format(a=a, b=b) for a, b in product("12", "123456")])
    sheet = pd.DataFrame({"patient": range(1, 7), "relapse": [0, 1] * 3})
    sheet.to_csv(tmp_path / "clinical.csv", index=False)
    proposal = fusion.init(tmp_path / "scans")
    assert pd.read_csv(proposal.manifest)["subject"].isna().all()
    assert "clinical.csv" in proposal.inferred["Not joined"]


def test_earlier_predictions_are_no_clinical_sheet(tmp_path):
    calls = {"subject": PATIENTS, "prediction": range(8), "risk_group": ["low", "high"] * 4}
    pd.DataFrame(calls).to_csv(tmp_path / "new.csv", index=False)
    proposal, _ = proposed(tmp_path, [f"{name}/shg.tif" for name in PATIENTS])
    assert not fusion.Study.read(proposal.study).cohort.tables


def test_a_sheet_never_overrules_the_classes_in_the_names(tmp_path):
    sheet = pd.DataFrame({"patient": list(CLASSES), "outcome": list("abab"), "label": "healthy"})
    sheet.to_csv(tmp_path / "sheet.csv", index=False)
    proposal, _ = proposed(tmp_path, [f"{label}/{name}/shg.tif" for name, label in CLASSES.items()])
    assert fusion.Study.read(proposal.study).cohort.label == "label"
    [doubt] = proposal.unresolved
    assert "disagree on the column 'label'" in doubt


@pytest.mark.parametrize(
    ("sheet", "subjects"),
    [
        ({"file": [f"a{n}" for n in range(6)], "subject": list("AABBCC")}, list("AABBCC")),
        ({"Patient ID": [f"a{n}" for n in range(6)]}, [f"a{n}" for n in range(6)]),
        ({"file": [f"a{n}" for n in range(6)]}, [""] * 6),
    ],
)
def test_a_sheet_may_say_whose_each_sample_is(tmp_path, sheet, subjects):
    frame = pd.DataFrame(sheet | {"group": list("xxyyyy")})[::-1]
    frame.to_csv(tmp_path / "sheet.csv", index=False)
    proposal, table = proposed(tmp_path, [f"a{n}.tif" for n in range(6)])
    assert table["subject"].tolist() == subjects
    if all(subjects):
        found = fusion.feature_table(proposal.study, jobs=1)
        assert found["label"].values.tolist() == list("xxyyyy")
    else:
        assert "Fill in the subject" in proposal.unresolved[-1]


def test_a_sheet_that_cannot_be_joined_is_explained(tmp_path):
    pd.DataFrame({"patient": list("WXYZ"), "age": 50}).to_csv(tmp_path / "sheet.csv", index=False)
    proposal, _ = proposed(tmp_path, [f"{label}/{name}/shg.tif" for name, label in CLASSES.items()])
    assert "names no row of the manifest" in proposal.inferred["Not joined"]
    assert fusion.Study.read(proposal.study).cohort.tables is None


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("{s}/mask_reader1.tif", "{s}/mask_reader2.tif"),
        ("{s}/ct_mask.tif", "{s}/ct_mask_R2.tif"),
        ("masks/rater_A/{s}/ct.tif", "masks/rater_B/{s}/ct.tif"),
    ],
)
def test_a_second_reader_s_masks_are_proposed_as_repeats(tmp_path, first, second):
    names = [each.format(s=s) for s in CLASSES for each in ("{s}/ct.tif", first, second)]
    proposal, manifest = proposed(tmp_path, names[:-1])
    ((mask, [again]),) = fusion.Study.read(proposal.study).robustness.second_reader.items()
    assert manifest[mask].tolist() == names[1::3]
    assert manifest[again].tolist() == [*names[2:-1:3], ""]
    assert fusion.feature_table(proposal.study, jobs=1).sizes["row"] == 4


def test_visits_in_the_names_get_a_column_and_a_remark(tmp_path):
    names = [f"{s}/{visit}/ct.tif" for s in CLASSES for visit in ("baseline", "week_6")]
    proposal, manifest = proposed(tmp_path, names)
    assert manifest["visit"].tolist() == ["baseline", "week_6"] * 4
    assert any("visits: baseline, week_6" in each for each in proposal.unresolved)


def test_a_further_mask_does_not_cost_an_image_its_own(tmp_path):
    names = [f"{s}/{name}.tif" for s in CLASSES for name in ("ct", "ct_mask", "ct_mask_2")]
    proposal, manifest = proposed(tmp_path, names)
    assert manifest["image_mask"].tolist() == names[1::3]
    assert any("ct_mask_2.tif" in each for each in proposal.unresolved)
