"""Writes simulated PET series whose true SUVs are known."""

import numpy as np
from pydicom import uid
from scipy.integrate import quad

from tests.readers.scans import ct_slice, dataset, save

SUV = np.random.default_rng(1).uniform(0.2, 9, (4, 12, 14))
WEIGHT, DOSE, HALF_LIFE = 82.0, 3.1e8, 6586.2
VOXEL_ML = 0.8 * 0.5 * 2 / 1000
TRACER = {
    "RadiopharmaceuticalStartTime": "091500",
    "RadionuclideTotalDose": DOSE,
    "RadionuclideHalfLife": HALF_LIFE,
}
HEADER = {
    "SOPClassUID": uid.PositronEmissionTomographyImageStorage,
    "Modality": "PT",
    "Units": "BQML",
    "DecayCorrection": "START",
    "CorrectedImage": ["ATTN", "DECY"],
    "PatientWeight": WEIGHT,
    "PatientSize": 1.8,
    "PatientSex": "F",
    "SliceThickness": 2,
    "SeriesDate": "20240229",
    "SeriesTime": "101500",
    "AcquisitionDate": "20240229",
    "AcquisitionTime": "101500",
}


def activity(delay=3600.0, half_life=HALF_LIFE):
    """Return the Bq/ml of an SUV of 1, this many seconds after the injection."""
    return DOSE * 0.5 ** (delay / half_life) / (1000 * WEIGHT)


def mean_activity(delay, duration):
    return quad(activity, delay, delay + duration)[0] / duration


def stated(values):
    return {keyword: value for keyword, value in values.items() if value is not None}


def pet_series(folder, per_suv, tracer=None, each=None, private=(), suv=SUV, **values):
    """Store `suv` times `per_suv`, with a slope for each slice. A value of None is left out."""
    for z, plane in enumerate(suv * np.reshape(per_suv, (-1, 1, 1))):
        slope = float(f"{plane.max() / 30000:.6g}")
        header = HEADER | values | (each(z) if each else {})
        tags = ct_slice(
            z,
            pixels=np.rint(plane / slope).astype(np.int16),
            RescaleSlope=slope,
            RescaleIntercept=0,
            RadiopharmaceuticalInformationSequence=[dataset(**stated(TRACER | (tracer or {})))],
            **stated(header),
        )
        for element in private:
            tags.add_new(*element)
        save(folder / f"{z}.dcm", tags, uid.ImplicitVRLittleEndian)
    return folder
