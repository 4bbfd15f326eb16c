"""Kernel ridge regression on the weighted terms of several views.

A *member* is one way to weigh the terms: evenly, or by their evidence. Each view gives the members'
inner products, and those of a set of views are their sum. So a view is ranked and multiplied out
only once, however many subsets it is in.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import accumulate, pairwise

import numpy as np

from fusion import Floats
from fusion_plugins.models.ranks._kernels import add_gaussian
from fusion_plugins.models.ranks.normal_scores import NormalScores
from fusion_plugins.models.ranks.weights import Evidence, inclusion_probabilities
from fusion_plugins.models.smoothers.matrices import solve, solve_between


class WeightedView:
    """One view's terms, as the even member weighs them and, given `evidence`, the sparse one.

    Its products are (members, rows, training rows + 1): each row's inner product with each
    training row, and last with itself.
    """

    def __init__(self, train: Floats, evidence: Evidence | None) -> None:
        self._scores = scores = NormalScores(train)
        features = max(int(scores.varies.sum()), 1)
        weights = [np.full(train.shape[1], 1 / features)]
        if evidence:
            weights.append(inclusion_probabilities(scores.training_terms, features, evidence))
        self._scales = [np.sqrt(each)[:, None] for each in weights]
        self._train = self._weigh(scores.training_terms)
        self.nbytes = 7 * train.nbytes

    def training_products(self) -> Floats:
        return self._products(self._train)

    def products(self, rows: Floats) -> Floats:
        return self._products(self._weigh(self._scores.terms(rows)))

    def all_products(self, held_out: Floats) -> Floats:
        """Return the products of the training rows, and below them those of `held_out`."""
        return self._products(self._train, self._weigh(self._scores.terms(held_out)))

    def _weigh(self, terms: Floats) -> list[Floats]:
        return [terms[: len(scale)] * scale for scale in self._scales]

    def _products(self, *blocks: Sequence[Floats]) -> Floats:
        """Return the products of blocks of rows, each of which has every member's terms."""
        ends = list(accumulate((members[0].shape[1] for members in blocks), initial=0))
        products = np.empty((len(self._train), ends[-1], self._train[0].shape[1] + 1))
        for members, (start, stop) in zip(blocks, pairwise(ends), strict=True):
            for out, terms, train in zip(
                products[:, start:stop], members, self._train, strict=True
            ):
                np.matmul(terms.T, train, out=out[:, :-1])
                out[:, -1] = np.einsum("ij,ij->j", terms, terms)
        return products


def mix(products: Iterable[Floats], shares: Iterable[float]) -> Floats:
    """Return the weighted sum of the views' products."""
    parts = (
        each if share == 1 else each * share for each, share in zip(products, shares, strict=True)
    )
    total = next(parts)
    for count, each in enumerate(parts):  # The first view's own products must stay as they are.
        total = np.add(total, each, out=total if count else None)
    return total


def predict(products: Floats, penalties: Sequence[float], centred: Floats) -> Floats:
    """Return the members' mean prediction for the rows of `products` below the training rows."""
    rows = len(centred)
    total: Floats | float = 0.0
    for at, penalty in enumerate(penalties):  # One kernel at a time stays in the processor's cache.
        own = products[at : at + 1]
        kernel = add_gaussian(own, own[:, :rows, -1].copy(), rows)[0]
        total = total + solve_between(kernel[rows:], kernel[:rows], penalty, centred)
    return np.asarray(total / len(penalties))


def fit(
    views: Sequence[WeightedView],
    shares: Sequence[float],
    penalties: Sequence[float],
    centred: Floats,
) -> Callable[[Sequence[Floats]], Floats]:
    """Return a function from other rows' views to what `predict` would give for them."""
    products = mix((view.training_products() for view in views), shares)
    norms = products[:, :, -1].copy()
    members = zip(add_gaussian(products, norms, len(centred)), penalties, strict=True)
    duals = np.array([solve(kernel, penalty, centred) for kernel, penalty in members])
    return partial(_predict_new, views, shares, norms, duals)


def _predict_new(
    views: Sequence[WeightedView],
    shares: Sequence[float],
    norms: Floats,
    duals: Floats,
    rows: Sequence[Floats],
) -> Floats:
    products = mix(map(WeightedView.products, views, rows), shares)
    return np.asarray((add_gaussian(products, norms, 0) @ duals).mean(axis=0))
