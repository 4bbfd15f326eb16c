"""Everything, apart from its files, that decides a sample's features."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, repeat
from typing import TypeVar

from fusion.cohort.images.address import ALL
from fusion.cohort.images.axes import parse_axes
from fusion.cohort.images.loading.load_sample import Loader
from fusion.cohort.images.loading.modality_bands import ModalityBands
from fusion.cohort.images.reading.options import ReadOptions
from fusion.cohort.images.reading.readers import Readers
from fusion.cohort.images.spacing import as_sizes, parse_spacing
from fusion.cohort.manifest.rows import ManifestRow
from fusion.errors import InputError, nearest, refuse
from fusion.features.extraction.settings.extractor_specs import ExtractorSpec as ExtractorSpec
from fusion.features.extraction.settings.extractor_specs import (
    Named,
    adapt_to_modalities,
    plan_extractors,
)
from fusion.features.extraction.settings.proposals import with_extraction_defaults
from fusion.features.extraction.settings.scopes import Scope
from fusion.features.table.schema import DEFAULT_SET
from fusion.interfaces import CONVENTIONS, Entry, Extractor, Modality, Range, Step, TakesObjects
from fusion.interfaces.optional import KnowsReferences, NeedsColumns
from fusion.registry import defaults
from fusion.spelling import normalise_name
from fusion.study import EntrySpec, Study

E = TypeVar("E", bound=Entry)


@dataclass(frozen=True)
class Recipe:
    loader: Loader
    own_steps: Mapping[str, Sequence[Step]]
    """The steps that each modality proposes for its own channels."""
    steps: Sequence[Step]
    wanted: Sequence[ExtractorSpec]
    ranges: Mapping[str, Range]
    step_scopes: Mapping[str, Sequence[Scope]] = field(default_factory=dict)
    """The scope of each of a modality's `own_steps`, and under "" of each of `steps`."""
    visits: Sequence[str] = ()
    """The two words by which the columns of two visits differ. Such columns are measured alike."""

    def scoped_steps(self, source: str = "") -> list[tuple[Step, Scope]]:
        """Return a modality's steps, or else the study's, each with its scope."""
        steps = self.own_steps.get(source, ()) if source else self.steps
        return list(
            zip(steps, chain(self.step_scopes.get(source, ()), repeat(Scope())), strict=False)
        )

    def rescales(self, source: str) -> bool:
        """Tell whether a modality's `rescale` is needed by any of its extractors."""
        own = [each for each in self.wanted if each.suits(source)]
        return not (own and all(source in each.unscaled for each in own))

    @property
    def preparation(self) -> list[Entry]:
        """The entries that act before the extractors."""
        loader = self.loader
        modalities = [source.modality for source in (*loader.sources, loader.fallback)]
        own = [step for steps in self.own_steps.values() for step in steps]
        return [*modalities, *own, *self.steps]

    @property
    def entries(self) -> list[Entry]:
        return [*self.preparation, *(wanted.extractor for wanted in self.wanted)]

    @property
    def all_steps(self) -> list[Step]:
        return [entry for entry in self.preparation if isinstance(entry, Step)]

    @property
    def is_costly(self) -> bool:
        """Whether preparing a sample may take much longer than reading it."""
        return bool(self.loader.sources) or not all(step.lays_out for step in self.all_steps)

    @property
    def columns(self) -> list[str]:
        """The manifest columns that the steps read."""
        steps = (step for step in self.all_steps if isinstance(step, NeedsColumns))
        return list(dict.fromkeys(name for step in steps for name in step.needs_columns()))

    @property
    def reference_columns(self) -> set[str]:
        """The normalised names of the columns of masks that the steps were trained on."""
        steps = (step for step in self.all_steps if isinstance(step, KnowsReferences))
        return {normalise_name(name) for step in steps for name in step.reference_columns()}


@dataclass(frozen=True)
class ImageSource:
    """What is needed to open and prepare a study's images again, as figures do."""

    recipe: Recipe
    records: list[ManifestRow]
    layouts: list[str]
    """For each record, the packed layout of its patches, or "" if none was noted."""


def make_recipe(
    study: Study, readers: Readers, images: list[str], masks: list[str], problems: list[str]
) -> Recipe:
    """Create the study's entries. Any that fails is left out, and added to `problems`."""
    study = with_extraction_defaults(study)

    def create(interface: type[E], uses: Sequence[EntrySpec]) -> list[tuple[EntrySpec, E]]:
        made = []
        for use in uses:
            try:
                entry = use.create(interface)
                entry.pinned()  # Weights that cannot be had are a problem of the study.
                made.append((use, entry))
            except InputError as error:
                problems.append(str(error))
        return made

    step_scopes: dict[str, list[Scope]] = {}

    def create_steps(owner: str, uses: Sequence[EntrySpec]) -> list[Step]:
        made = create(Step, uses)
        step_scopes[owner] = [Scope.of(use, study) for use, _ in made]
        return [step for _, step in made]

    chosen = []
    for name, uses in study.features.items():
        if not uses:
            problems.append(f"The feature set '{name}' has no extractor. Name one, or remove it.")
        chosen += [Named(*each, name) for each in create(Extractor, uses)]

    sources, own_steps, proposed = [], {}, []
    uses_of = Counter(use.use for use in study.modalities.values())
    for name, given in study.modalities.items():
        if not given.bands and normalise_name(name) not in map(normalise_name, images):
            problems.append(
                f"The modality {name} lists no bands, and no image column has its name. "
                + nearest(name, images)
            )
        for _, modality in create(Modality, [given]):
            prefix = f"{name}_" if uses_of[given.use] > 1 else ""
            sources.append(ModalityBands(name, modality, given.bands, prefix))
            own_steps[name] = create_steps(name, given.own_steps)
            if DEFAULT_SET in study.features:
                proposed += [
                    Named(*each, name) for each in create(Extractor, given.extractors or ())
                ]
    wanted = [
        adapt_to_modalities(each, sources)
        for each in plan_extractors(study, chosen, proposed, problems)
    ]

    generic = EntrySpec(use=defaults("modality")[0])
    fallback = ModalityBands(generic.use, generic.create(Modality), {})
    cohort = study.cohort
    sizes = as_sizes(cohort.spacing)
    try:  # Said once here, and not again for every file.
        parse_spacing(sizes, cohort.unit)
        parse_axes(cohort.axes or "yx")
    except InputError as error:
        refuse([*problems, str(error)])
    steps = create_steps("", study.steps)
    named = chain(steps, *own_steps.values(), (each.extractor for each in chosen))
    takes_objects = any(isinstance(entry, TakesObjects) for entry in named)
    choices = ReadOptions(
        axes=cohort.axes,
        scene=cohort.scene,
        time=cohort.time,
        mask_label=ALL if takes_objects and cohort.mask_label is None else cohort.mask_label,
        spacing=sizes,
        unit=cohort.unit,
        level=cohort.level,
        stored_units=cohort.stored_units,
        conventions=cohort.conventions or CONVENTIONS,
    )
    loader = Loader(readers, sources, fallback, images, masks, choices)
    if not (masks or any(step.segments for step in chain(steps, *own_steps.values()))):
        wanted = [each for each in wanted if not each.of_masks] or wanted
    problems += [
        f"The extractor '{name}' adds up a subject's lesions. Say how they are pooled, as in "
        "--lesions volume."
        for name in dict.fromkeys(each.name for each in wanted if each.extractor.is_additive)
        if not cohort.lesions
    ]
    visits = cohort.visits_in_names
    return Recipe(loader, own_steps, steps, wanted, study.ranges, step_scopes, visits)
