"""The public tables that hold repeats, against an analysis of variance by statsmodels."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import f as f_distribution

import fusion
from tests.cli.conftest import cli  # noqa: F401

BOUNDED = ["icc", "low", "high"]


def mean_squares(long, formula):
    from statsmodels.formula.api import ols
    from statsmodels.stats.anova import anova_lm

    return anova_lm(ols(formula, long).fit())["mean_sq"].tolist()


def test_the_prostate_retest(data, cli, tmp_path):  # noqa: F811
    file = data / "prostate-retest/t2_bin20_3d.csv.gz"
    printed = cli(
        f"robustness {file} --subject study --subject-pattern '[^_]+' --retest study "
        "--per segmentedStructure --view 't2=*_*' --jobs 1 --out icc"
    )
    assert "ICC(1,1)" in printed
    found = pd.read_csv("icc/explanations/icc.csv").set_index(["group", "feature"])
    rows = pd.read_csv(file).copy()
    rows["man"] = rows["study"].str.partition("_")[0]
    for region, own in rows.groupby("segmentedStructure"):
        own = own[own.duplicated("man", keep=False)]
        men = own["man"].nunique()
        for name in own.filter(like="_").columns[::150]:
            between, within = mean_squares(own[["man"]].assign(value=own[name]), "value ~ C(man)")
            quantiles = f_distribution.ppf([0.975, 0.025], men - 1, men)
            ratios = between / within / np.array([1, *quantiles])
            row = found.loc[region, f"t2_{name}"]
            assert row[BOUNDED].tolist() == pytest.approx((ratios - 1) / (ratios + 1), abs=1e-7)
            assert row["subjects"] == men
    sources = json.loads((tmp_path / "icc/summary.json").read_text())["robustness"]["sources"]
    assert [(each["subjects"], each["features"]) for each in sources] == [
        (count, 1235) for count in (7, 15, 11, 15)
    ]
    assert sources[0]["views"]["t2"]["families"]["shape"]["features"] == 11

    again = fusion.run("icc/study.toml", jobs=1)
    np.testing.assert_allclose(again[BOUNDED], found[BOUNDED], atol=1e-9)


def test_the_two_readers_of_qin_headneck(data, cli):  # noqa: F811
    file = data / "radmlbench/QIN-HEADNECK.csv.gz"
    cli(
        f"robustness {file} --subject ID --view 'pet=manual_*' --second-reader 'pet=semiauto_*' "
        "--jobs 1 --out icc"
    )
    found = fusion.robustness("icc/study.toml", jobs=1)
    np.testing.assert_allclose(pd.read_csv("icc/explanations/icc.csv")[BOUNDED], found[BOUNDED])
    assert len(found) == 105
    assert any("each standardised" in note for note in found.attrs["notes"])
    from_pingouin = [0.780177, 0.655677, 0.863299]
    assert found.loc[0, BOUNDED].tolist() == pytest.approx(from_pingouin, abs=1e-6)

    cli(f"extract {file} --subject ID --view 'a=manual_*' --view 'b=semiauto_*' --out both.csv")
    exported = pd.read_csv("both.csv")
    for feature, icc in found.set_index("feature")["icc"][::8].items():
        name = feature.removeprefix("pet_manual_")
        long = exported.melt("subject", [f"a_manual_{name}", f"b_semiauto_{name}"], "reader")
        between, readers, error = mean_squares(long, "value ~ C(subject) + C(reader)")
        bias = 2 * (readers - error) / len(exported)
        assert icc == pytest.approx((between - error) / (between + error + bias))
