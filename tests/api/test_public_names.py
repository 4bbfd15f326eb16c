"""The stub that lists the public names serves both the lazy import and the cache key."""

from importlib import import_module
from inspect import ismodule

import fusion


def test_every_public_name_is_traced_to_its_module():
    for name in fusion.__all__:
        if not ismodule(value := getattr(fusion, name)):
            assert getattr(import_module(f"fusion.{fusion._MODULES[name]}"), name) is value
