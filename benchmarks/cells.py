"""Times `cell_measurements` beside cp_measure, on 10,000 real cells in five channels.

    python -m benchmarks.cells [default] [numba]

It needs `pip install cp_measure`, whose two backends can be named.
Each family of features is timed alone, then the four for which cp_measure has numba code in one
call, and then all five.
"""

import math
import sys
import time
from functools import partial
from itertools import combinations

import numpy as np
import tifffile

import fusion
from benchmarks.timing import DATA, race

FAMILIES = ("intensity", "texture", "shape", "colocalisation", "neighbours")
BACKENDS = {"default": None, "numba": "numba"}
CELLS = 10_000


def mosaic(cells):
    """Lay the three images of imc-pancreas side by side until they hold so many cells."""
    side = math.ceil((cells / 113) ** 0.5)
    stack = np.zeros((5, 100 * side, 100 * side), np.float32)
    labels = np.zeros(stack.shape[1:], np.int32)
    for at, (row, column) in enumerate(np.ndindex(side, side)):
        name = DATA / "imc-pancreas" / ("E34", "G01", "J02")[at % 3]
        box = np.s_[..., 100 * row : 100 * row + 100, 100 * column : 100 * column + 100]
        own = np.unique(tifffile.imread(f"{name}_mask.tiff"), return_inverse=True)[1]
        stack[box], labels[box] = (
            tifffile.imread(f"{name}_imc.tiff"),
            (own + labels.max()) * (own > 0),
        )
    labels[labels > cells] = 0
    height = labels.any(axis=1).nonzero()[0][-1] + 1
    return stack[:, :height] / stack.max(), labels[:height]


def with_cp_measure(stack, labels, families=FAMILIES, backend=None):
    """Ask cp_measure for the same families, with the same settings and no optional feature."""
    import cp_measure
    from cp_measure import bulk

    cp_measure.set_accelerator(backend)
    core = bulk.get_core_measurements(sanitize=False)
    paired = bulk.get_correlation_measurements(sanitize=False)
    for channel in stack:
        if "intensity" in families:
            core["intensity"](labels, channel, edge_measurements=False)
        if "texture" in families:
            core["texture"](labels, channel, scale=1, gray_levels=8)
    if "shape" in families:
        core["sizeshape"](labels, None, new_features=False)
    for a, b in combinations(stack, 2) if "colocalisation" in families else ():
        paired["pearson"](a, b, labels)
        paired["manders_fold"](a, b, labels)
    if "neighbours" in families:
        bulk.get_multimask_measurements()["neighbors"](labels, labels, "Adjacent")


def main(backends):
    stack, labels = mosaic(CELLS)
    print(f"{labels.max():,} cells. CPU seconds, and how many times as long cp_measure takes:")
    print(f"| Family | fusion | {' | '.join(backends)} |")
    rows = {each: (each,) for each in FAMILIES} | {"first four": FAMILIES[:4], "all": FAMILIES}
    peers = {
        family: [_time_peer(stack, labels, (family,), BACKENDS[name]) for name in backends]
        for family in FAMILIES
    }
    for name, families in rows.items():
        ours = partial(
            fusion.extract, [stack], "cell_measurements", masks=[labels], measure=families, jobs=1
        )
        own = race({"": ours}, clock=time.process_time)[""]
        theirs = np.sum([peers[family] for family in families], axis=0)
        columns = " | ".join(f"{each:.3g} ({each / own:.1f})" for each in theirs)
        print(f"| {name} | {own:.3g} | {columns} |", flush=True)


def _time_peer(stack, labels, families, backend):
    with_cp_measure(*mosaic(100), families, backend)  # It compiles on a small image.
    run = partial(with_cp_measure, stack, labels, families, backend)
    return race({"": run}, 3, clock=time.process_time, budget=2, warm_up=False)[""]


if __name__ == "__main__":
    main(sys.argv[1:] or list(BACKENDS))
