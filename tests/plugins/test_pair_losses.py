import itertools
import math
import subprocess
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pytorch_metric_learning import losses as pml
from pytorch_metric_learning import miners

from osrbench_plugins.embedders import pair_losses as losses


def loss(name, embeddings, labels, mining="batch-all", margin=0.2, weights=None):
    weights = torch.ones(len(labels)) if weights is None else weights
    masks = losses.pairs(embeddings, labels, mining)
    return losses.LOSSES[name](embeddings, *masks, margin, weights)


def batch(seed, count=12):
    torch.manual_seed(seed)
    embeddings = torch.nn.functional.normalize(torch.randn(count, 4, dtype=torch.float64))
    return embeddings.requires_grad_(), torch.randint(3, (count,))


def weighted_mean(terms):
    total = sum(weight for _, weight in terms)
    return sum(value * weight for value, weight in terms) / total if terms else 0


def enumerated(name, x, labels, mining, margin, weights):
    triplets, pulls, pushes, circles = [], [], [], []
    for a, (point, label, w) in enumerate(zip(x.tolist(), labels, weights.tolist(), strict=True)):
        apart = [math.dist(point, other) for other in x.tolist()]
        same = [d for i, d in enumerate(apart) if labels[i] == label and i != a]
        other = [d for i, d in enumerate(apart) if labels[i] != label]
        if mining == "batch-hard":
            same, other = sorted(same)[-1:], sorted(other)[:1]
        gaps = [p - n + margin for p, n in itertools.product(same, other)]
        triplets += [(gap, w) for gap in gaps if gap > 0]
        pulls += [(p, w) for p in same]
        pushes += [(margin - n, w) for n in other if n < margin]
        if same and other:
            sp, sn = ([1 - d * d / 2 for d in distances] for distances in (same, other))
            pull = sum(math.exp(-80 * max(1 + margin - s, 0) * (s - 1 + margin)) for s in sp)
            push = sum(math.exp(80 * max(s + margin, 0) * (s - margin)) for s in sn)
            circles.append((math.log1p(pull * push), w))
    terms = {"triplet": [triplets], "contrastive": [pulls, pushes], "circle": [circles]}[name]
    return sum(map(weighted_mean, terms))


@pytest.mark.parametrize("name", losses.LOSSES)
@given(
    st.integers(0, 999), st.sampled_from(["batch-all", "batch-hard"]), st.sampled_from([0.2, 0.7])
)
def test_agrees_with_a_slow_enumeration(name, seed, mining, margin):
    x, labels = batch(seed)
    weights = torch.tensor([0.5, 1, 2], dtype=torch.float64)[labels]
    expected = enumerated(name, x, labels, mining, margin, weights)
    assert loss(name, x, labels, mining, margin, weights).item() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "mining", "peer"),
    [
        ("triplet", "batch-all", pml.TripletMarginLoss(0.2)),
        ("triplet", "batch-hard", pml.TripletMarginLoss(0.2)),
        ("contrastive", "batch-all", pml.ContrastiveLoss(0, 0.2)),
        ("circle", "batch-all", pml.CircleLoss(0.2, 80)),
    ],
)
def test_gradients_agree_with_pytorch_metric_learning(name, mining, peer):
    x, labels = batch(0, 60)
    mined = miners.BatchHardMiner()(x, labels) if mining == "batch-hard" else None
    ours = loss(name, torch.nn.functional.normalize(x), labels, mining)
    torch.testing.assert_close(*(torch.autograd.grad(v, x) for v in (ours, peer(x, labels, mined))))


@pytest.mark.parametrize("name", losses.LOSSES)
@pytest.mark.parametrize("mining", ["batch-all", "batch-hard"])
@pytest.mark.parametrize("labels", [[0, 0, 0, 0], [0, 0, 1, 1], [0, 1, 2, 3]])
def test_one_class_and_identical_embeddings_stay_finite(name, mining, labels):
    x = torch.tensor([[1.0, 0], [1, 0], [1, 0], [0, 0]], requires_grad=True)
    value = loss(name, x, torch.tensor(labels), mining)
    assert value.isfinite()
    assert torch.autograd.grad(value, x)[0].isfinite().all()


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's memory figures")
def test_a_batch_of_600_needs_little_memory():
    script = """
import re, torch
from osrbench_plugins.embedders import pair_losses as losses
def peak(): return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
x, labels = torch.randn(600, 128, requires_grad=True), torch.arange(600) % 3
before = peak()
losses.triplet(x, *losses.pairs(x, labels, "batch-all"), 0.2, torch.ones(600)).backward()
print(peak() - before)
"""
    assert int(subprocess.check_output([sys.executable, "-c", script])) < 200_000  # kB
