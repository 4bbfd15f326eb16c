"""Impurity importance: how much of a tree model's fall in impurity each feature brings."""

import numpy as np

from fusion import Analysis, Findings, Floats, Model, RunView, SmallFold
from fusion_plugins.analyses.captions import name_feature_set
from fusion_plugins.analyses.importance.feature_blocks import list_features
from fusion_plugins.analyses.importance.figures import bar_exhibit


class ImpurityImportance(Analysis):
    """Fits the run's best tree model once, to all views of the training subjects."""

    model: str = "rf"
    """The model to fit if none of the run's models reports impurity."""

    def analyse(self, run: RunView) -> Findings:
        own = _best_tree_model(run)
        part = run.training_fold(run.candidate(model=own or self.model).family)
        ((shares, used),) = run.map(_measure_shares, [part])
        features = list_features(run, part.family.features).assign(importance=shares)
        channels = features.groupby("channel", sort=False, as_index=False).agg(
            importance=("importance", "sum"), features=("feature", "size")
        )
        source = (
            f"From {part.family.model}, fitted to {len(part.fold.targets):,} training rows of all "
            f"views side by side{name_feature_set(part.family)}."
        )
        if not own:
            source += (
                " None of your models reports impurity, so this one was fitted for the figure."
            )
        if used < len(features):
            source += (
                f" Cleansing or selection left it {used:,} of the {len(features):,} features, and "
                "the others have no importance."
            )
        by_channel = (
            "The shares of each channel's features, summed, which favours channels with many. "
        )
        by_feature = (
            "How much each feature's splits purify the trees' nodes. This is measured on the "
            "training rows, so a feature that only tells subjects apart scores too. "
        )
        axis = "Share of the fall in impurity"
        return Findings(
            exhibits=[
                bar_exhibit("impurity", "channel", by_channel + source, channels, axis, "channel"),
                bar_exhibit("impurity", "feature", by_feature + source, features, axis, "channel"),
            ]
        )


def _best_tree_model(run: RunView) -> str | None:
    """Return the label of the best model whose estimator has importances."""
    data, ranking, models = run.data, run.ranking, run.models
    width = data.sets[ranking[0].family.features].edges[-1]

    def has_importances(model: Model) -> bool:
        estimator = model.estimator(data.outcome.fit_task, data.rows, width, run.settings.seed)
        return hasattr(type(estimator), "feature_importances_")

    ranked = dict.fromkeys(candidate.family.model for candidate in ranking)
    return next((label for label in ranked if has_importances(models[label])), None)


def _measure_shares(part: SmallFold) -> tuple[Floats, int]:
    """Return each feature's share of the fall in impurity, and how many the model was given."""
    feature = part.fold.feature
    shares = np.zeros(len(feature))
    fitted, columns = part.fit_estimator()
    if len(columns):
        with np.errstate(invalid="ignore"):  # Boosting divides by 0 where no tree has a split.
            shares[columns] = np.nan_to_num(np.asarray(fitted.feature_importances_, float))
    count = len(part.data.sets[part.family.features].first_column)
    return np.bincount(feature, shares, count) / (shares.sum() or 1), len(set(feature[columns]))
