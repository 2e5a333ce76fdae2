"""Start a board."""

from pathlib import Path
from typing import Any

from osrbench.contracts.request import REJECT_RATE, DatasetSpec
from osrbench.errors import OsrbenchError
from osrbench.leaderboards.board import SETTINGS, TASK, write_board
from osrbench.runner.planning import plan
from osrbench.storage import atomic


def new_board(
    folder: str | Path, dataset: DatasetSpec, title: str | None = None, **options: Any
) -> Path:
    """Write the settings and task file of a board, for the task that `run` would have."""
    folder = Path(folder).expanduser()
    if any((folder / name).exists() for name in (SETTINGS, TASK)):
        raise OsrbenchError(f"{folder} is a board already. Choose another folder.")
    if options.get("reject_rate", REJECT_RATE) != REJECT_RATE:
        raise OsrbenchError(f"A board's reject rate is {REJECT_RATE}.")
    experiment = plan({"dataset": dataset, **options}, None, atomic.unwritable(folder), False)
    setup = experiment.setup
    write_board(
        folder,
        experiment.source.task,
        title=title or f"{setup.dataset.name}, {setup.task.split} split",
        dataset=setup.dataset.spec(),
        far=[each.spec() for each in setup.far],
        protocol=setup.protocol,
    )
    return folder
