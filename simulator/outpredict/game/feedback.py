"""What firms receive after each batch of points: nothing, or labels and outcomes."""

from collections import deque
from itertools import compress

import numpy as np

from outpredict.core.errors import InputError
from outpredict.core.points import Ints, Points
from outpredict.core.strategy import Outcome
from outpredict.core.totals import Totals
from outpredict.game.accumulator import ScoreAccumulator
from outpredict.game.repetition import Repetition
lazy from outpredict.game.agents import Block, Firm
lazy from outpredict.game.market_loop import MarketLoop

BLOCK_SIZE = 8192
"""The number of points predicted at a time. It is fixed, so no prediction depends on who plays."""

LEARNING_BLOCK_SIZE = 128
"""The same with feedback, where a firm predicts the rest of the block again after each update."""

TIMELINE_PERIOD_COUNT = 50


class NoFeedback:
    """Firms learn nothing, so no winner is sampled, and predictions hold for the whole block."""

    updates_agents = False
    block_size, period = BLOCK_SIZE, 0
    """The number of points in a block, and in a period of the timeline (0 for no timeline)."""

    def __init__(self, firms: list[Firm]) -> None:
        self.firms = firms

    def start_block(self, block: Block) -> list[Firm]:
        """Prepare for a new `block`, and return the firms that must predict it in Python."""
        return self.firms

    def play_points(self, block: Block, predicted: list[Firm], stop: int) -> tuple[int, list[Firm]]:
        """Play points of `block` up to index `stop`, after the firms `predicted` have stepped.

        Return the index of the next point, and the firms that must predict again before it.
        """
        return stop, []

    def get_winners(self, start: int, stop: int) -> Ints | None:
        """Return the seat that won each of the points `start` to `stop`, if winners are sampled."""
        return None


class Feedback(NoFeedback):
    """Samples each point's winner in one match, and sends labels and outcomes after a delay."""

    updates_agents = True

    def __init__(
        self, repetition: Repetition, firms: list[Firm], accumulator: ScoreAccumulator
    ) -> None:
        self.repetition, self.firms, self.accumulator = repetition, firms, accumulator
        self.game, self.now = repetition.variant.game, 0
        self.observers = [firm for firm in firms if hasattr(firm.fitted.predictor, "observe")]
        self.pending_outcomes: deque[tuple[int, Totals]] = deque()
        self.update_samples = build_update_samples(repetition)
        self.loop = MarketLoop(repetition, [firm.fitted for firm in firms], self.update_samples)
        batch, period = self.game.batch, -(-len(repetition.stream) // TIMELINE_PERIOD_COUNT)
        # A block is a whole number of batches, and a period of the timeline one of blocks.
        self.block_size = batch * max(1, min(period, LEARNING_BLOCK_SIZE) // batch)
        self.period = self.block_size * -(-period // self.block_size)
        if all(self.loop.steps):  # no firm predicts ahead, so a longer block wastes nothing
            blocks_per_period = self.period // self.block_size
            multiples = range(1, BLOCK_SIZE // LEARNING_BLOCK_SIZE)
            self.block_size *= max(count for count in multiples if not blocks_per_period % count)

    def start_block(self, block: Block) -> list[Firm]:
        if not all(self.loop.steps):
            self.repetition.seed_globals(f"learn {block.start}")
        self.loop.start_block(block)
        return [firm for firm, steps in zip(self.firms, self.loop.steps, strict=True) if not steps]

    def play_points(self, block: Block, predicted: list[Firm], stop: int) -> tuple[int, list[Firm]]:
        loop, start = self.loop, self.now
        for firm in predicted:
            loop.register_predictions(firm.rows.start, block, start - block.start)
        self.now, declined_seat, pending = loop.play_until(
            min(stop, start + self.game.batch) if self.observers else stop
        )
        if declined_seat >= 0:
            return self.now, [self.firms[declined_seat]]
        changed = [self.firms[seat] for seat, first in pending if self._apply_updates(seat, first)]
        if self.now == block.stop and self.repetition.rules.form.vector:
            for firm in compress(self.firms, loop.steps):
                fitted, predictions = firm.fitted, block.predictions[firm.rows.start]
                fitted.monitor.call(fitted.validate_predictions, predictions, block.size)
        if self.observers:
            changed = list(dict.fromkeys(changed + self._send_outcomes(block, start)))
        return self.now, changed

    def get_winners(self, start: int, stop: int) -> Ints:
        return self.loop.winners[start:stop]

    def _apply_updates(self, seat: int, start: int) -> bool:
        """Update `seat` in Python with its samples from index `start` on.

        Return whether it must predict again in Python.
        """
        stop = self.now - self.game.delay
        if self.game.feedback == "all" or stop - start == 1:
            samples = self.update_samples.detached_part(start, stop)
        else:
            samples = self.update_samples.take(
                start + np.flatnonzero(self.get_winners(start, stop) == seat)
            )
        has_changed = self.firms[seat].fitted.update(samples)
        return not self.loop.reload_steps(seat) if self.loop.steps[seat] else has_changed

    def _send_outcomes(self, block: Block, start: int) -> list[Firm]:
        """Score the batch from index `start`, send the due outcomes, and return the recipients."""
        now, recipients = self.now, []
        predictions, quotes = block.get_columns(start, now)
        winners = self.get_winners(start, now)
        totals = self.accumulator.score_points(slice(start, now), predictions, quotes, winners)
        self.pending_outcomes.append((now, totals))
        while self.pending_outcomes and self.pending_outcomes[0][0] <= now - self.game.delay:
            stop, totals = self.pending_outcomes.popleft()
            means, recipients = totals.compute_means(), self.observers
            for firm in recipients:
                payoff, share = (
                    float(means[metric][firm.rows.start]) if totals.weight else 0.0
                    for metric in ("payoff", "share")
                )
                outcome = Outcome(stop - totals.point_count, stop, now, payoff, share)
                firm.fitted.monitor.call(firm.fitted.predictor.observe, outcome)
        return recipients


def build_update_samples(repetition: Repetition) -> Points:
    """Return the labelled row that feedback sends for each test point of `repetition`."""
    deal, size = repetition.deal, len(repetition.deal.stream)
    if repetition.variant.game.feedback != "random-point":
        variance = None if all(train.variance is None for train in deal.seats) else np.zeros(size)
        return repetition.stream.labelled(deal.truth, variance)
    if deal.spare is None or len(deal.spare) < min(size, 1000):
        raise InputError(
            f"`feedback: random-point` needs at least {min(size, 1000):,} rows outside the "
            f"training and test sets; there are {len(deal.spare or ()):,}. Lower `data.train` or "
            "`data.test`.",
            ("game", "feedback"),
        )
    spare = repetition.rules.form.attach_to(deal.spare).having(weight=None)
    return spare.take(np.arange(size) % len(spare))
