"""How many of a real cohort's own samples lose their call, and how many wrong calls get through?

python -m benchmarks.withholding [NAME...]      the cohorts to try, all by default

Each cohort's subjects are held out in five folds. A default comparison on the others gives the
predictor, which is asked about the held-out samples as they are, and after each shift. A call is
"turned" if it was right before the shift and is wrong after it, and "missed" if it is then not
withheld. Shifted images are saved as floating point, so that their bit depth gives nothing away.
"""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import SimpleITK as sitk
from scipy.ndimage import gaussian_filter

import fusion
from benchmarks.timing import DATA
from fusion.prediction.new_samples.read import Request, read_new
from fusion.tasks import Runner

QUICK = {"repeats": 1, "permutations": 0, "nested": False, "analyses": []}
FOLDS = 5
ONE_VIEW = ("gain x 2", "gain x 10")

IMAGE_SHIFTS = {
    "gain x 2": lambda pixels: 2 * pixels,
    "gain x 10": lambda pixels: 10 * pixels,
    "offset": lambda pixels: pixels + 3 * pixels.std(),
    "other units": lambda pixels: 1000 * pixels,
    "blur": lambda pixels: gaussian_filter(pixels, 2),
}
TABLE_SHIFTS = {
    "gain x 2": lambda values: 2 * values,
    "gain x 10": lambda values: 10 * values,
    "offset": lambda values: values + 3 * np.nanstd(values, axis=0),
    "other units": lambda values: values * np.where(np.arange(values.shape[1]) % 10, 1, 1000),
}


def image_cohort(name, column, modalities=None):
    """Return the cohort's table, and the table that each shift of its images gives.

    Shifts of one view change the image in `column`.
    """
    rows = pd.read_csv(DATA / name / "manifest.csv")
    cohort = {"manifest": DATA / name / "manifest.csv", "label": "label", "subject": "subject"}
    study = fusion.Study(cohort=cohort, modalities=modalities or {}, compare=QUICK)
    result = fusion.run(study, jobs=1)
    files = [each for each in rows if rows[each].astype(str).str.contains("/").all()]
    rows[files] = rows[files].map(lambda file: str(DATA / name / file))
    images = [each for each in files if not each.endswith("mask")]
    cases = {title: (shift, images) for title, shift in IMAGE_SHIFTS.items()}
    if len(images) > 1:
        cases |= {f"{title}, one view": (IMAGE_SHIFTS[title], [column]) for title in ONE_VIEW}
    shifted = {}
    for title, (shift, columns) in cases.items():
        with TemporaryDirectory() as folder:
            new = rows.copy()
            for each in columns:
                stems = (Path(folder, f"{each}_{row}") for row in rows.index)
                new[each] = list(map(partial(write_shifted, shift), rows[each], stems))
            new.to_csv(manifest := Path(folder, "manifest.csv"), index=False)
            shifted[title] = measure_as_new(result, manifest)
    return result.features, shifted


def measure_as_new(result, manifest):
    """Measure every view of the manifest's samples once, as any predictor of the run would."""
    table = result.features
    features = dict(zip(table["name"].values, table["channel"].values, strict=True))
    request = Request(manifest, None, {}, None, Runner(1))
    try:
        return read_new(result.saved().reading, features, request)
    except fusion.InputError:  # No sample could be measured, so none gets a call.
        return table.copy(data=np.full(table.shape, np.nan))


def write_shifted(shift, file, stem):
    image = sitk.ReadImage(file, sitk.sitkFloat32)
    changed = sitk.GetImageFromArray(shift(sitk.GetArrayFromImage(image)))
    changed.CopyInformation(image)
    if image.GetDimension() == 3:
        sitk.WriteImage(changed, path := f"{stem}.nii")
    else:
        np.save(path := f"{stem}.npy", sitk.GetArrayFromImage(changed))
    return path


def table_cohort(file, subject, label, views):
    """Return the cohort's table, and the table that each shift of its features gives."""
    with TemporaryDirectory() as folder:
        pd.read_csv(DATA / file).to_csv(manifest := Path(folder, "table.csv"), index=False)
        cohort = {"manifest": manifest, "label": label, "subject": subject}
        table = fusion.feature_table(fusion.Study(cohort=cohort, views=views), jobs=1)
    values = {title: shift(table.values) for title, shift in TABLE_SHIFTS.items()}
    if len(views) > 1:
        first = table["channel"].values == next(iter(views))
        values |= {f"{t}, one view": np.where(first, values[t], table.values) for t in ONE_VIEW}
    return table, {title: table.copy(data=each) for title, each in values.items()}


def radiomics_table(name, *prefixes):
    views = {prefix: f"{prefix}*" for prefix in prefixes}
    return partial(table_cohort, f"radmlbench/{name}.csv.gz", "ID", "Target", views)


COHORTS = {
    "sarcoma": partial(
        image_cohort, "sts-pet-ct-mr", "pet", {"ct": "ct", "pet": "pet", "mr_t1": "mri"}
    ),
    "pshg-breast": partial(image_cohort, "pshg-breast", "shg_intensity"),
    "tcell-nadh": partial(image_cohort, "tcell-nadh", "nadh"),
    "lymphocyte-omi": partial(
        table_cohort,
        "lymphocyte-omi/all_data.csv",
        "Donor",
        "Activation",
        {"NADH": "NADH_*", "FAD": "FAD_*"},
    ),
    "Head-Neck-PET-CT": radiomics_table("Head-Neck-PET-CT", "CT", "PET"),
    "Song2020": radiomics_table("Song2020", "ADC", "DWI", "T2"),
    "Brancato2023": radiomics_table("Brancato2023", "T2", "ADC"),
    "HCC-TACE-Seg": radiomics_table("HCC-TACE-Seg", "Portal", "Mass", "Liver", "Abdominal"),
    "Meningioma-SEG-CLASS": radiomics_table("Meningioma-SEG-CLASS", "T1", "FLAIR"),
    "QIN-HEADNECK": radiomics_table("QIN-HEADNECK", "manual", "semiauto"),
    "WORC-Desmoid": radiomics_table("WORC-Desmoid", "MR"),
    "ISPY1": radiomics_table("ISPY1", "T1"),
}


def trials(table, shifted, seed=0, exported=False):
    """Yield the predictor's name, the shift, and for each held-out sample what became of it."""
    subject = np.unique(table["subject"].values, return_inverse=True)[1]
    fold = (np.random.default_rng(seed).permutation(subject.max() + 1) % FOLDS)[subject]
    for held_out in (fold == each for each in range(FOLDS)):
        result = fusion.compare(table[~held_out], **QUICK, jobs=1)
        labels = table["label"].values[held_out]
        asked = [("best", {"none": table, **shifted}), ("blend", {"none": table})]
        for use, cases in asked[:1] if exported else asked:
            source = (
                fusion.export(result, jobs=1).predictor() if exported else result.predictor(use)
            )
            predictor = source.set_params(withhold=False)
            calls = {
                title: predictor.predict_table(each[held_out]) for title, each in cases.items()
            }
            was_right = calls["none"]["prediction"] == labels
            for title, each in calls.items():
                withheld, turned = each["reason"] != "", was_right & (each["prediction"] != labels)
                found = {"withheld": withheld, "turned": turned, "missed": turned & ~withheld}
                found["missed positive"] = found["missed"] & (labels == result.summary["positive"])
                yield pd.DataFrame(found).assign(use=use, shift=title, reason=each["reason"])


def report(found):
    clean = found[found["shift"] == "none"].groupby(["cohort", "use"], sort=False)["withheld"]
    print("Held-out samples that lose their call")
    print(clean.agg(["sum", "size", "mean"]).unstack().round(4).to_string())
    shifted = found[found["shift"] != "none"].groupby(["kind", "shift", "cohort"], sort=False)
    shares = 100 * shifted[["withheld", "turned", "missed", "missed positive"]].mean()
    print("\nPercent of the shifted samples, with `best`")
    print(shares.round(1).to_string())
    print("\nThe mean of the cohorts")
    print(shares.groupby(["kind", "shift"], sort=False).mean().round(1).to_string())


def main(names, exported=False):
    found = []
    for name in names or COHORTS:
        kind = "images" if COHORTS[name].func is image_cohort else "tables"
        own = trials(*COHORTS[name](), exported=exported)
        found += [each.assign(cohort=name, kind=kind) for each in own]
    report(pd.concat(found))


if __name__ == "__main__":
    main(sys.argv[1:])
