"""The hub is stood in for by folders, and by a patched download."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

import osrbench
from osrbench.training.classifier import Classifier
from tests.training.test_trainer import create, images, train

transformers = pytest.importorskip("transformers")
# From a compiled part of one of its dependencies.
pytestmark = pytest.mark.filterwarnings("ignore:type .* has multiple Py_tp:DeprecationWarning")
GIVEN, CLASSES = images(10, 32), ["b", "c", "a"]
MEAN, STD = [0.1, 0.2, 0.3], [0.3, 0.4, 0.5]
PIXELS = torch.tensor((GIVEN.pixels() / 255 - MEAN) / STD).float().permute(0, 3, 1, 2)


def publish(kind="vit"):
    labels = {"id2label": dict(enumerate(CLASSES))}
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 16}
    config = (
        transformers.ViTConfig(num_hidden_layers=3, image_size=32, **sizes, **labels)
        if kind == "vit"
        else transformers.ResNetConfig(hidden_sizes=[16] * 3, depths=[1] * 3, **labels)
    )
    model = transformers.AutoModelForImageClassification.from_config(config).eval()
    model.save_pretrained("hub")
    transformers.ViTImageProcessor(image_mean=MEAN, image_std=STD).save_pretrained("hub")
    return model


def reloaded_without_the_hub(embedder):
    Path("saved").mkdir()
    embedder.save(Path("saved"))
    shutil.rmtree("hub")
    loaded = embedder.fresh(osrbench.Context())
    loaded.load(Path("saved"))
    return loaded


@pytest.mark.parametrize("kind", ["vit", "resnet"])
def test_a_transformers_backbone_gives_the_features_that_its_classifier_read(kind):
    model, embedder = publish(kind), create("frozen", backbone="hf:hub", image_size=32)
    embedder.fit(GIVEN, GIVEN)
    features = torch.tensor(reloaded_without_the_hub(embedder).embed(GIVEN).features)
    torch.testing.assert_close(model.classifier(features), model(PIXELS).logits)


def test_a_transformers_backbone_trains_its_last_layers_at_another_size():
    publish()
    network = train(
        backbone="hf:hub", weights="pretrained", image_size=48, finetune="partial"
    ).network
    trains = [parameter.requires_grad for parameter in network.tail.parameters()]
    assert trains == sorted(trains)
    assert 0.2 < np.mean(trains) < 0.5


def test_a_transformers_classifier_brings_its_classes_and_head():
    model, embedder = publish(), Classifier(model="hf:hub", image_size=32)
    embedder.take_task(["a", "b", "c"], True)
    embedder.fit(GIVEN, GIVEN[:1])
    expected, loaded = model(PIXELS).logits.detach(), reloaded_without_the_hub(embedder)
    np.testing.assert_allclose(loaded.embed(GIVEN).logits, expected[:, [2, 0, 1]], atol=1e-5)
    assert len(loaded.module().layers) >= 3


def test_a_backbone_without_a_trained_head_is_no_classifier():
    publish().vit.save_pretrained("hub")
    with pytest.raises(osrbench.OsrbenchError, match="no trained weights for classifier"):
        Classifier(model="hf:hub", image_size=32).fit(GIVEN, GIVEN)


def test_a_changed_folder_is_another_model():
    embedder = create("frozen", backbone="hf:hub")
    first, second = ((publish(), embedder.fingerprint())[1] for _ in range(2))
    assert first != second


def test_code_beside_a_model_is_not_run():
    publish()
    Path("hub/own.py").write_text("open('ran', 'w')")
    code = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    Path("hub/config.json").write_text(json.dumps({"model_type": "own", "auto_map": code}))
    with pytest.raises(osrbench.OsrbenchError, match="needs code from the hub"):
        create("frozen", backbone="hf:hub").fit(GIVEN, GIVEN)
    assert not Path("ran").exists()


@pytest.mark.parametrize("whole", [False, True], ids=["backbone", "classifier"])
def test_a_timm_model_on_the_hub(monkeypatch, whole):
    model = timm.create_model("test_resnet", num_classes=3).eval()
    Path("hub").mkdir()
    save_file(model.state_dict(), "hub/model.safetensors")
    about = dict(model.pretrained_cfg, mean=MEAN, std=STD)
    config = {"architecture": "test_resnet", "num_classes": 3, "label_names": CLASSES}
    Path("hub/config.json").write_text(json.dumps(config | {"pretrained_cfg": about}))
    monkeypatch.setattr(
        "timm.models._hub.hf_hub_download", lambda repo_id, filename, **_: f"hub/{filename}"
    )
    name = "hf-hub:clinic/skin"
    embedder = Classifier(model=name) if whole else create("frozen", backbone=name)
    embedder.image_size = 32
    embedder.fit(GIVEN, GIVEN)
    found = reloaded_without_the_hub(embedder).embed(GIVEN)
    logits = found.logits if whole else model.fc(torch.tensor(found.features)).detach()
    np.testing.assert_allclose(logits, model(PIXELS).detach(), atol=1e-5)
