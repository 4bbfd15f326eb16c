"""Tubeness, and a volume of skin to its features, beside scikit-image and skan.

python -m benchmarks.rsom          the two races
python -m benchmarks.rsom memory   the peak of `fusion extract` on two bands of 768 x 256 x 270
"""

import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import skan
import tifffile
from scipy import ndimage
from scipy.io import savemat
from skimage import filters, morphology

import fusion
from benchmarks.timing import DATA, race
from fusion_plugins.demos import skin
from fusion_plugins.steps.skin.layers import layers_of
from fusion_plugins.tubeness import sato


def tubeness() -> None:
    stack = tifffile.imread(next(DATA.glob("vesselnn-2p/denoised/*tgMouse*")))
    found = {}
    times = race(
        {
            "fusion": lambda: found.update(ours=sato(stack, [1, 2, 3])),
            "peer": lambda: found.update(peer=filters.sato(stack, [1, 2, 3], black_ridges=False)),
        },
        rounds=1,
    )
    error = np.abs(found["ours"] - found["peer"]).max() / found["peer"].max()
    show(f"Tubeness, {stack.shape}, within {error:.0e} of the maximum", times)


def ours(bands: list[np.ndarray], voxel: float) -> object:
    spacing = dict.fromkeys("zyx", voxel)
    images = [fusion.as_image(band, "zyx", spacing=spacing, unit="µm") for band in bands]
    sample = fusion.Sample("scan", dict(zip(("low", "high"), images, strict=True)))
    for name in ("skin_projection", "skin"):
        sample = fusion.create(fusion.Step, name).apply(sample)
    vessels = fusion.create(fusion.Extractor, "vessels")
    return [
        vessels.extract([fusion.Region.of(image, sample.masks[name], fusion.spacing_of(image))])
        for name, image in sample.images.items()
    ]


def peer(bands: list[np.ndarray], voxel: float) -> object:
    """The same scales and slices, and our layers, which neither library has."""
    grey = np.mean([band / band.max() for band in bands], axis=0).swapaxes(0, 1)
    sigmas, rows = [sigma / voxel for sigma in (12, 20, 32)], []
    for slices in (grey.max(axis=0, keepdims=True), grey):
        tubes = np.array([filters.sato(each, sigmas, black_ridges=False) for each in slices])
        local = np.array([filters.threshold_local(each, 39, "mean") for each in tubes])
        vessels = tubes > np.maximum(local, 0.2 * np.quantile(tubes, 0.999))
        for layer in layers_of(slices, [voxel] * 3, 30):
            mask = (vessels & layer).squeeze()
            skeleton = morphology.skeletonize(mask)
            radii = ndimage.distance_transform_edt(mask, voxel) * skeleton
            rows.append(skan.summarize(skan.Skeleton(radii, spacing=voxel), separator="_"))
    return rows


def simulated(shape: tuple[int, int, int], stretch: tuple[float, ...]) -> list[np.ndarray]:
    """The demo's skin on a finer grid, repeated to fill `shape`."""
    rng = np.random.default_rng(0)
    bands = [ndimage.zoom(b, stretch, order=1) for b in skin.scanned(skin.graph(rng, 0.3), rng)]
    missing = [(0, max(n - have, 0)) for n, have in zip(shape, bands[0].shape, strict=True)]
    return [np.pad(b, missing, "wrap")[tuple(map(slice, shape))] for b in bands]


def features() -> None:
    bands = simulated((112, 160, 320), tuple(step / 10 for step in skin.VOXEL))
    times = race({"fusion": lambda: ours(bands, 10), "peer": lambda: peer(bands, 10)}, rounds=2)
    show(f"Simulated volume to features, {bands[0].shape}", times)


def memory() -> None:
    with TemporaryDirectory() as place:
        folder = Path(place)
        for name, band in zip(
            ("low", "high"), simulated((768, 256, 270), (6.86, 2.67, 1)), strict=True
        ):
            savemat(folder / f"{name}.mat", {"R": band.astype(float)})
        (folder / "manifest.csv").write_text("subject,low,high\na,low.mat,high.mat\n")
        (folder / "study.toml").write_text(
            '[cohort]\nmanifest = "manifest.csv"\nsubject = "subject"\naxes = "zyx"\n'
            'spacing = [1.5, 7.5, 15]\nunit = "um"\n'
            '[modalities]\nrsom = { bands = { low = "low", high = "high" } }\n'
        )
        command = "-m fusion extract study.toml --out features.csv --jobs 1 --no-cache"
        start = time.perf_counter()
        subprocess.run([sys.executable, *command.split()], cwd=folder, check=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
    print(
        f"Two float64 bands of 768 x 256 x 270: {peak:.2f} GB, {time.perf_counter() - start:.0f} s"
    )


def show(title: str, times: dict[str, float]) -> None:
    own, other = times["fusion"], times["peer"]
    print(f"{title}: {own:.2f} s against {other:.2f} s, {other / own:.1f} times as fast")


if __name__ == "__main__":
    if sys.argv[1:] == ["memory"]:
        memory()
    else:
        tubeness()
        features()
