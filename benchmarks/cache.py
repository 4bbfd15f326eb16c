"""The CPU time spent on features in the sarcoma study, and again with another model.

Each run is a new process on one core. "Features" lasts from working out the first key to the
finished table. "With start-up" adds reading the manifest, and the imports that this sets off.
"""

import os
import subprocess
import sys
import tempfile
import time

from benchmarks.timing import DATA


def run(model):
    import fusion
    from fusion.api import run as running
    from fusion.features.extraction.sample_job import ExtractionJob

    measure, job_of, starts = running.measure_study, ExtractionJob.of, []

    def keyed(*arguments):
        starts.append(time.process_time())
        return job_of(*arguments)

    def timed(*arguments):
        start = time.process_time()
        found = measure(*arguments)
        print(time.process_time() - starts[0], time.process_time() - start)
        return found

    running.measure_study, ExtractionJob.of = timed, keyed
    manifest = DATA / "sts-pet-ct-mr" / "manifest.csv"
    study = {
        "cohort": {"manifest": manifest, "label": "label", "subject": "subject"},
        "features": {"default": ["radiomics", "shape"]},
        "compare": {"models": [model], "repeats": 1, "permutations": 0, "explain": False},
    }
    fusion.run(fusion.Study.checked(study), jobs=1)


def seconds(model, cache):
    command = [sys.executable, "-m", "benchmarks.cache", model]
    printed = subprocess.check_output(command, env=os.environ | {"FUSION_CACHE": cache})
    return [float(each) for each in printed.split()]


def main():
    for _ in range(3):  # The first may compile.
        with tempfile.TemporaryDirectory() as cache:
            times = seconds("ridge", cache), seconds("knn", cache)
        for part, first, again in zip(("features", "with start-up"), *times, strict=True):
            print(f"{part:13} first {first:.2f} s, again {again:.3f} s: {again / first:.1%}")


if __name__ == "__main__":
    run(sys.argv[1]) if sys.argv[1:] else main()
