"""Suites: one dataset with three tasks, and another with one."""

import csv
import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from rich.console import Console

import osrbench
from osrbench import OsrbenchError
from osrbench.leaderboards import summary
from osrbench.leaderboards.suite import write_suite
from osrbench.leaderboards.terminal import run_table
from tests.leaderboards.conftest import as_snn, with_hostile_names
from tests.support import Thumbnails, cli, forge, make_board

TASKS = {"a/blue": 1 / 6, "a/green": 1 / 6, "a/red": 1 / 6, "b/grey": 1 / 2}
RADIUS, DBSCAN, SNN = "Thumbnails + knn-radius", "Thumbnails + dbscan", "siamese + knn-radius"


def as_published_snn(fields):
    as_snn(fields)
    fields["features"] = {"origin": "published", "name": "siamese", "hash": "0" * 64}


def with_noise(scores):
    noise = np.random.default_rng(0).normal(size=len(scores)) * 3 * scores.score.std()
    changed = scores.score + noise * (scores.part == "test")
    threshold = osrbench.calibrate(changed[scores.part == "validation"].to_numpy())
    return scores.assign(score=changed, rejected=changed > threshold)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("suite"))
        make_board("unused", folds=1)
        shutil.copytree("noisy", "other", ignore=shutil.ignore_patterns("1.png"))
        for task in TASKS:
            dataset, board = "noisy" if task < "b" else "other", f"boards/all/{task}"
            osrbench.new_board(board, dataset, unknown=task[2:], far="strange")
            [snn] = osrbench.run(board=board, detector="knn-radius", embedder=Thumbnails)
            forge(snn, as_published_snn if task < "b" else as_snn, with_noise)
            detectors = ["knn-radius", "dbscan", *["knn-probability"] * (task < "b")]
            osrbench.run(board=board, detector=detectors, embedder=Thumbnails)
            [again] = osrbench.run(board=board, detector="dbscan", embedder=Thumbnails, seed=1)
            forge(again, edit_scores=with_noise)
        for suite in ("all/a", "all/b"):
            write_suite(Path("boards", suite), suite)
        Path("boards/all/suite.toml").write_text('title = "All"\ndevelopment = ["a/red"]')
    return folder


@pytest.fixture(scope="module")
def rankings(original):
    return {each.name: each for each in osrbench.leaderboard(original / "boards", original / "out")}


@pytest.fixture
def boards(original):
    shutil.copytree(original, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("out"))
    return Path("boards")


def rows(standings):
    return {row.title: row for row in standings.entries}


def shown(renderable, width=200):
    console = Console(width=width, color_system=None, markup=False)
    with console.capture() as capture:
        console.print(renderable)
    return capture.get()


def test_a_suite_ranks_by_the_mean_over_tasks_with_datasets_alike(original, rankings):
    assert list(rankings) == [
        "all",
        "all/a",
        *(f"all/{t}" for t in [*TASKS][:3]),
        "all/b",
        "all/b/grey",
    ]
    frame = osrbench.table(original / "boards").query("detector != 'knn-probability'")
    frame["title"] = frame.embedder + " + " + frame.detector
    cells = frame.pivot_table("near.oscr", "title", "unknown").set_axis(
        ["a/blue", "a/green", "b/grey", "a/red"], axis=1
    )[[*TASKS]]
    means, weights = cells @ [*TASKS.values()], [*TASKS.values()]
    assert list(rows(rankings["all"])) == list(means.sort_values(ascending=False).index)
    for title, row in rows(rankings["all"]).items():
        assert row.figure.value == pytest.approx(means[title])
        assert row.figure.low < row.figure.value < row.figure.high
        assert row.mean_rank == pytest.approx(cells.rank(ascending=False).loc[title] @ weights)
        assert row.worst == cells.loc[title].idxmin()
        assert row.held_back.figure.value == pytest.approx(cells.loc[title] @ [0.25, 0.25, 0, 0.5])


def test_an_entry_that_lacks_a_task_is_listed_and_not_ranked(original, rankings):
    [row] = rankings["all"].incomplete
    assert (row.detector, row.missing, row.rank) == ("knn-probability", ["b/grey"], None)
    assert row.title in rows(rankings["all/a"])
    assert "--board boards/all/a " in rankings["all"].command(row)
    text = (original / "out/all/leaderboard.md").read_text()
    assert "| Thumbnails | knn-probability | trained | b/grey |" in text


def test_a_board_with_no_record_leaves_every_entry_incomplete(boards):
    shutil.rmtree("boards/all/b/grey/records")
    whole, *_ = rankings = osrbench.leaderboard(boards, "out")
    assert (whole.entries, len(whole.incomplete), len(rankings)) == ([], 4, 5)
    assert "Incomplete entries" in cli("leaderboard", boards).stdout


def test_the_seeds_widen_an_entrys_interval(rankings):
    row = rows(rankings["all"])[DBSCAN]
    assert row.deviation == pytest.approx(np.std([*row.by_seed.values()], ddof=1))
    assert row.figure.low < min(row.by_seed.values()) - 3 * row.deviation


def test_one_row_has_published_and_trained_features_and_says_so(original, rankings):
    whole = rankings["all"]
    assert rows(whole)[SNN].features == "published, trained"
    assert rows(rankings["all/a"])[SNN].features == "published"
    for kind, mark in {
        "md": "published, trained",
        "csv": "published, trained",
        "tex": "P+T",
    }.items():
        assert mark in (original / f"out/all/leaderboard.{kind}").read_text()
    assert whole.command(rows(whole)[SNN]) == (
        "osrbench run --board boards/all/a --features siamese --detector knn-radius && "
        "osrbench run --board boards/all/b --embedder siamese --detector knn-radius"
    )
    assert shlex.split(whole.command(rows(whole)[DBSCAN]))[2:4] == ["--board", "boards/all"]


def test_compare_and_the_summary_give_one_paired_difference(original, rankings):
    suite, entries = original / "boards/all", rows(rankings["all"])
    gap = osrbench.compare(SNN, "Thumbnails+knn-radius", suite)["near.oscr"]
    assert (gap.first, gap.second) == (entries[SNN].figure, entries[RADIUS].figure)
    assert gap.value == pytest.approx(gap.first.value - gap.second.value)
    assert gap.sign == -1
    text = " ".join(summary.snn_against_alternatives(rankings["all"]))
    assert f"is behind {RADIUS} (frozen): {100 * gap.value:.1f} ({100 * gap.low:.1f} to" in text
    assert "on the non-development tasks" in text
    printed = json.loads(cli("compare", SNN, RADIUS, "--board", suite, "--json").stdout)
    assert {row["metric"]: row["low"] for row in printed}["near.oscr"] == gap.low


@pytest.mark.parametrize(
    ("name", "boards", "message"),
    [
        ("Thumbnails + dbscn", ["all"], "Did you mean 'Thumbnails . dbscan'"),
        ("Thumbnails + knn-probability", ["all"], "lacks the tasks b/grey"),
        (DBSCAN, ["all/a", "all/b"], "are ranked apart"),
        (DBSCAN, [], "add --board"),
    ],
)
def test_compare_says_what_it_cannot_compare(original, name, boards, message):
    with pytest.raises(OsrbenchError, match=message):
        osrbench.compare(RADIUS, name, [original / "boards" / each for each in boards] or None)


def test_refreshing_writes_what_leaderboard_would_in_and_around_a_suite(
    original, rankings, boards, empty_cache
):
    assert osrbench.refresh_tables("boards/all/a").name == "all/a"
    written = {path.relative_to(boards) for path in boards.rglob("leaderboard.*")}
    assert {p.parent.as_posix() for p in written} == {n for n in rankings if "all/b" not in n}
    for path in written:
        assert (boards / path).read_bytes() == (original / "out" / path).read_bytes()


def test_refreshing_ranks_no_forged_figure(boards):
    record = osrbench.load_record(next(boards.glob("all/b/grey/records/*")))
    forge(record, lambda fields: fields["metrics"]["near.oscr"].update(value=1.0))
    with pytest.raises(OsrbenchError, match="do not follow from its scores"):
        osrbench.refresh_tables("boards/all/a/red")


def test_verify_reads_a_suites_settings(boards):
    Path("boards/all/suite.toml").write_text('development = ["a/rad"]')
    with pytest.raises(OsrbenchError, match="has no task 'a/rad'"):
        osrbench.verify(boards)


def test_loose_tasks_of_one_dataset_form_a_suite(rankings, boards):
    for task in [*TASKS][:3]:
        shutil.copytree(boards / "all" / task / "records", "results", dirs_exist_ok=True)
    [suite] = (each for each in osrbench.leaderboard("results") if each.is_suite)
    assert list(suite.tasks) == ["blue", "green", "red"]
    figures = [{t: row.metrics for t, row in rows(s).items()} for s in (suite, rankings["all/a"])]
    assert figures[0] == figures[1]
    assert cli("leaderboard", "results").stdout.count("Percentages with") == 1


def test_a_run_gets_one_table_or_its_place_in_the_suite(rankings):
    row = rankings["all/a"].entries[-1]
    alone, placed = (shown(run_table(row.records, among)) for among in (None, rankings["all/a"]))
    worst = rf"{row.detector} .* {100 * row.figure.value:.1f} .* \({row.worst}\)"
    assert re.search(rf"^1\* .*{worst}", alone, re.M)
    assert re.search(rf"^4 .*{worst}", placed, re.M) or row.tied
    assert (alone.count("Worst task"), placed.count("Thumbnails  ") >= 2) == (1, True)


def test_a_run_says_when_its_unknowns_are_too_few(rankings):
    assert "only 59 independent groups" in shown(run_table(rankings["all/b/grey"].records))
    assert "too few" not in shown(run_table(rankings["all"].records))


def test_the_csv_has_a_column_for_each_task(original, rankings):
    first, *_ = csv.DictReader((original / "out/all/leaderboard.csv").open())
    for label, cell in rankings["all"].entries[0].cells.items():
        assert float(first[f"task.{label}"]) == pytest.approx(cell.figure.value, abs=1e-6)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles_fits_the_page_and_bolds_the_best(boards, monkeypatch):
    monkeypatch.setattr("osrbench.leaderboards.latex.MOST_ROWS", 3)
    for task in TASKS:
        [folder] = boards.glob(f"all/{task}/records/*siamese*")
        forge(osrbench.load_record(folder), with_hostile_names)
    whole, *_ = osrbench.leaderboard(boards, "out", ["tex"])
    text = Path("out/all/leaderboard.tex").read_text()
    bold = re.findall(r"T & \\textbf\{([\d.]+)\}", text)
    assert bold[0] == f"{100 * whole.entries[0].figure.value:.1f}"
    assert r"\multicolumn{3}{c}{a}" in text
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    Path("paper.tex").write_text(rf"{start}\input{{out/all/leaderboard}}\end{{document}}")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper"], input="", capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
    assert not re.search("Overfull|too large", done.stdout)
