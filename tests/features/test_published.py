import functools
import http.server
import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import osrbench
from osrbench import OsrbenchError
from osrbench.features import published
from tests.support import Thumbnails, cli, forge, make_board

BOARD = Path("boards/colours")
FOLDER = BOARD / "features/thumbs"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("published"))
        make_board()
        osrbench.publish_features(BOARD, Thumbnails, "thumbs")
    return folder


@pytest.fixture
def board(original, empty_cache):
    """The board alone, without its images."""
    return Path(shutil.copytree(original / BOARD, BOARD))


def score(detector="mahalanobis", **options):
    return osrbench.run(board=BOARD, features="thumbs", detector=detector, **options)[0]


def edit_manifest(change):
    fields = json.loads((FOLDER / "features.json").read_text())
    change(fields)
    (FOLDER / "features.json").write_text(json.dumps(fields))


def test_they_need_no_images_and_give_the_embedders_figures(board):
    trained = osrbench.load_record(next((board / "records").iterdir()))
    again = score("knn-radius", out="mine")
    assert (trained.features.origin, again.features.origin) == ("trained", "published")
    assert (again.embedder, again.dataset) == (trained.embedder, trained.dataset)
    ours, theirs = map(osrbench.load_scores, (again, trained))
    assert ours.id.equals(theirs.id)
    np.testing.assert_allclose(ours.score, theirs.score, rtol=0.01, atol=0.1)


def test_a_detector_gets_the_stored_numbers_and_logits_that_follow_from_them(board):
    seen = []

    class Spy(osrbench.Detector):
        def fit(self, train):
            seen.append(train)

        def score(self, samples):
            return samples.embeddings[:, 0]

    score(Spy, out="mine")
    stored = safetensors.numpy.load_file(next(FOLDER.glob("fold0*")))
    assert stored["train/embeddings"].dtype == np.float16
    np.testing.assert_array_equal(seen[0].embeddings, stored["train/embeddings"])
    expected = seen[0].features @ seen[0].head_weight.T + seen[0].head_bias
    np.testing.assert_allclose(seen[0].logits, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("scale", "kept"), [(1, np.float16), (1e6, np.float32), (1e-9, np.float32)]
)
def test_values_that_16_bits_cannot_hold_stay_whole(scale, kept):
    values = scale * np.random.default_rng(0).normal(size=(50, 4)).astype(np.float32)
    assert published._halved(values).dtype == kept


def test_embeddings_that_are_the_features_at_unit_length_are_not_stored(original):
    class Unit(Thumbnails):
        def embed(self, images):
            features = super().embed(images).features
            unit = features / np.linalg.norm(features, axis=1, keepdims=True)
            return osrbench.Features(unit, features=features)

    shutil.copytree(original, ".", dirs_exist_ok=True)
    [folder] = osrbench.publish_features(BOARD, Unit, "unit")
    assert "train/embeddings" not in safetensors.numpy.load_file(next(folder.glob("fold0*")))
    stored, trained = (
        osrbench.load_scores(
            *osrbench.run(board=BOARD, detector="knn-radius", out="mine", **source)
        )
        for source in ({"features": "unit"}, {"embedder": Unit})
    )
    np.testing.assert_allclose(stored.score, trained.score, atol=2e-3)


def test_scoring_them_imports_no_torch(board):
    code = f"import osrbench, sys; osrbench.run(board='{BOARD}', features='thumbs', detector='msp')"
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}; print(*sys.modules)"])
    assert b"torch" not in loaded.split()


def test_the_records_of_one_embedder_share_their_projection(board):
    records = [score("msp"), score("energy")]
    assert {path.name for path in records[0].folder.iterdir()} == {"record.json", "scores.parquet"}
    assert len(list((board / "projections").iterdir())) == 2  # and the trained record's
    shutil.copytree(records[0].folder, "elsewhere")
    assert osrbench.verify("elsewhere")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.update(task_hash="0" * 64), "not of this board's task"),
        (lambda f: f["files"].pop(), "not of this board's task"),
        (lambda f: f["files"][0].update(sha256="0" * 64), "does not have the hash"),
        (lambda f: f["files"][0].update(path="../../task.parquet"), "not a valid manifest"),
        (lambda f: f["files"][0].update(path="absent"), "gives no address"),
    ],
)
def test_an_edited_manifest_is_refused(board, change, message):
    edit_manifest(change)
    with pytest.raises(OsrbenchError, match=message):
        score()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"--board {BOARD} --features thumb", "Did you mean 'thumbs'"),
        (f"--board {BOARD} --features thumbs --embedder frozen", "place of --embedder"),
        (f"--board {BOARD} --features thumbs --seed 1", "has seed 0"),
        ("--dataset digits --features thumbs", "goes with --board"),
    ],
)
def test_a_mistake_gets_a_message(board, arguments, message):
    assert message in cli("run", "--detector", "msp", *arguments.split(), status=1).stderr


def test_published_features_are_never_replaced(original):
    shutil.copytree(original, ".", dirs_exist_ok=True)
    before = (FOLDER / "features.json").stat().st_mtime_ns
    osrbench.publish_features(BOARD, Thumbnails, "thumbs")
    with pytest.raises(OsrbenchError, match="holds other features"):
        osrbench.publish_features(BOARD, Thumbnails(image_size=2), "thumbs")
    assert (FOLDER / "features.json").stat().st_mtime_ns == before


class Dropping(http.server.SimpleHTTPRequestHandler):
    """Cuts each first request off halfway."""

    starts = []

    def do_GET(self):
        data = Path(self.translate_path(self.path)).read_bytes()
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.starts.append(start)
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(data) - start))
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(data) - 1}/{len(data)}")
        self.end_headers()
        self.wfile.write(data[start:] if start else data[: len(data) // 2])

    def log_message(self, *_):
        pass


def test_files_given_by_url_are_downloaded_resumed_and_checked(original, empty_cache, monkeypatch):
    shutil.copytree(original, ".", dirs_exist_ok=True)
    shutil.rmtree(FOLDER)
    handler = functools.partial(Dropping, directory=Path("host").absolute())
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        osrbench.publish_features(BOARD, Thumbnails, "thumbs", url)
        expected = score(out="local").scores_hash
        Path("host").mkdir()
        files = [path.rename(Path("host", path.name)) for path in FOLDER.glob("fold*")]
        with pytest.raises(OsrbenchError, match="OSRBENCH_OFFLINE forbids"):
            score(out="offline")
        monkeypatch.setenv("OSRBENCH_OFFLINE", "0")
        assert score(out="remote").scores_hash == expected
        assert sum(start > 0 for start in Dropping.starts) == 2
        empty_cache()
        files[0].write_bytes(files[0].read_bytes()[::-1])
        with pytest.raises(OsrbenchError, match="download failed"):
            score(out="spoilt")
        server.shutdown()


def from_the_labels(scores):
    return scores.assign(
        score=scores.score + 1e6 * (scores.set != "known"),
        rejected=scores.rejected | (scores.set != "known"),
    )


def test_a_rerun_fails_a_record_forged_from_the_labels_which_verify_accepts(board):
    record = score()
    assert "Records run again: 1." in cli("verify", "--rerun", board).stderr
    forged = forge(record, edit_scores=from_the_labels)
    assert forged.metrics["near.auroc"].value == 1 > record.metrics["near.auroc"].value
    cli("verify", board)
    assert "get another score" in cli("verify", "--rerun", board, status=1).stderr


def test_a_rerun_fails_ties_that_were_broken_by_the_labels(board):
    def nudged(scores):
        unknown = (scores.set != "known") & ~scores.rejected & (scores.score == 0)
        return scores.assign(score=scores.score + 1e-9 * unknown)

    forge(score("knn-probability:k=3"), edit_scores=nudged)
    with pytest.raises(OsrbenchError, match=r"auroc is .*, not"):
        osrbench.verify(board, rerun=True)


def test_a_rerun_fails_a_record_that_names_another_embedder(board):
    forge(score(), lambda fields: fields["embedder"].update(pretraining="none"))
    with pytest.raises(OsrbenchError, match="not those that it names"):
        osrbench.verify(board, rerun=True)


def test_a_rerun_names_what_it_could_not_run(board):
    forge(score(), lambda fields: fields["detector"].update(name="secret"))
    said = cli("verify", "--rerun", board).stderr
    assert "the detector is not installed (1 records):\n  Thumbnails + secret" in said
    assert "the features are not published (1 records):\n  Thumbnails + knn-radius" in said
