"""The curves of several records on one set of axes."""

import itertools
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from osrbench.errors import OsrbenchError, refuse, suggest
from osrbench.metrics import catalogue
from osrbench.records.entry import Entry
from osrbench.records.schema import Record
from osrbench.records.verify import VerifiedRecord
from osrbench.reports import curves, drawing, files, wording
from osrbench.storage.paths import expanded

SHARES = np.linspace(0, 1, 501)
# Each line has dashes and a marker of its own, so that colour is never needed.
DASHES = ("-", "--", "-.", (0, (1, 1)), (0, (6, 1.5, 1, 1.5, 1, 1.5)))
MARKERS = "os^DvP*X<>hp"
AREAS = {"roc": "auroc", "oscr": "oscr"}


class Line(NamedTuple):
    name: str
    record: Record
    scores: pd.DataFrame
    unknown_set: str


def draw_curves(
    lines: Sequence[Line], kind: str, axes: Axes, colours: Sequence[str] = drawing.COLOURS
) -> None:
    for number, (name, record, scores, unknown) in enumerate(lines):
        colour, dashes, marker = (each[number % len(each)] for each in (colours, DASHES, MARKERS))
        style: dict[str, Any] = {"color": colour, "ls": dashes, "marker": marker, "ms": 7}
        if kind == "threshold":
            heights = curves.by_reject_rate(scores, unknown, SHARES).T
            axes.plot(SHARES, heights, **style, markevery=(number * 100 // len(lines), 100))
        else:
            key = catalogue.key(AREAS[kind], unknown)
            name += f", {catalogue.heading(AREAS[kind])} {100 * record.metrics[key].value:.1f}"
            heights = curves.trade_offs(scores, unknown, SHARES)[kind]
            axes.plot(SHARES, heights, color=colour, ls=dashes)
            axes.plot(*curves.at_threshold(scores, unknown)[kind], **style, mec="black", zorder=3)
        label = textwrap.fill(drawing.legible(name, 200), drawing.LINE - 4)
        axes.plot([], [], **style, label=label)
    if kind == "roc":
        axes.plot([0, 1], [0, 1], color="#999999", lw=0.7, label="chance", zorder=0)
    drawing.share_axes(axes, *curves.AXES[kind])


def _line_names(records: Sequence[Record]) -> list[str]:
    """The plugins of each, and whatever else tells them apart."""
    entries = [Entry.of(record, record.detector) for record in records]
    facts = [
        [f"{entry.embedder} + {entry.detector}" for entry in entries],
        [entry.dataset for entry in entries],
        [f"{'+'.join(record.protocol.options.unknown)} held out" for record in records],
        [f"seed {entry.seed}" for entry in entries],
    ]
    telling = [facts[0], *(fact for fact in facts[1:] if len(set(fact)) > 1)]
    names = [", ".join(words) for words in zip(*telling, strict=True)]
    pairs = zip(names, records, strict=True)
    return [f"{n}, {record.name[-6:]}" if names.count(n) > 1 else n for n, record in pairs]


def _lines(records: Sequence[VerifiedRecord], unknown_set: str | None) -> list[Line]:
    sets = [list(wording.set_titles(each.record)) for each in records]
    chosen = unknown_set or next(itertools.chain(*sets), "near")
    refuse(
        [
            f"{each.record.name} has no unknown set {chosen!r}, so it has no curve. "
            + (suggest(chosen, names) if names else "Run it with --unknown or --far.")
            for each, names in zip(records, sets, strict=True)
            if chosen not in names
        ]
    )
    names = _line_names([each.record for each in records])
    return [Line(n, r.record, r.scores, chosen) for n, r in zip(names, records, strict=True)]


def plot(
    records: Record | str | Path | Sequence[Record | str | Path],
    out: str | Path,
    kind: str = "roc",
    unknown_set: str | None = None,
) -> Path:
    """Draw a curve for each record in `out`, a PDF, SVG or PNG file.

    `kind` is roc, oscr or threshold. `unknown_set` is near, the default, or a far set's name.
    """
    places = [records] if isinstance(records, Record | str | Path) else records
    out = expanded(out)
    if kind not in curves.AXES:
        raise OsrbenchError(f"There is no kind of plot {kind!r}. {suggest(kind, curves.AXES)}")
    if not 0 < len(places) <= len(MARKERS):
        raise OsrbenchError(f"A plot takes 1 to {len(MARKERS)} records, not {len(places):,}.")
    drawing.require_format(file_format := out.suffix.lower()[1:])
    verified = [files.verified(place) for place in places]
    lines = _lines(verified, unknown_set)
    lacking = [each.record.name for each in verified if not each.record.task.counts[0].validation]
    if lacking and kind == "threshold":
        raise OsrbenchError(f"{lacking[0]} has no validation samples. Choose roc or oscr.")
    picture = drawing.render(lambda axes: draw_curves(lines, kind, axes), file_format)
    files.write({out: picture}, verified)
    return out
