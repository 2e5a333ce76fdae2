import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import torchvision
from PIL import Image
from torch import nn
from torchvision import transforms

import osrbench
from osrbench.authoring.toy import toy_images
from osrbench.contracts import registry
from osrbench.records.provenance import describe
from osrbench.training.classifier import Classifier, from_module

CLASSES = ["green", "blue", "red"]
TASK = sorted(CLASSES)
MEAN, STD = (0.4, 0.5, 0.6), (0.2, 0.3, 0.4)
PREPARED = {"classes": CLASSES, "image_size": 32, "mean": MEAN, "std": STD}
COLOURED = replace(toy_images(60, 32, 0), _labels=2 - np.arange(60) % 3)
TO_INPUTS = [transforms.ToTensor(), transforms.Normalize(MEAN, STD)]
INPUTS = torch.stack([transforms.Compose(TO_INPUTS)(each) for each in COLOURED.pixels()])


class Colours(nn.Module):
    """Names the strongest channel, in the order of CLASSES."""

    def __init__(self, finish=lambda logits, features: logits, outputs=3):
        super().__init__()
        self.fc, self.unused, self.finish = nn.Linear(12, outputs, False), nn.Linear(3, 3), finish
        self.conv = nn.Conv2d(3, 3, 1, bias=False)
        self.conv.weight.data = torch.diag(torch.tensor(STD)).view(3, 3, 1, 1)
        self.fc.weight.data = torch.eye(3)[[1, 2, 0][:outputs]].repeat_interleave(4, 1)

    def forward(self, images):
        features = nn.functional.adaptive_avg_pool2d(self.conv(images), 2).view(len(images), -1)
        return self.finish(self.fc(features), features)


def fitted(embedder, task=TASK):
    ready = embedder.fresh(osrbench.Context())
    if task:
        ready.take_task(task, True)
    ready.fit(COLOURED, COLOURED)
    return ready


@pytest.mark.parametrize(
    "finish",
    [
        lambda logits, features: logits,
        lambda logits, features: logits.softmax(1),
        lambda logits, features: logits.log_softmax(1),
        lambda logits, features: (features, logits),
        lambda logits, features: {"features": features, "out": logits},
    ],
)
def test_the_features_and_the_head_are_found_whatever_the_model_returns(finish):
    embedder = fitted(from_module(Colours(finish), **PREPARED))
    found, expected = embedder.embed(COLOURED), Colours()(INPUTS).detach()[:, [1, 0, 2]]
    np.testing.assert_allclose(found.logits, expected, atol=1e-5)
    np.testing.assert_allclose(found.features @ found.head_weight.T, expected, atol=1e-5)
    np.testing.assert_allclose(embedder.module()(INPUTS), expected, atol=1e-5)
    assert (found.logits.argmax(1) == COLOURED.labels).all()


def test_one_logit_for_two_classes_keeps_its_probability():
    model = Colours(lambda logits, _: logits.sigmoid()[:, 0], outputs=1)
    found = fitted(from_module(model, **PREPARED | {"classes": ["no", "yes"]}), None)
    probabilities = torch.tensor(found.embed(COLOURED).logits).softmax(1)
    torch.testing.assert_close(probabilities[:, 1], model(INPUTS).detach())


def test_the_users_module_is_left_as_it_is_and_later_changes_are_not_seen():
    model = nn.DataParallel(Colours()).train()
    embedder = from_module(model, **PREPARED)
    before = fitted(embedder).embed(COLOURED).logits
    assert model.training
    assert all(parameter.requires_grad for parameter in model.parameters())
    model.module.fc.weight.data *= 2
    np.testing.assert_array_equal(fitted(embedder).embed(COLOURED).logits, before)
    assert from_module(model, **PREPARED).options != embedder.options


def test_the_fingerprint_follows_the_code_as_well_as_the_weights():
    model = Colours()
    first, again = (from_module(model, **PREPARED) for _ in range(2))
    model.conv.stride = (2, 2)
    other = from_module(model, **PREPARED)
    assert first.options == other.options
    assert first.fingerprint() == again.fingerprint() != other.fingerprint()


@pytest.mark.parametrize("shape", [(50, 77), (91, 40), (20, 23)])
@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ({}, [transforms.Resize((32, 32))]),
        ({"resize": "crop"}, [transforms.Resize(32), transforms.CenterCrop(32)]),
        (
            {"resize": "37", "interpolation": "bicubic"},
            [
                transforms.Resize(37, transforms.InterpolationMode.BICUBIC),
                transforms.CenterCrop(32),
            ],
        ),
    ],
)
def test_resizing_is_torchvisions(options, steps, shape):
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (*shape, 3), np.uint8)).save("a.jpg")
    embedder = fitted(from_module(Colours(), **PREPARED, **options), None)
    with Image.open("a.jpg") as image:
        expected = transforms.Compose(steps + TO_INPUTS)(image)
    [found] = embedder.inputs(osrbench.Images.of([Path("a.jpg")], 32))
    torch.testing.assert_close(found, expected, atol=1.01 / 255 / min(STD), rtol=0)
    assert (found - expected).abs().mean() < 1e-3


@pytest.mark.parametrize(
    "text",
    [
        "green\nblue\nred\n",
        "\ufeffGreen \r\nBlue\r\n\r\nRed",
        json.dumps(CLASSES),
        json.dumps({"red": 2, "green": 0, "blue": 1}),
        json.dumps({"2": "red", "0": "green", "1": "blue"}),
    ],
)
def test_a_timm_classifier_from_its_files(text):
    model = timm.create_model("test_resnet", num_classes=3).eval()
    torch.save({"model_state_dict": model.state_dict()}, "own.pth")
    Path("classes").write_text(text, "utf-16" if text.startswith("green") else "utf-8")
    spec = "model=test_resnet,weights=own.pth,classes=classes,image_size=32"
    spec += ",mean=0.4,0.5,0.6,std=0.2,0.3,0.4"
    embedder = registry.build(osrbench.Embedder, Classifier, registry.parse_options(spec))
    embedder.take_task(TASK, True)
    embedder.fit(COLOURED, COLOURED[:1])
    expected = model(INPUTS[:4]).detach()[:, [1, 0, 2]]
    np.testing.assert_allclose(embedder.embed(COLOURED[:4]).logits, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("module", "options", "message"),
    [
        (
            Colours(),
            {"classes": ["green", "red", "blue"]},
            "'blue' finds 'red', 'red' finds 'blue'",
        ),
        (Colours(), {"classes": ["green", "blue", "grey"]}, "(?s)trained on grey.*output for red"),
        (Colours(), {"classes": ["green", "blue", "Green"]}, "each once"),
        (Colours(), {"classes": {*CLASSES}}, "no order"),
        (Colours(), {"classes": {"green": 1, "blue": 2, "red": 3}}, "from 0 to 2"),
        (Colours(), {"mean": None, "std": None}, "Give the mean and std"),
        (Colours(), {"resize": 16}, "less than image_size"),
        (Colours(outputs=2), {}, "2 outputs, for 3 classes"),
        (Colours(lambda logits, _: logits.tanh()), {}, "one linear layer"),
        (nn.Linear(5, 3), {}, "cannot take image_size=32"),
        ({}, {}, "but got a dict"),
    ],
)
def test_what_cannot_work_is_refused(module, options, message):
    with pytest.raises(osrbench.OsrbenchError, match=message):
        fitted(from_module(module, **PREPARED | options))


def test_a_folder_gives_each_task_its_checkpoint_under_one_name():
    folder, models = Path("nets"), {}
    folder.mkdir()
    for name, classes in (("a.txt", CLASSES), ("b.json", ["red", "grey", "blue"])):
        model = models[name[0]] = timm.create_model("test_resnet", num_classes=3).eval()
        torch.save(model.state_dict(), folder / f"{name[0]}.pth")
        (folder / name).write_text(json.dumps(classes))
    options = {"model": "test_resnet", "weights": folder, "image_size": 32}
    embedder = Classifier(**options, mean=MEAN, std=STD)
    before = describe(embedder)
    for name, task, order in (("a", TASK, [1, 0, 2]), ("b", ["blue", "grey", "red"], [2, 1, 0])):
        embedder.take_task(task, True)
        embedder.fit(COLOURED, COLOURED[:1])
        expected = models[name](INPUTS[:4]).detach()[:, order]
        np.testing.assert_allclose(embedder.embed(COLOURED[:4]).logits, expected, atol=1e-5)
        assert (embedder.chosen["checkpoint"], describe(embedder)) == (f"{name}.pth", before)

    with pytest.raises(osrbench.OsrbenchError, match="No checkpoint in nets knows"):
        embedder.take_task(["blue", "red"], True)
    with pytest.raises(osrbench.OsrbenchError, match="Leave out classes"):
        Classifier(**options, classes=CLASSES).take_task(TASK, True)
    (folder / "b.json").write_text(json.dumps(TASK))
    with pytest.raises(osrbench.OsrbenchError, match=r"a\.pth with a\.txt.*b\.pth with b\.json"):
        embedder.take_task(TASK, True)


def test_its_pretraining_is_unknown_unless_stated():
    assert from_module(Colours(), **PREPARED).pretraining().startswith("unknown")
    assert from_module(Colours(), **PREPARED, pretrained_on="none").pretraining() == "none"


def test_it_needs_its_own_split_or_the_users_word():
    with pytest.raises(osrbench.OsrbenchError, match="unseen=true"):
        from_module(Colours(), **PREPARED).take_task(TASK, False)
    from_module(Colours(), **PREPARED, unseen=True).take_task(TASK, False)


def test_inner_layers_are_found_inside_a_small_part_of_a_model():
    model = torchvision.models.mobilenet_v3_small(num_classes=3, width_mult=0.25)
    layers = fitted(from_module(model, **PREPARED), None).module().layers
    # The last block at each side of 16, 8, 4 and 2.
    assert [name.rpartition("model.")[2] for name in layers] == [
        f"features.{i}" for i in (0, 1, 3, 8)
    ]


def test_it_conforms():
    osrbench.check_plugin(from_module(Colours(), **PREPARED | {"classes": ["a", "b", "c"]}))


def test_a_factory_in_the_working_folder_and_loading_with_another_module(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("own_nets.py").write_text(f"from {__name__} import Colours\ndef make(): return Colours()")
    torch.save(Colours().state_dict(), "own.pth")
    embedder, path = Classifier(model="own_nets:make", weights="own.pth", **PREPARED), [*sys.path]
    assert embedder.fingerprint() == embedder.fingerprint()
    fitted(embedder).save(tmp_path)
    assert sys.path == path
    with pytest.raises(osrbench.OsrbenchError, match="untrained model"):
        Classifier(model="own_nets:make", **PREPARED).fingerprint()
    del sys.modules["own_nets"]

    with pytest.raises(osrbench.OsrbenchError, match="Hand it over"):
        embedder.with_module(None)
    embedder.with_module(Colours()).load(tmp_path)
    assert "own_nets" not in sys.modules
    strided, smaller = Colours(), Colours()
    strided.conv.stride = (2, 2)
    del smaller.unused
    for module, message in ((strided, "other logits"), (smaller, "unused")):
        with pytest.raises(osrbench.OsrbenchError, match=f"not the one.*{message}"):
            embedder.with_module(module).load(tmp_path)
