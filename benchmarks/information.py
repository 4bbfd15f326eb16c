"""Times the measures of information beside a PCA per subset: python -m benchmarks.information

There are 5 views of 2,000 x 2,048. scikit-learn is timed on one subset of each size, which counts
for all of that size. `--rows N` scales both sides down.
"""

import argparse
import time
from math import comb

import numpy as np
from scipy.stats import entropy
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

import fusion

VIEWS = 5


def timed(call, *arguments, **settings):
    start = time.perf_counter()
    with threadpool_limits(1):
        answer = call(*arguments, **settings)
    return time.perf_counter() - start, answer


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--defaults", action="store_true", help="Also time controls and intervals.")
    options = parser.parse_args()
    rows, width = options.rows, options.rows * 2048 // 2000
    rng = np.random.default_rng(0)
    shared = rng.normal(size=(rows, 50))
    views = {
        f"v{n}": shared @ rng.normal(size=(50, width)) + 3 * rng.normal(size=(rows, width))
        for n in range(VIEWS)
    }
    fusion.information({"warm": shared}, resamples=5)
    own, table = timed(fusion.information, views, resamples=0, controls=False)
    other = error = 0
    for size in range(1, VIEWS + 1):
        names = list(views)[:size]
        seconds, pca = timed(PCA().fit, scale(np.hstack([views[name] for name in names])))
        other += seconds * comb(VIEWS, size)
        bits = entropy(pca.explained_variance_ratio_, base=2)
        error = max(error, abs(bits - table.loc["+".join(names), "entropy"]))
    print(f"{len(table)} subsets of {rows} x {width}, largest difference {error:.1e} bits")
    print(f"fusion {own:.1f} s, scikit-learn {other:.1f} s: {other / own:.1f} times")
    if options.defaults:
        print(f"With controls and 20 resamples: {timed(fusion.information, views)[0]:.1f} s")


if __name__ == "__main__":
    main()
