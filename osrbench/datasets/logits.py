"""Whether the columns of a classifier's logits are in the order that is claimed for them."""

import numpy as np
lazy from scipy.optimize import linear_sum_assignment
lazy from scipy.special import bdtrc

FALSE_ALARMS = 0.01


def better_order(logits: np.ndarray, labels: np.ndarray) -> np.ndarray | None:
    """For each column, the class that it fits, if that is clearly better than their own order.

    `logits` is N x C and `labels` are 0..C-1, of which some may be absent. Each cycle of exchanged
    columns faces a sign test, corrected for the number of cycles of its length.
    """
    count = logits.shape[1]
    # Without the columns' offsets, a rare class is predicted too, and so can be placed.
    centre = np.mean([logits[labels == c].mean(0, np.float64) for c in np.unique(labels)], axis=0)
    hits = np.zeros((count, count), np.int64)
    np.add.at(hits, ((logits - centre).argmax(1), labels), 1)
    best = linear_sum_assignment(hits + np.eye(count) / (2 * count), maximize=True)[1]

    order, left = np.arange(count), set(np.flatnonzero(best != np.arange(count)).tolist())
    while left:
        cycle = [min(left)]
        while best[cycle[-1]] != cycle[0]:
            cycle.append(int(best[cycle[-1]]))
        left -= {*cycle}
        won, lost = hits[cycle, best[cycle]].sum(), hits[cycle, cycle].sum()
        if bdtrc(won - 1, won + lost, 0.5) <= FALSE_ALARMS * float(count) ** -len(cycle):
            order[cycle] = best[cycle]
    return order if (order != np.arange(count)).any() else None
