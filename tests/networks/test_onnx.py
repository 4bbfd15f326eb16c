"""What the extractor `onnx` gives a network, and what it makes of the output."""

import tracemalloc

import numpy as np
import pytest
from PIL import Image

import fusion
from tests.networks.small_model import export_mobilenet
from tests.networks.small_onnx import save_graph, save_mirror, save_small_onnx

COLOUR = np.random.default_rng(0).integers(256, size=(18, 20, 3), dtype="u1")
IMAGENET = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
UNIT = {"input_range": (0, 1)}
DATA_BESIDE = {"save_as_external_data": True, "location": "own.data", "size_threshold": 0}


@pytest.fixture
def file(tmp_path):
    pytest.importorskip("onnxruntime")
    pytest.importorskip("onnx")
    return tmp_path / "own.onnx"


def measure(file, image=COLOUR, **settings):
    table = fusion.extract([image], "onnx", file=file, intensity_range=(0, 255), **settings)
    return table.to_numpy()[0]


def test_it_matches_an_exported_keras_network_on_real_images(data, file):
    pytest.importorskip("keras")
    pytest.importorskip("tf2onnx")
    export_mobilenet(file, 96)
    for pattern in ("chase-db1/*.jpg", "pshg-breast/cores/core01_*.png"):
        images = [np.array(Image.open(each)) for each in sorted(data.glob(pattern))[:3]]
        ours = fusion.extract(images, "onnx", file=file, **UNIT).to_numpy()
        keras = fusion.extract(images, "mobilenetv2", size=96, precision="float32").to_numpy()
        cosines = ours @ keras.T / np.outer(*np.linalg.norm([ours, keras], axis=2))
        assert cosines.diagonal().min() > 0.99999
        assert cosines[~np.eye(3, dtype=bool)].max() < 0.999  # Other images do not pass.


@pytest.mark.parametrize(
    ("shape", "order"),
    [
        (("n", 3, 18, 20), (2, 0, 1)),
        ((1, 18, 20, 3), (0, 1, 2)),
        ((5, 3, 18, 20), (2, 0, 1)),
        ((None, None, None, 3), (0, 1, 2)),
        (("batch_size", "num_channels", "height", "width"), (2, 0, 1)),
    ],
)
def test_the_layout_and_the_batch_are_read_from_the_graph(file, shape, order):
    found = measure(save_mirror(file, shape), size=(18, 20), **IMAGENET)
    expected = (COLOUR / 255 - IMAGENET["mean"]) / IMAGENET["std"]
    np.testing.assert_allclose(found, expected.transpose(order).ravel(), atol=1e-5)


@pytest.mark.parametrize(
    ("options", "settings", "expected"),
    [
        ({"dtype": "uint8"}, {}, COLOUR),
        ({"dtype": "float16"}, {"input_range": (0, 255)}, COLOUR),
        ({"dtype": "float64"}, {"input_range": (-1, 1)}, COLOUR / 127.5 - 1),
        ({}, {"mean": 0.5, "std": 0.5}, COLOUR / 127.5 - 1),
        (
            {},
            {"colours": "BGR", "input_range": (0, 255), "mean": (104, 117, 124)},
            COLOUR[..., ::-1] - np.array([104, 117, 124]),
        ),
        (
            {
                "metadata": {
                    "Image.BitmapPixelFormat": "Bgr8",
                    "Image.NominalPixelRange": "NominalRange_0_255",
                }
            },
            {},
            COLOUR[..., ::-1],
        ),
    ],
)
def test_types_scales_and_colour_orders(file, options, settings, expected):
    found = measure(save_mirror(file, (1, 18, 20, 3), **options), **settings)
    np.testing.assert_allclose(found, expected.ravel(), atol=1e-4)


def test_grey_fills_three_colours_and_colours_are_averaged_into_one(file):
    found = measure(save_mirror(file, (1, 3, 18, 20)), COLOUR[..., 0], input_range=(0, 255))
    np.testing.assert_allclose(found, np.tile(COLOUR[..., 0].ravel(), 3), atol=1e-4)
    found = measure(save_mirror(file.with_stem("grey"), (1, 1, 18, 20)), input_range=(0, 255))
    np.testing.assert_allclose(found, COLOUR.mean(axis=2).ravel(), atol=1e-4)


def test_a_network_for_four_channels_gets_them_unmixed(file):
    planes = np.random.default_rng(1).random((4, 18, 20))
    channels = dict(zip("abcd", planes, strict=True))
    region = fusion.Region(planes[0], planes[0] >= 0, (1, 1), channels, ranges=((0, 1),) * 4)
    network = fusion.create(
        fusion.Extractor, "onnx", file=save_mirror(file, (1, 4, 18, 20)), **UNIT
    )
    np.testing.assert_allclose(network.extract([region])[0], planes.ravel(), atol=1e-6)
    with pytest.raises(fusion.InputError, match=r"takes 4 channels.*composites"):
        measure(file, **UNIT)


def test_a_3d_network_gets_the_volume_in_its_physical_proportions(file):
    network = fusion.create(
        fusion.Extractor, "onnx", file=save_mirror(file, (1, 1, 8, 8, 8)), **UNIT
    )

    def seen(volume, spacing):
        region = fusion.Region(volume, volume >= 0, spacing, ranges=((0, 1),))
        return network.extract([region]).reshape(8, 8, 8)

    volume = np.random.default_rng(2).random((8, 8, 8))
    np.testing.assert_allclose(seen(volume, (1, 1, 1)), volume, atol=1e-6)
    slab = seen(np.linspace(0, 1, 2)[:, None, None] * np.ones((16, 16)), (4, 1, 1))
    np.testing.assert_allclose(slab[:, 3, 3], [0, 0, 0, 0.25, 0.75, 1, 0, 0], atol=1e-6)
    with pytest.raises(fusion.InputError, match="takes volumes"):
        measure(file, **UNIT)


@pytest.mark.parametrize("shape", [(1, 3, 18, 20), (1, 18, 20, 3)])
@pytest.mark.parametrize("turned", [False, True])
def test_a_map_is_pooled_over_its_positions_in_either_layout(file, shape, turned):
    order = (0, 1, 2, 3) if not turned else (0, 2, 3, 1) if shape[1] == 3 else (0, 3, 1, 2)
    save_graph(file, [("Transpose", ["image"], "out", {"perm": order})], shape)
    for pooling in ("mean", "max"):
        expected = getattr(COLOUR / 255, pooling)(axis=(0, 1))
        np.testing.assert_allclose(measure(file, pooling=pooling, **UNIT), expected, atol=1e-6)


def test_tokens_are_averaged_or_give_their_first(file):
    nodes = [("Reshape", ["image", "to"], "out", {})]
    save_graph(file, nodes, ("n", 18, 20, 3), weights={"to": np.int64([0, 90, 12])})
    tokens = COLOUR.reshape(90, 12) / 255
    np.testing.assert_allclose(measure(file, **UNIT), tokens.mean(axis=0), atol=1e-6)
    np.testing.assert_allclose(measure(file, pooling="cls", **UNIT), tokens[0], atol=1e-6)
    across = measure(file, output_layout="channels_first", **UNIT)
    np.testing.assert_allclose(across, tokens.mean(axis=1), atol=1e-6)


@pytest.mark.parametrize("options", [{}, DATA_BESIDE])
def test_an_inner_tensor_equals_the_same_as_an_output(file, options):
    both = save_small_onnx(file.with_stem("both"), outputs=("edges", "out"))
    inner = measure(save_small_onnx(file, **options), layer="edges", **UNIT)
    np.testing.assert_allclose(inner, measure(both, layer="edges", **UNIT), atol=1e-6)
    assert inner.min() < 0 <= measure(file, **UNIT).min()


def test_a_range_that_nothing_shows_is_assumed_aloud(file):
    with pytest.warns(UserWarning, match="0 for black and 1 for white"):
        found = measure(save_mirror(file, (1, 18, 20, 3)))
    np.testing.assert_allclose(found, COLOUR.ravel() / 255, atol=1e-6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("operator", "number", "settings", "expected"),
    [
        ("Mul", 1 / 255, {}, COLOUR / 255),
        ("Div", 127.5, {}, COLOUR / 127.5),
        ("Sub", 110, {}, COLOUR - 110.0),
        ("Mul", 1, {"mean": 120, "std": 60}, (COLOUR - 120.0) / 60),
    ],
)
def test_scaling_that_is_meant_for_bytes_gets_bytes(file, operator, number, settings, expected):
    nodes = [
        ("Identity", ["image"], "same", {}),
        (operator, ["same", "number"], "scaled", {}),
        ("Flatten", ["scaled"], "out", {}),
    ]
    save_graph(file, nodes, (1, 18, 20, 3), weights={"number": np.array(number, "float32")})
    np.testing.assert_allclose(measure(file, **settings), expected.ravel(), atol=1e-4)


def test_stating_the_implied_rule_changes_nothing(file):
    save_small_onnx(file, ("n", 3, "y", "x"))
    implied = fusion.create(fusion.Extractor, "onnx", file=file, **IMAGENET).implied()
    assert (implied["size"], implied["input_range"]) == ((224, 224), (0, 1))
    np.testing.assert_array_equal(measure(file, **IMAGENET), measure(file, **IMAGENET, **implied))


def cut_short(file, name="own.onnx", **options):
    save_small_onnx(file, **options)
    (damaged := file.with_name(name)).write_bytes(damaged.read_bytes()[:300])


def without_its_data(file):
    save_small_onnx(file, **DATA_BESIDE).with_name("own.data").unlink()


def one_node(operator, inputs=("image",), **attributes):
    nodes = [(operator, inputs, "out", attributes)]
    return lambda file: save_graph(file, nodes, (1, 3, 18, 20), inputs=inputs)


@pytest.mark.parametrize(
    ("save", "settings", "message"),
    [
        (lambda file: None, UNIT, "no weights at"),
        (lambda file: file.write_bytes(b""), UNIT, "damaged, or is not an ONNX"),
        (lambda file: file.write_text("version https://git-lfs"), UNIT, "is not an ONNX"),
        (cut_short, UNIT, "damaged, or is not an ONNX"),
        (lambda file: cut_short(file, "own.data", **DATA_BESIDE), UNIT, "data are damaged"),
        (without_its_data, UNIT, "own.data, which is missing"),
        (one_node("Add", ("image", "text")), UNIT, r"2 inputs \(image, text\)"),
        (one_node("Fancy", domain="custom"), UNIT, "Fancy.*standard operators"),
        (one_node("ArgMax"), UNIT, "no real numbers"),
        (one_node("ReduceMean", axes=[0], keepdims=0), UNIT, "first axis is the batch"),
        (lambda file: save_mirror(file, (1, 10)), UNIT, "2D or 3D images"),
        (lambda file: save_mirror(file, (1, 3, 8, 3)), UNIT, "Set `layout`"),
        (lambda file: save_small_onnx(file, outputs=("edges", "out")), UNIT, "edges, out"),
        (lambda file: save_small_onnx(file, (1, 3, "y", "x")), {"size": 2, **UNIT}, "fails on"),
        (save_small_onnx, {"mean": (0.5, 0.5), **UNIT}, "one for each channel"),
        (save_small_onnx, {"size": 32, **UNIT}, "`size` contradicts"),
        (save_small_onnx, {"colours": "grey", **UNIT}, "not grey"),
        (save_small_onnx, {"layer": "pool", **UNIT}, r"no tensor named pool.*edges"),
        (save_small_onnx, {"layer": "out", "output": "edges", **UNIT}, "another name"),
        (save_small_onnx, {"pooling": "class_token", **UNIT}, "no class token"),
        (save_small_onnx, {"revision": "0" * 64, **UNIT}, "are at revision"),
    ],
)
def test_what_cannot_run_is_refused_with_a_remedy(file, save, settings, message, capfd):
    save(file)
    with pytest.raises(fusion.InputError, match=message):
        measure(file, **settings)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("offered", "has_device", "asked", "batch"),
    [
        (["AzureExecutionProvider"], False, [], 1),
        (["TensorrtExecutionProvider", "CUDAExecutionProvider"], True, ["CUDA"], 16),
        (["CUDAExecutionProvider"], False, ["CUDA"], 1),
        (["DmlExecutionProvider"], True, ["Dml"], 16),
    ],
)
def test_a_mocked_gpu_is_chosen(file, monkeypatch, offered, has_device, asked, batch):
    import onnxruntime

    cpu, names = "CPUExecutionProvider", []
    expected = measure(save_small_onnx(file.with_stem("plain")), **UNIT)

    class Session(onnxruntime.InferenceSession):
        def __init__(self, source, options, providers):
            super().__init__(source, options, [cpu])
            names.extend(each if isinstance(each, str) else each[0] for each in providers)

        def get_providers(self):
            return names if has_device else [cpu]

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [*offered, cpu])
    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    np.testing.assert_allclose(measure(save_small_onnx(file), **UNIT), expected, atol=1e-6)
    assert [name.removesuffix("ExecutionProvider") for name in names] == [*asked, "CPU"]
    assert fusion.create(fusion.Extractor, "onnx", file=file, **UNIT).network().batch == batch


def test_pictures_do_not_pile_up(file):
    save_small_onnx(file, ("n", 3, 96, 96))
    network = fusion.create(fusion.Extractor, "onnx", file=file, **UNIT)
    region = fusion.Region(np.eye(8), np.ones((8, 8), bool), (1, 1), ranges=((0, 1),))
    network.extract([region])
    peaks = []
    for count in (32, 96):
        tracemalloc.start()
        network.extract([region] * count)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]
