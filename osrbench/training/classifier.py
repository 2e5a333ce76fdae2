"""A classifier that someone else trained, with its own head and preprocessing."""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from annotated_types import Interval
lazy import torch

from osrbench.contracts.embedder import Family
from osrbench.contracts.plugin import Context
from osrbench.errors import OsrbenchError, refuse
from osrbench.storage.hashing import digest
from osrbench.storage.paths import expanded
from osrbench.training.embedder import TorchEmbedder
lazy from osrbench.datasets.images import Images
lazy from osrbench.training import class_names
lazy from osrbench.training.anatomy import probe_images
lazy from osrbench.training.checkpoint_folder import checkpoint_for
lazy from osrbench.training.checkpoints import load_weights
lazy from osrbench.training.models import named_model, published_classes
lazy from osrbench.training.own_code import own_model
lazy from osrbench.training.own_head import Penultimate, weights_hash, without_head
lazy from osrbench.training.resizing import Resizing
lazy from osrbench.training.source import Backbone, Source

PROBE = "probe_logits.json"
CPU_BATCH = 16
"""A network made for small images keeps wide maps, which only a few at a time fit in the cache."""


class Classifier(TorchEmbedder):
    """A classifier that you trained, as it is: its own head, class order and preprocessing."""

    model: str = ""
    """A backbone's name, or package.module:factory for a function that returns the module."""
    classes: list[str] | Path | None = None
    """A file with the class of each output, one a line or in JSON. None: as the hub states."""
    resize: Literal["stretch", "crop"] | Annotated[int, Interval(ge=1, le=8192)] = "stretch"
    """Stretch to a square, crop the centre, or scale the shorter side to this and then crop."""
    interpolation: Literal["bilinear", "bicubic", "lanczos", "nearest"] = "bilinear"
    """How pixels are resampled. torchvision's default is bilinear, and timm's is bicubic."""
    unseen: bool = False
    """States that the model was trained on none of the dataset's images."""
    pretrained_on: str = "unknown"
    """What it saw before this dataset, such as ImageNet-1k, or none if trained from scratch."""
    precision = "float32"

    _module: object = None
    """What the caller handed over, in place of what `model` names."""
    _order: list[int] | None = None
    """The output for each of the task's classes."""
    _files: tuple[Path, Path] | None = None
    """The task's checkpoint and its classes, if `weights` is a folder."""

    def validate(self) -> None:
        super().validate()
        if not self.model:
            raise OsrbenchError("Name the architecture with model=NAME or model=package:factory.")
        if isinstance(self.resize, int) and self.resize < self.image_size:
            raise OsrbenchError(f"resize={self.resize} is less than image_size={self.image_size}.")
        if self.own_module is not None and not self.mean:
            raise OsrbenchError(
                "Give the mean and std that the model was trained with: mean=0,std=1 if its "
                "pixels are just 0 to 1."
            )

    @property
    def architecture(self) -> str:
        return self.model

    @property
    def own_module(self) -> object:
        on_the_hub = self.model.startswith(("hf:", "hf-hub:"))
        if on_the_hub or not {":", "#"} & set(self.model):
            return None
        return self.model if self._module is None else self._module

    def with_module(self, module: object) -> Self:
        if self.own_module is None:
            return super().with_module(module)
        if module is None:
            raise OsrbenchError(
                f"This model's network, {self.model}, is your own code, which a model folder never "
                "runs. Hand it over with module=MODULE, or --module package.module:factory."
            )
        holder = self.fresh(self.context)
        holder._module = module
        return holder

    def fresh(self, context: Context) -> Self:
        other = super().fresh(context)
        other._module = self._module
        return other

    def family(self) -> Family:
        return "softmax"

    def pretraining(self) -> str:
        return self.pretrained_on + " (a trained classifier)" * (self.pretrained_on == "unknown")

    def fingerprint(self) -> str:
        """A user's code may have changed, or may load weights itself. Its outputs show both."""
        if self.own_module is None:
            return digest(super().fingerprint(), self._names)
        source = Source(self.model, self.image_size, self._weights, self.weights_key)

        def built(seed: int) -> torch.nn.Module:
            with torch.random.fork_rng([]):
                torch.default_generator.manual_seed(seed)
                return self._backbone(source, len(self._names)).model

        body = built(0)
        weights = weights_hash(body)
        from_factory = isinstance(self.own_module, str) and self.weights == "pretrained"
        if from_factory and weights_hash(built(1)) != weights:
            raise OsrbenchError(f"{self.model} gives an untrained model. Add weights=FILE.")
        with torch.no_grad():
            return digest(weights, body(probe_images(self.image_size)).tolist())

    def take_task(self, classes: Sequence[str], apart: bool) -> None:
        if isinstance(self.weights, Path) and expanded(self.weights).is_dir():
            if self.classes:
                raise OsrbenchError("A folder of checkpoints holds its classes. Leave out classes.")
            self._files = checkpoint_for(expanded(self.weights), classes)
        problems = class_names.differences(self._names, classes)
        if not (apart or self.unseen):
            problems.append(
                f"{self.model} is trained already, and its training images must be neither tested "
                "nor used for the threshold. Give the dataset the model's own split, with train, "
                "validation and test, or add unseen=true if it saw none of these images."
            )
        refuse(problems)
        self._order = class_names.places(self._names, classes)

    def layout(self, classes: int) -> dict[str, Any]:
        return {"classes": classes}

    def fit(self, train: Images, validation: Images) -> None:
        names = self._names
        self._build(self._weights, len(names))
        [body], head = self.network.stem, self.network.classifier
        assert isinstance(body, Penultimate) and head  # noqa: PT018
        weight, bias = body.head(len(names))
        order = self._order or [*range(len(names))]
        head.load_state_dict({"weight": weight[order], "bias": bias[order]})
        self.chosen = {"outputs": names, "weights": weights_hash(body.model)}
        if self._files:
            self.chosen["checkpoint"] = self._files[0].name
        if self._order:
            logits = self.embed(validation).logits
            class_names.check_order(logits, validation.labels, [names[i] for i in order])

    def save(self, folder: Path) -> None:
        super().save(folder)
        if self.own_module is not None:
            (folder / PROBE).write_text(json.dumps(self._probed().tolist()))

    def load(self, folder: Path) -> None:
        """A user's code is not saved, so its logits must show that it is the same."""
        if self.own_module is None:
            return super().load(folder)
        mismatch = f"The module is not the one that this model was made with, {self.model}"
        try:
            super().load(folder)
        except RuntimeError as error:
            raise OsrbenchError(f"{mismatch}: {' '.join(str(error).split())[:300]}") from None
        before = torch.tensor(json.loads((folder / PROBE).read_bytes()))
        tolerance = 0.01 if self.precision == "float32" else 0.1
        if (self._probed() - before).abs().max() > tolerance * before.abs().max():
            raise OsrbenchError(f"{mismatch}: with the same weights, it gives other logits.")

    def _probed(self) -> torch.Tensor:
        return self.module()(probe_images(self.image_size).to(self.context.device)).cpu()

    @property
    def _weights(self) -> str | Path:
        return self._files[0] if self._files else self.weights

    @property
    def _names(self) -> list[str]:
        """The class of each output."""
        return class_names.read(self._files[1]) if self._files else self._given_names

    @cached_property
    def _given_names(self) -> list[str]:
        if given := self.classes or (self.own_module is None and published_classes(self.model)):
            return class_names.read(given)
        raise OsrbenchError("Give classes=FILE, with the class of each of the model's outputs.")

    def _backbone(self, source: Source, classes: int) -> Backbone:
        known: dict[str, Any] = {}
        if self.own_module is None:
            named = named_model(source, None if source.weights == "pretrained" else classes)
            model = named.model.eval()
            known = {"mean": named.mean, "std": named.std, "config": named.config}
        else:
            model = own_model(self.own_module, classes)
            if isinstance(source.weights, Path):
                load_weights(model, source.weights, source.weights_key, headless=False)
        body = without_head(model, probe_images(self.image_size), self.model)
        outputs, width = body.head(classes)[0].shape
        if outputs != classes:
            raise OsrbenchError(f"{self.model} has {outputs} outputs, for {classes} classes.")
        shorter = self.image_size if self.resize == "crop" else self.resize
        pixels = Resizing(self.image_size, shorter, self.interpolation)
        known |= {"channels_last": False, "cpu_batch": CPU_BATCH, "pixels": pixels}
        return Backbone(body, width, [], [body], **known)


def from_module(
    module: torch.nn.Module,
    *,
    classes: Iterable[object] | Mapping[Any, Any] | Path,
    image_size: int,
    mean: object = None,
    std: object = None,
    **options: Any,
) -> Classifier:
    """An embedder from a trained classifier, as it is now. `classes` names its outputs in order.

    The options are those of the embedder `classifier`, such as `resize` and `unseen`.
    """
    names = class_names.read(classes)
    held = own_model(module, len(names))
    if mean is None and std is None:  # timm's models know theirs
        mean, std = (getattr(held, "pretrained_cfg", {}).get(key) for key in ("mean", "std"))
    model = f"{type(held).__name__}#{weights_hash(held)[:16]}"
    return Classifier(
        model=model, classes=names, image_size=image_size, mean=mean, std=std, **options
    ).with_module(held)
