"""The errors of vessel diameters on simulated tubes, from the grey values and from a mask alone.

python -m benchmarks.vessel_diameters
"""

import numpy as np

import fusion

PROFILES = {
    "flat": lambda away, width: np.clip(width / 2 + 0.5 - away, 0, 1),
    "Gaussian": lambda away, width: 0.5 ** (2 * away / width) ** 2,
    "exponential": lambda away, width: 0.5 ** (2 * away / width),
}
TUBES = {2: 40, 3: 20}


def tube(ndim: int, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """Each pixel's distance from a random line, and a width for it."""
    width = rng.uniform(3, 12 if ndim == 2 else 6)
    side, way = 96 if ndim == 2 else 36, rng.normal(size=ndim)
    places = np.moveaxis(np.indices((side,) * ndim), 0, -1) - side / 2 - rng.random(ndim)
    places -= (places @ way / (way @ way))[..., None] * way
    return np.linalg.norm(places, axis=-1), width


def errors(images: list[np.ndarray], widths: list[float]) -> str:
    found = fusion.extract(images, "vessels")["diameter"].to_numpy() / widths - 1
    return f"{found.mean():+.1%} ({abs(found).max():.1%})"


if __name__ == "__main__":
    for ndim, count in TUBES.items():
        rng = np.random.default_rng(ndim)
        tubes = [tube(ndim, rng) for _ in range(count)]
        widths = [width for _, width in tubes]
        for noise in (0.02, 0.05, 0.1):
            cells = [
                errors([rng.normal(profile(*each), noise) for each in tubes], widths)
                for profile in PROFILES.values()
            ]
            print(f"| {ndim}D, noise of {noise:.0%} | {' | '.join(cells)} |")
        print(f"{ndim}D masks: {errors([away < width / 2 for away, width in tubes], widths)}")
