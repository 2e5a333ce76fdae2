"""A task: a dataset's ids, labels and groups, its folds and its unknown classes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from osrbench.contracts.request import FOLDS, ProtocolName
from osrbench.errors import OsrbenchError, a_few, refuse, suggest
from osrbench.protocols import splits
from osrbench.storage.hashing import digest


@dataclass(frozen=True, eq=False)
class Task:
    table: pd.DataFrame
    """Columns id, label and group, with the manifest's index.

    The order is that of the ids' hashes: it tells a plugin nothing, and ignores the file's.
    """
    classes: Sequence[str]
    unknown: Sequence[str]
    parts: Sequence[np.ndarray]
    """For each fold, each row's part: train, validation, test, or nothing."""
    split: Literal["grouped", "paper", "given"]
    far: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """Each far set's rows, in the same form and in order of name. Each numbers its own groups."""

    @cached_property
    def far_hashes(self) -> dict[str, str]:
        return {n: digest(t["id"].tolist(), t["group"].tolist()) for n, t in self.far.items()}

    @cached_property
    def far_rows(self) -> dict[str, pd.DataFrame]:
        """The far sets with group numbers that no other set has, as they are stored."""
        rows, last = {}, self.table
        for name, table in self.far.items():
            rows[name] = last = table.assign(group=table["group"] + last["group"].max() + 1)
        return rows

    def rows(self, fold: int, part: str) -> pd.DataFrame:
        return self.table[self.parts[fold] == part]

    def numbered(self, fold: int) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """The class and group numbers of train and validation, which tell nothing about test."""
        both = pd.concat([train := self.rows(fold, "train"), self.rows(fold, "validation")])
        labels = pd.Index(self.classes).get_indexer(pd.Index(both["label"]))
        groups, cut = pd.factorize(both["group"])[0], len(train)
        return {"train": (labels[:cut], groups[:cut]), "validation": (labels[cut:], groups[cut:])}

    def sets(self, rows: pd.DataFrame) -> np.ndarray:
        return np.where(rows["label"].isin(self.classes), "known", "near")

    @cached_property
    def description(self) -> dict[str, Any]:
        """What a record says of it."""
        counts = [self.counts(fold) for fold in range(len(self.parts))]
        return {
            "hash": self.hash,
            "split": self.split,
            "classes": [*self.classes],
            "counts": counts,
        }

    @cached_property
    def hash(self) -> str:
        columns = [self.table[name].tolist() for name in ("id", "label", "group")]
        return digest(columns, [parts.tolist() for parts in self.parts], sorted(self.unknown))

    def counts(self, fold: int) -> dict[str, int]:
        train, validation, test = (self.rows(fold, p) for p in ("train", "validation", "test"))
        known = test[test["label"].isin(self.classes)]
        return {
            "train": len(train),
            "validation": len(validation),
            "known": len(known),
            "near": len(test) - len(known),
            "sharing_a_group": int(
                known["group"].isin({*train["group"], *validation["group"]}).sum()
            ),
        }


def in_hash_order(table: pd.DataFrame) -> pd.DataFrame:
    keys = [splits.shuffle_key(name, "order") for name in table["id"].tolist()]
    return table.iloc[sorted(range(len(keys)), key=keys.__getitem__)]


def _class_problems(
    labels: set[str], unknown: Sequence[str], exclude: Sequence[str]
) -> Iterator[str]:
    for name in (*unknown, *exclude):
        if name not in labels:
            yield f"There is no class {name!r}. {suggest(name, labels)}"
    if both := set(unknown) & set(exclude):
        yield f"{a_few(sorted(both))} cannot be both unknown and excluded."
    if len(known := labels - {*unknown, *exclude}) < 2:
        yield f"Two known classes are needed, and there is only {a_few(known) or 'none'}."


def _small_classes(known: pd.DataFrame) -> Iterator[str]:
    for label, count in known.groupby("label")["group"].nunique().items():
        if count < FOLDS:
            yield (
                f"Class {label!r} is too small to split: it has {count} of the {FOLDS} "
                "independent groups needed. Add samples, or use --exclude or --unknown."
            )


def _crossings(known: pd.DataFrame) -> Iterator[str]:
    crossing = known[known.groupby("group")["split"].transform("nunique") > 1]
    if len(crossing):
        pairs = crossing.drop_duplicates(["group", "split"]).groupby("group")["id"]
        yield (
            f"The given split leaks: {pairs.ngroups:,} groups or identical samples are in more "
            f"than one part ({a_few(pairs.agg(' and '.join), 3)}). Keep each in one part."
        )


def _fold_problems(task: Task, fold: int) -> Iterator[str]:
    where = f" in fold {fold}" if len(task.parts) > 1 else ""
    counts = task.counts(fold)
    for label in sorted(set(task.classes) - set(task.rows(fold, "train")["label"])):
        yield f"Class {label!r} has no training sample{where}. Use --unknown or --exclude for it."
    if not counts["known"]:
        yield f"There is no test sample of a known class{where}. Mark some rows as test."
    if task.unknown and not counts["near"]:
        yield (
            f"The unknown set 'near' is empty{where}: no test sample of {a_few(task.unknown)} is "
            "outside the training and validation groups. Hold out another class."
        )


def make_task(
    table: pd.DataFrame,
    protocol: ProtocolName = "grouped",
    folds: int = 1,
    split_seed: int = 0,
    unknown: Sequence[str] = (),
    exclude: Sequence[str] = (),
    first_fold: int = 0,
) -> Task:
    """Split a table of id, label, group and split, whose rows are in their official order."""
    refuse(list(_class_problems(set(table["label"]), unknown, exclude)))
    table = table[~table["label"].isin(exclude)]
    is_known = ~table["label"].isin(unknown).to_numpy()
    known = table[is_known]
    split: Literal["grouped", "paper", "given"] = "given" if any(table["split"]) else protocol
    if split != "grouped" and (folds > 1 or first_fold):
        raise OsrbenchError(f"The {split} split has one fold. Leave out --folds and --first-fold.")
    if split == "given":
        if protocol == "paper":
            raise OsrbenchError("This dataset keeps its own split. Leave out --protocol paper.")
        refuse(list(_crossings(known)))
        known_parts = [splits.given(known, split_seed)]
    elif split == "paper":
        known_parts = [splits.paper(known, split_seed)]
    else:
        refuse(list(_small_classes(known)))
        known_parts = splits.grouped(known, split_seed, folds, first_fold)

    ordered = in_hash_order(table)
    order = table.index.get_indexer(ordered.index)
    parts = []
    for of_known in known_parts:
        seen = table["group"].isin(known["group"][of_known != "test"]) & (split != "paper")
        usable = ~seen & table["split"].isin(["", "test"])
        of_all = np.where(usable, "test", "").astype(object)
        of_all[is_known] = of_known
        parts.append(of_all[order])
    task = Task(ordered, sorted(set(known["label"])), sorted(set(unknown)), parts, split)
    refuse([problem for fold in range(folds) for problem in _fold_problems(task, fold)])
    return task
