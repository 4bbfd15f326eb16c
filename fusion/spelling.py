"""Matches names and identifiers despite the different ways in which people type them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from decimal import Decimal

BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "<na>"})
"""The cells that mean "not known", after `normalise_name`."""
NOT_KNOWN = BLANKS | {
    *("unknown", "missing", "n.a.", "?", "--", "'--"),
    *("not available", "not known", "not recorded", "not reported"),
    *("[unknown]", "[not available]", "[not evaluated]"),
}
"""Those, and what clinical sheets say for it. A lone dash or `n.d.` may mean zero."""
_WHOLE_NUMBER = re.compile(r"0*([0-9]+)(?:[.,]0+)?")
# Both R and NumPy may write 100000 as 1e+05. Without the plus, 1E05 may name a plate's well.
_WITH_EXPONENT = re.compile(r"[0-9](?:\.[0-9]+)?e\+[01][0-9]")


def normalise_name(text: str) -> str:
    """Return a key that all spellings of a name share, whatever their case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def with_hyphens(text: str) -> str:
    """Replace the dashes that word processors insert, and that a keyboard lacks, with hyphens."""
    return re.sub("[\N{HYPHEN}-\N{EM DASH}\N{MINUS SIGN}]", "-", text)


def split_list(text: str) -> list[str]:
    """Split a list of names at its commas, except those within brackets."""
    return [name.strip() for name in re.split(r",(?![^(\[]*[)\]])", text) if name.strip()]


def identifier_key(text: str) -> str:
    """Return a key that an identifier keeps even if a program has read it as a whole number.

    `001`, `1` and `1.0` share a key. `1.1` and `1.10` do not, since such codes count two things.
    """
    if text.isascii() and text.isdecimal():
        return text.lstrip("0") or "0"
    spelling = normalise_name(text)
    plain = f"{Decimal(spelling):f}" if _WITH_EXPONENT.fullmatch(spelling) else spelling
    whole_number = _WHOLE_NUMBER.fullmatch(plain)
    return whole_number[1] if whole_number else spelling


def one_spelling(texts: Iterable[str], key: Callable[[str], str] = normalise_name) -> list[str]:
    """Replace each name by the most common spelling among the names that share its `key`."""
    texts = list(texts)
    counts = Counter(texts)
    keys = {text: key(text) for text in counts}
    chosen: dict[str, str] = {}
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        chosen.setdefault(keys[text], text.strip())
    return [chosen[keys[text]] for text in texts]


def capitalise(text: str) -> str:
    """Give the text a capital, and leave the case of its other letters alone."""
    return text[:1].upper() + text[1:]


def normalise_header(name: str) -> str:
    """Return a header without its case, spacing, underscores and kinds of dash."""
    return with_hyphens(normalise_name(name.replace("_", " ")))
