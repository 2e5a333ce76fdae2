"""osrbench beside what a user would run instead. On an idle machine: pytest studies/benchmarks"""

import subprocess

import pytest

from osrbench.runner.planning import plan
from tests.conftest import empty_cache, in_temporary_folder, isolated, shared  # noqa: F401


@pytest.fixture
def timed(benchmark, request):
    """Time a function, in one group with the cases that differ in `who` alone."""
    params = getattr(request.node, "callspec", None)
    others = [str(v) for k, v in (params.params if params else {}).items() if k != "who"]
    benchmark.group = " ".join([request.node.originalname, *others])
    return lambda function, rounds=3: benchmark.pedantic(function, rounds=rounds)


@pytest.fixture
def process():
    """Makes a function that runs a command and returns what it printed."""

    def make(*command):
        words = [str(word) for word in command]
        return lambda: subprocess.run(words, check=True, capture_output=True, text=True).stdout

    return make


@pytest.fixture
def real_data(shared, monkeypatch):  # noqa: F811
    monkeypatch.setenv("OSRBENCH_DATA", str(shared / "data"))


@pytest.fixture
def split_table(real_data):
    """Writes the first fold of PAD-UFES-20 as a table, so that the peers get our images."""

    def write(**options):
        data = plan({"dataset": "pad-ufes-20", **options}, pixels=False).source.data
        table = data.task.table.assign(part=data.task.parts[0])
        table["path"] = [data.manifest.samples[row].image for row in table.index]
        table["known"] = table.label.isin(data.task.classes)
        table[table.part != ""].to_csv("split.csv")
        return "split.csv"

    return write
