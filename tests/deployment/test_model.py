import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import timm
import torch

import osrbench
from osrbench import OsrbenchError
from osrbench.storage import cache
from tests.support import TINY, cli, install, make_outputs, photo_table

PLUGIN = """
import osrbench
class Mine(osrbench.Detector):
    def fit(self, train): self.scale = 1
    def score(self, samples): return self.scale * samples.embeddings[:, 0]
"""


def export(dataset, detector="knn-radius", **options):
    return osrbench.export(
        dataset, detector, **{"embedder": TINY, "unknown": "grey", "out": "model"} | options
    )


def test_a_clinics_whole_path_offline(photos, empty_cache, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    table = photo_table(photos)
    table.assign(patient_id=[f"Ms {n // 2}" for n in table.index]).to_csv(
        "clinic.csv", sep=";", index=False
    )
    torch.save(timm.create_model("test_resnet", num_classes=4).state_dict(), "ours.pth")
    weights = Path("ours.pth").absolute()
    embedder = f"snn-dinov2:backbone=test_resnet,weights={weights},image_size=32,epochs=2"
    options = {"group_by": "patient_id", "embedder": embedder}

    compared = osrbench.run("clinic.csv", ["knn-radius", "dbscan"], unknown="grey", **options)
    winner = max(compared, key=lambda record: record.metrics["near.oscr"].value).detector.name
    [record] = osrbench.run("clinic.csv", winner, unknown="none", **options)
    flags = ["--group-by", "patient_id", "--embedder", embedder, "--unknown", "none"]
    cli("export", "--dataset", "clinic.csv", "--detector", winner, *flags, "--out", "model")

    stored = b"".join(file.read_bytes() for file in Path("model").rglob("*") if file.is_file())
    for private in (b"Ms 1", b".png", str(Path.cwd()).encode()):
        assert private not in stored
    assert "groups" not in safetensors.numpy.load_file("model/train.safetensors")
    assert (
        f"| Top-1 | {100 * record.metrics['top1'].value:.1f} ("
        in Path("model/README.md").read_text()
    )

    Path("ours.pth").unlink()
    shutil.move(photos, "new photos")
    empty_cache()
    answers = {
        p["path"]: p for p in json.loads(cli("predict", "model", "new photos", "--json").stdout)
    }
    assert len(answers) == 240
    for row in osrbench.load_scores(record).query("part == 'test'").itertuples():
        answer = answers[str(Path("new photos", row.id))]
        assert answer["top3"] == [row.predicted, row.second, row.third]
        assert (answer["score"], answer["rejected"]) == (pytest.approx(row.score), row.rejected)
    assert not (cache.root() / "pixels").exists()


@pytest.mark.parametrize("detector", ["knn-probability:k=auto", "react", "temperature-scaling"])
def test_one_photo_alone_gets_the_benchmarks_score(photos, detector):
    [record] = osrbench.run(photos, detector, embedder=TINY, unknown="grey")
    model = osrbench.Model(export(photos, detector))
    for row in osrbench.load_scores(record).query("part == 'test'").head(6).itertuples():
        [answer] = model.predict(photos / row.id)
        assert (answer.score, answer.predicted) == (pytest.approx(row.score), row.predicted)
        assert answer.threshold == record.thresholds[0]


def test_skin_models_say_once_that_they_are_no_diagnosis(shared):
    export("pad-ufes-20", data_dir=shared / "data", unknown=None, detector="knn-radius:radius=1e-9")
    said = cli("predict", "model", shared / "originals/pad-ufes-20").stdout
    assert (said.count("no diagnosis"), said.count("new class")) == (1, 14)


def test_a_changed_plugin_is_refused(photos, site):
    install(site, "mine", PLUGIN, detectors={"mine": "Mine"})
    export(photos, "mine")
    install(site, "mine", PLUGIN.replace("scale = 1", "scale = 1.1"), detectors={"mine": "Mine"})
    with pytest.raises(OsrbenchError, match="no longer gives"):
        osrbench.Model("model")


def test_a_detector_that_needs_groups_is_not_exported(photos, site):
    install(
        site, "mine", PLUGIN.replace("= 1", "= len(set(train.groups))"), detectors={"mine": "Mine"}
    )
    photo_table(photos).assign(group=np.arange(240) // 2).to_csv("t.csv", index=False)
    with pytest.raises(OsrbenchError, match="holds no groups"):
        export("t.csv", "mine")
    assert not Path("model").exists()


def test_damaged_models_and_unreadable_photos_are_named(photos):
    model = export(photos)
    for name in ("blue/0.png", "red/9.png"):
        (photos / name).write_text("text")
    with pytest.raises(OsrbenchError, match=r"(?s)blue/0\.png.*red/9\.png"):
        osrbench.predict(model, photos)
    (model / "embedder/weights.safetensors").write_bytes(b"")
    with pytest.raises(OsrbenchError, match=r"damaged files: embedder/weights"):
        osrbench.Model(model)


def test_export_replaces_only_a_model_and_only_when_told(photos):
    export(photos)
    with pytest.raises(OsrbenchError, match="--overwrite"):
        export(photos)
    assert (
        osrbench.Model(export(photos, "dbscan", overwrite=True)).description.detector.name
        == "dbscan"
    )
    with pytest.raises(OsrbenchError, match="no model's"):
        export(photos, out=photos, overwrite=True)
    with pytest.raises(OsrbenchError, match="no embedder"):
        export(make_outputs(), embedder=None, unknown="3", out="other")
