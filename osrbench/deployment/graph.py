"""A model as one ONNX graph, from pixels to decisions."""

import importlib.util
import json
import logging
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
lazy import onnx

from osrbench.contracts import registry
from osrbench.contracts.detector import Detector
from osrbench.contracts.features import HEAD
from osrbench.contracts.plugin import Plugin
from osrbench.deployment import layout
from osrbench.deployment.loading import Loaded
from osrbench.deployment.reading import ImageReader
from osrbench.errors import OsrbenchError, a_few, refuse
from osrbench.features.embedded import Embedded
from osrbench.features.source import Source
from osrbench.metrics.protected import members
from osrbench.storage import atomic
from osrbench.storage.outputs import misplaced

PRODUCER = "osrbench"
OUTPUTS = ("probabilities", "predicted", "score", "rejected", "refer")
RESIZING = {"image_size": None, "resize": "stretch", "interpolation": "bicubic"}
"""The options that say how photos become the graph's input, for embedders that have them."""
TOLERANCE = 1e-3


def _can_trace(detector: type[Plugin]) -> bool:
    return issubclass(detector, Detector) and detector.traced is not Detector.traced


def _is_ours(file: Path) -> bool:
    try:
        return file.is_file() and onnx.load(file, "protobuf", False).producer_name == PRODUCER
    except Exception:  # protobuf has errors of its own
        return False


def place_problems(out: Path, overwrite: bool) -> list[str]:
    if not all(map(importlib.util.find_spec, ("onnx", "onnxscript"))):
        return ["ONNX needs the 'onnx' extra: pip install '.[onnx]' in osrbench's folder."]
    if out.exists() and not _is_ours(out):
        return [f"{out} is no ONNX file that osrbench wrote. Name a new file with --out."]
    there = [f"{out} is a model already. Add --overwrite to replace it."] * out.exists()
    return [*atomic.unwritable(out.parent), *misplaced(out), *([] if overwrite else there)]


def require_traceable(source: Source, detector: Detector) -> None:
    if source.about.inputs:
        raise OsrbenchError("An ONNX graph reads the image alone. With --input, export a folder.")
    if not (isinstance(source, Embedded) and source.embedder.live):
        refuse([f"{source.about.embedder.name} has no torch network for ONNX. Export a folder."])
    if not _can_trace(type(detector)):
        names = registry.installed("detector")
        able = [name for name in names if _can_trace(registry.load("detector", name))]
        raise OsrbenchError(
            f"{registry.name_of(detector)} cannot be exported to ONNX. Export a folder, or choose "
            f"from: {a_few(able, 40)}."
        )


class Graph(nn.Module):
    def __init__(self, model: Loaded) -> None:
        super().__init__()
        assert isinstance(model.read, ImageReader)
        self.model, self.network = model, model.read.embedder.module().cpu()

    def decide(self, spaces: dict[str, Tensor]) -> tuple[Tensor, ...]:
        about = self.model.about
        score, classes = self.model.decider.detector.traced(spaces)
        scale, offset = (torch.tensor(about.calibration[name]) for name in ("scale", "offset"))
        chances, predicted = (spaces["logits"] * scale + offset).softmax(1), classes.argmax(1)
        refer = rejected = score > torch.tensor(about.threshold, dtype=score.dtype)
        for each in about.protections:
            if each.threshold is None:
                continue
            ours = torch.tensor(np.isin(about.classes, members(each.name, about.classes))).float()
            refer = refer | (ours[predicted] > 0) | ((chances * ours).sum(1) >= each.threshold)
        return chances, predicted, score.float(), rejected, refer

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        mean, std = self.network.mean.cpu(), self.network.std.cpu()
        images = (pixels.float().permute(0, 3, 1, 2) / 255 - mean) / std
        spaces = self.network.outputs(images)._asdict()
        if self.model.about.embedder.linear_probe:
            weight, bias = (torch.tensor(self.model.train[name]) for name in HEAD)
            spaces["logits"] = nn.functional.linear(spaces["features"], weight, bias)
        return self.decide(spaces)


def _require_agreement(graph: Graph) -> None:
    """A subclass may have changed the score, and scores may be too close together for a graph."""
    model = graph.model
    samples = model.validation.take(slice(256))
    spaces = {name: torch.tensor(array) for name, array in samples.arrays.items()}
    _, predicted, score, rejected, _ = (each.numpy() for each in graph.decide(spaces))
    ours = model.decider(samples)
    close = np.isclose(score, ours.scores, TOLERANCE, TOLERANCE * ours.scores.std())
    same = (predicted == ours.ranking[:, 0]) & (rejected == (ours.scores > model.about.threshold))
    # The sample whose score is the threshold may fall to either side.
    if np.sum(~close | ~same) > 1 + len(same) // 100:
        raise OsrbenchError(
            f"As a graph, {model.about.detector.name} would not give this model's decisions. "
            "Export a folder, or choose another detector."
        )


def write_graph(model: Loaded, out: Path) -> None:
    graph, about = Graph(model).eval(), model.about
    _require_agreement(graph)
    options = about.embedder.options
    size = options["image_size"]
    assert isinstance(size, int)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):  # they are about torch's own insides
            program = torch.onnx.export(
                graph,
                (torch.zeros(2, size, size, 3, dtype=torch.uint8),),
                input_names=["pixels"],
                output_names=OUTPUTS,
                dynamic_shapes=({0: "images"},),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise OsrbenchError(f"torch cannot write this network as ONNX: {cause}") from error
    assert program is not None
    program.model.producer_name, program.model.producer_version = PRODUCER, None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # tracebacks, with this machine's paths
    program.model.metadata_props.update(
        classes=json.dumps(about.classes),
        resizing=json.dumps({key: options.get(key, usual) for key, usual in RESIZING.items()}),
        notice=about.notice,
        card=(model.folder / layout.CARD).read_text("utf-8"),
    )
    atomic.write_file(out, program.model_proto.SerializeToString())
