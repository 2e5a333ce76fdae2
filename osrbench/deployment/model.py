"""Load an exported model, and ask it about photos."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from osrbench.contracts import registry
from osrbench.contracts.detector import Detector
from osrbench.contracts.embedder import Embedder
from osrbench.contracts.features import HEAD
from osrbench.contracts.request import listed
from osrbench.datasets.images import Images, Unreadable, read_all
from osrbench.datasets.listing import is_image, walk
from osrbench.deployment import layout
from osrbench.errors import OsrbenchError, a_few, refuse
from osrbench.features.probe import with_head
from osrbench.features.source import valid_features
from osrbench.records.store import read_json
from osrbench.runner.detection import ask, fitted
from osrbench.runner.machine import choose_context
from osrbench.storage.hashing import file_digests

ImagePaths = str | Path | Sequence[str | Path]


@dataclass(frozen=True)
class Prediction:
    path: str
    predicted: str
    """The likeliest known class, even when the image is rejected."""
    top3: list[str]
    score: float
    threshold: float
    rejected: bool
    """Whether the image belongs to a new class."""


def _read_description(folder: Path) -> layout.Description:
    about = read_json(layout.Description, folder / layout.DESCRIPTION, "model")
    present = file_digests(folder)
    if damaged := [name for name, hashed in about.files.items() if present.get(name) != hashed]:
        raise OsrbenchError(
            f"{folder} has missing or damaged files: {a_few(damaged)}. Copy it again."
        )
    return about


def _image_files(paths: ImagePaths) -> Iterator[Path]:
    for path in map(Path, listed(paths)):
        found = [file for file in walk(path) if is_image(file)] if path.is_dir() else [path]
        refuse([] if found else [f"There are no images in {path}."])
        yield from found


class Model:
    """An exported model. Loading needs no network and no dataset."""

    def __init__(self, folder: str | Path, device: str = "auto") -> None:
        folder = Path(folder).expanduser()
        self.description = about = _read_description(folder)
        context = choose_context(device, about.seed)
        train = layout.read_features(folder, "train")
        validation = layout.read_features(folder, "validation", len(train))
        detector = registry.build(Detector, about.detector.name, about.detector.options)
        detector.revision = about.detector.revision  # its threshold is for that one's scores
        self._detector = fitted(detector, context, train, validation)
        self._head = {name: train[name] for name in HEAD if about.embedder.linear_probe}

        again = ask(self._detector, validation.take(slice(len(about.reference_scores))))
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
        embedder = registry.build(Embedder, about.embedder.name, about.embedder.options)
        self._embedder = embedder.fresh(context)
        self._embedder.load(folder / layout.EMBEDDER)

    def predict(self, paths: ImagePaths) -> list[Prediction]:
        """A prediction for each file, and for each image below each folder."""
        about, files = self.description, list(_image_files(paths))
        if not files:
            return []
        images = Images.of(files, self._embedder.image_size)
        try:
            features = valid_features(self._embedder.embed(images), len(files), about.embedder.name)
        except Unreadable:
            read_all(images, Images.identities, "Looking for more unreadable images")
            raise
        answers = ask(self._detector, with_head(features, self._head))
        likeliest = np.array(about.classes)[answers.ranking].tolist()
        return [
            Prediction(str(file), top[0], top, score, about.threshold, score > about.threshold)
            for file, top, score in zip(files, likeliest, answers.scores.tolist(), strict=True)
        ]


def predict(model: str | Path, images: ImagePaths, device: str = "auto") -> list[Prediction]:
    """Load a model and use it once."""
    return Model(model, device).predict(images)
