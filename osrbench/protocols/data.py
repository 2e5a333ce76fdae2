"""A task together with the files of its samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from osrbench.contracts.request import Request
from osrbench.datasets.grouping import chosen_keys
from osrbench.datasets.loading import load_manifest
from osrbench.datasets.manifest import Manifest, copy_keys
from osrbench.datasets.spelling import as_spelt
from osrbench.errors import OsrbenchError, a_few, collecting, refuse
from osrbench.protocols.far import far_problems, far_table, without_strays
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


def _unknown_classes(request: Request, manifest: Manifest, exclude: Sequence[str]) -> list[str]:
    classes = set(manifest.table["label"])
    if request.unknown == ["none"]:
        if (name := as_spelt(["none"], classes)[0]) in classes:
            raise OsrbenchError(
                f"--unknown none is ambiguous, since {manifest.name} has a class {name!r}. Write "
                '--unknown NONE to hold that class out, or --unknown "" to keep every class.'
            )
        return []
    if request.unknown is not None:
        return as_spelt([name for name in request.unknown if name], classes)
    if not (manifest.dataset.unknown or request.far):
        raise OsrbenchError(
            f"Say which classes of {manifest.name} to hold out with --unknown CLASS, or keep all "
            f"with --unknown none. It has {a_few(sorted(classes), 12)}."
        )
    return [name for name in as_spelt(manifest.dataset.unknown, classes) if name not in exclude]


def _located(rows: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    """A board's rows, indexed by their position in this copy of the data."""
    places = pd.Index(manifest.table["id"]).get_indexer(pd.Index(rows["id"]))
    if len(absent := rows["id"][places < 0]):
        raise OsrbenchError(
            f"{manifest.name} lacks {len(absent):,} of its samples: {a_few(sorted(absent), 3)}."
        )
    labels = manifest.table["label"].to_numpy()[places]
    ours = pd.Series(as_spelt(labels, set(rows["label"])), rows.index)
    if len(ids := rows["id"][ours != rows["label"]]):
        raise OsrbenchError(f"The labels of {a_few(ids, 3)} differ from the board's.")
    return rows.set_axis(places)


def _divided(request: Request, main: Manifest, far: Sequence[Manifest], found: list[str]) -> Data:
    copies = list(main.digests) if main.own else None
    with collecting(found):
        copies = copy_keys(main)[0] if main.own else None
    groups, notes = find_groups(main, request.group_by, copies)
    exclude = as_spelt(request.exclude, set(main.table["label"]))
    task = make_task(
        main.table.assign(group=groups),
        request.protocol,
        request.folds,
        request.split_seed,
        _unknown_classes(request, main, exclude),
        exclude,
        request.first_fold,
    )
    tables, notes = {}, [*notes, *(note for each in (main, *far) for note in each.notes)]
    for each in far:
        whole = far_table(each, request.group_by)
        tables[each.name] = kept = without_strays(each, main, task, whole)
        if strays := len(whole) - len(kept):
            notes.append(f"{strays:,} images of {each.name} are known ones, and were left out.")
    return Data(main, far, replace(task, far=tables), notes)


def _divided_groups(task: Task, main: Manifest, group_by: str | None) -> Iterator[str]:
    """A copy may state groups that the board's author did not know of."""
    for keys in chosen_keys(main, group_by).values() if task.split != "paper" else ():
        rows = task.table.assign(key=pd.Series(keys))
        for parts in task.parts:
            used = rows.assign(part=parts).query("part != '' and key != ''")
            if len(split := used[used.groupby("key")["part"].transform("nunique") > 1]):
                pairs = split.drop_duplicates(["key", "part"]).groupby("key")["id"]
                yield (
                    f"The board's split divides {pairs.ngroups:,} groups of this copy of "
                    f"{main.name} ({a_few(pairs.agg(' and '.join), 3)}). Use the data that the "
                    "board was made from, or make a new board."
                )
                return


def _handed_over(request: Request, task: Task, main: Manifest, far: Sequence[Manifest]) -> Data:
    if [each.name for each in far] != [*task.far]:
        raise OsrbenchError(f"The far sets differ from the board's ({a_few(task.far) or 'none'}).")
    tables = {each.name: _located(task.far[each.name], each) for each in far}
    task = replace(task, table=_located(task.table, main), far=tables)
    refuse([*_divided_groups(task, main, request.group_by)])
    return Data(main, far, task, ())


def arrange(request: Request, manifests: Sequence[Manifest], task: Task | None = None) -> Data:
    """Divide the samples as the request says, or find those of a board's `task`."""
    main, *far = manifests
    found = [problem for each in manifests for problem in each.problems]
    with collecting(found):
        data = (
            _handed_over(request, task, main, far) if task else _divided(request, main, far, found)
        )
        found += [problem for each in far for problem in far_problems(each, main, data.task)]
    refuse(found)
    return data
