"""Peak memory of a cold run on made-up images: python studies/benchmarks/memory.py COUNT [SIDE]"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

count, side = int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 64
with tempfile.TemporaryDirectory() as folder:
    random = np.random.default_rng(0)
    for number in range(count):
        path = Path(folder, "images", str(number % 10), f"{number}.jpg")
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = random.integers(0, 100, (8, 8, 3)) + 15 * (number % 10)
        Image.fromarray(pixels.astype(np.uint8)).resize((side, side)).save(path)
    embedder = f"snn-irn:backbone=test_resnet,weights=random,image_size={side},epochs=1"
    options = f"--dataset images --unknown 9 --embedder {embedder} --detector knn-radius"
    subprocess.run(
        [sys.executable, "-m", "osrbench", "run", *options.split()],
        cwd=folder,
        env=os.environ | {"OSRBENCH_CACHE": "cache"},
        check=True,
    )
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3  # Linux counts kilobytes
print(f"{count:,} images, {count * side * side * 3 / 1e6:,.0f} MB of pixels: peak {peak:,.0f} MB")
