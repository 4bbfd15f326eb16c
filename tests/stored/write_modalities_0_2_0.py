"""How `modalities_0_2_0` was written, by release 0.2.0. It is a record: never write it again.

Its study names four modalities and no setting. Its simulated images have what later releases treat
differently: masks, two pixel sizes, two sites, a hot pixel, a blank image and a dark background.
"""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from scipy.ndimage import gaussian_filter

import fusion

OUT = Path(__file__).resolve().parent / "modalities_0_2_0"
KEPT = ("cohort", "study.toml", "summary.json", "result.npz", "predictor.npz")
MODALITIES = {
    "ct": "ct",
    "shg": "shg",
    "trap": "confocal",
    "tpef": {"bands": {"nadh": "nadh", "fad": "fad"}},
}


def write_cohort(folder):
    folder.mkdir(parents=True)
    rng, rows = np.random.default_rng(0), []
    for row in range(10):
        fields = gaussian_filter(rng.normal(size=(5, 24, 24)), (0, 1, 1 + row % 2))
        fields /= fields.std()
        bright = np.clip(fields * 300 + 100, 0, None).astype(np.uint16)
        images = dict(zip(("shg", "trap", "nadh", "fad"), bright + 3, strict=False))
        images["ct"] = (fields[4] * 200).astype(np.int16)
        images["mask"] = np.pad(np.ones((20 - row, 20), np.uint8), ((2, 2 + row), (2, 2)))
        if row == 0:
            images["shg"][9, 9] = 60000
        if row == 1:
            images["shg"][:] = 0
        scale = {"resolution": (1 + row // 6,) * 2, "metadata": {"unit": "um"}, "imagej": True}
        for name, pixels in images.items():
            tifffile.imwrite(folder / f"{name}{row}.tif", pixels, **scale)
        about = {"subject": f"P{row}", "label": "ab"[row % 2], "site": "XY"[row % 4 == 1]}
        rows.append(about | {name: f"{name}{row}.tif" for name in images})
    pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)
    return folder / "manifest.csv"


def main():
    manifest = write_cohort(OUT / "cohort")
    cohort = {"manifest": manifest, "label": "label", "subject": "subject", "site": "site"}
    compare = {"models": "ridge", "search": "together", "repeats": 2, "permutations": 19}
    study = fusion.Study.checked({"cohort": cohort, "modalities": MODALITIES, "compare": compare})
    fusion.run(study, OUT, force=True, jobs=1)
    for path in OUT.iterdir():
        if path.name not in KEPT:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    fusion.predict(OUT, manifest, use="blend", jobs=1).to_csv(OUT / "blend.csv", index=False)


if __name__ == "__main__":
    main()
