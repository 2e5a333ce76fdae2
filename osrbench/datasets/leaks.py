"""Columns that a model must not read, since they give the class away.

These checks look at every labelled row. They only refuse, so nothing is tuned by them.
"""

from collections.abc import Sequence

import pandas as pd
lazy from scipy.stats import hypergeom

from osrbench.contracts.dataset import Dataset, Sample
from osrbench.datasets import cells
from osrbench.datasets.columns import holds_ids, is_named_as_id, looks_like_a_split
from osrbench.datasets.spelling import identities

BLANK_GAP = 0.1
"""By this much a class's share of blanks may differ from that of the others."""
BY_CHANCE = 1e-3
"""A larger gap passes too, unless chance would give it less often than this."""
ALIAS = 0.95
"""A column is another name for the class if one removes this share of errors about the other."""


def _foretold(rows: pd.DataFrame, given: str, wanted: str) -> float:
    """Goodman and Kruskal's lambda: the share of wrong guesses that knowing `given` saves.

    One row of each value is spent on learning it, or unique values would foretell anything.
    """
    counts = rows.groupby([given, wanted]).size()
    best = counts.groupby(level=0).max()
    guesses = len(rows) - len(best)
    blind = 1 - rows[wanted].value_counts(normalize=True).max()
    if guesses < len(rows) / 2 or not blind:
        return 0.0
    return float(1 - (len(rows) - best.sum()) / guesses / blind)


def _telling_blanks(rows: pd.DataFrame, blank: pd.Series) -> str:
    """Fisher's exact test of each class against the others. The widest gap is described."""
    total, blanks, found = len(rows), int(blank.sum()), []
    by_class = blank.groupby(rows["label"]).agg(["sum", "size"])
    for label, ours, size in by_class.itertuples():
        share, others = ours / size, (blanks - ours) / max(total - size, 1)
        draw = hypergeom(total, blanks, size)
        chance = 2 * len(by_class) * min(draw.cdf(ours), draw.sf(ours - 1))
        if abs(share - others) >= BLANK_GAP and chance < BY_CHANCE:
            text = f"{share:.0%} of {label} has none, and {others:.0%} of the other classes"
            found.append((abs(share - others), text))
    return max(found)[1] if found else ""


def _identifies(name: str, values: list[str], samples: Sequence[Sample]) -> bool:
    groups = [str(sample.group or "") for sample in samples]
    return (
        is_named_as_id(name)
        or (any(groups) and identities(values) == identities(groups))
        or values == [sample.id for sample in samples]
        or holds_ids(name, values, [sample.label for sample in samples])
    )


def leak(dataset: Dataset, name: str, samples: Sequence[Sample], groups: Sequence[int]) -> str:
    """Why this column cannot be an input, or nothing."""
    written = [sample.attributes.get(name, "") for sample in samples]
    values, labels = [*map(cells.plain, written)], [sample.label for sample in samples]
    # Photos of one patient repeat that patient's answers, and are no further evidence.
    rows = pd.DataFrame({"group": groups, "value": values, "label": labels}).drop_duplicates()
    declared, filled = name in dataset.safe_inputs, rows[rows["value"] != ""]
    if name in dataset.outcomes:
        return "it follows from the label, and is not known before it"
    if len({*values}) < 2:
        return "every sample has the same value"
    if not declared and _identifies(name, written, samples):
        return "it identifies samples or their groups"
    if max(_foretold(filled, "value", "label"), _foretold(filled, "label", "value")) >= ALIAS:
        return "it is the label, or follows from it"
    if not declared and looks_like_a_split(name, written):
        return "it looks like a split, and unknown classes are in the test part alone"
    answered = rows["value"].map(bool if declared else cells.is_answered).astype(bool)
    if gap := _telling_blanks(rows, ~answered):
        return f"whether it has a value predicts the class ({gap})"
    return ""
