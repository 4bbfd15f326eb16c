"""Lists the structures that the usual markers of bone show."""

import re
from collections.abc import Container

BONE = "bone"
MARKERS = {
    "osteoblasts": ("alp", "sp7", "osterix", "ob", "osteoblast"),
    "osteoclasts": ("trap", "oc", "osteoclast"),
    "vessels": ("endomucin", "emcn", "cd31", "vessel"),
    "nuclei": ("dapi", "hoechst"),
    BONE: ("shg",),
}


def structure_of(channel: str) -> str | None:
    """Return the structure that the last known word of a channel's name stands for.

    >>> structure_of("stack_TRAP-tdTomato"), structure_of("bone_ch2")
    ('osteoclasts', None)
    """
    words = re.findall(r"[^\W_]+", channel.casefold())
    known = {marker: name for name, markers in MARKERS.items() for marker in markers}
    if words and words[-1] in MARKERS:
        return str(words[-1])
    return next((known[word] for word in reversed(words) if word in known), None)


def mask_of(structure: str | None, masks: Container[str]) -> str | None:
    """Return the mask that is named for a structure, as `bone_mask` or `bone`, if there is one."""
    names = (f"{structure}_mask", structure) if structure else ()
    return next((name for name in names if name in masks), None)
