import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

import osrbench
from osrbench.runner.sweeps import cluster
from tests.support import COMMAND, TINY, cli, install, make_board

PLUGINS = '''
    import os, time
    from pathlib import Path

    import osrbench
    from osrbench_plugins.embedders.presets import SnnEmbeddingNet

    class Logged(SnnEmbeddingNet):
        """Logs each fit. The fit that finds the file `trap` names its process group, and hangs."""

        def fit(self, train, validation):
            folder = Path(os.environ["LOG_FOLDER"])
            super().fit(train, validation)
            if self.context.seed == 1:
                try:
                    (folder / "trap").rename(folder / "sprung")
                except FileNotFoundError:
                    pass
                else:
                    (folder / f"hanging.{os.getpgrp()}").touch()
                    time.sleep(600)
            with (folder / "fits").open("a") as log:
                log.write("fit\\n")

    class Broken(osrbench.Detector):
        """Fails."""

        def fit(self, train):
            raise RuntimeError("out of ideas")

        def score(self, samples): ...
'''
PLAN = f"""
    datasets = "photos"
    unknown = "grey"
    folds = 2
    embedders = "logged:{TINY.partition(":")[2]}"
    detectors = ["knn-radius", "knn-probability"]
    seeds = [0, 1]
    options.knn-probability.k = [3, 5]
"""


@pytest.fixture
def plan(photos, site, tmp_path, monkeypatch, empty_cache):
    install(site, "logged", PLUGINS, embedders={"logged": "Logged"}, detectors={"broken": "Broken"})
    monkeypatch.setenv("LOG_FOLDER", str(tmp_path))
    Path("plan.toml").write_text(PLAN)
    return Path("plan.toml")


@pytest.fixture
def start():
    """Starts processes, each in a group of its own, and kills what is left of them."""

    def kill(process):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def started(*command):
        process = subprocess.Popen(command, start_new_session=True)
        stack.callback(kill, process)
        return process

    with ExitStack() as stack:
        yield started


def wait_for(pattern):
    deadline = time.monotonic() + 180
    while not (found := list(Path().glob(pattern))):
        assert time.monotonic() < deadline, pattern
        time.sleep(0.1)
    return found[0]


def kill_the_hanging_process():
    group = int(wait_for("hanging.*").suffix[1:])
    os.killpg(group, signal.SIGKILL)
    return group


def fits():
    return Path("fits").read_text().count("fit")


def contents(folder):
    records = map(osrbench.load_record, sorted(Path(folder).iterdir()))
    return [record.model_dump(exclude={"created", "timings", "checksum"}) for record in records]


def test_a_dry_run_trains_and_writes_nothing_and_knows_what_is_finished(plan):
    assert cli("sweep", plan, "--dry-run").stdout.count("knn-probability:k=5") == 2
    assert not Path("fits").exists()
    assert not Path("results").exists()
    first, _ = osrbench.sweep(plan)
    for file in first.made[0].iterdir():
        file.unlink()
    first.made[0].rmdir()
    assert [o.pending for o in osrbench.sweep(plan, dry_run=True)] == [["knn-radius"], []]


def test_a_killed_sweep_goes_on_and_trains_each_fold_once(plan, start):
    Path("trap").touch()
    start(*COMMAND, "sweep", plan)
    kill_the_hanging_process()
    finished = {path: path.stat().st_mtime_ns for path in Path("results").glob("*/*")}
    outcomes = osrbench.sweep(plan)
    assert [(len(o.skipped), len(o.made)) for o in outcomes] == [(3, 0), (0, 3)]
    assert finished == {path: path.stat().st_mtime_ns for path in finished}
    assert (fits(), len(osrbench.verify("results"))) == (2 * 2, 6)


def test_failures_are_reported_and_the_rest_runs(plan):
    changes = '[[runs]]\ndatasets = "absent.csv"\n[[runs]]\ndetectors = ["knn", "broken", "dbscan"]'
    plan.write_text(PLAN.replace("[0, 1]", "0") + changes)
    errors = cli("sweep", plan, "--out", "kept", status=1).stderr.rpartition("3 problems")[2]
    for cause in ("no file or folder absent.csv", "no detector 'knn'", "out of ideas"):
        assert cause in errors
    assert [record["detector"]["name"] for record in contents("kept")] == ["dbscan"]


def test_a_sweep_fills_a_board_and_its_tables():
    board, _ = make_board()
    (board / "plan.toml").write_text(f'boards = "."\nembedders = "{TINY}"\ndetectors = "dbscan"')
    cli("sweep", board / "plan.toml")
    assert "dbscan" in (board / "leaderboard.md").read_text()


def test_a_cluster_that_loses_a_worker_gives_the_local_records(plan, start, empty_cache):
    cli("sweep", plan, "--out", "local")
    empty_cache()
    Path("fits").unlink()
    Path("trap").touch()
    dask = [sys.executable, "-m", "dask"]
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    start(*dask, "scheduler", *loopback, "--port", "0", "--scheduler-file", "scheduler.json")
    while not wait_for("scheduler.json").stat().st_size:
        time.sleep(0.1)
    address = json.loads(Path("scheduler.json").read_text())["address"]
    workers = [start(*dask, "worker", address, *loopback, "--nthreads", n) for n in "12"]
    sweep = start(*COMMAND, "sweep", plan, "--scheduler", address, "--out", "cluster")
    assert kill_the_hanging_process() in [worker.pid for worker in workers]
    assert sweep.wait(300) == 0
    assert len(contents("cluster")) == 6
    assert contents("cluster") == contents("local")
    assert fits() == 2 * 2


def test_a_worker_that_cannot_see_the_files_says_so():
    with pytest.raises(osrbench.OsrbenchError, match="shared file system"):
        cluster._as_here(Path("elsewhere.toml"), 1, print)
