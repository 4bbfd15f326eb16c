"""Infers channels, classes and subjects from the words in a cohort's paths.

Each function answers for all paths at once, or returns None if the names give no evidence.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from fusion.cohort.discovery.walk import Words, any_of

Parts = tuple[Words, ...]

MOST_CHANNELS, MOST_CLASSES = 32, 12
_CHANNEL = re.compile(
    rf"(?i)(ch|c|channel|band)_?\d{{1,2}}|(.*_)?({any_of('channel_words')})(_.*)?"
)
_CLASS = re.compile(
    r"(?i)(no|non|un)?_?(controls?|ctrl|normal|healthy|benign|malignant|tumou?rs?|cancer|diseased?|"
    r"treated|sham|vehicle|wt|ko|mutant|pos|neg|positive|negative|act|activated|responders?|"
    r"(class|group|grade|stage)_?\w{1,3})"
)
_NO_CLASS = re.compile(
    r"(?i)train(ing)?|test(ing)?|val(idation)?|(site|cent(re|er)|hospital|batch|scanner)_?[^_]*"
)
_REPEAT = re.compile(r"(?i)[a-z]|left|right|pre|post|before|after|baseline|followup|top|bottom")
_SUBJECT = re.compile(
    r"(?i)(?<![^_])(patient|pat|pt|subject|subj|sub|participant|donor|animal|mouse|rat|case|"
    r"(?P<letter>[pm]))_?\d+"
)
_PART_OF_SUBJECT = re.compile(
    r"(?i)(.*_)?(f|s|t|z|field|fov|roi|img|image|slide|slice|section|core|well|plate|scan|series|day|"
    r"visit|ses|session|week|sample|specimen|biopsy|lesion|cell|tile|patch|region|pos|position|rep|"
    r"run|exp|stack|study|acq)_?\d+|\d{6,8}"
)


def split_off_channels(paths: Sequence[Parts]) -> tuple[list[str], list[Parts]] | None:
    """Return each path's channel, and the rest of it, which a sample's channels have in common."""
    for needs_known_word, split in _ways_to_split(paths):
        channels, rests = ["_".join(words) for words, _ in split], [rest for _, rest in split]
        names = set(channels) - {""}
        if not names or not 1 < len(set(channels)) <= MOST_CHANNELS:
            continue
        known = sum(bool(_CHANNEL.fullmatch(name)) for name in names) * 2 >= len(names)
        recur = len(paths) >= 2 * len(names)
        plausible = known or (not needs_known_word and recur and _may_be_channels(names))
        shared = sum(count for count in Counter(rests).values() if count > 1)
        if plausible and not any(map(_names_no_channel, names)) and shared >= 0.7 * len(paths):
            return channels, rests
    return None


def _ways_to_split(paths: Sequence[Parts]) -> Iterator[tuple[bool, list[tuple[Words, Parts]]]]:
    """Yield each way to cut a channel's name out of the paths, and whether it needs a known word.

    The channel may be the end of the file's name, its first word, or a folder. The last two count
    only if the words are known channel names, since they could also name classes.
    """
    for cut in (*range(max(len(path[-1]) for path in paths)), -1):
        yield False, [(path[-1][cut:], (*path[:-1], path[-1][:cut])) for path in paths]
    yield True, [(path[-1][:1], (*path[:-1], path[-1][1:])) for path in paths]
    for at in range(min(map(len, paths)) - 1):
        yield True, [(path[at], (*path[:at], *path[at + 1 :])) for path in paths]


def _names_no_channel(name: str) -> bool:
    first = name.partition("_")[0]
    numbered = "_" in name and first[-1].isdigit() and not _CHANNEL.fullmatch(first)
    return numbered or bool(_SUBJECT.search(name)) or any(map(_CLASS.fullmatch, name.split("_")))


def _may_be_channels(names: set[str]) -> bool:
    if all(name.isdecimal() for name in names):  # They may be wavelengths or wavenumbers.
        numbers = sorted(map(int, names))
        return (
            numbers[0] >= 300
            and numbers[-1] < 4000
            and all(b - a > 4 for a, b in pairwise(numbers))
        )
    return not any(
        re.search(r"\d[a-zA-Z]?$|\d_", name) or _REPEAT.fullmatch(name.rpartition("_")[2])
        for name in names
    )


def find_labels(paths: Sequence[Parts]) -> tuple[list[str], list[Parts], str] | None:
    """Return each sample's class, the rest of its path, and where the classes were found."""
    for needs_known_word in (True, False):
        for at in range(min(map(len, paths)) - 1):
            labels = ["_".join(path[at]) for path in paths]
            counts = Counter(labels)
            known = any(map(_CLASS.fullmatch, counts))
            unnumbered = not any(
                re.search(r"\d$", name) or _SUBJECT.search(name) or (_REPEAT.fullmatch(name) and at)
                for name in counts
            )
            plausible = unnumbered and min(counts.values()) > 1
            if (
                1 < len(counts) <= MOST_CLASSES
                and not any(map(_NO_CLASS.fullmatch, counts))
                and (known if needs_known_word else plausible)
            ):
                return labels, [(*path[:at], *path[at + 1 :]) for path in paths], "folder names"
    words = [[w for part in path for w in part if _CLASS.fullmatch(w)] for path in paths]
    if all(len(each) == 1 for each in words) and len({each[0] for each in words}) > 1:
        rests = [
            tuple(tuple(w for w in part if not _CLASS.fullmatch(w)) for part in path)
            for path in paths
        ]
        # "no_tumour" must not pass for "tumour".
        if not any(w.lower() in ("no", "non", "not") for r in rests for part in r for w in part):
            return [each[0] for each in words], rests, "a word in the names"
    return None


def is_split(folder: Words) -> bool:
    """Whether the folder is named as a site, a batch, or a training or test set."""
    return bool(_NO_CLASS.fullmatch("_".join(folder)))


def find_subjects(paths: Sequence[Parts]) -> tuple[list[str], str] | None:
    """Return each sample's subject, and where the subjects were found.

    The classes and channels must already have been removed from `paths`.
    """
    paths = [(*(part for part in path[:-1] if not is_split(part)), path[-1]) for path in paths]
    texts = ["_".join(word for part in path for word in part) for path in paths]
    matches = [match for text in texts if (match := _SUBJECT.search(text))]
    if len(matches) == len(paths) and len({match[0] for match in matches}) > 1:
        # After something else that varies, "p2" is as likely a position within a subject.
        before = {match.string[: match.start()] for match in matches}
        if len(before) == 1 or not any(match["letter"] for match in matches):
            return [match[0] for match in matches], "names"
    for at in range(min(map(len, paths)) - 1):
        folders = ["_".join(path[at]) for path in paths]
        names = set(folders)
        if len(names) > 1:
            numbered = all(re.fullmatch(r"\D+\d+", name) for name in names)
            # "left_1" and "right_1" may be one subject.
            one_series = len({re.sub(r"\d", "", name).lower() for name in names}) == 1
            if numbered and one_series and not any(map(_PART_OF_SUBJECT.fullmatch, names)):
                return folders, "numbered folders"
            break
    return None
