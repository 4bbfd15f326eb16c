"""The simulated files and arrays that each page names. Files go into the current folder."""

from pathlib import Path
from shutil import copy

import numpy as np
import pandas as pd
import pydicom
import SimpleITK
import tifffile
import tomli_w
from scipy.io import savemat

import fusion
from tests.censored import censored_cohort

IDS = np.array([f"P{number:02}" for number in range(1, 13)])
LABELS = np.array(["tumour", "normal"] * 6)
STAGES = np.repeat(["healthy", "early", "late"], 4)
SEXES = np.array(list("FFMM" * 3))
DISC = np.hypot(*np.ogrid[-28:28, -28:28]) < 20
BALL = np.stack([DISC] * 6)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(1, 100, shape, dtype=np.int16)


def arrays():
    """The names that docs/how-to/python.md says the snippets use."""
    X = noise(12, 6) + 50.0 * (LABELS == "tumour")[:, None]
    rows = {"X": X, "X1": X[:, :3], "X2": X[:, 3:], "y": LABELS, "stages": STAGES}
    planes = {"image": noise(56, 56), "images": list(noise(2, 56, 56)), "masks": [DISC] * 2}
    volumes = {"volumes": list(noise(2, 6, 56, 56)), "regions": [BALL] * 2}
    return {"fusion": fusion, "ids": IDS, "sex": SEXES, **rows, **planes, **volumes}


def save(file, pixels):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    if file.endswith(".tif"):
        tifffile.imwrite(file, pixels)
    else:
        SimpleITK.WriteImage(SimpleITK.GetImageFromArray(pixels), file)
    return file


def column(pattern, pixels):
    """Saves an image for each patient."""
    return [save(pattern.format(name), each) for name, each in zip(IDS, pixels, strict=True)]


def cohort(columns):
    """Writes manifest.csv, new.csv with the same rows, and study.toml."""
    table = pd.DataFrame({"patient": IDS, "diagnosis": LABELS, **columns})
    for file in ("manifest.csv", "new.csv"):
        table.to_csv(file, index=False)
    about = {"manifest": "manifest.csv", "label": "diagnosis", "subject": "patient"}
    Path("study.toml").write_text(tomli_w.dumps({"cohort": about}))
    return table


def planes(*names):
    return {n: column(f"{{}}/{n}.tif", noise(12, 56, 56, seed=s)) for s, n in enumerate(names)}


def spectral_stacks():
    axis = np.linspace(600, 1800, 40)
    spectra = np.exp(-(((axis - np.array([[1000], [1450]])) / 60) ** 2))
    for name, maps in zip(IDS, noise(12, 2, 16, 16), strict=True):
        Path(name).mkdir()
        np.savez(f"{name}/raman.npz", stack=maps.T @ spectra, wavenumber=axis)
    cohort({"raman": [f"{name}/raman.npz" for name in IDS]})


def clinic():
    masks = column("{}/roi.nii.gz", [np.uint8(BALL)] * 12)
    ct, pet = noise(2, 12, 6, 56, 56)
    images = {"ct": column("{}/ct.nii.gz", ct), "pet": column("{}/pet.nii.gz", pet)}
    about = {"stage": STAGES, "age": noise(12), "sex": SEXES}
    centres = {"centre_x": 28, "centre_y": 28, "centre_z": 3}
    return cohort({**images, "ct_mask": masks, "pet_mask": masks, **about, **centres})


def second_reader():
    masks = column("{}/roi_2.nii.gz", [np.uint8(np.roll(BALL, 1, axis=2))] * 12)
    clinic().assign(ct_mask_2=masks).to_csv("manifest.csv", index=False)


def visits():
    lesion = np.pad(np.ones((4, 10, 10), np.uint8), 6)
    masks = column("{}/roi.nii.gz", [lesion] * 12)
    first, second = (column(f"{{}}/ct{n}.nii.gz", noise(12, 16, 22, 22, seed=n)) for n in (0, 1))
    table = cohort({"timepoint": "baseline", "ct": first, "ct_mask": masks})
    pd.concat([table, table.assign(timepoint="week 6", ct=second)]).to_csv(
        "visits.csv", index=False
    )


def knees():
    scans, photos = noise(12, 6, 24, 24), np.uint8(noise(12, 24, 24) > 0) * 99 + 1
    cohort({"mri": column("{}/mri.nii.gz", scans), "photo": column("{}/photo.png", photos)})
    Path("manifest.csv").rename("knees.csv")


def sites():
    clinic()
    with Path("study.toml").open("a") as study:
        study.write('site = "sex"\n')


def tree():
    for name, label, (ct, pet) in zip(IDS, LABELS, noise(12, 2, 6, 56, 56), strict=True):
        for file, pixels in {"ct": ct, "ct_mask": np.uint8(BALL), "pet": pet}.items():
            save(f"scans/{label}/{name}/{file}.nii.gz", pixels)


def dated_fields():
    mice = pd.DataFrame({"Mouse": range(412, 424), "Genotype": ["WT", "WT", "KO", "KO"] * 3})
    names = ("FOV1_SHG", "FOV1_TPEF", "FOV2_SHG", "FOV2_TPEF")
    for mouse, images in zip(mice["Mouse"], noise(12, 4, 24, 24), strict=True):
        for name, pixels in zip(names, images, strict=True):
            save(f"lab/{240312 + mouse % 2 * 7}_m{mouse}_{name}.tif", pixels)
    mice.to_csv("lab/genotypes.csv", index=False)


def finished_run():
    X = arrays()["X"]
    views = {"ct": X[:, :3], "pet": X[:, 3:]}
    result = fusion.compare(views, LABELS, IDS)
    result.save("run")
    copy("run/features.csv", "new.csv")


def tables():
    clinic()
    values = noise(12, 2).T
    named = {"Metadata_Class": LABELS, "Metadata_Donor": IDS, "AreaShape_Area": values[0]}
    nuclei = pd.DataFrame({"ImageNumber": range(1, 13), "ObjectNumber": 1, **named})
    nuclei.to_csv("Nuclei.csv", index=False)
    pd.DataFrame({"ID": IDS, "outcome": LABELS}).to_csv("patients.csv", index=False)
    measured = {"diagnostics_Versions_PyRadiomics": "v3", "original_firstorder_Mean": values[1]}
    pd.DataFrame({"ID": IDS, **measured}).to_csv("radiomics.csv", index=False)


def follow_up():
    for seed, file in enumerate(("manifest.csv", "new.csv")):
        x, truth = censored_cohort(seed, 40, width=4)
        sheet = pd.DataFrame(x, columns=["ct_mean", "ct_entropy", "pet_mean", "pet_max"])
        sheet.insert(0, "patient", [f"{file[0]}{number}" for number in range(40)])
        status = np.where(truth[:, 1], "dead", "alive")
        sheet.assign(months=3 * truth[:, 0], status=status).to_csv(file, index=False)


def clinical_sheets():
    """Simulated stand-ins for the sarcoma files. tests/cli/test_clinical_studies.py reads those."""
    names, ages = [f"STS_{number:03}" for number in range(1, 25)], noise(24)
    for name, pixels in zip(names, noise(24, 6, 56, 56), strict=True):
        save(f"sts-pet-ct-mr/{name}/ct.nii.gz", pixels)
        save(f"sts-pet-ct-mr/{name}/ct_mask.nii.gz", np.uint8(BALL))
    Path("sts-clinical").mkdir()
    baseline = {"Age": ages, "Sex": np.tile(SEXES, 2), "Grade": np.tile(STAGES, 2)}
    later = {"Outcome (recurrence, mets)": ["Mets - lungs", "--"] * 12, "LungMets": [1, 0] * 12}
    sheet = pd.DataFrame({"Patient ID": names, **baseline, **later})
    sheet.to_excel("sts-clinical/INFOclinical_STS.xlsx", index=False)
    times = {"subject": names, "dfs_days": noise(24, seed=1), "dfs_event": [1, 1, 0] * 8}
    pd.DataFrame(times).to_csv("sts-clinical/outcomes.csv", index=False)


def protocol():
    clinic()
    Path("protocol.yaml").write_text("featureClass:\n  firstorder: [Mean]\n")


def objects():
    labels = np.uint8(DISC * (1 + (np.arange(56) > 28)))
    table = cohort({**planes("image"), "mask": column("{}/mask.tif", [labels] * 12)})
    table.rename(columns={"patient": "donor", "diagnosis": "treatment"}).to_csv("cells.csv")


def stained_cells():
    nuclei = np.tile(np.hypot(*np.ogrid[-14:14, -14:14]) < 6, (3, 3))
    dapi, gfp = noise(2, 12, 84, 84)
    table = cohort(
        {
            "dapi": column("{}/dapi.tif", dapi + np.int16(400) * nuclei),
            "gfp": column("{}/gfp.tif", gfp),
        }
    )
    table.rename(columns={"patient": "subject", "diagnosis": "label"}).to_csv("cells.csv")


def vessel_masks():
    lines = [np.uint8(DISC & (np.arange(56) % (8 + number) < 3)) for number in range(12)]
    table = cohort({"vessels": column("{}/vessels.tif", lines)})
    table.rename(columns={"patient": "id", "diagnosis": "group"}).to_csv("masks.csv")


def annotated():
    colours = np.uint8(noise(12, 56, 56, 3) + 120 * DISC[..., None])
    masks = column("{}/mask.tif", [np.uint8(DISC)] * 12)
    images = column("{}/image.tif", colours)
    cohort({"subject": IDS, "image": images, "mask": masks, "mask_observer2": masks})


def bands():
    names = "ch2 ch3 phosphate shg blue green off_resonance standard boneplus"
    table = cohort(planes(*names.split()))
    for wavenumber in range(2800, 3050, 50):
        column(f"{{}}/srs/{wavenumber}.tif", noise(12, 56, 56, seed=wavenumber))
    table = table.rename(columns={"patient": "worm", "diagnosis": "diet"})
    table.assign(srs=IDS + "/srs").to_csv("worms.csv")
    savemat("references.mat", {"spectra": np.eye(5, 4) + 0.1})


def lifetimes():
    from tests.decays import decay, stack, write_decays

    for seed, name in enumerate(IDS):
        Path(name).mkdir()
        counts = stack(decay([1 + seed % 2], bins=64), 300, (16, 16), seed=seed)
        write_decays(Path(name, "nadh.sdt"), counts)
    np.savetxt("irf.txt", decay([], bins=64))
    cohort({"nadh": [f"{name}/nadh.sdt" for name in IDS]})


def encoder():
    from fusion_plugins.networks.backend import keras, layers

    keras.utils.set_random_seed(0)
    stack = [keras.Input((8, 8, 3)), layers.Conv2D(5, 3), layers.AveragePooling2D(2, name="pool")]
    keras.Sequential(stack).save("encoder.keras")


def channels():
    cohort(planes("cars_2930", "tpef_525", "shg"))
    encoder()
    from tests.networks.small_onnx import save_small_onnx

    save_small_onnx("foundation.onnx", ("batch", 3, 8, 8))


def files():
    save("stack.tif", noise(6, 56, 56))
    for number, plane in enumerate(noise(3, 56, 56)):
        save(f"slices/slice{number}.tif", plane)
    with tifffile.TiffWriter("plate.ome.tif") as plate:
        for well in ("B1", "B2"):
            plate.write(noise(2, 8, 8), metadata={"axes": "TYX", "Name": well})
    Path("P01/ct").mkdir(parents=True)
    for file in Path(demo("ct", 6)["bone"][0]).iterdir():
        dataset = pydicom.dcmread(file)
        dataset.SeriesDescription = "Bone"
        dataset.save_as(Path("P01/ct", file.name))


def slides():
    with tifffile.TiffWriter("slide.tif") as slide:
        pixels = noise(1024, 1024)
        slide.write(pixels, subifds=2, tile=(256, 256))
        for step in (2, 4):
            slide.write(pixels[::step, ::step], subfiletype=1, tile=(256, 256))
    Path("slides.csv").write_text("slide\nslide.tif\n")


def demo(name, subjects, **settings):
    fusion.create(fusion.Demo, name, subjects=subjects, **settings).write(Path(), 0)
    return pd.read_csv("manifest.csv")


def sections():
    table = demo("histology", 4, network=False)
    for file in Path("images").iterdir():
        tifffile.imwrite(file, tifffile.imread(file)[::2, ::2])
    table[["sample", "he", "shg"]].to_csv("pairs.csv", index=False)
    return table[["he", "shg"]].assign(patient=IDS[:4], diagnosis=LABELS[:4])


def labelled_sections():
    sections().to_csv("manifest.csv", index=False)


def sections_and_encoder():
    sections()
    study = {
        "cohort": {"manifest": "manifest.csv", "subject": "subject"},
        "modalities": {"he": {}, "shg": {}}
        | {"cars": {"bands": {"2850": "cars_2850"}}, "tpef": {"bands": {"458": "tpef_458"}}},
        "steps": [{"use": "tiles", "count": 3}],
        "features": {"texture": "base_texture"},
        "information": {},
    }
    Path("study.toml").write_text(tomli_w.dumps(study))
    encoder()


def stacks():
    table = demo("confocal", 6)
    drawn = []
    for file in table["stack"]:
        pixels = tifffile.imread(file)
        tifffile.imwrite(file, pixels, ome=True, metadata={"axes": "CZYX"})  # Unnamed channels.
        trap = pixels[1].max(axis=0)
        drawn.append(save(f"drawn/{file}", np.uint8(trap > trap.max() / 2)))
    table.assign(osteoclasts=drawn).to_csv("manifest.csv", index=False)


def cultures():
    fusion.create(fusion.Demo, "cells", subjects=6).write(Path(), 0)
    for file in (Path("manifest.csv"), Path("study.toml"), *Path("images").glob("*/*_field2.*")):
        file.unlink()


def skin():
    table = demo("rsom", 8).rename(columns={"subject": "patient", "low": "lf", "high": "hf"})
    depth, _, width = tifffile.imread(table["lf"][0]).shape
    rows = np.broadcast_to(np.arange(depth)[:, None], (depth, width))
    drawn = {"epidermis": rows < 40, "dermis": rows >= 40, "filtered": rows % 10 < 3}
    masks = {
        name: [save(f"{patient}/{name}.tif", np.uint8(mask)) for patient in table["patient"]]
        for name, mask in drawn.items()
    }
    group = np.where(table.index % 2, "diabetes", "healthy")
    table.assign(group=group, sex=SEXES[:8], **masks).to_csv("scans.csv", index=False)


FOLDERS = {  # Any other page gets `clinic`.
    "README.md": tree,
    "docs/how-to/bone-study.md": lambda: demo("osteon", 8),
    "docs/reference/cells.md": stained_cells,
    "docs/how-to/cell-study.md": cultures,
    "docs/how-to/clinical-sheets.md": clinical_sheets,
    "docs/how-to/manifests.md": tables,
    "docs/explanations/common-form.md": knees,
    "docs/how-to/confocal-study.md": stacks,
    "docs/how-to/ct-study.md": lambda: demo("ct", 8),
    "docs/reference/dicom.md": files,
    "docs/explanations/importance.md": sites,
    "docs/how-to/feature-tables.md": tables,
    "docs/how-to/from-pyradiomics-or-cellprofiler.md": tables,
    "docs/how-to/from-a-folder.md": dated_fields,
    "docs/how-to/flim.md": lifetimes,
    "docs/how-to/habitats.md": lambda: cohort(planes("cars_2930", "tpef_525", "shg")),
    "docs/how-to/histology-study.md": sections_and_encoder,
    "docs/reference/images.md": files,
    "docs/how-to/information.md": sections_and_encoder,
    "docs/how-to/large-images.md": slides,
    "docs/how-to/masks.md": objects,
    "docs/reference/modalities.md": bands,
    "docs/how-to/spectral.md": spectral_stacks,
    "docs/how-to/networks.md": channels,
    "docs/how-to/planning.md": finished_run,
    "docs/how-to/exporting.md": finished_run,
    "docs/how-to/predicting.md": finished_run,
    "docs/reference/filters.md": protocol,
    "docs/reference/radiomics.md": protocol,
    "docs/how-to/regions.md": visits,
    "docs/how-to/registration.md": labelled_sections,
    "docs/explanations/report.md": finished_run,
    "docs/how-to/robustness.md": second_reader,
    "docs/how-to/rsom-study.md": skin,
    "docs/reference/run-folder.md": finished_run,
    "docs/how-to/segmentation.md": annotated,
    "docs/how-to/survival.md": follow_up,
    "docs/how-to/training.md": annotated,
    "docs/reference/vessels.md": vessel_masks,
}
