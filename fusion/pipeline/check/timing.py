"""Times the extraction of a few samples, to tell how long a cohort's will take."""

import time

import numpy as np

from fusion.features.extraction.sample_job import PendingSample
from fusion.pipeline.check.sheet import spread
from fusion.pipeline.preflight import (
    Preflight,
)

TRIALS = 5
TRIAL_SECONDS = 5
"""No further sample is timed after this long."""
LONG_SECONDS, MANY_PIXELS = 20, 10_000_000
"""A first sample that is this slow and large is not timed again to tell loading from measuring.

A small one is, since its time may have gone into compiling code or loading a network.
"""


def time_extraction(found: Preflight) -> tuple[float, float]:
    """Estimate the seconds for loading the extractors, and for measuring the whole cohort.

    A few samples are measured to find out. If one is refused, that joins `found.problems`.
    """

    def pixels(sample: PendingSample) -> int:
        return sum(int(np.prod(band.shape)) for band in sample.outline.facts.bands.values())

    by_size = sorted(found.samples, key=pixels)
    trials = spread(by_size, TRIALS)
    trials = trials[len(trials) // 2 :] + trials[: len(trials) // 2]  # The median one first.
    seconds: list[float] = []
    for sample in trials[:1] + trials:
        start = time.perf_counter()
        if isinstance(answer := found.job.finish(sample), list):
            found.problems.extend(answer)
        seconds.append(time.perf_counter() - start)
        if seconds[0] > LONG_SECONDS and pixels(trials[0]) > MANY_PIXELS:
            return 0.0, seconds[0] * len(by_size)
        if sum(seconds[1:]) > TRIAL_SECONDS:
            break
    if not seconds:
        return 0.0, 0.0
    return max(seconds[0] - seconds[1], 0), float(np.mean(seconds[1:])) * len(by_size)
