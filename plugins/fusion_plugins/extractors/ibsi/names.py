"""Looks up what IBSI calls the features of `radiomics` and `shape`."""

from __future__ import annotations

from collections.abc import Iterable
from importlib.resources import files
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


def ibsi_names(columns: Iterable[str] | None = None) -> pd.DataFrame:
    """Return IBSI's permanent `code`, its `name`, and the `tag` of its tables of reference values.

    There is a row for each of `columns` that IBSI defines, whatever channel or filter stands before
    the family's name. Without `columns`, there is one for each feature.

    >>> ibsi_names(["subject", "ct_glcm_SumSquares", "ct_glcm_MCC"]).to_dict("index")
    {'ct_glcm_SumSquares': {'code': 'UR99', 'name': 'Joint variance', 'tag': 'cm_joint_var'}}
    """
    import pandas as pd

    with files(__package__).joinpath("names.csv").open(encoding="utf-8") as file:
        table = pd.read_csv(file, index_col="column", dtype=str)
    if columns is None:
        return table
    features = {column: "_".join(column.split("_")[-2:]) for column in columns}
    known = {column: feature for column, feature in features.items() if feature in table.index}
    return table.loc[list(known.values())].set_axis(pd.Index(list(known), name="column"))
