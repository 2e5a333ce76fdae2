"""Get a model by its name: from timm, from timm's part of the hub, or from transformers."""

import inspect
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
lazy import timm
lazy import transformers

from osrbench.errors import OsrbenchError, suggest
from osrbench.training.checkpoints import load_weights
from osrbench.training.source import Source

LOCAL_CODE: dict[str, Any] = {"trust_remote_code": False}
# A config may name attention kernels on the hub, which transformers would fetch and run.
PLAIN: dict[str, Any] = LOCAL_CODE | {"attn_implementation": "eager", "dtype": torch.float32}


@dataclass(frozen=True)
class Named:
    """A model with its weights, and what is published about it."""

    model: Any
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    config: dict[str, Any] | None = None


class Transformer(nn.Module):
    """A transformers model, from images to one tensor: logits, or else pooled features."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        resizes = "interpolate_pos_encoding" in inspect.signature(model.forward).parameters
        self.arguments = {"interpolate_pos_encoding": True} if resizes else {}

    def forward(self, images: Tensor) -> Tensor:
        outputs = self.model(pixel_values=images, **self.arguments)
        for name in ("logits", "pooler_output"):
            if outputs.get(name) is not None:
                return outputs[name].flatten(1)
        hidden = outputs["last_hidden_state"]
        return hidden[:, 0] if hidden.ndim == 3 else hidden.mean((2, 3))


@contextmanager
def _getting(name: str) -> Iterator[None]:
    if name.startswith("hf:"):
        try:
            transformers.logging.disable_progress_bar()
            transformers.logging.set_verbosity_error()  # missing weights are checked here
        except ImportError:
            raise OsrbenchError(
                f"{name} needs the 'hf' extra: pip install '.[hf]' in osrbench's folder."
            ) from None
    try:
        yield
    except OsrbenchError:
        raise
    except Exception as error:
        if "trust_remote_code" in str(error):
            raise OsrbenchError(f"{name} needs code from the hub, which is never run.") from None
        raise OsrbenchError(
            f"Cannot get {name}: {str(error).strip().partition('\n')[0]} "
            "Check the name and the network, or give weights=PATH or weights=random."
        ) from error


def _hub_config(name: str) -> dict[str, Any]:
    about, architecture, arguments = timm.models.load_model_config_from_hf(name.partition(":")[2])
    return {"architecture": architecture, "pretrained_cfg": about, "model_args": arguments}


def _timm_model(source: Source, outputs: int | None) -> Named:
    name, config = source.name, None
    if name.startswith("hf-hub:"):
        saved = source.saved
        config = json.loads((saved / "config.json").read_bytes()) if saved else _hub_config(name)
        name = f"local-dir:{saved}" if saved else name
        fixed = config["pretrained_cfg"].get("fixed_input_size")
    elif timm.is_model(name):
        fixed = getattr(timm.models.get_pretrained_cfg(name), "fixed_input_size", False)
    else:
        raise OsrbenchError(f"timm has no model {name!r}. {suggest(name, timm.list_models())}")
    sized: dict[str, Any] = {"img_size": source.size} if fixed else {}
    model: Any = timm.create_model(
        name, pretrained=source.weights == "pretrained", num_classes=outputs, **sized
    )
    if isinstance(source.weights, Path):
        load_weights(model, source.weights, source.weights_key, headless=outputs == 0)
    return Named(model, model.pretrained_cfg["mean"], model.pretrained_cfg["std"], config)


def _hf_statistics(place: str) -> tuple[Any, Any]:
    with suppress(OSError, ValueError):  # then the user must state them
        processor = transformers.AutoImageProcessor.from_pretrained(place, **LOCAL_CODE)
        plain = not processor.do_normalize
        return ((0.0,) * 3, (1.0,) * 3) if plain else (processor.image_mean, processor.image_std)
    return None, None


def _hf_model(source: Source, outputs: int | None) -> Named:
    place = str(source.saved or source.name.removeprefix("hf:"))
    config = transformers.AutoConfig.from_pretrained(place, **LOCAL_CODE)
    if hasattr(config, "mask_ratio"):  # a masked autoencoder would hide patches at random
        config.mask_ratio = 0.0
    if outputs and outputs != config.num_labels:
        config.num_labels = outputs
    auto = transformers.AutoModel if outputs == 0 else transformers.AutoModelForImageClassification
    missing = []
    if source.weights == "pretrained":
        model, report = auto.from_pretrained(
            place, config=config, output_loading_info=True, **PLAIN
        )
        missing = report["missing_keys"]
    else:
        model = auto.from_config(config, **PLAIN)
    if hasattr(getattr(model, "pooler", None), "dense"):  # ViT's, which nothing ever trained
        model.pooler = None
    if absent := sorted(set(missing) & model.state_dict().keys()):
        raise OsrbenchError(f"{source.name} has no trained weights for {absent[0]}.")
    if isinstance(source.weights, Path):
        load_weights(model, source.weights, source.weights_key, headless=outputs == 0)
    tower = getattr(model, "vision_model", model) if outputs == 0 else model
    described = json.loads(config.to_json_string(use_diff=False))
    described.pop("_name_or_path", None)  # it may be a folder of the user's
    mean, std = (None, None) if source.saved else _hf_statistics(place)
    return Named(Transformer(tower), mean, std, described)


def named_model(source: Source, outputs: int | None) -> Named:
    """With this many logits. At 0 it gives pooled features, and at None keeps its own head."""
    with _getting(source.name):
        return (_hf_model if source.name.startswith("hf:") else _timm_model)(source, outputs)


def published_classes(name: str) -> list[str] | None:
    """The class of each output, where the hub states it."""
    with _getting(name):
        if name.startswith("hf:"):
            config = transformers.AutoConfig.from_pretrained(name[3:], **LOCAL_CODE)
            return [label for _, label in sorted((config.id2label or {}).items())]
        if name.startswith("hf-hub:"):
            return _hub_config(name)["pretrained_cfg"].get("label_names")
    return None
