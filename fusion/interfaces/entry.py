"""The base of every interface."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
Range: TypeAlias = tuple[float, float]


class Entry(BaseModel):
    """One named thing that a study can use. Its fields are its settings.

    A docstring under a field describes that setting in `fusion plugins show`.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, defer_build=True
    )

    kind: ClassVar[str]
    version: ClassVar[str] = "1"
    """Raise it when results change for a reason outside the entry's own package."""
    threadsafe: ClassVar[bool] = False
    """Whether it may run in several threads, and spends its time with the GIL released."""
    derived: ClassVar[tuple[str, ...]] = ()
    """Settings whose `implied` values follow from its other settings. The methods state them, and
    a run's study file leaves them unset, so that they still follow when that file is edited."""

    def pinned(self) -> Mapping[str, Any]:
        """Values for the unset settings that it chooses itself, such as its weights' revision.

        Those of steps and extractors join the cache key, the run's study file and its predictor.
        """
        return {}

    def implied(self) -> Mapping[str, Any]:
        """The values that its unset settings stand for, such as {"bins": 32}.

        Giving them must change nothing. A run states them in its methods, its study file and its
        predictor. For a setting that names another entry, return that entry: it is then stored,
        and later given back, as {"use": NAME, ...} with all of its own settings.
        """
        return {}

    def files(self) -> Sequence[Path]:
        """Files that decide its results. The cache watches them, and a predictor keeps them.

        Each is a `Path` setting, or lies in a folder that is one.
        """
        return [value for _, value in self if isinstance(value, Path) and value.is_file()]

    def inner_entries(self) -> Sequence["Entry"]:
        """Entries that it creates by name and runs. The cache watches their code too."""
        return ()


class Demo(Entry):
    """A simulated cohort."""

    kind = "demo"

    @abstractmethod
    def write(self, folder: Path, seed: int) -> Path:
        """Write images, a manifest and a study file into `folder`; return the study file."""
