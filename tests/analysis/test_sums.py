"""The variance that is restored to the wins of a few clusters."""

import numpy as np
import pytest

from outpredict.analysis.sums import restore_share_variance

WEIGHTS = np.full((3, 2), 60.0)
LOSSES = WEIGHTS * [[1, 2], [1, 3], [1, 9]]


def compute_changes(match_cells, mean_payoffs, cell_multiplicity=1):
    """Return the change of each cluster's mean payoff in each of two cells."""
    weights, losses = WEIGHTS * cell_multiplicity, LOSSES * cell_multiplicity
    totals = weights * mean_payoffs
    return (
        restore_share_variance(np.array(match_cells), totals, weights, losses) - totals
    ) / weights


@pytest.mark.parametrize("rival_payoff", [-0.1, -0.2999, -0.3, -0.3001])
def test_payoffs_of_opposite_sign_change_no_more_than_a_monopoly(rival_payoff):
    changes = compute_changes([[0, 1]], [0.3, rival_payoff])
    assert (abs(changes) <= abs(compute_changes([[0, 1]], [0.3, 0]))).all()


@pytest.mark.parametrize("shares", [[1 / 3, 1 / 3], [0.5, 0], [0, 1]])
def test_changes_do_not_depend_on_how_many_seats_a_cell_pools(shares):
    pooled = compute_changes([[0, 0, 1]], shares, cell_multiplicity=[2, 1])
    assert pooled == pytest.approx(compute_changes([[0, 0, 1]], shares))
