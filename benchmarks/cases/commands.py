"""Each command with its defaults, and the function behind it."""

import shutil
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile

import fusion
from benchmarks.cases.case import CACHE, OUT, Case
from benchmarks.cases.inputs import brightest, tissue, write_manifest
from benchmarks.maps import with_pyradiomics as pyradiomics_maps
from benchmarks.radiomics import with_pyradiomics
from fusion.registry import catalogue, load
from fusion.scaffold import write_package
from fusion.testing import check_named

SUBJECTS, SHAPE = 24, (83, 101)
CHANNELS = ("first", "second", "third")
COHORT = "24 subjects, 3 channels of 83 x 101"
STUDY = '[cohort]\nmanifest = "manifest.csv"\nlabel = "label"\nsubject = "subject"\n'
ONE_JOB = f"--jobs 1 --out {OUT}"
NETWORK = {"use": "unet", "width": 4, "depth": 2, "patch": 64, "epochs": 2, "least_steps": 1}


def _cohort(scale, channels=CHANNELS, subjects=SUBJECTS):
    images = {name: tissue(subjects * scale, SHAPE, draw) for draw, name in enumerate(channels)}
    write_manifest(**images, mask=[brightest(image, 0.6) for image in images[CHANNELS[0]]])
    Path("study.toml").write_text(STUDY)


def _stored_run(scale):
    _cohort(scale)
    Path("quick.toml").write_text(f"{STUDY}[compare]\nrepeats = 2\n")
    fusion.run("quick.toml", "run", jobs=1)


def demo(_):
    python = partial(fusion.demo, OUT, seed=31, jobs=1)
    return Case("The simulated osteons", python, f"demo --seed 31 {ONE_JOB}", grows=False)


def init(scale):
    mice = range(400, 400 + 25 * scale)
    Path("lab").mkdir()
    for channel, pixels in zip(("shg", "tpef", "dapi", "gfp"), tissue(4, SHAPE, 0), strict=True):
        tifffile.imwrite(source := Path(f"{channel}.tif"), pixels)
        for mouse, field in product(mice, range(10)):
            Path(f"lab/2403{10 + mouse % 5}_m{mouse}_FOV{field}_{source}").hardlink_to(source)
    genotypes = [("WT", "KO")[mouse % 2] for mouse in mice]
    pd.DataFrame({"Mouse": mice, "Genotype": genotypes}).to_csv("lab/mice.csv", index=False)
    about = "1,000 files of 25 mice, and a sheet"
    return Case(about, partial(fusion.init, "lab", OUT), f"init lab --out {OUT}")


def check(scale):
    _cohort(scale)
    python = partial(fusion.check, "study.toml", f"{OUT}/sheet.png", jobs=1)
    return Case(COHORT, python, f"check study.toml {ONE_JOB}/sheet.png")


def compare(scale):
    """In Python, it starts from the files too, but it stores and draws nothing."""
    _cohort(scale)
    cli = f"compare manifest.csv --label label --subject subject {ONE_JOB}"
    return Case(
        COHORT, lambda: fusion.compare(fusion.feature_table("study.toml", jobs=1), jobs=1), cli
    )


def run(scale):
    _cohort(scale)
    return Case(COHORT, partial(fusion.run, "study.toml", OUT, jobs=1), f"run study.toml {ONE_JOB}")


def information(scale):
    _cohort(scale)
    python = partial(fusion.information, "study.toml", out=OUT, jobs=1)
    return Case(COHORT, python, f"information study.toml {ONE_JOB}")


def robustness(scale):
    """Each of the five perturbations measures the cohort once more."""
    _cohort(scale)
    Path("study.toml").write_text(f'{STUDY}[robustness]\nperturbations = "all"\n')
    python = partial(fusion.robustness, "study.toml", OUT, jobs=1)
    return Case(COHORT, python, f"robustness study.toml {ONE_JOB}")


def extract(scale):
    _cohort(scale)
    some = pd.read_csv("manifest.csv")[:6]

    def script():
        masks = [tifffile.imread(file) > 0 for file in some["mask"]]
        for channel in CHANNELS:
            with_pyradiomics([tifffile.imread(file) for file in some[channel]], masks)()

    python = partial(fusion.feature_table, "study.toml", jobs=1)
    cli = f"extract study.toml {ONE_JOB}/features.csv"
    return Case(COHORT, python, cli, "PyRadiomics", script, len(some) / SUBJECTS / scale)


def maps(scale):
    """PyRadiomics maps a corner of the image."""
    (image,) = tissue(1, (SHAPE[0] * scale, SHAPE[1]))
    tifffile.imwrite("image.tif", image)
    python = partial(fusion.feature_maps, "image.tif", "radiomics", out=OUT, jobs=1)
    corner = np.pad(image[None, :20, :20], 1), np.pad(np.ones((1, 20, 20), bool), 1)
    peer, cli = pyradiomics_maps(*corner), f"maps image.tif {ONE_JOB}"
    return Case("93 maps of 83 x 101", python, cli, "PyRadiomics", peer, 400 / image.size)


def predict(scale):
    _stored_run(1)
    _cohort(scale)
    python = partial(fusion.predict, "run", "manifest.csv", f"{OUT}/new.csv", jobs=1)
    return Case(COHORT, python, f"predict run manifest.csv {ONE_JOB}/new.csv")


def export(scale):
    _stored_run(scale)
    python = partial(fusion.export, "run", f"{OUT}/model.json", jobs=1)
    return Case(COHORT, python, f"export run {ONE_JOB}/model.json")


def report(scale):
    _stored_run(scale)
    return Case(COHORT, partial(fusion.redraw, "run"), "report run")


def plan(scale):
    _stored_run(scale)
    return Case(COHORT, partial(fusion.plan, "run", out=OUT, jobs=1), f"plan run {ONE_JOB}")


def segment_train(scale):
    _cohort(scale, CHANNELS[:1], subjects=6)
    python = partial(fusion.train_segmenter, "study.toml", OUT, segmenter=NETWORK, jobs=1)
    settings = ",".join(f"{name}={value}" for name, value in list(NETWORK.items())[1:])
    cli = f"segment train study.toml --segmenter unet:{settings} {ONE_JOB}"
    return Case("6 images of 83 x 101, a small U-Net, 2 epochs", python, cli)


def segment(verb, function, scale):
    _cohort(scale, CHANNELS[:1])
    cli = f"segment {verb} threshold study.toml --out {OUT}"
    return Case(
        "24 images of 83 x 101, `threshold`", partial(function, "threshold", "study.toml", OUT), cli
    )


def cache(verb, function, scale):
    _cohort(scale)
    fusion.feature_table("study.toml", jobs=1)
    filled = Path(CACHE).rename("filled")
    return Case(COHORT, function, f"cache {verb}", prepare=partial(shutil.copytree, filled, CACHE))


def plugins(text, python, cli, _):
    return Case(text, python, f"plugins {cli}", grows=False)


CASES = {
    **{
        f.__name__: f
        for f in (demo, init, check, compare, run, information, extract, predict, report, plan)
    },
    "export": export,
    "maps": maps,
    "robustness": robustness,
    "segment train": segment_train,
    "segment predict": partial(segment, "predict", fusion.segment),
    "segment evaluate": partial(segment, "evaluate", fusion.evaluate_segmenter),
    "cache info": partial(cache, "info", fusion.cache_info),
    "cache clear": partial(cache, "clear", fusion.clear_cache),
    "plugins list": partial(
        plugins,
        "The built-in entries",
        lambda: [each.available for each in catalogue().listings],
        "list",
    ),
    "plugins show": partial(
        plugins, "`glcm`", lambda: load(catalogue().find("extractor", "glcm")), "show glcm"
    ),
    "plugins new": partial(
        plugins, "A model", partial(write_package, "model", OUT, Path()), f"new model {OUT}"
    ),
    "plugins check": partial(
        plugins, "`glcm`", partial(check_named, "extractor", "glcm"), "check glcm"
    ),
}
