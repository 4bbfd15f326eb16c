"""Tells a run which samples of its external test set its predictor would not call."""

from xarray import DataArray

from fusion.features.table.schema import coordinate
from fusion.prediction.file import SavedPredictor
from fusion.prediction.predict import Caller
from fusion.prediction.withholding.decide import explain_reasons


def notes_on_test_set(saved: SavedPredictor, table: DataArray) -> list[str]:
    """Return a note on the test samples that cannot be compared with the training ones, if any."""
    if not (external := coordinate(table, "external")).any():
        return []
    sizes = saved.reading.study["cohort"].get("resample") or {}
    calls = Caller(saved, "best").predictions(table[external].assign_attrs(resampled_to=sizes))
    if not len(unlike := calls[calls["reason"] != ""]):
        return []
    return [
        f"{len(unlike):,} of the {len(calls):,} samples of the test set cannot be compared with "
        "the training ones. They were not left out, but `fusion predict` would not call them. "
        + explain_reasons(list(unlike["sample"]), list(unlike["reason"]))
    ]
