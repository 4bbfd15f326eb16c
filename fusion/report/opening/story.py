"""Gathers what a run says first, for the page, the terminal, a notebook and `print`."""

from typing import NamedTuple

from fusion.interfaces.analysis_hooks import WordsFindings
from fusion.report import wording
from fusion.report.opening import finding, instrument, needed_views, next_step, simple_measure
from fusion.report.opening.answer import Answer, Tone
from fusion.report.sections import reference
from fusion.report.sections.analyses import standard_analyses
from fusion.report.terms import Terms, terms_of
from fusion.results.record import RunData

Lines = list[tuple[str, str]]


class Story(NamedTuple):
    terms: Terms
    about: Lines
    """The outcome, the cohort and the views."""
    answers: list[Answer]
    further: Lines
    """What analyses answer, such as whether the score adds to age."""
    cautions: list[str]
    routine: list[str]
    """Notes on how the data were read, which are no cause for concern."""
    details: Lines
    """The same findings in the words of the methods."""

    def __str__(self) -> str:
        blocks = [
            [f"{topic}: {text}" for topic, text in self.about],
            *([f"{each.question} {each.verdict}.", each.detail] for each in self.answers),
            [f"{question} {text}" for question, text in self.further],
            [f"Note: {note}" for note in (*self.cautions, *self.routine)],
            ["In technical terms", *(f"{topic}: {text}" for topic, text in self.details)],
        ]
        return "\n\n".join("\n".join(filter(None, lines)) for lines in blocks if lines)


def story_of(record: RunData) -> Story:
    summary, terms = record.summary, terms_of(record)
    answers = [
        finding.answer(summary, terms),
        instrument.answer(record, terms),
        simple_measure.answer(summary, terms),
        needed_views.answer(summary, terms),
        next_step.answer(record, terms),
    ]
    if (asked := summary["reference"]) and reference.is_asked(summary):
        question, verdict = reference.question(asked), reference.short_answer(asked)
        tone: Tone = "good" if verdict == "Yes" else "plain"
        answers.insert(0, Answer(question, verdict, reference.with_scores(summary), tone))
    able = [each for each in standard_analyses() if isinstance(each, WordsFindings)]
    return Story(
        terms,
        wording.about(summary, terms),
        answers,
        [line for each in able for line in each.answers(summary)],
        wording.cautions(summary, terms),
        [note for note in summary["notes"] if wording.is_routine(note)],
        wording.details(summary, terms),
    )
