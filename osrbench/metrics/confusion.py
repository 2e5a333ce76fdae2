"""The confusion matrix, with "new" as a row and a column."""

from collections.abc import Sequence

import numpy as np
import pandas as pd


def confusion(scores: pd.DataFrame, classes: Sequence[str]) -> dict[str, dict[str, list[int]]]:
    """Test counts over all folds: a row for each class, and one for each unknown set.

    The columns are the classes in order, then "new".
    """
    test = scores[scores["part"] == "test"]
    called = pd.Index(classes).get_indexer(pd.Index(test["predicted"]))
    test = test.assign(column=np.where(test["rejected"], len(classes), called))
    known = test["set"] == "known"

    def rows(table: pd.DataFrame, key: str) -> dict[str, list[int]]:
        return {
            str(name): np.bincount(part["column"], minlength=len(classes) + 1).tolist()
            for name, part in table.groupby(key)
        }

    return {"known": rows(test[known], "label"), "new": rows(test[~known], "set")}
