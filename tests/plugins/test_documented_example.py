"""The examples in docs/how-to/plugins.md work as they are written."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.slow

PAGE = (Path(__file__).parents[2] / "docs" / "how-to" / "plugins.md").read_text(encoding="utf-8")
PACKAGED, LOOSE = re.findall(r"^```sh\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
ASIDE = "--no-deps --no-index --no-build-isolation --target site"


def shares(file, name):
    return pd.read_csv(file).filter(regex=f"^scan.*{name}$").squeeze()


def test_a_new_package_is_installed_checked_and_used(python, cohort, tmp_path):
    # Into a folder of its own, where an editable install would not be found.
    for line in PACKAGED.replace("--editable", ASIDE).splitlines():
        python("-P", "-m", *line.split(), site=tmp_path / "site")
    medians = np.median(cohort["scan"], axis=(1, 2), keepdims=True)
    expected = (cohort["scan"] > 1.2 * medians).mean(axis=(1, 2))
    np.testing.assert_allclose(shares(tmp_path / "features.csv", "bright_share"), expected)


def test_a_module_beside_a_registry_is_checked_and_used(python, cohort, tmp_path):
    for name, text in re.findall(r"^```\w+\n# (\S+)\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE):
        (tmp_path / name).write_text(text)
    for line in LOOSE.splitlines():
        python("-P", "-m", *line.split())
    expected = (cohort["scan"] > 80).mean(axis=(1, 2))
    np.testing.assert_allclose(shares(tmp_path / "bright.csv", "share"), expected)
