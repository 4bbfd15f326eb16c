"""How a study names an entry and its settings."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar, get_args

from pydantic import (
    ConfigDict,
    PrivateAttr,
    model_serializer,
    model_validator,
)

from fusion.errors import InputError
from fusion.interfaces import Entry, Extractor, Step, Task
from fusion.interfaces.sklearn_model import Estimator
from fusion.registry import catalogue, create, load
from fusion.storage.paths import is_absolute_path
from fusion.study.base import Section, Several, Text, is_object
from fusion.study.settings import defaults_of, mark_unset, settings_of, unmark_unset

E = TypeVar("E", bound=Entry)

NAMED_BY = "named_by"
"""Marks an entry whose defaults a run has filled in, and lists the settings that were given."""
FROM_MODALITY = "from_modality"
"""Lists the settings that a modality's step takes from the modality."""
FOR = "for"
"""Names the modalities, columns or channels that a step or an extractor is limited to."""
MASKS = "masks"
"""As an extractor's `for`, makes it measure each mask once, as a view of its own."""


class EntrySpec(Section):
    """An entry and its settings: "knn", or { use = "knn", neighbours = 3 }."""

    model_config = ConfigDict(extra="allow")
    use: str

    _given: Entry | None = PrivateAttr(None)

    @model_validator(mode="wrap")
    @classmethod
    def _from_name(cls, value: Any, validate: Callable[[Any], Self]) -> Self:
        if not is_object(value):
            return validate({"use": value} if isinstance(value, str) else value)
        use = validate({"use": " ".join(repr(value).split())})
        use._given = value if isinstance(value, Entry) else Estimator(template=value)
        return use

    @property
    def registered(self) -> bool:
        """Whether a file can name it. False for an entry or an estimator that was passed from
        Python.
        """
        return self._given is None

    @model_serializer(mode="wrap")
    def _to_name(self, fields: Any) -> Any:
        written = fields(self)
        return self.use if len(written) == 1 and type(self) is EntrySpec else written

    @model_validator(mode="after")
    def _lists_names(self) -> Self:
        for key in (NAMED_BY, FROM_MODALITY):
            names = self.written.get(key, [])
            if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
                raise ValueError(f'give {key} as a list of settings, such as ["levels"]')
        if FOR in self.written and not (self._targets and all(self._targets)):
            raise ValueError('give `for` as a name or a list of names, such as ["ct", "pet"]')
        return self

    @property
    def _targets(self) -> tuple[str, ...]:
        """The names under `for`. What is no name becomes ""."""
        given = self.written.get(FOR, ())
        names = given if isinstance(given, list | tuple) else [given]
        return tuple(name.strip() if isinstance(name, str) else "" for name in names)

    @property
    def is_for_masks(self) -> bool:
        return self._targets == (MASKS,)

    @property
    def scope(self) -> tuple[str, ...]:
        """The modalities, columns or channels that it is limited to, if any."""
        return () if self.is_for_masks else self._targets

    @property
    def written(self) -> dict[str, Any]:
        """Its keys other than `use`, as they stand in a study file."""
        return dict(self.model_extra or {})

    @property
    def settings(self) -> dict[str, Any]:
        values = {k: v for k, v in self.written.items() if k not in (NAMED_BY, FROM_MODALITY, FOR)}
        return unmark_unset(values) if NAMED_BY in self.written else values

    @property
    def named(self) -> dict[str, Any]:
        """The settings that its label shows: those that were given, and not filled in by a run."""
        settings, named = self.settings, dict[str, Any]()
        for path in self.written.get(NAMED_BY, settings):
            name, _, part = path.partition(".")
            if part and isinstance(table := settings.get(name), dict):
                named[name] = {**named.get(name, {}), part: table.get(part)}
            elif name in settings:
                named[name] = settings[name]
        return named

    @property
    def label(self) -> str:
        """Its name in tables, such as "knn(neighbours=3)"."""
        return _label(self.use, self.named)

    def create(self, interface: type[E]) -> E:
        scoped: tuple[type[Entry], ...] = (Extractor,) if self.is_for_masks else (Extractor, Step)
        if FOR in self.written and interface not in scoped:
            raise InputError(
                f"The {interface.kind} '{self.use}' cannot have `for = {self.written[FOR]!r}`. "
                f'Steps and extractors can be for channels, and extractors also for "{MASKS}".'
            )
        if self._given is None:
            return create(interface, self.use, **self._arguments(interface))
        if not isinstance(self._given, interface):
            raise InputError(f"{self.use} is not a {interface.kind}. Pass a name, or one that is.")
        return self._given

    def _arguments(self, interface: type[Entry]) -> dict[str, Any]:
        """Return the settings to create the entry with.

        Defaults that a run filled in are left out if they still hold, so the entry sees them as not
        given.
        """
        if NAMED_BY not in self.written:
            return self.settings
        usual, named = defaults_of(load(catalogue().find(interface.kind, self.use))), self.named
        return {
            name: value
            for name, value in self.settings.items()
            if name in named or name not in usual or value != usual[name]
        }

    def with_defaults(self, interface: type[Entry], task: Task | None = None) -> Self:
        """Return a copy with every setting spelled out, and with the same label."""
        if not self.registered:
            return self
        try:
            settings = settings_of(self.create(interface), task)
        except InputError:  # It is reported with the study's other problems.
            return self
        return self.filled_from(settings)

    def filled_from(self, complete: Mapping[str, Any]) -> Self:
        """Return a copy with the values of `complete` for all unset settings, and with the same
        label.
        """
        values, paths, inherited = self.settings, [], self.written.get(FROM_MODALITY, ())
        if not (complete or values):
            return self
        for name, value in values.items():
            table = complete[name] if isinstance(complete.get(name), dict) else {}
            parts = {"use": value} if isinstance(value, str) and "use" in table else value
            if isinstance(parts, Mapping) and len(table) > len(parts):
                values[name] = {**table, **parts}  # A setting with settings of its own.
                paths += [f"{name}.{part}" for part in parts]
            else:
                paths.append(name)
        given = {name: value for name, value in values.items() if value is not None}
        values |= {k: v for k, v in complete.items() if k not in given and k not in inherited}
        named_by = self.written.get(NAMED_BY, paths)
        return self.model_copy(update={**mark_unset(values), NAMED_BY: named_by})

    def with_settings(self, settings: Mapping[str, Any]) -> Self:
        """Return a copy in which these settings count as given too."""
        if NAMED_BY not in self.written:
            return self.model_copy(update=settings)
        named_by = list(dict.fromkeys([*self.written[NAMED_BY], *settings]))
        return self.model_copy(update={**mark_unset(settings), NAMED_BY: named_by})

    def over(self, defaults: Mapping[str, Any], interface: type[Entry]) -> Self:
        """Return a copy that has these `defaults` in place of the entry's own.

        Settings that were given stay. A default is left out if the entry refuses it beside them, as
        it does a bin width beside a number of bins, or if the entry's `setting_groups` put it with
        one of them. So is a value that a run filled in, if it is refused beside the defaults.
        """
        entry = create(interface, self.use, **defaults)  # A mistake must not pass for a conflict.
        for group in getattr(entry, "setting_groups", ()):
            if self.named.keys() & group:
                defaults = {name: value for name, value in defaults.items() if name not in group}
        filled = self._arguments(interface)
        settings = {name: filled[name] for name in self.named}
        for layer in (defaults, filled):
            for addition in (layer, *({name: value} for name, value in layer.items())):
                with suppress(InputError):
                    create(interface, self.use, **(joined := {**addition, **settings}))
                    settings = joined
        return self.model_validate({"use": self.use, **settings})

    def pinned(self, interface: type[Entry]) -> Self:
        """Return a copy with the settings that the entry would otherwise choose for itself."""
        try:
            return self.model_copy(update=self.create(interface).pinned())
        except InputError:  # It is reported with the study's other problems.
            return self

    def with_paths(self, kind: str, change: Callable[[Path], Path]) -> Self:
        """Return a copy with `change` applied to the settings that the entry declares as a
        `Path`.
        """
        texts = {key: text for key, text in self.settings.items() if isinstance(text, str | Path)}
        changed = {}
        with suppress(InputError):  # An entry that cannot be loaded is reported when it is created.
            fields = load(catalogue().find(kind, self.use)).model_fields if texts else {}
            for key in texts.keys() & fields.keys():
                if Path in (fields[key].annotation, *get_args(fields[key].annotation)):
                    changed[key] = str(change(Path(texts[key])))
        return self.model_copy(update=changed)


class ModalitySpec(EntrySpec):
    bands: dict[str, Text] = {}
    """The manifest column, or `column_channel`, of each band."""
    steps: list[EntrySpec] | None = None
    """The steps for its channels, in place of those that it proposes."""
    extractors: Several[EntrySpec] | None = None
    """The extractors that its channels get on top of the feature set `default`, in place of those
    that it proposes.
    """
    skipped_extractors: Several[str] | None = None
    """The extractors of the feature set `default` that do not measure its channels."""
    extractor_settings: dict[str, dict[str, Any]] | None = None
    """The default settings of extractors on its channels, in place of those that it proposes."""

    @property
    def own_steps(self) -> list[EntrySpec]:
        """Its steps, each with the settings that it takes from the modality."""
        own = self.settings
        return [
            step.with_settings({n: own[n] for n in step.written.get(FROM_MODALITY, ()) if n in own})
            for step in self.steps or ()
        ]

    def with_paths(self, kind: str, change: Callable[[Path], Path]) -> Self:
        inner = {
            f"{each}s": [use.with_paths(each, change) for use in uses]
            for each, uses in (("step", self.steps), ("extractor", self.extractors))
            if uses
        }
        return super().with_paths(kind, change).model_copy(update=inner)


def labels_of(uses: Sequence[EntrySpec]) -> list[str]:
    """Return a label for each entry. Two get the same label only if they have the same settings.

    Their own labels can be equal if a run's study file was edited, or if two files share a name.
    """
    owners: dict[str, EntrySpec] = {}
    labels = []
    for use in uses:
        theirs = owners.setdefault(use.label, use).settings
        differing = {k: v for k, v in use.settings.items() if not _same(v, theirs.get(k))}
        label = stem = _label(use.use, use.named | differing)
        number = 1
        while not _same(owners.setdefault(label, use).settings, use.settings):
            label = f"{stem} {(number := number + 1)}"
        labels.append(label)
    return labels


def _same(first: Any, second: Any) -> bool:
    """Compare two settings, which may be arrays or NaN when they come from Python."""
    with suppress(ValueError):
        if first == second:
            return True
    return repr(first) == repr(second)


def _label(name: str, settings: Mapping[str, Any]) -> str:
    shown = []
    for key, value in settings.items():
        if isinstance(value, dict) and list(value) == ["use"]:
            value = value["use"]
        shown.append(f"{key}={_portable(value)}")
    return f"{name}({', '.join(shown)})" if shown else name


def _portable(value: Any) -> Any:
    """Return what stays the same when a study is written to a file, or moved to another folder."""
    if isinstance(value, dict):
        return {name: _portable(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_portable(each) for each in value]
    if isinstance(value, str | Path) and is_absolute_path(str(value)):
        return Path(value).name
    return value
