"""Genotype sheets and plate maps that lie in the folder."""

import pandas as pd
import pytest

import fusion
from tests.discovery.trees import MICE, crossed, labels_of, propose, write

GENOTYPES = ["WT", "WT", "KO", "KO"] * 2


@pytest.mark.parametrize(
    ("file", "header", "cell"),
    [
        ("m{m}", "Mouse", "{m}"),
        ("m{m}", "ID", "{m}.0"),
        ("m{m}", "Ear tag", "#{m}"),
        ("M-{m}", "Animal no.", "mouse {m}"),
        ("{m}", "mouse_id", "M{m}"),
        ("K{m}", "Mouse", "{m}"),
        ("{sex}{m}", "Mouse", "{m}"),
        ("{sex}{n}", "Mouse", "{sex}{n}"),
        ("P14_{m}", "Mouse", "{m}"),
        ("mouse{n:02}", "mouse", "{n}"),
        ("{n}", "mouse", "m{n}"),
    ],
)
def test_a_sheet_may_spell_the_mice_otherwise(folder, file, header, cell):
    every = [{"m": m, "n": n, "day": 240312 + 7 * (n % 2)} for n, m in enumerate(MICE, start=1)]
    every = [each | {"sex": "MF"[each["n"] > 4]} for each in every]
    write(folder, [f"{e['day']}_{file.format(**e)}_FOV{f}.tif" for e in every for f in (1, 2)])
    names = [cell.format(**each) for each in every]
    sheet = {"No": range(8, 0, -1), header: names, "Sex": list("MF" * 4), "Genotype": GENOTYPES}
    pd.DataFrame(sheet | {"Date": "12/03/2024"})[::-1].to_excel(folder / "mice.xlsx", index=False)
    proposal, table = propose(folder)
    assert list(labels_of(proposal).values()) == [
        GENOTYPES[names.index(name)] for name in dict.fromkeys(table["subject"])
    ]
    for each, name in zip(every, names, strict=True):
        own = table["image"].str.contains(f"_{file.format(**each)}_")
        assert table["subject"][own].tolist() == [name] * 2
    assert fusion.Study.read(proposal.study).cohort.site == "image_date"


def test_a_sheet_of_slides_says_whose_each_is(folder):
    write(folder, [f"S{n}x_FOV{f}.tif" for n in range(8) for f in (1, 2)])
    slides = {"slide": [f"S{n}x" for n in range(8)], "mouse": list("AABBCCDD"), "group": GENOTYPES}
    pd.DataFrame(slides).to_csv(folder / "slides.csv", index=False)
    assert labels_of(propose(folder)[0]) == {"A": "WT", "B": "KO", "C": "WT", "D": "KO"}


@pytest.mark.parametrize(
    ("columns", "label", "listed"),
    [
        ({"Cre": GENOTYPES}, "Cre", "only column"),
        ({"Cre": GENOTYPES, "Tx": list("ab" * 4)}, "label", "'Cre', 'Tx'"),
    ],
)
def test_the_only_plausible_label_is_proposed_and_several_are_listed(
    folder, columns, label, listed
):
    write(folder, [f"m{m}.tif" for m in MICE])
    sheet = {"mouse": MICE, "sex": list("MF" * 4), "cage": [1, 2] * 4, **columns}
    pd.DataFrame(sheet).to_csv(folder / "mice.csv", index=False)
    proposal, _ = propose(folder)
    assert fusion.Study.read(proposal.study).cohort.label == label
    assert listed in proposal.unresolved[0]


def treatment(row, column, plate=1):
    return ("DMSO", "taxol")[("BC".index(row) + column + plate) % 2]


def as_list(plates):
    rows = crossed(plate=plates, row="BC", column=(2, 3, 4))
    return pd.DataFrame(rows).assign(Treatment=[treatment(**each) for each in rows])


def save_grid(file, plate=1, title=""):
    lines = [[title, *[""] * 12], [], ["", *range(1, 13)]]
    for row in "ABCD":
        lines += [[row, *(treatment(row, c, plate) if row in "BC" else "" for c in range(1, 13))]]
    file.write_text("".join(",".join(map(str, line)) + "\n" for line in lines))


@pytest.mark.parametrize("kind", ["B2", "B02", "rows", "grid", "plates", "grids", "one for all"])
def test_a_plate_map_labels_each_well_and_a_well_is_one_subject(folder, kind):
    plates = (1, 2) if kind in ("plates", "grids", "one for all") else (1,)
    every = crossed(p=plates, r="BC", c=(2, 3, 4), f=(1, 2), k=(1, 2))
    write(folder, ["Plate {p}/{r}{c}_s{f}_w{k}.tif".format(**each) for each in every])
    sheet = as_list(plates)
    if kind in ("grid", "one for all"):
        save_grid(folder / "layout.csv", title="Treatment")
    elif kind == "grids":
        for plate in plates:
            save_grid(folder / f"plate{plate}_map.csv", plate)
    else:
        if kind != "rows":
            columns = sheet.pop("column").astype(str).str.zfill(2 if kind == "B02" else 1)
            sheet.insert(0, "Well", sheet.pop("row") + columns)
        sheet.drop(columns=[] if kind == "plates" else "plate").to_csv(
            folder / "map.csv", index=False
        )
    proposal, table = propose(folder)
    assert table["subject"].value_counts().tolist() == [2] * 6 * len(plates)
    labels = labels_of(proposal)
    for subject, file in zip(table["subject"], table["w1"], strict=True):
        plate = 1 if kind == "one for all" else int(file[6])
        assert labels[subject] == treatment(file[8], int(file[9]), plate)
    cohort = fusion.Study.read(proposal.study).cohort
    assert cohort.site == ("plate" if len(plates) > 1 else None)
    assert bool(cohort.tables) == (kind in ("B2", "B02"))


def test_the_donors_of_a_plate_map_are_the_subjects(folder):
    write(folder, [f"{r}{c:02}_s{f}.tif" for r in "BC" for c in (2, 3, 4) for f in (1, 2)])
    sheet = as_list([1]).drop(columns="plate")
    sheet.assign(Donor="D" + sheet["column"].astype(str)).to_csv(folder / "map.csv", index=False)
    _, table = propose(folder)
    assert table["subject"].tolist() == ("D" + table["image"].str[2]).tolist()


def test_letters_and_numbers_without_a_plate_are_not_wells(folder):
    write(
        folder,
        [f"{specimen}{section}_f{f}.tif" for specimen in "AB" for section in "12" for f in "12"],
    )
    assert not any(propose(folder)[1]["subject"])


@pytest.mark.parametrize("header", ["ID", "Name", "Image", "Lesion ID"])
@pytest.mark.parametrize("mouse", ["m{m}", "K{m}x"])
def test_a_sheet_of_fields_does_not_make_them_subjects(folder, header, mouse):
    stems = [f"{mouse.format(m=m)}_FOV{f}" for m in MICE for f in (1, 2)]
    write(folder, [f"{stem}.tif" for stem in stems])
    sheet = {header: stems, "group": sorted(GENOTYPES * 2)}
    pd.DataFrame(sheet).to_csv(folder / "fields.csv", index=False)
    subjects = propose(folder)[1]["subject"].tolist()
    assert subjects[::2] == subjects[1::2]


@pytest.mark.parametrize(
    "place", ["2024-03-1{t}", "{t}4h", "TimePoint_{t}", "BR01__2021-05-0{t}T16_02-Measurement{t}"]
)
def test_a_well_that_was_imaged_twice_is_one_subject(folder, place):
    every = crossed(t=(1, 2), r="BC", c=(2, 3), f=(1, 2))
    write(folder, [(place + "/{r}{c:02}_s{f}.tif").format(**each) for each in every])
    assert propose(folder)[1]["subject"].value_counts().tolist() == [4] * 4


def test_numbered_slices_are_not_the_patients_of_another_study(folder):
    write(folder, [f"bone_{number:04}.tif" for number in range(20)])
    sheet = {"Patient": [f"STS_{n:03}" for n in range(1, 13)], "relapse": [0, 1] * 6}
    pd.DataFrame(sheet).to_csv(folder.parent / "clinical.csv", index=False)
    assert not any(propose(folder)[1]["subject"])


@pytest.mark.parametrize(("sites", "site"), [(("larynx", "tongue"), None), (("A", "B"), "Site")])
def test_a_tumour_s_site_is_no_batch(folder, sites, site):
    write(folder, [f"P{m}.tif" for m in MICE])
    sheet = {"Patient": MICE, "Site": sites * 4, "group": GENOTYPES}
    pd.DataFrame(sheet).to_csv(folder / "clinical.csv", index=False)
    assert fusion.Study.read(propose(folder)[0].study).cohort.site == site
