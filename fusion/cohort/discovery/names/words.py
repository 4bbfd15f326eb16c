"""Splits a name into words, so that its separators no longer matter.

A date is one word, and so is a number with the word that says what it counts: `FOV 1`, `FOV-1` and
`FOV1` all give `FOV1`. Only a date has hyphens in it.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from string import ascii_uppercase

from fusion.cohort.discovery.names.dates import split_at_dates
from fusion.registry import defaults

Words = tuple[str, ...]
Parts = tuple[Words, ...]
"""The words of each folder of a path, and then those of the file's name."""

SEPARATORS = r"_\s.,=#()-"
SUBJECT_KEYS = (
    "patient|pat|subject|subj|sub|participant|volunteer|donor|animal|mouse|rat|rabbit|pig|fish|case"
)
FIELD_KEYS = "field|fov|fld|position|pos|xy|series|scene|tile|patch|stack|f|s|z|t"
"""What is counted within a slide, a well or a subject, and holds nothing that is counted itself."""
_PIECE_KEYS = (
    "slide|slice|section|sec|core|well|plate|scan|day|visit|ses|session|week|sample|specimen|"
    "biopsy|cell|region|area|rep|run|exp|study|acq|site|coverslip|dish|batch|timepoint"
)
_GROUP_KEYS = "cage|litter|tank"
_CHANNEL_KEYS = "channel|chan|ch|band|c|w"
_KEYS = f"{SUBJECT_KEYS}|{FIELD_KEYS}|{_PIECE_KEYS}|{_CHANNEL_KEYS}"

_NO_NAME = r"(?![fs]_?0*[1-9]\d\d)"
"""`F413` is a female's number and `S120` a specimen's, since fields are not counted so far."""
FIELD = re.compile(rf"(?i){_NO_NAME}({FIELD_KEYS}|roi|img|image|time)_?\d+")
PIECE = re.compile(
    rf"(?i){_NO_NAME}({FIELD_KEYS}|time|{_PIECE_KEYS}|roi|img|image|lesion)_?\d+|well[a-z]\d+"
)
"""A numbered piece of a subject, or of an experiment, which is never a subject itself."""
GROUP = re.compile(rf"(?i)({_GROUP_KEYS})(\d+|[a-z])")
"""Animals that were kept together."""
NUMBERED_CHANNEL = re.compile(r"(?i)(channel|chan|ch|c|band)\d{1,3}|w\d")
SUBJECT = re.compile(
    rf"(?i)(?<![^_])(({SUBJECT_KEYS}|pt)(_?(id|no|nr))?_?(\d+|(?-i:[A-Z]{{1,3}})\d+"
    r"|(?-i:[A-Z])(?![^_]))|(?P<letter>[pm])_?\d+)"
)
CLASS = re.compile(
    r"(?i)(no|non|un)?_?(controls?|ctrl|normal|healthy|benign|malignant|tumou?rs?|cancer|diseased?|"
    r"treated|stimulated|infected|sham|vehicle|dmso|mock|wt|wild_?type|c?ko|knock_?out|het|mutant|"
    r"pos|neg|positive|negative|act|activated|responders?|(class|group|grade|stage)_?\w{1,3})"
)

_SEPARATOR = re.compile(f"[{SEPARATORS}]+")
_ATOM = re.compile(rf"\d+|[^\d{SEPARATORS}]+")
_KEY = re.compile(rf"(?i){_KEYS}|{_GROUP_KEYS}|[a-z]")
_TAKES_LETTER = re.compile(rf"(?i){SUBJECT_KEYS}|plate|group|reader|rater|observer")
_COUNTED = re.compile(r"[A-Za-z]+\d+")
_GLUED = re.compile(rf"(?i)(?<=\d)(?=({_KEYS}|roi|m)\d)")
_UUID = re.compile(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_PHENIX = re.compile(r"r(0[1-9]|1\d|2[0-6])c(\d\d)f(\d+)p(\d+)-ch(\d+)(?:sk(\d+)fk\d+fl\d+)?")
_INSTRUMENTS = (
    # Yokogawa CellVoyager, Cellomics, IN Cell, Olympus ScanR and Incucyte.
    (r"([A-P]\d\d)_(T\d{4})(F\d{3})L\d\dA\d\d(Z\d+)C(\d\d)", r"well\1_\2_\3_\4_ch\5"),
    (r"(?<![A-Za-z])([A-P]\d\d)(f\d\d)d(\d)", r"well\1_\2_ch\3"),
    (r"(?<![A-Za-z])([A-P]) - (\d+)\((?=fld|wv)", r"well\1\2_"),
    (r"([A-P]\d+)--W\d{5}--P(\d{5})", r"well\1_pos\2"),
    (r"([A-P]\d+)_(\d+)_(\d\d)d(\d\dh\d\dm)", r"well\1_f\2_day\3_\4"),
    (r"(?i)row[ _-]?([A-P])[ _-]?col(?:umn)?[ _-]?(\d+)", r"well\1\2"),
    # The time of day, after a date, could pass for another date.
    (r"(\d{4}[-_.]?\d\d[-_.]?\d\d)[T _-]+(\d\d)[-_.h](\d\d)[-_.m](\d\d)s?", r"\1_time\2\3\4"),
)


def any_of(role: str) -> str:
    """Return a regular expression for the words that `registry.toml` lists under `role`."""
    return "|".join(defaults(role))


@cache
def listed_words(role: str) -> re.Pattern[str]:
    """Return `any_of(role)`, compiled to match in any case."""
    return re.compile(any_of(role), re.IGNORECASE)


@lru_cache(maxsize=2**16)
def split_words(name: str) -> Words:
    """Split a name at its separators, and between numbered words that have none."""
    words: list[str] = []
    for text, is_date in split_at_dates(_spell_out(name), SUBJECT_KEYS):
        if is_date:
            words.append("-".join(_ATOM.findall(text)))
        else:
            typed = filter(None, _SEPARATOR.split(text))
            words += _join_numbers([each for word in typed for each in _unglue(word)])
    return tuple(words)


def _spell_out(name: str) -> str:
    """Rewrite the names that instruments give, in words that say what each number is."""
    if "-" in name:
        name = _UUID.sub("", name) if not _UUID.match(name) else name
        name = _PHENIX.sub(
            lambda found: (
                f"well{ascii_uppercase[int(found[1]) - 1]}{found[2]}_f{found[3]}_z{found[4]}"
                f"_time{found[6] or 1}_ch{found[5]}"
            ),
            name,
        )
    for pattern, replacement in _INSTRUMENTS:
        name = re.sub(pattern, replacement, name)
    return name


def _unglue(word: str) -> list[str]:
    """Split `m412FOV1DAPI` into three words. A code such as `X1QZ` or `00a7c3` stays whole."""
    if not _COUNTED.match(word) or listed_words("channel_words").fullmatch(word):
        return [word]
    cuts = [0, *(found.start() for found in _GLUED.finditer(word))]
    last = _COUNTED.match(word, cuts[-1])
    if last and listed_words("channel_words").fullmatch(word[last.end() :]):
        cuts.append(last.end())
    return [word[start:stop] for start, stop in zip(cuts, [*cuts[1:], len(word)], strict=True)]


def _join_numbers(words: Sequence[str]) -> list[str]:
    joined: list[str] = []
    for word in words:
        last = joined[-1] if joined else ""
        # In `mouse_A_1`, the letter names the mouse and the number is something else.
        is_name = len(last) == 1 and len(joined) > 1 and _TAKES_LETTER.fullmatch(joined[-2])
        is_well = last.lower() == "well" and _COUNTED.fullmatch(word)
        is_group = len(word) == 1 and GROUP.fullmatch(last + word) and last.isalpha()
        if is_well or is_group or (word.isdecimal() and _KEY.fullmatch(last) and not is_name):
            joined[-1] += word
        else:
            joined.append(word)
    return joined


def all_words(parts: Parts) -> list[str]:
    return [word for part in parts for word in part]


def without(parts: Parts, words: Iterable[str]) -> Parts:
    """Return a path without these words, and without the folders that are left with none."""
    unwanted = set(words)
    return compact([tuple(word for word in part if word not in unwanted) for part in parts])


def compact(parts: Sequence[Words]) -> Parts:
    """Return a path without its folders that have no words."""
    return (*filter(None, parts[:-1]), *parts[-1:])


def find_span(words: Sequence[str], text: str) -> tuple[int, int] | None:
    """Return where `text` last has these words in a row, whatever separates them."""
    wanted, (atoms, spans) = _ATOM.findall("_".join(words)), _atoms_of(text)
    for at in range(len(atoms) - len(wanted), -1, -1) if wanted else ():
        if atoms[at : at + len(wanted)] == wanted:
            return spans[at][0], spans[at + len(wanted) - 1][1]
    return None


@lru_cache(maxsize=8)
def _atoms_of(text: str) -> tuple[list[str], list[tuple[int, int]]]:
    found = list(_ATOM.finditer(text.replace("/", "_")))
    return [each[0] for each in found], [each.span() for each in found]


def as_typed(words: Sequence[str], path: str) -> str:
    """Join words as `path` does, so that `LUNG-001` stays the name that other sheets know."""
    span = find_span(words, path)
    return path[span[0] : span[1]].replace("/", "_") if span else "_".join(words)


@lru_cache(maxsize=2**16)
def loose_key(name: str) -> str:
    """Return a key that `P07`, `p_7` and `P-007` share."""
    atoms = _ATOM.findall(name.casefold())
    return " ".join(atom.lstrip("0") or "0" if atom.isdecimal() else atom for atom in atoms)
