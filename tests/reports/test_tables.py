import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

import osrbench
from osrbench.metrics.shares import counted
from osrbench.reports import tables
from tests.support import ROOT


def rows_of(hits, groups=None, **columns):
    numbers = np.arange(len(hits))
    fields = {"id": numbers, "group": numbers if groups is None else groups, "hit": hits}
    return pd.DataFrame(fields | columns)


def test_a_small_group_pools_its_folds():
    right = np.array([0, 0, 1, 1, 1, 1, 1, 1, 0], bool)
    test = rows_of(right, fold=[0, 1, 1, 2, 2, 2, 2, 2, 2], set="known", label="a", score=0.0)
    test = test.assign(predicted=np.where(right, "a", "b"), rejected=False)
    [[value, top1, rejected]] = tables.breakdown(test.assign(**{"attribute.skin": ""}), "skin").rows
    assert (value.text, rejected.text) == ("not recorded", "0 of 9")
    assert top1 == ("6 of 9", "66.7% (29.9-92.5)")


def test_a_groups_auroc_does_not_depend_on_each_folds_scale():
    random = np.random.default_rng(0)
    near, fold = np.arange(200) % 4 == 0, np.arange(200) // 100
    score = random.normal(size=200) + near
    test = rows_of(near, fold=fold, set=np.where(near, "near", "known"), part="test", label="a")
    test = test.assign(predicted="a", second="b", third="", rejected=False)
    test = test.assign(score=score + 100 * fold, **{"attribute.skin": "1"})
    [row] = tables.breakdown(test, "skin").rows
    assert float(row[-1].text) == pytest.approx(100 * roc_auc_score(near, score), abs=1)
    assert tables.breakdown(test[:16], "skin").rows[0][-1].text == "n/a"


@pytest.mark.parametrize("hits", [0, 1, 6, 9])
def test_the_interval_is_the_exact_one_and_copies_within_a_group_do_not_narrow_it(hits):
    exact = binomtest(hits, 9).proportion_ci()
    for copies in (1, 4):
        rows = rows_of(np.repeat(np.arange(9) < hits, copies), np.repeat(np.arange(9), copies))
        assert counted(rows, rows.hit)[3:] == pytest.approx(exact)


def test_every_count_of_a_published_record_gives_its_percentage_and_fits_the_matrix():
    record = osrbench.load_record(min(ROOT.glob("leaderboards/pad-ufes-20/records/*_knn-radius_*")))
    known, unknown, by_skin = tables.counts(record, osrbench.load_scores(record))

    def count(cell):
        hits, total = map(int, cell.text.replace(",", "").split(" of "))
        assert cell.aside.startswith(f"{100 * hits / total:.1f}% ")
        return np.array([hits, total])

    for column, (name, right, wrong, rejected, *_) in enumerate(known.rows[:-1]):
        matrix = record.confusion.known[name.text]
        assert [count(right)[0], count(rejected)[0]] == [matrix[column], matrix[-1]]
        assert count(right)[0] + count(wrong)[0] + count(rejected)[0] == sum(matrix)
    assert list(sum(count(row[1]) for row in by_skin.rows if row[1].aside)) == list(
        count(known.rows[-1][4])
    )
    caught = sum(count(row[4]) for row in by_skin.rows if row[3].text != "0")
    assert (
        list(caught) == list(count(unknown.rows[0][2])) == [record.confusion.new["near"][-1], 911]
    )
    assert "the 235 near samples give 911 tests" in by_skin.caption
