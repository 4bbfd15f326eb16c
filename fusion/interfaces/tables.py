"""What the columns mean in the tables of measurements that another tool exports."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from fusion.interfaces.entry import Entry


@dataclass(frozen=True)
class FileColumn:
    """A column that names the file from which each row was measured."""

    header: str
    folder: str | None = None
    """The header of the column that holds the file's folder, if the tool writes it separately."""
    is_mask: bool = False


class TableFormat(Entry):
    """The layout of one tool's exported measurements. Every table is offered to every format.

    Each method is given the table's headers, and names only columns that are among them.
    """

    kind = "table_format"
    example_headers: ClassVar[tuple[str, ...]] = ()
    """The headers of a typical export, on which the contract is checked."""
    metadata_prefix: ClassVar[str] = ""
    """What the tool puts before the names of the user's own columns, such as the subject's."""

    @abstractmethod
    def recognises(self, headers: Sequence[str]) -> bool:
        """Tell whether this tool wrote a table. Users may have added or removed columns.

        Parameters
        ----------
        headers : sequence of str
            The headers of the table's columns.

        Returns
        -------
        bool
        """

    @abstractmethod
    def measurements(self, headers: Sequence[str]) -> Sequence[str]:
        """Choose the columns that can be features.

        Parameters
        ----------
        headers : sequence of str
            The headers of the table's columns.

        Returns
        -------
        sequence of str
            The headers, without those of identifiers, positions and bookkeeping.
        """

    def sample_column(self, headers: Sequence[str]) -> str | None:
        """Return the column that names or numbers each row's image, if there is one."""
        return None

    def object_column(self, headers: Sequence[str]) -> str | None:
        """Return the column that names each row's object, such as a cell, within its image."""
        return None

    def lists_objects(self, headers: Sequence[str]) -> bool:
        """Return whether an image can have several rows. By default it can if objects are named."""
        return self.object_column(headers) is not None

    def file_columns(self, headers: Sequence[str]) -> Sequence[FileColumn]:
        """Return the columns of file names, by which rows are matched to a manifest's images."""
        return ()

    def merge_headers(self, above: Sequence[str], headers: Sequence[str]) -> Sequence[str]:
        """Return one header for each column of a table that has a full row `above` its headers."""
        return headers
