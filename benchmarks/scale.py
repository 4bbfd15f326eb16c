"""Time and memory on a large simulated cohort, and on very large simulated images.

    python -m benchmarks.scale [cohort|slide] [--share 0.1]

Memory is the peak of the summed resident sizes of a command and all its processes. At full size
the files take up to 3 GB in the temporary folder, and are deleted afterwards.
"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import tifffile
from scipy.ndimage import gaussian_filter

SUBJECTS, CHANNELS, FIELD = 1000, 5, 512
SLIDES, SIDE, TILE = 6, 20_000, 512
ROLES = "--label label --subject subject"


def run(title: str, command: str, folder: Path) -> float:
    """Run `fusion` with an empty cache, print what it took, and return the seconds."""
    with TemporaryDirectory() as cache:
        start, peak, before = time.perf_counter(), 0, os.times()
        process = psutil.Popen(
            [sys.executable, "-m", "fusion", *command.split()],
            cwd=folder,
            env={**os.environ, "FUSION_CACHE": cache},
            stdout=subprocess.DEVNULL,
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(0.05)
        seconds, cpu = time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])
    if process.returncode:
        sys.exit(f"fusion {command} failed.")
    print(f"{title:<42}{seconds:7.1f} s{cpu:7.1f} s of CPU{peak / 1e9:6.2f} GB", flush=True)
    return seconds


def textures(side: int, count: int) -> np.ndarray:
    """Smoothed noise from 0 to 1, to cut images from."""
    noise = np.random.default_rng(0).normal(size=(count, side, side))
    smooth = gaussian_filter(noise, (0, 2, 2))
    return ((smooth - smooth.min()) / np.ptp(smooth)).astype(np.float32)


def manifest(path: Path, columns: list[str], rows: list[list[str]]) -> None:
    lines = [f"P{n},{'ab'[n % 2]},{','.join(cells)}" for n, cells in enumerate(rows)]
    path.write_text("\n".join([f"subject,label,{','.join(columns)}", *lines]) + "\n")


def cohort(folder: Path, share: float) -> None:
    count, rng = round(SUBJECTS * share), np.random.default_rng(1)
    source, columns = textures(4 * FIELD, CHANNELS), [f"c{n}" for n in range(CHANNELS)]
    rows = [[f"{n}_{column}.tif" for column in columns] for n in range(count)]
    for n, cells in enumerate(rows):
        for texture, name in zip(source, cells, strict=True):
            y, x = rng.integers(3 * FIELD, size=2)
            pixels = texture[y : y + FIELD, x : x + FIELD] * rng.normal(3000 + 100 * (n % 2), 100)
            tifffile.imwrite(folder / name, pixels.astype(np.uint16))

    def extract(size: int, jobs: int) -> float:
        manifest(folder / "part.csv", columns, rows[:size])
        command = f"extract part.csv {ROLES} --jobs {jobs} --out features.csv --force"
        return run(f"extract, {size:,} subjects, --jobs {jobs}", command, folder)

    extract(2, 1)  # Compiles the kernels, if need be.
    fixed, half, one, two = (
        extract(*each) for each in [(2, 1), (count // 2, 1), (count, 1), (count, 2)]
    )
    print(
        f"Twice the samples take {(one - fixed) / (half - fixed):.2f} times as long, less start-up."
    )
    print(
        f"Two cores are {one / two:.2f} times as fast as one, "
        f"or {(one - fixed) / (two - fixed):.2f} times less start-up."
    )
    run(f"compare, {count:,} subjects", f"compare part.csv {ROLES} --out run", folder)


def slide(folder: Path, share: float) -> None:
    side, rng = round(SIDE * share**0.5), np.random.default_rng(2)
    source, corners = np.moveaxis(textures(2 * TILE, 3), 0, -1), range(0, side, TILE)
    stored = {"tile": (TILE, TILE), "compression": "zstd", "bigtiff": True}

    def write(name: str, side: int, colour: bool) -> str:
        pixels = (source * 255).astype(np.uint8) if colour else (source[..., 0] * 4000).astype("u2")
        places = rng.integers(TILE, size=((-(-side // TILE)) ** 2, 2))
        tiles = (pixels[y : y + TILE, x : x + TILE] for y, x in places)
        shape = (side, side, *pixels.shape[2:])
        tifffile.imwrite(folder / name, tiles, shape=shape, dtype=pixels.dtype, **stored)
        return name

    down, across = np.indices((TILE, TILE), np.float32) - side / 2
    disc = (np.hypot(down + y, across + x) < 0.45 * side for y in corners for x in corners)
    tiles = (each.astype(np.uint8) for each in disc)
    tifffile.imwrite(folder / "mask.tif", tiles, shape=(side, side), dtype=np.uint8, **stored)

    for kind, colour, large in (("16-bit", False, 2), ("RGB with a mask", True, 1)):
        # Two cores work on two images at once. A comparison needs a few more subjects.
        sides = [side] * large + [2 * TILE] * (SLIDES - large)
        rows = [[write(f"{n}.tif", each, colour)] for n, each in enumerate(sides)]
        if colour:
            tifffile.imwrite(folder / "small.tif", np.ones((2 * TILE, 2 * TILE), np.uint8))
            rows = [[*row, "mask.tif" if n < large else "small.tif"] for n, row in enumerate(rows)]
        manifest(folder / "m.csv", ["image", "mask"][: 1 + colour], rows)
        outputs = {"extract": "f.csv", "check": "sheet.png", "compare": "run"}
        for name in outputs if colour else ["extract"]:
            command = f"{name} m.csv {ROLES} --tile {TILE} --out {outputs[name]} --force"
            run(f"{name}, {large} of {side:,}², {kind}", command, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["cohort", "slide"])
    parser.add_argument("--share", type=float, default=1, help="of the subjects, and of the pixels")
    given = parser.parse_args()
    for part in (cohort, slide):
        if given.part in (None, part.__name__):
            with TemporaryDirectory() as folder:
                part(Path(folder), given.share)


if __name__ == "__main__":
    main()
