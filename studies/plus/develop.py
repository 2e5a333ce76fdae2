"""Trials of other recipes, on the skin suite's development tasks.

python -m studies.plus.develop
"""

from pathlib import Path

import osrbench
from studies.plus.averaged import Averaged

SUITE, RECORDS = Path(__file__).parents[2] / "leaderboards/skin", Path(__file__).parent / "records"
PAD = [f"pad-ufes-20/{name}" for name in ("NEV", "SCC", "SEK")]
HAM = [f"ham10000/{name}" for name in ("bkl", "df", "vasc")]
SLOWER, TOKENS = "learning_rate=1e-4,head_rate_factor=10", "token_drop=0.5"
SINGLE = ("snn-dinov2", *(f"snn-dinov2:{change}" for change in (SLOWER, TOKENS, "balance=weights")))
COMBINED = (f"snn-dinov2:{SLOWER},{TOKENS}", f"snn-ensemble:{SLOWER}", "snn-plus")
TASKS = dict.fromkeys([*SINGLE, Averaged()], PAD + HAM) | dict.fromkeys(COMBINED, PAD)

if __name__ == "__main__":
    for recipe, tasks in TASKS.items():
        for task in tasks:
            osrbench.run(detector="knn-fusion", board=SUITE / task, embedder=recipe, out=RECORDS)
