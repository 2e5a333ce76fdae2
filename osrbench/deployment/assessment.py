"""A record of how an exported model does on another site's labelled samples."""

from pathlib import Path

import numpy as np
import pandas as pd

from osrbench.contracts.features import Features
from osrbench.contracts.request import Request
from osrbench.datasets.inputs import values_of
from osrbench.deployment import layout
from osrbench.deployment.decisions import UNLIKE
from osrbench.deployment.labelled import Labelled
from osrbench.deployment.loading import Loaded
from osrbench.errors import refuse
from osrbench.features.source import describe_data
from osrbench.metrics.probabilities import kept_columns
from osrbench.metrics.protected import protection_column
from osrbench.protocols.task import Task
from osrbench.records import parquet
from osrbench.records.provenance import libraries
from osrbench.records.schema import FeaturesInfo, ProtocolInfo, Record, Setup
from osrbench.records.store import FILES, build_record, checksum, write_record
from osrbench.runner.projection import projected
from osrbench.runner.scoring import Scores, answer_columns, record_fields
from osrbench.storage.hashing import digest
from osrbench.storage.outputs import foreign

NOTE = "Scored with the exported model {}, whose own thresholds were applied as they are."


def _scores(model: Loaded, data: Labelled, task: Task) -> pd.DataFrame:
    decisions, rows, about = model.decider(data.samples), data.table, model.about
    columns = answer_columns(rows, decisions.scores, decisions.ranking, task.classes)
    rejected = decisions.scores > about.threshold
    columns |= {"fold": 0, "part": "test", "set": task.sets(rows), "rejected": rejected}
    for name in data.manifest.dataset.breakdowns:
        columns[f"attribute.{name}"] = data.manifest.attribute(name)
    labels = pd.Index(task.classes).get_indexer(pd.Index(rows["label"]))
    columns |= kept_columns(decisions.chances, labels)
    # A sample that an enrolled class saved from rejection is referred all the same.
    saved = decisions.referrals[UNLIKE] & ~rejected
    for each in about.protections:
        column = protection_column(
            each.name, each.rate, 1.0 if each.threshold is None else each.threshold
        )
        columns[column] = np.where(saved, 1.0, decisions.risks[each.name])
    return pd.DataFrame(columns).sort_values(["set", "id"], ignore_index=True)


def _setup(model: Loaded, data: Labelled, task: Task, group_by: str | None) -> Setup:
    about, name = model.about, model.folder.resolve().name
    counts = task.counts(0) | {"train": len(model.train)}
    values = values_of((sample.attributes for sample in data.manifest.samples), about.inputs)
    return Setup.model_validate(
        {
            "seed": about.seed,
            "dataset": describe_data(data.manifest, len(data.table)),
            "far": [],
            "protocol": ProtocolInfo.of(Request(group_by=group_by), task.unknown),
            "embedder": about.embedder,
            "features": FeaturesInfo(origin="supplied", name=name, hash=checksum(about)),
            "inputs": about.inputs,
            "inputs_hash": digest(values.to_numpy().tolist()) if about.inputs else None,
            "protect": {each.name: each.rate for each in about.protections},
            "task": task.description | {"counts": [counts]},
            "notes": [NOTE.format(name), *data.notes],
            "environment": {
                "device": model.context.device.partition(":")[0],
                "precision": "as exported",
                "libraries": libraries(),
            },
        }
    )


def assess(model: Loaded, data: Labelled, group_by: str | None, out: Path) -> Record:
    about, classes, rows = model.about, model.decider.classes, data.table
    seen = [model.train, model.validation]
    seen += [layout.read_features(model.folder, "enrolled")] if about.enrolled else []
    points = np.vstack([each.features for each in seen])
    data.require_unseen(model, Features(points), "measure it")

    unknown = sorted({*rows["label"]} - {*classes})
    task = Task(rows, classes, unknown, [np.full(len(rows), "test")], "given")
    scores = Scores(_scores(model, data, task), [about.threshold], False, about.detector.chosen[:1])
    fields = record_fields(_setup(model, data, task, group_by), about.detector, scores, {})
    hashed = digest(checksum(about), data.manifest.fingerprint)
    train = pd.DataFrame({"label": np.array(classes)[model.train.labels]})
    parts = [("train", train, model.train), (task.sets(rows), rows, data.samples)]
    fields["features_hash"], picture = hashed, parquet.encode(projected(parts, hashed))
    record, files = build_record(fields, scores.table, projection=picture)
    refuse(foreign(out / record.name, FILES))
    return write_record(out, record, files)
