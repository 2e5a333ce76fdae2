import shutil
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

import osrbench
from osrbench import OsrbenchError
from tests.support import TINY, Thumbnails, cli, install, make_board

STRANGER = '''
    import numpy as np
    import osrbench

    class Mine(osrbench.Detector):
        """Distance to the training mean."""

        def fit(self, train):
            self.mean = train.embeddings.mean(0)

        def score(self, samples):
            return np.linalg.norm(samples.embeddings - self.mean, axis=1)
'''


def test_a_stranger_submits_from_another_encoding_of_the_real_data(shared, site):
    source, copy = shared / "data/pad-ufes-20", Path("data/pad-ufes-20")
    copy.mkdir(parents=True)
    shutil.copy(source / "metadata.csv", copy)
    for path in source.rglob("*.jpg"):
        with Image.open(path) as image:
            image.draft("RGB", (28, 28))
            image.save(copy / f"{path.stem}.png")
    board = osrbench.new_board("boards/pad", "pad-ufes-20", data_dir=shared / "data")
    [ours] = osrbench.run(
        board=board, detector="knn-radius", embedder=Thumbnails, data_dir=shared / "data"
    )
    install(site, "stranger", STRANGER, detectors={"mine": "Mine"})
    cli("run", "--board", board, "--detector", "mine", "--embedder", TINY, "--data-dir", "data")
    (site / "stranger.py").write_text("raise SystemExit('A record made it import me.')")

    cli("leaderboard", "boards", "--out", "boards", "--format", "md", "--format", "csv", "--check")
    [standings] = osrbench.leaderboard("boards")
    entries = {entry.detector: entry for entry in standings.entries}
    assert entries.keys() == {"knn-radius", "mine"}
    assert entries["mine"].record.task.hash == ours.task.hash
    assert entries["mine"].copy != entries["knn-radius"].copy


def test_a_board_gives_the_run_that_its_options_give():
    board, [record] = make_board()
    task = {"unknown": "grey", "folds": 2, "far": "strange", "embedder": Thumbnails}
    [plain] = osrbench.run("noisy", "knn-radius", **task)
    assert (record.name, record.scores_hash) == (plain.name, plain.scores_hash)
    assert record.folder.parent == board / "records"
    parts = pd.read_parquet(board / "task.parquet").fold1.value_counts()
    assert parts["train"] == record.task.counts[1].train


def test_a_copy_in_another_place_and_format_is_the_same_task():
    board, [record] = make_board()
    for path in Path(shutil.move("noisy", "moved")).rglob("*.png"):
        Image.open(path).copy().save(path, "BMP")
    [again] = osrbench.run("moved", "knn-radius", board=board, embedder=Thumbnails)
    assert again.dataset.fingerprint != record.dataset.fingerprint
    assert again.folder.parent == Path("results")
    assert [*osrbench.verify(board)] == [record.folder]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "board's folds is 2, not 1"),
        ({"reject_rate": 0.1}, "board's reject_rate is 0.05"),
        ({"far": []}, "far sets"),
        ({"detector": "knn-radius:radius=1"}, "calibrated thresholds only"),
    ],
)
def test_a_run_that_does_not_fit_the_board_leaves_nothing_on_it(options, message):
    board, records = make_board()
    with pytest.raises(OsrbenchError, match=message):
        osrbench.run(board=board, embedder=Thumbnails, **{"detector": "dbscan"} | options)
    assert list((board / "records").iterdir()) == [records[0].folder]


def test_a_copy_that_lacks_a_sample_is_refused_before_training():
    board, _ = make_board()
    Path("noisy/red/7.png").unlink()
    Thumbnails.calls.clear()
    with pytest.raises(OsrbenchError, match=r"lacks 1 of its samples: red/7\.png"):
        osrbench.run(board=board, detector="dbscan", embedder=Thumbnails)
    assert not Thumbnails.calls


def test_the_commands_name_what_is_missing():
    assert "--dataset, or a board" in cli("run", "--detector", "msp", status=1).stderr
    assert "has no board.json" in cli("run", "--detector", "msp", "--board", ".", status=1).stderr
    cli("board", "new", "mine", "--dataset", "digits")
    assert "a board already" in cli("board", "new", "mine", "--dataset", "digits", status=1).stderr
