"""Repeats that are passed in from Python, as arrays or DataFrames."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from xarray import DataArray

from fusion.errors import InputError, nearest
from fusion.features.repeats.repeat import Repeat
from fusion.pipeline.repeats.agreement import Agreement, agreement_of
from fusion.pipeline.repeats.measure import match_with_originals
from fusion.study.robustness import Robustness


def agreement_in_memory(
    views: Mapping[str, Any],
    table: DataArray,
    sources: Mapping[str, Any],
    min_icc: float | None,
    table_of: Callable[[Mapping[str, Any]], DataArray],
) -> Agreement:
    """Set the repeats of each source beside `table`, which `table_of` has made of the views."""
    keys = {source.replace(" ", "_"): {"views": "in memory"} for source in sources}
    settings = Robustness.checked(keys | {"min_icc": min_icc})
    repeats = [
        match_with_originals(Repeat(source, f"{source} {n}", [], []), table_of(each), table)
        for source, given in sources.items()
        for n, each in enumerate(_occasions(views, source, given), 1)
    ]
    return agreement_of(settings, table, repeats, {})


def _occasions(views: Mapping[str, Any], source: str, given: Any) -> Iterator[dict[str, Any]]:
    """Yield the views as each reader or scan has them. Those that it lacks stay as they are."""
    for occasion in given if isinstance(given, list | tuple) and given else [given]:
        if not (isinstance(occasion, Mapping) and occasion):
            raise InputError(
                f'Pass the {source} as a dict of the views that it repeats, such as {{"ct": X2}}, '
                "or as a list of such dicts."
            )
        again = dict(views)
        for name, values in occasion.items():
            if name not in views:
                raise InputError(
                    f"The {source} repeats '{name}', which is no view. "
                    + nearest(str(name), list(map(str, views)))
                )
            original, repeat = align_measurements([views[name], values])
            repeat = repeat.set_axis(original.index).set_axis(original.columns, axis=1)
            if isinstance(views[name], pd.Series):
                again[name] = repeat.iloc[:, 0]
            else:
                again[name] = repeat if isinstance(views[name], pd.DataFrame) else repeat.to_numpy()
        yield again


def align_measurements(measurements: Sequence[Any]) -> list[pd.DataFrame]:
    """Return the measurements with the rows and the columns of the first."""
    if any(np.ndim(each) not in (1, 2) for each in measurements):
        raise InputError("Each measurement must be (samples, features), or a single feature.")
    first, *others = frames = [pd.DataFrame(each) for each in measurements]
    if not all(isinstance(each, pd.DataFrame | pd.Series) for each in measurements):
        if len({each.shape for each in frames}) > 1:
            raise InputError("Arrays must have one shape. Fill what is missing with NaN.")
        return frames
    if all(each.shape[1] == 1 for each in frames):
        others = [each.set_axis(first.columns, axis=1) for each in others]
    for each in others:
        for axis, own, firsts in zip(("rows", "columns"), each.axes, first.axes, strict=True):
            is_clear = own.equals(firsts) or (own.is_unique and firsts.is_unique)
            if not (is_clear and own.isin(firsts).any()):
                raise InputError(
                    f"The {axis} of the DataFrames cannot be matched by name. Give them the same, "
                    "distinct names, or pass arrays to match them by position."
                )
    return [first, *(each.reindex_like(first) for each in others)]
