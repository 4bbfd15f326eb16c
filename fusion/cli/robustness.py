"""The command `robustness`, and the options that it shares with `check` and `compare`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import fusion
from fusion.cli import options as o
from fusion.cli.study_options import (
    CohortOptions,
    Comparison,
    FeatureOptions,
    Text,
    given_options,
    named_patterns,
    refuse_beside_study,
    study_from,
)

REPEAT = "NAME=REPEAT|COL"


def _option(help: str, metavar: str | None = None, *names: str) -> Any:
    return o.option(help, "Robustness", *names, metavar=metavar)


@dataclass(frozen=True)
class RobustnessOptions:
    second_reader: Annotated[
        o.Names, _option("What repeats a mask or a view, or the column of readers.", REPEAT)
    ] = None
    retest: Annotated[
        o.Names, _option("What repeats an image or a view, or the column of scans.", REPEAT)
    ] = None
    perturbations: Annotated[
        o.Names, _option("grow, shrink, shift, roughen, noise or all.", "NAME", "--perturb")
    ] = None
    original: Annotated[Text, _option("The value that marks the original rows.", "VALUE")] = None
    per: Annotated[Text, _option("Give each region in this column its own ICCs.", "COL")] = None
    subject_pattern: Annotated[
        Text, _option("The part of the subject column that is the subject.", "REGEX")
    ] = None
    form: Annotated[Text, _option("ICC(1,1), ICC(2,1) or ICC(3,1).", "FORM", "--icc-form")] = None
    min_icc: Annotated[
        float | None, _option("In each fold, drop features with a lower ICC.", "ICC")
    ] = None
    lower_bound: Annotated[
        bool, _option("Hold the interval's lower end to --min-icc.", None, "--lower-bound")
    ] = False

    def added_to(self, study: "fusion.Study", source: Path) -> "fusion.Study":
        """Return the study with these options as its `[robustness]`, if any is given."""
        from fusion.study.robustness import Robustness

        refuse_beside_study(source, self)
        if not (values := given_options(self)):
            return study
        values |= {
            "second_reader": _repeats(self.second_reader, "--second-reader", source),
            "retest": _repeats(self.retest, "--retest", source),
            "perturbations": o.entries(self.perturbations),
        }
        return study.model_copy(update={"robustness": Robustness.checked(values)})


def _repeats(texts: o.Names, flag: str, manifest: Path) -> str | dict[str, list[str]] | None:
    if texts and len(texts) == 1 and "=" not in texts[0]:
        return texts[0]
    form = "NAME=REPEAT, such as mask=mask_2, or as one column"
    return named_patterns(texts, flag, form, manifest) or None


@o.spread
def robustness(
    source: o.Source,
    out: o.Out,
    cohort: CohortOptions,
    features: FeatureOptions,
    repeats: RobustnessOptions,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    no_cache: o.NoCache = False,
    force: o.Force = False,
    registry: o.Registry = None,
) -> None:
    """Measure each feature's ICC between readers, scans or perturbations. It needs no labels."""
    from fusion.cli import display

    study = study_from(source, cohort, features, Comparison(), needs_subjects=False)
    with display.progress() as progress:
        table = fusion.robustness(
            repeats.added_to(study, source),
            out,
            force=force,
            cache=not no_cache,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
        )
    display.show(table, out)
