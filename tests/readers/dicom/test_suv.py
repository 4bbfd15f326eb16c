"""PET is read as body-weight SUV, however it was encoded."""

import numpy as np
import pandas as pd
import pytest
from pydicom import dcmread, uid

from fusion import InputError, read_image
from tests.readers.pet import (
    DOSE,
    HALF_LIFE,
    SUV,
    VOXEL_ML,
    WEIGHT,
    activity,
    mean_activity,
    pet_series,
)
from tests.readers.scans import dataset, picture, place, read_as_release_0_2_0, save, series

PHANTOMS = [
    "0_0",
    "1_0",
    "2_0",
    "2_1",
    "2_2",
    "2_3",
    "2_4",
    "3_0",
    "3_2",
    "3_3",
    "3_4",
    "4_0",
    "4_1",
]
NO_DOSE = {"RadionuclideTotalDose": None, "RadiopharmaceuticalStartTime": None}
CALIBRATED = ["ATTN", "DECY", "DCAL"]
GALLIUM = [dataset(CodeMeaning="^68^Gallium")]
BMI = WEIGHT / 1.8**2


def beds(z):
    """Two bed positions of four minutes each."""
    return {"AcquisitionTime": ["101500", "101900"][z // 2], "ActualFrameDuration": 240_000}


def timed_beds(z):
    return beds(z) | {"FrameReferenceTime": [119_750, 359_750][z // 2]}


def lean(kind, mass, **more):
    return mass / WEIGHT, {"Units": "GML", "SUVType": kind, "tracer": NO_DOSE, **more}


def injected(time, date_time=None):
    return {"RadiopharmaceuticalStartTime": time, "RadiopharmaceuticalStartDateTime": date_time}


ENCODINGS = {
    "activity": (activity(), {}),
    "grams": (activity(), {"PatientWeight": 82_000}),
    "megabecquerels": (activity(), {"tracer": {"RadionuclideTotalDose": 310}}),
    "at injection": (
        activity(0),
        {"DecayCorrection": "ADMIN", "tracer": injected(None) | {"RadionuclideHalfLife": None}},
    ),
    "uncorrected": (
        [mean_activity(3600 + 240 * (z // 2), 240) for z in range(4)],
        {"DecayCorrection": "NONE", "each": beds},
    ),
    "beds": (activity(), {"each": timed_beds}),
    "first bed cut off": (activity(), {"AcquisitionTime": "102300"}),
    "series saved later": (activity(), {"SeriesTime": "140000", "each": beds}),
    "series saved next morning": (
        activity(),
        {"SeriesDate": "20240301", "SeriesTime": "093000", "each": timed_beds},
    ),
    "series time blanked": (activity(), {"SeriesTime": "000000", "each": timed_beds}),
    "counted back from a later bed": (
        activity(),
        {"SeriesTime": None, "each": lambda _: timed_beds(3)},
    ),
    "GE scan time": (
        activity(),
        {
            "SeriesTime": "103000",
            "AcquisitionTime": "103000",
            "private": [
                (0x00090010, "LO", "GEMS_PETD_01"),
                (0x0009100D, "DT", "20240229101500.00"),
            ],
        },
    ),
    "GE's element of another maker": (
        activity(),
        {"private": [(0x00090010, "LO", "OTHER"), (0x0009100D, "DT", "20240229120000")]},
    ),
    "GE injection time": (
        activity(),
        {"tracer": injected(None), "private": [(0x0009103B, "DT", "20240229091500.00")]},
    ),
    "Siemens decay time": (
        activity(),
        {"SeriesTime": "094000", "private": [(0x00711022, "DT", "20240229101500.000000")]},
    ),
    "midnight": (
        activity(),
        {"tracer": injected("232000"), "SeriesTime": "002000", "AcquisitionTime": "002000"},
    ),
    "dates shifted": (activity(), {"tracer": injected(None, "20190611091500")}),
    "time zones": (
        activity(),
        {"tracer": injected(None, "20240229081500+0000"), "TimezoneOffsetFromUTC": "+0100"},
    ),
    "started before the injection": (activity(-20), {"tracer": injected("101520")}),
    "zirconium after three days": (
        activity(3 * 86400 + 3600, 282_280),
        {"tracer": injected("091500", "20240226091500") | {"RadionuclideHalfLife": 282_280}},
    ),
    "named nuclide": (
        activity(half_life=67.71 * 60),
        {"tracer": {"RadionuclideHalfLife": None, "RadionuclideCodeSequence": GALLIUM}},
    ),
    "SUV": (1, {"Units": "GML", "PatientWeight": None, "tracer": NO_DOSE}),
    "Morgan": lean("LBM", 1.1 * 82 - 120 * (82 / 180) ** 2, PatientSex="M"),
    "James": lean("LBMJAMES128", 1.07 * 82 - 148 * (82 / 180) ** 2),
    "Janmahasatian, man": lean("LBMJANMA", 9270 * 82 / (6680 + 216 * BMI), PatientSex="M"),
    "Janmahasatian, woman": lean("LBMJANMA", 9270 * 82 / (8780 + 244 * BMI)),
    "ideal weight, height in cm": lean("IBW", 70.98, PatientSize=180),
    "surface": (2.0175e4 / 82_000, {"Units": "CM2ML", "PatientSex": None}),
    "Philips SUV factor": (
        2000,
        {"Units": "CNTS", "PatientWeight": None, "private": [(0x70531000, "DS", "0.0005")]},
    ),
    "Philips activity factor": (
        activity() / 1.7,
        {"Units": "CNTS", "private": [(0x70531000, "DS", "0.0"), (0x70531009, "DS", "1.7")]},
    ),
    "count rate": (activity() * VOXEL_ML, {"Units": "CPS", "CorrectedImage": CALIBRATED}),
    "uncalibrated rate": (
        activity() * VOXEL_ML / 40,
        {"Units": "CPS", "DoseCalibrationFactor": 40},
    ),
    "counts": (
        activity() * VOXEL_ML * 240,
        {"Units": "CNTS", "CorrectedImage": CALIBRATED, "each": beds},
    ),
}
REFUSALS = {
    "PatientWeight": {"PatientWeight": 0},
    "RadionuclideTotalDose": {"tracer": {"RadionuclideTotalDose": None}},
    "RadiopharmaceuticalStartTime": {"tracer": injected(None)},
    "RadionuclideHalfLife": {"tracer": {"RadionuclideHalfLife": None}},
    "AcquisitionTime": {"SeriesTime": None, "AcquisitionTime": None},
    "ActualFrameDuration": {"DecayCorrection": "NONE"},
    "DecayCorrection": {"DecayCorrection": None},
    "PatientSize": {"Units": "CM2ML", "PatientSize": None},
    "PatientSex": {"Units": "GML", "SUVType": "LBM", "PatientSex": ""},
    "DoseCalibrationFactor": {"Units": "CPS"},
    "not corrected for attenuation": {"Units": "CPS", "CorrectedImage": ["DCAL", "DECY"]},
    "units PROPCNTS": {"Units": "PROPCNTS"},
    "Units": {"Units": None},
    "23.0 hours after the injection": {"tracer": injected("111500")},
}


@pytest.mark.parametrize("name", PHANTOMS)
def test_the_reference_phantoms_give_their_suvs(data, name):
    folder = data / "pet-suv"
    expected = pd.read_csv(folder / "expected.csv", index_col="ID").loc[f"DRO_{name}"].iloc[1:]
    suv = read_image(folder / f"DRO_{name}" / "PT").values
    found = np.percentile(suv[suv > 0], [0, 50, 100])
    # This phantom is stored in steps of 0.038 SUV, and was rounded down.
    assert found == pytest.approx(expected.tolist(), abs=0.038 if name == "2_3" else 0.005)


@pytest.mark.parametrize("name", ["0_0", "3_2"])
def test_a_series_time_that_was_moved_earlier_is_not_believed(tmp_path, data, name):
    for path in (data / "pet-suv" / f"DRO_{name}" / "PT").iterdir():
        file = dcmread(path)
        file.SeriesTime = "103000"
        file.save_as(tmp_path / path.name)
    assert float(read_image(tmp_path).max()) == pytest.approx(4, abs=0.005)


@pytest.mark.parametrize("name", ENCODINGS)
def test_every_encoding_gives_the_same_suvs(tmp_path, name):
    per_suv, header = ENCODINGS[name]
    image = read_image(pet_series(tmp_path, per_suv, **header))
    np.testing.assert_allclose(image, SUV, rtol=2e-4, atol=2e-4)
    assert image.attrs["value_unit"] == "SUV"


@pytest.mark.parametrize("cause", REFUSALS)
def test_what_the_conversion_lacks_is_named_and_the_stored_values_stay_readable(tmp_path, cause):
    pet_series(tmp_path, 500, **REFUSALS[cause])
    with pytest.raises(InputError, match=rf"{cause}.*`stored_units`"):
        read_image(tmp_path)
    image = read_image(tmp_path, stored_units=True)
    np.testing.assert_allclose(image, 500 * SUV, atol=0.1)
    assert image.attrs.get("value_unit") != "SUV"


@pytest.mark.parametrize(
    ("unit", "corrected", "per_suv"),
    [
        ("Bq/ml", "YES", [activity()] * 4),
        ("Bq/ml", "NO", [mean_activity(3600 + 60 * z, 60) for z in range(4)]),
        ("g/ml{SUVibw}", "YES", [70.98 / WEIGHT] * 4),
    ],
)
def test_enhanced_pet_takes_each_frame_s_unit_scale_and_time(tmp_path, unit, corrected, per_suv):
    stored = np.rint(3000 * SUV).astype(np.uint16)
    frames = [
        dataset(
            PlanePositionSequence=[dataset(ImagePositionPatient=place(z, 0, 0))],
            FrameContentSequence=[
                dataset(
                    FrameAcquisitionDateTime=f"2024022910{15 + z}00", FrameAcquisitionDuration=6e4
                )
            ],
            RealWorldValueMappingSequence=[
                dataset(
                    RealWorldValueSlope=per_suv[z] / 3000,
                    RealWorldValueIntercept=0.0,
                    MeasurementUnitsCodeSequence=[dataset(CodeValue=unit)],
                )
            ],
        )
        for z in range(4)
    ]
    shared = dataset(
        PlaneOrientationSequence=[dataset(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
        PixelMeasuresSequence=[dataset(PixelSpacing=[0.8, 0.5])],
    )
    tracer = dataset(
        RadiopharmaceuticalStartDateTime="20240229091500",
        RadionuclideTotalDose=DOSE / 1e6,
        RadionuclideHalfLife=HALF_LIFE,
    )
    tags = picture(
        stored,
        SOPClassUID=uid.EnhancedPETImageStorage,
        Modality="PT",
        PatientWeight=WEIGHT,
        PatientSize=1.8,
        PatientSex="F",
        DecayCorrected=corrected,
        DecayCorrectionDateTime="20240229101500",
        RadiopharmaceuticalInformationSequence=[tracer],
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=frames,
    )
    np.testing.assert_allclose(read_image(save(tmp_path / "pet.dcm", tags)), SUV, atol=2e-4)


def test_predictors_of_release_0_2_0_still_read_becquerels(tmp_path):
    image = read_as_release_0_2_0(pet_series(tmp_path, activity(), PatientWeight=None))
    np.testing.assert_allclose(image, activity() * SUV, atol=0.5)


def test_the_scanner_s_settings_are_stated_and_nothing_of_the_patient(tmp_path):
    settings = {"Manufacturer": "Acme", "ConvolutionKernel": ["Br40", "3"], "KVP": 120}
    image = read_image(series(tmp_path, XRayTubeCurrent=310, PatientWeight=90, **settings))
    assert image.attrs["scanner"] == {
        "scanner maker": "Acme",
        "reconstruction kernel": "Br40 3",
        "tube voltage": 120,
    }
    assert (image.attrs["value_unit"], image.attrs["bits"]) == ("HU", 16)
