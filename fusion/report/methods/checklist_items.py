"""Which items of METRICS and CLEAR a run supports. The numbers are theirs, the names ours."""

from collections.abc import Mapping

import pandas as pd

from fusion.report.methods.checklist_status import AUTHOR, STATUSES, Support, support
from fusion.results.provenance import Provenance
from fusion.results.record import RunData

SOURCES = {
    "METRICS": "Kocak et al. 2024, doi:10.1186/s13244-023-01572-w",
    "CLEAR": "Kocak et al. 2023, doi:10.1186/s13244-023-01415-8",
}
CAUTION = (
    "Supported means that the run gives what the item asks for; the paper must still report it. "
    "This is no quality score, and the guidelines were written for clinical radiomics."
)

# Each item's topic, and the name under which `support` decides it, if a run can bear on it.
_METRICS = {
    1: ("Follows a guideline", ""),
    2: ("Who was eligible", ""),
    3: ("Sound reference standard", ""),
    4: ("Several centres", "centres"),
    5: ("Imaging as in clinical practice", ""),
    6: ("Acquisition protocol", ""),
    7: ("Time from imaging to the reference", ""),
    8: ("How regions were segmented", "segmentation"),
    9: ("Automatic segmentation evaluated", "segmenter"),
    10: ("One reader or tool for the test masks", "readers"),
    11: ("Preprocessing, fitting and described", "steps"),
    12: ("Standardised feature software", "standard"),
    13: ("Extraction settings", "extraction"),
    14: ("Unstable features removed", ""),
    15: ("Redundant features removed", "redundancy"),
    16: ("Number of features suits the cohort", "dimensions"),
    17: ("End-to-end network is robust", "end_to_end"),
    18: ("Sound split of the data", "split"),
    19: ("Confounders", "confounders"),
    20: ("Fitting metrics", "metrics"),
    21: ("Uncertainty", "uncertainty"),
    22: ("Calibration", "calibration"),
    23: ("Against a single image type", "single"),
    24: ("Against a method without radiomics", "rival"),
    25: ("Against a simple model", "simple"),
    26: ("Internal test", "internal"),
    27: ("External test", "external"),
    28: ("Data shared", "data"),
    29: ("Code shared", "code"),
    30: ("Model shared", "model"),
}
_CONDITIONS = {
    1: ("Regions were segmented", "segmented"),
    2: ("Segmentation was fully automatic", "automatic"),
    3: ("Features were hand-crafted", "crafted"),
    4: ("Data were tabular", "tabular"),
    5: ("Deep learning was end to end", "deep"),
}
_CLEAR = {
    1: ("Title", ""),
    2: ("Abstract", ""),
    3: ("Keywords", ""),
    4: ("Background", ""),
    5: ("Why radiomics", ""),
    6: ("Aims", ""),
    7: ("Follows a guideline", ""),
    8: ("Ethics", ""),
    9: ("Sample size", ""),
    10: ("Prospective or retrospective", ""),
    11: ("Who was eligible", ""),
    12: ("Diagram of the pipeline", ""),
    13: ("Where the data came from", ""),
    14: ("Earlier use of the data", ""),
    15: ("How the data were split", "splitting"),
    16: ("Acquisition protocol", ""),
    17: ("Other predictors defined", "predictors"),
    18: ("Outcome defined", "outcome"),
    19: ("How regions were segmented", "segmentation"),
    20: ("Who segmented", "readers"),
    21: ("Preprocessing", "steps"),
    22: ("Resampling", "setting"),
    23: ("Discretisation", "setting"),
    24: ("Filtered images", "setting"),
    25: ("How features were extracted", "extraction"),
    26: ("Families of features", "families"),
    27: ("Number of features", "count"),
    28: ("Other settings at their defaults", "extraction"),
    29: ("Missing data", "missing"),
    30: ("Unequal classes", "imbalance"),
    31: ("Reliability of segmentation", "readers"),
    32: ("Scaling", "scaling"),
    33: ("Fewer dimensions", "reduction"),
    34: ("Algorithms", "algorithms"),
    35: ("Training and tuning", "algorithms"),
    36: ("Confounders", "confounders"),
    37: ("Choice of model", "choice"),
    38: ("Kind of test", "testing"),
    39: ("Metrics, and why", "metrics"),
    40: ("Uncertainty", "uncertainty"),
    41: ("Statistical comparison", "comparison"),
    42: ("Against other predictors, method", "rival"),
    43: ("Explanations", "explanations"),
    44: ("Who the subjects were", ""),
    45: ("Diagram of exclusions", "exclusions"),
    46: ("Statistics of the features", "selected"),
    47: ("Performance", "performance"),
    48: ("Against other predictors, results", "rival"),
    49: ("Main findings", ""),
    50: ("Earlier work", ""),
    51: ("Consequences", ""),
    52: ("Strengths and limits", ""),
    53: ("Images and masks shared", ""),
    54: ("Features shared", "data"),
    55: ("Preprocessing shared", "code"),
    56: ("Modelling code shared", "code"),
    57: ("Model shared", "model"),
    58: ("Ready-to-use tool shared", ""),
}


def checklist(record: RunData, made: Provenance) -> pd.DataFrame:
    found = support(record, made)
    rows = _rows("METRICS", _CONDITIONS, found, "Condition ") + _rows("METRICS", _METRICS, found)
    rows += _rows("CLEAR", _CLEAR, found)
    return pd.DataFrame(rows, columns=["guideline", "item", "topic", "status", "note"])


def tally(guideline: str, table: pd.DataFrame) -> str:
    statuses = table["status"][table["item"].str.isdigit()].tolist()
    counts = [f"{statuses.count(each)} {each}" for each in STATUSES if each in statuses]
    return f"Of {len(statuses)} items: {', '.join(counts)} ({SOURCES[guideline]})."


def _rows(
    guideline: str,
    items: Mapping[int, tuple[str, str]],
    found: Mapping[str, Support],
    prefix: str = "",
) -> list[tuple[str, ...]]:
    return [
        (guideline, f"{prefix}{number}", topic, *(found[name] if name else (AUTHOR, "")))
        for number, (topic, name) in items.items()
    ]
