"""Finds the part of the paths that varies as the channel, wherever it stands."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

from fusion.cohort.discovery.names.dates import is_date
from fusion.cohort.discovery.names.wells import well_name
from fusion.cohort.discovery.names.words import (
    CLASS,
    GROUP,
    NUMBERED_CHANNEL,
    PIECE,
    SUBJECT,
    Parts,
    Words,
    all_words,
    compact,
    listed_words,
    without,
)

MOST_CHANNELS = 32
PAIRED = 0.7
"""At least this share of the images must have another channel beside them."""
REPEAT = re.compile(
    r"(?i)[a-z]|left|right|pre|post|before|after|baseline|followup|top|bottom|(fe)?male"
    r"|(ipsi|contra)(lateral)?|proximal|distal|medial|lateral|anterior|posterior|dorsal|ventral"
)
"""Words that tell the samples of one kind apart, and so name no channel."""
_INDEX = re.compile(r"000\d")
"""How nnU-Net numbers the channels."""

Cut = Callable[[Parts], tuple[Words, Parts]]


@dataclass(frozen=True)
class Channels:
    names: list[str]
    rests: list[Parts]
    """What remains of each path, which the channels of one sample have in common."""
    is_guess: bool = False


@lru_cache(maxsize=2**16)
def is_named_channel(word: str) -> bool:
    return listed_words("channel_words").fullmatch(word) is not None


def split_off_channels(paths: Sequence[Parts], cages: Set[str]) -> Channels | None:
    """Return each path's channel, or None if nothing in the paths varies as a channel does."""
    has_subjects = all(SUBJECT.search("_".join(all_words(path))) for path in paths[:20])
    ways, seen = [], set()
    for is_last, cut in (*_cuts(paths), (False, _cut_known_words)):
        if not (found := _apply(cut, paths)) or (key := tuple(found[0])) in seen:
            continue
        seen.add(key)
        words, rests = found
        if not all(map(cages.isdisjoint, set(words))):
            continue
        # A word that every path has, as "ct" may be, says nothing of those that vary beside it.
        shared = set.intersection(*map(set, set(words)))
        varying = {tuple(word for word in name if word not in shared) for name in set(words)}
        known = _share_known(varying, has_subjects)
        is_placed = is_last or (has_subjects and _is_within_name(words[0], paths[0][-1]))
        is_plain = is_placed and _may_be_channels(varying, len(paths), has_subjects)
        if known or is_plain or (has_subjects and _are_markers(varying)):
            names = _shorten(set(words))
            way = Channels(["_".join(names[each]) for each in words], rests, is_guess=not known)
            size = 0 if cut is _cut_known_words else len(names)
            ways.append((known, _share_paired(rests), size, way))
    ways.sort(key=lambda way: way[:3], reverse=True)
    for least in (0.95, PAIRED):
        for _, paired, _, way in ways:
            if paired >= least:
                return way
    for *_, way in ways:
        if not way.is_guess and (loose := pair_loosely(way.names, way.rests)):
            return Channels(way.names, loose)
    # Channels that were imaged in different fields must still not share a column.
    for *_, way in ways:
        if all(is_named_channel(name) and not name.isdecimal() for name in set(way.names)):
            return replace(way, is_guess=True)
    return None


def _cuts(paths: Sequence[Parts]) -> Iterator[tuple[bool, Cut]]:
    """Yield each way to cut a channel out of a path, and whether it takes the end of the name."""

    def of_name(start: int, stop: int | None) -> Cut:
        def cut(path: Parts) -> tuple[Words, Parts]:
            first, last, _ = slice(start, stop).indices(len(name := path[-1]))
            return name[first:last], (*path[:-1], name[:first] + name[max(first, last) :])

        return cut

    def of_folder(at: int) -> Cut:
        return lambda path: (path[at], (*path[:at], *path[at + 1 :]))

    longest, depth = max(len(path[-1]) for path in paths), min(map(len, paths))
    yield from ((True, of_name(start, None)) for start in (*range(longest), -1))
    for start in range(longest):
        yield False, of_name(start, start + 1)
        yield from ((False, of_name(start, -end)) for end in range(1, longest - start))
    yield from ((False, of_folder(at)) for at in range(depth - 1))
    if depth > 1:
        yield False, of_folder(-2)
        yield False, lambda path: (path[-2] + path[-1], (*path[:-2], ()))


def _is_within_name(channel: Words, name: Words) -> bool:
    """Whether one plain word stands after the subject in a file's name, as in `m1_elastin_f1`."""
    if len(channel) != 1 or not channel[0].isalpha() or channel[0] not in name:
        return False
    return not SUBJECT.search("_".join(name[name.index(channel[0]) :]))


def _cut_known_words(path: Parts) -> tuple[Words, Parts]:
    words = [w for w in all_words(path) if is_named_channel(w) or NUMBERED_CHANNEL.fullmatch(w)]
    return tuple(words), without(path, words)


def _apply(cut: Cut, paths: Sequence[Parts]) -> tuple[list[Words], list[Parts]] | None:
    """Cut every path, but give up at the first piece that cannot be a channel."""
    words, rests, names = [], [], set()
    for path in paths:
        name, rest = cut(path)
        if not name and any(map(is_named_channel, rest[-1])):
            return None
        if name not in names:
            names.add(name)
            if len(names) > MOST_CHANNELS or _names_no_channel(name):
                return None
        words.append(name)
        rests.append(rest)
    return (words, rests) if len(names) > 1 else None


def _names_no_channel(name: Words) -> bool:
    subject = SUBJECT.search("_".join(name))
    others = [word for word in name if not is_named_channel(word)]
    is_numbered = len(name) > 1 and name[0] in others and name[0][-1].isdigit()
    return (
        (is_numbered and not NUMBERED_CHANNEL.fullmatch(name[0]))
        # Alone, `p65` may be a protein. It counts only beside a channel that is known.
        or bool(subject and not (subject["letter"] and len(name) == 1))
        or any(kind.fullmatch(word) for word in others for kind in (CLASS, PIECE, GROUP))
        or any(map(is_date, others))
    )


def _shorten(names: set[Words]) -> dict[Words, Words]:
    """Leave out of each name a repeated word, and those that all have and that name no channel."""
    idle = {word for word in set.intersection(*map(set, names)) if not is_named_channel(word)}
    short = {
        name: tuple(word for word in dict.fromkeys(name) if word not in idle) for name in names
    }
    is_usable = all(short.values()) and len(set(short.values())) == len(names)
    return short if is_usable else {name: name for name in names}


def _share_known(names: set[Words], has_subjects: bool) -> float:
    """Return how much of the names is known to name channels, or 0 if too few of them are known."""

    def weight(word: str) -> float:
        if is_named_channel(word):  # In a microscope's names, t1 is the first time point.
            return 0.8 if word.lower() in ("t1", "t2") else 1.0
        if NUMBERED_CHANNEL.fullmatch(word):  # A lone c may also count cells, or be a plate's row.
            return 0.5 if re.match(r"(?i)c\d", word) else 0.9
        return 0.0

    filled = [name for name in names if name]
    if {(f"{at:04}",) for at in range(len(names))} == names and _INDEX.fullmatch(max(names)[0]):
        return 0.1
    if not any(is_named_channel(w) and not w.isdecimal() for name in filled for w in name):
        # Beside `B02`, `C02` is a well.
        has_wells = any(len(n) == 1 and well_name(n[0]) and not weight(n[0]) for n in filled)
        if (
            not filled
            or has_wells
            or 2 * sum(any(map(weight, name)) for name in filled) < len(filled)
        ):
            return 0.0
    words = [word for name in filled for word in name]
    if any(word.isdecimal() and not _is_wavelength(word) for word in words):
        return 0.0
    wavelength = 1.0 if has_subjects else 0.5  # Otherwise it may be a mouse's number.
    return sum(weight(w) or wavelength * _is_wavelength(w) for w in words) / len(words)


def _is_wavelength(word: str) -> bool:
    """Whether a word may be a wavelength in nanometres, or a wavenumber."""
    return word.isdecimal() and 300 <= int(word) < 4000


def _may_be_channels(names: set[Words], images: int, has_subjects: bool) -> bool:
    """Whether unknown words may be channels."""
    texts = {"_".join(name) for name in names if name}
    if not texts or images < 2 * len(texts):
        return False
    if all(map(_is_wavelength, texts)):
        # Animals have such numbers too, and there are more of them than fields of each.
        numbers = sorted(map(int, texts))
        are_few = has_subjects or len(texts) ** 2 <= images
        return are_few and all(b - a > 4 for a, b in pairwise(numbers))
    return not any(
        re.search(r"\d[a-zA-Z]?$|\d_", text) or REPEAT.fullmatch(text.rpartition("_")[2])
        for text in texts
    )


def _are_markers(names: set[Words]) -> bool:
    """Whether the words are written as proteins are, and are no series such as CA1 and CA3."""
    texts = {"_".join(name) for name in names}
    stems = {re.sub(r"\d+", "", text) for text in texts}
    is_marker = re.compile(r"[A-Z][A-Za-z]+\d+[a-z]?|[a-z]?[A-Z]{3,}").fullmatch
    return len(stems) == len(texts) and all(map(is_marker, texts))


def _share_paired(rests: Sequence[Parts]) -> float:
    return sum(count for count in Counter(rests).values() if count > 1) / len(rests)


def pair_loosely(names: Sequence[str], rests: Sequence[Parts]) -> list[Parts] | None:
    """Return the paths without the one word that keeps a sample's channels apart, if there is one.

    That may be the date of each scan, a running number, or the channel once more.
    """

    def drop(path: Parts, depth: int, at: int) -> Parts:
        if depth >= len(path) or not -len(part := path[depth]) <= at < len(part):
            return path
        if SUBJECT.match(part[at]) or CLASS.fullmatch(part[at]):
            return path
        kept = part[:at] + part[at:][1:]
        return compact([*path[:depth], kept, *path[depth + 1 :]])

    def attempts() -> Iterator[list[Parts]]:
        undated = [without(path, filter(is_date, all_words(path))) for path in rests]
        for paths in (rests, undated) if undated != list(rests) else (rests,):
            yield list(paths)
            for depth in reversed(range(max(map(len, paths)))):
                longest = max(len(path[depth]) for path in paths if depth < len(path))
                yield from ([drop(path, depth, at) for path in paths] for at in range(-1, longest))

    for paths in attempts():
        if _share_paired(paths) >= PAIRED and len(set(zip(names, paths, strict=True))) == len(
            paths
        ):
            return paths
    return None
