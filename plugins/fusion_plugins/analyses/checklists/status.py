"""Decides how far a run supports each item. An item in doubt is left to the author."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fusion import Result

STATUSES = FULL, PARTLY, AUTHOR, MOOT = (
    "supported",
    "partly supported",
    "left to the author",
    "not applicable",
)
Support = tuple[str, str]
"""A status, and a note on what there is and what remains."""


def support(record: Result) -> dict[str, Support]:
    """Return the status and note of each topic that a run can bear on."""
    parts = _imaging, _repeats, _fitting, _testing, _sharing
    return {topic: found for part in parts for topic, found in part(record).items()}


def _has_supplied_features(record: Result) -> bool:
    """Return whether some features were supplied. Those belong to no named feature set."""
    return bool((record.features["feature_set"] == "").any())


def _given(fact: object, status: str, note: str, otherwise: str = "") -> Support:
    """Return the status if the fact holds, and otherwise leave the item to the author."""
    return (status, note) if fact else (AUTHOR, otherwise)


def _covariates_tested(summary: Mapping[str, Any]) -> bool:
    return any(each["plain"] for each in (summary["covariates"] or {}).get("tests", ()))


def _imaging(record: Result) -> dict[str, Support]:
    made = record.provenance
    seen = made.masks is not None
    unseen = "The run has no full record of how the features were made."
    automatic = made.of_kind("segmenter") or any(each.segments for each in made.entries)
    gaps = [
        remedy
        for applies, remedy in (
            (_has_supplied_features(record), "Describe the supplied features."),
            (
                any(e.reads_files for e in made.of_kind("extractor")),
                "Describe the files they name.",
            ),
            (not made.done, "Add the values that unset ones stood for, such as a number of bins."),
        )
        if applies
    ]
    return {
        "segmented": _given(
            made.masks or automatic, "yes", "Masks were used.", "Cropping also counts."
        ),
        "automatic": _given(
            automatic, AUTHOR, "A step made masks. Say whether a person guided or corrected it."
        ),
        "crafted": (AUTHOR, "Yes, unless every feature comes from a network."),
        "tabular": ("yes", "Models were fitted to a table of features."),
        "deep": ("no", "No model was fitted to pixels."),
        "end_to_end": (MOOT, "Condition 5 is not met."),
        "segmentation": _given(
            automatic,
            PARTLY,
            "The steps and their settings are listed. Say how any supplied mask was drawn.",
            "Say how the masks were drawn." if made.masks else "Only if Condition 1 is met.",
        ),
        "segmenter": (
            AUTHOR,
            "If Condition 2 is met. The command fusion segment evaluate does it.",
        ),
        "protocol": _given(
            "acquisition_settings" in record.explanations,
            PARTLY,
            "A table has the settings that the files state. Add the rest, such as any contrast.",
        ),
        "characteristics": _given(
            "table_1" in record.explanations, PARTLY, "See Table 1. Add what it lacks."
        ),
        "readers": (AUTHOR, "If regions were segmented."),
        "steps": _given(
            seen, PARTLY, "The steps are listed. Justify them, and add any earlier ones.", unseen
        ),
        "setting": _given(
            seen and made.done,
            PARTLY,
            "The methods state what was done, and list each extractor's settings. Justify it.",
            unseen,
        ),
        "standard": _given(
            seen,
            PARTLY,
            "Extractors and versions are listed. Say which of them follow the IBSI.",
            unseen,
        ),
        "extraction": _given(
            seen,
            PARTLY if gaps else FULL,
            " ".join(["Every extractor's settings are listed.", *gaps]),
            unseen,
        ),
        "families": (PARTLY, "features.csv names every feature. Describe their families."),
        "count": (FULL, f"{len(set(record.features['name'].values)):,} features."),
    }


def _repeats(record: Result) -> dict[str, Support]:
    about = record.summary["robustness"] or {}
    return {
        "stability": _given(
            about.get("filter"), FULL, "By their ICC, on the training rows.", "None were removed."
        ),
        "reliability": _given(
            any(each["source"] == "second reader" for each in about.get("sources", ())),
            PARTLY,
            "The features' ICCs between readers are reported. Say who the readers were.",
            "If regions were segmented.",
        ),
    }


def _fitting(record: Result) -> dict[str, Support]:
    summary, made, on = record.summary, record.provenance, record.provenance.switches
    reduced = on["cleanse"] or made.of_kind("selector")
    doubts = [
        doubt
        for applies, doubt in (
            (not summary["estimate"], "The choice of candidate was not tested."),
            (
                record.features.attrs.get("numbered_subjects")
                or (record.study and record.study.cohort.subject_per_row),
                "Confirm that no subject gave two samples.",
            ),
            (
                made.ranges and summary["scheme"] != "external",
                "Unless you fixed them, intensity ranges came from all images, without labels.",
            ),
            (
                made.masks is None or _has_supplied_features(record),
                "Confirm that the features were not scaled or selected beforehand.",
            ),
        )
        if applies
    ]
    split = "Seeded splits of whole subjects; scaling and selection saw only training rows."
    checks = {
        "sites": summary["estimate"] and summary["sites"] and len(summary["sites"]["table"]) > 1,
        "covariates": _covariates_tested(summary),
        "the reference": summary["reference"] and summary["reference"]["p_value"],
        "the acquisition": summary["estimate"] and summary["acquisition"],
    }
    checked = [name for name, was_made in checks.items() if was_made]
    return {
        "split": (PARTLY if doubts else FULL, " ".join([split, *doubts])),
        "splitting": (FULL, "The scheme, its unit and its seed are stated."),
        "redundancy": _given(reduced, FULL, "Done on the training rows.", "None were removed."),
        "reduction": _given(
            reduced, FULL, "The method is stated.", "No selector or cleansing was used."
        ),
        "selected": _given(
            summary["selection"], PARTLY, "How often each was selected. Add their reproducibility."
        ),
        "dimensions": (AUTHOR, "The methods give both numbers. Justify them."),
        "confounders": _given(
            checked,
            PARTLY,
            f"The score was checked against {' and '.join(checked)}. Discuss any others.",
            "No site or covariate was checked.",
        ),
        "predictors": _given(
            summary["covariates"] or summary["reference"], PARTLY, "They are named. Define them."
        ),
        "outcome": _outcome(record),
        "missing": (FULL, "Gaps were filled with the training mean, and missing views counted.")
        if made.done.get("gaps", True)
        else (FULL, "No value was missing among the features that were analysed."),
        "imbalance": (
            FULL,
            f"Classes are counted, and were {'' if on['balance'] else 'not '}balanced.",
        )
        if summary["classes"]
        else (MOOT, "The outcome has no classes."),
        "scaling": (FULL, "Standardised on the training rows."),
        "algorithms": (FULL, "Every model and strategy is listed with its settings and version.")
        if made.done
        else (PARTLY, "They are named, but this run did not record all of their defaults."),
        "choice": (FULL, "The search and the metric that picked are stated."),
        "explanations": _given(
            on["explain"], PARTLY, "The report has them. Describe those you use."
        ),
        "exclusions": (
            PARTLY,
            "The run's own exclusions are listed. Add earlier ones, and draw it.",
        ),
    }


def _outcome(record: Result) -> Support:
    if record.summary["events"] is None:
        return AUTHOR, "Say how the labels were established."
    return AUTHOR, "Define the event, the start of follow-up, and why subjects were censored."


def _against_other_predictors(record: Result) -> Support:
    summary = record.summary
    if (found := summary["reference"]) and found["gain"]:
        done = "A reference model was compared on the same subjects, with the paired gain."
        # A reference of images or of unknown columns may itself be radiomics.
        if found["imaging"]:
            return FULL, f"{done} Say whether it reflects practice."
        return PARTLY, f"{done} Say whether it is free of radiomics, and reflects practice."
    rival = summary["baseline"] or _covariates_tested(summary)
    return _given(
        rival, PARTLY, "There is a baseline or covariate test. Say if it reflects practice."
    )


def _against_simple_model(record: Result) -> Support:
    if (simple := record.summary["simple"]) and simple["gain"]:
        return FULL, "Compared with size and intensity alone, on the same splits."
    chance = record.summary["permutation"]
    return _given(chance, PARTLY, "Tested against chance, but not against a simple model.")


def _testing(record: Result) -> dict[str, Support]:
    summary = record.summary
    estimate, scheme = summary["estimate"], summary["scheme"]
    scored = estimate is not None and estimate["value"] is not None
    bounded = estimate is not None and None not in estimate.values()
    sites = len(summary["sites"]["table"]) if summary["sites"] else 0
    untested = "There is no estimate that allows for the choice of candidate."
    return {
        "centres": _given(sites > 1, PARTLY, f"{sites} sites. Say whether they are institutions."),
        "metrics": _given(
            scored, PARTLY, "Several are reported. Say why they suit the task.", untested
        ),
        "performance": _given(
            scored, PARTLY, "Held-out scores are reported, and training scores are not.", untested
        ),
        "uncertainty": _given(bounded, FULL, "95% intervals, with their method.", untested),
        "calibration": _given(
            scored, AUTHOR, "Any curve in the report is of held-out scores, not of the final model."
        )
        if not summary["hazard_ratios"]
        else (PARTLY, "Held-out survival is set against Kaplan-Meier's, at one horizon only."),
        "single": _given(
            summary["fusion_gain"],
            PARTLY,
            "Fusion was compared with the best single view. Say whether a view is one image type.",
        ),
        "comparison": _given(
            summary["fusion_gain"], FULL, "Paired differences between views, with intervals."
        ),
        "rival": _against_other_predictors(record),
        "simple": _against_simple_model(record),
        "testing": _given(scored, FULL, "The scheme and its nesting are stated.", untested),
        "internal": _given(
            scored and scheme != "leave-one-site-out",
            PARTLY,
            "There is a test set. It is internal if it has the training set's source."
            if scheme == "external"
            else "Nested resampling, with no test set that was kept apart throughout.",
        ),
        "external": _given(
            scored and scheme in ("external", "leave-one-site-out"),
            PARTLY,
            "Subjects were kept apart. They are external only if from another institution.",
            "No other site or test set was scored.",
        ),
    }


def _sharing(record: Result) -> dict[str, Support]:
    return {
        "data": (AUTHOR, "features.csv can be shared, once its subjects' names are checked."),
        "code": _given(
            record.study, AUTHOR, "study.toml repeats the run. Check its paths before you share it."
        ),
        "model": _given(
            not isinstance(record.kept, str),
            AUTHOR,
            "predictor.npz can be shared. It holds the training features.",
        ),
    }
