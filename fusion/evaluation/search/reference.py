"""Picks a candidate for each *side*: the reference, the other views, and both together."""

from collections.abc import Sequence
from dataclasses import replace

from fusion.errors import InputError, listed, nearest, refuse
from fusion.evaluation.search.candidates import Candidate, Method, SearchSpace
from fusion.evaluation.search.scoreboard import Scoreboard
from fusion.interfaces import Subset
from fusion.spelling import normalise_name

SIDES = "reference", "others", "both"


def side_of(views: Subset, reference: Subset) -> str | None:
    """Return which of `SIDES` these views are, or None if they hold part of the reference."""
    if set(reference).isdisjoint(views):
        return "others"
    if set(reference) <= set(views):
        return "both" if len(views) > len(reference) else "reference"
    return None


def search_sides(scoreboard: Scoreboard) -> Scoreboard:
    """Return a fork of a searched scoreboard, with each side searched as the whole was.

    An exhaustive search has already fitted them all. Any other may have passed a side by.
    """
    space, wider = scoreboard.search_space, scoreboard.fork()
    reference, start = space.reference, []
    walkers: list[tuple[Method, Subset, Subset]] = []
    for family in space.families:
        views = space.views(family)
        others = tuple(view for view in views if view not in reference)
        has_reference = set(reference) <= set(views)
        if has_reference:
            start.append(space.candidate(family, reference))
        if others and not space.searched(family):
            start.append(space.candidate(family, others))
        elif others:
            walkers.append((family, others, ()))
            if has_reference:
                walkers.append((family, others, reference))
    wider.add(start)
    if space.direction:
        wider.walk(walkers)
    return wider


def best_of_sides(ranking: Sequence[Candidate], reference: Subset) -> tuple[Candidate, ...]:
    """Return the first candidate of each of `SIDES`."""
    best = {side_of(each.views, reference): each for each in reversed(ranking)}
    return tuple(best[side] for side in SIDES)


def with_reference(space: SearchSpace, names: Sequence[str] | None) -> SearchSpace:
    """Return the search space with these views as its reference, or refuse them."""
    views = space.data.views
    places = {normalise_name(view): at for at, view in enumerate(views)}
    places |= {view: at for at, view in enumerate(views)}
    found = {name: places.get(name, places.get(normalise_name(name))) for name in names or ()}
    refuse(
        [
            f"The reference '{name}' is no view of this study. {nearest(name, views)}"
            for name, at in found.items()
            if at is None
        ]
    )
    reference = tuple(at for at in range(len(views)) if at in found.values())
    if len(reference) == len(views):
        raise InputError(
            f"Every view is a reference ({listed(views)}), so none is left that could add to it. "
            "Name only what is had anyway, such as the clinical view."
        )
    if reference and not any(set(reference) < set(space.views(f)) for f in space.families):
        raise InputError(
            "No feature set holds both the reference and another view, so no model can combine "
            "them. Measure them in one feature set."
        )
    return replace(space, reference=reference)
