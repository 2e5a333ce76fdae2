"""Make a new model from an exported one, with one more class or with other thresholds."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from osrbench.contracts.features import Features
from osrbench.contracts.request import listed
from osrbench.datasets.spelling import as_spelt, tidy
from osrbench.deployment import layout
from osrbench.deployment.enrolment import COST
from osrbench.deployment.labelled import Labelled
from osrbench.deployment.loading import Loaded
from osrbench.deployment.reading import Inputs, joined
from osrbench.deployment.rules import HeldOut, in_words, set_rules
from osrbench.errors import a_few, refuse
from osrbench.records.protection import chosen
from osrbench.reports.card import amended
from osrbench.storage.paths import expanded


class Revision(NamedTuple):
    changes: dict[str, Any]
    news: list[str]
    """For the model card."""
    enrolled: Features | None = None


def destination(model: Loaded, out: str | Path, overwrite: bool) -> Path:
    """Ask before any work is done."""
    path, old = expanded(out).resolve(), model.folder.resolve()
    if path.is_relative_to(old):
        refuse([f"The model {model.folder} stays as it is. Choose another folder with --out."])
    refuse(layout.place_problems(path, overwrite))
    return path


def write(model: Loaded, revision: Revision, out: Path, overwrite: bool) -> None:
    changes, news, samples = revision
    card = model.folder / layout.CARD
    text = card.read_text("utf-8", "replace") if card.is_file() else ""
    with layout.drafting(out, overwrite) as draft:
        for name in model.about.files:
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(model.folder / name, draft / name)
        if samples:
            layout.write_features(draft, "enrolled", samples)
        layout.describe_files(draft, model.about.model_dump() | changes, amended(text, news))


def enrolled(model: Loaded, name: str, images: Inputs) -> Revision:
    about, problems = model.about, list[str]()
    protected = [each.name for each in about.protections]
    [name] = as_spelt([tidy(str(name))], [*protected, *about.classes, *about.enrolled])
    refuse([] if name else ["Give the class a name."])
    refuse([f"The model was trained on {name}. Name a new class."] * (name in about.classes))
    parts = [batch.samples for batch in model.read(images, problems)]
    refuse(problems or ([] if parts else [f"Give at least one sample of {name}."]))

    names = [*dict.fromkeys([*about.enrolled, name])]
    points = np.unique(joined(parts).features, axis=0)  # a photo given twice counts once
    labels = np.full(len(points), names.index(name))
    if about.enrolled:
        earlier = layout.read_features(model.folder, "enrolled")
        points, labels = np.vstack([earlier.features, points]), np.r_[earlier.labels, labels]
    news = [
        f"{name} was enrolled from {np.sum(labels == names.index(name)):,} samples, with no "
        "training. How often it is recognised was not measured, and its probability is a guide.",
        f"Enrolled classes may cost the others about {100 * COST:g} points of top-1. They take no "
        "sample that is named as a protected class, and undo no referral that protects one.",
        "All figures below were measured before this enrolment.",
    ]
    return Revision({"enrolled": names}, news, Features(points, labels=labels))


def recalibrated(
    model: Loaded, data: Labelled, reject_rate: float, protect: Sequence[str] | None
) -> Revision:
    about = model.about
    data.require_unseen(model, model.train, "set its thresholds")
    labels = pd.Index(about.classes).get_indexer(pd.Index(data.table["label"]))
    known = data.samples.replace(labels=labels, groups=data.table["group"]).take(labels >= 0)
    rates = {each.name: each.rate for each in about.protections}
    if protect is not None:
        rates = chosen(listed(protect), [], about.classes, about.enrolled) or {}
    absent = [name for number, name in enumerate(about.classes) if number not in known.labels]
    if absent:
        refuse(
            [f"{data.manifest.name} has no sample of {a_few(absent)} to calibrate on. Add some."]
        )
    held_out = HeldOut.of(model.decider.detector, known, reject_rate)
    rules = set_rules([held_out], about.classes, rates)
    news = [
        f"The thresholds and probabilities were set anew on {data.manifest.name}.",
        *in_words(rules, held_out),
        "All figures below were measured before that, with the old thresholds. Measure the new "
        "ones on other patients.",
    ]
    return Revision(rules.model_dump(), news)
