"""A count out of a total, with an interval that suits small groups."""

from typing import NamedTuple

import pandas as pd
from scipy.special import betaincinv


class Counted(NamedTuple):
    hits: int
    total: int
    value: float
    low: float
    high: float


def counted(rows: pd.DataFrame, hit: pd.Series) -> Counted:
    """How many of these rows of a scores table are hits, over all folds.

    The 95% interval is Clopper and Pearson's for an effective number of samples, which is smaller
    the more alike a group's rows are (the method of Korn and Graubard).
    """
    by_group = hit.groupby(rows["group"]).agg(["sum", "size"])
    hits, total, groups = int(hit.sum()), len(rows), len(by_group)
    share, effective = hits / total, groups
    spread = ((by_group["sum"] - share * by_group["size"]) ** 2).sum()
    if spread > 0:
        effective = min(share * (1 - share) * total**2 / spread, rows["id"].nunique())
    seen, unseen = effective * share, effective * (1 - share)
    low = betaincinv(seen, unseen + 1, 0.025) if hits else 0
    high = betaincinv(seen + 1, unseen, 0.975) if hits < total else 1
    return Counted(hits, total, share, float(low), float(high))
