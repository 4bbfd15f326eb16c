"""How the methods name entries and state their settings."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from fusion.results.provenance import EntryRecord

FEW_SETTINGS = 5
"""An entry with more settings is named with only those that were set. The rest follow later."""
MOST_NUMBERS = 12
"""A longer list of numbers, such as a step's fitted coefficients, is left to the study file."""


def named(kind: str, entries: Sequence[EntryRecord], merged: bool = False) -> str:
    """Name entries, as in "the models a (k = 3) and b". `merged` joins those of one name."""
    groups: dict[object, list[EntryRecord]] = {}
    for at, each in enumerate(entries):
        groups.setdefault(each.name if merged else at, []).append(each)
    texts = [_with_details(alike) for alike in groups.values()]
    plural = f"{kind[:-1]}ies" if kind.endswith("y") else f"{kind}s"
    return f"the {plural if len(texts) > 1 else kind} {in_turn(texts)}"


def own_words(entries: Sequence[EntryRecord]) -> Iterator[str]:
    """Yield what the entries say of themselves, each text once."""
    yield from dict.fromkeys(each.words for each in entries if each.words)


def remaining_settings(entries: Sequence[EntryRecord]) -> Iterator[str]:
    """Yield a sentence for each entry whose settings `named` leaves partly unsaid."""
    sentences = []
    for each in entries:
        rest = [name for name in each.settings if name not in (*_shown(each), *each.idle)]
        if stated := "; ".join(filter(None, [values([each], rest), *_rules(each)])):
            scope = f" ({each.scope})" if each.scope not in ("", each.name) else ""
            sentences.append(f"For the {each.kind} {each.name}{scope}: {stated}.")
    yield from dict.fromkeys(sentences)


def all_settings(entry: EntryRecord) -> str:
    """State every setting of an entry, including those that are unset."""
    bare = [n for n, value in entry.settings.items() if _is_unset(value) and n not in entry.rules]
    unset = f"unset: {', '.join(bare)}" if bare else ""
    return "; ".join(filter(None, [values([entry], entry.settings), *_rules(entry), unset]))


def values(alike: Sequence[EntryRecord], names: Iterable[str]) -> str:
    """State the values that these entries of one name have, as in "k = 3 or 5"."""
    found = []
    for name in names:
        stated = [each.settings[name] for each in alike if not _is_unset(each.settings.get(name))]
        if stated:
            found.append(f"{name} = {' or '.join(dict.fromkeys(map(value_text, stated)))}")
    return ", ".join(found)


def value_text(value: Any) -> str:
    if isinstance(value, dict) and isinstance(value.get("use"), str):  # An entry, such as a filter.
        own = value_text({name: each for name, each in value.items() if name != "use"})[1:-1]
        return f"{value['use']} ({own})" if own else str(value["use"])
    if isinstance(value, dict):
        parts = [f"{k} = {value_text(v)}" for k, v in value.items() if not _is_unset(v)]
        return f"{{{', '.join(parts)}}}"
    rows = value if isinstance(value, list) else []
    numbers = [each for row in rows for each in (row if isinstance(row, list) else [row])]
    if len(numbers) > MOST_NUMBERS and all(isinstance(each, float) for each in numbers):
        return f"{len(numbers)} numbers, as in study.toml"
    if len(rows) == 1 and isinstance(rows[0], str):
        return rows[0]
    if any(isinstance(each, str | dict) for each in rows):
        return f"[{', '.join(map(value_text, rows))}]"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def joined(names: Iterable[str], word: str = "and") -> str:
    """List the names in a sentence, each once."""
    return in_turn(list(dict.fromkeys(names)), word)


def in_turn(texts: Sequence[str], word: str = "and") -> str:
    return f" {word} ".join(filter(None, (", ".join(texts[:-1]), *texts[-1:])))


def _with_details(alike: Sequence[EntryRecord]) -> str:
    first = alike[0]
    shown = dict.fromkeys(name for each in alike for name in _shown(each))
    scope = f"for {first.scope}" if first.scope not in ("", first.name) else ""
    details = "; ".join(filter(None, (scope, values(alike, shown))))
    return f"{first.name} ({details})" if details else first.name


def _shown(entry: EntryRecord) -> list[str]:
    names = entry.settings if len(entry.settings) <= FEW_SETTINGS else entry.given
    return [name for name in names if name not in entry.idle]


def _rules(entry: EntryRecord) -> list[str]:
    return [f"{name} unset ({rule})" for name, rule in entry.rules.items()]


def _is_unset(value: Any) -> bool:
    return value in (None, [], {})
