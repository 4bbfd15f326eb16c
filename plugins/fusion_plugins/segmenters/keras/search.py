"""Chooses settings with keras-tuner's Hyperband (Li et al. 2018, arXiv:1603.06560)."""

from collections.abc import Callable
from itertools import count
from tempfile import TemporaryDirectory
from typing import Any

from fusion_plugins.segmenters.keras.settings import Network

SEARCHED = ("rate", "decay", "batch", "width")


def hyperband(
    network: Network, seed: int, attempt: Callable[[Network, int, int], float]
) -> list[dict[str, Any]]:
    """Run a Hyperband search, and return each trial's settings, epochs and validation loss.

    `attempt` takes a network, its epochs and the trial's number. The seed and the losses decide the
    trials, so an interrupted search replays itself from the checkpoints.
    """
    import keras_tuner

    space = keras_tuner.HyperParameters()
    space.Float("rate", network.rate / 10, network.rate * 4, sampling="log")
    space.Float("decay", 1e-4, 0.1, sampling="log")
    for name, usual in (("batch", network.batch), ("width", network.width)):
        space.Choice(name, sorted({max(usual // 2, 1), usual, usual * 2}))
    oracle = keras_tuner.oracles.HyperbandOracle(
        keras_tuner.Objective("loss", "min"), network.search, seed=seed + 1, hyperparameters=space
    )
    oracle.verbose, trials = 0, []
    with TemporaryDirectory() as folder:
        # The tuner only gives the oracle its folder: its own loop would print errors and go on.
        keras_tuner.Tuner(oracle, lambda space: None, directory=folder)
        for number in count(1):
            trial = oracle.create_trial("only")
            if trial.status != "RUNNING":
                break
            chosen = {name: trial.hyperparameters[name] for name in SEARCHED}
            epochs = trial.hyperparameters["tuner/epochs"]
            loss = attempt(network.model_copy(update=chosen), epochs, number)
            oracle.update_trial(trial.trial_id, {"loss": loss})
            trial.status = "COMPLETED"
            oracle.end_trial(trial)
            trials.append({"trial": number, **chosen, "epochs": epochs, "validation_loss": loss})
    return trials
