import csv
import html
import re
import shlex
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import osrbench
from osrbench import OsrbenchError
from osrbench.leaderboards import formats, sheets, summary
from osrbench.reports import markdown
from tests.support import TINY, Thumbnails, cli, detector, forge, make_board

RENDER = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render


def test_tasks_are_never_mixed_and_oscr_ranks(published):
    board, closed = published.rankings
    assert [len(board.entries), len(closed.entries)] == [6, 2]
    assert (board.ranked_by, closed.ranked_by) == ("near.oscr", "top1")
    values = [entry.record.metrics["near.oscr"].value for entry in board.entries]
    assert values == sorted(values, reverse=True)
    assert [entry.rank for entry in board.entries] == [values.index(v) + 1 for v in values]


def test_the_mark_follows_the_paired_test(published):
    best, *_ = entries = published.rankings[0].entries
    for entry in entries:
        assert entry.tied == (osrbench.compare(best.record, entry.record)["near.oscr"].low <= 0)
    assert {entry.tied for entry in entries} == {True, False}


def test_the_summary_says_so_where_the_snn_loses(published):
    text = " ".join(summary.snn_against_alternatives(published.rankings[0]))
    assert re.search(r"It is behind Thumbnails \+ knn-\S+ \(frozen\): -\d", text)
    assert "ahead in 0, behind in 2, and undecided in 0 of 2 pairs" in text


def test_references_chance_pretraining_and_the_copy_are_shown(published):
    text = (published.site / "colours/leaderboard.md").read_text()
    assert "|  | Paper | (reference) |  |  | 74.3 |" in text
    assert "|  | Chance | (reference) |  | 16.7 | 33.3 | 50.0 | 5.0 | 5.0 | 5.0 | 5.0 |" in text
    fingerprint = published.rankings[0].example.dataset.fingerprint
    assert f"| siamese | LVD-142M | own {fingerprint[:6]} |" in text


def test_seeds_get_a_table_of_their_spread(published):
    [sheet] = sheets.spread(published.rankings[0])
    assert [row[:3] for row in sheet.rows] == [["Thumbnails", "knn-radius", "0, 1"]]


def test_the_csv_holds_each_records_figures(published):
    rows = list(csv.DictReader((published.site / "colours/leaderboard.csv").open()))
    for row, entry in zip(rows, published.rankings[0].entries, strict=False):
        assert row["source"] == entry.record.name
        assert float(row["near.aupr.low"]) == round(entry.record.metrics["near.aupr"].low, 6)
    assert [row["kind"] for row in rows] == ["entry"] * 6 + ["reference"] * 2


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
    ours = {"usepackage", "begin", "end", "caption", "hline", "endhead"}
    assert all(name.startswith("text") for name in commands - ours)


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
    back = {escaped: sign for sign, escaped in formats.LATEX.items()}
    pattern = "|".join(map(re.escape, back))
    text = formats._latex_text(name).removeprefix("{}")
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
    forge(record, lambda fields: fields["metrics"]["near.oscr"].update(value=1.0))
    with pytest.raises(OsrbenchError, match="do not follow from its scores"):
        osrbench.leaderboard(board, "site")
    assert not Path("site").exists()
