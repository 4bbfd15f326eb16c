"""Carries out a study of robustness alone, and writes its report."""

from pathlib import Path
from typing import Any, cast

from fusion import __version__
from fusion.analysis.robustness import Repeatability
from fusion.features.cache.store import Cache
from fusion.interfaces import Analysis
from fusion.interfaces.analysis_hooks import ShowsRepeatability, WordsFindings
from fusion.pipeline.analyses import as_json, store_section
from fusion.pipeline.extract import measure_checked
from fusion.pipeline.input_files import input_tables
from fusion.pipeline.preflight import run_preflight
from fusion.pipeline.repeats.agreement import measure_agreement
from fusion.registry import create, defaults
from fusion.report.methods.paragraphs import robustness_paragraphs
from fusion.report.wording import gap_notes
from fusion.results.provenance import recorded
from fusion.results.record import Explanation
from fusion.results.robustness import RobustnessResult, write
from fusion.results.summary import FORMAT
from fusion.storage.paths import without_folders_in_notes
from fusion.study import Study
from fusion.tasks import Runner


def measure_robustness(study: Study, runner: Runner, cache: Cache | None) -> RobustnessResult:
    found = run_preflight(study, runner, cache, "extract")
    study, table, images = measure_checked(found, runner, "extract")
    agreement = measure_agreement(study, found.inputs, table, cache, runner)
    analysis = create(Analysis, defaults("robustness")[0])
    findings = cast(ShowsRepeatability, analysis).show_repeatability(
        Repeatability(agreement.iccs(study.compare.by), agreement.describe())
    )
    values, words = as_json(dict(findings.summary)), cast(WordsFindings, analysis)
    summary: dict[str, Any] = {
        "format": FORMAT,
        "version": __version__,
        "title": study.title,
        **values,
        "answers": {question: [answer] for question, answer in words.answers(values)},
        "notes": [*dict.fromkeys(table.attrs["notes"]), *gap_notes(table.attrs["excluded"])],
    }
    if agreement.settings.min_icc is not None:
        summary["notes"].append("min_icc had no effect: it drops features only in a comparison.")
    explanations: dict[str, Explanation] = {}
    sections = [store_section(each, explanations) for each in findings.sections]
    made = recorded([], {}, table, study, images, input_tables(study))
    methods = robustness_paragraphs(table, words.describe_methods(values), made)
    summary = without_folders_in_notes(summary)
    return RobustnessResult(summary, sections, explanations, methods, study)


def save_robustness(measured: RobustnessResult, folder: Path, keep_study: bool) -> None:
    from fusion.report.robustness import write_report  # matplotlib is slow to import.

    write(measured, folder, write_report, keep_study)
