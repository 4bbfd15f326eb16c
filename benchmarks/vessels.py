"""`vessels` beside skeletonize, a distance transform and skan: python -m benchmarks.vessels"""

import time
import tracemalloc
from functools import partial

import numpy as np
import tifffile
from PIL import Image
from scipy.ndimage import distance_transform_edt
from skimage.morphology import skeletonize

import fusion
from benchmarks.timing import DATA, race


def peer(mask, spacing):
    from skan import Skeleton, summarize

    skeleton = skeletonize(mask)
    radii = distance_transform_edt(mask, spacing)[skeleton]
    branches = summarize(Skeleton(skeleton, spacing=spacing), separator="_")
    return branches["branch_distance"].sum(), 2 * radii.mean()


def ours(mask, spacing):
    return fusion.extract([mask], "vessels", spacing=spacing, jobs=1).loc[0, ["length", "diameter"]]


def seconds(run):
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def main():
    retina = np.asarray(Image.open(DATA / "chase-db1" / "Image_01L_1stHO.png")) > 0
    labels = DATA / "vesselnn-2p" / "labels"
    stack = tifffile.imread(labels / "poon2015_BBB_noLeakage_manualLabel_v2.tif") > 0
    wide = tifffile.imread(labels / "burgess2014_tgMouse_labels_v1.tif") > 0
    cases = {"retina": retina, "capillaries": stack, "wide vessels": wide}
    for name, mask in cases.items():
        spacing = (5, 1, 1)[-mask.ndim :]
        runs = {"vessels": partial(ours, mask, spacing), "peer": partial(peer, mask, spacing)}
        first = {who: seconds(run) for who, run in runs.items()}
        times = race(runs, rounds=3)
        ratio = times["peer"] / times["vessels"]
        print(f"{name} {mask.shape}, {mask.mean():.0%} vessel: {ratio:.1f} times as fast")
        for who, run in runs.items():
            length, diameter = run()
            print(
                f"  {who}: {1000 * times[who]:.0f} ms (first call {first[who]:.1f} s), "
                f"length {length:.0f}, diameter {diameter:.1f}"
            )
    full = np.pad(stack[:, :256], [(0, 768 - len(stack)), (0, 0), (0, 0)], "symmetric")[..., :270]
    tracemalloc.start()
    took = seconds(partial(ours, full, (5, 1, 1)))
    peak = tracemalloc.get_traced_memory()[1]
    print(f"Mirrored to {full.shape}, {full.mean():.0%} vessel: {took:.1f} s, {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
