"""From an empty cache, with the pretrained weights already downloaded."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from osrbench.runner.planning import plan
from osrbench.training.loop import Loop
from studies.benchmarks.peers.training import plain_loop
from tests.support import COMMAND

PEERS = pytest.mark.parametrize("who", ["ours", "float32", "autocast"])
RUN = [*COMMAND, "run", "--json", "--dataset", "pad-ufes-20"]
TEN = "msp max-logit energy entropy gen openmax knn-distance mahalanobis relative-mahalanobis vim"
SHORT = "snn-dinov2:epochs=4,views=1"
"""The best on validation data of this, `views=1` and `views=2`."""


@PEERS
@pytest.mark.parametrize("backbone", ["vit_small_patch14_dinov2.lvd142m", "resnet50.a1_in1k"])
def test_frozen_to_metrics(timed, benchmark, process, split_table, empty_cache, who, backbone):
    if who == "ours":
        detectors = [f"--detector={name}" for name in TEN.split()]
        run = process(*RUN, "--embedder", f"frozen:backbone={backbone}", *detectors)
        assert len(json.loads(timed(run, 1))) == 10
    else:
        peer = [sys.executable, Path(__file__).parent / "peers/frozen.py", split_table(), backbone]
        benchmark.extra_info["batch"] = best = int(process(*peer, who, "best")())
        assert timed(process(*peer, who, best), 1).count("AUROC") == 10


@PEERS
def test_one_epoch_of_snn_irn(timed, benchmark, split_table, who):
    """The training steps alone, on the same images."""
    if who != "ours":
        benchmark.extra_info["images"] = timed(
            plain_loop(split_table(protocol="paper"), who == "autocast"), 1
        )
        assert benchmark.extra_info["images"] > 1485
        return
    source = plan({"dataset": "pad-ufes-20", "embedder": "snn-irn", "protocol": "paper"}).source
    task, recipe = source.task, source.embedder
    train, validation = (
        replace(source._images(source.data.manifest, task.rows(0, part)), _labels=labels)
        for part, (labels, _) in task.numbered(0).items()
    )
    recipe._build(recipe.weights, len(task.classes))
    trainer = Loop(recipe, train, validation)
    assert len(timed(lambda: trainer._epoch(0), 1)[1]) == 1485


@pytest.mark.parametrize("who", [SHORT, "snn-dinov2"], ids=["short", "whole"])
def test_to_the_papers_top1(timed, benchmark, process, real_data, empty_cache, who):
    options = ["--protocol", "paper", "--exclude", "SEK", "--unknown", "none", "--embedder", who]
    [record] = json.loads(timed(process(*RUN, *options, "--detector", "knn-probability"), 1))
    benchmark.extra_info["top1"] = record["metrics"]["top1"]
    assert record["task"]["counts"][0]["known"] == 413


def test_default_run(timed, benchmark, process, real_data, empty_cache):
    [record] = json.loads(timed(process(*RUN, "--detector", "knn-fusion"), 1))
    benchmark.extra_info["timings"] = record["timings"]
    assert record["embedder"]["name"] == "snn-dinov2"
