"""The saved predictor and its file. docs/how-to/predicting.md describes the format."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fusion.errors import InputError, nearest
from fusion.evaluation.data.average_patches import MOST_ROWS
from fusion.evaluation.data.dataset import Dataset, FeatureMatrix
from fusion.evaluation.inference.calibration import Calibration
from fusion.evaluation.outcomes import stored_outcome
from fusion.evaluation.splits import Split
from fusion.interfaces import Floats, Mask
from fusion.prediction import format_1
from fusion.prediction.feature_ranges import FeatureRanges
from fusion.prediction.new_samples.extraction_spec import ExtractionSpec
from fusion.prediction.stored_filter import pack_filter, unpack_filter
from fusion.storage import read_arrays, write_arrays
from fusion.storage.paths import conceal_paths, reveal_paths
from fusion.study import Level

FORMAT = 2
PREDICTOR = "predictor.npz"
UNNAMED = "No study file or predictor can be saved: an entry was passed as an object."
_PER_ROW = ("targets", "subject", "sample", "site", "augmented")
_SAMPLES, _PATCHES = "samples/", "patches/"
_SETTINGS = ("seed", "harmonise", "averaged", "entries")


class Member(NamedTuple):
    """One candidate of an ensemble, given by the names of its parts."""

    views: list[str]
    features: str
    strategy: str
    model: str


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The predictor `best` or `blend`, which predicts the mean of its members' scores."""

    members: list[Member]
    calibration: dict[str, Calibration]
    """One for a "subject" and one for a "sample", if the outcome has probabilities."""
    expected: Floats
    """What it scored in the run for the held-out subjects of `SavedPredictor.check`."""


@dataclass(frozen=True, eq=False, repr=False)
class SavedPredictor:
    """Everything that is needed to refit a predictor. It names no subject, sample or patch."""

    data: Dataset
    seed: int
    harmonise: bool
    averaged: bool
    """Whether patches were averaged before fitting."""
    entries: dict[str, Any]
    """The metric, and the members' strategies and models, each as a study file would name it."""
    methods: dict[str, Ensemble]
    check: Split
    reading: ExtractionSpec
    balance: bool
    samples: Dataset | None = None
    """Single training samples to compare new ones with, if `data` has only subjects' means."""
    patches: Dataset | None = None
    """Single training patches for the evidence maps, if `data` has only their means."""
    fading: float = 1
    """The factor on its evidence maps, which is below 1 if the run found nothing."""
    confounders: Sequence[str] = ()
    """The differences in acquisition that the run could not tell from its labels."""
    adjusted_for: Sequence[str] = ()
    """Those that followed the labels, and that the run's models and scores allowed for."""
    ignore_acquisition: Sequence[str] = ()
    """The run's setting, for training again."""

    @property
    def is_from_0_2_0(self) -> bool:
        return any(about.get("as_in_0_2_0") for about in self.entries["models"].values())

    @property
    def label_level(self) -> Level:
        return self.data.label_level

    def ranges(self, feature_set: str, of_samples: bool = False) -> FeatureRanges:
        """Return the ranges of the rows that trained the models, or else of `reference_rows`."""
        data = self.reference_rows() if of_samples else self.data.filtered()
        return FeatureRanges.of(data.sets[feature_set])

    def reference_rows(self) -> Dataset:
        """Return the training rows that new ones are compared with."""
        data = self.samples or self.data
        return evenly_spaced(data, ~data.augmented)

    def method(self, use: str) -> Ensemble:
        if use not in self.methods:
            raise InputError(f"There is no predictor '{use}'. {nearest(use, self.methods)}")
        return self.methods[use]

    def __repr__(self) -> str:
        return f"<{' and '.join(self.methods)} of {self.data.subjects} subjects>"


def evenly_spaced(data: Dataset, chosen: Mask) -> Dataset:
    """Return the chosen rows, or evenly spaced ones among them if there are very many."""
    rows = np.flatnonzero(chosen)
    return data.take(rows[:: math.ceil(len(rows) / MOST_ROWS)])


def anonymous_dataset(**fields: Any) -> Dataset:
    """Make a dataset of training rows whose subjects have numbers in place of names."""
    rows, subjects = len(fields["subject"]), fields["subject"].max(initial=-1) + 1
    return Dataset(
        subject_names=np.arange(subjects).astype(str),
        sample_name=np.full(rows, ""),
        patch_name=np.full(rows, ""),
        external=np.zeros(rows, bool),
        train_only=np.zeros(rows, bool),
        **fields,
    )


def write(saved: SavedPredictor, path: Path, folder: Path | None = None) -> None:
    """Write the predictor. If `path` is temporary, `folder` is the run folder that it is for."""
    data, reading = saved.data, saved.reading
    header = {
        "format": FORMAT,
        "task": data.outcome.task,
        "classes": data.outcome.classes,
        "ordered": data.outcome.ordered,
        **data.outcome.settings(),
        "views": data.views,
        "level": data.level,
        "sites": data.site_names.tolist(),
        "sets": {
            name: {"edges": each.edges, "names": each.names, "channels": each.channels}
            | ({"levels": each.levels} if each.levels else {})
            for name, each in data.sets.items()
        },
        **{name: getattr(saved, name) for name in _SETTINGS},
        "methods": {
            name: {
                "members": [member._asdict() for member in each.members],
                "calibration": {level: asdict(one) for level, one in each.calibration.items()},
            }
            for name, each in saved.methods.items()
        },
        "balance": saved.balance,
        "confounders": list(saved.confounders),
        "adjusted_for": list(saved.adjusted_for),
        "ignore_acquisition": list(saved.ignore_acquisition),
        "fading": saved.fading,
        "check_seed": saved.check.seed,
        "reading": {**vars(reading), "files": list(reading.files)},
    }
    of_filter, arrays = pack_filter(data.icc_filter)
    header |= of_filter
    arrays |= _arrays_of(data)
    for prefix, rows in ((_SAMPLES, saved.samples), (_PATCHES, saved.patches)):
        arrays |= {prefix + name: each for name, each in _arrays_of(rows).items()} if rows else {}
    arrays |= {f"check/{name}": each.expected for name, each in saved.methods.items()}
    arrays |= {f"files/{name}": np.frombuffer(b, np.uint8) for name, b in reading.files.items()}
    header = conceal_paths(header, folder or path.parent)
    write_arrays(path, header, {**arrays, "check/held_out": saved.check.test})


def _arrays_of(data: Dataset) -> dict[str, Any]:
    arrays = {name: getattr(data, name) for name in _PER_ROW}
    if data.training_group is not None:
        arrays["training_group"] = data.training_group
    return arrays | {f"values/{at}": each.values for at, each in enumerate(data.sets.values())}


def read(path: Path) -> SavedPredictor:
    """Read a predictor from its file, or from the run folder that holds the file."""
    if not path.exists():
        raise InputError(f"There is no run folder {path}. Check the path.")
    if path.is_dir() and not (path := path / PREDICTOR).is_file():
        raise InputError(
            f"{path.parent} has no {PREDICTOR}. Check the path. A run that only measures "
            "information saves none. Nor does one that was passed an entry as an object: register "
            "the entry, and run again with its name."
        )
    try:
        header, arrays = read_arrays(path)
        header = reveal_paths(header, path.parent)
        if header["format"] == 1:
            header = format_1.upgrade(header)
        if header["format"] == FORMAT:
            return _saved(header, arrays)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is damaged, or is no predictor ({error}). Copy it again, or run again."
        ) from None
    raise InputError(
        f"{path} has format {header['format']}, and this release reads up to format {FORMAT}. "
        "Upgrade fusion."
    )


def _dataset(header: dict[str, Any], arrays: dict[str, Any], prefix: str = "") -> Dataset:
    return anonymous_dataset(
        outcome=stored_outcome(header),
        views=tuple(header["views"]),
        level=header["level"],
        site_names=np.array(header["sites"], str),
        sets={
            name: FeatureMatrix(
                arrays[f"{prefix}values/{at}"], **{k: tuple(v) for k, v in about.items()}
            )
            for at, (name, about) in enumerate(header["sets"].items())
        },
        training_group=arrays.get(f"{prefix}training_group"),
        icc_filter=None if prefix == _SAMPLES else unpack_filter(header, arrays),
        **{name: arrays[prefix + name] for name in _PER_ROW},
    )


def _saved(header: dict[str, Any], arrays: dict[str, Any]) -> SavedPredictor:
    methods = {
        name: Ensemble(
            [Member(**member) for member in each["members"]],
            {level: Calibration(**one) for level, one in each["calibration"].items()},
            arrays[f"check/{name}"],
        )
        for name, each in header["methods"].items()
    }
    files = {name: arrays[f"files/{name}"].tobytes() for name in header["reading"]["files"]}
    held_out = arrays["check/held_out"]
    return SavedPredictor(
        data=_dataset(header, arrays),
        samples=_dataset(header, arrays, _SAMPLES) if f"{_SAMPLES}subject" in arrays else None,
        patches=_dataset(header, arrays, _PATCHES) if f"{_PATCHES}subject" in arrays else None,
        fading=header.get("fading", 1),
        confounders=header.get("confounders", ()),
        adjusted_for=header.get("adjusted_for", ()),
        ignore_acquisition=header.get("ignore_acquisition", ()),
        methods=methods,
        check=Split(~held_out, held_out, header["check_seed"]),
        reading=ExtractionSpec(**{**header["reading"], "files": files}),
        balance=header["balance"],
        **{name: header[name] for name in _SETTINGS},
    )
