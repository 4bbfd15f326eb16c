"""What every table of a study file is built on."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import PurePath
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
)

from fusion.errors import refuse
from fusion.interfaces import Entry
from fusion.settings_errors import Keys, describe_errors

T = TypeVar("T")


def is_object(value: Any) -> bool:
    return isinstance(value, Entry) or (hasattr(value, "fit") and not isinstance(value, type))


def _is_item(value: Any) -> bool:
    return isinstance(value, str | int | Mapping | PurePath) or is_object(value)


Several = Annotated[list[T], BeforeValidator(lambda value: [value] if _is_item(value) else value)]
"""A list, which may be written as its only item."""
Text = Annotated[
    str, BeforeValidator(lambda value: str(value) if isinstance(value, int | float) else value)
]


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        ser_json_inf_nan="constants",
        use_attribute_docstrings=True,
    )

    @classmethod
    def _keys(cls) -> Keys:
        return {(): list(cls.model_fields)}

    @classmethod
    def given_in(cls, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Return those of a call's arguments that are keys of this section, and are not None."""
        return {k: v for k, v in arguments.items() if k in cls.model_fields and v is not None}

    @classmethod
    def checked(cls, values: Mapping[str, Any], source: str = "") -> Self:
        """Validate a dict, and report all of its mistakes in one `InputError`.

        Parameters
        ----------
        values : mapping
            The keys and values, as they would be read from a study file.
        source : str
            Text to put before each mistake, such as the file's name.

        Returns
        -------
        Section
            An instance of this class.
        """
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            keys = cls._keys()
            refuse([f"{source}{sentence}" for sentence in describe_errors(error, keys)])
            raise
