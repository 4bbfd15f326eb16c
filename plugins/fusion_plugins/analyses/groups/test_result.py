"""What one test gives for every feature."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fusion import Integers, Mask


@dataclass(frozen=True)
class TestResult:
    """Columns of the table of tests. A feature that cannot be tested keeps its blanks."""

    columns: dict[str, Any]

    @classmethod
    def blank(cls, features: int) -> "TestResult":
        blanks = {"test": "", "subjects": 0, "statistic": np.nan, "p": np.nan, "q": np.nan}
        blanks |= {"effect": "", "effect_size": np.nan}
        return cls(
            {
                name: np.full(features, blank, object if blank == "" else None)
                for name, blank in blanks.items()
            }
        )

    def fill(self, features: Integers | Mask, **columns: ArrayLike) -> None:
        for name, values in columns.items():
            self.columns[name][features] = values
