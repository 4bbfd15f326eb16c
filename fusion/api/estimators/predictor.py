"""The saved predictor as a scikit-learn estimator."""

import warnings
from ast import literal_eval
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, RegressorTags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_consistent_length, check_is_fitted
from xarray import DataArray

from fusion.errors import InputError, listed
from fusion.features.cache.store import Cache
from fusion.features.table.from_arrays import table_of
from fusion.features.table.limits import check_views
from fusion.interfaces import Floats, Integers
from fusion.prediction.align import features_of
from fusion.prediction.file import Member, SavedPredictor
from fusion.prediction.new_samples.read import Request, read_new
from fusion.prediction.predict import Caller
from fusion.prediction.retrain import retrained
from fusion.tasks import Runner
from fusion.tasks.failures import blaming_plugins


class Predictor(BaseEstimator):  # type: ignore[misc]
    """A run's `best` or `blend`, from `Result.predictor`.

    `X` is a dict of views as `compare` takes, a DataFrame of named features, an array with the
    columns `feature_names_in_`, a table from `feature_table`, or the path of a manifest. There is
    one answer for each sample. `subjects`, `samples` and `sites` describe the rows of the first
    three; without them, each row is a subject of its own.

    A sample that cannot be compared with the training ones gets no call: its class is None (NaN
    if the classes are numbers), its value and probabilities are NaN, and a warning says why.

    Parameters
    ----------
    saved : SavedPredictor
        What a run stored: its training features and its picked candidates.
    use : {"best", "blend"}
        Which of the two to predict with.
    withhold : bool
        If False, such a sample gets its call all the same, with the warning.
    """

    def __init__(self, saved: SavedPredictor, use: str = "best", withhold: bool = True) -> None:
        self.saved = saved
        self.use = use
        self.withhold = withhold

    @blaming_plugins()
    def fit(self, X: Any, y: Any = None, **rows: Any) -> Self:
        """Train the same candidates on other data, and calibrate them by folds over subjects."""
        members = self.saved.method(self.use).members
        table = self._table(X, members, self.saved.data.outcome.columns_of(y), **rows)
        if y is None and not (table["label"] != "").any():
            raise InputError("Pass y, with a label for each row, or a table from feature_table.")
        return self.trained_as(retrained(self.saved, self.use, table))

    @blaming_plugins()
    def trained_as(self, saved: SavedPredictor) -> Self:
        """Fit the models of `saved` to its own training rows, so that predicting fits nothing."""
        self._caller = Caller(saved, self.use)
        self.used_ = self._caller.fitted.members_used
        self.trained_ = saved
        self.feature_names_in_ = np.array(list(self._channels()), object)
        self.n_features_in_ = len(self.feature_names_in_)
        if saved.data.outcome.classes:
            self.classes_ = _values(saved.data.outcome.classes)[self._columns()]
        return self

    @blaming_plugins()
    def predict_table(self, X: Any, times: Any = None, **rows: Any) -> pd.DataFrame:
        """Return the table of `fusion.predict`, with each subject's prediction and the flags."""
        check_is_fitted(self)
        table = self._table(X, self.used_, {}, **rows)
        return self._caller.predictions(table, self.withhold, times=times)

    def predict(self, X: Any, **rows: Any) -> Any:
        """Return the class, by the threshold chosen in training, or the value or the risk."""
        called, classes = self._warned(X, rows)["prediction"], self.trained_.data.outcome.classes
        if not classes:
            return called.to_numpy()
        values = _values(classes)
        if called.isna().any():
            values = np.append(values, np.array([np.nan if values.dtype.kind in "if" else None]))
        return values[[classes.index(name) if name in classes else -1 for name in called]]

    @available_if(lambda self: self.saved.data.outcome.has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any, **rows: Any) -> Floats:
        """Return calibrated probabilities, with a column for each of `classes_`."""
        frame, classes = self._warned(X, rows), self.trained_.data.outcome.classes
        if len(classes) == 2:
            shares = np.column_stack([1 - frame["probability"], frame["probability"]])
        else:
            shares = frame[[f"probability_{name}" for name in classes]].to_numpy()
        return np.asarray(shares[:, self._columns()])

    @available_if(lambda self: self.saved.data.outcome.is_time_to_event)  # type: ignore[untyped-decorator]
    def predict_survival(self, X: Any, times: Any = None, **rows: Any) -> Floats:
        """Return survival as (samples, times). The default time is the run's horizon."""
        frame = self._warned(X, {"times": times, **rows})
        return np.asarray(frame.filter(regex="^survival_"), float)

    def score(self, X: Any, y: Any, **rows: Any) -> float:
        """Return the accuracy, R² for a continuous target, or Harrell's C for a time to an event.

        There, as in `fit`, `y` has two columns: the durations and the events.
        A sample without a call counts as a mistake, or as a prediction of the training mean.
        """
        called, data = self.predict(X, **rows), self.trained_.data
        check_consistent_length(y, called)
        return data.outcome.score_calls(np.asarray(y), called, self._caller.fitted.prior)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        if self.saved.data.outcome.estimator_type == "classifier":
            return replace(tags, estimator_type="classifier", classifier_tags=ClassifierTags())
        return replace(tags, estimator_type="regressor", regressor_tags=RegressorTags())

    def _warned(self, given: Any, rows: Mapping[str, Any]) -> pd.DataFrame:
        frame = self.predict_table(given, **rows)
        for note in frame.attrs["notes"]:
            warnings.warn(note, stacklevel=3)
        return frame

    def _columns(self) -> Integers:
        """Classes are sorted, as scikit-learn has them, unless they have an order of their own."""
        outcome = self.trained_.data.outcome
        return (
            np.arange(len(outcome.classes))
            if outcome.ordered
            else np.argsort(_values(outcome.classes))
        )

    def _channels(self) -> dict[str, str]:
        sets = self.saved.data.sets.values()
        return {n: c for each in sets for n, c in zip(each.names, each.channels, strict=True)}

    def _table(
        self,
        given: Any,
        members: Sequence[Member],
        labels: Mapping[str, Any],
        *,
        subjects: Any = None,
        samples: Any = None,
        sites: Any = None,
    ) -> DataArray:
        rows = {**labels, "subject": subjects, "sample": samples, "site": sites}
        needed = features_of(self.saved.data, members)
        if isinstance(given, DataArray | str | Path):
            if any(each is not None for each in rows.values()):
                raise InputError("A table or manifest describes its own rows. Pass it alone.")
            if isinstance(given, DataArray):
                return given
            request = Request(
                Path(given), None, {}, Cache.default(), Runner(None), self.saved.is_from_0_2_0
            )
            return read_new(self.saved.reading, needed, request)
        check_views(given if isinstance(given, Mapping) else {"X": given}, {})
        views = self._views(given, needed)
        if all(each is None for each in labels.values()):
            rows["label"] = next(iter(views.values()))
            indexed = isinstance(rows["label"], pd.DataFrame | pd.Series)
            blank = [""] * len(rows["label"])
            rows["label"] = pd.Series(blank, rows["label"].index) if indexed else blank
        return table_of(views, rows, subjects is None, are_new=True)

    def _views(self, given: Any, needed: Mapping[str, str]) -> dict[str, Any]:
        channels = dict.fromkeys(needed.values())
        if not isinstance(given, Mapping):
            names = list(self._channels())
            if not isinstance(given, pd.DataFrame):
                if np.shape(given)[1:] != (len(names),):
                    raise InputError(
                        f"X has shape {np.shape(given)}, not (rows, {len(names)}). Give the "
                        "columns in `feature_names_in_`, or a dict of views."
                    )
                given = pd.DataFrame(np.asarray(given), columns=names)
            if absent := [name for name in needed if name not in given]:
                raise InputError(f"X lacks the columns {listed(absent, 5)}. Add them.")
            return {c: given[[n for n in needed if needed[n] == c]] for c in channels}
        if absent := [name for name in channels if name not in given]:
            raise InputError(f"The predictor needs the view {listed(absent)}. Add it to X.")
        for name in channels:
            width, trained = (*np.shape(given[name]), 1)[1], self.saved.reading.widths[name]
            named = isinstance(given[name], pd.DataFrame) and given[name].columns.is_unique
            if width != trained and not named:
                raise InputError(
                    f"The view {name} has {width} columns, and had {trained} in training. "
                    "Give the same features."
                )
        return {name: given[name] for name in channels}


def _values(classes: Sequence[str]) -> Any:
    """Labels are kept as text. Those that were numbers or booleans become so again."""
    with suppress(ValueError, SyntaxError, TypeError):
        values = np.array([literal_eval(name) for name in classes])
        if values.dtype.kind in "bif" and list(map(str, values.tolist())) == list(classes):
            return values
    return np.array(classes)
