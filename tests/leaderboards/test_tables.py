import csv
import html
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import osrbench
from osrbench import OsrbenchError
from osrbench.leaderboards import latex, summary
from osrbench.leaderboards.rows import difference
from osrbench.reports import markdown
from tests.support import TINY, Thumbnails, cli, detector, forge, make_board

RENDER = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render


def test_tasks_are_never_mixed_and_oscr_ranks(published):
    board, closed = published.rankings
    assert [len(board.entries), len(closed.entries)] == [5, 2]
    assert (board.ranked_by, closed.ranked_by) == ("near.oscr", "top1")
    values = [np.mean([r.metrics["near.oscr"].value for r in e.records]) for e in board.entries]
    assert [entry.figure.value for entry in board.entries] == pytest.approx(values)
    assert values == sorted(values, reverse=True)
    assert [entry.rank for entry in board.entries] == [values.index(v) + 1 for v in values]


def test_the_mark_is_never_rarer_than_under_one_paired_test(published):
    best, *_ = entries = published.rankings[0].entries
    for entry in entries:
        assert entry.tied or difference(best, entry, "near.oscr").low > 0
    assert {entry.tied for entry in entries} == {True, False}


def test_the_summary_says_so_where_the_snn_loses(published):
    text = " ".join(summary.snn_against_alternatives(published.rankings[0]))
    assert re.search(r"It is behind Thumbnails \+ knn-\S+ \(frozen\): -\d", text)
    assert "ahead in 0, behind in 2, and undecided in 0 of 2 pairs" in text


def test_references_chance_pretraining_and_the_copy_are_shown(published):
    text = (published.site / "colours/leaderboard.md").read_text()
    assert "|  | Paper | (reference) |  |  |  | 74.3 |" in text
    assert "|  | Chance | (reference) |  |  | 16.7 | 33.3 | 50.0 | 5.0 | 5.0 | 5.0 | 5.0 |" in text
    fingerprint = published.rankings[0].example.dataset.fingerprint
    assert f"| siamese | LVD-142M | own {fingerprint[:6]} |" in text


def test_an_entrys_seeds_are_one_row(published):
    [row] = (row for row in published.rankings[0].entries if len(row.records) > 1)
    assert (row.title, row.seeds) == ("Thumbnails + knn-radius", [0, 1])
    assert published.rankings[0].command(row).endswith("--seed 0 --seed 1")
    assert (
        "| Thumbnails | knn-radius | 0 1 | trained |"
        in (published.site / "colours/leaderboard.md").read_text()
    )


def test_the_csv_holds_each_records_figures(published):
    rows = list(csv.DictReader((published.site / "colours/leaderboard.csv").open()))
    for row, entry in zip(rows, published.rankings[0].entries, strict=False):
        assert row["source"].split() == [record.name for record in entry.records]
        aupr = [record.metrics["near.aupr"] for record in entry.records]
        assert float(row["near.aupr"]) == round(np.mean([each.value for each in aupr]), 6)
        assert row["near.aupr.low"] == (f"{aupr[0].low:.6f}" if len(aupr) == 1 else "")
    assert [row["kind"] for row in rows] == ["entry"] * 5 + ["reference"] * 2


def test_names_stay_text_in_every_table(published):
    folder = published.site / "colours"
    page = RENDER((folder / "leaderboard.md").read_text())
    assert page.count(f"<td>{html.escape(published.hostile)}</td>") == 3
    assert "<img" not in page
    assert "<a " not in page
    for delimiter in ",;":
        rows = csv.reader((folder / "leaderboard.csv").open(), delimiter=delimiter)
        assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row)
    commands = set(re.findall(r"\\([a-z]+)", (folder / "leaderboard.tex").read_text()))
    plain = set(re.findall(r"\\([a-z]+)", latex.latex(published.rankings[1])))
    assert all(name.startswith("text") for name in commands - plain)


NAMES = st.text("ab1 \n.:-+=@;,\"'\\`*_[]()<>|&#~!$%^{}/", min_size=1).filter(str.strip)


@given(NAMES)
def test_any_name_reads_back_from_markdown_and_latex(name):
    shown = " ".join(name.split())
    page = RENDER(
        markdown.table(["A", "B"], [[name, "end"]], []) + "\n\n" + markdown.bullets([name])
    )
    assert [html.unescape(x) for x in re.findall("<(?:td|li)>([^<]*)<", page)] == [
        shown,
        "end",
        shown,
    ]
    back = {escaped: sign for sign, escaped in latex.SIGNS.items()}
    pattern = "|".join(map(re.escape, back))
    text = latex.escaped(name).removeprefix("{}")
    assert re.sub(pattern, lambda match: back[match[0]], text) == shown
    assert not set(re.sub(pattern, "", text)) & set("\\{}%&$#^_~")


@pytest.mark.parametrize("on_board", [True, False])
def test_an_entrys_command_reproduces_it(on_board):
    board, [first] = make_board()
    shutil.rmtree(first.folder)
    out = None if on_board else "loose"
    [record] = osrbench.run(board=board, detector="dbscan:eps=9", embedder=TINY, seed=3, out=out)
    [standings] = osrbench.leaderboard(record.folder)
    cli(*shlex.split(standings.command(standings.entries[0]))[1:], "--out", "again")
    assert osrbench.load_record(Path("again", record.name)).scores_hash == record.scores_hash


def test_own_results_join_the_board_of_their_task_once():
    board, _ = make_board()
    osrbench.run(board=board, detector=["knn-radius", "dbscan"], embedder=Thumbnails, out="mine")
    [standings] = osrbench.leaderboard(["mine", board])
    assert (standings.name, len(standings.entries)) == ("colours", 2)


def test_other_rates_far_sets_and_fixed_thresholds_are_not_ranked_under_one_name():
    board, _ = make_board()
    task = {"unknown": "grey", "folds": 2, "far": "strange", "embedder": Thumbnails}
    osrbench.run("noisy", "knn-radius", **task | {"reject_rate": 0.5})
    osrbench.run("noisy", "knn-radius", **task | {"far": ()})
    [fixed] = osrbench.run("noisy", "dbscan", **task)
    metrics = osrbench.evaluate(osrbench.load_scores(fixed), fixed=fixed.thresholds)
    forge(
        fixed, lambda f: f.update(detector=f["detector"] | {"calibrated": False}, metrics=metrics)
    )
    ours, *others = osrbench.leaderboard([board, "results"])
    assert {row.detector for row in ours.entries} == {"knn-radius", "dbscan (fixed threshold)"}
    assert {each.title for each in others} == {
        "noisy, grouped split",
        "noisy, grouped split, reject rate 0.5",
    }
    assert len({summary.subject(each).split(":")[0] for each in (ours, *others)}) == 3


def test_any_metric_ranks_in_its_own_direction(published):
    place, key = published.root / "boards", "near.fpr_at_95_caught"
    [standings] = osrbench.leaderboard(
        place,
        "out",
        ["md", "csv"],
        rank_by="fpr_at_95_caught",
        columns="top3, far.strange.auroc",
        top=2,
    )
    assert list(standings.columns) == [key, "top3", "far.strange.auroc"]
    values = [row.metrics[key].value for row in standings.entries]
    assert values == sorted(values) != values[::-1]
    rows = list(csv.DictReader(Path("out/colours/leaderboard.csv").read_text().splitlines()))
    assert [float(r[key]) for r in rows if r["kind"] == "entry"] == pytest.approx(
        values[:2], abs=1e-6
    )
    assert "top1" not in rows[0]
    assert "Shown: 2 of 5 entries" in Path("out/colours/leaderboard.md").read_text()
    assert (
        "Did you mean 'near.auroc'"
        in cli("leaderboard", place, "--rank-by", "near.aurc", status=1).stderr
    )
    assert "at least 1" in cli("leaderboard", place, "--top", 0, status=1).stderr


def test_a_table_cites_the_methods_that_it_shows(published):
    standings = published.rankings[0]
    assert f"Method: {published.hostile}. {published.hostile}." in summary.credits(standings)
    assert published.hostile not in " ".join(summary.credits(published.rankings[1]))


def test_records_make_a_data_frame(published):
    records = published.rankings[0].records
    frame = osrbench.table(records)
    assert frame["near.auroc"].tolist() == [each.metrics["near.auroc"].value for each in records]
    assert frame["top1.low"].tolist() == [each.metrics["top1"].low for each in records]
    assert set(frame["unknown"] + " " + frame["features"]) == {"grey trained"}
    assert osrbench.table(published.root)["near.auroc"].isna().sum() == 2
    assert osrbench.table([]).empty


def test_a_retry_gives_no_second_row_and_a_revision_does(monkeypatch):
    board, [first] = make_board()
    monkeypatch.setattr(type(detector("knn-radius")), "keep", 0.5)
    osrbench.run(board=board, detector="knn-radius", embedder=Thumbnails)
    [[row]] = (each.entries for each in osrbench.leaderboard(["results", board]))
    assert row.record.scores_hash == first.scores_hash
    monkeypatch.setattr(type(detector("knn-radius")), "revision", 2)
    osrbench.run(board=board, detector="knn-radius", embedder=Thumbnails)
    names = {row.detector for row in osrbench.leaderboard(board)[0].entries}
    assert names == {"knn-radius", "knn-radius (revision 2)"}


def test_check_fails_on_stale_tables_and_writes_nothing():
    board, _ = make_board()
    assert "Chance" in cli("leaderboard", board, "--out", "site").stdout
    cli("leaderboard", board, "--out", "site", "--check")
    before = Path("site/colours/leaderboard.md").read_bytes()
    osrbench.run(board=board, detector="dbscan", embedder=Thumbnails)
    assert "out of date" in cli("leaderboard", board, "--out", "site", "--check", status=1).stderr
    assert Path("site/colours/leaderboard.md").read_bytes() == before


def test_a_forged_figure_is_not_ranked_and_another_page_is_not_replaced():
    board, [record] = make_board()
    Path("index.html").write_text("my home page")
    with pytest.raises(OsrbenchError, match="not a leaderboard's file"):
        osrbench.leaderboard(board, ".")
    assert Path("index.html").read_text() == "my home page"
    with pytest.raises(OsrbenchError, match="inside the board's records"):
        osrbench.leaderboard(board, board / "records")
    forge(record, lambda fields: fields["metrics"]["near.oscr"].update(value=1.0))
    with pytest.raises(OsrbenchError, match="do not follow from its scores"):
        osrbench.leaderboard(board, "site")
    assert not Path("site").exists()
