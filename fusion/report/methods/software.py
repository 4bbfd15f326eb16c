"""The methods' sentences on the software and the input files."""

from collections.abc import Iterator, Mapping

from fusion.report.methods.settings import joined
from fusion.report.wording import counted
from fusion.results.provenance import Provenance
from fusion.results.record import RunData


def versions(software: Mapping[str, str]) -> str:
    return joined(f"{name} {version}" for name, version in software.items())


def describe_software(record: RunData, made: Provenance) -> Iterator[str]:
    yield from describe_versions(made, record.summary["seed"])
    if made.inputs and not made.done:
        yield "This run did not record the values that its unset settings stood for."
    if not made.inputs:  # Release 0.1.0 recorded none of this.
        yield (
            "Not recorded by this run: the versions of plugins and libraries, the hashes of its "
            "inputs, default settings, and the steps and extractors that a modality added."
        )
        if not record.study:
            yield "It has no study file either, so options such as harmonising are unknown."


def describe_versions(made: Provenance, seed: int | None) -> Iterator[str]:
    seeded = "" if seed is None else f", with the seed {seed}"
    yield f"The analysis used {versions(made.software)}{seeded}."
    if not made.inputs:
        return
    known = {f"{name} {version}" for name, version in made.software.items()}
    for source in dict.fromkeys(e.source for e in made.entries if e.source not in known):
        names = joined(each.name for each in made.entries if each.source == source)
        yield f"Not from a package: {names} ({source})."
    noun = "input file" if made.inputs[0]["kind"] == "table" else "input array"
    yield f"The SHA-256 digest of the {counted(len(made.inputs), noun)} is {made.digest}."
