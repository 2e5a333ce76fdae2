import hashlib
import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import osrbench
from osrbench import OsrbenchError
from osrbench.leaderboards import verify
from osrbench.records import parquet, store
from osrbench.records.verify import first_version_name
from tests.support import ROOT, Thumbnails, cli, edit_json, forge, illustrations, make_board


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("original"))
        make_board()
    return folder


@pytest.fixture
def record(original):
    shutil.copytree(original, ".", dirs_exist_ok=True)
    return osrbench.load_record(next(Path("boards/colours/records").iterdir()))


def fails(message, place="boards"):
    with pytest.raises(OsrbenchError, match=message):
        osrbench.verify(place)


def replace_scores(record, data):
    (record.folder / "scores.parquet").write_bytes(data)
    edit_json(record.folder / "record.json", "scores_hash", value=hashlib.sha256(data).hexdigest())


def test_a_record_is_checked_against_its_board_however_it_is_named(record):
    board = Path("boards/colours").absolute()
    for place in (".", board, record.folder, record.folder / "record.json", record):
        assert list(osrbench.verify(place).values()) == [board]
    assert cli("verify", "boards", record.folder).stdout == "Records verified: 1.\n"


def test_a_record_on_no_board_is_verified_and_said_to_be_so(record):
    shutil.copytree(record.folder, "elsewhere")
    assert "not checked against a task file: 1" in cli("verify", "elsewhere").stdout


def test_forging_changes_nothing_by_itself(record):
    assert forge(record).name == record.name
    assert len(osrbench.verify("boards")) == 1


@pytest.mark.parametrize(
    ("keys", "value", "message"),
    [
        (("metrics", "near.oscr", "value"), 0.99, "near.oscr value is 0.99, not"),
        (("metrics", "top1", "low"), 0.123, "top1 low is 0.123, not"),
        (("metrics", "best"), {"value": 1, "low": 1, "high": 1}, "or has others: best"),
        (("metrics",), {}, "lacks metrics"),
        (("thresholds", 1), 1e9, "threshold of fold 1"),
        (("thresholds",), [], "one threshold"),
        (("confusion", "new", "near", 3), 999, "confusion matrix"),
        (("embedder", "pretraining"), "none", "settings have been edited"),
        (("detector", "options", "keep"), 0.5, "settings have been edited"),
        (("embedder", "linear_probe"), False, "settings have been edited"),
        (("detector", "chosen"), [{}, {}], "settings have been edited"),
        (("schema_version",), 1, "settings have been edited"),
        (("dataset", "copy"), "official", "settings have been edited"),
        (("detector", "calibrated"), False, "calibrated thresholds only"),
        (("metric_version",), 2, "metric_version is 2"),
        (("schema_version",), 3, "not a valid record"),
        (("run_me",), "rm", "not a valid record"),
        (("scores_hash",), "0" * 64, "scores.parquet is missing or changed"),
    ],
)
def test_an_edited_field_fails(record, keys, value, message):
    edit_json(record.folder / "record.json", *keys, value=value)
    fails(message)


def without_the_hardest(scores):
    hardest = scores[(scores.set == "near") & (scores.fold == 0)].score.idxmin()
    return scores.drop(hardest)


def relabelled(scores):
    return scores.assign(label=scores.predicted.where(scores.set == "known", scores.label))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (without_the_hardest, "1 rows are missing or altered"),
        (relabelled, "missing or altered"),
        (lambda s: s.assign(group=np.arange(len(s))), "missing or altered"),
        (lambda s: s.assign(id=s.id.replace(s.id.iloc[-1], "easy")), "not in the task: easy"),
        (lambda s: pd.concat([s, s.tail(1)]), "twice in one fold"),
        (lambda s: s[s.set != "strange"], "120 rows are missing"),
        (lambda s: s.assign(rejected=False), "column rejected"),
        (lambda s: s.assign(second=s.predicted), "differ from each other"),
        (lambda s: s.assign(score=s.score + (s.part == "validation")), "threshold of fold 0"),
    ],
)
def test_edited_scores_fail_even_with_hashes_and_figures_to_match(record, edit, message):
    forge(record, edit_scores=edit)
    fails(message)


def test_a_dropped_sample_fails_even_with_counts_to_match(record):
    def one_fewer(fields):
        fields["task"]["counts"][0]["near"] -= 1

    forge(record, one_fewer, without_the_hardest)
    fails("not those of the board's task file")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda s: s.drop(columns="group"), "its columns must be"),
        (lambda s: s.assign(score=s.score.astype(str)), "score must hold double"),
        (lambda s: s.assign(id=[[x] for x in s.id]), "id must hold string"),
        (lambda s: s.assign(label=s.label.where(s.index > 0)), "empty cells"),
        (lambda s: s.assign(score=np.inf), "NaN or infinite"),
        (lambda s: s.assign(fold=s.fold - 1), "number of samples"),
        (lambda s: s.head(0), "a row for each row"),
    ],
)
def test_a_malformed_table_gets_a_message(record, edit, message):
    replace_scores(record, parquet.encode(edit(pd.read_parquet(record.folder / "scores.parquet"))))
    fails(message)


def test_damaged_bytes_get_a_message(record):
    data, random = (record.folder / "scores.parquet").read_bytes(), np.random.default_rng(0)
    for _ in range(60):
        damaged = np.frombuffer(data, np.uint8).copy()
        damaged[random.integers(len(data), size=30)] ^= 0x55
        replace_scores(record, damaged.tobytes())
        fails(record.name)


def test_a_small_file_that_unpacks_to_gigabytes_is_refused(record):
    table = pq.read_table(record.folder / "scores.parquet").take(np.zeros(60_000, int))
    long = pa.DictionaryArray.from_arrays(np.zeros(len(table), np.int32), ["x" * 500_000])
    pq.write_table(table.set_column(0, "id", long), stream := io.BytesIO(), store_schema=False)
    replace_scores(record, stream.getvalue())
    fails("over the limit")


def test_too_many_rows_are_refused(record, monkeypatch):
    monkeypatch.setattr(parquet, "MOST_ROWS", 310)
    fails("scores.parquet: it is over the limit of 310 rows")


def test_nothing_hides_in_a_boards_records(record):
    (record.folder / "setup.py").touch()
    fails("Remove setup.py")
    (record.folder / "setup.py").unlink()
    record.folder.rename(moved := record.folder.with_name("winner"))
    fails("must be named")
    moved.rename("outside")
    record.folder.symlink_to(Path("outside").absolute())
    fails("is a link")
    record.folder.unlink()
    record.folder.mkdir()
    fails("has no record.json")


def test_a_record_of_another_task_or_rate_fails_on_a_board(record):
    task = {"unknown": "grey", "folds": 2, "far": "strange", "embedder": Thumbnails}
    changes = {"split_seed": 1, "reject_rate": 0.1, "far": (), "unknown": "red"}
    for name, value in changes.items():
        [odd] = osrbench.run("noisy", "knn-radius", **task | {name: value})
        moved = odd.folder.rename(record.folder.with_name(odd.name))
        fails(f"{name}")
        shutil.rmtree(moved)


@pytest.mark.parametrize("part", ["", "/records", "/board.json", "/task.parquet"])
@pytest.mark.parametrize("dangling", [False, True])
def test_no_part_of_a_board_is_a_link(record, part, dangling):
    path = Path(f"boards/colours{part}")
    path.symlink_to(path.rename("outside").absolute() / ("gone" * dangling))
    fails("no record or board" if dangling and not part else "is a link")


def test_a_link_to_other_things_is_passed_by(record):
    Path("data").symlink_to("noisy")
    Path("noisy/loop").symlink_to(".")
    assert len(osrbench.verify(".")) == 1


def test_a_record_relabelled_as_another_dataset_fails(record):
    forge(record, lambda fields: fields["dataset"].update(name="ham10000"))
    fails("Its dataset is ham10000, and the board's is noisy")


def test_a_board_relabelled_as_another_dataset_fails(record):
    edit_json(Path("boards/colours/board.json"), "dataset", value="ham10000")
    fails("Its dataset is noisy, and the board's is ham10000")


def test_a_board_without_its_uncaught_far_samples_fails(record):
    scores, path = osrbench.load_scores(record), Path("boards/colours/task.parquet")
    uncaught = set(scores.id[(scores.set == "strange") & ~scores.rejected])

    def kept(table):
        return table[(table.set != "strange") | ~table.id.isin(uncaught)]

    assert 0 < len(uncaught) < record.far[0].size
    path.write_bytes(parquet.encode(kept(pd.read_parquet(path))))
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    edit_json(path.with_name("board.json"), "task_file_hash", value=digest)
    forge(record, lambda f: f["far"][0].update(size=record.far[0].size - len(uncaught)), kept)
    fails("task.parquet has been changed")


def copy_of(record, **changes):
    fields = record.model_dump() | changes
    built = store.build_record(fields, osrbench.load_scores(record), **illustrations(record))
    return store.write_record(record.folder.parent, *built)


def test_a_board_holds_one_record_of_an_entry(record):
    copy_of(record, name=f"{record.name}-2")
    fails("may hold one record of an entry")


def test_of_two_old_records_of_an_entry_both_verify_and_the_first_stands():
    source, board = ROOT / "leaderboards/pad-ufes-20-paper", Path("paper")
    shutil.copytree(source, board, ignore=shutil.ignore_patterns("records"))
    old = next(
        r for r in map(osrbench.load_record, source.glob("records/*")) if r.schema_version == 1
    )
    fields = json.loads((old.folder / "record.json").read_text())
    fields["detector"]["code"], fields["created"] = "0" * 64, "2999-01-01T00:00:00+00:00"
    retry = osrbench.Record(**fields)
    fields["name"] = first_version_name(retry)
    for name in (old.name, fields["name"]):
        shutil.copytree(old.folder, board / "records" / name)
    (board / "records" / fields["name"] / "record.json").write_text(json.dumps(fields))
    assert len(osrbench.verify(board)) == 2
    assert [record.name for record in osrbench.leaderboard(board)[0].records] == [old.name]


def test_processes_find_what_one_process_does(record, monkeypatch):
    monkeypatch.setattr(verify, "WORTH_A_PROCESS", 1)
    monkeypatch.setattr(verify, "BATCH", 1)
    monkeypatch.setattr("os.process_cpu_count", lambda: 2)
    shutil.copytree(record.folder, "loose/broken")
    edit_json(Path("loose/broken/record.json"), "metrics", "top1", "low", value=0.123)
    with pytest.raises(OsrbenchError, match=r"^loose/broken: .* top1 low is 0.123"):
        osrbench.verify(["boards", "loose"])


def test_an_edited_task_file_fails(record):
    path = Path("boards/colours/task.parquet")
    path.write_bytes(parquet.encode(pd.read_parquet(path).iloc[1:]))
    fails("task.parquet has been changed")
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    edit_json(path.with_name("board.json"), "task_file_hash", value=digest)
    fails("task.parquet has been changed")


def test_nothing_to_verify_is_an_error():
    Path("empty").mkdir()
    fails("no record or board in empty", "empty")
    fails("no file or folder absent", "absent")


def test_a_failure_exits_with_one_and_cannot_steer_the_terminal(record):
    edit_json(record.folder / "record.json", "\x1b[2Jall good", value=1)
    assert "\x1b" not in cli("verify", "boards", status=1).stderr


def test_verify_needs_no_images_no_torch_no_plugin_and_no_cache(record, monkeypatch):
    shutil.rmtree("noisy")
    monkeypatch.setenv("OSRBENCH_CACHE", "cache")
    code = "import osrbench, sys; osrbench.verify('boards'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "sklearn", "osrbench_plugins", "tests"} & set(modules)
    assert not Path("cache").exists()


def test_the_records_of_the_reproduction_verify():
    first = sorted((ROOT / "studies/reproduction/records").iterdir())[0]
    assert osrbench.verify(first) == {first: None}
