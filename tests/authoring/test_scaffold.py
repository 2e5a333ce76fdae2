import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import osrbench
from osrbench.contracts import registry
from tests.support import cli, install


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
    registry._entry_points.cache_clear()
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


def test_a_new_loss_is_short_conforms_and_runs(site):
    source = osrbench.new_plugin("bright-idea", "objective") / "osrbench_bright_idea.py"
    assert len(source.read_text().splitlines()) < 25
    about = tomllib.loads(source.with_name("pyproject.toml").read_text())["project"]
    assert about["entry-points"] == {
        "osrbench.embedders": {"bright-idea": "osrbench_bright_idea:BrightIdea"}
    }
    install(site, source.stem, source.read_text(), embedders={"bright-idea": "BrightIdea"})
    exec(source.with_name("test_bright_idea.py").read_text() + "test_conforms()", {})
    small = "backbone=embeddingnet,weights=random,image_size=16,finetune=full,views=1"
    spec = f"bright-idea:{small},epochs=2,learning_rate=0.002"
    [record] = osrbench.run("digits", "knn-radius", embedder=spec)
    assert (record.embedder.name, record.embedder.linear_probe) == ("bright-idea", False)
    assert record.metrics["top1"].value > 0.8


@pytest.mark.parametrize(
    ("name", "message"), [("../up", "cannot name"), ("msp", "installed"), ("taken", "exists")]
)
def test_a_bad_name_writes_nothing(name, message):
    Path("taken").mkdir()
    with pytest.raises(osrbench.OsrbenchError, match=message):
        osrbench.new_plugin(name)
    assert list(Path().rglob("*")) == [Path("taken")]
