"""The commands that make and use a model."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import osrbench
from osrbench.cli import options
from osrbench.cli.output import quiet_plugins, show, show_json
from osrbench.console import say, table
from osrbench.contracts.request import MACHINE, METHOD, TASK
from osrbench.errors import refuse
lazy from osrbench.deployment import spreadsheet
lazy from osrbench.deployment.model import SomeUnreadable
lazy from osrbench.reports.terminal import summary

Folder = Annotated[Path, typer.Argument(help="A folder that `export` wrote.")]
Samples = Annotated[
    list[Path],
    typer.Argument(
        help="Image files, or folders of them. For a model of arrays, .npz files. For a model "
        "with inputs, tables that list the images."
    ),
]
Labelled = Annotated[str, typer.Argument(help="A labelled folder, table or .npz, or a dataset.")]
Out = Annotated[Path, typer.Option(help="The new model's folder.", metavar="MODEL")]
Module = Annotated[
    str | None,
    typer.Option(
        help="The code of your own network, if the model was made from one.",
        metavar="PACKAGE.MODULE:FACTORY",
    ),
]


@options.takes(TASK, METHOD, MACHINE)
def export(
    context: typer.Context,
    detector: Annotated[list[str], typer.Option(help="NAME or NAME:key=value,...", metavar="X")],
    out: Annotated[
        Path, typer.Option(help="The model's folder, or its ONNX file.", metavar="MODEL")
    ],
    format: Annotated[str, typer.Option(help="folder or onnx.", metavar="KIND")] = "folder",
    notice: Annotated[
        str, typer.Option(help="What to say with every prediction.", metavar="TEXT")
    ] = "",
    overwrite: options.Overwrite = False,
    **request: Any,
) -> None:
    """Save one embedder and detector as a model that `predict` can use."""
    if len(detector) > 1:
        raise osrbench.OsrbenchError("A model is one detector. Give --detector once.")
    with quiet_plugins():
        osrbench.export(**options.given(context, dataset=request["dataset"], detector=detector[0]))
    show(f"Model: {out}" + " (its README.md has the test figures)" * (format == "folder"))


def _show(predictions: Sequence[Any]) -> None:
    answers = table("Image", "Refer", "Answer", "Score", "Threshold", left=3)
    for each in predictions:
        likeliest = ", ".join(f"{name} {each.probabilities[name]:.0%}" for name in each.top3)
        answer = "new class" if each.rejected else likeliest
        answers.add_row(each.path, each.refer, answer, f"{each.score:.4g}", f"{each.threshold:.4g}")
    show(answers)


@options.takes("device")
def predict(
    model: Folder,
    images: Samples,
    json: options.Json = False,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV and nothing else.")] = False,
    module: Module = None,
    **machine: Any,
) -> None:
    """Say whether to refer each image, and name its likeliest classes or call it new."""
    refuse(["Choose one of --json and --csv."] * (json and csv))
    with quiet_plugins():
        loaded, problems = osrbench.Model(model, module=module, **machine), list[str]()
        try:
            predictions = loaded.predict(images)
        except SomeUnreadable as error:
            predictions, problems = [*error.predictions], error.problems
    if json:
        show_json([asdict(prediction) for prediction in predictions])
    elif csv:
        print(spreadsheet.comma_separated(predictions, loaded.classes), end="")
    elif predictions:
        _show(predictions)
    if notice := loaded.description.notice:
        (say if json or csv else show)(notice)
    refuse(problems)


@options.takes("device")
def enrol(
    model: Folder,
    name: Annotated[str, typer.Argument(help="The new class.", metavar="CLASS")],
    images: Samples,
    out: Out,
    overwrite: options.Overwrite = False,
    module: Module = None,
    **machine: Any,
) -> None:
    """Make a model that knows one more class, from a few photos and with no training."""
    with quiet_plugins():
        new = osrbench.Model(model, module=module, **machine).enrol(name, images, out, overwrite)
    show(f"Model: {out} (classes: {', '.join(new.classes)})")


@options.takes("group_by", MACHINE)
def assess(
    model: Folder,
    dataset: Labelled,
    out: Annotated[Path, typer.Option(help="Where the record goes.", metavar="DIR")] = Path(
        "results"
    ),
    module: Module = None,
    **request: Any,
) -> None:
    """Measure a model on another site's labelled data, and write a record."""
    with quiet_plugins():
        loaded = osrbench.Model(model, request.pop("device"), module=module)
        record = loaded.assess(dataset, out, **request)
    show(summary(record))
    show(f"Record: {record.folder}")


@options.takes("group_by", "reject_rate", "protect", MACHINE)
def recalibrate(
    model: Folder,
    dataset: Labelled,
    out: Out,
    overwrite: options.Overwrite = False,
    module: Module = None,
    **request: Any,
) -> None:
    """Make a model whose thresholds and probabilities are set on another site's labelled data."""
    with quiet_plugins():
        loaded = osrbench.Model(model, request.pop("device"), module=module)
        loaded.recalibrate(dataset, out, overwrite, **request)
    show(f"Model: {out} (its README.md has the new thresholds)")


COMMANDS = (export, predict, enrol, assess, recalibrate)
