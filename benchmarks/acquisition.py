"""Does the acquisition pass for a finding, or hide one, in simulated cohorts of images?

python -m benchmarks.acquisition [COHORTS] [ARTEFACT...]      50 cohorts for each cell by default
"""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import fusion
from benchmarks.artefacts import ARTEFACTS, EFFECTS, write_cohort
from fusion.tasks import Runner

# The p-value depends neither on the repeats nor on the nesting.
QUICK = {"repeats": 1, "nested": False, "permutations": 199, "skipped_analyses": ["checklists"]}


def p_value(artefact, share, is_real, seed):
    """Return one cohort's p-value, or NaN if the run gives none."""
    effect = EFFECTS[seed % len(EFFECTS)] if is_real else None
    # Cohorts with a real effect are paired with the clean ones. The others are all different.
    seed += 0 if is_real else 1000 * (1 + [None, *ARTEFACTS].index(artefact))
    with TemporaryDirectory() as folder:
        study = write_cohort(Path(folder), seed, artefact, share, effect)
        study = fusion.Study.checked(study | {"compare": QUICK | {"seed": seed}})
        return fusion.run(study, jobs=1, cache=False).summary["p_value"] or np.nan


def p_values(count, *case):
    return np.array(Runner().map(partial(p_value, *case), range(count)))


def main(count, artefacts):
    null, real = p_values(2 * count, None, 0.5, False), p_values(count, None, 0.5, True)
    print(f"clean: p <= 0.05 in {np.mean(null <= 0.05):.1%} without an effect, and in ", end="")
    print(f"{np.mean(real <= 0.05):.1%} with one; {np.isnan([*null, *real]).mean():.1%} have none")
    print(f"{'p <= 0.05':20} {'wholly':>8} {'80%':>8} {'real':>8} {'of clean':>9} {'no p':>8}")
    rows = []
    for artefact in artefacts:
        cases = (1, False), (0.8, False), (0.5, True)
        wholly, mostly, spread = (p_values(count, artefact, *case) for case in cases)
        found = [np.mean(each <= 0.05) for each in (wholly, mostly, spread)]
        rows.append([*found, found[2] / np.mean(real <= 0.05), np.isnan(spread).mean()])
        print(f"{artefact:20}", *(f"{each:8.1%}" for each in rows[-1]), flush=True)
    print(f"{'all':20}", *(f"{each:8.1%}" for each in np.mean(rows, axis=0)))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 50, sys.argv[2:] or ARTEFACTS)
