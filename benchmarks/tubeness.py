"""The segmenter `tubeness` beside scikit-image's Sato filter and a threshold: Dice and CPU time.

python -m benchmarks.tubeness
"""

import time
import tracemalloc
from functools import partial

import numpy as np
import tifffile
from PIL import Image
from skimage import filters, transform

import fusion
from benchmarks.timing import DATA, race

SEGMENTER = fusion.create(fusion.Segmenter, "tubeness")


def ours(image):
    return SEGMENTER.find_objects(image[None], (1,) * image.ndim, None)[0]


def peer(image, dark):
    """Sato's filter at scikit-image's five default scales, slice by slice, and Otsu's threshold."""
    planes = image.reshape(-1, *image.shape[-2:]).astype(np.float32)
    tubes = np.array([filters.sato(each, black_ridges=dark) for each in planes])
    return (tubes > filters.threshold_otsu(tubes.ravel())).reshape(image.shape)


def dice(found, truth):
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())


def eyes(subjects):
    for name in (f"Image_{subject:02}{side}" for subject in subjects for side in "LR"):
        picture = np.asarray(Image.open(DATA / "chase-db1" / f"{name}.jpg")).transpose(2, 0, 1)
        truth = Image.open(DATA / "chase-db1" / f"{name}_1stHO.png").convert("L")
        yield SEGMENTER.from_colours(picture), np.asarray(truth) > 0


def stacks():
    folders = (sorted((DATA / "vesselnn-2p" / name).iterdir()) for name in ("denoised", "labels"))
    for image, labels in zip(*folders, strict=True):
        yield tifffile.imread(image), tifffile.imread(labels) > 0


def copies(image, truth):
    """Yield each changed copy of a plane, with its name and its reference."""
    for factor in (0.5, 2):
        scaled = transform.rescale(image.astype(float), factor, anti_aliasing=factor < 1)
        yield f"scaled by {factor}", scaled, transform.rescale(1.0 * truth, factor) > 0.5
    yield "noise of SD 5", image + np.random.default_rng(0).normal(0, 5, image.shape), truth
    yield "inverted and offset", 1000.0 - image, truth


def show(title, scores):
    print(
        f"{title}: Dice {np.mean(scores):.3f} ({min(scores):.3f} to {max(scores):.3f})", flush=True
    )


def main():
    groups = {
        "CHASE 1 to 5 (development)": eyes(range(1, 6)),
        "CHASE 6 to 10": eyes(range(6, 11)),
        "CHASE 11 to 14": eyes(range(11, 15)),
        "Five stacks (development)": stacks(),
    }
    for title, cases in groups.items():
        show(title, [dice(ours(image), truth) for image, truth in cases])
    changed = {}
    for case in list(eyes(range(6, 11)))[::2]:
        for name, image, truth in [("as they are", *case), *copies(*case)]:
            changed.setdefault(name, []).append(dice(ours(image), truth))
    for name, scores in changed.items():
        show(f"Left eyes of CHASE 6 to 10, {name}", scores)
    for title, image, dark in (
        ("eye", next(eyes([6]))[0], True),
        ("stack", next(stacks())[0], False),
    ):
        both = {"fusion": partial(ours, image), "peer": partial(peer, image, dark)}
        times = race(both, 1, clock=time.process_time, warm_up=False)
        tracemalloc.start()
        ours(image)
        peak = tracemalloc.get_traced_memory()[1] / image.size
        tracemalloc.stop()
        print(
            f"One {title}, {image.shape}: {times['fusion']:.2f} s, scikit-image "
            f"{times['peer']:.2f} s; {peak:.0f} bytes for each pixel"
        )


if __name__ == "__main__":
    main()
