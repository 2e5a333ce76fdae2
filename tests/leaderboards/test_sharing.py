"""A suite keeps once what its records have in common."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import osrbench
from osrbench import OsrbenchError
from osrbench.records import parquet
from osrbench.records.verify import verify_record
from tests.support import edit_json, forge, make_outputs

DETECTORS = ["msp", "energy", "knn-radius"]


@pytest.fixture
def records():
    osrbench.new_board("suite", make_outputs(), unknown="each")
    return osrbench.run(board="suite/0", detector=DETECTORS)


def test_a_suites_record_holds_its_verdicts_and_loads_as_a_whole_one(records):
    loose = osrbench.run(board="suite/0", detector=DETECTORS, out="loose")
    for shared, whole in zip(records, loose, strict=True):
        assert [*pd.read_parquet(shared.folder / "scores.parquet")] == ["score", "rejected"]
        short, long = map(osrbench.load_scores, (shared, whole))
        pd.testing.assert_frame_equal(short, long, rtol=2.0**-15)
        assert short.score.rank().equals(long.score.rank())
        assert not short.score.equals(long.score)
    assert len(list(Path("suite/0/samples").iterdir())) == 1
    assert records[0].predictions_hash == records[1].predictions_hash
    assert osrbench.verify(["suite", "loose"])


def test_a_suites_records_share_one_setup_and_load_with_every_field(records):
    [setup] = Path("suite/0/setups").iterdir()
    shared = json.loads(setup.read_text())
    assert {"dataset", "embedder", "task", "environment"} < {*shared}
    for record in records:
        own = json.loads((record.folder / "record.json").read_text())
        assert own.pop("setup") == setup.stem
        assert own.keys().isdisjoint(shared)
        assert shared | own == record.model_dump(mode="json")
        assert osrbench.load_record(record.folder) == record


def test_a_changed_setup_fails_its_records(records):
    [setup] = Path("suite/0/setups").iterdir()
    edit_json(setup, "notes", value=["Flawless."])
    with pytest.raises(OsrbenchError, match="settings have been edited"):
        osrbench.verify("suite")


@pytest.mark.parametrize("name", ["../board", "", None])
def test_a_setups_name_must_be_a_hash(records, name):
    edit_json(records[0].folder / "record.json", "setup", value=name)
    with pytest.raises(OsrbenchError, match=r"not a valid record \(setup"):
        osrbench.load_record(records[0].folder)


def test_a_record_on_a_single_board_keeps_every_column():
    board = osrbench.new_board("board", make_outputs(), unknown="3")
    [record] = osrbench.run(board=board, detector="msp")
    assert {"id", "label", "predicted"} < {*pd.read_parquet(record.folder / "scores.parquet")}


@pytest.mark.parametrize("name", ["samples", "predictions"])
def test_a_changed_shared_file_fails_its_records(records, name):
    for path in Path("suite/0", name).iterdir():
        path.write_bytes(parquet.encode(pd.read_parquet(path).iloc[::-1]))
    with pytest.raises(OsrbenchError, match=rf"{name}.\w+.parquet is missing or changed"):
        osrbench.verify("suite")


def test_other_predictions_are_not_answered_from_the_cache_of_metrics(records):
    verify_record(records[0].folder, "cached")
    forged = forge(records[0], edit_scores=lambda s: s.assign(predicted=s.third, third=s.predicted))
    assert forged.scores_hash == records[0].scores_hash
    assert forged.metrics["top1"] != records[0].metrics["top1"]
    assert verify_record(forged.folder, "cached").record == forged


def test_a_record_copied_out_of_its_suite_says_what_it_lacks(records):
    shutil.copytree(records[0].folder, "elsewhere")
    with pytest.raises(OsrbenchError, match="Copy the whole board"):
        osrbench.verify("elsewhere")
