import json
from types import SimpleNamespace

import pytest

import osrbench
from tests.support import Thumbnails, forge, make_board

HOSTILE = "=1+1|<img src=x onerror=alert(1)>*[a](http://b.c) \\input{x}%_$&#~^`;@SUM(A1)"


def as_snn(fields):
    fields["embedder"] |= {"name": "siamese", "family": "siamese", "pretraining": "LVD-142M"}


def with_hostile_names(fields):
    for part in ("embedder", "detector"):
        fields[part] |= {"name": HOSTILE, "citation": HOSTILE}
    fields["embedder"]["pretraining"] = HOSTILE
    fields["notes"] = [HOSTILE]


@pytest.fixture(scope="package")
def published(tmp_path_factory):
    """A board with two families, two seeds and a hostile entry, and a task with no board."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root := tmp_path_factory.mktemp("published"))
        detectors = ["knn-radius", "knn-probability:k=5"]
        board, [*ours, hostile] = make_board(detectors=[*detectors, "dbscan"])
        for record in ours:
            forge(record, as_snn, lambda s: s.assign(predicted=s.third, third=s.predicted))
        forge(hostile, with_hostile_names)
        osrbench.run(board=board, detector=detectors, embedder=Thumbnails)
        osrbench.run(board=board, detector=detectors[0], embedder=Thumbnails, seed=1)
        osrbench.run("noisy", detectors, embedder=Thumbnails, unknown="none")
        settings = json.loads((board / "board.json").read_text())
        settings["references"] = [{"label": "Paper", "source": "arXiv", "metrics": {"top1": 0.743}}]
        (board / "board.json").write_text(json.dumps(settings))
        rankings = osrbench.leaderboard([root / "boards", root / "results"], root / "site")
    return SimpleNamespace(root=root, site=root / "site", rankings=rankings, hostile=HOSTILE)
