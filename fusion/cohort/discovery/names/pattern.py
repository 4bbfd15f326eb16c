"""Reads paths by a pattern that the user gives, such as `{date}_{subject}_FOV{field}.tif`."""

import re
from dataclasses import dataclass
from difflib import get_close_matches

from fusion.cohort.discovery.names.dates import DATE
from fusion.cohort.discovery.names.wells import WELL
from fusion.errors import InputError, listed

ROLES = ("subject", "label", "channel", "field", "date", "batch", "plate", "well", "visit")
MOST_BLANKS = 12
_OTHER_WORDS = dict.fromkeys(("patient", "mouse", "animal", "donor"), "subject") | {
    "class": "label",
    "fov": "field",
    "site": "field",
}
_LIKELY = {"date": DATE, "well": WELL, "field": r"\d+"}
_PIECES = re.compile(r"\{([^{}]*)\}|(\*)")


@dataclass(frozen=True)
class Pattern:
    """Describes the end of a path: a file's name, and a folder above it for each slash."""

    text: str
    expression: re.Pattern[str]
    names: tuple[str, ...]
    """The name of each blank, which is empty for `*`."""

    @classmethod
    def parse(cls, text: str) -> "Pattern":
        typed = text.strip().replace("\\", "/").removeprefix("./")
        pieces = _PIECES.split(typed)
        literals, names = pieces[::3], [_role(name or "", text) for name in pieces[1::3]]
        if any(brace in literal for literal in literals for brace in "{}") or not any(names):
            raise InputError(
                f"The pattern '{text}' needs names in pairs of braces, as in "
                f"'{{date}}_{{subject}}_FOV{{field}}.tif'. These are understood: {listed(ROLES)}."
            )
        if len(names) > MOST_BLANKS:
            raise InputError(
                f"The pattern '{text}' has over {MOST_BLANKS} blanks. One * can stand for several."
            )
        expression = re.escape(literals[0])
        for at, (name, literal) in enumerate(zip(names, literals[1:], strict=True)):
            likely = _LIKELY.get(name, r"[^\W\d_]+" if not literal and names[at + 1 :] else "")
            if name and name in names[:at]:
                likely = f"(?P=blank{names.index(name)})"
            anything = "[^/]+?" if name else "[^/]*?"
            either = f"(?:{likely})|{anything}" if likely else anything
            expression += f"(?P<blank{at}>{either}){re.escape(literal)}"
        suffix = r"(?:\.ome)?(?:\.[a-z]\w*(?:\.gz)?)?"
        whole = re.compile(rf"(?:.*/)?{expression}{suffix}", re.IGNORECASE)
        return cls(text, whole, tuple(names))

    def read(self, path: str) -> dict[str, str] | None:
        """Return what a path has in each named blank, or None if it does not fit.

        A name that stands twice joins both of its texts, unless they are the same.
        """
        if not (found := self.expression.fullmatch(path)):
            return None
        texts: dict[str, dict[str, None]] = {}
        for at, name in enumerate(self.names):
            if name:
                texts.setdefault(name, {})[found[f"blank{at}"].strip()] = None
        return {name: "_".join(each) for name, each in texts.items()}

    def without_channel(self, path: str) -> str:
        """Return a path that fits, with nothing in the place of its channel."""
        found = self.expression.fullmatch(path)
        for at in reversed(range(len(self.names))):
            if found and self.names[at] == "channel":
                start, stop = found.span(f"blank{at}")
                path = f"{path[:start]}_{path[stop:]}"
        return path


def _role(name: str, pattern: str) -> str:
    """Return a blank's role. Any other name is that of a further column, unless it is a typo."""
    name = name.strip().lower()
    name = _OTHER_WORDS.get(name, name)
    if name and name not in ROLES:
        is_taken = name in ("sample", "image", "patch") or name.endswith("mask")
        if is_taken or not name.isidentifier() or get_close_matches(name, ROLES, cutoff=0.8):
            raise InputError(
                f"The pattern '{pattern}' cannot have {{{name}}}. Use one of {listed(ROLES)}, or * "
                "for a part that does not matter."
            )
    return name
