"""Asks what each view adds to the others, and what the others add to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from fusion.evaluation.added_value.algebra import axes_of
from fusion.evaluation.added_value.cohort import Contrast
from fusion.evaluation.added_value.flips import combine, flip_test, smallest_p
from fusion.evaluation.added_value.gaps import prepare_recorded
from fusion.evaluation.added_value.given import model_label
from fusion.evaluation.added_value.indices import indices_of, unpenalised_terms
from fusion.evaluation.added_value.kernels import kernels_of
from fusion.evaluation.added_value.repeats import beyond_given
from fusion.evaluation.added_value.terms import Block, curves_of, features_near
from fusion.evaluation.data.dataset import Dataset
from fusion.interfaces import Floats, Subset
from fusion.tasks import Runner
from fusion.tasks.threads import single_threaded

LEVEL = 0.05
WEIGHTS = (0.96, 0.02, 0.02)
"""The weights of a monotone effect, of a V-shaped one, and of an interaction."""
AXES_IN_PRODUCTS = 6
REFITS = 2
"""How often an outcome's working targets are computed anew from the given views' model."""


@dataclass(frozen=True)
class AddedValue:
    """The p-values of the directed tests, with one for each view in each array."""

    others_add: Floats
    """That the other views add nothing to this one."""
    view_adds: Floats
    """That this view adds nothing to the others. It is NaN where that was not asked."""
    subjects: int
    smallest_p: float
    """The smallest p-value that so many subjects allow."""

    @property
    def p_value(self) -> float:
        """That some single view holds all there is. It needs no correction for the views."""
        return float(self.others_add.max())

    @property
    def statistics(self) -> Floats:
        """`others_add` as standard normal deviates, which exceed 1.645 where p is below 0.05."""
        return np.asarray(-ndtri(self.others_add.clip(None, 0.999)))

    def corrected(self) -> tuple[Floats, Floats]:
        """Return both arrays, corrected so that any false claim among them has a chance of 5%.

        A view that adds to all the others also adds, with them, to each single one. So that claim
        is made only where these are, and the second array costs the first nothing.
        """
        first, second = _hochberg(self.others_add), _hochberg(self.view_adds)
        implied = [np.delete(first, view).max() for view in range(len(first))]
        return first, np.maximum(second, implied)


@dataclass(frozen=True)
class AddedToReference:
    """The p-values that the other views add nothing to the reference: together, and each."""

    p_value: float
    each: Floats
    left_out: int
    """The number of subjects who were not tested, because of a gap in their reference."""
    smallest_p: float

    def corrected(self) -> Floats:
        """Return `each`, corrected for their number. None adds unless all together do."""
        return np.maximum(_hochberg(self.each), self.p_value)


class Question(NamedTuple):
    """Whether the `added` views tell more of the label than the `given` ones do."""

    given: Subset
    added: Subset


class Answers(NamedTuple):
    """Each question's p-value, if the cohort allows a test."""

    p_values: dict[Question, float]
    left_out: int = 0
    smallest_p: float = 1.0


def added_value(
    data: Dataset, runner: Runner | None = None, each_view: bool = True, reference: Subset = ()
) -> AddedValue | None:
    """Test what the views add to each other, on the cross-validated subjects.

    Without `each_view`, only what the verdict on fusion needs is tested, in half the time. Return
    None if there is one view, or if too few labels differ within the sites and groups. Where a
    view of the `reference` is given, the test is that of `added_to_reference`.
    """
    every = tuple(range(len(data.views)))
    if len(every) < 2:
        return None
    to_each = [Question((view,), every[:view] + every[view + 1 :]) for view in every]
    by_each = [Question(added, given) for given, added in to_each]
    asked = to_each + by_each if each_view else to_each
    strict = [each for each in asked if set(each.given) & set(reference)]
    found, _, smallest = _answer(data, [each for each in asked if each not in strict], runner)
    if not found:
        return None
    if strict:
        found |= dict.fromkeys(strict, 1.0) | _answer(data, strict, runner, reference).p_values
    return AddedValue(
        np.array([found[each] for each in to_each]),
        np.array([found.get(each, np.nan) for each in by_each]),
        int(data.is_cross_validated.sum()),
        smallest,
    )


def added_to_reference(
    data: Dataset, reference: Subset, runner: Runner | None = None
) -> AddedToReference | None:
    """Test whether the other views add to the `reference`, together and each by itself."""
    others = tuple(view for view in range(len(data.views)) if view not in reference)
    asked = [Question(reference, added) for added in (others, *((view,) for view in others))]
    found, left_out, smallest = _answer(data, asked, runner, reference)
    if not found:
        return None
    together, *each = (found[question] for question in asked)
    return AddedToReference(together, np.array(each), left_out, smallest)


def _answer(
    data: Dataset, questions: Sequence[Question], runner: Runner | None, reference: Subset = ()
) -> Answers:
    """Test each question. With a `reference`, more is done to explain the label without imaging."""
    with single_threaded():
        views, contrasts, left_out = prepare_recorded(data, reference)
        parts = [(each, [Block.of(view, each) for view in views]) for each in contrasts]
    if not parts:
        return Answers({})
    asked, test = list(dict.fromkeys(questions)), partial(_over_contrasts, parts, bool(reference))
    p_values = (runner or Runner(1)).map(test, asked, "Added value")
    return Answers(
        dict(zip(asked, p_values, strict=True)),
        left_out,
        smallest_p(max(each.subjects for each in contrasts)),
    )


def _over_contrasts(
    parts: Sequence[tuple[Contrast, Sequence[Block]]], strict: bool, asked: Question
) -> float:
    """Return the p-value over the contrasts, each weighted by how much the label varies in it."""
    p_values = [
        _in_contrast(
            contrast, [blocks[v] for v in asked.given], [blocks[v] for v in asked.added], strict
        )
        for contrast, blocks in parts
    ]
    weights = [float(np.square(contrast.label).mean()) for contrast, _ in parts]
    # Later digits depend on the order in which a library happens to add.
    return float(f"{combine(p_values, weights):.6g}")


def _in_contrast(
    contrast: Contrast, first: Sequence[Block], added: Sequence[Block], strict: bool
) -> float:
    scores, kernels = features_near(first), kernels_of(first, contrast)
    curves, unpenalised = curves_of(scores, contrast, contrast.free), contrast.label[:, :0]
    if strict:
        indices = indices_of(added, contrast.average(scores), curves, contrast)
        curves = np.hstack([curves, curves_of(indices, contrast, contrast.settle)])
        unpenalised = unpenalised_terms(indices, kernels[0], contrast)
    known = np.hstack([each.known for each in added])
    raw = np.hstack([each.values for each in added]), np.hstack([each.folded for each in added])
    straight, folded = (beyond_given(each, known, curves, kernels, contrast) for each in raw)
    leading = axes_of(straight)[0][:, :AXES_IN_PRODUCTS]
    products = contrast.settle(_products(leading, kernels[0].axes[:, :AXES_IN_PRODUCTS]))
    edges = np.cumsum([each.values.shape[1] for each in added])[:-1]

    def test(label: Floats, fixed: Floats, effects: Sequence[Floats]) -> float:
        parts = np.split(effects[0], edges, axis=1), effects[1:2], effects[2:]
        return combine([flip_test(label, each, fixed, contrast.blocks) for each in parts], WEIGHTS)

    model = model_label(curves, unpenalised, kernels, leading, contrast)
    for _ in range(REFITS):
        if not (refitted := contrast.refitted(*model.prior())):
            break
        contrast = refitted
        model = model_label(curves, unpenalised, kernels, leading, contrast)
    whitened = [model(each) for each in (straight, folded, products)]
    fixed = np.hstack([contrast.fixed, model.whitened_terms])
    p_value = test(model(contrast.label), fixed, whitened)
    if not contrast.within:
        return p_value
    # A fit to many cells of few subjects also absorbs how those subjects differ in their response,
    # and they then seem to agree. So they must agree in the features as they were measured, too.
    left = contrast.label - model.fitted(contrast.label)
    return max(p_value, test(left, contrast.fixed, [*raw, products]))


def _products(added: Floats, given: Floats) -> Floats:
    """Return each of the `added` axes times each later one, and times each of the `given`."""
    axes = np.hstack([added, given])
    first, second = np.triu_indices(added.shape[1], 1, axes.shape[1])
    return np.asarray(axes[:, first] * axes[:, second])


def _hochberg(p_values: Floats) -> Floats:
    """Correct by Hochberg's rule, which leaves every claim standing if each holds by itself."""
    order = np.argsort(-p_values, kind="stable")
    corrected = np.empty(len(order))
    corrected[order] = np.minimum.accumulate(p_values[order] * np.arange(1, len(order) + 1))
    return corrected
