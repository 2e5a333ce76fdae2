"""What the first release stored opens whole. Never make these files again."""

import json
import shutil
from pathlib import Path

import pytest

import osrbench
from osrbench.records.store import load_projection
from tests.support import ROOT

BOARD = ROOT / "tests/released/board"


def test_its_records_verify_on_their_board_and_keep_every_field():
    verified = osrbench.verify(BOARD)
    assert list(verified.values()) == [BOARD] * 3
    for folder in verified:
        record = osrbench.load_record(folder)
        stored = json.loads((folder / "record.json").read_text())
        assert stored["schema_version"] == 1
        assert record.model_dump(mode="json", exclude_unset=True) == stored
        assert len(load_projection(record))
    assert osrbench.report(record, "report.html").exists()


def test_an_entry_that_it_stored_twice_is_one_row():
    [standings] = osrbench.leaderboard(BOARD)
    assert sorted(row.detector for row in standings.entries) == ["knn-radius", "vim"]


def test_running_an_entry_again_gives_no_second_row_and_a_revised_detector_does():
    board = Path(shutil.copytree(BOARD, "board"))
    embedder = "snn-embeddingnet:image_size=16,epochs=1,embedding_size=8"
    again, revised = osrbench.run(board=board, detector=["knn-radius", "vim"], embedder=embedder)
    assert (again.folder.parent, revised.folder.parent) == (Path("results"), board / "records")
    [standings] = osrbench.leaderboard([board, "results"])
    names = sorted(row.detector for row in standings.entries)
    assert names == ["knn-radius", "vim", "vim (revision 2)"]


@pytest.mark.parametrize("change", [{"seed": 1}, {"features": {"origin": "published"}}])
def test_an_edit_to_one_of_its_records_fails(change):
    folder = shutil.copytree(next((BOARD / "records").iterdir()), Path("record"))
    file = folder / "record.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(osrbench.OsrbenchError, match="have been edited"):
        osrbench.verify(folder)
