"""Exports of simulated scans, sorted in several ways or not at all."""

import random

import numpy as np
import pandas as pd
import pydicom
import pytest
import SimpleITK as sitk

import fusion
from fusion_plugins.readers.dicom import Dicom
from tests.discovery.trees import propose
from tests.readers.dicom.test_segmentation import seg
from tests.readers.scans import ORIGIN, box, ct_slice, place, save, series, structures

PATIENTS = range(1, 5)
KINDS = {"Thorax 2.0": {}, "t2_tse": {"Modality": "MR", "RescaleIntercept": 0}}


def pixels(patient, kind):
    return np.random.default_rng([patient, kind]).integers(900, 1200, (6, 12, 14), dtype=np.uint16)


def export(folder, form, mask="rtstruct", names=("GTV-1",) * 4):
    """Write a CT with its mask, an MRI and a localiser for each patient."""
    numbers = iter(random.Random(0).sample(range(1000), 1000))

    def path(patient, series):
        number = next(numbers)
        return folder / form.format(p=patient, s=series, n=number, bin=number % 3)

    for patient, name in zip(PATIENTS, names, strict=True):
        own = {"PatientID": f"HN-{patient:03}", "StudyInstanceUID": f"1.5.{patient}"}
        own |= {"StudyDate": f"20200{patient}11", "FrameOfReferenceUID": f"1.6.{patient}"}
        for kind, (description, tags) in enumerate(KINDS.items()):
            tags = tags | own | {"SeriesDescription": description}
            for z, plane in enumerate(pixels(patient, kind)):
                uid = f"1.7.{patient}.{kind}"
                save(path(patient, kind), ct_slice(z, pixels=plane, SeriesInstanceUID=uid, **tags))
        scout = {"SeriesInstanceUID": f"1.8.{patient}", "ImageType": ["ORIGINAL", "LOCALIZER"]}
        save(path(patient, 2), ct_slice(0, **scout, **own))
        if mask == "rtstruct":
            drawn = {"BODY": [box(z, 0, 0, 12, 14) for z in range(6)]}
            drawn[name] = [box(z, 2, 3, 8, 9) for z in (1, 2, 3)]
            file = structures(path(patient, 3), own["FrameOfReferenceUID"], **drawn)
            tags = pydicom.dcmread(file)
            tags.PatientID = own["PatientID"]
            tags.save_as(file)
        elif mask == "seg":
            frames = [(1, place(z, 0, 0), region()[z]) for z in (1, 2, 3)]
            seg(path(patient, 3), frames, {1: name}, **own)
        else:
            image = sitk.GetImageFromArray(np.uint8(region()))
            image.SetOrigin(ORIGIN), image.SetSpacing((0.5, 0.8, 2.0))
            (file := folder / mask.format(p=patient)).parent.mkdir(exist_ok=True)
            sitk.WriteImage(image, file)
    sheet = {"Patient ID": [f"HN{n}" for n in PATIENTS], "Relapse": ["yes", "no"] * 2}
    pd.DataFrame(sheet).to_excel(folder / "clinical.xlsx", index=False)


def region():
    inside = np.zeros((6, 12, 14), bool)
    inside[1:4, 2:8, 3:9] = True
    return inside


def assert_measures_each_tumour(proposal):
    table = fusion.feature_table(proposal.study, jobs=1)
    assert table["subject"].values.tolist() == [f"HN{n}" for n in PATIENTS]
    assert table["label"].values.tolist() == ["yes", "no"] * 2
    means = table.values[:, table["name"].str.lower() == "ct_firstorder_mean"].ravel()
    assert means == pytest.approx([pixels(n, 0)[region()].mean() - 1024 for n in PATIENTS])


@pytest.mark.parametrize(
    ("form", "mask"),
    [
        ("HN-{p:03}/09-18-2008-StudyID-NA-6933{p}/{s}.000000-NA-8204{s}/1-{n:03}.dcm", "rtstruct"),
        ("DICOM/PA{p}/ST0/SE{s}/IM{n}", "seg"),
        ("{p}/1.2.840.{n}.dcm", "rtstruct"),
        ("IM{n:05}", "rtstruct"),
        ("DIR{bin}/{n}.dcm", "seg"),
        ("HN-{p:03}/{s}/{n}.dcm", "HN-{p:03}/GTV.nii.gz"),
        ("scans/{n}.dcm", "contours/HN_{p}_tumour.nii.gz"),
    ],
)
def test_an_export_is_grouped_by_its_tags(folder, form, mask):
    export(folder, form, mask)
    before = {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
    first = propose(folder)[1]
    proposal, table = propose(folder)
    assert table.equals(first) and {"CT", "MR"} <= set(table)
    assert_measures_each_tumour(proposal)
    assert all(file.read_bytes() == content for file, content in before.items())


def test_a_tumour_may_be_named_otherwise_for_each_patient(folder):
    export(folder, "{p}/{s}/{n}.dcm", names=("GTV", "GTV-1", "gtv_p", "Tumor"))
    assert_measures_each_tumour(propose(folder)[0])


def test_structures_without_a_tumour_are_listed_to_choose_from(folder):
    export(folder, "{p}/{s}/{n}.dcm", names=("L1",) * 4)
    assert "BODY, L1" in propose(folder)[0].unresolved[0]
    assert_measures_each_tumour(propose(folder, mask="l1")[0])


def test_few_headers_of_a_sorted_series_are_read(folder, monkeypatch):
    for z in range(40):
        save(folder / "ct" / f"{z}.dcm", ct_slice(z))
    read, series_of = [], Dicom.series_of
    monkeypatch.setattr(Dicom, "series_of", lambda *a: read.append(a) or series_of(*a))
    assert propose(folder)[1]["image"].tolist() == ["ct"] and len(read) <= 10


def test_mri_sequences_are_channels_however_they_are_spelt_and_a_later_study_is_a_sample(folder):
    studies = [(1, "20200101", "t1_tse_tra", "t2_tse"), (1, "20210101", "T1 AX", "AX T2")]
    studies += [(2, "20200301", "Ax T1 SE", "T2 FSE", "perfusion"), (3, "20200401", "T1", "T2")]
    for at, (patient, date, *descriptions) in enumerate(studies):
        own = {"PatientID": f"X{patient}", "StudyDate": date, "StudyInstanceUID": f"1.{at}"}
        for number, description in enumerate(descriptions):
            tags = {"SeriesInstanceUID": f"1.{at}.{number}", "SeriesDescription": description}
            series(folder / f"{at}{number}", range(2), Modality="MR", **tags, **own)
    proposal, table = propose(folder)
    assert table[["subject", "MR_t1", "MR_t2"]].values.tolist() == [
        [f"X{patient}", f"{at}0", f"{at}1"] for at, (patient, *_) in enumerate(studies)
    ]
    assert "'perfusion' of X2" in proposal.unresolved[0]
