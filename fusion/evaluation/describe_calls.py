"""How the best candidate calls new subjects."""

from fusion.evaluation import splits
from fusion.evaluation.evaluate import Evaluation
from fusion.evaluation.inference.scoring import HeldOut, rules_from
from fusion.evaluation.outcomes.call_rule import cut_of


def describe_calls(evaluation: Evaluation) -> dict[str, float | None] | None:
    """Return the summary's `calls`. Its `cut` is the one that all training subjects place."""
    scoreboard, space = evaluation.interval_scores, evaluation.plan.search_space
    data, outcome, place = space.data, space.data.outcome, scoreboard.place[evaluation.ranking[0]]
    if not outcome.classes:
        return None
    split = splits.Split(~data.is_external, data.is_external, evaluation.plan.seed)
    train = (splits.balanced(data, split) if space.balance else split).train[data.subject]
    prior = outcome.null_prediction(outcome.fit_targets(data.targets[train]))
    held = [HeldOut(each.units, each.prior, each.predicted[[place]]) for each in scoreboard.held]
    cut = cut_of(rules_from(data, held)[0])
    return {"cut": None if cut is None else prior[0] + cut}
