import getpass
import json
import os
import platform
import shutil
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import torch
from PIL import Image

import osrbench
from osrbench import OsrbenchError
from osrbench.datasets import decode
from osrbench.storage import cache
from tests.support import ROOT, TINY, Thumbnails, install, make_outputs, photo_table, quick_run

TRANSFORMER = "snn-dinov2:backbone=test_vit,weights=random,image_size=32,epochs=2"


class Spy(osrbench.Detector):
    seen = {}

    def fit(self, train):
        self.seen["fit"] = train

    def tune(self, validation):
        self.seen["tune"] = validation

    def score(self, samples):
        self.seen["score"] = samples
        return samples.embeddings[:, 0]


class NotANumber(Spy):
    def score(self, samples):
        return np.full(len(samples), np.nan)


def test_the_record_fits_its_schema_and_follows_from_its_scores(photos):
    record = quick_run(photos, folds=5, embedder=TINY)
    text = (record.folder / "record.json").read_text()
    schema = json.loads((ROOT / "docs/record.schema.json").read_text())
    assert schema == osrbench.Record.model_json_schema()
    jsonschema.validate(json.loads(text), schema)
    scores = osrbench.load_scores(record)
    assert osrbench.evaluate(scores) == json.loads(text)["metrics"]
    for fold, rows in scores.groupby("fold"):
        assert osrbench.calibrate(rows.score[rows.part == "validation"]) == record.thresholds[fold]
        assert (rows.rejected == (rows.score > record.thresholds[fold])).all()
    for private in (str(photos.parent), f'"{platform.node()}"', f'"{getpass.getuser()}"'):
        assert private not in text


class Saturated(Spy):
    def score(self, samples):
        return 1 + 1e-9 * super().score(samples).astype(float)


class Thirds(Spy):
    def score(self, samples):
        return super().score(samples).astype(float) / 3


def test_scores_are_stored_short_and_give_the_same_figures(photos):
    plain, saturated, thirds = (quick_run(photos, kind()) for kind in (Spy, Saturated, Thirds))
    assert plain.metrics == saturated.metrics == thirds.metrics
    stored = osrbench.load_scores(thirds).score
    assert (stored == stored.astype(np.float32)).mean() > 0.9


def test_a_detector_sees_known_labels_alone_and_the_space_it_asks_for(photos):
    counts = quick_run(photos, Spy(space="logits")).task.counts[0]
    train, validation, scored = (Spy.seen[step] for step in ("fit", "tune", "score"))
    assert (len(train), len(validation)) == (counts.train, counts.validation)
    assert set(train.labels) == set(validation.labels) == {0, 1, 2}
    assert not set(train.groups) & set(validation.groups)
    assert np.array_equal(scored.embeddings, scored.logits)
    assert not scored.embeddings.flags.writeable
    for hidden in ("labels", "groups"):
        with pytest.raises(OsrbenchError, match="only while fitting"):
            getattr(scored, hidden)


def test_test_images_and_labels_reach_neither_weights_nor_threshold(photos, empty_cache):
    table = photo_table(photos).assign(split=np.resize(["train", "train", "val", "test"], 240))

    def trained():
        empty_cache()
        table.to_csv("t.csv", index=False)
        record = quick_run("t.csv", embedder=TINY)
        return next(cache.root().rglob("weights.safetensors")).read_bytes(), record.thresholds

    before = trained()
    for number, path in enumerate(table.path[(table.split == "test") | (table.label == "grey")]):
        Image.new("RGB", (9, 9), (number, 0, 0)).save(path)
    table.loc[table.split == "test", "label"] = table.label[table.split == "test"].to_numpy()[::-1]
    assert trained() == before


@pytest.mark.parametrize("embedder", [TINY, TRANSFORMER])
def test_one_seed_gives_one_result_cold_warm_and_half_warm(photos, empty_cache, embedder):
    cold = quick_run(photos, embedder=embedder)
    warm = quick_run(photos, embedder=embedder, overwrite=True)
    empty_cache()
    quick_run(photos, embedder=embedder, split_seed=1)  # leaves activations from other batches
    half = quick_run(photos, embedder=embedder, overwrite=True)
    assert cold.scores_hash == warm.scores_hash == half.scores_hash
    other = quick_run(photos, embedder=embedder, seed=1)
    assert other.task == cold.task
    assert other.scores_hash != cold.scores_hash


def test_another_detector_trains_embeds_and_decodes_nothing(photos, monkeypatch):
    quick_run(photos)
    Thumbnails.calls.clear()
    monkeypatch.setattr(decode, "decode", pytest.fail)
    assert quick_run(photos, "knn-probability").detector.name == "knn-probability"
    assert not Thumbnails.calls


def test_requests_are_answered_from_records_until_the_code_changes(site, capsys):
    source = """
        import osrbench, helper
        class A(osrbench.Detector):
            def fit(self, train): print("fitted")
            def score(self, samples): return samples.embeddings[:, helper.COLUMN]
        class B(A): pass
    """

    def fits(*detectors, **options):
        osrbench.run(
            make_outputs() if not Path("outputs.npz").exists() else "outputs.npz",
            detectors,
            unknown="3",
            **options,
        )
        return capsys.readouterr().out.count("fitted")

    (site / "helper.py").write_text("COLUMN = 0")
    install(site, "pair", source, detectors={"a": "A", "b": "B"})
    assert [fits("a", "b"), fits("b", "a"), fits("a", overwrite=True)] == [2, 0, 1]
    install(site, "pair", source.replace("return", "return 2 *"), detectors={"a": "A", "b": "B"})
    assert [fits("a"), fits("a")] == [1, 0]
    (site / "helper.py").write_text("COLUMN = 1")
    assert fits("a") == 1


def test_a_notebooks_class_is_never_answered_from_a_stale_record(photos):
    class Local(Spy):
        def score(self, samples):
            return sign * samples.embeddings[:, 0]

    sign = 1
    before = quick_run(photos, Local)
    sign = -1
    assert quick_run(photos, Local).scores_hash != before.scores_hash


def test_classes_from_a_factory_are_told_apart(photos):
    def made(sign):
        return type(
            "Made", (Spy,), {"score": lambda self, samples: sign * samples.embeddings[:, 0]}
        )

    assert quick_run(photos, made(1)).scores_hash != quick_run(photos, made(-1)).scores_hash


def test_an_image_replaced_under_its_name_is_embedded_again(photos):
    before, path = quick_run(photos), photos / "grey/0.png"
    status = path.stat()
    Image.new("RGB", (9, 9), "white").save(path)
    path.write_bytes(path.read_bytes().ljust(status.st_size, b"\0"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    after = quick_run(photos)
    assert after.dataset.fingerprint != before.dataset.fingerprint
    assert after.task.hash == before.task.hash
    old, new = map(osrbench.load_scores, (before, after))
    assert list(new.id[old.score != new.score]) == ["grey/0.png"]


def test_a_failing_detector_is_named_and_the_others_are_saved(photos):
    with pytest.raises(osrbench.DetectorsFailed, match=r"NotANumber failed.*NaN") as error:
        quick_run(photos, [NotANumber, "knn-radius"])
    assert [record.folder for record in error.value.records] == list(Path("results").iterdir())
    assert error.value.records[0].detector.name == "knn-radius"


@pytest.mark.filterwarnings("ignore:The given NumPy array is not writable")
def test_a_detector_that_writes_into_the_features_spoils_no_other(photos):
    class Vandal(Spy):
        def fit(self, train):
            torch.from_numpy(train.embeddings).zero_()

    expected = quick_run(photos, out="alone").scores_hash
    with pytest.raises(osrbench.DetectorsFailed, match="Vandal failed: It wrote") as error:
        quick_run(photos, [Vandal, "knn-radius"])
    assert [record.scores_hash for record in error.value.records] == [expected]


def test_a_pairing_that_cannot_work_is_refused_before_training(photos, empty_cache):
    Thumbnails.calls.clear()
    with pytest.raises(OsrbenchError, match="knn-radius needs colour"):
        quick_run(photos, "knn-radius:space=colour")
    assert not Thumbnails.calls


def test_a_fixed_radius_is_the_threshold_and_the_reject_rate_leaves_the_vote_alone(photos):
    fixed = quick_run(photos, "knn-radius:radius=0.7")
    assert (fixed.thresholds, fixed.detector.calibrated) == ([0.7], False)
    usual, strict = quick_run(photos), quick_run(photos, reject_rate=0.5)
    assert strict.thresholds < usual.thresholds
    assert strict.detector.chosen == usual.detector.chosen


def test_a_far_set_is_scored_apart_and_must_be_unknown(photos):
    shutil.move(photos / "grey", "faraway")
    record = quick_run(photos, unknown="none", far=["faraway", "digits"])
    assert [record.metrics[f"far.{name}.auroc"].value for name in ("faraway", "digits")] == [1, 1]
    Image.open(photos / "red/0.png").save("faraway/again.bmp")
    with pytest.raises(OsrbenchError, match="shares 1 images"):
        quick_run(photos, unknown="none", far="faraway")
    shutil.move("faraway", "Red")
    with pytest.raises(OsrbenchError, match="both known and"):
        quick_run(photos, unknown="none", far="Red")


def test_an_edited_scores_file_is_not_served(photos):
    (quick_run(photos).folder / "scores.parquet").write_text("edited")
    with pytest.raises(OsrbenchError, match="--overwrite"):
        quick_run(photos)


def test_two_known_classes_work(photos):
    record = quick_run(photos, "msp", exclude="red", reject_rate=0.1)
    assert record.metrics["top1"].value == record.metrics["top3"].value == 1
