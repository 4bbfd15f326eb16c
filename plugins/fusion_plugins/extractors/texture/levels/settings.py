"""Settings that mean the same in every texture extractor."""

from typing import Annotated, TypeAlias

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat

MOST_LEVELS = 4096
"""One co-occurrence matrix of this many grey levels takes 67 MB."""


def _rising(limits: tuple[float, float]) -> tuple[float, float]:
    if limits[0] >= limits[1]:
        raise ValueError("give [low, high] with low below high")
    return limits


Levels: TypeAlias = Annotated[int, Field(ge=2, le=MOST_LEVELS)]
IntensityRange: TypeAlias = Annotated[tuple[FiniteFloat, FiniteFloat], AfterValidator(_rising)]
ONE_OR_MORE = BeforeValidator(lambda value: (value,) if np.isscalar(value) else value)
