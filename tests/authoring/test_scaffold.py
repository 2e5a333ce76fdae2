import json
import subprocess
import sys
from pathlib import Path

import pytest

import osrbench
from tests.support import cli


@pytest.mark.parametrize("kind", ["detector", "embedder", "dataset"])
def test_a_stranger_goes_from_nothing_to_a_record(site, kind):
    cli("plugin", "new", "bright-idea", "--kind", kind)
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
    ]
    subprocess.run([*pip, "--target", site, "./bright-idea"], check=True)
    assert "FAIL" not in cli("plugin", "check", "bright-idea").stdout
    subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd="bright-idea", check=True)
    chosen = {"dataset": "digits", "embedder": "snn-embeddingnet:image_size=16,epochs=5"}
    chosen |= {"detector": "knn-radius", kind: "bright-idea"}
    [record] = json.loads(cli("run", "--json", *(f"--{k}={v}" for k, v in chosen.items())).stdout)
    assert (record[kind]["name"], record[kind]["distribution"]) == (
        "bright-idea",
        "osrbench-bright-idea",
    )
    assert record["metrics"]["top1"]["value"] > 0.8


@pytest.mark.parametrize(
    ("name", "message"), [("../up", "cannot name"), ("msp", "installed"), ("taken", "exists")]
)
def test_a_bad_name_writes_nothing(name, message):
    Path("taken").mkdir()
    with pytest.raises(osrbench.OsrbenchError, match=message):
        osrbench.new_plugin(name)
    assert list(Path().rglob("*")) == [Path("taken")]
