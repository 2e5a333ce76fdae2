"""Load a model's folder, and refuse one whose decisions would not be those that were exported."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from osrbench.contracts import registry
from osrbench.contracts.detector import Detector
from osrbench.contracts.embedder import Embedder
from osrbench.contracts.features import Features
from osrbench.contracts.plugin import Context
from osrbench.deployment import layout
from osrbench.deployment.decisions import Decider
from osrbench.deployment.enrolment import OldClasses
from osrbench.deployment.reading import ArrayReader, ImageReader
from osrbench.errors import OsrbenchError, refuse
from osrbench.metrics.probabilities import fit_calibration
from osrbench.runner.detection import ask, fitted
from osrbench.runner.machine import choose_context
from osrbench.storage.hashing import plain
lazy from osrbench.deployment.forms import FormReader

type Reader = ImageReader | ArrayReader | FormReader


@dataclass(frozen=True)
class Loaded:
    folder: Path
    about: layout.Description
    context: Context
    train: Features
    validation: Features
    decider: Decider
    read: Reader


def _drift(about: layout.Description, detector: Detector, validation: Features) -> float:
    """How far rounding on this machine moves the scores."""
    again = ask(detector, validation.take(slice(len(about.reference_scores))))
    tolerance = 1e-3 * np.ptp(about.reference_scores)
    if not (
        np.allclose(again.scores, about.reference_scores, rtol=1e-4, atol=tolerance)
        and again.ranking[:, 0].tolist() == about.reference_classes
    ):
        raise OsrbenchError(
            f"{about.detector.name} no longer gives this model's stored scores, so its "
            f"threshold does not hold. Install {about.detector.distribution} "
            f"{about.detector.version} as it was, or export the model again."
        )
    return float(np.abs(again.scores - about.reference_scores).max())


def _first_version(
    folder: Path, about: layout.Description, detector: Detector, validation: Features, drift: float
) -> layout.Description:
    """It has no checksum. But its classes are sorted, and its threshold is a validation score."""
    if about.classes != sorted({*about.classes}) or len(about.classes) != len(validation.logits.T):
        raise layout.edited(folder, "classes")
    fixed = detector.fixed_threshold()
    possible = ask(detector, validation).scores if fixed is None else np.array([fixed])
    if np.abs(possible - about.threshold).min() > 10 * drift + 1e-5 * np.ptp(possible):
        raise layout.edited(folder, "threshold")
    calibration = fit_calibration(validation.logits, validation.labels)
    return about.model_copy(update={"calibration": plain(calibration), "unnumbered": True})


def load(folder: Path, device: str, module: object) -> Loaded:
    about = layout.read_description(folder)
    # Looking for a GPU imports torch, which scoring arrays does not need.
    on_cpu = about.takes_arrays and device in ("auto", "cpu")
    context = Context(about.seed) if on_cpu else choose_context(device, about.seed)
    train = layout.read_features(folder, "train")
    validation = layout.read_features(folder, "validation", len(train))
    detector = registry.build(Detector, about.detector.name, about.detector.options)
    unnumbered = about.unnumbered or about.model_version == 1
    detector.revision = 0 if unnumbered else about.detector.revision  # whose scores set the rules
    detector = fitted(detector, context, train, validation)
    drift = _drift(about, detector, validation)
    if about.model_version == 1:
        about = _first_version(folder, about, detector, validation, drift)
    decider = Decider(detector, about, about.classes)
    if about.enrolled:
        enrolled = layout.read_features(folder, "enrolled")
        decider.enrol(about.enrolled, enrolled, OldClasses(train, validation))

    unfused = layout.read_features(folder, layout.UNFUSED) if about.fusion else train
    read: ImageReader | ArrayReader = ArrayReader(about, unfused)
    if about.takes_arrays:
        refuse([] if module is None else ["This model scores arrays. Leave out the module."])
    else:
        embedder = registry.build(Embedder, about.embedder.name, about.embedder.options)
        embedder = embedder.with_module(module).fresh(context)
        embedder.load(folder / layout.EMBEDDER)
        read = ImageReader(embedder, about, unfused)
    reader = FormReader(read, about.fusion, about.path_column) if about.fusion else read
    return Loaded(folder, about, context, train, validation, decider, reader)
