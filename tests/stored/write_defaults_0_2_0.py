"""How `defaults_0_2_0` was written, by release 0.2.0. It is a record: never write it again.

Its predictors rely on defaults, on what modalities propose, or on the order in which that release
narrowed and fused features. All data are simulated.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import fusion
from fusion.prediction import file as predictor

HERE = Path(__file__).resolve().parent
OUT = HERE / "defaults_0_2_0"
QUICK = {"folds": 2, "repeats": 1, "permutations": 0, "nested": False, "search": "together"}
TABLES = {
    "kernel-cleanse": {"strategies": "kernel", "models": "kernel_ridge", "cleanse": True},
    "kernel-selector": {"strategies": "kernel", "models": "ridge", "selectors": "sfs", "keep": 4},
    "cca-cleanse": {"strategies": "cca", "models": "knn", "cleanse": True},
    "stacking": {"strategies": "stacking", "models": "lda"},
    "forest-selector": {"models": "fast_rf", "selectors": "relief", "keep": 6},
}
IMAGES = {
    "ct": ("padded", {"steps": ["gaussian"]}),
    "shg": ("screen", {"steps": ["tiles"]}),
    "confocal": ("nadh", {}),
}


def save(name, result, manifest):
    predictor.write(result.kept, OUT / f"{name}.npz")
    scores = fusion.predict(OUT / f"{name}.npz", manifest, jobs=1)["score"]
    return scores.rename(name)


def main():
    OUT.mkdir()
    rng, label = np.random.default_rng(0), np.arange(68) % 2
    columns = ["a_0", "a_1", "b_0", "b_1", "b_2", "b_3"]
    values = rng.normal(size=(68, 6)) + np.outer(label, [1.2, 0.8, 1.2, 0.8, 0, 0])
    table = pd.DataFrame(values.round(3), columns=columns)
    table["b_3"] = 2 * table["b_0"]
    table[60:].to_csv(OUT / "new.csv", index=False)
    views, scores = {view: table[:60].filter(like=f"{view}_") for view in "ab"}, []
    for name, options in TABLES.items():
        result = fusion.compare(views, label[:60], np.arange(60), jobs=1, **QUICK, **options)
        assert result.summary["best"]["views"] == ["a", "b"], name
        scores.append(save(name, result, OUT / "new.csv"))
    manifest = HERE / "release_0_2_0/pictures/cohort/manifest.csv"
    for name, (column, more) in IMAGES.items():
        roles = {"manifest": manifest, "label": "label", "subject": "subject", "images": column}
        study = {"cohort": roles, "modalities": {column: {"use": name}}, **more}
        study["compare"] = {"models": "ridge", **QUICK}
        scores.append(save(name, fusion.run(fusion.Study.checked(study), jobs=1), manifest))
    pd.concat(scores, axis=1).to_csv(OUT / "scores.csv", index=False)


if __name__ == "__main__":
    main()
