"""Names and sheets by which subjects could be split or merged unnoticed."""

import pandas as pd
import pytest

import fusion
from tests.discovery.trees import MICE, cells, crossed, groups, propose, write

GROUPED = [
    e | {"a": "AB"[e["c"] - 1], "g": ("WT", "KO")[e["c"] - 1], "s": ("male", "female")[e["c"] - 1]}
    for e in crossed(c=(1, 2), m=(1, 2, 3), f=(1, 2))
]


def sheet(folder, **columns):
    pd.DataFrame(columns).to_csv(folder / "sheet.csv", index=False)


def subjects_of(table, names):
    return groups(table["subject"][[row for row, _ in cells(table, names)]])


@pytest.mark.parametrize(
    "form",
    [
        "C{c}_m{m}_f{f}.tif",
        "{g}_C{c}M{m}_f{f}.tif",
        "cage{c}/mouse{m}/img{f}.tif",
        "Cage {a}/Rat {m}_f{f}.tif",
        "m{m}_f{f}_litter_{c}.tif",
        "{g}/m{m}/f{f}.tif",
        "mouse{m}_{g}_f{f}.tif",
        "animal{m}_{s}_f{f}.tif",
    ],
)
def test_animals_that_are_numbered_afresh_in_each_group_are_told_apart(folder, form):
    write(folder, names := [form.format(**each) for each in GROUPED])
    proposal, table = propose(folder)
    assert table["image"].size == len(names) and "Subjects" in proposal.guesses
    assert subjects_of(table, names) == groups((e["c"], e["m"]) for e in GROUPED)
    assert set(table["label"]) == ({"WT", "KO"} if "{g}" in form else {""})


@pytest.mark.parametrize(
    ("form", "doubt"),
    [
        ("C{c}-m{m}_f{f}.tif", ""),  # These are the channels that Fiji splits off.
        ("cage{c}/m41{m}_f{f}.tif", ""),
        ("{g}/donor{m}_f{f}.tif", "several classes"),
        ("Centre{a}/Patient{m}_f{f}.tif", "several batches"),
        ("2024031{c}/mouse{m}_f{f}.tif", "several dates"),
    ],
)
def test_subjects_that_may_be_the_same_are_kept_together(folder, form, doubt):
    write(folder, names := [form.format(**each) for each in GROUPED])
    proposal, table = propose(folder)
    assert subjects_of(table, names) == groups(each["m"] for each in GROUPED)
    assert doubt in proposal.unresolved[-1]


def test_a_sheet_of_numbers_within_cages_does_not_merge_the_mice(folder):
    write(folder, ["cage{c}_m{m}_f{f}.tif".format(**each) for each in GROUPED])
    sheet(folder, Cage=[1, 1, 1, 2, 2, 2], Mouse=[1, 2, 3] * 2, Genotype=["WT", "KO"] * 3)
    assert propose(folder)[1]["subject"].nunique() == 6


def test_postnatal_days_are_not_patients(folder):
    every = crossed(g=("WT", "KO"), p=(7, 14), n=(1, 2))
    write(folder, ["{g}_P{p}_n{n}.tif".format(**each) for each in every])
    assert not any(propose(folder)[1]["subject"])


@pytest.mark.parametrize("tops", [("10x", "40x"), ("March", "April"), ("cage A", "cage B")])
def test_a_magnification_a_month_or_a_cage_is_no_class(folder, tops):
    write(folder, [f"{tops[m // 4]}/m{m + 1}_f{f}.tif" for m in range(8) for f in (1, 2)])
    _, table = propose(folder)
    assert not any(table["label"]) and table["subject"].nunique() == 8


@pytest.mark.parametrize("form", ["L{n:03}/ct.nii.gz", "case{n:02}_tile1.png", "case{n:02}.png"])
@pytest.mark.parametrize("patients", [list("AABBCCDD"), [1, 1, 2, 2, 3, 3, 4, 4]])
def test_a_sheet_puts_together_the_lesions_of_one_patient(folder, form, patients):
    write(folder, names := [form.format(n=n) for n in range(1, 9)])
    lesions = [name[: 4 if name[0] == "L" else 6] for name in names]
    sheet(folder, ID=lesions, **{"Patient sex": list("MMFF") * 2}, Patient=patients)
    assert subjects_of(propose(folder)[1], names) == groups(patients)


def test_the_row_numbers_of_a_long_sheet_are_not_taken_for_the_mice(folder):
    write(folder, names := [f"m{m}.tif" for m in range(1, 5)])
    sheet(folder, ID=range(1, 7), Mouse=[1, 1, 2, 2, 3, 4])
    assert len(subjects_of(propose(folder)[1], names)) == 4


def test_an_ear_tag_is_found_and_its_label_leaves_no_empty_column(folder):
    write(folder, [f"Ms{m}_area{f}.tif" for m in MICE for f in (1, 2)])
    others = {"Ear tag": [f"#{m}" for m in MICE], "Age group": ["young", "old"] * 4}
    sheet(folder, **others, Diet=["fat"] * 4 + ["chow"] * 4)
    proposal, table = propose(folder)
    assert table["subject"].unique().tolist() == others["Ear tag"] and "label" not in table
    assert fusion.Study.read(proposal.study).cohort.label == "Diet"


@pytest.mark.parametrize(
    ("words", "columns"),
    [(("fibrin", "myelin"), ["fibrin", "myelin"]), (("proximal", "distal"), ["image"])],
)
def test_plain_words_within_a_name_are_channels_unless_they_are_places(folder, words, columns):
    write(folder, ["m{m}_{k}_f{f}.tif".format(**e) for e in crossed(m=MICE[:2], k=words, f="12")])
    assert list(propose(folder)[1])[3:] == columns


def test_extracted_features_are_not_taken_for_a_sheet_on_a_second_run(folder):
    write(folder, [f"m{m}.tif" for m in MICE[:4]])
    sheet(folder, Mouse=MICE[:4], Genotype=["WT", "KO"] * 2)
    proposal, table = propose(folder)
    first = proposal.study.read_text()
    features = {f"image_glcm_{at}": at for at in range(20)}
    written = table[["subject", "sample"]].assign(label=["WT", "KO"] * 2, **features)
    written.to_csv(folder / "texture.csv", index=False)
    assert propose(folder)[0].study.read_text() == first
