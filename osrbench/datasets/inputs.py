"""Inputs: the columns beside the image that a model may read."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from osrbench.contracts import registry
from osrbench.contracts.dataset import Dataset, Sample
from osrbench.contracts.request import DatasetSpec
from osrbench.datasets import cells, releases
from osrbench.datasets.leaks import leak
from osrbench.datasets.loading import load_manifest, resolve
from osrbench.datasets.own import OwnData
from osrbench.datasets.spelling import canonical
from osrbench.datasets.tables import column_name
from osrbench.errors import OsrbenchError, a_few, refuse, suggest

ALL = "all"


def listed_samples(spec: DatasetSpec, data_dir: str | Path | None) -> tuple[Dataset, list[Sample]]:
    """A dataset's rows. A built-in one needs no images for this, and downloads nothing."""
    dataset = resolve(spec)
    if isinstance(dataset, OwnData) or not dataset.folder:
        manifest = load_manifest(spec, data_dir, download=False)
        return manifest.dataset, [*manifest.samples]
    folder = releases.folder_of(dataset, Path(data_dir) if data_dir else None)
    return dataset, releases.read_release(dataset, registry.name_of(dataset), folder, False)[0]


def values_of(rows: Iterable[Mapping[str, str]], names: Sequence[str]) -> pd.DataFrame:
    """These columns, with each cell in its plain form."""
    plain = [[cells.plain(row.get(name, "")) for name in names] for row in rows]
    return pd.DataFrame(plain, columns=[*names], dtype=object)


def _in_order(name: str, samples: Sequence[Sample], table: pd.DataFrame) -> list[Sample]:
    by_id = {sample.id: sample for sample in samples}
    if absent := [each for each in table["id"] if each not in by_id]:
        raise OsrbenchError(f"The table of {name} has no row for {a_few(absent, 3)}. Add them.")
    found = [by_id[each] for each in table["id"]]
    pairs = zip(found, table["label"], strict=True)
    if odd := [s.id for s, label in pairs if canonical(s.label) != canonical(label)]:
        raise OsrbenchError(f"The labels of {a_few(odd, 3)} differ from the board's.")
    return found


def chosen_inputs(
    asked: Sequence[str],
    dataset: Dataset,
    samples: Sequence[Sample],
    table: pd.DataFrame,
    group_by: str | None,
) -> pd.DataFrame:
    """The values of the columns asked for, in order of name and with the index of a task's table.

    Raises one error for all that are absent, or that would give the class away.
    """
    title = dataset.name if isinstance(dataset, OwnData) else registry.name_of(dataset)
    samples = _in_order(title, samples, table)
    columns = {name for sample in samples for name in sample.attributes}
    named = {name if name in columns else column_name(name) for name in asked if name != ALL}
    names, problems = sorted(named.union(dataset.safe_inputs if ALL in asked else ())), []
    if ALL in asked and not dataset.safe_inputs:
        problems.append(
            f"--input all stands for the columns that a dataset declares safe, and {title} "
            f"declares none. Name each that is known before the label. {suggest('', columns)}"
        )
    for name in names:
        if name not in columns:
            problems.append(f"{title} has no column {name!r}. {suggest(name, columns)}")
        elif group_by and name in (group_by, column_name(group_by)):
            problems.append(f"{name} cannot be an input: it gives the groups. Leave it out.")
        elif why := leak(dataset, name, samples, table["group"].tolist()):
            problems.append(f"{name} cannot be an input: {why}. Leave it out.")
    refuse(problems)
    return values_of((sample.attributes for sample in samples), names).set_axis(table.index)
