"""The interface of readers, which open image files."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Protocol

from fusion.interfaces.entry import Entry

if TYPE_CHECKING:
    from xarray import DataArray

CONVENTIONS = 2
"""The newest edition of the rules by which files become images.

docs/reference/images.md lists them all.
"""


class Choose(Protocol):
    """Asks which of a file's scenes, series, variables or structures the user wants."""

    def __call__(
        self,
        names: Sequence[str],
        details: Sequence[str] = (),
        *,
        numbers: Sequence[int] = (),
        default: int | None = None,
    ) -> int:
        """Return the user's choice. If there is no usable one, raise an error that lists them.

        Parameters
        ----------
        names : sequence of str
            What the file holds.
        details : sequence of str
            Text to show beside each name, such as its shape.
        numbers : sequence of int
            The file's own numbers for them, by which users may also choose. By default they are
            counted from 1.
        default : int, optional
            The position to take if the user chose nothing.

        Returns
        -------
        int
            The position in `names`.
        """


class Reader(Entry):
    """Opens one family of image files.

    Every reader is loaded to learn its suffixes, so import the format's library inside `read`.

    Examples
    --------
    >>> class Numbers(fusion.Reader):
    ...     suffixes = (".dat",)
    ...
    ...     def read(self, path, choose):
    ...         return fusion.as_image(np.loadtxt(path, ndmin=2), "yx")
    >>> np.savetxt("scan.dat", np.eye(3))
    >>> Numbers().read(Path("scan.dat"), None).shape
    (3, 3)
    """

    kind = "reader"
    suffixes: ClassVar[tuple[str, ...]]
    """Lower-case endings, such as ".nii.gz". The reader with the longest match reads a file."""
    priority: ClassVar[int] = 0
    """Where the suffixes of several readers match equally well, the highest priority wins."""

    _conventions: int = CONVENTIONS
    _as_mask: bool = False
    _as_stack: bool = False

    @property
    def conventions(self) -> int:
        """The edition of the rules to read by. A stored predictor asks for its own."""
        return self._conventions

    @property
    def as_mask(self) -> bool:
        """Whether the file is wanted as a mask. Its coordinate `alpha` then counts too."""
        return self._as_mask

    @property
    def as_stack(self) -> bool:
        """Whether the file is read as a stack of bands. Its attribute `band_names` then counts."""
        return self._as_stack

    @abstractmethod
    def read(self, path: Path, choose: Choose) -> DataArray:
        """Read a file's pixels, with their values unchanged.

        Parameters
        ----------
        path : Path
            The file or folder.
        choose : Choose
            Call it if the file holds several scenes, series or structures.

        Returns
        -------
        DataArray
            The pixels, wrapped by `as_image`.
        """

    def read_level(self, path: Path, choose: Choose, level: int) -> DataArray | None:
        """Read a coarser level of a pyramid.

        Parameters
        ----------
        path : Path
            The file or folder.
        choose : Choose
            Call it if the file holds several scenes, series or structures.
        level : int
            The level, where 0 is the finest.

        Returns
        -------
        DataArray or None
            The pixels, or None if the file has no such level.
        """
        return None

    def read_mask(self, path: Path, choose: Choose, image: DataArray) -> DataArray:
        """Read a file as a mask. Override this for formats that hold drawn regions.

        Parameters
        ----------
        path : Path
            The file or folder.
        choose : Choose
            Call it if the file holds several scenes, series or structures.
        image : DataArray
            One channel of the image, onto whose grid the regions are drawn.

        Returns
        -------
        DataArray
            The mask. By default, what `read` gives.
        """
        return self.read(path, choose)

    def recognises(self, path: Path) -> bool:
        """Return whether it can read `path`, a folder or a file whose suffix no reader lists."""
        return False

    def companions(self, path: Path) -> Sequence[Path]:
        """Return the other files or folders that hold the pixels of `path`, for the cache."""
        return ()


def reader_for(
    reader: Reader, conventions: int = CONVENTIONS, as_mask: bool = False, as_stack: bool = False
) -> Reader:
    """Return a copy of a reader that is told how its files are wanted."""
    copy = reader.model_copy()
    copy._conventions, copy._as_mask, copy._as_stack = conventions, as_mask, as_stack
    return copy
