"""What does exporting cost: in nested score, and in the samples that lose or keep their call?

python -m benchmarks.exporting scores              default runs, and their exports
python -m benchmarks.exporting calls [NAME...]     as benchmarks.withholding, with exports
"""

import sys
from time import process_time

import fusion
from benchmarks import withholding
from benchmarks.survival import HANCOCK
from benchmarks.timing import DATA
from fusion.report.numbers import interval

SURVIVAL = {"duration": "days_to_last_information", "event": "survival_status"}
STUDIES = {
    "sarcoma": ("sts-pet-ct-mr/manifest.csv", {"label": "label", "subject": "subject"}, {}),
    "hancock": ("hancock/targets.csv", {"subject": "patient_id", **SURVIVAL}, HANCOCK),
}
CALLED = ["sarcoma", "Head-Neck-PET-CT", "Song2020", "WORC-Desmoid", "ISPY1", "HCC-TACE-Seg"]
LINEAR = {"sarcoma": "logistic", "hancock": "cox"}


def scores():
    for name, (file, columns, views) in STUDIES.items():
        study = fusion.Study(cohort={"manifest": DATA / file, **columns}, views=views)
        result = fusion.run(study, jobs=1)
        print(name, "run", interval(result.summary["estimate"]))
        for models in ((), LINEAR[name]):
            start, found = process_time(), fusion.export(result, models=models, jobs=1).summary
            seconds = process_time() - start
            print(name, models or "default", interval(found["estimate"]), f"{seconds:.0f} CPU s")


if __name__ == "__main__":
    if sys.argv[1:2] == ["calls"]:
        withholding.main(sys.argv[2:] or CALLED, exported=True)
    else:
        scores()
