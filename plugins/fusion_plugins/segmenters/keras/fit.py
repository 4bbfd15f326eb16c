"""From a lesson to a model file and its learning curves."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from hashlib import sha256
from typing import TYPE_CHECKING

import pandas as pd

from fusion import Exhibit, Lesson
from fusion_plugins.networks.backend import keras
from fusion_plugins.segmenters.keras.loop import Course, DivergedError, Epoch, best_of
from fusion_plugins.segmenters.keras.model_file import write
from fusion_plugins.segmenters.keras.patches import Material, prepare
from fusion_plugins.segmenters.keras.search import SEARCHED, hyperband
from fusion_plugins.segmenters.keras.settings import Network

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def teach(network: Network, lesson: Lesson) -> list[Exhibit]:
    limit_threads(lesson.jobs)
    material, exhibits = prepare(network, lesson), []

    def course(candidate: Network) -> Course:
        key = sha256(candidate.model_dump_json().encode()).hexdigest()[:16]
        return Course(candidate, material, lesson.seed, lesson.scratch / f"{key}.safetensors")

    def attempt(candidate: Network, epochs: int, number: int) -> float:
        try:
            history = course(candidate).run(epochs, partial(lesson.progress, f"Trial {number}"))
        except DivergedError:
            return float("inf")
        return history[best_of(history)].validation_loss

    if network.search:
        trials = hyperband(network, lesson.seed, attempt)
        winner = min(trials, key=lambda trial: trial["validation_loss"])
        network = network.model_copy(update={name: winner[name] for name in SEARCHED})
        caption = f"Trial {winner['trial']} had the lowest validation loss, and was trained on."
        exhibits.append(Exhibit("search", "Hyperband trials", caption, pd.DataFrame(trials)))
    final = course(network)
    history = final.run(network.epochs, partial(lesson.progress, "Training"))
    scale = material.ranges, material.background
    write(lesson.folder, final.best(), *scale, material.separated, network.local_contrast)
    return [_curves(history, material, network), *exhibits]


def limit_threads(jobs: int) -> None:
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        with suppress(RuntimeError):  # They are fixed once TensorFlow has run in this process.
            tf.config.threading.set_intra_op_parallelism_threads(jobs)
            tf.config.threading.set_inter_op_parallelism_threads(1)


def _curves(history: list[Epoch], material: Material, network: Network) -> Exhibit:
    table, kept = pd.DataFrame(history), best_of(history) + 1
    table.insert(0, "epoch", table.index + 1)

    def draw(figure: Figure) -> None:
        losses, dice = figure.subplots(1, 2)
        losses.plot(table.epoch, table.training_loss, ".-", label="training")
        losses.plot(table.epoch, table.validation_loss, ".-", color="C1", label="validation")
        dice.plot(table.epoch, table.validation_dice, ".-", color="C1")
        for axes, name in ((losses, "Loss"), (dice, "Validation Dice")):
            axes.axvline(kept, color="grey", linestyle=":", label="kept")
            axes.set(xlabel="Epoch", ylabel=name)
            axes.locator_params(axis="x", integer=True)
        dice.set_ylim(0, 1)
        losses.legend()

    caption = (
        f"Each epoch went over {len(material.patches)} patches of {material.side} x "
        f"{material.side} pixels, and {material.sparse_count(network)} of the "
        f"{len(material.sparse)} with little foreground. The model is that of epoch {kept} of "
        f"{len(history)}. The validation images chose it, so their Dice is not a held-out score."
    )
    return Exhibit(
        "learning_curves",
        "Learning curves",
        caption,
        table,
        draw,
        reading="Training went well if the validation curve improves and then levels off.",
    )
