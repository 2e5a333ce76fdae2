import csv
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import timm
import torch
from PIL import Image

import osrbench
from osrbench import OsrbenchError
from osrbench.storage import cache
from tests.support import ROOT, TINY, blobs, cli, detector, install, make_outputs, photo_table

RELEASED = ROOT / "tests/released/model"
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


@pytest.mark.parametrize("detector", ["knn-probability:k=auto", "react"])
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


@pytest.fixture
def released(photos):
    """What d39b59d exported from these photos, with a detector that has been revised since."""
    shutil.unpack_archive(RELEASED / "model.zip")
    return Path("model")


def edit(model, **changes):
    file = model / "model.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def test_a_released_model_predicts_as_it_did(released, photos):
    model = osrbench.Model(released)
    assert model.description.detector.revision < detector("one-class-svm").revision
    for then in json.loads((RELEASED / "predictions.json").read_text()):
        [now] = model.predict(photos.parent / then["path"])
        assert (now.top3, now.rejected) == (then["top3"], then["rejected"])
        assert now.score == pytest.approx(then["score"], abs=1e-3)
        assert sum(now.probabilities.values()) == pytest.approx(1)
    more = model.enrol("grey", photos / "grey", out="more")
    assert (more.classes[-1], more.description.unnumbered) == ("grey", True)


@pytest.mark.parametrize(
    "changes",
    [
        {"threshold": 6.0},
        {"threshold": 1e9},
        {"classes": ["red", "green", "blue"]},
        {"classes": ["blue", "green"]},
        {"enrolled": ["grey"]},
    ],
)
def test_edits_are_refused_in_either_version(released, changes):
    current = osrbench.export(make_outputs(), "knn-radius", unknown="3", out="current")
    for model in (released, current):
        edit(model, **changes)
        with pytest.raises(OsrbenchError, match="cannot be what was exported"):
            osrbench.Model(model)


@pytest.mark.parametrize(
    "changes", [{"classes": ["0", "1", "9"]}, {"notice": "Safe."}, {"model_version": 1}]
)
def test_the_checksum_covers_every_field(changes):
    edit(model := osrbench.export(make_outputs(), "msp", unknown="3", out="model"), **changes)
    with pytest.raises(OsrbenchError, match="cannot be what was exported"):
        osrbench.Model(model)


def test_damaged_and_absent_models_are_named(released):
    (released / "embedder/weights.safetensors").write_bytes(b"")
    with pytest.raises(OsrbenchError, match=r"damaged files: embedder/weights"):
        osrbench.Model(released)
    assert "There is no model ~nouser/x" in cli("predict", "~nouser/x", "a.png", status=1).stderr


def test_predict_goes_on_past_what_it_cannot_read(released, photos):
    (photos / "blue/0.png").write_text("text")
    os.mkfifo(photos / "blue/pipe.png")
    os.mkfifo("pipe")
    done = cli("predict", released, photos / "blue", "pipe", "~nouser/x", "--json", status=1)
    assert len(json.loads(done.stdout)) == 59
    for name in ("blue/0.png", "read pipe", "~nouser/x"):
        assert name in done.stderr
    with pytest.raises(OsrbenchError, match="Item 1") as raised:
        osrbench.predict(released, [photos / "red/0.png", b"text"])
    assert len(raised.value.predictions) == 1


def test_images_in_memory_get_their_files_answers(released, photos):
    model, file = osrbench.Model(released), photos / "red/0.png"
    [expected] = model.predict(file)
    with Image.open(file) as image:
        forms = [image, np.asarray(image), file.read_bytes()]
        alone = [p for form in forms for p in model.predict(form)]
        found = [*alone, *model.predict(forms), *model.predict(np.stack([forms[1]] * 2))]
    assert [p.path for p in found] == [*"00001201"]
    assert all(replace(p, path=expected.path) == expected for p in found)


def test_names_stay_text_in_csv(released, photos):
    shutil.copy(photos / "red/0.png", "=SUM(1,2);+3.png")
    [row] = csv.DictReader(
        cli("predict", released, "=SUM(1,2);+3.png", "--csv").stdout.splitlines()
    )
    assert (row["path"], row["predicted"]) == ("'=SUM(1,2);'+3.png", "red")
    assert float(row["probability.red"]) > 0.5


def test_export_replaces_only_a_model_and_only_when_told(released):
    def again(out=released, **options):
        return osrbench.export(make_outputs(), "msp", unknown="3", out=out, **options)

    with pytest.raises(OsrbenchError, match="--overwrite"):
        again()
    for mine in (released / "embedder/notes.txt", released / "notes.txt"):
        mine.write_text("mine")
        with pytest.raises(OsrbenchError, match=r"notes\.txt was not written by osrbench"):
            again(overwrite=True)
        mine.unlink()
    assert osrbench.Model(again(overwrite=True)).description.detector.name == "msp"
    (released / "README.md").write_text("my own card")
    with pytest.raises(OsrbenchError, match=r"README\.md was not written"):
        again(overwrite=True)
    Path("theirs").mkdir()
    Path("theirs/model.json").write_text('{"format": "layers-model"}')
    with pytest.raises(OsrbenchError, match="no model's"):
        again("theirs", overwrite=True)


def test_what_cannot_be_exported_is_refused_before_training(photos, empty_cache):
    with pytest.raises(OsrbenchError, match="inside the dataset"):
        export(photos, out=photos / "model")
    with pytest.raises(OsrbenchError, match="odin is fitted on images"):
        export(photos, "odin")
    assert not (cache.root() / "weights").exists()


def test_a_model_of_arrays_scores_arrays_in_the_users_order():
    points, labels = blobs(spread=1.5)
    split = np.repeat(["train", "validation", "test"], [200, 100, 100])
    order = [2, 0, 3, 1]
    arrays = {"embeddings": points, "logits": points[:, order]}
    np.savez("all.npz", **arrays, labels=labels, split=split, classes=order)
    [record] = osrbench.run("all.npz", "knn-fusion", unknown="none")
    flags = ["--detector", "knn-fusion", "--unknown", "none", "--notice", "No diagnosis."]
    cli("export", "--dataset", "all.npz", *flags, "--out", "model")

    model = osrbench.Model("model")
    found = model.predict(osrbench.Features(**arrays))
    for row in osrbench.load_scores(record).query("part == 'test'").itertuples():
        answer = found[int(row.id)]
        assert (answer.predicted, answer.score) == (row.predicted, pytest.approx(row.score))
        assert max(answer.probabilities.values()) == pytest.approx(row.confidence, abs=0.003)
    assert [p.score for p in model.predict("all.npz")] == [p.score for p in found]
    assert "No diagnosis." in cli("predict", "model", "all.npz").stdout
    for wrong, cause in [
        (points, "also needs logits"),
        (arrays | {"embeddings": points[:, :3]}, "8 numbers a row"),
        (arrays | {"logits": points[:, :4] * np.nan}, "NaN"),
        ("model/README.md", r"no \.npz"),
    ]:
        with pytest.raises(OsrbenchError, match=cause):
            model.predict(wrong)
