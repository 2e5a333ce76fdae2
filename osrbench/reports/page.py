"""A record as one self-contained HTML page."""

import base64
from collections.abc import Sequence
from pathlib import Path

import jinja2

from osrbench.contracts.request import DatasetSpec, listed
from osrbench.datasets.tables import column_name
from osrbench.errors import OsrbenchError
from osrbench.records import referrals
from osrbench.records.schema import Record
from osrbench.reports import drawing, files, mistakes, originals, tables, wording
from osrbench.reports.plots import plots
from osrbench.storage.paths import expanded


def _named(path: str | Path, what: str, *suffixes: str) -> Path:
    path = expanded(path)
    if path.suffix.lower() not in suffixes:
        raise OsrbenchError(f"{what}. Name it {path.stem or 'report'}{suffixes[0]}.")
    return path


def report(
    record: Record | str | Path,
    out: str | Path,
    plot_folder: str | Path | None = None,
    plot_format: str = "pdf",
    *,
    by: str | Sequence[str] = (),
    errors: str | Path | None = None,
    images: bool = False,
    dataset: DatasetSpec | None = None,
    data_dir: str | Path | None = None,
) -> Path:
    """Verify a record, and write its page to `out`. `plot_folder` also gets each plot as a file.

    `by` names more columns to break the counts down by, `errors` is a CSV file for the wrong
    answers, and `images` shows the worst of them. The columns and images come from `dataset`,
    or from a public dataset's copy in `data_dir`.
    """
    drawing.require_format(plot_format)
    out = _named(out, "The report is a web page", ".html", ".htm")
    errors = _named(errors, "The list of errors is a CSV file", ".csv") if errors else None
    verified = files.verified(record)
    record, scores, manifest = verified.record, verified.scores, None
    added = [
        n for n in dict.fromkeys(map(column_name, listed(by))) if n not in record.dataset.breakdowns
    ]
    if added or images or dataset or data_dir:
        manifest = originals.load_originals(record, scores, dataset, data_dir)
        scores = originals.with_attributes(scores, manifest, added)
    wrong, pictures = mistakes.mistakes(record, scores), list(plots(record, scores))
    templates = jinja2.Environment(loader=jinja2.PackageLoader("osrbench.reports"), autoescape=True)
    page = templates.get_template("report.html").render(
        record=record,
        wording=wording,
        referrals=referrals.sentences(record),
        headline=tables.headline(record),
        counts=tables.counts(record, scores, added),
        galleries=list(mistakes.galleries(record, wrong, manifest)) if images and manifest else [],
        plots=[(p, base64.b64encode(drawing.render(p.draw, "svg")).decode()) for p in pictures],
    )
    written = {out: page.encode()}
    if plot_folder:
        folder = expanded(plot_folder)
        written |= {
            folder / f"{p.name}.{plot_format}": drawing.render(p.draw, plot_format)
            for p in pictures
        }
    if errors:
        written[errors] = mistakes.spreadsheet(wrong, manifest)
    files.write(written, [verified], [manifest.location] if manifest and manifest.own else [])
    return out
