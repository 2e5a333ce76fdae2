"""Sastry and Oore's two DenseNets, each with the other's test set as its unknowns.

python -m studies.comparisons.densenets FOLDER --train 5 --test 4 DETECTOR...
"""

import argparse
from collections import Counter
from pathlib import Path

import osrbench
from osrbench.training.classifier import Classifier
from osrbench_plugins.datasets import cifar, cifar_classes

RECORDS = Path(__file__).with_name("records")
MEAN, STD = (125.3, 123.0, 113.9), (63.0, 62.1, 66.7)


class Thinned(osrbench.Dataset):
    """Keeps every validation image, and a share of each class's other images."""

    size = None

    train: osrbench.Count = 1
    """Keep one training image in this many."""
    test: osrbench.Count = 1
    """Keep one test image in this many."""

    def samples(self, files):
        counts, steps = Counter(), {"train": self.train, "validation": 1, "test": self.test}
        for sample in super().samples(files):
            if counts[sample.split, sample.label] % steps[sample.split] == 0:
                yield sample
            counts[sample.split, sample.label] += 1


class Cifar10(Thinned, cifar.Cifar10):
    classes = cifar_classes.CIFAR10


class Cifar100(Thinned, cifar.Cifar100):
    classes = cifar_classes.CIFAR100


def main():
    # Datasets of a script's own have no stable hash, so they are taken from the imported module.
    from studies.comparisons.densenets import Cifar10, Cifar100

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds densenet_cifar10[0].safetensors")
    parser.add_argument("detectors", nargs="+")
    parser.add_argument("--train", type=int, default=1, help="keep one training image in this many")
    parser.add_argument("--test", type=int, default=1, help="keep one test image in this many")
    parser.add_argument("--known", choices=["cifar10", "cifar100"], help="run one network alone")
    parser.add_argument("--out", type=Path, default=RECORDS)
    asked = parser.parse_args()
    for known, unknown in ((Cifar10, Cifar100), (Cifar100, Cifar10)):
        if asked.known not in (None, known.folder):
            continue
        embedder = Classifier(
            model="studies.comparisons.networks:DenseNet",
            weights=asked.folder / f"densenet_{known.folder}.safetensors",
            classes=list(known.classes),
            image_size=32,
            mean=[value / 255 for value in MEAN],
            std=[value / 255 for value in STD],
            pretrained_on="none",
        )
        for record in osrbench.run(
            known(validation="test", train=asked.train, test=asked.test),
            asked.detectors,
            embedder=embedder,
            unknown="none",
            far=unknown(test=asked.test),
            out=asked.out,
        ):
            [auroc] = [m.value for key, m in record.metrics.items() if key.endswith(".auroc")]
            print(known.folder, record.detector.spec(), f"AUROC {auroc:.2%}", flush=True)


if __name__ == "__main__":
    main()
