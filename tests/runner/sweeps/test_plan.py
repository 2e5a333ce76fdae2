from pathlib import Path

import pytest

from osrbench import OsrbenchError
from osrbench.runner.sweeps.plan import read_plan
from tests.support import ROOT

BASE = 'datasets = "digits"\ndetectors = "msp"\n'


def jobs(text, name="plan.toml", encoding="utf-8"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text.encode(encoding))
    return read_plan(Path(name))


def test_axes_and_options_multiply_out():
    found = jobs("""
        datasets = ["digits", "mnist"]
        embedders = ["frozen", "snn-irn:epochs=2"]
        detectors = ["msp", "knn-probability"]
        seeds = [0, 1, 2]
        unknown = [8, 9]
        options.snn-irn.margin = [0.1, 0.2]
        options.knn-probability = { k = [5, 26], weights = "uniform" }
    """)
    assert len(found) == 2 * 3 * 3
    assert found[-1].arguments["embedder"] == "snn-irn:epochs=2,margin=0.2"
    assert found[-1].arguments["unknown"] == ["8", "9"]
    assert found[-1].detectors == [
        "msp",
        *(f"knn-probability:k={k},weights=uniform" for k in (5, 26)),
    ]


def test_runs_inherit_and_those_that_share_training_are_one_job():
    runs = '[[runs]]\n[[runs]]\ndetectors = ["doc", "msp"]\nseeds = [0, 1]'
    assert [job.detectors for job in jobs(BASE + runs)] == [["msp", "doc"], ["doc", "msp"]]


def test_paths_count_from_the_plan(tmp_path):
    Path("plans/photos").mkdir(parents=True)
    text = 'datasets = ["photos", "digits"]\ndetectors = "msp"\nout = "mine"\nfar = "photos"'
    own, digits = jobs(text + '\noutliers = "photos"', "plans/plan.toml")
    assert own.arguments["outliers"] == str(tmp_path / "plans/photos")
    assert own.arguments["dataset"] == own.arguments["far"][0] == str(tmp_path / "plans/photos")
    assert (digits.arguments["dataset"], digits.out) == ("digits", str(tmp_path / "plans/mine"))


def test_a_plan_from_windows_reads_the_same():
    assert jobs(BASE.replace("\n", "\r\n"), encoding="utf-8-sig") == jobs(BASE)
    with pytest.raises(OsrbenchError, match="Save it again as UTF-8"):
        jobs(BASE, encoding="utf-16")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs detectors"),
        (BASE + "seed = 1", "no key 'seed'. Did you mean 'seeds'"),
        (BASE + "[[run]]", "Did you mean 'runs'"),
        (BASE + "[runs]", r"a line \[\[runs\]\]"),
        (BASE + "[[runs]]\nseeds = ['one']", "run 1, seeds.0"),
        (BASE + "seeds = []", "seeds: .* at least 1 item"),
        (BASE + "folds = 6", "folds must be from 1 to 5"),
        (BASE + "far = lfw", "not valid TOML.*line 3"),
        (BASE + "options.knn.k = [1]", "options for knn, and no run lists"),
        (BASE + "".join(f"options.msp.o{n} = [1, 2]\n" for n in range(60)), "the limit is 100,000"),
    ],
)
def test_a_bad_plan_names_its_fault(text, message):
    with pytest.raises(OsrbenchError, match=message):
        jobs(text)


@pytest.mark.parametrize(
    "plan", sorted(ROOT.glob("leaderboards/**/plan.toml")), ids=lambda p: p.parent.name
)
def test_the_published_plans_can_be_read(plan):
    assert all(job.detectors for job in read_plan(plan))
