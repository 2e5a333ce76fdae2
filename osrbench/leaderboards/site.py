"""All rankings as one page that needs no network."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import jinja2
import numpy as np

from osrbench.leaderboards import sheets, summary
from osrbench.leaderboards.formats import GENERATED
from osrbench.leaderboards.ranking import Standings
from osrbench.leaderboards.rows import Row
from osrbench.reports import wording
from osrbench.reports.curves import accepted, thresholds

SHARES = np.linspace(0, 1, 41) ** 2
"""Where curves are read: densest at the low rates, at which detectors are used."""
MOST_TICKS = 7


@dataclass(frozen=True)
class Axis:
    """A metric's range in percent, rounded outwards to its ticks."""

    key: str
    title: str
    ticks: range

    @classmethod
    def of(cls, standings: Standings, key: str) -> Axis:
        low = 100 * min(entry.metrics[key].low for entry in standings.entries)
        high = 100 * max(entry.metrics[key].high for entry in standings.entries)
        step = next(s for s in (1, 2, 5, 10, 20) if high - low <= s * (MOST_TICKS - 2))
        first = min(math.floor(low / step) * step, 100 - step)
        last = max(math.ceil(high / step) * step, first + step)
        return cls(key, standings.columns[key], range(first, last + 1, step))

    def at(self, percent: float) -> float:
        """How far along the axis, from 0 to 1."""
        return (percent - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


def _axes(standings: Standings) -> list[Axis]:
    keys = (
        ("top1", "near.auroc")
        if standings.entries and {"top1", "near.auroc"} <= {*standings.columns}
        else ()
    )
    return [Axis.of(standings, key) for key in keys]


def _curves(entry: Row) -> dict[str, dict[str, str]]:
    """Each unknown set's ROC and OSCR curves, as means over folds and as SVG points."""
    scores = entry.checked[0].scores
    curves = {}
    for name, title in wording.set_titles(entry.record).items():
        folds = []
        for _, test in scores[scores["part"] == "test"].groupby("fold"):
            known, unknown = (test[test["set"] == each] for each in ("known", name))
            limits = thresholds(test["score"])
            kept, missed = accepted(known, limits), accepted(unknown, limits)
            roc = np.interp(SHARES, 1 - kept[::-1], 1 - missed[::-1])
            folds.append([roc, np.interp(SHARES, missed, accepted(known, limits, True))])
        curves[title] = {
            kind: " ".join(
                f"{200 * x:.0f},{200 * (1 - y):.0f}" for x, y in zip(SHARES, ys, strict=True)
            )
            for kind, ys in zip(("roc", "oscr"), np.mean(folds, 0), strict=True)
        }
    return curves


def page(rankings: Sequence[Standings], downloads: Sequence[str]) -> str:
    """`downloads` are the files that lie in each ranking's folder beside the page."""
    loader = jinja2.PackageLoader("osrbench.leaderboards")
    templates = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    templates.globals |= {"wording": wording, "summary": summary, "sheets": sheets}
    templates.globals |= {"axes": _axes, "curves": _curves}
    return templates.get_template("site.html").render(
        rankings=rankings, downloads=downloads, generated=GENERATED
    )
