"""Dates, subjects and patterns, whatever the separators and the order of a name's parts."""

import random
import shlex

import numpy as np
import pandas as pd
import pytest
import tifffile

import fusion
from fusion.cohort.discovery import walk
from fusion.cohort.images.reading.readers import Readers
from tests.discovery.trees import MICE, SQUARE, cells, crossed, groups, propose, save, write

DAYS = pd.to_datetime(["2024-03-12", "2024-04-02"])


def shuffled(seed, subject):
    """Return names in a random style, each with its mouse, field, channel, genotype and day."""
    rng = random.Random(seed)
    gap = rng.choice(["", "", "_", "-", " "])
    forms = [
        rng.choice(subject).replace("~", gap),
        rng.choice(["FOV~{f}", "field~{f:02}", "pos~{f}", "f~{f}", "Series~{f:03}"]).replace(
            "~", gap
        ),
        rng.choice(["{k[0]}", "ch~{k[1]}", "Channel~{k[1]}"]).replace("~", gap),
        "{g}",
        "{d:"
        + rng.choice(["%y%m%d", "%Y%m%d", "%Y-%m-%d", "%d.%m.%Y", "%Y_%m_%d", "%d%b%Y"])
        + "}",
        *rng.sample(["25x", "tibia"], rng.randrange(3)),
    ]
    rng.shuffle(forms)
    usual = rng.choice(["_", "-", " ", "__", " - "])
    form = "".join(each + rng.choice([usual] * 3 + ["/"]) for each in forms[:-1]) + forms[-1]
    every = crossed(n=range(8), f=(1, 2), k=(("SHG", 1), ("TPEF", 2)))
    every = [
        e | {"m": MICE[e["n"]], "g": ("WT", "KO")[e["n"] // 4], "d": DAYS[e["n"] % 2]}
        for e in every
    ]
    return [form.format(**each) + ".tif" for each in every], pd.DataFrame(every)


@pytest.mark.parametrize("seed", range(40))
def test_separators_and_order_do_not_matter(folder, seed):
    names, truth = shuffled(seed, ["m~{m}", "mouse~{m}", "Animal~{n}", "M{m}"])
    write(folder, names)
    proposal, table = propose(folder)
    rows, columns = map(list, zip(*cells(table, names), strict=True))
    assert groups(rows) == groups(zip(truth["m"], truth["f"], strict=True)), names[0]
    assert groups(columns) == groups(truth["k"]), names[0]
    assert groups(table["subject"][rows]) == groups(truth["m"]), names[0]
    assert table["label"][rows].tolist() == truth["g"].tolist(), names[0]
    assert table["date"][rows].tolist() == truth["d"].astype(str).tolist(), names[0]
    assert fusion.Study.read(proposal.study).cohort.site == "date"


@pytest.mark.parametrize("seed", range(30))
def test_no_guess_splits_a_mouse_whose_name_says_nothing(folder, seed):
    names, truth = shuffled(seed, ["K{m}", "A{n}", "x{n}y", "zq~{m}", "n{m}"])
    write(folder, names)
    _, table = propose(folder)
    rows = [row for row, _ in cells(table, names)]
    assert (table["subject"][rows].groupby(truth["m"].values).nunique() == 1).all(), names[0]


def test_a_subject_is_found_behind_a_date(folder):
    stems = [f"{('WT', 'KO')[n // 4]}/{DAYS[n % 2]:%y%m%d}_m{m}" for n, m in enumerate(MICE)]
    write(folder, [f"{stem}_FOV{field}.tif" for stem in stems for field in (1, 2)])
    assert propose(folder)[1]["subject"].value_counts().to_dict() == {f"m{m}": 2 for m in MICE}


@pytest.mark.parametrize(
    "day", ["%Y-%m-%d SHG imaging", "%d %B %Y", "%B %Y", "session %y%m%d", "%b%d %A"]
)
def test_dated_folders_are_batches_and_not_classes(folder, day):
    stems = [f"{DAYS[n % 2]:{day}}/m{m}" for n, m in enumerate(MICE)]
    write(folder, [f"{stem}_25x_FOV{field}.tif" for stem in stems for field in (1, 2)])
    _, table = propose(folder)
    assert set(table["label"]) == {""}
    assert groups(table["date"]) == groups(MICE.index(int(s[1:])) % 2 for s in table["subject"])


def test_a_day_for_each_mouse_is_not_named_as_the_site(folder):
    write(folder, [f"2403{n + 10}_m{m}_f{f}.tif" for n, m in enumerate(MICE) for f in (1, 2)])
    assert fusion.Study.read(propose(folder)[0].study).cohort.site is None


@pytest.mark.parametrize(
    "form",
    [
        "240312_{m}_{f}.tif",
        "WT {m}-{f}.tif",
        "{m}/{f}.tif",
        "K{m}x/a/img{f}.tif",
        "FOV{f}_{m}.tif",
        "{a}{f}.tif",
    ],
)
def test_an_offered_pattern_gives_the_subjects_that_are_in_doubt(folder, form):
    every = [e | {"a": "ABCDEFGH"[MICE.index(e["m"])] + "_"} for e in crossed(m=MICE, f=(1, 2, 3))]
    write(folder, names := [form.format(**each) for each in every])
    proposal, table = propose(folder)
    assert not any(table["subject"])
    [offer] = [line for line in proposal.unresolved[-1].splitlines() if " gives 8:" in line]
    _, table = propose(folder, pattern=shlex.split(offer)[1])
    rows = [row for row, _ in cells(table, names)]
    assert groups(table["subject"][rows]) == groups(each["m"] for each in every)


@pytest.mark.parametrize(
    ("form", "pattern"),
    [
        ("2024_03_12_{s}_{g}_FOV{f}_{k}.tif", "{date}_{subject}_{label}_FOV{field}_{channel}.tif"),
        ("{g}/{k}/{s}-{f}.ome.tif", "{label}/{channel}/{mouse}-*"),
        ("{k}{f} {g}{s}.tif", "{channel}{field} {label}{subject}"),
        ("{g}/{s}/{s}_{f}{k}.tif", r"{label}\{subject}\{subject}_{field}{channel}.TIF"),
    ],
)
def test_a_pattern_says_what_the_names_do_not(folder, form, pattern):
    every = [e | {"g": "ab"[e["s"] % 2]} for e in crossed(s=(7, 12), f=(1, 2), k=("x", "yy"))]
    write(folder, names := [form.format(**each) for each in every])
    proposal, table = propose(folder, pattern=pattern)
    assert len(table) == 4 and not proposal.guesses
    for (row, column), each in zip(cells(table, names), every, strict=True):
        assert (*table.loc[row, ["subject", "label"]], column) == (
            str(each["s"]),
            each["g"],
            each["k"],
        )


def test_a_pattern_leaves_channels_and_masks_to_be_inferred_and_names_what_does_not_fit(folder):
    stems = [f"240312_{m}_FOV{f}" for m in (7, 8) for f in (1, 2)]
    images = [f"{stem}_{k}.tif" for stem in stems for k in ("shg", "tpef")]
    write(folder, [*images, "beads.tif"], [f"{stem}_mask.tif" for stem in stems])
    proposal, table = propose(folder, pattern="{date}_{subject}_FOV{field}.tif")
    assert table["subject"].tolist() == list("7788")
    assert table["mask"].tolist() == table["shg"].str.replace("shg", "mask").tolist()
    assert "beads.tif" in proposal.unresolved[0]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("{subject_FOV.tif", "pairs of braces"),
        ("*.tif", "pairs of braces"),
        ("{subjct}.tif", "cannot have {subjct}"),
        ("{subject}_FOV{field}.tif", "such as a_1.tif"),
        ("{subject}" + "*_" * 12, "over 12 blanks"),
    ],
)
def test_a_wrong_pattern_is_refused_and_nothing_is_written(folder, pattern, message):
    write(folder, ["a_1.tif"])
    with pytest.raises(fusion.InputError, match=message):
        fusion.init(folder, pattern=pattern)
    assert [file.name for file in folder.iterdir()] == ["a_1.tif"]


def test_the_planes_of_several_mice_are_not_one_stack(folder):
    write(folder, [f"m{m}_z{z}.tif" for m in MICE[:2] for z in (1, 2)])
    proposal, table = propose(folder)
    assert table["subject"].tolist() == ["m412", "m412", "m413", "m413"]
    assert "planes of 2 stacks" in proposal.unresolved[0]


def test_fields_that_are_called_roi_are_images(folder):
    write(folder, names := [f"m{m}_ROI_{f}.tif" for m in MICE[:2] for f in (1, 2)])
    assert propose(folder)[1]["image"].tolist() == names


def test_of_several_structures_the_tumour_is_taken_and_another_can_be_asked_for(folder):
    own = {1: "GTV", 2: "GTV-1", 3: "gtv_primary"}
    masks = [f"P{s}/{name}.nii.gz" for s in own for name in (own[s], "CTV", "Lung_L")]
    write(folder, [f"P{s}/ct.nii.gz" for s in (*own, 4)], [*masks, "P4/CTV.nii.gz"])
    proposal, table = propose(folder)
    assert table["image_mask"].tolist() == [*masks[::3], ""] and "Structure" in proposal.guesses
    assert propose(folder, mask="lung l")[1]["image_mask"].tolist() == [*masks[2::3], ""]
    with pytest.raises(fusion.InputError, match="one of these: CTV"):
        propose(folder, mask="liver")


def test_a_header_names_a_numbered_channel(folder):
    for each in crossed(m=MICE[:2], k=((0, "DAPI"), (1, "Alexa 488"))):
        pixels = np.random.default_rng(each["m"]).random((1, 8, 8))
        about = {"axes": "CYX", "Channel": {"Name": [each["k"][1]]}}
        tifffile.imwrite(folder / f"m{each['m']}_ch{each['k'][0]}.ome.tif", pixels, metadata=about)
    assert list(propose(folder)[1])[3:] == ["DAPI", "Alexa_488"]


def test_each_series_of_a_leica_file_is_a_sample_of_its_mouse(folder, data):
    for mouse in MICE[:2]:
        (folder / f"m{mouse}.lif").symlink_to(min((data / "formats/lif").glob("*.lif")))
    _, table = propose(folder)
    assert table["subject"].tolist() == ["m412"] * 3 + ["m413"] * 3
    assert table["image"].str.contains(".lif#").all()


def test_few_files_are_opened_and_too_many_are_refused(folder, monkeypatch):
    write(folder, [f"m{m}_f{f}_{k}.tif" for m in MICE for f in range(20) for k in ("shg", "tpef")])
    opened, read = [], Readers.read
    monkeypatch.setattr(Readers, "read", lambda *a, **k: opened.append(a) or read(*a, **k))
    assert len(propose(folder)[1]) == 160 and len(opened) <= 8
    monkeypatch.setattr(walk, "MOST_FILES", 300)
    with pytest.raises(fusion.InputError, match="over 300 files"):
        propose(folder)


def test_a_mask_in_an_image_column_stops_a_check_and_a_run(folder, tmp_path):
    write(folder, [f"{'ab'[s % 2]}/P{s}/ct.nii.gz" for s in range(8)])
    proposal, table = propose(folder)
    table["GTV"] = table["image"].str.replace("ct.nii", "GTV.nii")
    for at, name in enumerate(table["GTV"]):
        save(folder / name, np.roll(SQUARE, (at // 3, at % 3), (0, 1)))
    table.to_csv(proposal.manifest, index=False)
    with pytest.raises(fusion.InputError, match="column GTV are masks"):
        fusion.check(proposal.study, jobs=1)
    with pytest.raises(fusion.InputError, match="column GTV are masks"):
        fusion.run(proposal.study, tmp_path / "run", jobs=1)


@pytest.mark.parametrize("channels", [("dapi", "p65", "actin"), ("DAPI", "CD31", "Sox9", "p21")])
@pytest.mark.parametrize("form", ["M{m}_FOV{f}_{k}.tif", "{k}_M{m}_FOV{f}.tif", "M{m}/{k}/{f}.tif"])
def test_one_known_stain_shows_where_the_others_stand(folder, form, channels):
    write(folder, [form.format(**each) for each in crossed(m=MICE[:2], f=(1, 2), k=channels)])
    _, table = propose(folder)
    assert set(list(table)[3:]) == set(channels)
    assert table["subject"].tolist() == ["M412", "M412", "M413", "M413"]


@pytest.mark.parametrize(
    "form", ["WT/m{m}_f{f}_{k}.tif", "STS_{m}/{f}/{k}.tif", "B{n:02}_s{f}_{k}.tif"]
)
def test_a_stray_image_is_left_out_by_name_and_spoils_nothing(folder, form):
    every = crossed(m=MICE, f=(1, 2), k=("shg", "tpef"))
    write(folder, ["beads.tif", *(form.format(**e, n=MICE.index(e["m"]) + 1) for e in every)])
    proposal, table = propose(folder)
    assert table["subject"].value_counts().tolist() == [2] * 8 and "image" not in table
    assert "beads.tif" in proposal.unresolved[0]


def test_mice_that_may_have_tissue_of_each_class_are_parted_only_by_a_pattern(folder):
    every = crossed(g=("sham", "treated"), m="12", f="12")
    write(folder, ["{g}/mouse{m}_f{f}.tif".format(**each) for each in every])
    proposal, table = propose(folder)
    assert table["subject"].nunique() == 2 and "numbered afresh" in proposal.unresolved[0]
    _, table = propose(folder, pattern="{subject}/{subject}_f{field}.tif")
    assert table["subject"].nunique() == 4
    assert table["label"].tolist() == [each["g"] for each in every]


def test_a_mask_in_a_folder_beside_the_scan_s_is_its_patient_s(folder):
    write(
        folder, [f"P{s}/axial/scan_a{s}.nii" for s in "12"], [f"P{s}/drawn/GTV.nii" for s in "12"]
    )
    assert propose(folder)[1]["mask"].tolist() == ["P1/drawn/GTV.nii", "P2/drawn/GTV.nii"]


def test_a_stack_that_does_not_name_its_axes_is_pointed_out(folder):
    for mouse in MICE[:2]:
        tifffile.imwrite(folder / f"m{mouse}.tif", np.random.default_rng(mouse).random((5, 8, 8)))
    assert "axes" in propose(folder)[0].unresolved[0]


@pytest.mark.parametrize("seed", range(30))
def test_a_sheet_finds_bare_numbers_in_any_order_with_one_channel_or_two(folder, seed):
    names, truth = shuffled(seed, ["{m}", "K{m}", "STS_{m}"])
    truth = truth[truth["k"].str[1] <= 1 + seed % 2]
    write(folder, names := [names[at] for at in truth.index])
    pd.DataFrame({"mouse": MICE, "age": 9}).to_csv(folder / "mice.csv", index=False)
    _, table = propose(folder)
    rows, columns = map(list, zip(*cells(table, names), strict=True))
    assert groups(columns) == groups(truth["k"]), names[0]
    assert table["subject"][rows].tolist() == truth["m"].astype(str).tolist(), names[0]


@pytest.mark.parametrize("form", ["STS_{s:03}/ct.nii.gz", "STS_{s:03}_ct.nii.gz", "ct_{s}.nii.gz"])
def test_patients_are_not_the_channels_of_one_scan(folder, form):
    write(folder, names := [form.format(s=s) for s in range(1, 9)])
    assert propose(folder)[1]["image"].tolist() == names
