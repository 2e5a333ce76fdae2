"""Save a fitted embedder and detector as a model folder."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from osrbench.contracts import registry
from osrbench.contracts.detector import Detector
from osrbench.contracts.request import DatasetSpec, DetectorSpec
from osrbench.deployment import layout
from osrbench.deployment.model import Model
from osrbench.errors import OsrbenchError, a_few, refuse
from osrbench.features.source import FoldFeatures
from osrbench.records.provenance import describe
from osrbench.records.schema import DetectorInfo, Record
from osrbench.records.store import build_record
from osrbench.reports.card import model_card
from osrbench.runner.detection import ask, fitted
from osrbench.runner.planning import Experiment, plan, unmet_needs
from osrbench.runner.projection import projection
from osrbench.runner.scoring import score
from osrbench.storage import atomic, cache
from osrbench.storage.hashing import file_digests
from osrbench.storage.pickles import pickles_in


def _folder_problems(out: Path, overwrite: bool) -> Iterator[str]:
    yield from atomic.unwritable(out.absolute().parent)
    if out.is_file() or (out.exists() and any(out.iterdir())):
        ours = {layout.DESCRIPTION, layout.CARD, layout.EMBEDDER, ".DS_Store"}
        ours |= {"train.safetensors", "validation.safetensors"}
        if not (out / layout.DESCRIPTION).exists() or {p.name for p in out.iterdir()} - ours:
            yield f"{out} holds files that are no model's. Choose another folder with --out."
        elif not overwrite:
            yield f"{out} is a model already. Add --overwrite to replace it."


def _plugin_problems(experiment: Experiment, detector: Detector) -> Iterator[str]:
    yield from unmet_needs(detector, experiment)
    if not experiment.source.has_embedder:
        yield "These features have no embedder, so no model could read a photo. Export from images."
        return
    for plugin in (experiment.setup.embedder, DetectorInfo(**describe(detector))):
        if plugin.distribution is None:
            yield f"{plugin.name} must be an installed plugin for a model to load it."


def _write(
    folder: Path, experiment: Experiment, fold: FoldFeatures, detector: Detector, record: Record
) -> None:
    if pickles := pickles_in(folder):
        raise OsrbenchError(
            f"The embedder saves a pickle ({a_few(pickles)}), and a model holds none."
        )
    layout.write_features(folder, "train", fold.train)
    layout.write_features(folder, "validation", fold.validation)
    ready = fitted(detector, experiment.context, fold.train, fold.validation)
    reference = ask(ready, fold.validation.take(slice(layout.REFERENCE_ROWS)))
    description = layout.Description(
        model_version=1,
        classes=record.task.classes,
        threshold=record.thresholds[0],
        seed=record.seed,
        notice=experiment.source.about.notice,
        embedder=record.embedder,
        detector=record.detector,
        reference_scores=reference.scores.tolist(),
        reference_classes=reference.ranking[:, 0].tolist(),
        files=file_digests(folder),
    )
    (folder / layout.DESCRIPTION).write_text(description.model_dump_json(indent=1), "utf-8")
    (folder / layout.CARD).write_text(model_card(record, description.notice), "utf-8")
    try:
        Model(folder, experiment.context.device)
    except OsrbenchError as error:
        raise OsrbenchError(
            "The model would not load. A model holds no groups and no file that an option names, "
            f"so its detector cannot depend on them. Loading said: {error}"
        ) from error


def export(
    dataset: DatasetSpec,
    detector: DetectorSpec,
    *,
    out: str | Path,
    overwrite: bool = False,
    **options: Any,
) -> Path:
    """Save the model that `run` measures on the first fold, with its test figures."""
    out = Path(out).expanduser().resolve()
    if options.get("folds", 1) != 1 or detector == "all":
        raise OsrbenchError("A model is one detector on one fold.")
    chosen = registry.create(Detector, detector)
    with cache.bounded():
        experiment = plan(
            {"dataset": dataset, **options}, None, list(_folder_problems(out, overwrite))
        )
        refuse(list(_plugin_problems(experiment, chosen)))
        weights = experiment.source.saved_embedder(0)
        [fold] = experiment.features()
        fields, scores = score(experiment, [fold], chosen, DetectorInfo(**describe(chosen)), {})
        record, _ = build_record(fields, scores, projection(experiment.source.task, fold))
        with atomic.write_folder(out) as draft:
            shutil.copytree(weights, draft / layout.EMBEDDER)
            _write(draft, experiment, fold, chosen, record)
    return out
