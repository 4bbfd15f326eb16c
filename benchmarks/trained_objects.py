"""A trained U-Net's object F1 on held-out fluorescence images of the Data Science Bowl 2018.

    python -m benchmarks.trained_objects [FOLDER]

Every third image is only scored. The others serve for training and early stopping. Beside the
network's objects stand the connected parts of its mask, a network that learns no interiors, and
the untrained segmenter `nuclei`. Networks that are already in FOLDER are not trained again.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from PIL import Image
from skimage.measure import label

import fusion
from benchmarks.timing import DATA

NETWORK = {"use": "unet", "epochs": 12}


def fluorescence():
    """The images with bright nuclei on a dark ground, each with its label image."""
    references = sorted(DATA.glob("nuclei-dsb2018/*_labels.png"))
    pairs = [(file.with_name(file.name.replace("_labels", "")), file) for file in references]
    return [pair for pair in pairs if np.median(Image.open(pair[0])) < 100]


def trained(folder, pairs, **settings):
    if not (folder / "model.json").exists():
        rows = [(image.stem, image, reference) for image, reference in pairs]
        manifest = folder.with_suffix(".csv")
        pd.DataFrame(rows, columns=["subject", "image", "mask"]).to_csv(manifest, index=False)
        cohort = {"manifest": manifest, "subject": "subject"}
        start, segmenter = time.process_time(), NETWORK | settings
        study = fusion.Study.checked({"cohort": cohort})
        fusion.train_segmenter(study, folder, segmenter=segmenter, held_out=0, jobs=1)
        print(f"Training {folder.name} took {time.process_time() - start:.0f} CPU s.", flush=True)
    return fusion.SegmentationModel.read(folder)


def score(model, pairs, connected_parts=False):
    """Return the mean object F1 and count error."""
    metrics = [fusion.create(fusion.Metric, name) for name in ("object_f1", "count_error")]
    rows = []
    for image, reference in pairs:
        sample = fusion.Sample(image.stem, {"image": fusion.read_image(image)})
        (mask,) = model.segment(sample).values()
        found = label(mask.values) if connected_parts else mask.coords["object"].values
        truth = np.asarray(Image.open(reference))
        rows.append([metric.compare_objects(truth, found, (1, 1)) for metric in metrics])
    return "object F1 {:.3f}, count error {:.3f}".format(*np.mean(rows, axis=0))


def main(folder):
    folder.mkdir(exist_ok=True)
    unseen = (pairs := fluorescence())[::3]
    known = [pair for pair in pairs if pair not in unseen]
    print(f"{len(known)} images to learn from, and {len(unseen)} held out.")
    network = trained(folder / "objects", known)
    print("unet:", score(network, unseen))
    print("Its mask's connected parts:", score(network, unseen, connected_parts=True), flush=True)
    plain = trained(folder / "plain", known, separate_objects=False)
    print("unet:separate_objects=false:", score(plain, unseen, connected_parts=True))
    print("nuclei:", score(fusion.SegmentationModel.untrained("nuclei"), unseen))


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(sys.argv[1] if sys.argv[1:] else temporary).absolute())
