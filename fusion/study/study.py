"""A study, the whole specification of a run, as it is written in `study.toml`."""

from __future__ import annotations

import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import (
    AfterValidator,
    Field,
    FiniteFloat,
    model_validator,
)

from fusion.errors import InputError
from fusion.interfaces import Extractor, Range, Step
from fusion.settings_errors import Keys
from fusion.study.base import Section, Several
from fusion.study.earlier_defaults import EARLIER, earlier_sections, is_from_earlier_run
from fusion.study.entry_spec import EntrySpec, ModalitySpec
from fusion.study.robustness import Robustness
from fusion.study.sections import Cohort, Compare, Information

FORMAT = 1


def _rising(ends: Range) -> Range:
    if ends[0] >= ends[1]:
        raise ValueError("give the lowest intensity, and then a higher one")
    return ends


class Study(Section):
    """A cohort, how to measure it, and what to compare: the content of a study file.

    Make one with `Study.read`, or from a dict with `Study.checked`.

    Examples
    --------
    >>> cohort = {"manifest": "scans.csv", "label": "diagnosis", "subject": "patient"}
    >>> study = fusion.Study.checked({"cohort": cohort, "compare": {"folds": 3}})
    >>> _ = Path("study.toml").write_text(study.to_toml(Path()))
    >>> fusion.Study.read("study.toml").compare.folds
    3
    """

    format: int = FORMAT
    """The version of this file's format."""
    defaults: Literal["current", "0.2.0"] = "current"
    """The release whose defaults stand for what is left unset. A study file that a run of 0.2.0
    wrote is recognised, and keeps that release's."""
    title: str = ""
    """Heads the report."""
    cohort: Cohort
    """Which samples there are, and what is known of them."""
    views: dict[str, Several[str]] = {}
    """Features that exist already, as columns or table files: ct = "CT_*". Option: `--view`."""
    modalities: dict[str, ModalitySpec] = {}
    """The modality of each image column, or of a set of bands. Option: `--modality`."""
    steps: list[EntrySpec] = []
    """Applied in order to every sample, after the modalities' own. Options: `--step`, `--tile`."""
    features: dict[str, Several[EntrySpec]] = {}
    """Named sets of extractors, which compete. Option, for one set: `--extractor`."""
    ranges: dict[str, Annotated[tuple[FiniteFloat, FiniteFloat], AfterValidator(_rising)]] = {}
    """A channel's intensity range, for extractors that need one: shg = [0, 4095]."""
    compare: Compare = Field(default_factory=Compare)
    """What is compared, and how."""
    information: Information | None = None
    """Measures information. An empty section asks for the defaults. Without a label, it is all
    that a run does."""
    robustness: Robustness | None = None
    """Measures how well the features agree with their repeats. Without a label, it is all that a
    run does."""

    @property
    def compares_nothing(self) -> bool:
        """Whether it measures information or robustness, and has no label to compare by."""
        return bool(self.information or self.robustness) and not self.cohort.has_outcome

    @property
    def only_informs(self) -> bool:
        """Whether it measures information, and has no label to compare by."""
        return self.information is not None and self.compares_nothing

    @classmethod
    def _keys(cls) -> Keys:
        tables: dict[str, type[Section]] = {
            "cohort": Cohort,
            "compare": Compare,
            "information": Information,
            "robustness": Robustness,
        }
        inner: Keys = {(name,): list(table.model_fields) for name, table in tables.items()}
        return {**super()._keys(), **inner}

    @model_validator(mode="before")
    @classmethod
    def _name_modalities(cls, values: Any) -> Any:
        """A modality's key names its entry, unless `use` does."""
        if isinstance(values, Mapping) and isinstance(given := values.get("modalities"), Mapping):
            named = {
                key: {"use": key, **value} if isinstance(value, Mapping) else value
                for key, value in given.items()
            }
            return {**values, "modalities": named}
        return values

    @model_validator(mode="before")
    @classmethod
    def _recognise_earlier_run(cls, values: Any) -> Any:
        if isinstance(values, Mapping) and is_from_earlier_run(values):
            return {**values, "defaults": EARLIER}
        return values

    @model_validator(mode="after")
    def _spell_out_earlier_defaults(self) -> Self:
        return self.model_copy(update=earlier_sections(self)) if self.defaults == EARLIER else self

    @classmethod
    def read(cls, path: str | Path) -> Study:
        """Read a study file.

        Parameters
        ----------
        path : str or Path
            The TOML file. The paths in it are relative to its own folder.

        Returns
        -------
        Study

        Raises
        ------
        InputError
            It lists every mistake in the file.
        """
        path = Path(path)
        try:
            values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}. Check the study file's path.") from None
        except ValueError as error:
            raise InputError(
                f"{path} is not TOML saved as UTF-8: {error}. Use straight quotes round text, "
                "ordinary spaces, and / in paths."
            ) from None
        if str(values.get("format", FORMAT)) != str(FORMAT):
            raise InputError(
                f"{path} has format = {values['format']!r}, and this release reads format = "
                f"{FORMAT}. Correct it, or upgrade fusion."
            )
        study = cls.checked(values, f"{path}: ")
        return study.within(path.parent)

    def within(self, folder: Path) -> Study:
        """Return a copy whose relative paths start from `folder`."""
        return self.with_paths(lambda file: folder / file.as_posix().replace("\\", "/"))

    def located(self) -> Study:
        """Return a copy whose paths are all absolute."""
        return self.with_paths(_absolute)

    def pinned(self) -> Study:
        """Return a copy with the settings that its steps and extractors choose for themselves."""
        sets = {name: [u.pinned(Extractor) for u in uses] for name, uses in self.features.items()}
        steps = [use.pinned(Step) for use in self.steps]
        return self.model_copy(update={"features": sets, "steps": steps})

    def to_toml(self, folder: Path) -> str:
        """Write the study as text.

        Parameters
        ----------
        folder : Path
            The folder that the file will be in. Paths inside it are written relative to it.

        Returns
        -------
        str
            The content of a study file.
        """
        start = _absolute(folder)

        def relative(file: Path) -> Path:
            # A run is often moved without its cohort, so only paths inside it are relative.
            return file.relative_to(start) if file.is_relative_to(start) else file

        values = self.with_paths(relative).model_dump(mode="json", exclude_none=True)
        return tomli_w.dumps({key: value for key, value in values.items() if value})

    @property
    def registered(self) -> bool:
        """Whether every entry has a name, so that the study can be written to a file."""
        given = self.compare
        uses = [*given.strategies, *given.models, *given.metrics, *given.selectors, *self.steps]
        uses += [use for uses in self.features.values() for use in uses]
        uses += [*(given.permutation_strategies or ()), *(given.permutation_models or ())]
        for modality in self.modalities.values():
            uses += [modality, *(modality.steps or ()), *(modality.extractors or ())]
        uses += self.information.metrics if self.information else []
        uses += self.robustness.perturbations if self.robustness else []
        return all(use.registered for use in uses)

    def with_paths(self, change: Callable[[Path], Path]) -> Study:
        paths = {"manifest": self.cohort.manifest, "test": self.cohort.test}
        changed: dict[str, Any] = {name: change(file) for name, file in paths.items() if file}
        changed["tables"] = [change(file) for file in self.cohort.tables or ()] or None
        sections: dict[str, Any] = {
            "cohort": self.cohort.model_copy(update=changed),
            "modalities": {
                name: use.with_paths("modality", change) for name, use in self.modalities.items()
            },
            "steps": [use.with_paths("step", change) for use in self.steps],
            "features": {
                name: [use.with_paths("extractor", change) for use in uses]
                for name, uses in self.features.items()
            },
        }
        if self.robustness:
            steps = [use.with_paths("step", change) for use in self.robustness.perturbations]
            sections["robustness"] = self.robustness.model_copy(update={"perturbations": steps})
        return self.model_copy(update=sections)


def _absolute(path: Path) -> Path:
    """Make a path absolute. Links are resolved only if a ".." in the path requires it."""
    return path.resolve() if ".." in path.parts else path.absolute()
