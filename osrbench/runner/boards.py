"""Start a board from a request, and hold a run to a board's task."""

from collections.abc import Iterator
from pathlib import Path
from typing import Unpack

from osrbench.datasets.manifest import DatasetSpec
from osrbench.errors import OsrbenchError, a_few
from osrbench.leaderboards.board import REJECT_RATE, SETTINGS, TASK, Board, write_board
from osrbench.records.schema import DatasetInfo, FarInfo, ProtocolInfo
from osrbench.runner.experiment import Experiment, prepare
from osrbench.runner.request import Options, Request
from osrbench.storage import atomic


def _far_hashes(experiment: Experiment) -> dict[str, str]:
    return {far.manifest.name: far.hash for far in experiment.far}


def board_problems(experiment: Experiment, board: Board) -> Iterator[str]:
    protocol, task = ProtocolInfo(**experiment.description["protocol"]), experiment.task
    yield from board.differences(protocol, task.hash, _far_hashes(experiment))
    if absent := sorted(set(board.task.table["id"]) - set(experiment.manifest.table["id"])):
        yield f"{experiment.manifest.name} lacks {len(absent):,} of its samples: {a_few(absent, 3)}."


def new_board(
    folder: str | Path, dataset: DatasetSpec, title: str | None = None, **options: Unpack[Options]
) -> Path:
    """Write the settings and task file of a board, for the task that `run` would have."""
    folder, request = Path(folder).expanduser(), Request(dataset, **options)
    if any((folder / name).exists() for name in (SETTINGS, TASK)):
        raise OsrbenchError(f"{folder} is a board already. Choose another folder.")
    if request.reject_rate != REJECT_RATE:
        raise OsrbenchError(f"A board's reject rate is {REJECT_RATE}.")
    experiment = prepare(request, atomic.unwritable(folder), pixels=False)
    about = experiment.description
    write_board(
        folder,
        experiment.task,
        experiment.far_rows,
        title=title or f"{experiment.manifest.name}, {experiment.task.split} split",
        dataset=DatasetInfo(**about["dataset"]).spec(),
        far=[FarInfo(**each).spec() for each in about["far"]],
        protocol=about["protocol"],
        far_hashes=_far_hashes(experiment),
    )
    return folder
