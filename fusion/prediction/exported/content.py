"""Converts a fitted candidate to the content of an exported file, and that content to a predictor.

Whatever an exported predictor knows has passed through `content_of`, even if it was never saved.
docs/how-to/exporting.md describes the keys.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from xarray import DataArray

from fusion.errors import InputError
from fusion.evaluation.data.dataset import Dataset, FeatureMatrix
from fusion.evaluation.fitting.rare_values import FEWEST_SUBJECTS
from fusion.evaluation.inference.calibration import Calibration
from fusion.evaluation.outcomes import stored_outcome
from fusion.evaluation.search.candidates import SearchSpace
from fusion.evaluation.splits import Split
from fusion.interfaces import Integers
from fusion.interfaces.parameters.equation import Equation, Factor
from fusion.prediction.exported import coarsen
from fusion.prediction.exported.predictor import USE, ExportedPredictor, Fit, columns_of
from fusion.prediction.exported.raw_equations import fit_raw
from fusion.prediction.exported.setting_files import attach_large, detach_files
from fusion.prediction.exported.view_limits import ViewLimits
from fusion.prediction.file import Ensemble, Member, SavedPredictor, anonymous_dataset
from fusion.prediction.new_samples.extraction_spec import ExtractionSpec
from fusion.prediction.refit import candidates_of
from fusion.prediction.withholding.moments import Moments
from fusion.prediction.withholding.shared_shift import SharedShift
from fusion.prediction.withholding.unlike_features import label_deviation

_COPIED = ("seed", "balance", "averaged", "confounders", "adjusted_for", "ignore_acquisition")


@dataclass(frozen=True)
class Content:
    """An exported predictor as plain data."""

    values: dict[str, Any]
    """What the file holds."""
    files: Mapping[str, bytes]
    """The files that its settings name."""
    large_files: Mapping[str, str]
    """The paths of the files that were too large to copy."""


def content_of(
    saved: SavedPredictor, search_space: SearchSpace, table: DataArray, summary: dict[str, Any]
) -> Content:
    """Reduce the best candidate of `saved`, which was chosen in `search_space`, to parameters."""
    data, method = search_space.data, saved.method(USE)
    (member,), (candidate,) = method.members, candidates_of(data, method.members)
    everyone = Split(~data.is_external, np.zeros(data.subjects, bool), saved.seed)
    fold = search_space.fold(member.features, everyone)
    fits = fit_raw(search_space, fold, candidate)
    used = {column for each in fits for column in columns_of(each.equation)}
    if not used:
        raise InputError(
            f"There is nothing to export: the model uses no feature in which {FEWEST_SUBJECTS} or "
            "more subjects differ from the others. Add subjects or features."
        )
    levels = [each.tolist() for each in fold.coding.seen]
    columns = np.array(sorted(used.union(*(each for each in levels if used.intersection(each)))))
    place = {column: at for at, column in enumerate(columns.tolist())}
    features, limits = _describe_features(saved, member.features, columns)
    calibration, outcome = method.calibration, data.outcome
    if horizon := outcome.horizon:
        truth = replace(saved.data, level="subject").truth
        calibration = {
            n: coarsen.coarse_baseline(c, truth, horizon) for n, c in calibration.items()
        }
    study, files, large = detach_files(_needed_study(saved.reading, features), saved.reading.files)
    values = {
        "summary": summary,
        "task": outcome.task,
        "classes": outcome.classes,
        "ordered": outcome.ordered,
        **outcome.settings(),
        "level": data.level,
        "label_level": saved.label_level,
        **{name: getattr(saved, name) for name in _COPIED},
        "candidate": {**member._asdict(), "views": [*dict.fromkeys(f["view"] for f in features)]},
        "entries": {
            "metric": saved.entries["metric"],
            "strategies": {member.strategy: saved.entries["strategies"][member.strategy]},
            "models": {member.model: saved.entries["models"][member.model]},
        },
        "prior": fold.prior.tolist(),
        "label_deviation": label_deviation(saved.data).tolist(),
        "calibration": {level: asdict(each) for level, each in calibration.items()},
        "features": features,
        "fits": [_describe_fit(each.equation.renumbered(place), each.weight) for each in fits],
        "limits": {view: asdict(each) for view, each in limits.items()},
        "reading": {
            **vars(saved.reading),
            "study": study,
            "files": list(files),
            "acquisition": coarsen.coarse_acquisition(saved.reading.acquisition, table),
            "signatures": {
                column: moments
                for column, each in saved.reading.signatures.items()
                if (moments := coarsen.signature_moments(each))
            },
        },
        "large_files": list(large),
    }
    return Content(values, files, large)


def _describe_features(
    saved: SavedPredictor, name: str, columns: Integers
) -> tuple[list[dict[str, Any]], dict[str, ViewLimits]]:
    """Return what is stored of each of these columns of a feature set, and each view's limits."""
    data = saved.reference_rows()
    features, always = data.sets[name], saved.ranges(name).always
    moments = Moments.of(features.values[:, columns], data.subject).rounded()
    described = [
        {
            "name": features.names[column],
            **({"level": features.levels[column]} if features.is_level[column] else {}),
            "channel": features.channels[column],
            "view": data.views[features.view[column]],
            "always": bool(always[column]),
            **{key: float(each[at]) for key, each in moments._asdict().items()},
        }
        for at, column in enumerate(columns.tolist())
    ]
    classes, limits = data.outcome.membership(data.targets, np.arange(data.rows)), {}
    quantities = columns[~features.is_level[columns]]
    for view, title in enumerate(data.views):
        values = features.values[:, quantities[features.view[quantities] == view]]
        has = ~np.isnan(values).all(axis=1)
        if len(set(data.subject[has])) > 1:
            limits[title] = ViewLimits.of(values[has], data.subject[has], classes[has])
    return described, limits


def _needed_study(reading: ExtractionSpec, features: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the study without the columns and sheets of the views that are not used."""
    channels = {each["channel"] for each in features}
    needed = channels.union(*(reading.changes.get(name, ()) for name in channels))
    views = {name: each for name, each in reading.study.get("views", {}).items() if name in needed}
    return {**reading.study, "views": views}


def _describe_fit(equation: Equation, weight: float) -> dict[str, Any]:
    return {
        "weight": weight,
        "link": equation.link,
        "intercepts": equation.intercepts.tolist(),
        "terms": [
            {"weights": weights, "factors": [factor._asdict() for factor in term]}
            for weights, term in zip(equation.weights.tolist(), equation.terms, strict=True)
        ],
    }


def predictor_of(content: Content) -> ExportedPredictor:
    """Return the predictor that `content` describes."""
    values = content.values
    features, reading, member = values["features"], values["reading"], Member(**values["candidate"])
    calibration = {level: Calibration(**each) for level, each in values["calibration"].items()}
    restored = {
        "study": attach_large(reading["study"], content.large_files),
        "files": content.files,
        "signatures": {
            c: coarsen.stand_in_signatures(**m) for c, m in reading["signatures"].items()
        },
    }
    return ExportedPredictor(
        data=_layout(values, member),
        harmonise=False,
        entries=values["entries"],
        methods={USE: Ensemble([member], calibration, np.empty(0))},
        check=Split(np.empty(0, bool), np.empty(0, bool), 0),
        reading=ExtractionSpec(**(reading | restored)),
        fits=[_fit(**each) for each in values["fits"]],
        prior=np.array(values["prior"]),
        label_deviation=np.array(values["label_deviation"]),
        labelled=values["label_level"],
        moments=Moments(*(np.array([each[key] for each in features]) for key in Moments._fields)),
        always=np.array([each["always"] for each in features]),
        limits={
            view: ViewLimits(each["far"], each["unusual"], SharedShift(**each["shift"]))
            for view, each in values["limits"].items()
        },
        summary=values["summary"],
        **{name: values[name] for name in _COPIED},
    )


def _layout(values: Mapping[str, Any], member: Member) -> Dataset:
    """Return a dataset with the predictor's columns, and no rows."""
    names, channels, levels, views = (
        tuple(each.get(key, "") for each in values["features"])
        for key in ("name", "channel", "level", "view")
    )
    edges, none = (*map(views.index, member.views), len(views)), np.empty(0, np.int64)
    empty = np.empty((0, len(names)))
    features = FeatureMatrix(empty, edges, names, channels, levels if any(levels) else ())
    return anonymous_dataset(
        outcome=stored_outcome(values),
        views=tuple(member.views),
        sets={member.features: features},
        level=values["level"],
        site_names=np.empty(0, str),
        targets=empty[:, :0],
        augmented=none.astype(bool),
        **dict.fromkeys(("subject", "sample", "site"), none),
    )


def _fit(weight: float, link: Any, intercepts: list[float], terms: list[dict[str, Any]]) -> Fit:
    factors = [[Factor(**factor) for factor in term["factors"]] for term in terms]
    weights = np.array([term["weights"] for term in terms] or np.empty((0, len(intercepts))))
    return Fit(Equation(factors, weights, np.array(intercepts), link), weight)
