"""The Mesa model, which steps through the test set while firms predict and points are scored."""

import numpy as np

from outpredict.core.errors import NonFiniteLossError, PlayerError
from outpredict.core.limits import afford
from outpredict.core.points import Floats
from outpredict.game.accumulator import ScoreAccumulator
from outpredict.game.agents import Block, Firm
from outpredict.game.feedback import BLOCK_SIZE, Feedback, NoFeedback
from outpredict.game.fit_plan import FitPlan
from outpredict.game.fitting import FittedPredictor, Fitter
from outpredict.game.mesa_import import Model
from outpredict.game.repetition import Repetition


class World(Model):  # type: ignore[misc]
    """One match with feedback, or any number of matches without, which then share their agents.

    `load_matches` sets it up, and may be called again after `close`, since a new Mesa model costs
    as much as a small repetition.

    Attributes:
        now, size: the number of test points that have been played, and their total.
        firms: the agents, in move order.
        players: the player of each row of the prediction matrix.
        points_per_step: the most points that one `step` plays.
        logged_predictions, logged_quotes: under `log.points`, the matrices of each block.
    """

    def load_matches(
        self,
        repetition: Repetition,
        plan: FitPlan,
        has_feedback: bool = False,
        has_agent_per_seat: bool = False,
    ) -> None:
        """Make the fits of `plan`, and go to the first test point of `repetition`.

        Without `has_agent_per_seat`, each fit has one agent.
        """
        deal, rules = repetition.deal, repetition.rules
        self.repetition, self.plan = repetition, plan
        self.now, self.size, self.running = 0, len(deal.stream), True
        self.players = [repetition.players[player] for player in plan.players]
        self._check_memory()
        self.firms = self._create_firms(has_feedback, has_agent_per_seat)
        # With an agent for each seat, none fills the rows of earlier rounds of replies.
        rows = range(len(self.players) if has_agent_per_seat else 0)
        self._unplayed_rows = [row for row in rows if row not in plan.prediction_indices]
        may_abstain = np.array([player.strategy.abstains for player in self.players])
        may_abstain[self._unplayed_rows] = True
        if rules.auction:  # a reply may decline a customer
            may_abstain |= [key.observed is not None for key, _ in plan.origins]
        self.accumulator = ScoreAccumulator(
            rules,
            plan.match_table,
            plan.prediction_indices,
            deal.truth,
            deal.subsets,
            may_abstain,
            weight=deal.weight,
            reserve=deal.reserve,
        )
        self.accumulator.track_rounds(() if has_agent_per_seat else plan.rounds)
        self.feedback = (
            Feedback(repetition, self.firms, self.accumulator)
            if has_feedback
            else NoFeedback(self.firms)
        )
        self.points_per_step = self.feedback.block_size
        self.block = Block(repetition, 0, 0, 0)
        self.logged_predictions, self.logged_quotes = list[Floats](), list[Floats]()

    def step(self) -> None:
        """Play the next `points_per_step` points, or the rest of the current block."""
        if not self.running:
            return
        with np.errstate(all="ignore"):  # scoring detects an overflow, and names its player
            firms = self._start_next_block() if self.now == self.block.stop else []
            start, stop = self.now, min(self.now + self.points_per_step, self.block.stop)
            try:
                while self.now < stop:
                    for firm in firms:
                        firm.step()
                    # Customers choose and firms learn, until some firms must predict again.
                    self.now, firms = self.feedback.play_points(self.block, firms, stop)
                self._score_points(start, stop)
            except NonFiniteLossError as error:
                name = self.players[error.row].name
                raise PlayerError(name, self.repetition.index, str(error)) from None
        self.running = self.now < self.size

    def close(self) -> None:
        """Free the fits and the data. A Mesa model is a cycle, which Python collects late."""
        self.remove_all_agents()
        del self.firms, self.feedback, self.accumulator, self.repetition, self.block
        del self.logged_predictions, self.logged_quotes

    def _create_firms(self, has_feedback: bool, has_agent_per_seat: bool) -> list[Firm]:
        """Return an agent for each fit, or for each seat of the one match, in move order."""
        plan, fitter, firms = self.plan, Fitter(self.plan, self.repetition), []
        if not (has_feedback or has_agent_per_seat):
            return [
                Firm(self, fitter.get_fitted(key), rows, None) for key, rows in plan.fits.items()
            ]
        for seat, row in enumerate(plan.prediction_indices.tolist()):
            key = plan.origins[row].fit
            if has_feedback:
                fitted = FittedPredictor(
                    key, fitter.get_training_set(key), self.repetition, learns=True
                )
            else:
                fitted = fitter.get_fitted(key)
            firms.append(
                Firm(self, fitted, slice(row, row + 1), seat if has_agent_per_seat else None)
            )
        return sorted(firms, key=lambda firm: firm.rows.start)

    def _start_next_block(self) -> list[Firm]:
        """Replace `block` with the next points, and return the firms that must predict them."""
        self.block = block = Block(
            self.repetition, self.now, self.feedback.block_size, len(self.players)
        )
        for row in self._unplayed_rows:
            block.predictions[row] = block.quotes[row] = np.nan
        if self.repetition.variant.log_points:
            self.logged_predictions.append(block.predictions)
            self.logged_quotes.append(block.quotes)
        return self.feedback.start_block(block)

    def _score_points(self, start: int, stop: int) -> None:
        predictions, quotes = self.block.get_columns(start, stop)
        winners = self.feedback.get_winners(start, stop)
        self.accumulator.accumulate_scores(
            predictions, start, winners, self.feedback.period, quotes
        )

    def _check_memory(self) -> None:
        """Raise `InputError` if the prediction matrix, and any log of it, won't fit in memory."""
        is_logged, width = self.repetition.variant.log_points, self.repetition.rules.form.width
        floats_per_row = width * (8 * self.size if is_logged else min(BLOCK_SIZE, self.size))
        key = ("log" if is_logged else "players",)
        afford(len(self.players) * floats_per_row, "One repetition's predictions", key)
