"""Sets the ICCs and their speed beside pingouin's, which has to be installed.

    python -m benchmarks.robustness DATA

DATA holds `prostate-retest` and `radmlbench`.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pingouin

import fusion

FORMS = ("ICC(1,1)", "ICC(2,1)", "ICC(3,1)")
"""They are the first three rows of pingouin's table."""
CHECKED = 100


def by_pingouin(frames, feature):
    long = pd.concat([each[feature] for each in frames], keys=range(len(frames))).dropna()
    long = long.rename_axis(["reader", "subject"]).rename("value").reset_index()
    found = pingouin.intraclass_corr(long, "subject", "reader", "value", nan_policy="omit")
    return np.column_stack([found["ICC"], found.filter(like="CI95").iloc[:, 0].tolist()])[:3]


def compare(name, frames):
    features = frames[0].columns
    some = features[:: max(len(features) // CHECKED, 1)]
    start = time.process_time()
    own = [fusion.icc(frames, form=form)[["icc", "low", "high"]] for form in FORMS]
    middle = time.process_time()
    theirs = np.stack([by_pingouin(frames, feature) for feature in some], axis=1)
    peer = (time.process_time() - middle) * len(features) / len(some)
    gap = np.nanmax(np.abs(np.array([each.loc[some] for each in own]) - theirs))
    print(
        f"| {name} | {len(features):,} | {len(some)} | {gap:.0e} | {middle - start:.3f} s "
        f"| {peer:.1f} s |"
    )


def main(data):
    pingouin.options.update({key: None for key in pingouin.options if key.startswith("round")})
    fusion.icc([np.arange(3)] * 2)
    table = pd.read_csv(data / "radmlbench/QIN-HEADNECK.csv.gz")
    readers = [table.filter(like=each) for each in ("manual_", "semiauto_")]
    compare("QIN-HEADNECK", [each.set_axis(readers[0].columns, axis=1) for each in readers])
    table = pd.read_csv(data / "prostate-retest/t2_bin20_3d.csv.gz").sort_values("study")
    table = table[table["segmentedStructure"] == "WholeGland"]
    table = table.set_index(table["study"].str.partition("_")[0]).filter(like="_")
    compare("Prostate, whole gland", [table[::2], table[1::2]])
    values = np.random.default_rng(0).normal(size=(7, 200, 5000))
    compare("Simulated: 200 subjects, 6 times", [pd.DataFrame(values[0] + e) for e in values[1:]])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
