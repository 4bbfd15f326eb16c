"""Measures blind unmixing, and times it beside its peers: python -m benchmarks.spectral"""

import time
import warnings
from functools import partial
from itertools import product

import numpy as np

import fusion
from benchmarks import simulated_spectra as simulated
from benchmarks.timing import DATA
from fusion_plugins.imaging.phasors import phasors
from fusion_plugins.modalities.spectral import find_components
from fusion_plugins.spectroscopy.baseline import baselines

SEEDS = range(100, 120)


def timed(call, rounds=2):
    """Return the least CPU time of a call, and its result."""
    seconds = []
    for _ in range(rounds):
        start, result = time.process_time(), call()
        seconds.append(time.process_time() - start)
    return min(seconds), result


def recovery():
    print("Stacks with 3 to 5 components, all of whose spectra and maps correlate above 0.95")
    kinds = "patches", "mixed", "everywhere"
    for axis, kind, faulty in product((simulated.RAMAN, simulated.STRETCH), kinds, (False, True)):
        recovered = counted = 0
        for seed in SEEDS:
            rng, count = np.random.default_rng(seed), 3 + seed % 3
            spectra = simulated.peaks(rng, axis, count)(axis)
            maps = simulated.maps_of(rng, count, 40, kind)
            stack = simulated.stack_of(rng, spectra, maps, 0.05 if faulty else 0.02, faulty, faulty)
            found = find_components(stack, wavenumbers=axis)
            worst = simulated.worst_correlations(spectra, maps, found.spectra, found.maps)
            recovered += min(worst) > 0.95
            counted += len(found.spectra) == count
        print(
            f"{len(axis)} bands, {kind}, {faulty=}: {recovered} of {len(SEEDS)} ({counted} counted)"
        )


def beside_nmf(name, stack, count, truth=None):
    """Time both without despiking or a baseline. NMF runs until its error is as low, within 1%."""
    from sklearn.decomposition import NMF

    rows = np.maximum(stack.reshape(len(stack), -1).T, 0).astype(np.float32)
    own, found = timed(partial(find_components, rows, count, despike=False, baseline_degree=-1))
    error = np.linalg.norm(rows - found.maps.T @ found.spectra)
    for rounds in (5, 10, 20, 40, 80, 160, 320, 640):
        peer = NMF(count, max_iter=rounds, tol=0, random_state=0)
        with warnings.catch_warnings(action="ignore"):
            other, maps = timed(partial(peer.fit_transform, rows), rounds=1)
        if peer.reconstruction_err_ <= 1.01 * error:
            break
    print(
        f"{name}: fusion {own:.2f} s, NMF {other:.2f} s for {rounds} rounds and "
        f"{peer.reconstruction_err_ / error:.3f} times the error: {other / own:.1f} times. With "
        f"all defaults, {timed(partial(find_components, stack), 1)[0]:.2f} s"
    )
    if truth:
        pairs = (found.spectra, found.maps), (peer.components_, maps.T)
        print("Worst correlations:", *(simulated.worst_correlations(*truth, *p) for p in pairs))


def speed():
    from phasorpy.phasor import phasor_from_signal
    from pybaselines import Baseline

    worm = fusion.read_image(DATA / "srs-celegans/CElegans", stack=True).values
    beside_nmf("srs-celegans", worm, 4)
    rng = np.random.default_rng(0)
    spectra = simulated.peaks(rng, simulated.RAMAN, 4)(simulated.RAMAN)
    maps = simulated.maps_of(rng, 4, 256, "mixed")
    beside_nmf("256 x 256 x 300", simulated.stack_of(rng, spectra, maps), 4, (spectra, maps))

    own, other = (
        timed(call, 5)[0]
        for call in (partial(phasors, worm), partial(phasor_from_signal, worm, axis=0))
    )
    print(f"Phasor: fusion {own:.4f} s, phasorpy {other:.4f} s: {other / own:.1f} times")
    rows, peer = np.load(DATA / "raman-chondro/chondro.npz")["spectra"], Baseline(simulated.RAMAN)
    own = timed(partial(baselines, rows, 5))[0]
    other = timed(lambda: [peer.imodpoly(row, poly_order=5) for row in rows])[0]
    print(f"Baselines: fusion {own:.3f} s, pybaselines {other:.3f} s: {other / own:.1f} times")


if __name__ == "__main__":
    speed()
    recovery()
