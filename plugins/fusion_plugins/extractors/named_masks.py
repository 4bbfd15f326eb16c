"""Looks up the setting `masks`, which tells an extractor where a channel's objects are drawn."""

from collections.abc import Mapping, Sequence

from fusion import InputError


def mask_named(
    masks: Mapping[str, str], view: str, present: Sequence[str], extractor: str
) -> str | None:
    """Return the mask that `masks` gives for a view, if any. It must be among those `present`."""
    if view in masks and masks[view] not in present:
        raise InputError(
            f"The extractor {extractor} takes the objects of {view} from the mask '{masks[view]}', "
            f"which is not among the masks on its grid ({', '.join(present) or 'there are none'}). "
            "Name one of them. A mask with a channel's name is its region, and does not count."
        )
    return masks.get(view)
