"""How a study names an entry and its settings."""

from __future__ import annotations

from collections.abc import Callable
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
from fusion.interfaces import Entry
from fusion.interfaces.estimator import Estimator
from fusion.registry import catalogue, create, load
from fusion.study.base import Section, Text, is_object

E = TypeVar("E", bound=Entry)


class Use(Section):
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
        """False for an entry or an estimator passed from Python, which no file can name."""
        return self._given is None

    @model_serializer(mode="wrap")
    def _to_name(self, fields: Any) -> Any:
        written = fields(self)
        return self.use if len(written) == 1 and type(self) is Use else written

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    @property
    def label(self) -> str:
        """Its name in tables, such as "knn(neighbours=3)"."""
        settings = ", ".join(f"{key}={value}" for key, value in self.settings.items())
        return f"{self.use}({settings})" if settings else self.use

    def create(self, interface: type[E]) -> E:
        if self._given is None:
            return create(interface, self.use, **self.settings)
        if not isinstance(self._given, interface):
            raise InputError(f"{self.use} is not a {interface.kind}. Pass a name, or one that is.")
        return self._given

    def pinned(self, interface: type[Entry]) -> Self:
        """With the settings that the entry would choose for itself."""
        try:
            return self.model_copy(update=self.create(interface).pinned())
        except InputError:  # It is reported with the study's other problems.
            return self

    def with_paths(self, kind: str, change: Callable[[Path], Path]) -> Self:
        """With `change` applied to the settings that the entry declares as a `Path`."""
        texts = {key: text for key, text in self.settings.items() if isinstance(text, str | Path)}
        changed = {}
        with suppress(InputError):  # An entry that cannot be loaded is reported when it is created.
            fields = load(catalogue().find(kind, self.use)).model_fields if texts else {}
            for key in texts.keys() & fields.keys():
                if Path in (fields[key].annotation, *get_args(fields[key].annotation)):
                    changed[key] = str(change(Path(texts[key])))
        return self.model_copy(update=changed)


class ModalityUse(Use):
    bands: dict[str, Text] = {}
    """The manifest column, or `column_channel`, of each band."""
