import shutil
from pathlib import Path

import numpy as np
import pytest

import osrbench
from osrbench import OsrbenchError
from osrbench.leaderboards.suite import load_suite
from tests.support import Thumbnails, blobs, cli, make_outputs


class FailsOnce(osrbench.Detector):
    errors = [RuntimeError("no luck")]

    def fit(self, train):
        if self.errors:
            raise self.errors.pop()

    def score(self, samples):
        return samples.embeddings[:, 0]


def test_each_class_is_held_out_on_another_fold_with_each_embedder_and_seed(photos):
    embedders = [Thumbnails, Thumbnails(image_size=2)]
    records = osrbench.run(photos, "msp", unknown="each", embedder=embedders, seed=[0, 1])
    found = {
        (*r.protocol.options.unknown, r.protocol.options.first_fold, r.embedder.spec(), r.seed)
        for r in records
    }
    tasks = enumerate(["blue", "green", "grey", "red"])
    specs = ("Thumbnails", "Thumbnails:image_size=2")
    assert found == {(c, fold, e, seed) for fold, c in tasks for e in specs for seed in (0, 1)}


def test_a_first_fold_is_that_fold_of_all_five():
    [whole], [one] = (
        osrbench.run(make_outputs(), "msp", unknown="3", **options)
        for options in ({"folds": 5}, {"first_fold": 3})
    )
    all_folds, alone = map(osrbench.load_scores, (whole, one))
    assert all_folds[all_folds.fold == 3].score.tolist() == pytest.approx(alone.score.tolist())


def test_a_class_that_cannot_be_held_out_is_named_with_the_reason():
    labels = blobs()[1]
    split = np.where(labels == 3, "train", np.resize(["train", "validation", "test"], 400))
    arguments = ["--dataset", make_outputs(split=split), "--unknown", "each", "--detector", "msp"]
    done = cli("run", *arguments)
    assert "3 cannot be held out: The unknown set 'near' is empty" in done.stderr
    assert len(list(Path("results").iterdir())) == 3


def test_one_failure_loses_no_other_record():
    with pytest.raises(osrbench.DetectorsFailed, match="no luck") as error:
        osrbench.run(make_outputs(), [FailsOnce, "msp"], unknown="each")
    assert len(error.value.records) == 7


def test_a_class_called_each_is_ambiguous(photos):
    shutil.move(photos / "red", photos / "each")
    with pytest.raises(OsrbenchError, match="ambiguous"):
        osrbench.run(photos, "msp", unknown="each", embedder=Thumbnails)


def test_a_suite_has_the_tasks_of_each_for_run_and_sweep():
    names = np.array(["a", "b/c", "..", "ж"])
    outputs = make_outputs(labels=names[blobs()[1]])
    cli("board", "new", "suite", "--dataset", outputs, "--unknown", "each")
    assert [b.name for b in load_suite("suite").boards] == ["a", "b-c.2", "class.0", "class.3"]
    loose = osrbench.run(outputs, "msp", unknown="each")
    on_boards = osrbench.run(board="suite", detector="msp")
    alone, shared = (
        {t.assign(score=t.score.rank()).to_csv() for t in map(osrbench.load_scores, records)}
        for records in (loose, on_boards)
    )
    assert alone == shared
    Path("plan.toml").write_text('boards = "suite"\ndetectors = ["msp", "energy"]')
    assert [(len(o.skipped), len(o.made)) for o in osrbench.sweep("plan.toml")] == [(1, 1)] * 4
    assert len(osrbench.verify("suite")) == 8


def test_development_tasks_are_named_by_a_suite_in_or_around_it():
    osrbench.new_board("outer/inner", make_outputs(), unknown="each")
    Path("outer/suite.toml").write_text('development = ["inner/0"]')
    Path("outer/inner/suite.toml").write_text('\ufeffdevelopment = ["2"]')
    for folder in ("outer", "outer/inner"):
        assert {board.name for board in load_suite(folder).development} == {"0", "2"}
    Path("outer/inner/suite.toml").write_text('development = ["9"]')
    with pytest.raises(OsrbenchError, match="has no task '9'"):
        load_suite("outer")
