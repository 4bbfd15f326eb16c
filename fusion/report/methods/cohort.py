"""The methods' sentences on the subjects and their outcome."""

from collections import Counter
from collections.abc import Iterator

from fusion.evaluation.outcomes import stored_outcome
from fusion.features.table.schema import coordinate
from fusion.report.methods.settings import joined
from fusion.report.wording import counted, outcome_name
from fusion.results.provenance import Provenance
from fusion.results.record import RunData


def describe_cohort(record: RunData, made: Provenance) -> Iterator[str]:
    summary, study = record.summary, record.study
    sizes = []
    if summary["samples"] != summary["subjects"]:
        sizes.append(counted(summary["samples"], "sample"))
    if summary["rows"] != summary["samples"]:
        sizes.append(f"{summary['rows']:,} rows of features")
    sites = f" from {counted(len(summary['sites']['table']), 'site')}" if summary["sites"] else ""
    within = f", with {joined(sizes)}" if sizes else ""
    yield f"We analysed {counted(summary['subjects'], 'subject')}{sites}{within}."
    if record.features.attrs.get("numbered_subjects") or (study and study.cohort.subject_per_row):
        yield "Each sample was taken to be a different subject."
    if tables := [each["name"] for each in summary["tables"]]:
        yield f"Further data on them came from {joined(tables)}."
    label = study.cohort.label if study else None
    label = outcome_name(summary) or label  # Release 0.2.0 stored none.
    outcome = f"The outcome ({label})" if label and label != "label" else "The outcome"
    yield f"{outcome} {stored_outcome(summary).describe_for_methods(summary['classes'])}."
    if summary["test_subjects"]:
        yield f"Of these subjects, {summary['test_subjects']:,} formed a separate test set."
    table = record.features
    if only := set(coordinate(table, "subject")[coordinate(table, "train_only")]):
        yield f"{counted(len(only), 'subject')} served only for training."
    whole = Counter(each["reason"] for each in summary["excluded"] if not each["view"])
    if whole:
        reasons = "; ".join(f"{count} because {why}" for why, count in whole.items())
        yield f"We excluded {counted(whole.total(), 'sample')}: {reasons}."
    else:
        yield "The analysis excluded none of the samples that it was given."
    lacking = {each["view"]: sum(each["subjects"].values()) for each in summary["missing"]}
    if gaps := [f"{view} in {counted(count, 'subject')}" for view, count in lacking.items()]:
        yield f"Subjects who lacked a view were kept: {joined(gaps)}."
