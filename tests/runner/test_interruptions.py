"""Whatever happens to a run, the next one gives the result of an undisturbed one."""

import errno
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import osrbench
from osrbench.records.store import load_intact
from osrbench.storage import cache
from tests.support import COMMAND, TINY, Thumbnails, quick_run

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and limits")

ARGUMENTS = ["run", "--dataset", "photos", "--unknown", "grey", "--detector", "knn-radius"]
KILLED_AT = """
import itertools, os, pathlib, pkgutil, signal, sys
from osrbench.cli.app import main
owner, name, call = pkgutil.resolve_name(sys.argv[1]), sys.argv[2], int(sys.argv[3])
original, calls = getattr(owner, name), itertools.count(1)
def doomed(*arguments, **options):
    if (name != "write_text" or arguments[0].name == "record.json") and next(calls) == call:
        os.kill(os.getpid(), signal.SIGKILL)
    return original(*arguments, **options)
setattr(owner, name, doomed)
del sys.argv[1:4]
main()
"""


@pytest.fixture
def recovers(photos, empty_cache):
    expected = quick_run(photos, embedder=TINY, out="undisturbed").scores_hash
    empty_cache()

    def check():
        for file in Path("results").rglob("record.json"):
            load_intact(file.parent)
        assert all((folder / "record.json").exists() for folder in Path("results").glob("[!.]*"))
        assert quick_run(photos, embedder=TINY, overwrite=True).scores_hash == expected
        assert len(list(Path("results").iterdir())) == 1

    return check


@pytest.mark.parametrize(
    "moment",
    [
        ("osrbench.datasets.images", "_write_row", "70"),
        ("osrbench_plugins.embedders.siamese:MetricAndEntropy", "loss", "8"),
        ("pathlib:Path", "write_text", "1"),
    ],
    ids=["decoding", "training", "writing"],
)
def test_a_killed_run(recovers, capsys, moment):
    done = subprocess.run(
        [sys.executable, "-c", KILLED_AT, *moment, *ARGUMENTS, "--embedder", TINY]
    )
    assert done.returncode == -signal.SIGKILL
    assert not list(Path("results").glob("[!.]*"))
    recovers()
    assert ("Resuming after epoch 1" in capsys.readouterr().err) == ("loss" in moment)


@pytest.mark.parametrize("room", [500, 200_000])
def test_a_disk_that_fills_while_caching(recovers, room):
    import resource

    done = subprocess.run(
        [*COMMAND, *ARGUMENTS, "--embedder", TINY],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "Free some space" in done.stderr
    assert "Traceback" not in done.stderr
    recovers()


def test_a_disk_that_fills_while_the_record_is_replaced(recovers, photos):
    before, write = quick_run(photos, embedder=TINY), Path.write_text

    def half(path, text, *more):
        write(path, text[:100], *more)
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "write_text", half)
        with pytest.raises(OSError, match="No space"):
            quick_run(photos, embedder=TINY, overwrite=True)
    assert load_intact(before.folder) == before
    recovers()


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: data[:-5] + bytes([data[-5] ^ 1]) + data[-4:],
    ],
)
def test_a_damaged_cache(recovers, damage):
    recovers()
    files = [file for file in cache.root().glob("*/*/**/*") if file.is_file()]
    assert {"pixels", "weights", "features", "probe", "digests"} <= set(osrbench.cache_usage())
    for file in files:
        if file.name != "listing":
            file.write_bytes(damage(file.read_bytes()))
    recovers()


def test_two_runs_on_one_cache_train_once(recovers):
    command = [*COMMAND, *ARGUMENTS, "--embedder", TINY]
    runs = [subprocess.Popen(command, stderr=subprocess.PIPE, text=True) for _ in range(2)]
    said = "".join(run.communicate()[1] for run in runs)
    assert [run.returncode for run in runs] == [0, 0]
    assert said.count("Fitting") == 1
    assert len(list(Path("results").iterdir())) == 1
    recovers()


def test_ctrl_c_stops_promptly(recovers):
    with subprocess.Popen(
        [*COMMAND, *ARGUMENTS, "--embedder", TINY.replace("epochs=2", "epochs=9999")],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        next(line for line in run.stderr if "Fitting" in line)
        while not list(cache.root().glob("checkpoints/*/state")):  # until an epoch has ended
            assert run.poll() is None
            time.sleep(0.05)
        run.send_signal(signal.SIGINT)
        start = time.monotonic()
        assert "Traceback" not in run.communicate(timeout=60)[1]
    assert time.monotonic() - start < 10
    assert run.returncode == 130
    recovers()


class Unsteady(Thumbnails):
    """Never trains the same twice."""

    def fit(self, train, validation):
        self.mean = np.random.default_rng().normal(0, 1000, (4, 4, 3))


def test_features_of_lost_weights_are_not_mixed_with_those_of_new_ones(photos, empty_cache):
    shutil.move(photos / "grey", "faraway")
    options = {"embedder": Unsteady, "unknown": "none"}
    quick_run(photos, **options)
    shutil.rmtree(cache.root() / "weights")
    scores = osrbench.load_scores(quick_run(photos, far="faraway", **options))
    assert scores.score.max() < 1000  # two different means lie about 10,000 apart
