"""`fusion.extract` on arrays, and `fusion extract` on the same images as files."""

from functools import partial
from importlib.util import find_spec

import numpy as np
import SimpleITK as sitk
from PIL import Image
from scipy.ndimage import zoom

import fusion
from benchmarks import peers
from benchmarks.cases.case import OUT, Case
from benchmarks.cases.inputs import brightest, grown, tissue, write_manifest
from benchmarks.cells import mosaic, with_cp_measure
from benchmarks.radiomics import with_pyradiomics
from benchmarks.timing import DATA
from tests.networks.small_model import export_mobilenet, save_small_model

SHAPE = (157, 203)
CROPS = "8 two-photon crops of 157 x 203"


def _case(name, text, images, masks=None, peer=(), setting="", **settings):
    write_manifest(image=images, **({"mask": masks} if masks else {}))
    python = partial(fusion.extract, images, name, masks=masks, jobs=1, **settings)
    cli = f"extract manifest.csv --extractor {name}{setting} --jobs 1 --out {OUT}/features.csv"
    return Case(text, python, cli, *peer)


def _crops(scale):
    images = tissue(8, grown(SHAPE, scale))
    return images, [brightest(image, 0.6) for image in images]


def masked(name, peer_name, peer, scale):
    """`peer` measures one image in its mask."""
    images, masks = _crops(scale)
    rival = (peer_name, lambda: list(map(peer, images, masks))) if peer else ()
    return _case(name, f"{CROPS}, masked", images, masks, rival)


def radiomics(name, scale):
    images, masks = _crops(scale)
    peer = with_pyradiomics(images[:2], masks[:2], defaults=name == "pyradiomics")
    return _case(name, f"{CROPS}, masked", images, masks, ("PyRadiomics", peer, 2 / len(images)))


def glcm(scale):
    images, _ = _crops(scale)
    peer = "scikit-image", partial(peers.glcm, images, 24)
    return _case("glcm", CROPS, images, None, peer, ":levels=24", levels=24)


def shape(scale):
    labels = (sitk.ReadImage(DATA / "pyradiomics" / f"brain{n}_label.nrrd") for n in (1, 2))
    masks = [peers.boxed(sitk.GetArrayFromImage(label) > 0) for label in labels]
    masks = [np.pad(zoom(mask, scale ** (1 / 3), order=0), 1) for mask in masks]
    peer = "PyRadiomics", lambda: list(map(peers.shape, masks))
    return _case("shape", "2 brain tumours", masks, masks, peer)


def burden(scale):
    images, masks = _crops(scale)
    peer = "NumPy", lambda: list(map(np.count_nonzero, masks))
    return _case("burden", f"{CROPS}, masked", images, masks, peer, " --lesions mean")


def habitats(scale):
    images = np.reshape(tissue(24, grown(SHAPE, scale)), (8, 3, *grown(SHAPE, scale)))
    write_manifest(**{name: list(images[:, at]) for at, name in enumerate("abc")})
    stacks = [fusion.as_image(each, ("channel", "y", "x"), channels=[*"abc"]) for each in images]
    python = partial(fusion.extract, stacks, "habitats", count=4, jobs=1)
    cli = f"extract manifest.csv --extractor habitats:count=4 --jobs 1 --out {OUT}/features.csv"
    peer = "scikit-learn", partial(peers.habitats, images, 4)
    return Case(f"{CROPS}, in 3 channels", python, cli, *peer)


def cells(scale):
    masks = [brightest(image, 0.2, sigma=1.5) for image in _crops(scale)[0]]
    peer = "scikit-image", lambda: list(map(peers.cells, masks))
    return _case("cells", f"The spots of {CROPS}", masks, None, peer)


def cell_measurements(scale):
    stack, labels = mosaic(1000 * scale)
    write_manifest(
        **{f"ch{at}": [each] for at, each in enumerate(stack, 1)}, mask=[labels.astype("u2")]
    )
    python = partial(fusion.extract, [stack], "cell_measurements", masks=[labels], jobs=1)
    cli = f"extract manifest.csv --step cells --jobs 1 --out {OUT}/features.csv"
    peer = "cp_measure, with numba", partial(with_cp_measure, stack, labels, backend="numba")
    return Case(
        "1,000 pancreas cells in 5 channels",
        python,
        cli,
        *(peer if find_spec("cp_measure") else ()),
    )


def vessels(scale):
    files = sorted(DATA.glob("chase-db1/*_2ndHO.png"))[-4:]
    box = tuple(slice(480 - side // 2, 480 + side // 2 + 1) for side in grown((271, 299), scale))
    masks = [np.asarray(Image.open(file))[box] > 0 for file in files]
    peer = "scikit-image, skan", lambda: [peers.vessels(mask, (1, 1)) for mask in masks]
    return _case("vessels", "4 retinal masks of 271 x 299", masks, None, peer)


def network(name, scale):
    images = tissue(2 * scale, SHAPE)
    peer = "Keras", peers.network(name, images)
    return _case(name, "2 two-photon crops of 157 x 203", images, None, peer)


def keras_model(scale):
    images, file = tissue(8 * scale, SHAPE), save_small_model("own.keras")
    setting, settings = f":file={file},input_range=[0,1]", {"file": file, "input_range": (0, 1)}
    return _case("keras_model", f"{CROPS}, a tiny model", images, None, (), setting, **settings)


def onnx(scale):
    images, file = tissue(8 * scale, SHAPE), export_mobilenet("own.onnx")
    setting, settings = f":file={file},input_range=[0,1]", {"file": file, "input_range": (0, 1)}
    peer = "onnxruntime", peers.onnx(file, images)
    return _case("onnx", f"{CROPS}, MobileNetV2", images, None, peer, setting, **settings)


NETWORKS = ("vgg16", "resnet50", "densenet121", "inceptionv3", "mobilenetv2", "dinov2")
CASES = {
    "base_texture": partial(masked, "base_texture", "SciPy", peers.histogram),
    "orientation": partial(masked, "orientation", "scikit-image", peers.orientation),
    "mazda": partial(masked, "mazda", "", None),
    **{name: partial(radiomics, name) for name in ("radiomics", "pyradiomics")},
    "onnx": onnx,
    "habitats": habitats,
    "cell_measurements": cell_measurements,
    **{name: partial(network, name) for name in NETWORKS},
    **{case.__name__: case for case in (glcm, shape, burden, cells, vessels, keras_model)},
}
