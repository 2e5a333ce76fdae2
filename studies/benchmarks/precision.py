"""How far bfloat16 moves the figures: python -m studies.benchmarks.precision EMBEDDER"""

import sys
import tempfile

import osrbench
from studies.benchmarks.test_cold import TEN

DETECTORS = [*TEN.split(), "knn-radius", "knn-fusion"]

embedder = sys.argv[1] + ("," if ":" in sys.argv[1] else ":")
with tempfile.TemporaryDirectory() as out:
    exact, quick = (
        osrbench.run("pad-ufes-20", DETECTORS, embedder=embedder + p, folds=5, out=out)
        for p in ("precision=float32", "precision=bfloat16")
    )
for key in ("top1", "near.auroc"):
    pairs = zip(exact, quick, strict=True)
    moves = [100 * abs(a.metrics[key].value - b.metrics[key].value) for a, b in pairs]
    print(f"{key} moves by at most {max(moves):.2f} points")
