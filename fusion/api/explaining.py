"""Gathers the explanations of a comparison."""

from dataclasses import dataclass

from xarray import DataArray

from fusion.analysis.attribution import attribution
from fusion.analysis.impurity import impurity
from fusion.analysis.paths import greedy_paths
from fusion.analysis.reliance import reliance
from fusion.analysis.strategies import own_accounts
from fusion.api.describing import describe
from fusion.evaluation.dataset import Dataset
from fusion.evaluation.engine import Evaluation
from fusion.interfaces import Exhibit
from fusion.report import importance
from fusion.report.exhibits import attempted
from fusion.results.hashes import Images
from fusion.tasks import Runner


@dataclass(frozen=True)
class Evidence:
    table: DataArray
    whole: Dataset
    """Before any averaging."""
    evaluation: Evaluation
    images: Images | None
    runner: Runner


def explain(evidence: Evidence) -> list[Exhibit]:
    run = evidence.evaluation, evidence.runner
    of_models = {
        "Impurity importance": lambda: importance.impurity_exhibits(impurity(*run)),
        "Permutation importance": lambda: importance.permutation_exhibits(reliance(*run)),
        "SHAP values": lambda: importance.shap_exhibits(attribution(*run)),
        "Strategies": lambda: importance.strategy_exhibits(own_accounts(*run)),
        "Greedy paths": lambda: importance.path_exhibits(greedy_paths(*run)),
    }
    exhibits = [each for title, make in of_models.items() for each in attempted(title, title, make)]
    return exhibits + describe(evidence.table, evidence.whole, evidence.images)
