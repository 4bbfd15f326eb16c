"""A fitted model as a weighted sum of terms, which is all that an exported predictor keeps."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from fusion.interfaces.entry import Floats

if TYPE_CHECKING:
    from fusion.interfaces.fold import Fold, Subset
    from fusion.interfaces.learning import Model

Shape: TypeAlias = Literal["linear", "tanh", "tanh2"]
Link: TypeAlias = Literal["identity", "logistic", "softmax", "cumulative"]

SHAPES: dict[Shape, Callable[[Floats], Floats]] = {
    "linear": np.positive,
    "tanh": np.tanh,
    "tanh2": lambda values: np.square(np.tanh(values)),
}
MISSING = 1e-12
"""A standardised value this close to 0 is one that a fold has filled in."""


class Factor(NamedTuple):
    """The value shape((x - centre) / scale) - offset of one column, or 0 where x is missing.

    Examples
    --------
    >>> fusion.Factor(column=3, shape="tanh", scale=2.0).centre
    0.0
    """

    column: int
    shape: Shape = "linear"
    centre: float = 0.0
    scale: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True, eq=False)
class Equation:
    """Predicts `link(intercepts + terms @ weights)`. Each term is a product of factors.

    There is one sum for each output. The link "logistic" takes a single sum to a probability, and
    "softmax" takes one for each class. With "cumulative" there is one column of weights, each sum
    is the log odds of a stage later than the first, the second and so on, and each stage gets
    its probability.

    Examples
    --------
    >>> line = fusion.Equation.linear([2.0, -1.0], 0.5)
    >>> line.predict(np.array([[1.0, 1.0], [3.0, np.nan]]))
    array([[1.5],
           [6.5]])
    """

    terms: Sequence[Sequence[Factor]]
    """The factors of each term. Most have one."""
    weights: Floats
    """(terms, sums)"""
    intercepts: Floats
    """(sums,)"""
    link: Link = "identity"
    """What turns the sums into predictions."""

    @classmethod
    def linear(cls, weights: ArrayLike, intercepts: ArrayLike, link: Link = "identity") -> Equation:
        """Make the equation that has one plain term for each column.

        Parameters
        ----------
        weights : array_like of shape (columns,) or (columns, sums)
        intercepts : array_like of shape () or (sums,)
        link : {"identity", "logistic", "softmax", "cumulative"}

        Returns
        -------
        Equation
        """
        table = np.asarray(weights, float)
        terms = [(Factor(column),) for column in range(len(table))]
        constants = np.ravel(intercepts).astype(float)
        return cls(terms, table if table.ndim == 2 else table[:, None], constants, link)

    def renumbered(self, columns: Sequence[int] | Mapping[int, int]) -> Equation:
        """Return the same equation for a table in which column `n` is at `columns[n]`."""
        terms = [[each._replace(column=columns[each.column]) for each in t] for t in self.terms]
        return replace(self, terms=terms)

    def term_values(self, values: Floats) -> Floats:
        """Return the (rows, terms) of (rows, columns) values, in which NaN is missing."""
        factors = [factor for term in self.terms for factor in term]
        if not factors:
            return np.empty((len(values), 0))
        columns, shapes, centre, scale, offset = map(np.array, zip(*factors, strict=True))
        found = (values[:, columns] - centre) / scale
        for name, shape in SHAPES.items():
            found[:, shapes == name] = shape(found[:, shapes == name])
        starts = np.cumsum([0, *map(len, self.terms[:-1])])
        return np.asarray(np.multiply.reduceat(np.nan_to_num(found - offset), starts, axis=1))

    def predict(self, values: Floats) -> Floats:
        """Return the (rows, outputs) predictions, from values in which NaN is missing."""
        from scipy.special import expit, softmax

        sums = self.intercepts + self.term_values(values) @ self.weights
        if self.link == "softmax":
            return np.asarray(softmax(sums, axis=1))
        if self.link == "cumulative":
            return np.asarray(-np.diff(expit(sums), prepend=1, append=0))
        return np.asarray(expit(sums) if self.link == "logistic" else sums)

    def predict_standardised(self, values: Floats) -> Floats:
        """Do the same from features as a fold holds them, with 0 for a missing value."""
        return self.predict(np.where(np.abs(values) > MISSING, values, np.nan))


@runtime_checkable
class HasEquation(Protocol):
    """A model with this member can be stored as parameters, and so `fusion export` takes it."""

    def equation(self, fitted: Any) -> Equation:
        """Return what the `fitted` estimator predicts. No number may be a single row's value."""


@runtime_checkable
class AveragesFits(Protocol):
    """A strategy with this member averages fits of its model, and so `fusion export` takes it."""

    def fits_to_average(self, fold: Fold, subset: Subset, model: Model) -> Mapping[Subset, float]:
        """Return the views of each fit, with its weight among the fits whose views a row has."""
