"""Choose the recipe of snn-plus on the skin suite's development tasks, by a fixed rule.

python -m studies.plus.develop
"""

from functools import cache
from pathlib import Path
from statistics import mean

import osrbench

SUITE, RECORDS = Path(__file__).parents[2] / "leaderboards/skin", Path(__file__).parent / "records"
TASKS = [f"pad-ufes-20/{name}" for name in ("NEV", "SCC", "SEK")]
TASKS += [f"ham10000/{name}" for name in ("bkl", "df", "vasc")]
SLOWER = "learning_rate=1e-4,head_rate_factor=10"
WEIGHTS, TOKENS = "balance=weights", "token_drop=0.5"
BASE, CONVNEXT = "vit_base_patch14_dinov2.lvd142m", "convnext_tiny.fb_in22k"
LARGER = f"snn-dinov2:backbone={BASE},{SLOWER}"
CHANGES = (SLOWER, WEIGHTS, TOKENS, "epochs=16", "rotation=180,zoom=0.2", f"backbone={CONVNEXT}")
SINGLES = ("snn-dinov2", *(f"snn-dinov2:{change}" for change in CHANGES), LARGER)
WORTHWHILE = 0.003


def finalists(merit):
    """Three ways to spend up to four times the arithmetic. `merit` gives a recipe's mean OSCR."""
    gain = {c: merit(f"snn-dinov2:{c}") - merit("snn-dinov2") for c in (SLOWER, WEIGHTS, TOKENS)}
    rate = [SLOWER] if gain[SLOWER] > WORTHWHILE else []
    dearer = max(WEIGHTS, TOKENS, key=gain.get)
    return (
        LARGER,
        "snn-ensemble:" + ",".join(["members=3", *rate, *[dearer] * (gain[dearer] > WORTHWHILE)]),
        "snn-ensemble:" + ",".join(["members=2", f"second_backbone={CONVNEXT}", *rate]),
    )


def records(recipe):
    """Trains the recipe on each development task that has no record of it yet."""
    return [
        osrbench.run(detector="knn-fusion", board=SUITE / task, embedder=recipe, out=RECORDS)[0]
        for task in TASKS
    ]


def mean_oscr(recipe):
    return mean(record.metrics["near.oscr"].value for record in records(recipe))


if __name__ == "__main__":
    merit = cache(mean_oscr)
    for recipe in (*SINGLES, *finalists(merit)):
        print(f"{merit(recipe):.4f} {recipe}")
    print("Chosen:", max(finalists(merit), key=merit))
