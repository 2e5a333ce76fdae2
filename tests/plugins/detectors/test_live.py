"""The detectors that run the network, against literal references and pytorch-ood."""

import copy
from collections import OrderedDict

import numpy as np
import pytest
import torch
from pytorch_ood import detector as ood
from torch import nn

import osrbench
from osrbench.contracts.features import Network
from osrbench_plugins.detectors.live.layers import Gram
from osrbench_plugins.detectors.live.passes import channels_first
from tests.plugins.detectors.cases import answers

STD = [0.2, 0.25, 0.3]


def network(dropout=0.0):
    torch.manual_seed(0)
    first = nn.Sequential(nn.Conv2d(3, 5, 3), nn.ReLU(inplace=True), nn.Dropout2d(dropout))
    second = nn.Sequential(nn.Conv2d(5, 8, 3), nn.Tanh())
    body = nn.Sequential(first, second, nn.AdaptiveAvgPool2d(1), nn.Flatten())
    module = nn.Sequential(OrderedDict(body=body, head=nn.Linear(8, 3)))
    module.layers, module.std = ["body.0", "body.1"], torch.tensor(STD)[:, None, None]
    module.requires_grad_(False).eval()
    module.head.weight *= 10
    module.head.bias -= module(torch.randn(99, 3, 8, 8)).mean(0)
    return module


def samples(module, count, seed):
    random = torch.Generator().manual_seed(seed)
    images = torch.randn(count, 3, 8, 8, generator=random)
    images += torch.randn(count, 3, 1, 1, generator=random)
    return osrbench.Features(
        module.body(images),
        logits=module(images),
        labels=np.arange(count) % 3,
        network=Network(lambda: copy.deepcopy(module), images.__getitem__, np.arange(count)),
    )


def parts_of(module):
    return [samples(module, count, seed) for seed, count in enumerate((300, 40, 30))]


MODULE = network()
PARTS = TRAIN, VALIDATION, TEST = parts_of(MODULE)


def assert_scores(spec, expected, parts=PARTS):
    expected = np.asarray(expected)
    np.testing.assert_allclose(answers(spec, *parts).scores, expected, atol=1e-3 * expected.std())


@pytest.mark.parametrize(("t", "eps"), [(1000, 0.0014), (2, 0.05)])
def test_odin_is_equation_2_of_its_paper(t, eps):
    module, expected = copy.deepcopy(MODULE).double(), []
    for image in TEST.inputs().double().split(1):
        (module(image.requires_grad_()) / t).log_softmax(1).max().backward()
        nudged = image.detach() - eps * (-image.grad).sign() / module.std
        expected.append(-(module(nudged) / t).softmax(1).max().item())
    assert_scores(f"odin:t={t},eps={eps}", expected)
    theirs = ood.ODIN(module, eps=eps, temperature=t, norm_std=STD)
    np.testing.assert_allclose(theirs(TEST.inputs().double()), expected)


@pytest.mark.parametrize(
    ("layers", "by_confidence"), [("convolutions", False), ("stages", False), ("stages", True)]
)
def test_gram_is_algorithms_1_and_2_of_its_paper(layers, by_confidence):
    def statistics(part):
        """For each layer, N x (powers x channels)."""
        first, second = MODULE.body[:2]
        images, found = part.inputs(), []
        maps = [first(images), second(first(images))]
        if layers == "convolutions":
            maps = [first[0](images), second[0](first(images))]
        for output in maps:
            raised = [output.flatten(2).double().numpy() ** p for p in range(1, 11)]
            sums = [(each @ each.mT).sum(2) for each in raised]
            found.append(np.hstack([np.sign(s) * abs(s) ** (1 / p) for p, s in enumerate(sums, 1)]))
        return found

    def deviations(part):
        totals = np.zeros((len(part), 2))
        for layer, (known, found) in enumerate(
            zip(statistics(TRAIN), statistics(part), strict=True)
        ):
            for row, c in enumerate(part.logits.argmax(1)):
                alike = known[TRAIN.logits.argmax(1) == c]
                low, high = alike.min(0), alike.max(0)
                totals[row, layer] = np.sum((low - found[row]).clip(0) / (abs(low) + 1e-6))
                totals[row, layer] += np.sum((found[row] - high).clip(0) / (abs(high) + 1e-6))
        confidence = torch.tensor(part.logits).softmax(1).amax(1, keepdim=True).numpy()
        return totals / confidence if by_confidence else totals

    expected = (deviations(TEST) / deviations(VALIDATION).mean(0)).sum(1)
    assert np.count_nonzero(expected) > 5
    assert_scores(f"gram:layers={layers},by_confidence={by_confidence}", expected)


@pytest.mark.parametrize("powers", [1, 10, 20])
@pytest.mark.parametrize("size", [1e-6, 1, 1e6])
def test_grams_statistics_hold_for_channels_of_any_size(size, powers):
    maps = torch.rand(3, 6, 50, generator=torch.Generator().manual_seed(0)) * size
    maps *= torch.tensor([0, 1e-4, 1e-2, 1, 1, 30])[:, None]
    maps[0] = 0
    raised = [maps.double() ** p for p in range(1, powers + 1)]
    expected = [(each @ each.mT).sum(2) ** (1 / p) for p, each in enumerate(raised, 1)]
    found = Gram(powers=powers)._statistics(maps).double()
    torch.testing.assert_close(found, torch.cat(expected, 1), rtol=1e-5, atol=0)


def test_multi_mahalanobis_is_pytorch_oods():
    def layers(part):
        maps = [MODULE.body[:depth](part.inputs()) for depth in (1, 2)]
        return [*(each.mean((2, 3)) for each in maps), torch.tensor(part.features)]

    theirs = ood.MultiMahalanobis([nn.Identity()] * 3)
    theirs.fit_structured(layers(TRAIN), torch.tensor(TRAIN.labels))
    assert_scores("multi-mahalanobis", theirs.predict_structured(layers(TEST)))


def test_mahalanobis_odin_is_pytorch_oods():
    theirs = ood.MahalanobisODIN(MODULE.body, 0.02, STD)
    theirs.fit_features(torch.tensor(TRAIN.features), torch.tensor(TRAIN.labels))
    assert_scores("mahalanobis-odin:eps=0.02", theirs(TEST.inputs()))


def test_rank_feat_is_pytorch_oods():
    theirs = ood.RankFeat(MODULE.body[:2], nn.Sequential(MODULE.body[2:], MODULE.head))
    assert_scores("rank-feat", theirs(TEST.inputs()))


@pytest.mark.parametrize("own", [True, False])
def test_monte_carlo_dropout_nears_the_mean_over_independent_masks(own):
    module = network(0.4 * own)
    parts, whole = (
        parts_of(module),
        nn.Sequential(module.body, nn.Dropout(0.5 * (not own)), module.head),
    )
    expected = ood.MCD(copy.deepcopy(whole).eval(), 600, "mean")(parts[2].inputs()).numpy()
    found, plain = (answers(spec, *parts).scores for spec in ("mc-dropout:passes=600", "msp"))
    assert abs(found - expected).mean() < abs(plain - expected).mean() / 2


@pytest.mark.parametrize("shape", [(2, 7, 4, 4), (2, 4, 4, 7), (2, 16, 7)])
def test_channels_are_found_in_maps_of_either_layout_and_in_tokens(shape):
    assert channels_first(torch.zeros(shape)).flatten(2).shape == (2, 7, 16)


def test_the_network_follows_the_samples_that_are_taken():
    some = TEST.replace(labels=None).take([4, 2, 9]).take(slice(1, None))
    assert some.inputs().equal(TEST.inputs()[[2, 9]])
    with pytest.raises(osrbench.OsrbenchError, match="come without their network"):
        some.replace(network=None).inputs()
