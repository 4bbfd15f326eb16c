"""Which channels, features and fusion separate your groups, and will that number hold?

The public names are listed in `__init__.pyi`. Each is imported on first use, so that
`import fusion` costs next to nothing.
"""

import re

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# The cache key follows `from fusion import NAME` to the module that defines the name.
with open(f"{__file__}i", encoding="utf-8") as _stub:  # noqa: PTH123 (pathlib is slow to import)
    _MODULES = {name: at for at, name in re.findall(r"from \.(\S+) import\W+(\w+)", _stub.read())}
