"""Turn a request into data, a task and an embedder, refusing all that cannot work beforehand."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from osrbench.contracts import registry
from osrbench.contracts.embedder import Embedder
from osrbench.contracts.features import HEAD
from osrbench.contracts.plugin import Context
from osrbench.datasets.arrays import SPACES, Arrays
from osrbench.datasets.manifest import Manifest, load_manifest, resolve
from osrbench.errors import OsrbenchError, a_few, refuse
from osrbench.metrics.threshold import too_few
from osrbench.protocols.far import FarSet
from osrbench.protocols.groups import find_groups
from osrbench.protocols.task import Task, make_task
from osrbench.records.provenance import describe
from osrbench.runner.machine import choose_context, libraries
from osrbench.runner.request import DEFAULT_EMBEDDER, Request, listed


@dataclass(frozen=True, eq=False)
class Experiment:
    """All of a run but its detectors. `embedder` is None for precomputed outputs."""

    request: Request
    manifest: Manifest
    task: Task
    far: Sequence[FarSet]
    embedder: Embedder | None
    context: Context
    notes: Sequence[str]

    @property
    def offers(self) -> set[str]:
        """The arrays that detectors will find."""
        dataset = self.manifest.dataset
        if isinstance(dataset, Arrays) and dataset.trained_classes:
            return set(dataset.outputs.arrays)
        return {*SPACES, *HEAD, *(self.embedder.spaces if self.embedder else ())}

    @cached_property
    def far_rows(self) -> dict[str, pd.DataFrame]:
        """Each far set's samples, with group numbers that no other set has."""
        rows, last = {}, self.task.table
        for far in self.far:
            last = far.table.assign(group=far.table["group"] + last["group"].max() + 1)
            rows[far.manifest.name] = last
        return rows

    @cached_property
    def description(self) -> dict[str, Any]:
        """The part of the record that is known before any work."""
        request, task, embedder = self.request, self.task, self.embedder
        if embedder:
            about = describe(embedder)
            about |= {"family": embedder.family(), "pretraining": embedder.pretraining()}
        else:
            about = describe(self.manifest.dataset) | {"name": "precomputed", "options": {}}
            about |= {"changed": [], "family": "precomputed", "pretraining": "unknown"}
        options = {
            "folds": request.folds,
            "split_seed": request.split_seed,
            "unknown": list(task.unknown),
            "exclude": sorted(set(map(str, listed(request.exclude)))),
            "group_by": request.group_by,
            "reject_rate": request.reject_rate,
        }
        return {
            "seed": request.seed,
            "dataset": _describe_data(self.manifest, len(self.manifest.samples)),
            "far": [_describe_data(f.manifest, len(f.table)) | {"hash": f.hash} for f in self.far],
            "protocol": {"name": request.protocol, "options": options},
            "embedder": about,
            "task": task.description,
            "notes": list(self.notes),
            "environment": {
                "device": self.context.device.partition(":")[0],
                "precision": embedder.number_format() if embedder else "as given",
                "libraries": libraries(),
            },
        }


def _describe_data(manifest: Manifest, size: int) -> dict[str, Any]:
    return describe(manifest.dataset) | {
        "name": manifest.name,
        "fingerprint": manifest.fingerprint,
        "copy": manifest.copy,
        "licence": manifest.dataset.licence,
        "size": size,
        "breakdowns": list(manifest.dataset.breakdowns),
    }


@contextmanager
def _collecting(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except OsrbenchError as error:
        problems += error.problems


def _unknown_classes(request: Request, manifest: Manifest) -> list[str]:
    asked = [str(name) for name in listed(request.unknown)]
    if request.unknown is None:
        if not (manifest.dataset.unknown or listed(request.far)):
            raise OsrbenchError(
                f"Say which classes of {manifest.name} to hold out with --unknown CLASS, or keep "
                f"all with --unknown none. It has {a_few(sorted(set(manifest.table['label'])), 12)}."
            )
        return [name for name in manifest.dataset.unknown if name not in listed(request.exclude)]
    return [] if asked == ["none"] else asked


def _output_problems(dataset: Arrays, task: Task, far: Sequence[FarSet]) -> Iterator[str]:
    if "logits" in dataset.outputs.arrays and "validation" not in set(task.table["split"]):
        yield (
            f"{dataset.path.name} has logits, so a model was trained on some of its rows. Add a "
            "split array of train, validation and test, with validation rows that it never saw."
        )
    if seen := sorted(set(dataset.trained_classes or ()) - set(task.classes)):
        yield (
            f"{dataset.path.name} has logits, and {a_few(seen)} among its training rows. "
            "A class that the model was trained on cannot be unknown or excluded."
        )
    shapes = {n: dataset.outputs[n].shape[1] for n in SPACES if n in dataset.outputs.arrays}
    for each in far:
        if isinstance(other := each.manifest.dataset, Arrays):
            theirs = {n: a.shape[-1] for n, a in other.outputs.arrays.items()}
            if wrong := [name for name, width in shapes.items() if theirs.get(name) != width]:
                yield f"{each.manifest.name} needs {a_few(wrong)} as wide as {dataset.path.name}'s."


def _notes(manifest: Manifest, task: Task, embedder: Embedder | None) -> Iterator[str]:
    if sharing := task.counts(0)["sharing_a_group"]:
        yield (
            f"{sharing:,} of the {task.counts(0)['known']:,} known test images share a group with "
            "training or validation, which can flatter the figures."
        )
    if embedder is None and task.split != "given":
        yield "No split was given: the figures hold only if the model never trained on these rows."
    if embedder and task.unknown:
        pretraining = embedder.pretraining()
        if any(source in pretraining for source in manifest.dataset.seen_by):
            yield f"The backbone's pretraining, {pretraining}, may have seen the unknown classes."


def prepare(
    request: Request, problems: Sequence[str] = (), pixels: bool = True, download: bool = True
) -> Experiment:
    """Raises one error with every problem that it finds, and with those already known.

    Without `pixels`, the images are not decoded for the embedder.
    """
    dataset = resolve(request.dataset)
    embedder = None
    if not isinstance(dataset, Arrays):
        embedder = registry.create(
            Embedder, request.embedder or dataset.embedder or DEFAULT_EMBEDDER
        )
    elif request.embedder:
        raise OsrbenchError(f"{dataset.path.name} holds embeddings already. Leave out --embedder.")
    context = choose_context(request.device, request.seed)
    data_dir = Path(request.data_dir) if request.data_dir else None
    manifest = load_manifest(dataset, data_dir, download=download)
    others = [
        load_manifest(spec, data_dir, far=True, download=download) for spec in listed(request.far)
    ]
    found = [*problems, *(problem for each in (manifest, *others) for problem in each.problems)]
    if len({other.name for other in others}) < len(others):
        found.append("Two far sets have the same name. Give each once.")

    identities = list(manifest.digests) if manifest.own else None
    with _collecting(found):
        identities = manifest.identities() if manifest.own else None
    for each in (manifest, *others):
        with _collecting(found):
            if embedder and pixels:
                each.decode(embedder.image_size)
    with _collecting(found):
        groups, notes = find_groups(manifest, request.group_by, identities)
        task = make_task(
            manifest.table.assign(group=groups),
            request.protocol,
            request.folds,
            request.split_seed,
            _unknown_classes(request, manifest),
            [str(name) for name in listed(request.exclude)],
        )
        found += too_few(
            min(int((p == "validation").sum()) for p in task.parts), request.reject_rate
        )
        far = sorted(map(FarSet.of, others), key=lambda each: each.manifest.name)
        found += [problem for each in far for problem in each.problems(manifest, task)]
        if isinstance(dataset, Arrays):
            found += _output_problems(dataset, task, far)
    refuse(list(dict.fromkeys(found)))

    embedder = embedder.fresh(context) if embedder else None
    notes += _notes(manifest, task, embedder)
    return Experiment(request, manifest, task, far, embedder, context, notes)
