"""What only a few entries can do. An entry opts in to each ability."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from fusion.interfaces.entry import Floats
from fusion.interfaces.fold import Fold, Rows, Subset, Task
from fusion.interfaces.learning import Model
from fusion.interfaces.release_0_2_0 import ModelFlags, StepFlags, StrategyFlags


class DirectFit(ABC):
    """A second base class for a model that can be fitted without its scikit-learn estimator.

    A smoother without it calls `smooth` again whenever a saved predictor predicts.
    """

    @abstractmethod
    def fit_directly(self, fold: Fold, subset: Subset) -> Callable[[Rows], Floats]:
        """Fit the model to all the training rows of a fold.

        Parameters
        ----------
        fold : Fold
            Its `train` and `targets` are the training data.
        subset : tuple of int
            The views to use.

        Returns
        -------
        callable
            From `Rows` to what the estimator would predict, of shape (rows, outputs).
        """

    def predict_directly(self, fold: Fold, subsets: Sequence[Subset]) -> Floats:
        """Call `fit_directly`, and predict the held-out rows. Override this only with a shortcut.

        Parameters
        ----------
        fold : Fold
        subsets : sequence of tuple of int
            The views to fit to.

        Returns
        -------
        ndarray of shape (subsets, held-out rows, outputs)
        """
        return np.array([self.fit_directly(fold, subset)(fold.held_out) for subset in subsets])


class NeedsSubjects(ModelFlags):
    """A second base class for a model whose estimator's `fit` takes `subjects`.

    That argument then has a number for each row's subject.
    """

    needs_subjects = True


class NeedsViews:
    """A second base class for a model whose estimator's `fit` takes `views`.

    That argument then has a number for each feature's view.
    """


class ToleratesNoise:
    """A second base class for a model that loses little to a view without signal.

    Where even its best set of views does not clearly follow the labels, the lead of that set is
    mostly luck. Such a model is then given all views.
    """


class NeedsOrder(ModelFlags):
    """A second base class for a model that reads class numbers as stages.

    Such a model is refused for classes that have no order.
    """

    needs_order = True


class ChoosesViews(StrategyFlags):
    """A second base class for a strategy that picks views itself, with `Fold.search`.

    It is one candidate over all the views, and no subsets are searched for it.
    """

    chooses_views = True


class LaysOutPatches(StepFlags):
    """A second base class for a step that does nothing but lay out patches.

    It must do so quickly, from the masks alone, and in the same way for all channels on one grid.
    For a large image it is then given blank channels, and masks that may be Dask arrays.
    """

    lays_out = True


class TakesObjects:
    """A second base class for a step or an extractor that works on each object of a mask.

    In a study that names one, every label of a mask file is read, as with `mask_label = "all"`.
    """


@runtime_checkable
class ProposesSteps(Protocol):
    """A modality with this member has steps that depend on its settings."""

    def proposed_steps(self) -> Sequence[str | Mapping[str, Any]]:
        """Return the steps to use in place of `steps`."""


@runtime_checkable
class PredictsStacks(Protocol):
    """A segmenter with this member is given a whole stack, and not one slice at a time."""

    def predict_stack(self, stack: NDArray[Any], folder: Path | None) -> NDArray[np.float32]:
        """Do what `predict` does, from (slices, channels, y, x) to (outputs, slices, y, x)."""


@runtime_checkable
class SeparatesObjects(Protocol):
    """A segmenter with this member numbers its objects, so that those which touch stay apart."""

    def find_objects(
        self, image: NDArray[Any], spacing: tuple[float, ...], folder: Path | None
    ) -> Sequence[NDArray[Any]] | None:
        """Find the objects of a whole image or stack, in place of `predict` and `cut`.

        Parameters
        ----------
        image : ndarray
            The pixels as (channels, y, x) or (channels, z, y, x).
        spacing : tuple of float
            The pixel size along each axis but the first, in the image's unit.
        folder : Path or None
            The folder that `fit` wrote, or None for a segmenter that does not learn.

        Returns
        -------
        list of ndarray, or None
            For each output, a label image of the shape of one channel: integers, with 0 for the
            background and a positive number for each object. An output that has no objects, such
            as a tissue's outline, may be a boolean mask instead. None says that these settings or
            this model separate nothing, and `predict` and `cut` are then used.
        """


@runtime_checkable
class PicksChannels(Protocol):
    """An untrained segmenter with this member knows its channels by name, such as DAPI."""

    def pick_channels(self, channels: Sequence[str]) -> Sequence[str]:
        """Return those to segment where the user names none. An empty list stands for all."""


@runtime_checkable
class ReadsColour(Protocol):
    """A segmenter with this member sees all of a colour picture from which it picks one colour."""

    def from_colours(self, picture: NDArray[Any]) -> NDArray[Any]:
        """Return the one channel to segment, given red, green and blue along the first axis."""


@runtime_checkable
class ImpliesByTask(Protocol):
    """A strategy or model with this member has unset settings whose values depend on the task."""

    def implied_for(self, task: Task) -> Mapping[str, Any]:
        """Return what `implied` would, for this task."""


@runtime_checkable
class HasLabelFreePart(Protocol):
    """A model with this member is a linear smoother, but for weighing features by the labels.

    The p-value permutes the smoother, and covers the weights by a test of single features.
    """

    def label_free_part(self) -> Model:
        """Return the smoother."""


@runtime_checkable
class DescribesFit(Protocol):
    """A model with this member is described in a run's methods, and not only named."""

    @property
    def fit_in_words(self) -> str:
        """What follows the model's name in a sentence, such as "is a forest of oblique trees"."""


@runtime_checkable
class Voting(Protocol):
    """A model with these two members averages several voters, and their spread is reported."""

    @property
    def voters(self) -> int:
        """How many members, such as trees, it averages."""

    def votes(self, fitted: Any, rows: Floats) -> Floats:
        """Predict with each member of the `fitted` estimator: (voters, rows, classes or 1)."""


@runtime_checkable
class DerivedFeatures(Protocol):
    """A strategy with this member lets a selector rank features that it makes itself."""

    @property
    def selects_among(self) -> str:
        """What the methods call those features, such as "its shared components"."""


@runtime_checkable
class CurveFit(Protocol):
    """A spectrum metric with this member fits a curve, which the report then draws."""

    def fit(self, spectrum: Floats) -> tuple[Mapping[str, float], Floats] | None:
        """Return the parameters and values of the curve through the cumulative shares, if any."""
