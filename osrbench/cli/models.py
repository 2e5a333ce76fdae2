"""The commands that make and use a model."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import osrbench
from osrbench.cli import options
from osrbench.cli.output import quiet_plugins, show, show_json
from osrbench.console import say, table
from osrbench.contracts.request import MACHINE, METHOD, TASK


@options.takes(TASK, METHOD, MACHINE)
def export(
    context: typer.Context,
    detector: Annotated[list[str], typer.Option(help="NAME or NAME:key=value,...", metavar="X")],
    out: Annotated[Path, typer.Option(help="The model's folder.", metavar="MODEL")],
    overwrite: options.Overwrite = False,
    **request: Any,
) -> None:
    """Save one embedder and detector as a model that `predict` can use."""
    if len(detector) > 1:
        raise osrbench.OsrbenchError("A model is one detector. Give --detector once.")
    with quiet_plugins():
        osrbench.export(**options.given(context, dataset=request["dataset"], detector=detector[0]))
    show(f"Model: {out} (its README.md has the test figures)")


@options.takes("device")
def predict(
    model: Annotated[Path, typer.Argument(help="A folder that `export` wrote.")],
    images: Annotated[list[Path], typer.Argument(help="Image files, or folders of them.")],
    json: options.Json = False,
    **machine: Any,
) -> None:
    """Name each image's three likeliest classes, or call it a new class."""
    with quiet_plugins():
        loaded = osrbench.Model(model, **machine)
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
