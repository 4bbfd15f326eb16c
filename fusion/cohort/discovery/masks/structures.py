"""Chooses the structure to measure, where several were outlined."""

import re
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase

from fusion.cohort.discovery.layout import ProposedManifest, tally
from fusion.errors import InputError, listed
from fusion.registry import defaults


def choose_structures(
    layout: ProposedManifest, offered: Sequence[Sequence[str]], wanted: str | None
) -> list[str]:
    """Return one of the names that each sample offers, or "" if none suits or several do.

    That is the `wanted` one, which may have wildcards, or else the tumour, or else the only one.
    """
    counts = Counter(name for names in offered for name in names)
    if wanted:
        chosen = [_only([n for n in names if _is_wanted(n, wanted)]) for names in offered]
        if counts and not any(chosen):
            raise InputError(
                f"No sample has exactly one structure '{wanted}'. Give --mask one of these: "
                f"{listed(counts, 20)}."
            )
    else:
        chosen = list(map(_target, offered))
        if not any(chosen) and all(len(names) <= 1 for names in offered):
            chosen = list(map(_only, offered))
    if others := [name for name, _ in counts.most_common() if name not in chosen]:
        if any(chosen):
            text = f"{tally(filter(None, chosen))}. With --mask NAME, also: {listed(others, 6)}"
            layout.say("Structure", text, is_guess=not wanted)
        else:
            layout.unresolved.append(
                f"Several structures were outlined: {listed(others, 10)}. Run init again with "
                "--force and --mask NAME, to choose the one to measure."
            )
    elif counts:
        layout.say("Structure", tally(filter(None, chosen)))
    return chosen


def _squeeze(name: str) -> str:
    return re.sub(r"[\s_.-]+", "", name.casefold())


def _is_wanted(name: str, wanted: str) -> bool:
    return fnmatchcase(_squeeze(name), _squeeze(wanted))


def _target(names: Sequence[str]) -> str:
    for pattern in defaults("target_words"):
        if found := [name for name in names if re.fullmatch(pattern, _squeeze(name))]:
            return _only(found)
    return ""


def _only(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else ""
