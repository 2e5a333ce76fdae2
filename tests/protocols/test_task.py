import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import train_test_split

from osrbench import OsrbenchError
from osrbench.datasets.loading import load_manifest
from osrbench.protocols.groups import find_groups, number_groups
from osrbench.protocols.task import make_task


def random_table(seed, count=300):
    random = np.random.default_rng(seed)
    labels = random.choice(list("abcu"), count, p=[0.45, 0.25, 0.15, 0.15])
    groups = random.integers(count * 2 // 3, size=count)
    ids = [f"id{number}" for number in range(count)]
    return pd.DataFrame({"id": ids, "label": labels, "group": groups, "split": ""})


def real_task(name, folder, **options):
    manifest = load_manifest(name, folder)
    groups, _ = find_groups(manifest, None, None)
    table = manifest.table.assign(group=groups)
    return make_task(table, unknown=manifest.dataset.unknown, **options)


@given(st.integers(0, 10**6), st.integers(0, 99))
def test_no_group_crosses_a_boundary(seed, split_seed):
    table = random_table(seed)
    task = make_task(table, folds=5, split_seed=split_seed, unknown=["u"])
    tested = []
    for fold in range(5):
        train, validation, test = (task.rows(fold, p) for p in ("train", "validation", "test"))
        seen = {*train.group, *validation.group}
        assert not set(train.group) & set(validation.group)
        assert not seen & set(test.group)
        assert "u" not in {*train.label, *validation.label}
        free = table[(table.label == "u") & ~table.group.isin(seen)]
        assert set(test.id[test.label == "u"]) == set(free.id)
        assert 0.1 < validation.group.nunique() / len(seen) < 0.2
        tested += list(test.id[test.label != "u"])
        assert (test.label == "a").sum() == pytest.approx((table.label == "a").sum() / 5, abs=3)
    assert sorted(tested) == sorted(table.id[table.label != "u"])


@given(st.integers(0, 10**6))
def test_row_order_plays_no_part_and_the_split_seed_does(seed):
    table = random_table(seed)
    shuffled = table.sample(frac=1, random_state=seed).reset_index(drop=True)
    assert make_task(shuffled).hash == make_task(table).hash != make_task(table, split_seed=1).hash


def test_links_chain_and_groups_are_numbered_by_id():
    assert number_groups(list("dcbae"), [("d", "b"), ("b", "e"), ("a", "x")]).tolist() == [
        1,
        2,
        1,
        0,
        1,
    ]


@pytest.mark.parametrize("count", [101, 255, 300])
def test_the_paper_split_is_scikit_learns(count):
    table = random_table(0, count)
    _, expected = train_test_split(table.id[table.label != "u"], test_size=0.2, random_state=42)
    test = make_task(table, "paper", unknown=["u"]).rows(0, "test")
    assert set(test.id) == {*expected, *table.id[table.label == "u"]}


@pytest.mark.parametrize(
    ("name", "sizes", "tested"),
    [
        (
            "pad-ufes-20",
            (1485, 165, 235),
            {"BCC": 169, "ACK": 152, "NEV": 45, "SCC": 35, "MEL": 12},
        ),
        (
            "ham10000",
            (7108, 790, 142),
            {"nv": 1338, "bkl": 227, "mel": 224, "bcc": 94, "akiec": 67, "df": 25},
        ),
    ],
)
def test_the_papers_own_test_sets(shared, name, sizes, tested):
    task = real_task(name, shared / "data", protocol="paper")
    counts, test = task.counts(0), task.rows(0, "test")
    assert (counts["train"], counts["validation"], counts["near"]) == sizes
    assert test.label[test.label.isin(task.classes)].value_counts().to_dict() == tested
    assert counts["sharing_a_group"] / counts["known"] == pytest.approx(
        0.57 if "pad" in name else 0.38, abs=0.01
    )


@pytest.mark.parametrize(
    ("name", "options", "pinned"),
    [
        ("pad-ufes-20", {"folds": 5}, "8c2fe6026cdf62d8"),
        ("pad-ufes-20", {"protocol": "paper"}, "7125b1d9757f2e68"),
        ("ham10000", {"folds": 5}, "12554142155fb21f"),
        ("ham10000", {"protocol": "paper"}, "69ad7a10b0bd662f"),
    ],
)
def test_real_splits_are_pinned(shared, name, options, pinned):
    assert real_task(name, shared / "data", **options).hash[:16] == pinned


def test_the_digits_split_is_pinned():
    assert real_task("digits", None, folds=5).hash[:16] == "05e5498370392d9d"


def test_a_given_split_is_kept_and_validation_comes_from_training():
    table = random_table(0).assign(group=range(300), split=["train"] * 200 + ["test"] * 100)
    task = make_task(table, unknown=["u"])
    assert set(task.rows(0, "test").id) == set(table.id[200:])
    assert set() < set(task.rows(0, "validation").id) < set(table.id[:200])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"unknown": ["U"]}, "Did you mean 'u'"),
        ({}, {"unknown": ["u"], "exclude": ["u"]}, "both unknown and excluded"),
        ({}, {"unknown": list("abc")}, "Two known classes"),
        ({}, {"protocol": "paper", "folds": 2}, "one fold"),
        ({"group": np.arange(300) % 4}, {}, "too small to split"),
        ({"split": ["train", "test"] * 150}, {}, "leaks"),
        ({"group": range(300), "split": "train"}, {"unknown": ["u"]}, "'near' is empty"),
    ],
)
def test_impossible_tasks_are_refused(change, options, message):
    with pytest.raises(OsrbenchError, match=message):
        make_task(random_table(0).assign(**change), **options)
