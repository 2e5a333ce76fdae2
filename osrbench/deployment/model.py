"""Ask an exported model about samples."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from osrbench.contracts.request import REJECT_RATE, DatasetSpec, Request
from osrbench.deployment.loading import load
from osrbench.deployment.reading import Batch, Inputs
from osrbench.errors import OsrbenchError, refuse
from osrbench.records.schema import Record
from osrbench.storage import atomic
from osrbench.storage.outputs import RESULTS
from osrbench.storage.paths import expanded
lazy from osrbench.deployment import assessment, revising
lazy from osrbench.deployment.labelled import labelled


@dataclass(frozen=True)
class Prediction:
    path: str
    """For a sample that is no file, its place in the input."""
    predicted: str
    """The likeliest known class, even when the image is rejected."""
    top3: list[str]
    score: float
    threshold: float
    rejected: bool
    """Whether the image belongs to a new class."""
    probabilities: dict[str, float]
    """Of each known class, if the image belongs to one of them."""
    refer: str
    """Why a person should look at it. Empty if there is no reason."""


class SomeUnreadable(OsrbenchError):
    """Some inputs could not be read. `predictions` holds those of the others."""

    predictions: Sequence[Prediction] = ()


class Model:
    """An exported model. Loading needs no network and no dataset.

    `module` is your own network, or "package.module:factory", if the model was made from one.
    """

    def __init__(self, folder: str | Path, device: str = "auto", *, module: object = None) -> None:
        self._device, self._module = device, module
        self._loaded = load(expanded(folder), device, module)
        self.folder, self.description = self._loaded.folder, self._loaded.about
        self.classes = self._loaded.decider.classes

    def predict(self, paths: Inputs) -> list[Prediction]:
        """A prediction for each file, image below a folder, Pillow image, array or file's bytes.

        A model that was fitted on arrays takes an .npz, `Features` or a dict of arrays instead.
        A model with inputs takes a table's file, a DataFrame or a dict for each sample, with
        `path` or `image` and each of its columns.
        """
        problems: list[str] = []
        found = [
            p for batch in self._loaded.read(paths, problems) for p in self._predictions(batch)
        ]
        if problems:
            error = SomeUnreadable(*problems)
            error.predictions = found
            raise error
        return found

    def _predictions(self, batch: Batch) -> list[Prediction]:
        decisions, limit = self._loaded.decider(batch.samples), self.description.threshold
        likeliest = [[self.classes[number] for number in row] for row in decisions.ranking]
        return [
            Prediction(
                *(name, top[0], top, score, limit, score > limit),
                dict(zip(self.classes, decisions.chances[row].tolist(), strict=True)),
                "; ".join(why for why, holds in decisions.referrals.items() if holds[row]),
            )
            for row, (name, top, score) in enumerate(
                zip(batch.names, likeliest, decisions.scores.tolist(), strict=True)
            )
        ]

    def enrol(
        self, name: str, images: Inputs, out: str | Path | None = None, overwrite: bool = False
    ) -> Model:
        """A model that knows one more class, saved in `out` if that is given. This one is kept."""
        return self._revised(out, overwrite, lambda: revising.enrolled(self._loaded, name, images))

    def assess(
        self,
        dataset: DatasetSpec,
        out: str | Path = RESULTS,
        *,
        group_by: str | None = None,
        data_dir: str | Path | None = None,
    ) -> Record:
        """Score all of a labelled dataset with the model as it is, and write a record in `out`."""
        folder = expanded(out)
        refuse(atomic.unwritable(folder))
        data = labelled(self._loaded, dataset, group_by, data_dir, folder)
        return assessment.assess(self._loaded, data, group_by, folder)

    def recalibrate(
        self,
        dataset: DatasetSpec,
        out: str | Path | None = None,
        overwrite: bool = False,
        *,
        reject_rate: float = REJECT_RATE,
        protect: Sequence[str] | None = None,
        group_by: str | None = None,
        data_dir: str | Path | None = None,
    ) -> Model:
        """A model whose thresholds and probabilities are set on a labelled dataset."""
        Request(reject_rate=reject_rate)

        def revise() -> revising.Revision:
            data = labelled(
                self._loaded, dataset, group_by, data_dir, expanded(out) if out else None
            )
            return revising.recalibrated(self._loaded, data, reject_rate, protect)

        return self._revised(out, overwrite, revise)

    def _revised(
        self, out: str | Path | None, overwrite: bool, revise: Callable[[], revising.Revision]
    ) -> Model:
        folder = revising.destination(self._loaded, out, overwrite) if out else None
        revision = revise()
        folder = folder or Path(tempfile.mkdtemp(), "model")
        revising.write(self._loaded, revision, folder, overwrite)
        model = Model(folder, self._device, module=self._module)
        if not out:
            weakref.finalize(model, shutil.rmtree, folder.parent, ignore_errors=True)
        return model


def predict(
    model: str | Path, images: Inputs, device: str = "auto", *, module: object = None
) -> list[Prediction]:
    """Load a model and use it once."""
    return Model(model, device, module=module).predict(images)
