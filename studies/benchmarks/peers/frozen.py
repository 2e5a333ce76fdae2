"""Images to metrics with timm, a DataLoader and pytorch-ood, extracting the features once.

python frozen.py SPLIT.csv BACKBONE float32|autocast BATCH|best
"""

import sys
import time

import pandas as pd
import timm
import torch
from PIL import Image
from pytorch_ood import detector as ood
from pytorch_ood.metrics import OODMetrics
from sklearn.linear_model import LogisticRegression
from torch.utils.data import DataLoader, Dataset

table, name, precision, batch_size = pd.read_csv(sys.argv[1]), *sys.argv[2:]
model = timm.create_model(
    name, pretrained=True, num_classes=0, **{"img_size": 224} if "vit" in name else {}
).eval()
config = timm.data.resolve_model_data_config(model) | {"input_size": (3, 224, 224), "crop_pct": 1}
transform = timm.data.create_transform(**config)


class Files(Dataset):
    def __init__(self, paths):
        self.paths = list(paths)

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return transform(Image.open(self.paths[index]).convert("RGB"))


@torch.inference_mode()
def extract(paths, batch_size):
    with torch.autocast("cpu", torch.bfloat16, precision == "autocast"):
        return torch.cat([model(batch) for batch in DataLoader(Files(paths), batch_size)]).float()


def seconds(batch_size):
    extract(table.path[:batch_size], batch_size)
    start = time.perf_counter()
    extract(table.path[:32], batch_size)
    return time.perf_counter() - start


if batch_size == "best":
    print(min((2, 4, 8, 16, 32), key=seconds))
    sys.exit()

features = extract(table.path, int(batch_size)).clone()
labels = torch.tensor(pd.factorize(table.label.where(table.known))[0])
train, test = (torch.tensor(list(table.part == part)) for part in ("train", "test"))
probe = LogisticRegression(max_iter=300).fit(features[train], labels[train])
weight, bias = (torch.tensor(array).float() for array in (probe.coef_, probe.intercept_))
inputs = {"features": features, "logits": features @ weight.T + bias}
detectors = {
    "logits": [
        kind(None) for kind in (ood.MaxSoftmax, ood.MaxLogit, ood.EnergyBased, ood.Entropy, ood.GEN)
    ]
    + [ood.OpenMax(None, alpha=5)],
    "features": [
        ood.KNN(None),
        ood.Mahalanobis(None),
        ood.RMD(None),
        ood.ViM(None, 192, weight, bias),
    ],
}
for kind, x in inputs.items():
    for detector in detectors[kind]:
        if detector.requires_fit:
            getattr(detector, f"fit_{kind}")(x[train], labels[train])
        metrics = OODMetrics()
        metrics.update(getattr(detector, f"predict_{kind}")(x[test]), labels[test])
        print(type(detector).__name__, metrics.compute())
