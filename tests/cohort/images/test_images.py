import pickle

import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from fusion import InputError, Listing, Reader, as_image, read_image, spacing_of
from fusion.cohort.images.address import Address
from fusion.cohort.images.axes import split_channels
from fusion.cohort.images.reading.options import ReadOptions
from fusion.cohort.images.reading.readers import Readers
from fusion.registry import catalogue

STACK = np.random.default_rng(0).integers(0, 256, (5, 9, 7), dtype=np.uint8)


class Short(Reader):
    suffixes = (".gz", ".dat")

    def read(self, path, choose):
        pixels = STACK.astype(">u2")[None, :, None]
        return as_image(pixels, ("time", "x", "channel", "y", "z"), channels=["only"])


class Long(Short):
    suffixes = (".dat.gz",)
    priority = -1


class Preferred(Short):
    suffixes = (".dat",)
    priority = 1


def test_the_longest_suffix_wins_and_then_priority():
    readers = Readers((Preferred(), Long(), Short()))
    found = [readers.find(name) for name in ("a.DAT.gz", "a.gz", "a.dat", "dat", "")]
    assert found == [Long(), Short(), Preferred(), None, None]


def test_readers_can_be_sent_to_a_worker():
    readers = Readers.installed()
    assert pickle.loads(pickle.dumps(readers)).find("a.png") == readers.find("a.png") is not None


def test_a_broken_reader_stops_no_other(tmp_path, monkeypatch):
    broken = Listing("reader", "odd", "no_such_module:Odd")
    monkeypatch.setattr(catalogue(), "listings", [broken, *catalogue().listings])
    assert Readers.installed().find("a.tif")
    (tmp_path / "a.odd").touch()
    with pytest.raises(InputError, match=r"a\.odd: No reader.*\.tif.*'odd'.*broken"):
        read_image(tmp_path / "a.odd")


def test_any_reader_gives_the_standard_layout(tmp_path):
    (tmp_path / "a.dat").touch()
    image = Readers((Short(),)).read(Address(tmp_path / "a.dat"), ReadOptions())
    assert image.dims == ("z", "y", "x")
    assert_array_equal(image.values, STACK.T.astype(np.uint16), strict=True)


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(InputError, match=r"a\.nii: There is no such file"):
        read_image(tmp_path / "a.nii")
    (tmp_path / "a.png").mkdir()
    with pytest.raises(InputError, match=r"a\.png: The folder holds no"):
        read_image(tmp_path / "a.png")


def test_an_unlabelled_axis_needs_axes(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", STACK)
    for axes in (None, "czyx"):
        with pytest.raises(InputError, match=r'5, 9, 7.*axes = "zyx"'):
            read_image(path, axes=axes)
    assert read_image(path, axes="ZYX").dims == ("z", "y", "x")
    assert_array_equal(read_image(path, axes="yxc").isel(channel=2), STACK[..., 2])


def test_axes_override_a_stack_that_imagej_calls_slices(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", STACK, imagej=True, metadata={"axes": "ZYX"})
    assert read_image(tmp_path / "a.tif", axes="cyx").dims == ("channel", "y", "x")


@pytest.mark.parametrize("axes", ["zyx", "zyxc"])
@pytest.mark.parametrize("grey", [False, True])
def test_a_stack_of_colour_pictures(tmp_path, axes, grey):
    pixels = np.stack([STACK, STACK, STACK if grey else STACK // 2], axis=3)
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="rgb")
    assert read_image(tmp_path / "a.tif", axes=axes).shape == (() if grey else (3,)) + STACK.shape


@pytest.mark.parametrize("axes", ["zyx", "cyx", "yxz", "xyc", "xy", "tczyx"])
def test_axes_pass_over_files_that_know_better(tmp_path, axes):
    Image.fromarray(STACK[0]).save(tmp_path / "plain.png")
    Image.fromarray(np.dstack(STACK[:3])).save(tmp_path / "colour.png")
    sitk.WriteImage(sitk.GetImageFromArray(STACK), tmp_path / "scan.nrrd")
    named = {"axes": "CYX", "Channel": {"Name": list("abcde")}}
    tifffile.imwrite(tmp_path / "named.ome.tif", STACK, metadata=named)
    for path in tmp_path.iterdir():
        assert read_image(path, axes=axes).equals(read_image(path))


@pytest.mark.parametrize("axes", ["", "zy", "zzyx", "qyx"])
def test_invalid_axes(axes):
    with pytest.raises(InputError, match="not valid"):
        read_image("a.tif", axes=axes)


@pytest.mark.parametrize(
    ("channels", "names"),
    [(None, ["m_1", "m_2"]), (["a", "b"], ["m_a", "m_b"]), (["a", "a"], ["m_1", "m_2"])],
)
def test_split_channels(channels, names):
    image = as_image(STACK[:2], ("channel", "y", "x"), spacing={"x": 2}, channels=channels)
    planes = split_channels(image, "m")
    assert list(planes) == names
    assert_array_equal(planes[names[1]], STACK[1])
    assert spacing_of(planes[names[1]]) == (1, 2)
    for single in (image[0], image[:1]):
        assert split_channels(single, "m")["m"].dims == ("y", "x")


def test_time_is_not_split():
    with pytest.raises(InputError, match="5 time points"):
        split_channels(as_image(STACK, ("time", "y", "x")), "m")
