"""A record as one self-contained HTML page."""

import base64
import io
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import jinja2
import matplotlib
import pandas as pd

from osrbench.errors import OsrbenchError, refuse
from osrbench.metrics import catalogue
from osrbench.metrics.bootstrap import evaluate
from osrbench.records.schema import Metric, Record
from osrbench.records.store import load_record, load_scores
from osrbench.reports import plots, wording
from osrbench.storage import atomic

MOST_VALUES = 30
"""A breakdown shows this many of its commonest values."""
FEWEST_RANKED = 5
"""With fewer samples on one side, the interval of an AUROC would be far too narrow."""


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    headers: list[str]
    rows: list[list[str]]


def _headline(record: Record) -> Iterator[Table]:
    def cell(key: str) -> str:
        return wording.figure(record.metrics.get(key))

    rows = [[title, cell(key)] for key, title in wording.KNOWN.items()]
    yield Table("Known classes", "Accuracies ignore rejection.", ["", "Test"], rows)
    if sets := wording.set_titles(record):
        rows = [
            [title, *(cell(catalogue.key(key, name)) for name in sets)]
            for key, title in wording.UNKNOWN.items()
        ]
        caption = f"NCS is the share caught at the threshold, where MN is {cell('mn')}."
        yield Table("Unknowns", caption, ["", *sets.values()], rows)


def _per_class(record: Record) -> Table:
    rows = [
        [name, f"{sum(record.confusion.known.get(name, [])):,}"]
        + [
            wording.figure(record.metrics.get(f"{k}.{name}"))
            for k in ("sensitivity", "specificity")
        ]
        for name in record.task.classes
    ]
    headers = ["Class", "Test samples", "Sensitivity", "Specificity"]
    return Table("By class", "Rejection is ignored.", headers, rows)


def _breakdown(record: Record, scores: pd.DataFrame, attribute: str) -> Table:
    values = scores[f"attribute.{attribute}"]
    tested = (scores["part"] == "test") & scores["set"].isin(["known", "near"])
    columns = {"top1": "Top-1", "reject_rate": "Rejected", "mn": "MN"}
    if record.protocol.options.unknown:
        columns |= {"near.ncs": "NCS", "near.auroc": "AUROC"}
    rows = []
    commonest = values[tested].value_counts().index[:MOST_VALUES]
    for value in sorted(commonest, key=lambda value: (not value, value)):
        among = (tested & (values == value)).to_numpy()
        known, near = (
            scores["id"][among & (scores["set"] == s)].nunique() for s in ("known", "near")
        )
        rate = record.protocol.options.reject_rate
        found = evaluate(scores, rate, record.fixed_thresholds, among)
        if min(known, near) < FEWEST_RANKED:
            found.pop("near.auroc", None)
        cells = [wording.figure(Metric(**found[key]) if key in found else None) for key in columns]
        rows.append([value or "not recorded", f"{known:,}", f"{near:,}", *cells])
    name = attribute.replace("_", " ")
    caption = (
        "All rows share one threshold, and they differ in their mix of classes as well. "
        f"AUROC needs {FEWEST_RANKED} known and {FEWEST_RANKED} near samples."
    )
    return Table(
        f"By {name}", caption, [name.capitalize(), "Known", "Near", *columns.values()], rows
    )


def _rendered(plot: plots.Plot, file_format: str) -> bytes:
    stream = io.BytesIO()
    plot.figure.savefig(stream, format=file_format)
    return stream.getvalue()


def report(
    record: Record | str | Path,
    out: str | Path,
    plot_folder: str | Path | None = None,
    plot_format: str = "pdf",
) -> Path:
    """Write the page to `out` and, if `plot_folder` is given, each plot as a file there."""
    record, out = record if isinstance(record, Record) else load_record(record), Path(out)
    if plot_format not in ("pdf", "png", "svg"):
        raise OsrbenchError(f"Plots can be saved as pdf, png or svg, not {plot_format!r}.")
    if out.suffix.lower() not in (".html", ".htm"):
        raise OsrbenchError(f"The report is a web page. Name it {out.stem or 'report'}.html.")
    refuse(atomic.unwritable(out.parent))
    scores, images = load_scores(record), []
    with matplotlib.rc_context(plots.STYLE):
        for plot in plots.draw(record):
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph")  # the browser supplies the fonts
                images.append((plot, base64.b64encode(_rendered(plot, "svg")).decode()))
            if plot_folder:
                path = Path(plot_folder) / f"{plot.name}.{plot_format}"
                atomic.write_file(path, _rendered(plot, plot_format))
    templates = jinja2.Environment(loader=jinja2.PackageLoader("osrbench.reports"), autoescape=True)
    page = templates.get_template("report.html").render(
        record=record,
        wording=wording,
        headline=_headline(record),
        images=images,
        details=[
            _per_class(record),
            *(_breakdown(record, scores, name) for name in record.dataset.breakdowns),
        ],
    )
    atomic.write_file(out, page.encode())
    return out
