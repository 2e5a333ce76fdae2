"""Records as a pandas table."""

from collections.abc import Iterable

import pandas as pd

from osrbench.leaderboards.finding import Place, find
from osrbench.leaderboards.tasks import identity, method
from osrbench.leaderboards.verify import check_all
from osrbench.records.schema import Record

ENDS = {"value": "", "low": ".low", "high": ".high"}
"""What follows a metric's key in the name of a column."""
FACTS = ["dataset", "unknown", "embedder", "detector", "seed", "features", "task", "folder"]


def _facts(record: Record) -> list[object]:
    unknown = "+".join(record.protocol.options.unknown)
    about = [record.seed, record.source.origin, identity(record)[:8], str(record.folder)]
    return [record.dataset.name, unknown, *method(record), *about]


def table(records: Place | Iterable[Place]) -> pd.DataFrame:
    """One row a record: what it is, each metric as a fraction, and then their intervals.

    A path stands for all the records below it, which are verified first.
    """
    places = [records] if isinstance(records, Place) else list(records)
    found = [place for place in places if isinstance(place, Record)]
    if paths := [place for place in places if not isinstance(place, Record)]:
        found += [each.record for each in check_all(find(paths), "cached")]
    figures = (
        pd.DataFrame([{k + suffix: getattr(m, end) for k, m in r.metrics.items()} for r in found])
        for end, suffix in ENDS.items()
    )
    return pd.concat([pd.DataFrame(map(_facts, found), columns=FACTS), *figures], axis=1)
