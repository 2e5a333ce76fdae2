"""Start a board or a suite, and publish an embedder's features on it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from osrbench.console import say
from osrbench.contracts.request import REJECT_RATE, DatasetSpec, EmbedderSpec, listed
from osrbench.errors import OsrbenchError, exits_refused, refuse
from osrbench.features.published import FEATURES, require_name, write_features
from osrbench.leaderboards.board import SETTINGS, TASK, load_board, write_board
from osrbench.leaderboards.suite import SUITE, boards_in, write_suite
from osrbench.records.entry import label, slug
from osrbench.runner.planning import Experiment, plan
from osrbench.runner.variants import holds_out_each, passed_over, variants
from osrbench.storage import atomic, cache
from osrbench.storage.paths import expanded


def _plan_board(folder: Path, options: dict[str, Any]) -> Experiment:
    if any((folder / name).exists() for name in (SETTINGS, TASK, SUITE)):
        raise OsrbenchError(f"{folder} is a board already. Choose another folder.")
    experiment = plan(options, None, atomic.unwritable(folder), pixels=False)
    experiment.require_place(folder)
    return experiment


def _write(folder: Path, experiment: Experiment, title: str) -> None:
    setup = experiment.setup
    write_board(
        folder,
        experiment.source.task,
        title=title,
        dataset=setup.dataset.spec(),
        far=[each.spec() for each in setup.far],
        protocol=setup.protocol,
    )


def _new_suite(folder: Path, options: dict[str, Any], title: str | None) -> None:
    if any((folder / name).exists() for name in (SETTINGS, SUITE)):
        raise OsrbenchError(f"{folder} is a board or a suite already. Choose another folder.")
    left_out, names = list[str](), set[str]()
    for number, task in enumerate(variants(options, None)):
        plain = re.fullmatch(r"[A-Za-z0-9][\w-]{0,39}", task.name, re.ASCII)
        name = task.name if plain else f"{slug(task.name) or 'class'}.{number}"
        try:
            experiment = _plan_board(folder / name, options | task.changes)
        except OsrbenchError as error:
            left_out.append(passed_over(task, error))
            continue
        title = title or experiment.setup.dataset.name
        _write(folder / name, experiment, f"{title}, {task.name} held out")
        names.add(name)
    refuse([] if names else left_out)
    write_suite(folder, title or folder.name)
    for reason in left_out:
        say(reason)


def new_board(
    folder: str | Path, dataset: DatasetSpec, title: str | None = None, **options: Any
) -> Path:
    """Write the settings and task file of a board, for the task that `run` would have.

    With `unknown="each"`, the folder becomes a suite with a board for each class.
    """
    folder, options["dataset"] = expanded(folder), dataset
    if options.get("reject_rate", REJECT_RATE) != REJECT_RATE:
        raise OsrbenchError(f"A board's reject rate is {REJECT_RATE}.")
    if holds_out_each(options):
        _new_suite(folder, options, title)
    else:
        setup = (experiment := _plan_board(folder, options)).setup
        _write(folder, experiment, title or f"{setup.dataset.name}, {setup.task.split} split")
    return folder


def publish_features(
    board: str | Path,
    embedder: EmbedderSpec | None = None,
    name: str | None = None,
    url: str | Sequence[str] = (),
    **options: Any,
) -> list[Path]:
    """Write an embedder's features into a board, or into each board of a suite.

    Each `url` is a folder on the web to which the files will be copied. Features that a board
    has under this name stay as they are, since its records rest on them.
    """
    if options.get("input"):
        raise OsrbenchError("Published features hold no inputs. Give --input to run instead.")
    folders = []
    with exits_refused(), cache.bounded():
        for target in map(load_board, boards_in(board)):
            asked = options | {"embedder": embedder}
            experiment = plan(asked, target, atomic.unwritable(target.folder))
            require_name(chosen := name or experiment.setup.embedder.name)
            folders.append(folder := target.folder / FEATURES / chosen)
            if not folder.exists():
                write_features(folder, experiment.source, listed(url))
                continue
            both = (experiment.setup, plan({"features": chosen}, target).setup)
            if len({(label(each.embedder), each.seed) for each in both}) > 1:
                raise OsrbenchError(f"{folder} holds other features. Choose another --name.")
            say(f"{folder} is published already, and stays as it is.")
    return folders
