"""The default demo's time and its report's part in it, and then what the osteon and null demos find
over 20 seeds, without explanations or p-values. `--drawing` stops after the first.

The null demo is also run with the 22 subjects of Zhang et al. 2026, where patches leak more.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import fusion

SEEDS = range(20)
TIMED = """
import atexit, time
from fusion.pipeline import analyses, compare
from fusion.cli import main

start = time.perf_counter()
from fusion.report import page
spent = [time.perf_counter() - start]

def timed(work):
    def run(*arguments):
        start = time.perf_counter()
        done = work(*arguments)
        spent.append(time.perf_counter() - start)
        return done
    return run

analyses.render_exhibits = compare.render_exhibits = timed(compare.render_exhibits)
page.write_report = timed(page.write_report)
atexit.register(lambda: print(sum(spent)))
main()
"""
"""The command, which then prints the seconds for matplotlib's import, the figures and page."""


def outcome(demo, seed):
    with tempfile.TemporaryDirectory() as folder:
        study = fusion.Study.read(demo.write(Path(folder), seed))
        compare = study.compare.model_copy(update={"explain": False, "permutations": 0})
        summary = fusion.run(study.model_copy(update={"compare": compare}), cache=False).summary
    single = summary["best_by_size"][0]
    return {
        "protein ranks first among single channels": single["views"] == ["protein"],
        "fusion helps": summary["fusion_verdict"] == "helps",
        "best single channel": single["value"],
        "estimate": summary["estimate"]["value"],
        "fusion_gain": summary["fusion_gain"]["value"],
        "split_by_patch": summary["split_by_patch"],
    }


def drawing():
    """The whole command in a new process, with no cached features. The best of three."""
    runs = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-c", TIMED, "demo", "--out", f"{folder}/run"]
            environment = os.environ | {"FUSION_CACHE": f"{folder}/cache"}
            start = time.perf_counter()
            printed = subprocess.check_output(command, env=environment, text=True)
            runs.append((time.perf_counter() - start, float(printed.split()[-1])))
            size = Path(folder, "run", "report.html").stat().st_size
    whole, drawn = min(runs)
    print(f"default demo: {whole:.1f} s, of which drawing {drawn:.1f} s ({drawn / whole:.0%})")
    print(f"  report.html: {size / 1e6:.1f} MB", flush=True)


def main():
    drawing()
    if "--drawing" in sys.argv:
        return
    for name, settings in [("osteon", {}), ("null", {}), ("null", {"subjects": 22})]:
        demo = fusion.create(fusion.Demo, name, **settings)
        print(f"{name}, {demo.subjects} subjects", flush=True)
        for figure, values in pd.DataFrame([outcome(demo, seed) for seed in SEEDS]).items():
            if values.dtype == bool:
                print(f"  {figure}: {values.sum()} of {len(values)}")
            else:
                print(f"  {figure}: mean {values.mean():.3f}, standard error {values.sem():.3f}")


if __name__ == "__main__":
    main()
