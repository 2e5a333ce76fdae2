"""Where pytorch-ood is right, our scores are its scores."""

import numpy as np
import pytest
import torch
from pytorch_ood import detector as ood

import osrbench
from osrbench.runner.detection import ask, fitted
from tests.support import blobs, detector

WEIGHT = (np.eye(4, 16) + np.random.default_rng(0).normal(0, 0.1, (4, 16))).astype(np.float32)
WEIGHT -= WEIGHT.mean(0)  # where the logits sum to zero, centring them changes nothing
BIAS = np.float32([0.1, -0.2, 0.3, -0.2])


def samples(seed, count=400):
    points, labels = blobs(count, width=16, seed=seed)
    points = np.abs(points)
    head = {"head_weight": WEIGHT, "head_bias": BIAS, "logits": points @ WEIGHT.T + BIAS}
    return osrbench.Features(np.zeros((count, 2)), features=points, labels=labels, **head)


W, B = torch.tensor(WEIGHT), torch.tensor(BIAS)
HEAD = torch.nn.Linear(16, 4)
HEAD.load_state_dict({"weight": W, "bias": B})
FLAT = torch.nn.Sequential(torch.nn.Flatten(), HEAD)

# How a user of the library would call each one: its input, what it fits on, and the object.
DIRECT = {
    "msp": ("logits", None, lambda: ood.MaxSoftmax(None)),
    "msp:t=3": ("logits", None, lambda: ood.MaxSoftmax(None, 3)),
    "max-logit": ("logits", None, lambda: ood.MaxLogit(None)),
    "energy": ("logits", None, lambda: ood.EnergyBased(None)),
    "entropy": ("logits", None, lambda: ood.Entropy(None)),
    "gen": ("logits", None, lambda: ood.GEN(None)),
    "kl-matching": ("logits", 1, lambda: ood.KLMatching(None)),
    "gen:M=2,gamma=0.5": ("logits", None, lambda: ood.GEN(None, 0.5, 2)),
    "knn-distance": ("features", 0, lambda: ood.KNN(None)),
    "knn-distance:normalize=false": ("features", 0, lambda: ood.KNN(None, normalize=False)),
    "mahalanobis": ("features", 0, lambda: ood.Mahalanobis(None)),
    "relative-mahalanobis": ("features", 0, lambda: ood.RMD(None)),
    "gmm": ("features", 0, lambda: ood.GMM(None)),
    "vim": ("features", 0, lambda: ood.ViM(None, 8, W, B)),
    "dice": ("features", 0, lambda: ood.DICE(None, W, B, 0.7)),
    "she": ("features", 0, lambda: ood.SHE(None, HEAD)),
    "nci": ("features", 0, lambda: ood.NCI(None, HEAD)),
    "nci:alpha=0.1": ("features", 0, lambda: ood.NCI(None, HEAD, 0.1)),
    "fdbd": ("features", 0, lambda: ood.fDBD(None, HEAD)),
    "nnguide": ("features", 0, lambda: ood.NNGuide(None, HEAD)),
    "pnml": ("features", 0, lambda: ood.PNML(None, HEAD)),
    "lts": ("features", None, lambda: ood.LTS(None, HEAD)),
    "react": ("feature_maps", 0, lambda: ood.ReAct(None, HEAD)),
    "vra": ("feature_maps", 0, lambda: ood.VRA(None, HEAD)),
    "ash": ("feature_maps", None, lambda: ood.ASH(None, FLAT)),
    "ash:variant=ash-p": ("feature_maps", None, lambda: ood.ASH(None, FLAT, "ash-p")),
    "ash:variant=ash-b": ("feature_maps", None, lambda: ood.ASH(None, FLAT, "ash-b")),
    "scale": ("feature_maps", None, lambda: ood.SCALE(None, FLAT)),
}


def scores(spec, train, queries, validation=None):
    ready = fitted(detector(spec), osrbench.Context(), train, validation or train)
    return ask(ready, queries).scores


@pytest.mark.parametrize("spec", DIRECT)
def test_matches_a_direct_call(spec):
    kind, fit_on, create = DIRECT[spec]
    parts, model = [samples(0), samples(1, 100), samples(2, 1100)], create()

    def inputs(part):
        values = torch.tensor(part.logits if kind == "logits" else part.features)
        return values[:, :, None, None] if spec.startswith(("ash", "scale")) else values

    if fit_on is not None:
        getattr(model, f"fit_{kind}")(inputs(parts[fit_on]), torch.tensor(parts[fit_on].labels))
    expected = getattr(model, f"predict_{kind}")(inputs(parts[2])).detach().numpy()
    ours = scores(spec, parts[0], parts[2], parts[1])
    np.testing.assert_allclose(ours, expected, atol=1e-3 * expected.std())


def test_shifted_logits_tie_in_softmax_and_differ_in_max_logit():
    pair = osrbench.Features(np.zeros((2, 1)), logits=[[10, 0], [110, 100]], labels=[0, 1])
    assert len(set(scores("msp", pair, pair))) == 1
    assert scores("max-logit", pair, pair).tolist() == [-10, -110]


def test_confident_samples_do_not_tie_in_softmax():
    pair = osrbench.Features(np.zeros((2, 1)), logits=[[20, 0], [25, 0]], labels=[0, 1])
    assert np.diff(scores("msp", pair, pair)) < 0


def wide(count, seed):
    points, labels = blobs(count, classes=2, width=128, seed=seed)
    points[:, -1], points[:, -2] = 0, points[:, 0]
    return osrbench.Features(100 * points, logits=points[:, :2], labels=labels)


@pytest.mark.parametrize("spec", ["mahalanobis", "relative-mahalanobis", "gmm"])
def test_fewer_rows_than_dimensions_leave_fresh_knowns_on_the_training_scale(spec):
    """Unshrunk, a fresh known sample scores a million times further out than a training one."""
    train = wide(10, 0)
    fresh, seen = scores(spec, train, wide(50, 1)), scores(spec, train, train)
    assert np.abs(fresh - seen.mean()).max() < 1e3
    if spec == "mahalanobis":
        assert min(fresh.min(), seen.min()) >= 0


def test_vim_refuses_a_principal_space_with_no_residual():
    with pytest.raises(osrbench.OsrbenchError, match="d must be below 16"):
        scores("vim:d=16", samples(0), samples(1))


def test_a_class_with_fewer_rows_than_dimensions_has_its_full_gaussian():
    train, queries = samples(0, 40), samples(2, 50)
    model = ood.GMM(None, 0.3).fit_features(
        torch.tensor(train.features), torch.tensor(train.labels)
    )
    expected = model.predict_features(torch.tensor(queries.features))
    np.testing.assert_allclose(scores("gmm:reg=0.3", train, queries), expected)
