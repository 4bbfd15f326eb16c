"""Simulated images for training: discs to find, among bars that are just as bright."""

import numpy as np
from skimage import draw

from fusion import Example, Lesson


def example(seed, shape=(64, 64)):
    random, (discs, bars) = np.random.default_rng(seed), np.zeros((2, *shape), bool)
    for _ in range(4):
        discs[draw.disk(random.uniform(0, shape), random.uniform(4, 7), shape=shape)] = True
    for _ in range(4):
        bars[random.integers(shape[0]) :][:2] = True
        bars.T[random.integers(shape[1]) :][:2] = True
    image = 300 + 1000 * (discs | bars) + random.normal(0, 60, shape)
    return Example(image.astype(np.uint16)[None], discs[None], f"s{seed}")


def lesson(folder, progress=lambda stage, done, total: None, examples=None):
    examples = examples or [example(seed) for seed in range(12)]
    return Lesson(examples[2:], examples[:2], folder / "model", folder / "scratch", 0, 1, progress)
