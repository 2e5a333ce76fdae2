"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

TASK, MACHINE = "Task", "Files and machine"

DATASET = Option(help="A dataset's name, or the path of a folder, .csv or .npz.", metavar="D")
Dataset = Annotated[str, DATASET]
Embedder = Annotated[
    str | None,
    Option(
        help="NAME or NAME:key=value,... By default the one that suits the dataset.", metavar="E"
    ),
]
Protocol = Annotated[
    str,
    Option(help="grouped (no leaks) or paper (by image).", metavar="NAME", rich_help_panel=TASK),
]
Folds = Annotated[int, Option(help="How many of the 5 folds to run.", rich_help_panel=TASK)]
Seed = Annotated[int, Option(help="Drives training and detectors, and leaves the split alone.")]
SplitSeed = Annotated[int, Option(help="Drives the split.", rich_help_panel=TASK)]
Unknown = Annotated[
    list[str] | None,
    Option(help="A class to hold out, or none. Repeatable.", metavar="CLASS", rich_help_panel=TASK),
]
Exclude = Annotated[
    list[str] | None,
    Option(help="A class to remove. Repeatable.", metavar="CLASS", rich_help_panel=TASK),
]
Far = Annotated[
    list[str] | None,
    Option(help="A dataset of further unknowns. Repeatable.", metavar="D", rich_help_panel=TASK),
]
GroupBy = Annotated[
    str | None,
    Option(help="The column that is never split, or none.", metavar="COLUMN", rich_help_panel=TASK),
]
RejectRate = Annotated[
    float, Option(help="The share of known validation samples to reject.", rich_help_panel=TASK)
]
Device = Annotated[
    str, Option(help="auto, cpu, cuda, cuda:N or mps.", metavar="DEV", rich_help_panel=MACHINE)
]
DataDir = Annotated[
    Path | None,
    Option(
        help="Holds the dataset's folder, or is it. Default: OSRBENCH_DATA.",
        rich_help_panel=MACHINE,
    ),
]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace an earlier result.", rich_help_panel=MACHINE)
]
Json = Annotated[bool, Option("--json", help="Print a JSON list and nothing else.")]


def given(context: Context, **changes: object) -> dict[str, Any]:
    """The options that the user typed. The Python API takes them under the same names."""
    sources = {name: context.get_parameter_source(name) for name in context.params}
    typed = [name for name, source in sources.items() if source and source.name == "COMMANDLINE"]
    return {name: context.params[name] for name in typed if name != "json"} | changes
