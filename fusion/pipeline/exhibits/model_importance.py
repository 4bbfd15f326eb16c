"""Gathers the explanations of a comparison."""

from dataclasses import dataclass

from xarray import DataArray

from fusion.analysis.importance.impurity import impurity
from fusion.analysis.importance.permutation import reliance
from fusion.analysis.importance.shap import attribution
from fusion.analysis.views.greedy_paths import greedy_paths
from fusion.analysis.views.strategy_exhibits import strategy_exhibits
from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.evaluate import Evaluation
from fusion.interfaces import Exhibit
from fusion.report.drawing.render_exhibits import try_exhibits
from fusion.report.sections import importance
from fusion.results.input_hashes import Images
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
        "Strategies": lambda: importance.strategy_exhibits(strategy_exhibits(*run)),
        "Greedy paths": lambda: importance.path_exhibits(greedy_paths(*run)),
    }
    return [
        each for title, make in of_models.items() for each in try_exhibits(title, title, make)
    ]
