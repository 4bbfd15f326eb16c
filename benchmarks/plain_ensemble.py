"""The default model written with SciPy and scikit-learn, for two classes and complete features."""

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri
from scipy.stats import rankdata
from sklearn.feature_selection import r_regression
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import linear_kernel, rbf_kernel
from sklearn.preprocessing import StandardScaler

PENALTIES = {"rank_ensemble": (0.3, 2), "rank_ridge": (1,)}


class PlainEnsemble:
    def __init__(self, rows, labels, widths, subjects, penalties):
        scores = ndtri(rankdata(rows, axis=0) / (len(rows) + 1))
        self.knots = np.sort(rows, axis=0).T, np.sort(scores, axis=0).T
        self.scaler = StandardScaler().fit(np.hstack([scores, abs(scores)]))
        terms, self.prior = self.terms(rows), labels.mean()
        means = pd.DataFrame(np.column_stack([terms, labels])).groupby(subjects).mean().to_numpy()
        squares = len(means) * r_regression(means[:, :-1], means[:, -1]) ** 2
        even = 1 / np.repeat(widths, widths)
        sparse = expit(squares / 2 + np.log(np.r_[even, even / 2]))
        self.members = []
        for weights, penalty in zip((even, sparse), penalties, strict=False):
            scale = np.sqrt(weights / (terms[:, : len(weights)].var(axis=0) @ weights))
            train = terms[:, : len(scale)] * scale
            ridge = KernelRidge(alpha=penalty, kernel="precomputed")
            self.members.append(
                (scale, train, ridge.fit(kernel(train, train), labels - self.prior))
            )

    def terms(self, rows):
        scores = np.column_stack(list(map(np.interp, rows.T, *self.knots)))
        return self.scaler.transform(np.hstack([scores, abs(scores)]))

    def predict(self, rows):
        terms = self.terms(rows)
        return self.prior + np.mean(
            [
                ridge.predict(kernel(terms[:, : len(scale)] * scale, train))
                for scale, train, ridge in self.members
            ],
            axis=0,
        )


def kernel(rows, train):
    return linear_kernel(rows, train) + rbf_kernel(rows, train, gamma=0.5)
