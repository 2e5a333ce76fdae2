import numpy as np
import pandas as pd
import pytest
from scipy import stats

from osrbench.metrics.bootstrap import interval, replicates
from osrbench.metrics.means import over_seeds, over_tasks, tied_with_best

PATIENTS, TASKS = 120, 4


def tasks_that_share_patients(random):
    """Each task tests another three quarters of the patients, who are as hard in all of them."""
    hardness, new = random.normal(size=PATIENTS), np.arange(PATIENTS) % 2
    for _ in range(TASKS):
        rows = np.flatnonzero(random.random(PATIENTS) < 0.75)
        score = new[rows] + 0.96 * hardness[rows] + 0.28 * random.normal(size=len(rows))
        columns = {"set": np.where(new[rows], "near", "known"), "score": score, "group": rows}
        names = dict.fromkeys(("label", "predicted", "second", "third"), "a")
        yield pd.DataFrame(columns | names | {"fold": 0, "part": "test"})


def test_a_suites_interval_covers_the_truth_where_tasks_share_patients():
    random, truth, shared, apart = np.random.default_rng(0), stats.norm.cdf(0.5**0.5), [], []
    for _ in range(150):
        rounds = [
            replicates(task, fixed=[0], rounds=500, keys=["near.auroc"], family="skin")[
                "near.auroc"
            ]
            for task in tasks_that_share_patients(random)
        ]
        unpaired = [np.r_[each[0], random.permutation(each[1:])] for each in rounds]
        for covered, drawn in ((shared, rounds), (apart, unpaired)):
            found = interval(over_tasks(drawn, ["skin"] * TASKS))
            covered.append(found["low"] <= truth <= found["high"])
    assert 0.91 <= np.mean(shared) <= 0.985
    assert np.mean(apart) < 0.85


def test_each_dataset_counts_the_same():
    assert over_tasks([0.2, 0.4, 0.6, 1.0], ["a", "a", "a", "b"]) == pytest.approx(0.7)


@pytest.mark.parametrize("values", [[0.6, 0.7], [0.61, 0.64, 0.7, 0.58]])
def test_with_no_sampling_error_the_interval_over_seeds_is_students(values):
    found = interval(over_seeds({n: np.full(20_001, v) for n, v in enumerate(values)}, "snn"))
    low, high = stats.t.interval(0.95, len(values) - 1, np.mean(values), stats.sem(values))
    assert found["value"] == pytest.approx(np.mean(values))
    assert (found["low"], found["high"]) == pytest.approx((low, high), abs=0.02 * (high - low))


def test_a_seed_that_moves_two_detectors_alike_leaves_their_difference_alone():
    seeds = {0: np.full(101, 0.6), 1: np.full(101, 0.7)}
    better = over_seeds({seed: rounds + 0.01 for seed, rounds in seeds.items()}, "snn")
    assert better - over_seeds(seeds, "snn") == pytest.approx(0.01)
    assert np.std(better - over_seeds(seeds, "softmax")) > 0.1


@pytest.mark.parametrize("count", [2, 40])
def test_an_entry_that_is_as_good_as_any_is_marked_however_many_there_are(count):
    random, marked = np.random.default_rng(0), []
    for _ in range(200):
        values = np.r_[np.sort(random.normal(size=count))[::-1], -12]
        rounds = values[:, None] + np.c_[np.zeros(count + 1), random.normal(size=(count + 1, 300))]
        *equal, worse = tied_with_best(rounds)
        assert equal[0]
        assert not worse
        marked += equal[1:]
    assert np.mean(marked) >= 0.93


def test_figures_that_never_move_are_tied_only_if_equal():
    assert tied_with_best(np.ones((3, 50)) * [[1], [1], [0.5]]).tolist() == [True, True, False]
