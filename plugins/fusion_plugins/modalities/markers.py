"""Lists the structures that the usual markers of bone show."""

import re
from collections.abc import Container, Iterable
from typing import Annotated

from pydantic import Field

ChannelName = Annotated[str, Field(coerce_numbers_to_str=True)]
"""A setting that names a channel. An unnamed one is called by its number."""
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


def looks_like(channel: str) -> str | None:
    """Return the structure whose shape a channel shows, even if it does not stand for its mask.

    Laminin lines the vessels of bone, but other basement membranes too.

    >>> looks_like("stack_Laminin"), structure_of("stack_Laminin")
    ('vessels', None)
    """
    return structure_of(channel) or ("vessels" if "laminin" in channel.casefold() else None)


def channel_called(name: str, channels: Iterable[str]) -> str | None:
    """Return the one channel of this name, in any case and with or without its column before it.

    >>> channel_called("dapi", ["stack_DAPI", "stack_GFP"])
    'stack_DAPI'
    >>> channel_called("ch2", ["stack_1", "stack_2"])
    'stack_2'
    """
    wanted, spelt = name.casefold(), {each: each.casefold() for each in channels}
    found = [each for each in spelt if each == name]
    found = found or [each for each in spelt if spelt[each] == wanted]
    found = found or [each for each in spelt if spelt[each].endswith(f"_{wanted}")]
    if not found and (numbered := re.fullmatch(r"(?:ch|channel)[ _]?(\d+)", wanted)):
        return channel_called(numbered[1], spelt)
    return found[0] if len(found) == 1 else None


def mask_of(structure: str | None, masks: Container[str]) -> str | None:
    """Return the mask that is named for a structure, as `bone_mask` or `bone`, if there is one."""
    names = (f"{structure}_mask", structure) if structure else ()
    return next((name for name in names if name in masks), None)
