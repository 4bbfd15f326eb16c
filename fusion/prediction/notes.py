"""The notes that come with predictions."""

import numpy as np
import pandas as pd

from fusion.errors import listed
from fusion.interfaces import Floats, Mask
from fusion.prediction import refit
from fusion.prediction.file import Ensemble, SavedPredictor
from fusion.prediction.withholding.decide import explain_reasons

DRIFT = 1e-6


def confounding_notes(saved: SavedPredictor) -> list[str]:
    """Say if the predictor may have learnt how its training samples were acquired."""
    if saved.adjusted_for:
        return [
            f"In training, the label followed the {listed(saved.adjusted_for, 5)}. This predictor "
            "was trained to disregard the shift that this gives each feature. Its estimate is from "
            "subjects who were acquired alike."
        ]
    if not saved.confounders:
        return []
    return [
        "In training, the label could not be told apart from the acquisition: "
        f"{listed(saved.confounders, 5)}. This predictor may recognise how a sample was imaged, "
        "and not what it is. Do not rely on its calls."
    ]


def sample_notes(frame: pd.DataFrame, called: Mask, is_from_0_2_0: bool) -> list[str]:
    """Say which samples got no call, and which calls need care."""
    notes, has_reason = [], frame["reason"] != ""
    if len(unlike := frame[has_reason]):
        count = f"{len(unlike):,} of {len(frame):,}"
        if not called.all():
            start = f"Some samples got no call ({count})."
        else:
            why = "This predictor is from release 0.2.0, so" if is_from_0_2_0 else "As you asked,"
            start = (
                f"Some samples cannot be compared with the training ones ({count}). {why} they "
                "have calls all the same, which may well be wrong."
            )
        notes.append(f"{start} {explain_reasons(list(unlike['sample']), list(unlike['reason']))}")
    has_subject_call = frame.filter(["subject_prediction"]).notna().any(axis=1)
    if len(partly := frame["subject"][~called & has_subject_call].unique()):
        notes.append(f"Some subjects were called from only some samples: {listed(partly, 5)}.")
    if len(gaps := frame[called & (frame["missing"] != "")]):
        notes.append(
            f"Some samples lack a view, or part of one: {_cases(gaps, 'missing')}. They were "
            "predicted from the rest."
        )
    if len(far := frame[~has_reason & (frame["outside"] != "")]):
        notes.append(
            f"Some samples lie far outside the training range: {_cases(far, 'outside')}. "
            "Check their units and acquisition before trusting these predictions."
        )
    return notes


def predictor_notes(
    fitted: refit.Scorer, rows: refit.NewRows, frame: pd.DataFrame, from_files: bool
) -> list[str]:
    """Say if the predictor has seen these samples, has learnt nothing, or has changed."""
    method, notes = fitted.saved.method(fitted.use), []
    if from_files and len(seen := frame["sample"][_trained_on(fitted.saved, rows)]):
        notes.append(
            f"These samples have the very features of a training sample, so their predictions test "
            f"nothing: {listed(seen, 5)}. If they are new, check which files were read."
        )
    notes += signal_notes(method)
    if (drift := fitted.drift) > DRIFT:
        notes.append(
            f"The refitted predictor has drifted: it misses the run's stored predictions by up to "
            f"{drift:.2g} SDs of the labels. A library or plugin has changed; restore its version, "
            "or run the study again."
        )
    return notes


def signal_notes(method: Ensemble) -> list[str]:
    """Say if the predictor has learnt nothing."""
    if not method.calibration or method.calibration["subject"].slope:
        return []
    return [
        "The training subjects' held-out predictions showed no signal, so every sample gets "
        "the same probability, and its call is a guess."
    ]


def _trained_on(saved: SavedPredictor, rows: refit.NewRows) -> Mask:
    """Return whether each sample has a row that equals a training row, or a mean that does."""
    data, rows = saved.samples or saved.data, rows.averaged() if saved.averaged else rows
    as_keys = _rounded if saved.averaged else np.asarray
    seen = np.zeros(len(rows.first), bool)
    for name, features in data.sets.items():
        read = ~np.isnan(rows.values[name]).all(axis=0)
        known = {row.tobytes() for row in as_keys(features.values[:, read])}
        # Where training rows repeat, as with coded values, so may new ones.
        if read.any() and len(known) > 0.9 * data.rows:
            new = as_keys(rows.values[name][:, read])
            seen[rows.sample[[row.tobytes() in known for row in new]]] = True
    return seen


def _rounded(means: Floats) -> Floats:
    """Drop the digits of means that depend on the order in which their terms were added."""
    fractions, exponents = np.frexp(np.nan_to_num(means))
    return np.asarray(np.ldexp(fractions.astype(np.float32).astype(float), exponents))


def _cases(frame: pd.DataFrame, column: str) -> str:
    return listed(frame["sample"] + " (" + frame[column] + ")", 5)
