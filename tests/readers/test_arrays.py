"""MATLAB, HDF5, NumPy and text."""

import h5py
import numpy as np
import pytest
import scipy.io
import tifffile
from numpy.testing import assert_array_equal

from fusion import InputError, as_image, read_image
from tests.features.cohorts import image_cohort, noise, table_of, views, write
from tests.readers import constructed

PLANE, STACK = noise(0, (10, 12)), noise(1, (10, 12, 3))


def test_real_files(data, refusal):
    spectra = data / "srs-celegans/celegans_spec_init.mat"
    assert_array_equal(read_image(spectra), scipy.io.loadmat(spectra)["celegans_spec_init"])
    assert "no image, only rec_img" in refusal(data / "formats/mat/testfile12.mat")
    for band in "nf":
        path = data / f"redox-cells/HPDE_2DG_10{band}_photons.asc"
        assert_array_equal(read_image(path), np.loadtxt(path), strict=True)
    twin = data / "redox-cells/HPDE_2DG_10n_photons.tiff"
    assert_array_equal(read_image(twin.with_suffix(".asc")), tifffile.imread(twin))
    for path in (data / "pyradiomics/baseline").glob("*.npy"):
        assert_array_equal(read_image(path, axes="zyx"), np.load(path).squeeze())
    figures = [read_image(path) for path in (data / "rsom-mip").glob("*.png")]
    assert [figure.dims for figure in figures] == [("channel", "y", "x")] * 3


@pytest.mark.parametrize("version", [5, 7.3])
def test_matlab_variables(tmp_path, refusal, version):
    variables = {
        "plane": (PLANE, "uint16"),
        "stack": (STACK / 2, "double"),
        "inside": (PLANE > 99, "logical"),
        "vector": (PLANE[:1], "uint16"),
    }
    path = tmp_path / "a.mat"
    if version == 5:
        arrays = {name: array for name, (array, _) in variables.items()}
        scipy.io.savemat(path, {**arrays, "notes": ["ab", "cd"]}, do_compression=True)
    else:
        constructed.matlab_73(path, **variables, notes=(PLANE, "char"))
    listed = "3 parts: 1: inside (10 x 12), 2: plane (10 x 12), 3: stack (10 x 12 x 3)."
    assert listed in refusal(path)
    assert_array_equal(read_image(path, scene="plane"), PLANE, strict=True)
    assert_array_equal(read_image(path, scene="inside"), PLANE > 99, strict=True)
    assert 'axes = "yxz"' in refusal(path, scene="stack")
    assert_array_equal(read_image(path, scene="stack", axes="yxz"), STACK.transpose(2, 0, 1) / 2)


def test_complex_matlab_pixels(tmp_path, refusal):
    scipy.io.savemat(path := tmp_path / "a.mat", {"field": PLANE * 1j})
    assert "complex" in refusal(path)


def test_hdf5_datasets(tmp_path, refusal):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["raw/bare"] = file["raw/labelled"] = file["volume"] = STACK
        file["times"], file["title"] = np.arange(5), "text"
        for dim, label in zip(file["raw/labelled"].dims, "yxc", strict=True):
            dim.label = label
        file["volume"].attrs["element_size_um"] = [2, 0.5, 0.25]
        file.create_dataset("vast", (10**5, 10**5), "u1", chunks=(10, 10))
        layout = h5py.VirtualLayout((4, 4), "u1")
        layout[...] = h5py.VirtualSource("absent.h5", "pixels", shape=(4, 4))
        file.create_virtual_dataset("virtual", layout)
    assert "5 parts: 1: raw/bare (10 x 12 x 3)" in refusal(path)
    assert "`axes`" in refusal(path, scene="raw/bare")
    assert "limit" in refusal(path, scene="vast")
    assert "other files" in refusal(path, scene="virtual")
    assert_array_equal(read_image(path, scene="raw/labelled"), STACK.transpose(2, 0, 1))
    volume = read_image(path, scene="volume")
    assert volume.attrs == {"spacing": {"z": 2, "y": 0.5, "x": 0.25}, "unit": "µm"}


def test_numpy_arrays(tmp_path, refusal):
    np.savez_compressed(path := tmp_path / "a.npz", plane=PLANE, stack=STACK, gain=2, notes={1: 2})
    assert "2 parts" in refusal(path)
    assert_array_equal(read_image(path, scene="plane"), PLANE, strict=True)
    assert_array_equal(read_image(path, scene="stack", axes="yxc"), STACK.transpose(2, 0, 1))
    np.save(path := tmp_path / "a.npy", np.asfortranarray(PLANE, ">u2")[..., None])
    assert_array_equal(read_image(path), PLANE, strict=True)
    np.save(path, PLANE.astype(object))
    assert "no image" in refusal(path)
    with path.open("wb") as file:
        header = {"descr": "<u2", "fortran_order": False, "shape": (10**5, 10**5)}
        np.lib.format.write_array_header_1_0(file, header)
    assert "limit" in refusal(path)


@pytest.mark.parametrize("suffix", [".czi", ".lif", ".oib", ".mat", ".h5", ".npy", ".npz"])
def test_a_truncated_file_is_never_misread(tmp_path, suffix):
    path = constructed.example(tmp_path / f"a{suffix}", PLANE)
    assert_array_equal(read_image(path).squeeze(), PLANE)
    whole = path.read_bytes()
    for size in range(0, int(len(whole) * 0.85), len(whole) // 40):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match=r"truncated|holds nothing"):
            read_image(path)


@pytest.mark.parametrize("suffix", [".asc", ".txt", ".dat"])
@pytest.mark.parametrize(
    "content",
    [
        b"1.5 -2 \r\n3  nan \r\n\r\n",
        b"# saved by numpy\n1.5, -2\n3, nan",
        b"\xef\xbb\xbf1,5;-2;\n3;NaN;\n",
        b"1,5\t-2\n3\tNaN\n",
    ],
)
def test_text_dialects(tmp_path, suffix, content):
    (path := tmp_path / f"a{suffix}").write_bytes(content)
    assert_array_equal(read_image(path), [[1.5, -2], [3, np.nan]])


@pytest.mark.parametrize("text", ["", "1 2 3\n4 5", "a b\n1 2\n3 4", "1\n2\n3", "1 2\n3 x"])
def test_text_that_is_no_matrix(tmp_path, refusal, text):
    assert "not a matrix of numbers" in refusal(write(tmp_path / "a.asc", text))


def test_text_in_another_encoding(tmp_path, refusal):
    (path := tmp_path / "a.asc").write_text("1 2\n3 4", "utf-16")
    assert "not UTF-8" in refusal(path)


def test_columns_of_notes_and_tables_are_not_images(tmp_path):
    manifest = image_cohort(tmp_path, ct=noise)
    header, *rows = manifest.read_text().splitlines()
    for n in range(len(rows)):
        np.savetxt(tmp_path / f"nadh{n}.txt", noise(n + 10))
        rows[n] += f",nadh{n}.txt,notes{n}.txt,table{n}.txt"
    write(manifest, f"{header},nadh,notes,table", *rows)
    assert views(table_of(manifest)) == ["ct", "nadh"]
    for n in range(len(rows)):
        write(tmp_path / f"notes{n}.txt", "Out of focus.", "Imaged twice.")
        write(tmp_path / f"table{n}.txt", "area\tmean", "1\t2", "3\t4")
    assert views(table_of(manifest)) == ["ct", "nadh"]
    assert views(table_of(manifest, {"images": ["ct", "nadh"]})) == ["ct", "nadh"]


def test_images_of_one_shape_share_no_state():
    first = as_image(STACK, ("y", "x", "channel"), channels="abc")
    first.attrs["spacing"]["x"] = first["x"].attrs["note"] = 9
    first["channel"] = list("def")
    second = as_image(STACK + 1, ("y", "x", "channel"), channels="abc")
    assert (second.attrs["spacing"]["x"], second["x"].attrs) == (1, {})
    assert_array_equal(second.sel(channel="b"), STACK[..., 1] + 1)
    assert first.values is STACK
