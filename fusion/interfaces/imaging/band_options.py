"""Methods that few modalities need. A modality opts in by defining them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from numpy.typing import NDArray

from fusion.interfaces.exhibit import Exhibit

if TYPE_CHECKING:
    from xarray import DataArray


@runtime_checkable
class TakesStacks(Protocol):
    """A modality for files of very many bands, such as spectra."""

    def takes_stacks(self) -> bool:
        """Return whether its column is given as one band, which keeps the dimension `channel`.

        The files are read as `read_image` does with `stack=True`, and the checks of the acquisition
        see one average of the bands. A study that lists `bands` gets them one by one as usual.
        """


@runtime_checkable
class TakesDecays(Protocol):
    """A modality for lifetime images."""

    def takes_decays(self) -> bool:
        """Return whether its bands keep the dimension `decay`, where their files have time bins.

        The files are read as `read_image` does with `decays=True`, and their bands have the
        attribute `file_name`. Corrections, checks and other modalities see the photon counts.
        """


@runtime_checkable
class HasCalibrations(Protocol):
    """A modality with bands that show the instrument, and no subject."""

    def is_calibration(self, band: str) -> bool:
        """Return whether this is such a band. Several subjects may then share its file."""


@runtime_checkable
class ProposesBands(Protocol):
    """A modality that `fusion init` proposes for the files that it recognises."""

    def propose_bands(self, files: Mapping[str, str]) -> Mapping[str, Mapping[str, str]]:
        """Return its uses by name, each with its `bands`, given the name of a file of each column.

        A use that has a column's name needs no bands.
        """


@runtime_checkable
class RecognisesStacks(Protocol):
    """A modality that `fusion init` proposes by what one file of a column holds."""

    def recognises(self, stack: DataArray) -> bool:
        """Return whether it suits an image, which is read as `read_image` does with `stack=True`.

        The pixels may still be in the file, so look only at the sizes and the names.
        """


@runtime_checkable
class RecognisesScans(Protocol):
    """A modality that `fusion init` proposes for volumes, by their names and their values."""

    def scan_words(self) -> str:
        """Return a regular expression for the lower-case words that name such a scan."""

    def suits(self, scan: DataArray) -> bool:
        """Return whether a scan with such a name has the values that the modality needs."""


@runtime_checkable
class FitsBands(Protocol):
    """A modality that takes some of its settings from the training samples, without labels."""

    def needs_fit(self) -> bool:
        """Return whether those settings are still unset."""

    def summarise_bands(
        self, bands: Mapping[str, DataArray], samples: int
    ) -> Mapping[str, NDArray[Any]]:
        """Return a few arrays from one sample's bands. Those of all `samples` are held at once."""

    def fit(self, summaries: Sequence[Mapping[str, NDArray[Any]]]) -> Mapping[str, Any]:
        """Return the settings as plain data. The run's study file and its predictor keep them."""


@runtime_checkable
class ExplainsBands(Protocol):
    """A modality that shows in every report how it made its channels."""

    def explain_bands(
        self, examples: Mapping[str, Mapping[str, DataArray]], name: str
    ) -> Sequence[Exhibit]:
        """Return exhibits, given the bands of a few samples, and its `name` in the study."""
