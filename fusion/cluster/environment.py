"""The software that a worker must have, and the local plugins that it is sent."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import fusion
from fusion.registry import BUILT_IN, added_registries, catalogue, own_packages
from fusion.software.source_digest import own_digest, places_of, reach, source_digest
from fusion.software.versions import DISTRIBUTION, computing_libraries, requires, versions


@dataclass(frozen=True)
class Software:
    required: Mapping[str, str]
    optional: Mapping[str, str]
    """The extras' libraries, which need only agree where both sides have them."""

    @classmethod
    def here(cls) -> "Software":
        own, listings = own_packages(), catalogue().listings
        code = "".join(own_digest(package)[:8] for package in own)
        required = {"Python": "{}.{}".format(*sys.version_info)}
        required |= {"fusion": f"{fusion.__version__} (code {code})", **computing_libraries()}
        required |= versions(dict.fromkeys(each.source for each in listings))
        for package in _plugin_packages():
            if places_of(package):
                loose, installed = reach(package, own)
                required |= installed
                required |= {f"the module {m}": f"code {source_digest(m)[:16]}" for m in loose}
        extras = {each.extra for each in listings if each.source == BUILT_IN and each.extra}
        return cls(required, versions(n for extra in extras for n in requires(DISTRIBUTION, extra)))

    def lacking_in(self, other: "Software") -> list[str]:
        theirs = {**other.optional, **other.required}
        shared = {name: each for name, each in self.optional.items() if name in theirs}
        return [
            f"{name} is {theirs.get(name, 'missing')} there and {version} here"
            for name, version in {**self.required, **shared}.items()
            if theirs.get(name) != version
        ]


def local_plugins() -> list[tuple[str, dict[str, bytes]]]:
    """Return each added registry's name, with its file and the modules that its plugins use."""
    used = {name for each in _plugin_packages() for name in reach(each, own_packages())[0]}
    places = [place.absolute() for name in sorted(used) for place in places_of(name)]
    uploads = []
    for registry in filter(Path.is_file, added_registries()):
        beside = [place for place in places if place.parent.resolve() == registry.parent]
        files = {
            file.relative_to(place.parent).as_posix(): file.read_bytes()
            for place in (registry, *beside)
            for file in _files_in(place)
        }
        uploads.append((registry.name, files))
    return uploads


def _plugin_packages() -> list[str]:
    return sorted({each.package for each in catalogue().listings} - {*own_packages(), "__main__"})


def _files_in(place: Path) -> Iterator[Path]:
    if place.is_file():
        yield place
    else:
        for each in sorted(place.glob("[!.]*")):
            yield from _files_in(each) if each.name != "__pycache__" else ()
