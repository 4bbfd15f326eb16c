"""What a user would write with the usual libraries in place of an extractor."""

from importlib import import_module

import numpy as np
import SimpleITK as sitk
from scipy import stats
from scipy.ndimage import distance_transform_edt, find_objects
from skimage.feature import graycomatrix, graycoprops, structure_tensor
from skimage.measure import label, regionprops
from skimage.morphology import skeletonize
from skimage.transform import resize

import fusion

PROPERTIES = ("homogeneity", "correlation", "contrast", "entropy", "ASM")


def histogram(image, mask):
    values = image[mask].astype(float)
    shares = np.histogram(values, 256)[0] / len(values)
    moments = values.mean(), values.std(), stats.skew(values), stats.kurtosis(values)
    return *moments, shares @ shares, stats.entropy(shares, base=2)


def glcm(images, levels):
    rows = []
    for image in images:
        low, high = image.min(), image.max()
        grey = np.minimum((image - low) / ((high - low) / levels), levels - 1).astype(np.uint8)
        matrices = graycomatrix(grey, [1], np.arange(4) * np.pi / 4, levels, symmetric=True)
        rows.append([graycoprops(matrices, name).mean() for name in PROPERTIES])
    return np.array(rows) / [1, 1, 1, np.log(2), 1]


def orientation(image, mask):
    """The pixels' mean direction, coherency and energy. It has no blocks, and no masked edges."""
    yy, xy, xx = (each[mask] for each in structure_tensor(image, np.sqrt(3), order="rc"))
    coherency = np.hypot(2 * xy, yy - xx) / np.maximum(xx + yy, 1e-300)
    return np.arctan2(2 * xy.sum(), (yy - xx).sum()) / 2, coherency.mean(), (xx + yy).mean()


def boxed(mask):
    return mask[find_objects(mask.astype(np.uint8))[0]]


def shape(mask):
    """PyRadiomics' feature class alone, without its loading and checking."""
    from radiomics.shape import RadiomicsShape

    image = sitk.GetImageFromArray(boxed(mask).astype(np.uint8))
    return RadiomicsShape(image, image).execute()


def cells(mask):
    objects = regionprops(label(mask))
    centroids = [each.centroid for each in objects]
    return len(objects), sum(each.area for each in objects), np.mean(centroids, axis=0)


def vessels(mask, spacing):
    from skan import Skeleton, summarize

    skeleton = skeletonize(mask)
    radii = distance_transform_edt(mask, spacing)[skeleton]
    branches = summarize(Skeleton(skeleton, spacing=spacing), separator="_")
    return branches["branch_distance"].sum(), 2 * radii.mean()


def network(name, images):
    """Keras' `predict` in float32, with the same weights and its batch norms, on ready input."""
    from fusion_plugins.networks.backend import keras
    from fusion_plugins.networks.loader import load
    from fusion_plugins.networks.running import pooled
    from fusion_plugins.networks.weights import find

    default = fusion.create(fusion.Extractor, name)
    module, _, function = default.architecture.partition(".")
    architecture = getattr(import_module(f"fusion_plugins.networks.{module}"), function)
    trunk = load(architecture, find(default.repository), default.size)
    model = keras.Model(trunk.input, pooled(trunk.outputs[-1]))
    ready = np.float32([resize(each / each.max(), (default.size,) * 2) for each in images])
    ready = ready[..., None].repeat(3, axis=-1)
    model.predict(ready[:2], verbose=0)
    return lambda: model.predict(ready, batch_size=16, verbose=0)


def onnx(file, images):
    """A plain onnxruntime loop on one thread, which resizes each image and pools the output."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options)
    (given,) = session.get_inputs()

    def features(image):
        picture = np.float32(resize(image / image.max(), given.shape[1:3]))
        batch = picture[None, ..., None].repeat(3, axis=-1)
        return session.run(None, {given.name: batch})[0].mean(axis=(0, 1, 2))

    return lambda: list(map(features, images))


def habitats(images, count):
    """Cluster all pixels of (images, channels, y, x), and count the clusters in each image."""
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import scale

    pixels = scale(np.moveaxis(images, 1, -1).reshape(-1, images.shape[1]))
    labels = KMeans(count, n_init=10, random_state=0).fit_predict(pixels)
    return [np.bincount(each, minlength=count) for each in labels.reshape(len(images), -1)]
