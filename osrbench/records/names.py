"""A record's name: a slug, and a hash of all that was asked for."""

import re
from typing import Any

from osrbench.records.schema import Record
from osrbench.storage.hashing import digest

ASKED = {"seed", "dataset", "far", "protocol", "embedder", "task", "notes", "environment"}
FOUND_BY_FITTING = {"chosen", "linear_probe", "calibrated"}


def slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:40]


def name_for(experiment: dict[str, Any], detector: dict[str, Any], metric_version: int) -> str:
    names = (experiment["dataset"]["name"], experiment["embedder"]["name"], detector["name"])
    return "_".join([*map(slug, names), digest(experiment, detector, metric_version)[:12]])


def name_of(record: Record) -> str:
    """The name that the record's own fields call for."""
    fields = record.model_dump(
        mode="json",
        include=ASKED | {"detector"},
        exclude={"embedder": FOUND_BY_FITTING, "detector": FOUND_BY_FITTING},
        exclude_unset=True,
    )
    detector = fields.pop("detector")
    return name_for(fields, detector, record.metric_version)
