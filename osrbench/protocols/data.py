"""A task together with the files of its samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from osrbench.contracts.request import Request
from osrbench.datasets.loading import load_manifest
from osrbench.datasets.manifest import Manifest
from osrbench.errors import OsrbenchError, a_few, collecting, refuse
from osrbench.protocols.far import far_problems, far_table
from osrbench.protocols.groups import find_groups
from osrbench.protocols.task import Task, make_task


@dataclass(frozen=True, eq=False)
class Data:
    manifest: Manifest
    far: Sequence[Manifest]
    task: Task
    """The index of each of its tables is the position in that set's manifest."""
    notes: Sequence[str]


def load_manifests(request: Request, download: bool = True) -> list[Manifest]:
    """The dataset's, and then those of the far sets in order of name."""
    if request.dataset is None:
        raise OsrbenchError("Name the data with --dataset, or a board with --board.")
    main = load_manifest(request.dataset, request.data_dir, download=download)
    far = [load_manifest(s, request.data_dir, far=True, download=download) for s in request.far]
    if len({each.name for each in far}) < len(far):
        raise OsrbenchError("Two far sets have the same name. Give each once.")
    return [main, *sorted(far, key=lambda each: each.name)]


def _unknown_classes(request: Request, manifest: Manifest) -> Sequence[str]:
    if request.unknown is not None:
        return [] if request.unknown == ["none"] else request.unknown
    if not (manifest.dataset.unknown or request.far):
        raise OsrbenchError(
            f"Say which classes of {manifest.name} to hold out with --unknown CLASS, or keep all "
            f"with --unknown none. It has {a_few(sorted(set(manifest.table['label'])), 12)}."
        )
    return [name for name in manifest.dataset.unknown if name not in request.exclude]


def _located(rows: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    """A board's rows, indexed by their position in this copy of the data."""
    places = pd.Index(manifest.table["id"]).get_indexer(pd.Index(rows["id"]))
    if len(absent := rows["id"][places < 0]):
        raise OsrbenchError(
            f"{manifest.name} lacks {len(absent):,} of its samples: {a_few(sorted(absent), 3)}."
        )
    if len(ids := rows["id"][manifest.table["label"].to_numpy()[places] != rows["label"]]):
        raise OsrbenchError(f"The labels of {a_few(ids, 3)} differ from the board's.")
    return rows.set_axis(places)


def _divided(request: Request, main: Manifest, far: Sequence[Manifest], found: list[str]) -> Data:
    identities = list(main.digests) if main.own else None
    with collecting(found):
        identities = main.identities() if main.own else None
    groups, notes = find_groups(main, request.group_by, identities)
    task = make_task(
        main.table.assign(group=groups),
        request.protocol,
        request.folds,
        request.split_seed,
        _unknown_classes(request, main),
        request.exclude,
        request.first_fold,
    )
    return Data(main, far, replace(task, far={each.name: far_table(each) for each in far}), notes)


def _handed_over(task: Task, main: Manifest, far: Sequence[Manifest]) -> Data:
    if [each.name for each in far] != [*task.far]:
        raise OsrbenchError(f"The far sets differ from the board's ({a_few(task.far) or 'none'}).")
    tables = {each.name: _located(task.far[each.name], each) for each in far}
    return Data(main, far, replace(task, table=_located(task.table, main), far=tables), ())


def arrange(request: Request, manifests: Sequence[Manifest], task: Task | None = None) -> Data:
    """Divide the samples as the request says, or find those of a board's `task`."""
    main, *far = manifests
    found = [problem for each in manifests for problem in each.problems]
    with collecting(found):
        data = _handed_over(task, main, far) if task else _divided(request, main, far, found)
        found += [problem for each in far for problem in far_problems(each, main, data.task)]
    refuse(found)
    return data
