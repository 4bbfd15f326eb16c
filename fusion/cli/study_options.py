"""The options that spell out a study, in the groups that commands share."""

from dataclasses import dataclass, replace
from glob import glob
from pathlib import Path
from typing import Annotated, Any

import fusion
from fusion.cli.options import Names, entries, grouped, named, option, pairs
from fusion.errors import InputError

Text = str | None
Number = int | None


def _cohort(help: str, metavar: str | None = None, *names: str) -> Any:
    return option(help, "Cohort", *names, metavar=metavar)


def _features(help: str, metavar: str) -> Any:
    return option(help, "Features", metavar=metavar)


def _comparison(help: str, metavar: str | None = None, *names: str) -> Any:
    return option(help, "Comparison", *names, metavar=metavar)


@dataclass(frozen=True)
class CohortOptions:
    tables: Annotated[Names, _cohort("A further sheet, joined by subject.", "FILE", "--table")] = (
        None
    )
    label: Annotated[Text, _cohort("The column with the label.", "COL")] = None
    duration: Annotated[Text, _cohort("Or the column with a time to an event.", "COL")] = None
    event: Annotated[Text, _cohort("The column that says if the event happened.", "COL")] = None
    event_values: Annotated[
        Names, _cohort("A value that means that it happened.", "VALUE", "--event-value")
    ] = None
    subject: Annotated[Text, _cohort("The column with the subject.", "COL")] = None
    subject_per_row: Annotated[
        bool, _cohort("State that each row is a different subject.", None, "--subject-per-row")
    ] = False
    positive: Annotated[Text, _cohort("The positive class.", "CLASS")] = None
    versus_rest: Annotated[
        Names, _cohort("A value of the label to set against all others.", "VALUE")
    ] = None
    blank_means: Annotated[
        Text, _cohort("With --versus-rest: what a dash or an empty label means.", "none|unknown")
    ] = None
    order: Annotated[Names, _cohort("The classes, from first to last.", "A,B,C")] = None
    task: Annotated[
        Text, _cohort("binary, multiclass, regression or survival.", "TASK", "--task")
    ] = None
    sample: Annotated[Text, _cohort("The column with the sample's name.", "COL")] = None
    site: Annotated[Text, _cohort("The column with the site or batch.", "COL")] = None
    covariates: Annotated[
        Names, _cohort("A column, such as age, to check the score against.", "COL", "--covariate")
    ] = None
    categories: Annotated[
        Names, _cohort("A view's column whose numbers are codes.", "COL", "--category")
    ] = None
    test: Annotated[Text, _cohort("An external test set.", "FILE|COL=VALUE")] = None
    images: Annotated[Names, _cohort("Use only these image columns.", "COL", "--image")] = None
    axes: Annotated[Text, _cohort("Axes of unlabelled stacks.", "zyx")] = None
    scene: Annotated[Text, _cohort("The scene or series to read.", "NAME|N")] = None
    time: Annotated[Number, _cohort("The time point to read, from 1.", "N")] = None
    level: Annotated[Number, _cohort("The level of a pyramid; 0 is the finest.", "N")] = None
    stored_units: Annotated[
        bool, _cohort("Do not convert DICOM PET to SUV.", None, "--stored-units")
    ] = False
    spacing: Annotated[Text, _cohort("Pixel size where files state none.", "2x0.5x0.5")] = None
    unit: Annotated[Text, _cohort("The unit of --spacing.", "µm|mm")] = None
    resample: Annotated[
        Names, _cohort("The pixel size to resample to, or off.", "[COL=]3x1x1|off")
    ] = None
    mask_label: Annotated[Text, _cohort("The mask's label to use.", "NAME|N")] = None
    rim: Annotated[float | None, _cohort("Add the tissue around masks as views.", "MM")] = None
    nuclei: Annotated[Text, _cohort("The nuclear stain. Measure each cell.", "CHANNEL")] = None
    lesions: Annotated[Text, _cohort("Pool each subject's lesions.", "mean|volume|largest")] = None
    lesion_size: Annotated[Text, _cohort("The column with a table's lesion sizes.", "COL")] = None
    visit: Annotated[Text, _cohort("The column with each row's time point.", "COL")] = None
    visits: Annotated[Text, _cohort("Add the change between two time points.", "PRE,POST")] = None
    change: Annotated[Text, _cohort("How to take that change.", "difference|relative")] = None
    decimal: Annotated[Text, _cohort("The tables' decimal mark.", ".|,")] = None


@dataclass(frozen=True)
class FeatureOptions:
    view: Annotated[Names, _features("Columns or table files as a view.", "NAME=GLOB")] = None
    modality: Annotated[Names, _features("An image column's modality.", "COL=NAME")] = None
    step: Annotated[Names, _features("A step before --tile, such as gaussian:for=ct.", "NAME")] = (
        None
    )
    extractor: Annotated[Names, _features("An extractor, such as glcm or glcm:for=ct.", "NAME")] = (
        None
    )
    tile: Annotated[Number, _features("Cut images into patches this wide.", "N")] = None


@dataclass(frozen=True)
class Comparison:
    models: Annotated[Names, _comparison("A model to try.", "NAME", "--model")] = None
    strategies: Annotated[Names, _comparison("A way to fuse views.", "NAME", "--strategy")] = None
    metrics: Annotated[Names, _comparison("A score. The first picks.", "NAME", "--metric")] = None
    selectors: Annotated[Names, _comparison("A way to rank features.", "NAME", "--selector")] = None
    keep: Annotated[list[int] | None, _comparison("A number of features to try.", "N")] = None
    cleanse: Annotated[
        bool, _comparison("Drop constant and correlated features.", None, "--cleanse")
    ] = False
    tune: Annotated[bool, _comparison("Try each model's grid of settings.", None, "--tune")] = False
    reference: Annotated[
        Names, _comparison("A view that is had anyway. Do the others add to it?", "VIEW")
    ] = None
    search: Annotated[Text, _comparison("exhaustive, forward, backward or together.", "HOW")] = None
    by: Annotated[Text, _comparison("Form views by modality, extractor or a tag.", "TAG")] = None
    scheme: Annotated[
        Text, _comparison("kfold, holdout, leave-one-subject-out or leave-one-site-out.", "NAME")
    ] = None
    folds: Annotated[Number, _comparison("Folds. 5 by default.", "N")] = None
    repeats: Annotated[Number, _comparison("Repeats of the scheme.", "N")] = None
    permutations: Annotated[Number, _comparison("For the p-value.", "N")] = None
    refit_permutations: Annotated[
        bool, _comparison("Make the p-value cover every model. Slow.", None, "--refit-permutations")
    ] = False
    horizon: Annotated[float | None, _comparison("When survival is reported.", "TIME")] = None
    harmonise: Annotated[
        bool, _comparison("Remove site effects with ComBat.", None, "--harmonise")
    ] = False
    ignore_acquisition: Annotated[
        Names, _comparison("A difference in acquisition that is really biology.", "NAME")
    ] = None
    balance: Annotated[
        bool, _comparison("Train on equally many subjects of each class.", None, "--balance")
    ] = False
    explain: Annotated[
        bool, _comparison("Add importances, group tests and pictures.", None, "--explain")
    ] = False
    analyses: Annotated[Names, _comparison("An analysis to add.", "NAME", "--analysis")] = None
    skipped_analyses: Annotated[
        Names, _comparison("An analysis to leave out.", "NAME", "--skip-analysis")
    ] = None
    costs: Annotated[Names, _comparison("What acquiring a view costs.", "VIEW=COST", "--cost")] = (
        None
    )
    seed: Annotated[Number, _comparison("Seeds the splits. 0 by default.", "N")] = None


def study_from(
    source: Path,
    cohort: CohortOptions,
    features: FeatureOptions,
    comparison: Comparison,
    needs_subjects: bool,
) -> "fusion.Study":
    """A study file, or a manifest whose columns "subject" and "label" need not be named."""
    from fusion.pipeline.preflight import named_columns

    if source.suffix.lower() == ".toml":
        refuse_beside_study(source, cohort, features, comparison)
        return fusion.Study.read(source)
    tables = [find_file(name, source) for name in cohort.tables or ()]
    usual = named_columns(
        source, cohort.subject_per_row, cohort.subject, cohort.label, cohort.duration, tables=tables
    )
    subject = cohort.subject or usual.get("subject")
    per_row = cohort.subject_per_row or not (subject or needs_subjects)
    if not (cohort.label or cohort.duration or cohort.event):
        cohort = replace(
            cohort,
            label=usual.get("label"),
            duration=usual.get("duration"),
            event=usual.get("event"),
        )
    cohort = replace(cohort, subject=subject, subject_per_row=per_row)
    return study_of(source, cohort, features, comparison)


def study_of(
    manifest: Path, cohort: CohortOptions, features: FeatureOptions, comparison: Comparison
) -> "fusion.Study":
    from fusion.registry import defaults

    about = {"manifest": manifest, **given_options(cohort)}
    if cohort.spacing and "x" in cohort.spacing:
        about["spacing"] = cohort.spacing.split("x")
    if cohort.resample:
        about["resample"] = _pixel_sizes(cohort.resample)
    if cohort.order and len(cohort.order) == 1:
        about["order"] = [name.strip() for name in cohort.order[0].split(",")]
    if cohort.visits:
        about["visits"] = [name.strip() for name in cohort.visits.split(",")]
    test = about.pop("test", "")
    if "=" in test and not Path(test).exists():
        about["test_where"] = dict(pairs([test], "--test", "FILE or COL=VALUE"))
    elif test:
        about["test"] = find_file(test, manifest)
    about["tables"] = [find_file(name, manifest) for name in cohort.tables or ()] or None
    views = named_patterns(features.view, "--view", "NAME=GLOB, such as 'ct=CT_*'", manifest)
    given = [each if "=" in each else f"{each}={each}" for each in features.modality or ()]
    modalities = named(given, "--modality", "COL=NAME")
    extractors, tile = entries(features.extractor), features.tile
    tiles = [] if tile is None else [{"use": defaults("patches")[0], "size": tile}]
    set_name = ", ".join(dict.fromkeys(each["use"] for each in extractors))
    compare = given_options(comparison)
    compare |= {
        name: entries(compare.get(name))
        for name in ("models", "strategies", "metrics", "selectors")
    }
    compare["analyses"] = entries(comparison.analyses) or None
    compare["costs"] = named(comparison.costs, "--cost", "VIEW=COST")
    return fusion.Study.checked(
        {
            "cohort": about,
            "views": views,
            "modalities": {column: entries([name])[0] for column, name in modalities.items()},
            "steps": [*entries(features.step), *tiles],
            "features": {set_name: extractors} if extractors else {},
            "compare": compare,
        }
    )


def find_file(name: str, manifest: Path) -> Path:
    """Return a file that is named from here, or else from the manifest's folder."""
    return Path(name) if Path(name).exists() else manifest.parent / name


def _pixel_sizes(texts: list[str]) -> Any:
    """Read `--resample`: one size for all columns, or COL=SIZE for each of some."""
    if len(texts) == 1 and "=" not in texts[0]:
        return False if texts[0] == "off" else texts[0]
    sizes = named(texts, "--resample", "COL=SIZE, such as ct=3x1x1")
    return {column: False if size == "off" else size for column, size in sizes.items()}


def refuse_beside_study(source: Path, *groups: object) -> None:
    """Refuse any of these groups' options if `source` is a study file."""
    if source.suffix.lower() == ".toml" and any(map(given_options, groups)):
        raise InputError(f"{source} states the whole study. Leave out those options.")


def given_options(group: object) -> dict[str, Any]:
    """Return the options of a group that the user has set."""
    values = vars(group).items()
    return {name: value for name, value in values if value is not False and value not in (None, [])}


def named_patterns(texts: Names, flag: str, form: str, manifest: Path) -> dict[str, list[str]]:
    """Parse NAME=GLOB options into each name's patterns, as a study file would hold them."""
    return {
        name: [_from_here(pattern, manifest.parent) for pattern in patterns]
        for name, patterns in grouped(texts, flag, form).items()
    }


def _from_here(pattern: str, manifest_folder: Path) -> str:
    """In a study, files start from the manifest's folder. In a shell, they may start from here."""
    from fusion.cohort.tables.sheets import SUFFIXES

    beside, here = glob(pattern, root_dir=manifest_folder), glob(pattern)  # noqa: PTH207
    is_table = pattern.lower().endswith(SUFFIXES)
    return str(Path(pattern).absolute()) if is_table and here and not beside else pattern
