"""The training loop: Adam, early stopping, and a checkpoint after every epoch."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from fusion import InputError
from fusion_plugins.networks.backend import keras, ops
from fusion_plugins.segmenters.keras.architectures import Builder, Tensor
from fusion_plugins.segmenters.keras.graph import Arrays, describe, reach
from fusion_plugins.segmenters.keras.loss import loss, sums
from fusion_plugins.segmenters.keras.model_file import read_tensors, write_tensors
from fusion_plugins.segmenters.keras.patches import Material
from fusion_plugins.segmenters.keras.settings import Network
from fusion_plugins.segmenters.keras.tiles import tiled_logits


class DivergedError(InputError):
    """The loss is no longer a number."""


class Epoch(NamedTuple):
    training_loss: float
    validation_loss: float
    validation_dice: float
    rate: float
    """At its end."""
    seconds: float


def best_of(history: list[Epoch]) -> int:
    return int(np.argmin([epoch.validation_loss for epoch in history]))


@dataclass
class Sigmoid(keras.optimizers.schedules.LearningRateSchedule):  # type: ignore[misc]
    """Near `rate` at first, half of it after 70% of the steps, and 3% of it at the end."""

    rate: float
    steps: int

    def __call__(self, step: Tensor) -> Tensor:
        return self.rate * ops.sigmoid(12 * (0.7 - ops.cast(step, "float32") / self.steps))


@dataclass(frozen=True)
class Course:
    """One network's training. All its state is in `checkpoint`, so it can go on at any time."""

    network: Network
    material: Material
    seed: int
    checkpoint: Path

    def model(self) -> Any:
        """Build the untrained model, ready for training."""
        network, example = self.network, self.material.patches[0].whole
        builder = Builder(network.width, self.seed)
        planes = len(example.image) + len(example.radii)
        model = builder.model(network.body, planes, len(example.target))
        schedule = Sigmoid(network.rate, network.epochs * self.material.steps(network))
        optimizer = keras.optimizers.Adam(schedule, weight_decay=network.decay or None)
        model.compile(optimizer, lambda y, x: loss(network, sums(y, x)), jit_compile=False)
        optimizer.build(model.trainable_variables)
        return model

    def run(self, epochs: int, progress: Callable[[int, int], None]) -> list[Epoch]:
        """Train until `epochs` epochs are done in all, or until training stops early."""
        history, state = self._stored()
        if self._finished(history, epochs):
            return history[:epochs]
        model, steps = self.model(), self.material.steps(self.network)
        margin = reach(describe(model)[0])
        if history:
            _restore(model.variables, state, "last")
            _restore(model.optimizer.variables, state, "adam")
        while not self._finished(history, epochs):
            start, done = perf_counter(), len(history) * steps
            losses = []
            for images, targets in self.material.batches(self.network, self.seed, len(history)):
                with in_fixed_order():
                    losses.append(float(model.train_on_batch(images, targets)))
                progress(done + len(losses), epochs * steps)
            checked, rate = self._validate(model, margin), float(model.optimizer.learning_rate)
            history.append(Epoch(float(np.mean(losses)), *checked, rate, perf_counter() - start))
            if not np.isfinite(history[-1]).all():
                raise DivergedError(f"Training diverged in epoch {len(history)}. Lower `rate`.")
            state |= _named(model.variables, "last") | _named(model.optimizer.variables, "adam")
            if best_of(history) == len(history) - 1:
                state |= _named(model.variables, "best")
            write_tensors(self.checkpoint, {"history": history}, state)
        return history

    def best(self) -> Any:
        """Return the model as it was after the epoch with the lowest validation loss."""
        model = self.model()
        _restore(model.variables, self._stored()[1], "best")
        return model

    def _finished(self, history: list[Epoch], epochs: int) -> bool:
        stale = len(history) - 1 - best_of(history) if history else 0
        return len(history) >= epochs or stale >= self.network.patience

    def _stored(self) -> tuple[list[Epoch], Arrays]:
        if not self.checkpoint.is_file():
            return [], {}
        header, state = read_tensors(self.checkpoint, "Delete it, and training will start again.")
        return [Epoch(*epoch) for epoch in header["history"]], state

    def _validate(self, model: Any, margin: int) -> tuple[float, float]:
        """Return the loss, and the masks' Dice at a score of 0.5, over all validation pixels."""
        totals, areas = [], []
        for whole in self.material.validation:
            tiles = tiled_logits(
                model, margin, whole.image, whole.ranges, self.network.tile, whole.radii
            )
            for place, logits in tiles:
                target = whole.target[place].astype(np.float32)
                pair = (ops.convert_to_tensor(np.moveaxis(x, 0, -1)) for x in (target, logits))
                totals.append(sums(*pair))
                true, found = target > 0, logits > 0
                areas.append([x.sum(axis=(1, 2)) for x in (true & found, true, found)])
        both, true, found = np.sum(areas, axis=0)
        dice = np.where(true + found, 2 * both / np.maximum(true + found, 1), 1)
        of_masks = dice[: len(dice) - len(self.material.separated)]
        return float(loss(self.network, sum(totals))), float(of_masks.mean())


@contextmanager
def in_fixed_order() -> Iterator[None]:
    """Runs a step's operations on the CPU in one order, so that a seed gives one model.

    TensorFlow's graph optimiser may turn a sum of gradients into additions in the order of their
    arrival, and its usual executor orders operations by timing. Adam magnifies the last bits.
    """
    if keras.backend.backend() != "tensorflow":
        yield
        return
    import tensorflow as tf

    options, off = tf.config.optimizer, "disable_meta_optimizer"
    before = options.get_experimental_options().get(off, False)
    executor = "" if tf.config.get_visible_devices("GPU") else "SINGLE_THREADED_EXECUTOR"
    options.set_experimental_options({off: before or bool(executor)})
    try:
        with tf.experimental.function_executor_type(executor):
            yield
    finally:
        options.set_experimental_options({off: before})


def _named(variables: list[Any], group: str) -> Arrays:
    return {f"{group}.{n}": np.array(variable.numpy()) for n, variable in enumerate(variables)}


def _restore(variables: list[Any], state: Arrays, group: str) -> None:
    for n, variable in enumerate(variables):
        variable.assign(state[f"{group}.{n}"])
