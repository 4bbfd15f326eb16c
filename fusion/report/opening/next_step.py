"""Answers "What should I do next?"."""

from fusion.report.opening.answer import Answer, sentences
from fusion.report.opening.finding import Evidence, evidence_of
from fusion.report.opening.instrument import suspected_batches
from fusion.report.opening.needed_views import is_open
from fusion.report.opening.simple_measure import useful_measure
from fusion.report.terms import Terms
from fusion.results.record import RunData

QUESTION = "What should I do next?"


def answer(record: RunData, terms: Terms) -> Answer:
    return Answer(QUESTION, *_advise(record, terms))


def _advise(record: RunData, terms: Terms) -> tuple[str, str]:
    summary = record.summary
    evidence, simple = evidence_of(summary), useful_measure(summary)
    # A run without images may have been made from arrays, by a user who has no files.
    planner = "`fusion plan`" if terms.has_images else "`fusion plan` (in Python, `fusion.plan`)"
    settles = f"{planner} estimates how many subjects would settle"
    plan = f"{settles} which {terms.views} are needed." if is_open(summary) else ""
    if evidence is Evidence.CONFOUNDED:
        return (
            "Measure subjects with different labels in the same way",
            "More subjects of the same kind will not help. If the difference is itself biology, "
            "name it with `--ignore-acquisition`.",
        )
    if suspects := suspected_batches(summary):
        detail = f"The note on '{suspects[0]}' says how. Do not quote this score before then."
        return "Run again with the batch named", detail
    if evidence is Evidence.TOO_FEW:
        return "Add subjects", "More samples from the same subjects cannot make up for that."
    if evidence is Evidence.UNTESTED:
        detail = (
            "That needs enough `permutations`, and subjects with different labels measured alike."
        )
        return "Run again with the test against chance", sentences(detail, plan)
    if evidence is Evidence.UNCONFIRMED:
        return (
            "Report the test set's score, and look at how that set differs",
            "It may be too small, or measured in another way. Tuning until it scores well would "
            "use it up as a test.",
        )
    if evidence is not Evidence.SHOWN:
        check = "the labels and the regions" if terms.has_images else "the labels"
        return f"Check {check}, then consider more subjects", sentences(
            f"{settles} the question.",
            simple and f"Follow up {simple}, which does beat guessing.",
            "Trying other settings until one scores well would mostly find luck.",
        )
    if not summary["estimate"]:
        return (
            "Get a score for new subjects",
            "That needs enough subjects of each kind, and `nested` left on.",
        )
    also = sentences(simple and f"Consider {simple}, which may be all you need.", plan)
    if summary["scheme"] == "external":
        detail = sentences("`methods.md` in the run folder describes the study for a paper.", also)
        return "Report the test set's score", detail
    apply = ""
    if not isinstance(record.kept, str):
        # The saved model's views are often one of several sets that tie, so the details name them.
        how = "apply the saved model, with `result.predictor()` in Python or `fusion predict`"
        if terms.has_images:
            how = "give `fusion predict` this run's folder and a table that lists the new samples"
        apply = f"Measure them just as you did these. Then {how}."
    return "Confirm it on new subjects", sentences(apply, also)
