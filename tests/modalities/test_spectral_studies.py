"""Spectral stacks as labs save them, from their files to predictions."""

import tomllib

import h5py
import numpy as np
import pandas as pd
import pytest
import tifffile
import tomli_w
from scipy.io import savemat
from typer.testing import CliRunner

import fusion
from benchmarks.simulated_spectra import maps_of, peaks, stack_of
from fusion.cli.app import app

AXIS = np.linspace(2800, 3050, 41)


def as_folder(folder, stack):
    (folder := folder / "bands").mkdir()
    for shift, band in zip(AXIS, stack, strict=True):
        tifffile.imwrite(folder / f"day2_{shift:.2f}.tif", band)
    return folder


def as_slices(folder, stack):
    about = {"axes": "ZYX", "Labels": [f"{each} cm-1" for each in AXIS]}
    tifffile.imwrite(folder / "a.tif", stack, imagej=True, metadata=about)
    return folder / "a.tif"


def as_matlab(folder, stack):
    savemat(folder / "a.mat", {"cube": stack.transpose(1, 2, 0), "wn": AXIS, "mask": stack[0]})
    return folder / "a.mat"


def as_hdf5(folder, stack):
    with h5py.File(folder / "a.h5", "w") as file:
        file["scan/data"], file["scan/raman_shift"] = stack.transpose(1, 2, 0), AXIS
    return folder / "a.h5"


def as_list(folder, stack):
    y, x = np.indices(stack.shape[1:]).reshape(2, -1)[:, ::-1] * 0.3
    np.savez(folder / "a.npz", spectra=stack.reshape(41, -1).T[::-1], x=x, y=y, wavenumber=AXIS)
    return folder / "a.npz"


@pytest.mark.parametrize("save", [as_folder, as_slices, as_matlab, as_hdf5, as_list])
def test_a_stack_is_read_with_its_axis(save, tmp_path):
    stack = np.random.default_rng(0).random((41, 6, 9), np.float32)
    image = fusion.read_image(save(tmp_path, stack), stack=True)
    np.testing.assert_array_equal(image, stack)
    assert [float(name.split()[0]) for name in image["channel"].values] == AXIS.tolist()


def test_an_array_that_does_not_show_its_bands_needs_axes(tmp_path):
    np.save(file := tmp_path / "a.npy", np.zeros((6, 9, 41)))
    with pytest.raises(fusion.InputError, match="which of its axes"):
        fusion.read_image(file, stack=True)
    assert fusion.read_image(file, stack=True, axes="yxc").shape == (41, 6, 9)


@pytest.fixture
def cohort(tmp_path):
    rng = np.random.default_rng(0)
    at, rows = peaks(rng, AXIS, 3), []
    for number in range(12):
        axis = [AXIS, AXIS[::-1] + 2, np.linspace(2790, 3060, 64)][number % 3]
        maps = maps_of(rng, 3, 20, "patches")
        maps[0] *= (1 + 2 * (number % 2)) / maps[0].mean() / 3
        stack = np.pad(stack_of(rng, at(axis), maps) + 20, [(0, 0), (0, 6), (0, 6)])
        np.savez(tmp_path / f"{number}.npz", stack=stack, wavenumber=axis)
        rows.append({"id": f"p{number}", "group": "ab"[number % 2], "srs": f"{number}.npz"})
    return pd.DataFrame(rows)


def write_study(folder, rows, **more):
    rows.to_csv(folder / "manifest.csv", index=False)
    study = {
        "cohort": {"manifest": "manifest.csv", "label": "group", "subject": "id"},
        "modalities": {"srs": {"use": "spectral"}},
        "features": {"default": ["base_texture"]},
        "compare": {"models": ["ridge"], "folds": 2, "repeats": 1, "permutations": 0},
    }
    study["cohort"] |= more.pop("cohort", {})
    (folder / "study.toml").write_text(tomli_w.dumps(study | more))
    return folder / "study.toml"


def fitted(run):
    return tomllib.loads((run / "study.toml").read_text())["modalities"]["srs"]


def test_a_run_stores_and_shows_components_that_no_order_or_test_set_changes(cohort, tmp_path):
    fusion.run(write_study(tmp_path, cohort[:10]), out=tmp_path / "run", jobs=1)
    table = pd.read_csv(tmp_path / "run/explanations/srs_spectra.csv")
    np.testing.assert_allclose(table.iloc[:, 1:].T, fitted(tmp_path / "run")["spectra"])
    assert list(table) == ["wavenumber", "component_1", "component_2", "component_3"]
    assert (tmp_path / "run/explanations/srs_components.png").is_file()
    assert (tmp_path / "run/explanations/srs_phasor.png").is_file()

    cohort[10:].to_csv(tmp_path / "new.csv", index=False)
    called = fusion.predict(tmp_path / "run", tmp_path / "new.csv", jobs=1)
    assert called["prediction"].tolist() == ["a", "b"]

    study = write_study(tmp_path, cohort[9::-1], cohort={"test": "new.csv"})
    fusion.run(study, out=tmp_path / "again", jobs=1)
    assert fitted(tmp_path / "again") == fitted(tmp_path / "run")

    np.savez(tmp_path / "10.npz", stack=np.random.default_rng(0).random((20, 9, 9)), wn=AXIS[:20])
    called = fusion.predict(tmp_path / "run", tmp_path / "new.csv", jobs=1)
    assert "do not cover" in called["reason"].iloc[0]
    assert called["prediction"].iloc[0] not in ("a", "b")


def test_corrections_act_on_every_band_before_the_components_are_found(cohort, tmp_path):
    modalities = {"srs": {"use": "spectral", "baseline_degree": -1}}
    for name, steps, count in ("raw", [], 4), ("less", [{"use": "dark_offset", "level": 20}], 3):
        study = write_study(tmp_path, cohort, modalities=modalities, steps=steps)
        fusion.run(study, out=tmp_path / name, jobs=1)
        assert len(fitted(tmp_path / name)["spectra"]) == count  # An offset is a component.


@pytest.mark.parametrize(
    ("name", "rows", "order"),
    [("a.npy", 20, "cyx"), ("a.npy", 20, "yxc"), ("a.tif", 30, "cyx"), ("a.tif", 30, "yxc")],
)
def test_the_values_show_where_an_array_has_its_bands(name, rows, order, tmp_path):
    rng = np.random.default_rng(0)
    maps = maps_of(rng, 3, 30, "patches")[:, :rows]
    stack = stack_of(rng, peaks(rng, AXIS, 3)(AXIS), maps, spikes=True)
    save = np.save if name.endswith("npy") else tifffile.imwrite
    save(tmp_path / name, np.einsum(f"cyx->{order}", stack))
    np.testing.assert_array_equal(fusion.read_image(tmp_path / name, stack=True), stack)


@pytest.mark.parametrize(
    ("names", "proposed"),
    [
        ([f"{each:g} cm-1" for each in AXIS], {"image": {"use": "spectral"}}),
        ([f"Yb{140 + n}" for n in range(41)], None),
        ([f"channel {n}" for n in range(41)], None),
    ],
)
def test_init_proposes_it_for_bands_that_are_named_by_wavenumber(names, proposed, tmp_path):
    for number in range(2):
        stack = np.random.default_rng(number).random((41, 8, 8), np.float32)
        about = {"axes": "CYX", "Channel": {"Name": names}}
        tifffile.imwrite(tmp_path / f"mouse{number}.ome.tif", stack, metadata=about)
    study = tomllib.loads(fusion.init(tmp_path).study.read_text())
    assert study.get("modalities") == proposed


def test_groups_that_differ_only_in_their_bands_are_told_so(tmp_path):
    rng = np.random.default_rng(0)
    at, rows = peaks(rng, AXIS, 2), []
    for number in range(16):
        axis = AXIS + 3 * (number % 2)
        stack = stack_of(rng, at(axis), maps_of(rng, 2, 12, "patches"))
        np.savez(tmp_path / f"{number}.npz", stack=stack, wavenumber=axis)
        rows.append({"id": f"p{number}", "group": "ab"[number % 2], "srs": f"{number}.npz"})
    assert "lowest band of srs" in str(fusion.check(write_study(tmp_path, pd.DataFrame(rows))))


def test_extract_keeps_the_components_for_further_samples(cohort, tmp_path):
    def extract(study, name):
        call = ["extract", str(study), "--out", str(tmp_path / name), "--jobs", "1"]
        assert CliRunner().invoke(app, call).exit_code == 0
        return pd.read_csv(tmp_path / name)

    first, folder = extract(write_study(tmp_path, cohort[:6]), "a.csv"), tmp_path / "a_channels"
    spectra = pd.read_csv(folder / "srs_spectra.csv").iloc[:, 1:].T
    np.testing.assert_allclose(spectra, fitted(folder)["spectra"])
    assert (folder / "srs_components.png").is_file()
    cohort[4:8].to_csv(tmp_path / "manifest.csv", index=False)
    second = extract(folder / "study.toml", "b.csv")
    pd.testing.assert_frame_equal(second[:2], first[4:].reset_index(drop=True))
