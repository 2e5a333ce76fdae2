"""Whole commands with a warm cache, and the same work through the Python API."""

import shutil
import sys
from pathlib import Path

import pytest

import osrbench
from studies.benchmarks.test_search import ON_FEATURES
from tests.support import COMMAND, ROOT

BOTH = pytest.mark.parametrize("who", ["ours", "peer"])
FACES = pytest.mark.parametrize("who", ["command", "api"])
QUICK = "snn-dinov2:image_size=28,epochs=1,views=1"
"""Features as wide as the default's, from a fraction of its work."""
FURTHER = "grad-norm grad-uncertainty mahalanobis-plus opengan ora relation residual ssd"
"""The detectors that the figure for 31 leaves out."""
BOARD, SUITE = ROOT / "leaderboards/pad-ufes-20", ROOT / "leaderboards/skin/pad-ufes-20"


@BOTH
@pytest.mark.parametrize("command", ["--help", "list"])
def test_start(timed, process, who, command):
    peer = process(sys.executable, "-c", "import typer, rich.console; print(1)")
    assert timed(process(*COMMAND, command) if who == "ours" else peer, 15)


@pytest.mark.parametrize("who", ["knn-radius", "knn-probability", "knn-fusion", "peer"])
def test_one_more_detector(timed, process, real_data, who):
    osrbench.run("pad-ufes-20", "dbscan", embedder=QUICK)
    run = [*COMMAND, "run", "--dataset", "pad-ufes-20", "--embedder", QUICK, "--overwrite"]
    peer = process(sys.executable, "-c", "import torch, timm; print(1)")
    assert timed(peer if who == "peer" else process(*run, "--detector", who), 5)


@FACES
@pytest.mark.parametrize("count", [31, 39])
def test_all_detectors(timed, process, who, count):
    """On published features."""
    shutil.copytree(SUITE / "SEK", "board", ignore=shutil.ignore_patterns("records"))
    names = [name for name in ON_FEATURES if count == 39 or name not in FURTHER.split()]
    asked = {"board": "board", "features": "snn-dinov2", "out": "results"}
    options = [f"--{k}={v}" for k, v in asked.items()] + [f"--detector={n}" for n in names]
    command = process(*COMMAND, "run", *options)
    timed(command if who == "command" else lambda: osrbench.run(detector=names, **asked), 1)
    assert len(list(Path("results").iterdir())) == count


@FACES
@pytest.mark.parametrize("board", ["pad-ufes-20", "ham10000"])
def test_report(timed, process, who, board):
    record = next((ROOT / "leaderboards" / board).glob("records/*snn-dinov2_knn-fusion*"))
    command = process(*COMMAND, "report", record)
    assert timed(command if who == "command" else lambda: osrbench.report(record, "report.html"), 1)


@FACES
@pytest.mark.parametrize("dataset", ["pad-ufes-20", "ham10000"])
def test_data_check(timed, process, real_data, empty_cache, who, dataset):
    command = process(*COMMAND, "data", "check", dataset)
    assert timed(command if who == "command" else lambda: osrbench.check_data(dataset), 1)


@pytest.fixture(scope="module")
def model(tmp_path_factory, shared):
    """The default network at its full size. What it learnt does not change its speed."""
    folder = tmp_path_factory.mktemp("model")
    for number, path in enumerate(sorted((shared / "data/pad-ufes-20").rglob("*.jpg"))[:200]):
        (folder / f"photos/{number % 2}").mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / f"photos/{number % 2}")
    options = {"embedder": "snn-dinov2:epochs=1,views=1", "unknown": "none"}
    return osrbench.export(folder / "photos", "knn-fusion", out=folder / "model", **options)


@FACES
@pytest.mark.parametrize("count", [1, 200])
def test_predict(timed, process, model, who, count):
    images = sorted(model.with_name("photos").rglob("*.jpg"))[:count]
    command = process(*COMMAND, "predict", model, *images)
    assert timed(command if who == "command" else lambda: osrbench.predict(model, images), 1)


@pytest.mark.parametrize("command", ["verify", "leaderboard"])
def test_all_boards(timed, benchmark, process, empty_cache, command):
    boards = ROOT / "leaderboards"
    benchmark.extra_info["records"] = len(list(boards.rglob("record.json")))
    assert timed(process(*COMMAND, command, boards, *["--out=site"] * (command != "verify")), 1)


@pytest.mark.parametrize("command", ["verify", "leaderboard", "compare", "sweep"])
def test_a_published_board(timed, benchmark, process, real_data, empty_cache, command):
    records = sorted(Path(BOARD, "records").iterdir())
    benchmark.extra_info["records"] = len(records)
    arguments = {
        "verify": [BOARD],
        "leaderboard": [BOARD, "--out", "site"],
        "compare": records[:2],
        "sweep": [BOARD / "plan.toml", "--dry-run"],
    }
    assert timed(process(*COMMAND, command, *arguments[command]), 1)
