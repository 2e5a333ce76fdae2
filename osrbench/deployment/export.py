"""Save a fitted embedder and detector as a model folder."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from osrbench.contracts import registry
from osrbench.contracts.detector import Detector
from osrbench.contracts.features import Features
from osrbench.contracts.request import DatasetSpec, DetectorSpec
from osrbench.datasets.tables import column_name
from osrbench.deployment import layout
from osrbench.deployment.loading import Loaded, load
from osrbench.deployment.reading import joined
from osrbench.deployment.rules import HeldOut, in_words, set_rules
from osrbench.errors import OsrbenchError, a_few, exits_refused, refuse
from osrbench.features.arrays import Supplied
from osrbench.features.embedded import Embedded
from osrbench.features.fused import Fused
from osrbench.features.source import FoldFeatures
from osrbench.records.protection import wanted
from osrbench.records.provenance import describe
from osrbench.records.schema import DetectorInfo
from osrbench.records.store import build_record
from osrbench.reports.card import model_card
from osrbench.runner.detection import ask, fitted
from osrbench.runner.planning import Experiment, plan, unmet_needs
from osrbench.runner.scoring import score
from osrbench.storage import cache
from osrbench.storage.paths import expanded
from osrbench.storage.pickles import pickles_in
lazy from osrbench.deployment import graph


def _plugin_problems(experiment: Experiment, detector: Detector) -> Iterator[str]:
    about = DetectorInfo(**describe(detector))
    if "network" in detector.needs:
        yield f"{about.name} is fitted on images, and a model holds none. Choose another detector."
    yield from unmet_needs(detector, experiment)
    for plugin in [about, *[experiment.setup.embedder] * experiment.source.has_embedder]:
        if plugin.distribution is None:
            yield f"{plugin.name} must be an installed plugin for a model to load it."


def _unseen(experiment: Experiment, number: int, fold: FoldFeatures) -> Features:
    """A fold's validation samples and, if there are several folds, its known test samples too."""
    task = experiment.source.task
    rows = pd.concat([task.rows(number, "validation"), task.rows(number, "test")])
    labels = pd.Index(task.classes).get_indexer(pd.Index(rows["label"]))
    both = joined([fold.validation, fold.test]).replace(labels=labels, groups=rows["group"])
    return both.take(
        np.flatnonzero(labels >= 0)[: None if task.parts[1:] else len(fold.validation)]
    )


def _inputs(folder: Path, experiment: Experiment) -> dict[str, Any]:
    """Write what a model needs to read inputs, and give its part of the description."""
    if not isinstance(source := experiment.source, Fused):
        return {}
    unfused = source.unfused.features(0)
    layout.write_features(folder, layout.UNFUSED, unfused.train.take(slice(layout.REFERENCE_ROWS)))
    path = experiment.setup.dataset.options.get("path") or ""
    return {"fusion": source.fusion(0, unfused), "path_column": column_name(str(path))}


def _write(
    folder: Path,
    experiment: Experiment,
    folds: Sequence[FoldFeatures],
    detector: Detector,
    notice: str,
) -> None:
    if pickles := pickles_in(folder):
        raise OsrbenchError(
            f"The embedder saves a pickle ({a_few(pickles)}), and a model holds none."
        )
    fields, scores = score(experiment, folds, detector, DetectorInfo(**describe(detector)), {})
    record, _ = build_record(fields, scores, projection=b"")
    layout.write_features(folder, "train", folds[0].train)
    layout.write_features(folder, "validation", folds[0].validation)

    ready = [fitted(detector, experiment.context, each.train, each.validation) for each in folds]
    rate, source = experiment.request.reject_rate, experiment.source.unfused
    models = [HeldOut.of(ready[n], _unseen(experiment, n, f), rate) for n, f in enumerate(folds)]
    rules = set_rules(models, record.task.classes, wanted(record))
    reference = ask(ready[0], folds[0].validation.take(slice(layout.REFERENCE_ROWS)))
    description = rules.model_dump() | {
        "classes": record.task.classes,
        "logit_classes": (source.main.trained_classes or [])
        if isinstance(source, Supplied)
        else [],
        **_inputs(folder, experiment),
        "seed": record.seed,
        "notice": notice,
        "embedder": record.embedder,
        "detector": record.detector,
        "reference_scores": reference.scores.tolist(),
        "reference_classes": reference.ranking[:, 0].tolist(),
    }
    card = model_card(record, notice, [*in_words(rules, models[0])])
    layout.describe_files(folder, description, card)


def _loaded(folder: Path, experiment: Experiment, device: str) -> Loaded:
    source = experiment.source.unfused
    try:
        return load(
            folder, device, source.embedder.own_module if isinstance(source, Embedded) else None
        )
    except OsrbenchError as error:
        raise OsrbenchError(
            "The model would not load. A model holds no groups and no file that an option names, "
            f"so its detector cannot depend on them. Loading said: {error}"
        ) from error


def _save(
    experiment: Experiment, detector: Detector, notice: str, out: Path, overwrite: bool
) -> None:
    source = experiment.source
    weights = source.saved_embedder(0) if source.has_embedder else None
    folds = experiment.features()
    with layout.drafting(out, overwrite) as draft:
        if weights:
            shutil.copytree(weights, draft / layout.EMBEDDER)
        _write(draft, experiment, folds, detector, notice)
        _loaded(draft, experiment, experiment.context.device)


def export(
    dataset: DatasetSpec,
    detector: DetectorSpec,
    *,
    out: str | Path,
    overwrite: bool = False,
    notice: str = "",
    format: Literal["folder", "onnx"] = "folder",
    **options: Any,
) -> Path:
    """Save the model that `run` measures on the first fold, with its test figures.

    With several `folds`, all of them help to set its thresholds. `notice` is shown with every
    prediction, after the dataset's own. With `format="onnx"`, `out` is a file.
    """
    out = expanded(out).resolve()
    refuse(["A model is one detector. Name it."] * (detector == "all"))
    refuse(["--format must be folder or onnx."] * (format not in ("folder", "onnx")))
    with exits_refused(), cache.bounded():
        chosen = registry.create(Detector, detector)
        place = (graph if format == "onnx" else layout).place_problems(out, overwrite)
        experiment = plan({"dataset": dataset, **options}, None, place)
        experiment.require_place(out)
        refuse(list(_plugin_problems(experiment, chosen)))
        notice = f"{experiment.source.about.notice} {notice}".strip()
        if format == "folder":
            _save(experiment, chosen, notice, out, overwrite)
            return out
        graph.require_traceable(experiment.source, chosen)
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "model")
            _save(experiment, chosen, notice, folder, False)
            graph.write_graph(_loaded(folder, experiment, "cpu"), out)
    return out
