"""Views of runs, for tests that call an analysis directly."""

import fusion
from fusion.evaluation.evaluate import evaluate
from fusion.evaluation.plan import make_plan
from fusion.study import Compare
from fusion.tasks import Runner


class WithoutRecord(fusion.RunView):
    view_noun = "view"


def view_of(data, jobs=1, **settings):
    """Return the view of a comparison that has been fitted, but has no summary or tables."""
    settings = Compare.checked(settings)
    evaluation = evaluate(make_plan(data, settings, []), Runner(1))
    return WithoutRecord(None, settings, data, evaluation, None, Runner(jobs))


def tables_of(name, run):
    """Return the tables of an analysis's exhibits, each in the order of the features."""
    exhibits = fusion.create(fusion.Analysis, name).analyse(run).exhibits
    return {each.name: each.table.sort_index() for each in exhibits}
