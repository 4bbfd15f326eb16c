"""How `harmonised_0_2_0` was written, by release 0.2.0. It is a record: never write it again.

Its predictor was asked to harmonise sites that ComBat cannot adjust. Its simulated features are
whole numbers, and the new samples lie exactly on a tree's cuts, so the last digit decides them.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import fusion
from fusion.prediction import file as predictor

OUT = Path(__file__).resolve().parent / "harmonised_0_2_0"


def main():
    OUT.mkdir()
    rng, label = np.random.default_rng(0), np.arange(40) % 2
    table = pd.DataFrame(2 * (rng.integers(0, 5, (40, 4)) + label[:, None]), columns=list("abcd"))
    new = pd.DataFrame(rng.integers(0, 11, (30, 4)), columns=table.columns).add_prefix("v_")
    new.assign(site="X").to_csv(OUT / "new.csv", index=False)
    options = {"folds": 2, "repeats": 1, "permutations": 0, "nested": False, "jobs": 1}
    options |= {"models": "fast_rf", "harmonise": True, "sites": ["X"] * 39 + ["Y"]}
    result = fusion.compare({"v": table}, label, np.arange(40), **options)
    predictor.write(result.kept, OUT / "predictor.npz")
    fusion.predict(OUT, OUT / "new.csv", jobs=1)["score"].to_csv(OUT / "scores.csv", index=False)


if __name__ == "__main__":
    main()
