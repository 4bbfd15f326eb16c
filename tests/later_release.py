"""Simulates a later release, in which the entries and `registry.toml` have other defaults."""

from contextlib import contextmanager

import pytest
from pydantic import BaseModel

from fusion import registry
from fusion_plugins.extractors import radiomics
from fusion_plugins.steps.patches import tiles

KINDS = ("modality", "step", "extractor", "strategy", "model", "selector", "segmenter")
NO_LONGER_UNSET = {"depth": 1, "resegment_sigma": 1.0, "second": "knn", "window": 5}


def _changed(name, default):
    if isinstance(default, bool):
        return not default
    if isinstance(default, int | float):
        return default * 2 + 1
    if isinstance(default, BaseModel):
        return default.model_copy(update={"sigma": 3.0})
    return NO_LONGER_UNSET.get(name) if default is None else default


@contextmanager
def other_defaults():
    """Change every number and switch, some unset settings, and all that modalities propose."""
    listings = [e for e in registry.catalogue().listings if e.kind in KINDS and not e.needs]
    entries = [registry.load(listing) for listing in listings]
    usual = {**registry._built_in_defaults(), "extractors": ["glcm"], "strategies": ["late"]}
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(registry, "_built_in_defaults", lambda: usual)
            patch.setattr(radiomics, "BINS", 8)
            patch.setattr(tiles, "DEFAULT_COUNT", 2)
            for entry in entries:
                entry.model_rebuild()
                for name, field in entry.model_fields.items():
                    patch.setattr(field, "default", _changed(name, field.default))
                if entry.kind == "modality":
                    if hasattr(entry, "proposed_steps"):
                        patch.setattr(entry, "proposed_steps", lambda self: ["threshold"])
                    else:
                        patch.setattr(entry, "steps", ("threshold",))
                    patch.setattr(entry, "extractors", ("base_texture",))
                    patch.setattr(entry, "takes_default_extractors", False)
                if entry.kind == "model":
                    patch.setattr(entry, "grid", {k: v[:1] for k, v in entry.grid.items()})
                entry.model_rebuild(force=True)
            assert registry.load(registry.catalogue().find("model", "knn"))().neighbours == 11
            yield
    finally:
        for entry in entries * 2:  # Twice, because some entries hold others as settings.
            entry.model_rebuild(force=True)
