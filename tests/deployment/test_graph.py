import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import osrbench
from osrbench import OsrbenchError
from osrbench.contracts import registry
from osrbench.runner.detection import ask, fitted
from tests.support import blobs, detector

onnx = pytest.importorskip("onnx")
MODULES = Path(sys.prefix, "node_modules")
EMBEDDER = "frozen:backbone=embeddingnet,weights=random,image_size=16,precision=float32"
OPTIONS = {"embedder": EMBEDDER, "unknown": "grey", "protect": "red"}
TRACED = [
    *("knn-radius", "knn-radius:weights=uniform,keep=0.5", "knn-fusion", "knn-fusion:density=0"),
    *("knn-probability", "knn-probability:weights=uniform,k=4", "max-logit", "energy:t=2"),
    *("msp:t=3", "temperature-scaling", "entropy", "gen", "gen:M=2", "kl-matching"),
    *("openmax:alpha=2", "openmax:novelty=unknown"),
]


def in_a_browsers_runtime(pixels, *files):
    if not (shutil.which("node") and (MODULES / "onnxruntime-web").exists()):
        pytest.skip("needs Node.js, and: npm install --prefix .venv --no-save onnxruntime-web")
    pixels.tofile("pixels.bin")
    script = Path(__file__).with_name("run_graph.mjs")
    command = ["node", script, MODULES, "pixels.bin", str([*pixels.shape]), *files]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize("spec", TRACED)
def test_a_traced_detector_equals_the_detector(spec):
    points, labels = blobs(600, spread=1.5)
    logits = (points[:, :4] * points[:, 7:] ** 2).round(1)  # from tied to saturated
    train, validation, test = osrbench.Features(points, logits=logits, labels=labels).batches(200)
    ready = fitted(detector(spec), osrbench.Context(), train, validation)
    scores, classes = ready.traced({name: torch.tensor(v) for name, v in test.arrays.items()})
    expected = ask(ready, test)
    assert scores.numpy() == pytest.approx(expected.scores, rel=1e-4, abs=1e-5)
    untied = np.ptp(np.sort(logits[400:])[:, -2:], axis=1) > 0
    assert (classes.argmax(1).numpy() == expected.ranking[:, 0])[untied].all()


def test_every_detector_of_logits_alone_is_traced():
    names = [n for n in registry.installed("detector") if detector(n).space == "logits"]
    assert {*names} <= {spec.partition(":")[0] for spec in TRACED}


def test_the_graph_decides_as_predict_does(photos):
    model = osrbench.Model(osrbench.export(photos, "knn-fusion", out="model", **OPTIONS))
    file = osrbench.export(photos, "knn-fusion", out="model.onnx", format="onnx", **OPTIONS)
    random = np.random.default_rng(1)
    colours = random.integers(0, 2, (100, 1, 1, 3)) * random.integers(100, 155, (100, 1, 1, 3))
    pixels = (colours + random.integers(25, 75, (100, 16, 16, 3))).astype(np.uint8)
    expected, [found] = model.predict(pixels), in_a_browsers_runtime(pixels, file)

    assert found["score"] == pytest.approx([p.score for p in expected], rel=1e-3, abs=1e-4)
    chances = [chance for p in expected for chance in p.probabilities.values()]
    assert found["probabilities"] == pytest.approx(chances, abs=1e-4)
    about = {each.key: each.value for each in onnx.load(file).metadata_props}
    classes = json.loads(about["classes"])
    assert [classes[n] for n in found["predicted"]] == [p.predicted for p in expected]
    assert found["rejected"] == [p.rejected for p in expected]
    assert found["refer"] == [bool(p.refer) for p in expected]
    assert 0 < sum(found["rejected"]) < sum(found["refer"]) < 100
    assert not [p for p in (osrbench.__path__[0], sys.prefix) if p.encode() in file.read_bytes()]


def test_other_detectors_and_other_peoples_files_are_refused(photos):
    with pytest.raises(OsrbenchError, match=r"dbscan cannot be exported to ONNX.*knn-fusion"):
        osrbench.export(photos, "dbscan", out="model.onnx", format="onnx", **OPTIONS)
    onnx.save(onnx.ModelProto(producer_name="another tool"), "theirs.onnx")
    with pytest.raises(OsrbenchError, match="no ONNX file that osrbench wrote"):
        osrbench.export(photos, "msp", out="theirs.onnx", format="onnx", overwrite=True, **OPTIONS)
