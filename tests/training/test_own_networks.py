"""From a user's network to a record, an export and a prediction."""

import re
import shlex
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
from tests.support import ROOT, cli, photo_table

CLASSES = ["green", "red", "blue"]
NORMALISATION = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


@pytest.fixture
def table(photos):
    rows = photo_table(photos)
    rows["split"] = np.resize(["train", "validation", "test"], len(rows))
    rows.to_csv("split.csv", index=False)
    return rows


def prepared(paths):
    steps = [transforms.Resize((32, 32)), transforms.ToTensor()]
    prepare = transforms.Compose([*steps, transforms.Normalize(**NORMALISATION)])
    return torch.stack([prepare(Image.open(path)) for path in paths])


@torch.no_grad()
def trained(create, table):
    """A head made of the classes' mean features stands in for training."""
    torch.manual_seed(0)
    model, known = create().eval(), table[table.split == "train"]
    head, model.fc = model.fc, nn.Identity()
    means = torch.stack([model(prepared(known.path[known.label == c])).mean(0) for c in CLASSES])
    head.load_state_dict({"weight": means, "bias": -means.square().sum(1) / 2})
    model.fc = head
    return model


def small_resnet():
    return torchvision.models.ResNet(torchvision.models.resnet.BasicBlock, [1] * 4, num_classes=3)


def test_a_torchvision_model_with_unsorted_classes_keeps_its_logits(photos, table):
    model = trained(small_resnet, table)
    logits = model(prepared(table.path)).detach().numpy()
    embedder = osrbench.from_module(model, classes=CLASSES, image_size=32, **NORMALISATION)
    options = {"embedder": embedder, "unknown": "grey"}

    [record] = osrbench.run("split.csv", "max-logit", **options)
    scores = osrbench.load_scores(record).query("part == 'test'").score
    expected = -logits[table.split == "test"].max(1)
    np.testing.assert_allclose(np.sort(scores), np.sort(expected), rtol=1e-4)
    assert (record.embedder.name, record.embedder.linear_probe) == ("classifier", False)
    assert record.metrics["top1"].value == 1

    folder = osrbench.export("split.csv", "max-logit", out="model", **options)
    with pytest.raises(osrbench.OsrbenchError, match="Hand it over"):
        osrbench.Model(folder)
    predictions = osrbench.Model(folder, module=small_resnet()).predict([*table.path[::20]])
    assert [each.predicted for each in predictions] == [CLASSES[i] for i in logits[::20].argmax(1)]
    np.testing.assert_allclose([p.score for p in predictions], -logits[::20].max(1), rtol=1e-4)

    table.query("split != 'validation'").to_csv("two-parts.csv", index=False)
    for dataset in ("two-parts.csv", photos):
        with pytest.raises(osrbench.OsrbenchError, match="unseen=true"):
            osrbench.run(dataset, "max-logit", **options)


def test_the_examples_of_the_manual_run(table):
    model = trained(lambda: timm.create_model("resnet18", num_classes=3), table)
    torch.save(model.state_dict(), "trained.pth")
    Path("classes.txt").write_text("\n".join(CLASSES))
    page = (ROOT / "docs/networks.md").read_text()
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", page, re.S):
        if language == "python":
            exec(code, {})
        else:
            cli(*shlex.split(code.replace("\\\n", ""))[1:])
    assert len(list(Path("results").glob("*"))) == 4
