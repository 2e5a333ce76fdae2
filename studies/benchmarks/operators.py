"""Where a network's time goes: python studies/benchmarks/operators.py EMBEDDER"""

import sys

import torch

import osrbench
from osrbench.contracts.registry import create
from osrbench.runner.machine import choose_context

embedder = create(osrbench.Embedder, sys.argv[1]).fresh(choose_context("cpu"))
embedder._build(embedder.weights, 5)
network, side = embedder.network.train(), embedder.image_size
images = torch.randn(getattr(embedder, "batch_size", 64), 3, side, side)


def step():
    embeddings = network(network.through_stem(images)).embeddings
    if embeddings.requires_grad:
        embeddings.sum().backward()


step()
with torch.profiler.profile() as profile:
    step()
events = sorted(profile.key_averages(), key=lambda event: -event.self_cpu_time_total)
total = sum(event.self_cpu_time_total for event in events)
print(f"{total / len(images) / 1000:.1f} ms an image")
for event in events[:8]:
    print(f"{event.self_cpu_time_total / total:4.0%} {event.key}")
