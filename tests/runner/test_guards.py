"""What a run does about plugins that misbehave, and about files that are not its own."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import osrbench
from osrbench import OsrbenchError
from osrbench.contracts import registry
from osrbench.records import provenance
from tests.support import Thumbnails, cli, install, make_board, make_outputs, quick_run


class First(osrbench.Detector):
    def fit(self, train):
        pass

    def score(self, samples):
        return samples.embeddings[:, 0]


def run(detector, **options):
    path = Path("outputs.npz") if Path("outputs.npz").exists() else make_outputs()
    return osrbench.run(path, detector, unknown="3", **options)


@pytest.mark.filterwarnings("ignore:The given NumPy array is not writable")
@pytest.mark.parametrize("name", ["labels", "groups", "logits", "head_weight"])
def test_writing_into_any_array_spoils_no_other_record(name):
    class Vandal(First):
        def fit(self, train):
            torch.from_numpy(getattr(train, name)).add_(1)

    [expected] = run("knn-radius", out="alone")
    with pytest.raises(osrbench.DetectorsFailed, match="Vandal failed: It wrote") as error:
        run([Vandal, "knn-radius"])
    assert [record.scores_hash for record in error.value.records] == [expected.scores_hash]


@pytest.mark.parametrize(
    "of_the_batch",
    [lambda s: s - s.mean(), lambda s: s / s.std(), lambda s: s.argsort().argsort() / len(s)],
)
def test_scores_that_depend_on_the_batch_are_not_recorded(of_the_batch):
    class Transductive(First):
        def score(self, samples):
            return of_the_batch(samples.embeddings[:, 0])

    with pytest.raises(OsrbenchError, match="depends on the others"):
        run(Transductive)
    assert not list(Path("results").glob("*"))


@pytest.mark.parametrize("method", ["validate", "fit", "score"])
def test_a_detector_that_exits_is_a_failure(method):
    with pytest.raises(OsrbenchError, match="SystemExit"):
        run(type("Quitter", (First,), {method: lambda *_: sys.exit(0)}))


def test_an_embedder_or_a_module_that_exits_is_a_failure(photos, site):
    with pytest.raises(OsrbenchError, match=r"sys\.exit\(0\)"):
        quick_run(photos, embedder=type("Quitter", (Thumbnails,), {"fit": lambda *_: sys.exit(0)}))
    install(site, "quits", "raise SystemExit(0)", detectors={"quits": "Quits"})
    assert (
        "failed to import"
        in cli("run", "--dataset", photos, "--detector", "quits", status=1).stderr
    )


def test_any_error_in_validate_gets_a_message():
    with pytest.raises(OsrbenchError, match="Picky: ValueError: invalid literal"):
        run(type("Picky", (First,), {"validate": lambda _: int("x")}))


FROM_A_FILE = """
    from pathlib import Path
    import osrbench
    class Reads(osrbench.Detector):
        text: str = ""
        paths: list[Path] = []
        def fit(self, train): self.column = int(Path(self.text or self.paths[0]).read_text())
        def score(self, samples): return samples.embeddings[:, self.column]
"""


@pytest.mark.parametrize("option", ["text", "paths"])
def test_a_file_that_an_option_names_is_read_again_when_it_changes(site, option):
    install(site, "reads", FROM_A_FILE, detectors={"reads": "Reads"})
    file, hashes = Path("column.txt"), []
    value = file.name if option == "text" else [file.absolute()]
    for column in "010":
        file.write_text(column)
        [record] = run(registry.load("detector", "reads")(**{option: value}))
        hashes.append(record.scores_hash)
        assert str(Path.cwd()) not in record.model_dump_json()
    assert hashes[0] == hashes[2] != hashes[1]
    assert len(list(Path("results").iterdir())) == 2


def test_an_edit_to_the_trainer_is_a_cache_miss(photos, monkeypatch):
    quick_run(photos)
    Thumbnails.calls.clear()
    quick_run(photos, overwrite=True)
    assert not Thumbnails.calls
    digest = provenance.file_digest
    monkeypatch.setattr(
        provenance, "file_digest", lambda p: digest(p) + "x" * (p.name == "loop.py")
    )
    provenance.core_hash.cache_clear()
    try:
        quick_run(photos, overwrite=True)
    finally:
        provenance.core_hash.cache_clear()
    assert "fit" in Thumbnails.calls


def test_overwrite_loses_no_file_of_the_users():
    [record] = run("msp")
    (notes := record.folder / "notes.txt").write_text("mine")
    with pytest.raises(OsrbenchError, match=r"notes\.txt was not written by osrbench"):
        run("msp", overwrite=True)
    assert notes.read_text() == "mine"


def test_records_go_into_no_dataset_record_or_other_boards_records():
    board, [record] = make_board()
    places = {"noisy/red": "dataset", record.folder / "x": "record", board / "records": "board's"}
    for out, what in places.items():
        with pytest.raises(OsrbenchError, match=f"inside the {what}"):
            quick_run("noisy", out=out)


def test_an_edited_figure_is_not_shown_again():
    [record] = run("msp")
    fields = json.loads((file := record.folder / "record.json").read_text())
    fields["metrics"]["near.auroc"]["value"] = 0.999
    file.write_text(json.dumps(fields))
    with pytest.raises(OsrbenchError, match=r"near\.auroc value is 0\.999.*--overwrite"):
        run("msp")
    assert run("msp", overwrite=True)[0].metrics == record.metrics


def test_changed_code_on_a_board_replaces_its_record_only_when_asked():
    class Mine(First):
        def score(self, samples):
            return sign * samples.embeddings[:, 0]

    sign = 1
    board, [first] = make_board(detectors=Mine)
    sign = -1
    [trial] = osrbench.run(board=board, detector=Mine, embedder=Thumbnails)
    assert trial.folder.parent == Path("results")
    assert osrbench.load_record(first.folder).scores_hash == first.scores_hash != trial.scores_hash
    osrbench.run(board=board, detector=Mine, embedder=Thumbnails, overwrite=True)
    [held] = osrbench.verify(board)
    assert osrbench.load_record(held).scores_hash == trial.scores_hash


@pytest.mark.parametrize("rate", [1e-320, 0, np.nan])
def test_a_reject_rate_of_next_to_nothing_is_refused(rate):
    with pytest.raises(OsrbenchError, match="between 0 and 1"):
        run("msp", reject_rate=rate)
