"""Predictions as CSV."""

import csv
import io
from collections.abc import Sequence

from osrbench.deployment.model import Prediction
from osrbench.records.cells import text_cell

COLUMNS = ("path", "refer", "rejected", "predicted", "second", "third", "score", "threshold")


def comma_separated(predictions: Sequence[Prediction], classes: Sequence[str]) -> str:
    rows: list[list[object]] = [[*COLUMNS, *(f"probability.{name}" for name in classes)]]
    for p in predictions:
        answer = [p.refer, p.rejected, *[*p.top3, ""][:3], p.score, p.threshold]
        rows.append([p.path, *answer, *p.probabilities.values()])
    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n").writerows(
        [text_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return stream.getvalue()
