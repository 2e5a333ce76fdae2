"""The commands that use a record or a model."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import osrbench
from osrbench.cli import options
from osrbench.cli.output import quiet_plugins, show, show_json
from osrbench.console import say, table


def report(
    record: Annotated[Path, typer.Argument(help="A record's folder.")],
    out: Annotated[Path, typer.Option(help="The page.", metavar="FILE.html")] = Path("report.html"),
    plots: Annotated[Path | None, typer.Option(help="Also save each plot in this folder.")] = None,
    plot_format: Annotated[str, typer.Option("--format", help="pdf, png or svg.")] = "pdf",
) -> None:
    """Write one self-contained HTML page about a record."""
    show(f"Report: {osrbench.report(record, out, plots, plot_format)}")


def predict(
    model: Annotated[Path, typer.Argument(help="A folder that `export` wrote.")],
    images: Annotated[list[Path], typer.Argument(help="Image files, or folders of them.")],
    device: options.Device = "auto",
    json: options.Json = False,
) -> None:
    """Name each image's three likeliest classes, or call it a new class."""
    with quiet_plugins():
        loaded = osrbench.Model(model, device)
        predictions = loaded.predict(images)
    if json:
        show_json([asdict(prediction) for prediction in predictions])
    else:
        answers = table("Image", "Answer", "Score", "Threshold", left=2)
        for each in predictions:
            answer = "new class" if each.rejected else ", ".join(each.top3)
            answers.add_row(each.path, answer, f"{each.score:.4g}", f"{each.threshold:.4g}")
        show(answers)
    if notice := loaded.description.notice:
        (say if json else show)(notice)
