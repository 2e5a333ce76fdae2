"""The commands that show a record."""

from pathlib import Path
from typing import Annotated

import typer

import osrbench
from osrbench.cli.output import show


def report(
    record: Annotated[Path, typer.Argument(help="A record's folder.")],
    out: Annotated[Path, typer.Option(help="The page.", metavar="FILE.html")] = Path("report.html"),
    plots: Annotated[Path | None, typer.Option(help="Also save each plot in this folder.")] = None,
    plot_format: Annotated[str, typer.Option("--format", help="pdf, png or svg.")] = "pdf",
    by: Annotated[
        list[str] | None,
        typer.Option(help="Also count by this column of the data. Repeatable.", metavar="COLUMN"),
    ] = None,
    errors: Annotated[
        Path | None, typer.Option(help="Also list the wrong answers here.", metavar="FILE.csv")
    ] = None,
    images: Annotated[
        bool,
        typer.Option("--images", help="Show the worst mistakes' images, which may be private."),
    ] = False,
    dataset: Annotated[
        str | None, typer.Option(help="Your own data, for its images and columns.", metavar="D")
    ] = None,
    data_dir: Annotated[
        Path | None, typer.Option(help="Holds a public dataset's folder, or is it.", metavar="DIR")
    ] = None,
) -> None:
    """Write one self-contained HTML page about a record."""
    page = osrbench.report(
        record,
        out,
        plots,
        plot_format,
        by=by or (),
        errors=errors,
        images=images,
        dataset=dataset,
        data_dir=data_dir,
    )
    show(f"Report: {page}")


def plot(
    records: Annotated[list[Path], typer.Argument(help="Records' folders.", metavar="RECORD...")],
    out: Annotated[Path, typer.Option(help="A PDF, SVG or PNG file.", metavar="FILE.pdf")],
    kind: Annotated[str, typer.Option(help="roc, oscr or threshold.")] = "roc",
    unknown_set: Annotated[
        str | None, typer.Option("--set", help="The unknowns: near, or a far set's name.")
    ] = None,
) -> None:
    """Draw the curves of several records on one set of axes."""
    show(f"Plot: {osrbench.plot(records, out, kind, unknown_set)}")
