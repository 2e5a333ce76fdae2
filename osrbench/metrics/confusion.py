"""The confusion matrix, with "new" as a row and a column."""

from collections.abc import Sequence

import numpy as np

from osrbench.metrics.columns import Columns, Scores


def confusion(scores: Scores, classes: Sequence[str]) -> dict[str, dict[str, list[int]]]:
    """Test counts over all folds: a row for each class, and one for each unknown set.

    The columns are the classes in order, then "new".
    """
    table, width = Columns.of(scores), len(classes) + 1
    called = np.where(table.scores["rejected"], len(classes), table.places("predicted", classes))

    def counts(rows: np.ndarray, column: str) -> dict[str, list[int]]:
        names = table.texts(column, rows)
        cells = table.places(column, names)[rows] * width + called[rows]
        found = np.bincount(cells, minlength=len(names) * width).reshape(-1, width)
        return dict(zip(names, found.tolist(), strict=True))

    known, new = table.test & table.known, table.test & ~table.known
    return {"known": counts(known, "label"), "new": counts(new, "set")}
