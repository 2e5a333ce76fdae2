"""The plots of a report. Curves and points show the first fold; the matrix shows all."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from osrbench.records.schema import Record
from osrbench.records.store import load_projection, load_scores
from osrbench.reports.curves import accepted, thresholds
from osrbench.reports.wording import set_titles

STYLE: dict[Any, Any] = {
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # class names stay text
    "svg.fonttype": "none",
    "svg.hashsalt": "osrbench",
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
}
# Okabe and Ito's colours, then more: apart for most colour-blind readers.
CLASS_COLOURS = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#B5A800",
    "#D55E00",
    "#8C510A",
    "#999999",
    "#66C2A5",
)
SET_STYLES = (("#000000", "x"), ("#6A1B9A", "+"), ("#555555", "1"), ("#A50026", "2"))
MOST_NAMED = 20
"""With more classes than this, legends and cell counts could not be read, and are left out."""


@dataclass(frozen=True)
class Plot:
    name: str
    title: str
    caption: str
    figure: Figure


def _short(name: str) -> str:
    name = f" {name}" if name.startswith("_") else name  # legends skip a leading underscore
    return name if len(name) <= 24 else f"{name[:23]}…"


class Plotter:
    def __init__(self, record: Record) -> None:
        self.record, self.classes = record, record.task.classes
        scores = load_scores(record)
        self.test = scores[(scores["fold"] == 0) & (scores["part"] == "test")]
        self.known = self.test[self.test["set"] == "known"]
        self.limits = thresholds(self.test["score"])

    def _classes(self, rows: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, dict[str, Any]]]:
        for number, name in enumerate(self.classes):
            label = _short(name) if len(self.classes) <= MOST_NAMED else ""
            if len(members := rows[rows["label"] == name]):
                yield members, {"color": CLASS_COLOURS[number % len(CLASS_COLOURS)], "label": label}

    def _sets(self, rows: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, dict[str, Any], str]]:
        for number, (name, title) in enumerate(set_titles(self.record).items()):
            colour, marker = SET_STYLES[number % len(SET_STYLES)]
            yield rows[rows["set"] == name], {"color": colour, "label": _short(title)}, marker

    def _mark_threshold(self, axes: Axes) -> None:
        axes.axvline(self.record.thresholds[0], color="#555555", ls=":", label="threshold")

    def embedding(self, axes: Axes) -> None:
        points = load_projection(self.record)
        for rows, style in self._classes(points[points["set"] == "train"]):
            axes.scatter(rows["x"], rows["y"], s=14, alpha=0.75, linewidths=0, **style)
        for rows, style, marker in self._sets(points):
            axes.scatter(
                rows["x"], rows["y"], s=14, alpha=0.7, linewidths=0.7, marker=marker, **style
            )
        axes.set(xlabel="First principal component", ylabel="Second principal component")

    def sensitivity(self, axes: Axes) -> None:
        for rows, style in self._classes(self.known):
            axes.step(self.limits, accepted(rows, self.limits, True), where="post", **style)
        for rows, style, _ in self._sets(self.test):
            axes.step(self.limits, 1 - accepted(rows, self.limits), where="post", ls="--", **style)
        self._mark_threshold(axes)
        axes.set(xlabel="Threshold (higher scores are rejected)", ylabel="Sensitivity")
        axes.yaxis.set_major_formatter(PercentFormatter(1))

    def confusion(self, axes: Axes) -> None:
        matrix, titles = self.record.confusion, set_titles(self.record)
        rows = [(name, matrix.known[name]) for name in self.classes if name in matrix.known]
        rows += [(f"new ({title})", matrix.new[name]) for name, title in titles.items()]
        counts = np.array([row for _, row in rows])
        shares = counts / counts.sum(1, keepdims=True)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        axes.set(xlabel="Predicted", ylabel="True")
        if len(self.classes) > MOST_NAMED:
            return
        columns = [*map(_short, self.classes), "new"]
        slant: dict[str, Any] = (
            {"rotation": 40, "ha": "right"} if len("".join(columns)) > 40 else {}
        )
        axes.set_xticks(range(len(columns)), columns, **slant)
        axes.set_yticks(range(len(rows)), [_short(name) for name, _ in rows])
        roomy = len(columns) <= 9
        for (y, x), count in np.ndenumerate(counts):
            text = f"{count}\n{shares[y, x]:.0%}" if count and roomy else str(count)
            colour = "white" if shares[y, x] > 0.55 else "black" if count else "#999999"
            axes.text(x, y, text, ha="center", va="center", color=colour, size=9 if roomy else 7)

    def histogram(self, axes: Axes) -> None:
        edges = np.histogram_bin_edges(self.test["score"], 40)
        sets = [
            (self.known, {"color": CLASS_COLOURS[0], "label": "known"}, ""),
            *self._sets(self.test),
        ]
        for rows, style, _ in sets:
            shares = np.histogram(rows["score"], edges)[0] / len(rows)
            axes.stairs(shares, edges, fill=True, alpha=0.15, color=style["color"])
            axes.stairs(shares, edges, linewidth=1.4, **style)
        self._mark_threshold(axes)
        axes.set(xlabel="Novelty score", ylabel="Share of the set")
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))

    def _trade_off(self, axes: Axes, point: Callable[[pd.DataFrame, np.ndarray], Any]) -> None:
        chosen = np.array(self.record.thresholds[:1])
        for rows, style, _ in self._sets(self.test):
            axes.plot(*point(rows, self.limits), **style)
            axes.plot(*point(rows, chosen), "o", color=style["color"])
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1))

    def roc(self, axes: Axes) -> None:
        self._trade_off(axes, lambda r, t: (1 - accepted(self.known, t), 1 - accepted(r, t)))
        axes.plot([0, 1], [0, 1], color="#999999", ls=":", label="chance")
        axes.set(xlabel="Knowns rejected", ylabel="Unknowns caught")

    def oscr(self, axes: Axes) -> None:
        self._trade_off(axes, lambda r, t: (accepted(r, t), accepted(self.known, t, True)))
        axes.set(xlabel="Unknowns accepted", ylabel="Knowns accepted and classified correctly")


PLOTS = {
    "embedding": ("Embedding space", "Training embeddings (dots) and unknowns (crosses)."),
    "sensitivity": (
        "Sensitivity against the threshold",
        "Solid: a known class, accepted and named correctly. Dashed: unknowns, rejected.",
    ),
    "confusion": ("Confusion matrix", "Test counts at the threshold, with their share of the row."),
    "histogram": ("Scores", "Test samples to the right of the threshold are called new."),
    "roc": ("ROC curve", "The dot marks the threshold."),
    "oscr": ("OSCR curve", "The dot marks the threshold."),
}


def draw(record: Record) -> Iterator[Plot]:
    """Call within `matplotlib.rc_context(STYLE)`."""
    plotter = Plotter(record)
    for name, (title, caption) in PLOTS.items():
        if name in ("roc", "oscr") and not set_titles(record):
            continue
        figure = Figure((5.6, 4.6), layout="constrained")
        getattr(plotter, name)(axes := figure.subplots())
        if labels := axes.get_legend_handles_labels()[1]:
            columns = int(np.clip(64 // (max(map(len, labels)) + 6), 1, 6))
            figure.legend(loc="outside upper center", ncols=columns, markerscale=2, columnspacing=1)
        yield Plot(name, title, caption, figure)
