"""The ways in which instruments and public data sets name their files, on simulated pixels."""

import shutil
import uuid

import pytest

from tests.discovery.trees import MICE, cells, crossed, groups, propose, write

WELLS = [(row, column) for row in "BCD" for column in (2, 3, 11)]


def plate(form, channels=(1, 2)):
    return [
        (
            form.format(
                **e, r=e["w"][0], c=e["w"][1], n=ord(e["w"][0]) - 64, u=uuid.UUID(int=7**40 + at)
            ),
            e["w"],
            e["f"],
            e["k"],
        )
        for at, e in enumerate(crossed(w=WELLS, f=(1, 2), k=channels))
    ]


def cohort(form, channels=("",), fields=(1,)):
    every = crossed(s=range(1, 7), f=fields, k=channels)
    return [(form.format(**e, m=MICE[e["s"]]), e["s"], e["f"], e["k"]) for e in every]


LAYOUTS = {
    "BBBC021": (plate("Week1_22123/Week1_150607_{r}{c:02}_s{f}_w{k}{u}.tif", (1, 2, 4)), None),
    "ImageXpress": (plate("2024-03-12/1234/TimePoint_1/Exp_{r}{c:02}_s{f}_w{k}.TIF"), None),
    "Opera Phenix": (plate("Images/r{n:02}c{c:02}f{f:02}p01-ch{k}sk1fk1fl1.tiff"), None),
    "IN Cell": (plate("{r} - {c:02}(fld {f} wv {k}).tif", ("390 - Blue", "473 - Green1")), None),
    "IN Cell by dye": (plate("{r} - {c}(fld {f} wv {k} - {k}).tif", ("DAPI", "Cy5")), None),
    "CellVoyager": (plate("AssayPlate_{r}{c:02}_T0001F{f:03}L01A{k:02}Z01C{k:02}.tif"), None),
    "Cellomics": (plate("MFGTMP_150607100001_{r}{c:02}f{f:02}d{k}.TIF", (0, 1)), None),
    "ScanR": (
        plate("data/{r}{c}--W000{n}{n}--P{f:05}--Z00000--T00000--{k}.tif", ("dapi", "Cherry")),
        None,
    ),
    "Nikon JOBS": (
        plate("Well{r}{c:02}_Point{r}{c:02}_{f:04}_Channel{k}.tif", ("DAPI", "GFP")),
        None,
    ),
    "Cytation": (
        plate("Plate 1/{r}{c}_01_{k[0]}_{f}_{k[1]}_001.tif", ((1, "DAPI"), (2, "GFP"))),
        None,
    ),
    "rows and columns": (plate("Row{r}_Col{c:02}_Field{f}_{k}.tif", ("DAPI", "GFP")), None),
    "wells that look like channels": (plate("exp_{r}{c:02}_F{f:02}_C{k:02}.tif"), None),
    "time points": (cohort("m{m}_t{f}_ch{k}.tif", (1, 2), (1, 2)), None),
    "times of day": (
        cohort("m{m}_2024-03-12_11-30-1{k[0]}_f{f}_{k[1]}.tif", ((1, "DAPI"), (7, "GFP")), (1, 2)),
        None,
    ),
    "unknown markers": (cohort("20240312-m{m}-{k}-{f:03}.tif", ("CD31", "aSMA"), (1, 2)), None),
    "Leica LAS X": (cohort("mouse{m}.lif_Series{f:03}_ch{k:02}.tif", (0, 1), (1, 2)), None),
    "Zeiss ZEN": (
        cohort("m{m}-Image Export-01/m{m}-Image Export-01_s{f}c{k}_ORG.tif", (1, 2), (1, 2)),
        None,
    ),
    "Olympus FluoView": (cohort("Rat {s}/Image{f:04}_C{k:03}.tif", (1, 2), (1, 2)), None),
    "MetaMorph": (cohort("donor{s}_w{k}_s{f}_t1.TIF", ("1DAPI", "2GFP"), (1, 2)), None),
    "Fiji's split channels": (cohort("C{k}-mouse {m} field {f}.tif", (1, 2), (1, 2)), None),
    "BraTS 2020": (
        cohort(
            "BraTS20_Training_{s:03}/BraTS20_Training_{s:03}_{k}.nii", ("flair", "t1", "t1ce", "t2")
        ),
        "BraTS20_Training_{s:03}/BraTS20_Training_{s:03}_seg.nii",
    ),
    "BraTS 2023": (
        cohort(
            "BraTS-GLI-{s:05}-000/BraTS-GLI-{s:05}-000-{k}.nii.gz", ("t1c", "t1n", "t2f", "t2w")
        ),
        "BraTS-GLI-{s:05}-000/BraTS-GLI-{s:05}-000-seg.nii.gz",
    ),
    "BIDS": (
        cohort("sub-{s:02}/ses-{f}/anat/sub-{s:02}_ses-{f}_{k}.nii.gz", ("T1w", "FLAIR"), (1, 2)),
        None,
    ),
    "BIDS with derivatives": (
        cohort("sub-{s:02}/anat/sub-{s:02}_{k}.nii.gz", ("T1w", "T2w")),
        "derivatives/labels/sub-{s:02}/anat/sub-{s:02}_label-lesion_mask.nii.gz",
    ),
    "nnU-Net": (
        cohort("imagesTr/case_{s:03}_{k:04}.nii.gz", (0, 1)),
        "labelsTr/case_{s:03}.nii.gz",
    ),
    "KiTS": (cohort("case_{s:05}/imaging.nii.gz"), "case_{s:05}/segmentation.nii.gz"),
    "HECKTOR 2021": (
        cohort("CHGJ{s:03}/CHGJ{s:03}_{k}.nii.gz", ("ct", "pt")),
        "CHGJ{s:03}/CHGJ{s:03}_gtvt.nii.gz",
    ),
    "HECKTOR 2025": (
        cohort("CHUM-{s:03}/CHUM-{s:03}__{k}.nii.gz", ("CT", "PT")),
        "CHUM-{s:03}/CHUM-{s:03}.nii.gz",
    ),
    "ACDC": (
        cohort("patient{s:03}/patient{s:03}_frame01.nii.gz"),
        "patient{s:03}/patient{s:03}_frame01_gt.nii.gz",
    ),
    "dcmrtstruct2nii": (cohort("LUNG1-{s:03}/image.nii.gz"), "LUNG1-{s:03}/mask_GTV-1.nii.gz"),
    "3D Slicer": (
        cohort("Patient {s}/{k}.nrrd", ("3 T1 AX", "5 T2 AX")),
        "Patient {s}/Segmentation-tumor-label.nrrd",
    ),
    "scans of two days": (
        cohort("P{s:02}/2020{k[0]}{s:02}_{k[1]}.nii.gz", (("01", "CT"), ("02", "MR"))),
        "P{s:02}/tumour.nii.gz",
    ),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_layout_gives_its_subjects_samples_channels_and_masks(folder, name):
    files, mask = LAYOUTS[name]
    names, subjects, fields, channels = zip(*files, strict=True)
    write(folder, names, {mask.format(s=each) for each in subjects} if mask else ())
    _, table = propose(folder)
    rows, columns = zip(*cells(table, names), strict=True)
    assert groups(rows) == groups(zip(subjects, fields, strict=True))
    assert groups(columns) == groups(channels)
    assert groups(table["subject"][list(rows)]) == groups(subjects)
    assert all(table["subject"]) and not any(table["label"])
    for row, column, subject in zip(rows, columns, subjects, strict=True) if mask else ():
        assert table.loc[row].get(f"{column}_mask", table.loc[row].get("mask")) == mask.format(
            s=subject
        )


def test_the_decathlon_s_files_are_not_taken_for_subjects_unasked(folder):
    names = [f"lung_{number:03}.nii.gz" for number in (1, 3, 4, 5)]
    write(folder, [f"imagesTr/{n}" for n in names], [f"labelsTr/{n}" for n in names])
    proposal, table = propose(folder)
    assert table["image_mask"].tolist() == [f"labelsTr/{n}" for n in names]
    assert not any(table["subject"])
    pattern = proposal.unresolved[-1].split("'")[-2]
    assert propose(folder, pattern=pattern)[1]["subject"].tolist() == [n[:8] for n in names]


def test_ct_and_pet_folders_are_channels_and_their_gtv_files_are_masks(folder, data):
    for source in sorted((data / "sts-pet-ct-mr").glob("STS_*"))[:4]:
        for scan in ("ct", "pet"):
            (own := folder / source.name / scan.upper()).mkdir(parents=True)
            shutil.copyfile(source / f"{scan}.nii.gz", own / "image.nii.gz")
            shutil.copyfile(source / f"{scan}_mask.nii.gz", own / "GTV.nii.gz")
    proposal, table = propose(folder)
    assert table.iloc[0, 3:].to_dict() == {
        "CT": "STS_001/CT/image.nii.gz",
        "PET": "STS_001/PET/image.nii.gz",
        "CT_mask": "STS_001/CT/GTV.nii.gz",
        "PET_mask": "STS_001/PET/GTV.nii.gz",
    }
    assert len(table) == 4 and proposal.inferred["Modalities"] == "ct for CT, pet for PET"


def test_a_leading_channel_number_names_the_channel(folder):
    """These are the names of BBBC013 and BBBC014."""
    write(folder, [f"Channel {k}-{n:02}-A-{n:02}-00.tif" for k in (1, 2) for n in (1, 12)])
    _, table = propose(folder)
    assert table.iloc[:, 3:].to_dict("list") == {
        f"Channel{k}": [f"Channel {k}-{n:02}-A-{n:02}-00.tif" for n in (1, 12)] for k in (1, 2)
    }


def test_vessel_drawings_are_told_from_photographs_by_their_pixels(data, tmp_path):
    proposal, table = propose(data / "chase-db1", out=tmp_path, mask="1stHO")
    assert len(table) == 28 and "Masks" in proposal.guesses
    assert table["image_mask"].tolist() == table["image"].str.replace(".jpg", "_1stHO.png").tolist()
