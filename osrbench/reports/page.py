"""A record as one self-contained HTML page."""

import base64
from pathlib import Path

import jinja2

from osrbench.errors import OsrbenchError
from osrbench.records.schema import Record
from osrbench.reports import drawing, files, tables, wording
from osrbench.reports.plots import plots


def report(
    record: Record | str | Path,
    out: str | Path,
    plot_folder: str | Path | None = None,
    plot_format: str = "pdf",
) -> Path:
    """Verify a record, and write its page to `out`. `plot_folder` also gets each plot as a file."""
    out = files.typed_path(out)
    drawing.require_format(plot_format)
    if out.suffix.lower() not in (".html", ".htm"):
        raise OsrbenchError(f"The report is a web page. Name it {out.stem or 'report'}.html.")
    verified = files.verified(record)
    record, scores = verified.record, verified.scores
    pictures = list(plots(record, scores))
    saved = {
        files.typed_path(plot_folder) / f"{plot.name}.{plot_format}": plot
        for plot in pictures
        if plot_folder
    }
    files.refuse_unsafe([out, *saved], [verified])
    templates = jinja2.Environment(loader=jinja2.PackageLoader("osrbench.reports"), autoescape=True)
    page = templates.get_template("report.html").render(
        record=record,
        wording=wording,
        headline=tables.headline(record),
        counts=tables.counts(record, scores),
        images=[(p, base64.b64encode(drawing.render(p.draw, "svg")).decode()) for p in pictures],
    )
    plot_files = {path: drawing.render(plot.draw, plot_format) for path, plot in saved.items()}
    files.write({out: page.encode(), **plot_files})
    return out
