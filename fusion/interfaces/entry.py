"""The base of every interface."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from fusion.interfaces.release_0_2_0 import inherit_default_methods

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
Range: TypeAlias = tuple[float, float]


class Entry(BaseModel):
    """One named thing that a study can use, such as a model. Its fields are its settings.

    A docstring under a field describes that setting in `fusion plugins show`.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, defer_build=True
    )

    kind: ClassVar[str]
    version: ClassVar[str] = "1"
    """Raise it when results change for a reason that the entry's source does not show."""
    threadsafe: ClassVar[bool] = False
    """Whether it may run in several threads, and spends its time with the GIL released."""
    derived: ClassVar[tuple[str, ...]] = ()
    """Settings whose `implied` values follow from its other settings. The methods state them, and
    a run's study file leaves them unset, so that they still follow when that file is edited."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        inherit_default_methods(cls)

    def pinned(self) -> Mapping[str, Any]:
        """Fix the unset settings whose values could change later, such as a revision.

        For steps and extractors, they are stored in the cache key, the run's study file and its
        predictor.

        Returns
        -------
        mapping
            The value of each such setting, by its name.
        """
        return {}

    def implied(self) -> Mapping[str, Any]:
        """State the values that unset settings stand for, such as {"bins": 32}.

        Giving these values must change nothing. A run writes them into its methods, its study file
        and its predictor.

        Returns
        -------
        mapping
            The value of each such setting. For a setting that names another entry, return that
            entry. It is stored, and later given back, as {"use": NAME, ...} with all its settings.
        """
        return {}

    def files(self) -> Sequence[Path]:
        """List the files that decide its results, for the cache and the saved predictor.

        Returns
        -------
        sequence of Path
            Each is a `Path` setting, lies in a folder that is one, or lies beside a file that is.
        """
        return [value for _, value in self if isinstance(value, Path) and value.is_file()]

    def inner_entries(self) -> Sequence["Entry"]:
        """Return the entries that it creates by name and runs, for the cache to watch."""
        return ()


class Demo(Entry):
    """A simulated cohort, which `fusion demo` writes and then runs."""

    kind = "demo"

    @abstractmethod
    def write(self, folder: Path, seed: int) -> Path:
        """Write the images, a manifest and a study file.

        Parameters
        ----------
        folder : Path
            The folder to write into. It exists already.
        seed : int
            The same seed must give the same cohort.

        Returns
        -------
        Path
            The study file.
        """
