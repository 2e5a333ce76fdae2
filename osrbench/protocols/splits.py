"""Divide known samples into training, validation and test.

Each function takes a table of id, label, group and split, and gives each row's part. Chance comes
from SHA-256 alone, so a split is the same on every platform and library version.
"""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from osrbench.contracts.request import FOLDS

VALIDATION_PERCENT = 15


def shuffle_key(name: str, seed: object) -> bytes:
    return hashlib.sha256(f"{seed}:{name}".encode()).digest()


def deal(table: pd.DataFrame, shares: Sequence[int], seed: object) -> np.ndarray:
    """Deal whole groups into parts of the given shares, stratified by class.

    The largest groups go first, each to the part that is shortest of its classes.
    """
    members: dict[int, Counter[str]] = defaultdict(Counter)
    first: dict[int, str] = {}
    columns = (table[name].tolist() for name in ("id", "label", "group"))
    for name, label, group in sorted(zip(*columns, strict=True)):
        members[group][label] += 1
        first.setdefault(group, name)
    totals = Counter(table["label"])
    held: list[Counter[str]] = [Counter() for _ in shares]
    sizes = [0] * len(shares)
    parts = {}
    for group in sorted(members, key=lambda g: (-members[g].total(), shuffle_key(first[g], seed))):
        counts = members[group]
        fullness = [
            (
                math.fsum(n * (2 * part[c] + n) / totals[c] for c, n in counts.items()) / share,
                size / share,
            )
            for part, size, share in zip(held, sizes, shares, strict=True)
        ]
        parts[group] = best = fullness.index(min(fullness))
        held[best].update(counts)
        sizes[best] += counts.total()
    return np.array([parts[group] for group in table["group"].tolist()], dtype=np.int64)


def _with_validation(table: pd.DataFrame, test: np.ndarray, seed: object) -> np.ndarray:
    parts = np.full(len(table), "test", dtype=object)
    dealt = deal(table[~test], (100 - VALIDATION_PERCENT, VALIDATION_PERCENT), seed)
    parts[~test] = np.where(dealt, "validation", "train")
    return parts


def grouped(table: pd.DataFrame, seed: int, folds: int, first: int = 0) -> list[np.ndarray]:
    fold_of = deal(table, (1,) * FOLDS, seed)
    chosen = [(first + step) % FOLDS for step in range(folds)]
    return [_with_validation(table, fold_of == fold, f"{seed}/{fold}") for fold in chosen]


def paper(table: pd.DataFrame, seed: int) -> np.ndarray:
    """The test rows of `train_test_split(test_size=0.2, random_state=42)`, in the table's order.

    A tenth of the rest, stratified by class, is validation.
    """
    # RandomState is frozen by numpy's compatibility promise.
    shuffled = np.random.RandomState(42).permutation(len(table))
    test, rest = np.split(shuffled, [-(-len(table) // 5)])
    parts = np.full(len(table), "train", dtype=object)
    parts[test] = "test"
    ids, labels = table["id"].tolist(), table["label"].tolist()
    totals = Counter(labels[row] for row in rest)
    seen: Counter[str] = Counter()
    position = {}
    for row in sorted(rest.tolist(), key=lambda row: shuffle_key(ids[row], seed)):
        position[row] = (seen[labels[row]] + 0.5) / totals[labels[row]]
        seen[labels[row]] += 1
    parts[sorted(position, key=position.__getitem__)[: -(-len(rest) // 10)]] = "validation"
    return parts


def given(table: pd.DataFrame, seed: int) -> np.ndarray:
    """The table's own split. A missing validation part is cut from its training part."""
    parts = table["split"].to_numpy(dtype=object)
    return parts if "validation" in parts else _with_validation(table, parts == "test", seed)
