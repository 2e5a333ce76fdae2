"""ODIN and Gram on a DenseNet-BC-100 with random weights, in processor time."""

import itertools
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from pytorch_ood import detector as ood
from torch import nn

import osrbench
from osrbench.authoring.toy import toy_images
from osrbench.contracts.features import Network
from osrbench.runner.detection import fitted
from studies.comparisons.networks import DenseNet
from tests.support import detector

pytestmark = [
    pytest.mark.benchmark(timer=time.process_time),
    pytest.mark.parametrize("who", ["ours", 8, 16, 128]),  # a number is the peer's batch size
]
COUNT, STD = 128, [0.25] * 3


@pytest.fixture(scope="module")
def model():
    torch.manual_seed(0)
    return DenseNet(2).eval()


@pytest.fixture(scope="module")
def samples(model):
    images = replace(toy_images(COUNT, 32, 0), _labels=np.arange(COUNT) % 2)
    embedder = osrbench.from_module(model, classes=["a", "b"], image_size=32, mean=0.5, std=STD)
    embedder.fit(images, images)
    network = Network(embedder.module, embedder.inputs(images).__getitem__, np.arange(COUNT))
    return embedder.embed(images).replace(labels=images.labels, network=network)


def scoring(peer, samples, batch_size):
    return lambda: torch.cat([peer(batch) for batch in samples.inputs().split(batch_size)]).numpy()


def test_odin(timed, who, model, samples):
    ours = fitted(detector("odin"), osrbench.Context(), samples, samples)
    if who == "ours":
        assert len(timed(lambda: ours.score(samples))) == COUNT
    else:
        theirs = timed(scoring(ood.ODIN(model, norm_std=STD), samples, who))
        np.testing.assert_allclose(theirs[:8], ours.score(samples.take(slice(8))), rtol=1e-5)


def test_gram(timed, who, model, samples):
    """Both watch the same five layers, as the peer cannot reach inside a dense block."""
    few, layers = samples.take(slice(24)), [*model]
    if who == "ours":
        ours = fitted(detector("gram:layers=stages"), osrbench.Context(), few, few)
        assert len(timed(lambda: ours.score(samples))) == COUNT
        return
    names = [name.rpartition("model.")[2] for name in samples.module().layers]
    ends = [0, *(layers.index(model.get_submodule(name)) + 1 for name in names)]
    stages = [nn.Sequential(*layers[a:b]) for a, b in itertools.pairwise(ends)]
    stages[0].register_forward_pre_hook(  # as the model's own forward does
        lambda _, inputs: inputs[0].contiguous(memory_format=torch.channels_last)
    )
    peer = ood.Gram(nn.Sequential(*layers[ends[-1] :]), stages, 2, [*range(1, 11)]).to("cpu")
    peer.fit([(few.inputs(), torch.tensor(few.labels))])
    assert len(timed(scoring(peer, samples, who))) == COUNT
