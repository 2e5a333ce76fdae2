import re

import pytest
from rich.console import Console

import osrbench
from osrbench.leaderboards.terminal import terminal
from tests.support import make_board


@pytest.fixture
def standings():
    board, _ = make_board(detectors=["knn-radius", "knn-probability"])
    return osrbench.leaderboard([board])[0]


def shown(standings, width, is_terminal=True):
    console = Console(width=width, force_terminal=is_terminal, color_system=None, markup=False)
    with console.capture() as capture:
        console.print(terminal(standings))
    return capture.get()


def test_a_narrow_terminal_keeps_cells_whole_and_names_the_columns_left_out(standings):
    counts = set()
    for width in range(60, 160):
        text = shown(standings, width)
        row = re.search(r"^\d.* knn-probability .*", text, re.M)[0]
        figures = re.findall(r"\d+\.\d \(\d+-\d+\)", row)
        hint = re.search(r"to see: (.*?)\. ", " ".join(text.split()))
        hidden = hint[1].split(", ") if hint else []
        assert hidden == list(standings.columns.values())[len(figures) :]
        counts.add(len(figures))
    assert min(counts) < 3
    assert max(counts) == len(standings.columns)


def test_a_pipe_gets_every_column(standings):
    assert "Widen" not in shown(standings, 60, is_terminal=False)
