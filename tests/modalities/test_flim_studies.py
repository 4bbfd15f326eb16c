"""The modality flim in studies, as users give it their files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile

import fusion
from tests.cli.conftest import cli  # noqa: F401
from tests.decays import decay, stack, write_decays

LIFETIMES = [1.0, 2.0] * 4
MEAN = "lifetime_firstorder_Mean"


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cohort(suffix, change=lambda counts: counts, irf="gaussian", **columns):
    files = [f"s{number}{suffix}" for number in range(len(LIFETIMES))]
    for seed, (file, lifetime) in enumerate(zip(files, LIFETIMES, strict=True)):
        shares = decay([lifetime], irf=irf, at=1 + seed / 10, bins=64)
        counts = change(stack(shares, 300, (16, 20), seed=seed))
        write = {".npy": np.save, ".tif": tifffile.imwrite}.get(suffix, write_decays)
        write(Path(file), counts)
    about = {"subject": range(len(files)), "label": ["a", "b"] * 4}
    pd.DataFrame({**about, "scan": files, **columns}).to_csv("manifest.csv", index=False)


def extracted(cli, *arguments):  # noqa: F811
    cli(f"extract {' '.join(arguments)} --jobs 1 --out features.csv")
    return pd.read_csv("features.csv")


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        (".sdt", []),
        (".ptu", ["--modality", "scan=flim"]),
        (".tif", ["--modality", "scan=flim:period=12.5"]),
        (".npy", ["--modality", "scan=flim:bin_width=0.1953", "--axes", "tyx"]),
    ],
)
def test_every_format_gives_the_lifetimes(cli, suffix, options):  # noqa: F811
    cohort(suffix)
    table = extracted(cli, "manifest.csv", *options)
    np.testing.assert_allclose(table[MEAN], LIFETIMES, rtol=0.03)
    # The spread and the texture of a lifetime map follow the photons' noise.
    assert [name for name in table if name.startswith("lifetime")] == [MEAN]
    assert "photons_glcm_Contrast" in table


def test_another_modality_gets_the_photon_counts(cli):  # noqa: F811
    cohort(".sdt")
    table = extracted(cli, "manifest.csv", "--modality", "scan=tpef")
    np.testing.assert_allclose(table["scan_firstorder_Mean"], 300, rtol=0.02)


def test_padding_and_an_empty_detector_change_nothing(cli):  # noqa: F811
    cohort(".sdt", lambda counts: np.pad(counts[None], ((1, 0), (0, 0), (0, 9), (7, 0))))
    table = extracted(cli, "manifest.csv")
    np.testing.assert_allclose(table[f"scan_2_{MEAN}"], LIFETIMES, rtol=0.03)


def test_a_reference_in_a_column_that_subjects_share(cli):  # noqa: F811
    cohort(".sdt", irf="tailed", dye=["monday.sdt"] * 4 + ["friday.sdt"] * 4)
    for seed, day in enumerate(("monday", "friday")):
        dye = stack(decay([4], irf="tailed", bins=64), 9000, (10, 10), seed=seed)
        write_decays(Path(f"{day}.sdt"), dye)
    Path("study.toml").write_text(
        '[cohort]\nmanifest = "manifest.csv"\nsubject = "subject"\nlabel = "label"\n'
        '[modalities.flim]\nbands = { nadh = "scan", reference = "dye" }\nreference_lifetime = 4\n'
        "[compare]\nfolds = 2\nrepeats = 1\npermutations = 0\n"
    )
    cli("run study.toml --jobs 1 --out run")
    assert fusion.load("run").summary["subjects"] == 8
    np.testing.assert_allclose(pd.read_csv("run/features.csv")[MEAN], LIFETIMES, rtol=0.03)


def test_the_irf_travels_with_the_predictor(cli):  # noqa: F811
    cohort(".sdt")
    np.savetxt("irf.txt", 1e5 * decay([], bins=64))
    options = "--label label --subject subject --folds 2 --repeats 1 --permutations 0 --jobs 1"
    cli(f"compare manifest.csv {options} --modality scan=flim:irf=irf.txt --out run")
    assert "scan_lifetimes" in fusion.load("run").explanations
    Path("irf.txt").unlink()
    cli("predict run manifest.csv --jobs 1 --out new.csv")
    assert pd.read_csv("new.csv")["prediction"].tolist() == ["a", "b"] * 4


def test_init_proposes_it_for_exported_fits(cli, data):  # noqa: F811
    for turns, subject in enumerate(("donor1", "donor2")):
        Path("fits", subject).mkdir(parents=True)
        for file in (data / "flim-tcells").glob("*.asc"):
            np.savetxt(Path("fits", subject, file.name), np.roll(np.loadtxt(file), turns), "%g")
    fusion.init("fits")
    table = extracted(cli, "fits/study.toml")
    a1, a2, t1, t2 = (
        np.loadtxt(data / f"flim-tcells/Tcells-002-Ch2-_{name}.asc")
        for name in ("a1[%]", "a2[%]", "t1", "t2")
    )
    expected = ((a1 * t1 + a2 * t2) / 1e5)[t1 > 0].mean()
    np.testing.assert_allclose(table[MEAN], expected, rtol=0.01)


def test_dim_and_bright_images_share_the_tail_of_the_irf(cli):  # noqa: F811
    """Alone, a dim image does not show the tail, and its lifetime is a tenth too long."""
    shares = decay((0.4, 2.5), (0.75, 0.25), irf="tailed", bins=128)
    for seed in range(8):
        counts = stack(shares, (600, 30_000)[seed % 2], (16, 16), seed=seed)
        write_decays(Path(f"{seed}.sdt"), counts)
    about = {"subject": range(8), "label": ["a", "b"] * 4, "scan": [f"{n}.sdt" for n in range(8)]}
    pd.DataFrame(about).to_csv("manifest.csv", index=False)
    pd.DataFrame(about)[::2].to_csv("dim.csv", index=False)
    options = "--label label --subject subject --folds 2 --repeats 1 --permutations 0 --jobs 1"
    cli(f"compare manifest.csv {options} --out run")
    trained = pd.read_csv("run/features.csv")
    np.testing.assert_allclose(trained.groupby("label")[MEAN].mean(), 0.925, rtol=0.03)
    assert not any(
        "peak intensity of lifetime" in p.read_text() for p in Path("run").glob("*.json")
    )
    # The run's study keeps the shape, so the dim images alone get the same values.
    study = Path("run/study.toml")
    study.write_text(study.read_text().replace("manifest.csv", "dim.csv"))
    np.testing.assert_allclose(extracted(cli, str(study))[MEAN], trained[MEAN][::2], rtol=1e-5)


def test_cells_get_only_the_means_of_lifetime_channels(cli):  # noqa: F811
    cohort(".sdt", cells_mask="cells.tif")
    cells = np.zeros((16, 20), np.uint8)
    cells[2:14, 2:9], cells[2:14, 11:18] = 1, 2
    tifffile.imwrite("cells.tif", cells)
    table = extracted(cli, "manifest.csv", "--step", "cells")
    derived = [name for name in table if any(w in name for w in ("lifetime", "bound", "phasor"))]
    assert sorted(derived) == [
        f"{name}_cell_mean" for name in ("bound_fraction", "lifetime", "phasor_g", "phasor_s")
    ]
    assert "photons_cell_sd" in table
    np.testing.assert_allclose(
        table.groupby("label")["lifetime_cell_mean"].mean(), [1, 2], rtol=0.03
    )


def test_the_modality_finds_the_columns_of_exported_fits(cli):  # noqa: F811
    for subject in (1, 2):
        for name, value in {"a1": 75, "t1": 400 * subject, "t2": 2400}.items():
            np.savetxt(f"s{subject}_{name}.asc", np.pad(np.full((8, 8 + subject), value), 2))
    columns = {name: [f"s1_{name}.asc", f"s2_{name}.asc"] for name in ("a1", "t1", "t2")}
    pd.DataFrame(columns).to_csv("manifest.csv", index=False)
    table = extracted(cli, "manifest.csv", "--modality", "flim")
    np.testing.assert_allclose(table[MEAN], [0.9, 1.2])
