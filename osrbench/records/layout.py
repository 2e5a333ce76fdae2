"""Which of a record's files holds which column."""

from collections.abc import Iterable

from osrbench.metrics.protected import PREFIX

TABLES = ("scores", "samples", "predictions", "probabilities", "projection", "neighbours")
SAMPLES = {"id": str, "fold": int, "part": str, "set": str, "group": int, "label": str}
PREDICTIONS = dict.fromkeys(("predicted", "second", "third"), str)
VERDICTS: dict[str, type] = {"score": float, "rejected": bool}
SCORES: dict[str, type] = {**SAMPLES, **PREDICTIONS, **VERDICTS}
PROBABILITIES: dict[str, type] = {"confidence": float, "brier": float, "borne_out": bool}
PROJECTION: dict[str, type] = {"set": str, "label": str, "x": float, "y": float}
NEIGHBOURS: dict[str, type] = {"fold": int, "id": str, "neighbour": str}


def _table(column: str, in_suite: bool) -> str:
    if column in PROBABILITIES or column.startswith(PREFIX):
        return "probabilities"
    if column in VERDICTS or not in_suite:
        return "scores"
    return "predictions" if column in PREDICTIONS else "samples"


def by_table(columns: Iterable[str], in_suite: bool) -> dict[str, list[str]]:
    """The scores' columns, parted so that a board can keep once what detectors have in common.

    A suite has many records, so there a record's own file holds only what its detector decided.
    """
    tables: dict[str, list[str]] = {}
    for column in columns:
        tables.setdefault(_table(column, in_suite), []).append(column)
    return tables
