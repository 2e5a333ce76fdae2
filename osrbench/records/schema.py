"""The content of record.json."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, PrivateAttr

from osrbench.contracts.request import Request
from osrbench.metrics.protected import protection_column

Hash = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Share = Annotated[float, Field(ge=0, le=1)]


def if_any(default: Any, description: str) -> Any:
    """A field that is written only when it has a value, so that other files stay as they were."""
    return Field(default=default, description=description, exclude_if=lambda value: not value)


class Strict(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True, serialize_by_alias=True
    )


class Metric(Strict):
    """A fraction and its 95% interval."""

    value: Share
    low: Share
    high: Share


class PluginInfo(Strict):
    name: str
    options: dict[str, JsonValue] = Field(description="Every option, defaults included.")
    changed: list[str] = Field([], description="The options that differ from their defaults.")
    revision: int = Field(1, ge=1, description="Raised by its author when its results change.")
    distribution: str | None = Field(description="Null for an unregistered plugin.")
    version: str | None
    code: Hash = Field(description="Of the plugin's source; random where that cannot be read.")
    citation: str

    def spec(self) -> str:
        """As a command takes it, with the changed options."""
        options = [
            f"{key}={str(value).lower() if value is None or isinstance(value, bool) else value}"
            for key, value in self.options.items()
            if key in self.changed
        ]
        return f"{self.name}:{','.join(options)}" if options else self.name


class DatasetInfo(PluginInfo):
    fingerprint: Hash = Field(description="Of the images, ids and labels.")
    copy_kind: Literal["official", "copy", "partial", "own"] = Field(alias="copy")
    licence: str
    size: int
    breakdowns: list[str] = Field(description="Each has a column attribute.<name> in the scores.")
    class_names: dict[str, str] = Field({}, description="The full name of each class, if known.")
    dangerous: list[str] = Field([], description="The classes that are protected by default.")


class FarInfo(DatasetInfo):
    hash: Hash = Field(description="Of the ids and groups that were scored.")


class EmbedderInfo(PluginInfo):
    family: Literal["siamese", "softmax", "frozen", "precomputed"]
    pretraining: str
    linear_probe: bool = Field(False, description="Whether the core fitted the logits' head.")
    chosen: list[dict[str, JsonValue]] = Field([], description="What fitting decided, by fold.")


class DetectorInfo(PluginInfo):
    calibrated: bool = Field(True, description="False if the detector fixed the thresholds.")
    chosen: list[dict[str, JsonValue]] = Field([], description="What fitting decided, by fold.")


class ProtocolOptions(Strict):
    folds: int = Field(ge=1, le=5)
    first_fold: int = Field(default=0, ge=0, le=4)
    split_seed: int = Field(ge=0)
    unknown: list[str]
    exclude: list[str]
    group_by: str | None
    reject_rate: float = Field(gt=0, lt=1)


class ProtocolInfo(Strict):
    name: Literal["grouped", "paper"]
    options: ProtocolOptions

    @classmethod
    def of(cls, request: Request, unknown: Sequence[str]) -> ProtocolInfo:
        asked = {name: getattr(request, name) for name in ProtocolOptions.model_fields}
        return cls.model_validate(
            {"name": request.protocol, "options": asked | {"unknown": unknown}}
        )


class Counts(Strict):
    train: int
    validation: int
    known: int
    near: int
    sharing_a_group: int = Field(description="Known test samples with a group seen in fitting.")


class TaskInfo(Strict):
    hash: Hash
    split: Literal["grouped", "paper", "given"]
    classes: list[str]
    counts: list[Counts] = Field(description="By fold.")


class Confusion(Strict):
    """Test counts over all folds. The columns are the task's classes, then "new"."""

    known: dict[str, list[int]] = Field(description="A row for each class.")
    new: dict[str, list[int]] = Field(description="A row for each unknown set.")


class Protection(Strict):
    """A protected class, and what became of its test samples over all folds."""

    name: str = Field(description="A class, or several joined by plus signs.")
    rate: float = Field(gt=0, lt=1, description="The share of it to be named or referred.")
    thresholds: list[float] = Field(
        description="By fold: a probability this high is referred. Empty if it is held out."
    )
    groups: list[int] = Field(description="By fold: its validation groups. N support N / (N + 1).")
    named: int
    referred: int = Field(description="Not named, but referred.")
    missed: int

    @property
    def column(self) -> str:
        fixed = self.thresholds[0] if self.thresholds and not self.groups else None
        return protection_column(self.name, self.rate, fixed)


class Environment(Strict):
    device: str
    precision: str
    libraries: dict[str, str]


class FeaturesInfo(Strict):
    origin: Literal["trained", "supplied", "published"] = Field(
        description="Made by the runner, given as arrays, or a board's published features."
    )
    name: str = Field(
        default="", description="Of the file of arrays, or of the published features."
    )
    hash: Hash | None = Field(default=None, description="Of that file, or of the published files.")


class Setup(Strict):
    """What the detectors of one run share. It is known before any training."""

    seed: int
    dataset: DatasetInfo
    far: list[FarInfo]
    protocol: ProtocolInfo
    embedder: EmbedderInfo
    features: FeaturesInfo | None = Field(None, description="Absent in schema_version 1.")
    outliers: DatasetInfo | None = Field(default=None, description="Trained on, and never scored.")
    inputs: list[str] = if_any([], "The columns that were read beside the image.")
    inputs_hash: Hash | None = if_any(None, "Of those columns' values, which no record holds.")
    protect: dict[str, float] | None = Field(
        default=None, description="Each protected class's rate, unless they are the dataset's own."
    )
    task: TaskInfo
    notes: list[str]
    environment: Environment

    @property
    def source(self) -> FeaturesInfo:
        """Where the features came from, in any schema_version."""
        if self.features or self.embedder.family != "precomputed":
            return self.features or FeaturesInfo(origin="trained")
        return FeaturesInfo(
            origin="supplied", name=self.dataset.name, hash=self.dataset.fingerprint
        )


class Record(Setup):
    """One embedder and one detector on all folds of one task."""

    schema_version: Literal[1, 2]
    metric_version: int
    name: str = Field(description="The folder's name: a slug, and a hash of the entry.")
    created: str = Field(description="UTC, in ISO 8601.")
    detector: DetectorInfo
    thresholds: list[float] = Field(description="By fold. A higher score is rejected.")
    metrics: dict[str, Metric]
    confusion: Confusion
    protections: list[Protection] = []
    timings: dict[str, float] = Field(description="Seconds spent by this run; cached work is free.")
    features_hash: Hash
    scores_hash: Hash = Field(description="Of the file scores.parquet.")
    projection_hash: Hash = Field(description="Of the file projection.parquet.")
    probabilities_hash: Hash | None = Field(None, description="Of probabilities.parquet, if any.")
    neighbours_hash: Hash | None = if_any(None, "Of neighbours.parquet, if any.")
    samples_hash: Hash | None = if_any(None, "Of the samples' columns, in a suite.")
    predictions_hash: Hash | None = if_any(None, "Of the predicted classes, in a suite.")
    projection_shared: bool = Field(False, description="Whether those five files are the board's.")
    checksum: Hash | None = Field(None, description="Of the other fields; not in version 1.")

    _folder: Path = PrivateAttr()

    @property
    def folder(self) -> Path:
        """Where the record was read from or written to."""
        return self._folder

    @property
    def fixed_thresholds(self) -> list[float] | None:
        return None if self.detector.calibrated else self.thresholds
