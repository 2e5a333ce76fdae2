"""The paper's recipe as a plain PyTorch loop with pytorch-metric-learning."""

import pandas as pd
import timm
import torch
from PIL import Image
from pytorch_metric_learning.losses import TripletMarginLoss
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms.v2 import functional


class Flipped(Dataset):
    """The training images, with classes under half the largest tripled by flips."""

    def __init__(self, split):
        table = pd.read_csv(split).query("part == 'train'")
        counts = table.label.map(table.label.value_counts())
        rows = zip(table.path, pd.factorize(table.label)[0], 2 * counts < counts.max(), strict=True)
        self.items = [
            (p, y, f) for p, y, small in rows for f in ([], [1], [2])[: 3 if small else 1]
        ]

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        path, label, axes = self.items[index]
        pixels = functional.pil_to_tensor(Image.open(path).convert("RGB").resize((128, 128)))
        return pixels.flip(axes) / 127.5 - 1, label


def plain_loop(split, autocast):
    """A function that trains one epoch, and returns how many images it showed."""
    model = timm.create_model("inception_resnet_v2.tf_in1k", pretrained=True, num_classes=128)
    optimiser, loss = torch.optim.Adam(model.parameters(), 1e-4), TripletMarginLoss(0.2)
    loader = DataLoader(Flipped(split), 128, shuffle=True)

    def epoch():
        for images, labels in loader:
            optimiser.zero_grad()
            with torch.autocast("cpu", torch.bfloat16, autocast):
                embeddings = model(images)
            loss(embeddings.float(), labels).backward()
            optimiser.step()
        return len(loader.dataset)

    return epoch
