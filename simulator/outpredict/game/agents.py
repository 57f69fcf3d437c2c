"""The world's agents, and the block of test points that they predict."""

import numpy as np

from outpredict.core.points import Floats
from outpredict.game.fitting import FittedPredictor, attach_rivals
from outpredict.game.mesa_import import Agent, Model
from outpredict.game.repetition import Repetition


class Block:
    """The test points from `start` to `stop`, and the predictions that firms have made for them.

    Attributes:
        predictions: the plan's rows × points, and then the form's axis if it has one.
        quotes: what customers and rivals see. Outside an auction it is `predictions` itself.
    """

    def __init__(self, repetition: Repetition, start: int, size: int, row_count: int) -> None:
        deal, rules = repetition.deal, repetition.rules
        self.points = repetition.stream.part(start, start + size)
        self.start, self.size = start, len(self.points)
        self.stop = start + self.size
        self.truth = deal.truth[start : self.stop]
        self.reserve = None if deal.reserve is None else deal.reserve[start : self.stop]
        self.predictions = np.empty((row_count, self.size, *rules.form.vector))
        self.quotes = np.empty_like(self.predictions) if rules.auction else self.predictions

    def get_columns(self, start: int, stop: int) -> tuple[Floats, Floats | None]:
        """Return the predictions, and any separate quotes, for test points `start` to `stop`."""
        columns = slice(start - self.start, stop - self.start)
        quotes = None if self.quotes is self.predictions else self.quotes[:, columns]
        return self.predictions[:, columns], quotes


class Firm(Agent):  # type: ignore[misc]
    """A fitted player. In `outpredict.world` each seat has one.

    Attributes:
        name, seat: its player's name, and the index of its seat.
        payoff, share, loss: its means over the points played so far; NaN before the first.
    """

    def __init__(self, world: Model, fitted: FittedPredictor, rows: slice, seat: int | None):
        """Fill the prediction matrix's `rows` from `fitted`. `seat` is None if it serves many."""
        super().__init__(world)
        self.fitted, self.rows = fitted, rows
        self.seat = fitted.key.seat if seat is None else seat
        self.name = (fitted.players[0] if seat is None else world.repetition.players[seat]).name
        if world.repetition.rules.auction:
            self._positions = [position for _, position in world.plan.origins[rows]]
            self._margins = np.array([[player.margin] for player in world.players[rows]])

    def step(self) -> None:
        """Predict, and quote for, the points of the world's block that are still to be played."""
        world, fitted, observed = self.model, self.fitted, self.fitted.key.observed
        block, rules = world.block, world.repetition.rules
        first = world.now - block.start
        points = block.points.part(first, block.size)
        if world.feedback.updates_agents:
            predictions = fitted.predict(points)
        else:
            points = attach_rivals(
                points, observed.live if observed else (), block.quotes.__getitem__
            )
            if fitted.cached_block[0] != block.start:  # else another variant's world has the result
                world.repetition.seed_globals(f"predict {world.now}", fitted.key.seat)
                fitted.cached_block = (block.start, fitted.predict(points))
            predictions = fitted.cached_block[1]
        if rules.auction:
            predictions = predictions.reshape(-1, len(points))[self._positions]
            block.quotes[self.rows, first:] = rules.compute_quotes(predictions, self._margins)
            block.predictions[self.rows, first:] = (
                fitted.predict_target(points, predictions) if observed else predictions
            )
        else:
            block.predictions[self.rows, first:] = rules.round_predictions(predictions)

    @property
    def payoff(self) -> float:
        return self._get_mean("payoff")

    @property
    def share(self) -> float:
        return self._get_mean("share")

    @property
    def loss(self) -> float:
        return self._get_mean("loss")

    def _get_mean(self, metric: str) -> float:
        return float(self.model.accumulator.totals.compute_means()[metric][self.seat])
