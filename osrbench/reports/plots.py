"""The plots of a report."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from osrbench.metrics.probabilities import reliability
from osrbench.records.schema import Record
from osrbench.records.store import load_projection
from osrbench.reports.comparison import Line, draw_curves
from osrbench.reports.drawing import COLOURS, legible, share_axes
from osrbench.reports.tables import repeats
from osrbench.reports.wording import set_titles

SET_STYLES = (("#000000", "x"), ("#6A1B9A", "+"), ("#555555", "1"), ("#A50026", "2"))
MOST_NAMED = 20
"""With more classes than this, legends and cell counts could not be read, and are left out."""
POINTS = 400


class Plot(NamedTuple):
    name: str
    title: str
    caption: str
    draw: Callable[[Axes], None]


def _up_to(scores: pd.Series, limits: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.sort(scores), limits, "right")


class Plotter:
    def __init__(self, record: Record, scores: pd.DataFrame) -> None:
        self.record, self.classes = record, record.task.classes
        self.test = scores[scores["part"] == "test"]
        self.threshold, self.scale = record.thresholds[0], "Novelty score"
        if len(record.thresholds) > 1:  # so that all folds reject on the same side of one line
            margins = self.test["score"] - np.take(record.thresholds, self.test["fold"])
            self.test = self.test.assign(score=margins)
            self.threshold, self.scale = 0, "Novelty score less its fold's threshold"
        self.known = self.test[self.test["set"] == "known"]

    def _classes(self, rows: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, dict[str, Any]]]:
        for number, name in enumerate(self.classes):
            label = legible(name) if len(self.classes) <= MOST_NAMED else ""
            if len(members := rows[rows["label"] == name]):
                yield members, {"color": COLOURS[number % len(COLOURS)], "label": label}

    def _sets(self, rows: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, dict[str, Any], str]]:
        for number, (name, title) in enumerate(set_titles(self.record).items()):
            colour, marker = SET_STYLES[number % len(SET_STYLES)]
            yield rows[rows["set"] == name], {"color": colour, "label": legible(title)}, marker

    def _mark_threshold(self, axes: Axes, upwards: str) -> None:
        axes.axvline(self.threshold, color="#555555", ls=":", label="threshold")
        axes.set(xlabel=self.scale, ylabel=upwards)
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))

    def embedding(self, points: pd.DataFrame, axes: Axes) -> None:
        for rows, style in self._classes(points[points["set"] == "train"]):
            axes.scatter(rows["x"], rows["y"], s=18, alpha=0.75, linewidths=0, **style)
        for rows, style, marker in self._sets(points):
            axes.scatter(
                rows["x"], rows["y"], s=18, alpha=0.7, linewidths=0.7, marker=marker, **style
            )
        axes.set(xlabel="First principal component", ylabel="Second principal component")

    def sensitivity(self, axes: Axes) -> None:
        dense = np.quantile(self.test["score"], np.linspace(0, 1, POINTS), method="lower")
        limits = np.unique(np.r_[dense, np.linspace(dense[0], dense[-1], POINTS), self.threshold])
        for rows, style in self._classes(self.known):
            right = _up_to(rows["score"][rows["label"] == rows["predicted"]], limits)
            axes.step(limits, right / len(rows), where="post", **style)
        for rows, style, _ in self._sets(self.test):
            caught = 1 - _up_to(rows["score"], limits) / len(rows)
            axes.step(limits, caught, where="post", ls="--", **style)
        self._mark_threshold(axes, "Right (solid), or caught (dashed)")

    def confusion(self, axes: Axes) -> None:
        matrix, titles = self.record.confusion, set_titles(self.record)
        rows = [(name, matrix.known[name]) for name in self.classes if name in matrix.known]
        rows += [(title, matrix.new[name]) for name, title in titles.items()]
        counts = np.array([row for _, row in rows])
        shares = counts / counts.sum(1, keepdims=True)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        axes.set(xlabel="Predicted", ylabel="True")
        if len(self.classes) > MOST_NAMED:
            return
        columns = [*map(legible, self.classes), "new"]
        slant: dict[str, Any] = (
            {"rotation": 40, "ha": "right"} if len("".join(columns)) > 40 else {}
        )
        axes.set_xticks(range(len(columns)), columns, **slant)
        axes.set_yticks(range(len(rows)), [legible(name) for name, _ in rows])
        roomy = len(columns) <= 9
        for (y, x), count in np.ndenumerate(counts):
            text = f"{count}\n{shares[y, x]:.0%}" if count and roomy else str(count)
            colour = "white" if shares[y, x] > 0.55 else "black" if count else "#999999"
            axes.text(x, y, text, ha="center", va="center", color=colour, size=9 if roomy else 7)

    def histogram(self, axes: Axes) -> None:
        edges = np.histogram_bin_edges(self.test["score"], 40)
        sets = [(self.known, {"color": COLOURS[0], "label": "known"}, ""), *self._sets(self.test)]
        for rows, style, _ in sets:
            shares = np.histogram(rows["score"], edges)[0] / len(rows)
            axes.stairs(shares, edges, fill=True, alpha=0.15, color=style["color"])
            axes.stairs(shares, edges, linewidth=1.4, **style)
        self._mark_threshold(axes, "Share of the set")


def _reliability(scores: pd.DataFrame, axes: Axes) -> None:
    bins = reliability(scores)
    axes.plot([0, 1], [0, 1], color="#999999", lw=0.7, label="calibrated")
    axes.plot(bins["confidence"], bins["borne_out"], "o-", color=COLOURS[0], label="known samples")
    for x, y, count in bins[["confidence", "borne_out", "count"]].to_numpy():
        axes.annotate(f"{count:,.0f}", (x, y), (4, -12), textcoords="offset points", size=8)
    share_axes(axes, "Probability of the likeliest class", "Share that is of that class")


def plots(record: Record, scores: pd.DataFrame) -> Iterator[Plot]:
    plotter, folds = Plotter(record, scores), len(record.thresholds)
    pooled = f" It pools the tests of all {folds} folds." * (folds > 1)
    yield Plot(
        "confusion",
        "Confusion matrix",
        f"What each kind of test sample was called, with its share of the row.{pooled}"
        + repeats(plotter.test[plotter.test["set"] != "known"]),
        plotter.confusion,
    )
    yield Plot(
        "sensitivity",
        "Each class against the threshold",
        "What other thresholds would give. A solid line is the share of a known class that is "
        "accepted and named correctly: it meets the dotted line at the table's share of right "
        f"answers, and ends at its sensitivity. A dashed line is the share caught.{pooled}",
        plotter.sensitivity,
    )
    lines = [Line(title, record, scores, name) for name, title in set_titles(record).items()]
    for kind, area in (("roc", "AUROC"), ("oscr", "OSCR")) if lines else ():
        caption = f"The area under a curve is its {area}, and the marker shows the threshold."
        caption += f" Each is the mean of the {folds} folds' curves." * (folds > 1)
        draw = partial(draw_curves, lines, kind, colours=[colour for colour, _ in SET_STYLES])
        yield Plot(kind, f"{kind.upper()} curve", caption, draw)
    caption = f"Test samples to the right of the threshold are called new.{pooled}"
    yield Plot("histogram", "Scores", caption, plotter.histogram)
    if "confidence" in scores:
        caption = (
            "Known test samples, in bins of their probability, with the size of each bin. Below "
            f"the diagonal, the model is surer than it should be.{pooled}"
        )
        yield Plot("reliability", "Reliability", caption, partial(_reliability, scores))
    if (points := load_projection(record)) is not None:
        caption = "Training samples (dots) and unknowns (crosses), flattened to two dimensions."
        caption += " Each fold has a space of its own, and this is the first." * (folds > 1)
        yield Plot("embedding", "Embedding space", caption, partial(plotter.embedding, points))
