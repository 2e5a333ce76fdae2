"""The tables of docs/reproduction.md, from the records beside this file."""

import functools
from pathlib import Path

import osrbench
from osrbench.metrics.bootstrap import interval, replicates
from osrbench.records.schema import Metric
from osrbench.reports.wording import figure, gap

FOLDER = Path(__file__).parent
PAD, HAM, ISIC = "pad-ufes-20", "ham10000", "isic2019"
RADIUS, PROBABILITY = "knn-radius", "knn-probability"
IRN, RN, RN50, EN = "IRN", "ResNet-152", "ResNet-50", "EmbeddingNet"
BACKBONES = {
    IRN: "inception_resnet_v2.tf_in1k",
    RN: "resnet152.a1h_in1k",
    RN50: "resnet50.a1_in1k",
    EN: "embeddingnet",
}
QUICK = {
    "backbone": "resnet18.a1_in1k",
    "mining": "batch-all",
    "loss": "triplet",
    "balance": "flips",
}

# Published by Battle, Atapour-Abarghouei and McGough, arXiv:2212.06130, in percent.
TABLE_I = {  # top-1, top-3
    PAD: {IRN: (70.70, 84.26), RN: (74.33, 85.96), EN: (50.61, 72.64)},
    HAM: {IRN: (85.16, 94.03), RN: (82.23, 94.84), EN: (73.06, 93.11)},
    ISIC: {IRN: (78.39, 87.05), RN: (77.19, 88.26), EN: (64.49, 87.92)},
}
TABLE_V = {  # (NCS, MN) for the held-out lesion class, then for faces
    (PAD, RADIUS): ((15.32, 4.92), (62.45, 4.92)),
    (PAD, PROBABILITY): ((5.53, 3.32), (16.42, 4.01)),
    (HAM, RADIUS): ((8.45, 7.07), (23.21, 7.07)),
    (HAM, PROBABILITY): ((8.45, 10.94), (10.00, 10.94)),
    (ISIC, RADIUS): ((11.86, 5.61), (2.08, 5.61)),
    (ISIC, PROBABILITY): ((7.11, 4.01), (5.28, 5.39)),
}
SENSITIVITY = {  # IRN, ResNet-152, EmbeddingNet: Tables IV and III
    (PAD, "MEL"): (41.67, 66.67, 0.00),
    (PAD, "NEV"): (75.56, 88.89, 71.11),
    (PAD, "BCC"): (72.19, 80.47, 56.80),
    (PAD, "ACK"): (78.95, 75.67, 48.68),
    (PAD, "SCC"): (31.43, 22.86, 20.00),
    (HAM, "mel"): (59.82, 52.23, 16.96),
    (HAM, "nv"): (95.74, 94.92, 94.99),
    (HAM, "bcc"): (79.79, 69.15, 51.06),
    (HAM, "akiec"): (76.12, 52.24, 28.36),
    (HAM, "df"): (36.00, 48.00, 0.00),
    (HAM, "bkl"): (58.15, 55.07, 29.52),
}


@functools.cache
def records():
    return [osrbench.load_record(path) for path in sorted((FOLDER / "records").iterdir())]


def find(dataset, detector, protocol="paper", keep=1, **options):
    found = [
        r
        for r in records()
        if (r.dataset.name, r.detector.name, r.protocol.name) == (dataset, detector, protocol)
        and r.detector.options["keep"] == keep
        and options.items() <= r.embedder.options.items()
    ]
    assert len(found) <= 1
    return found[0] if found else None


def cell(record, key):
    return figure(record.metrics[key]) if record else "not run"


def difference(record, baseline, key):
    """Records of one task share their bootstrap draws, so the difference is paired."""
    assert record.task.hash == baseline.task.hash
    ours, theirs = (replicates(osrbench.load_scores(r))[key] for r in (record, baseline))
    return gap(**interval(ours - theirs)) if record is not baseline else ""


def commands():
    yield "Dataset", "Model", "`--embedder`", "Epoch kept"
    for dataset in (PAD, HAM):
        for model, backbone in BACKBONES.items():
            if record := find(dataset, RADIUS, backbone=backbone):
                [preset] = osrbench.describe_plugin(record.embedder.name)
                defaults = {option["name"]: option["default"] for option in preset["options"]}
                changes = [
                    f"{k}={v}" for k, v in record.embedder.options.items() if v != defaults[k]
                ]
                spec = f"{record.embedder.name}:{','.join(changes)}".rstrip(":")
                kept = (
                    f"{record.embedder.chosen[0]['epoch']} of {record.embedder.options['epochs']}"
                )
                yield f"`{dataset}`", model, f"`{spec}`", kept


def accuracy():
    yield "Dataset", "Model", "Top-1, paper", "Top-1, ours", "Top-3, paper", "Top-3, ours"
    for dataset, published in TABLE_I.items():
        for model, backbone in BACKBONES.items():
            record = find(dataset, PROBABILITY, backbone=backbone)
            if record or model in published:
                top1, top3 = [f"{v:.2f}" for v in published.get(model, ())] or ("", "")
                yield dataset, model, top1, cell(record, "top1"), top3, cell(record, "top3")


def new_classes():
    yield "Dataset", "Detector", "Unknowns", "At MN", "Paper", IRN, RN50, EN
    for (dataset, detector), published in TABLE_V.items():
        sets = {"near": "lesion class", "far.lfw-paper": "faces"}
        for (key, title), (ncs, mn) in zip(sets.items(), published, strict=True):
            cells = []
            for model in (IRN, RN50, EN):
                if record := find(dataset, detector, backbone=BACKBONES[model]):
                    found = osrbench.evaluate(osrbench.load_scores(record), mn=mn / 100)
                    cells.append(
                        figure(Metric(**found[f"{key}.ncs_at_mn{str(mn).replace('.', '_')}"]))
                    )
                else:
                    cells.append("not run")
            yield dataset, f"`{detector}`", title, f"{mn:.2f}", f"{ncs:.2f}", *cells


def sensitivity():
    yield (
        "Dataset",
        "Class",
        "IRN, paper",
        "IRN, ours",
        "ResNet-152, paper",
        "ResNet-50, ours",
        "EN, paper",
        "EN, ours",
    )
    for (dataset, label), published in SENSITIVITY.items():
        cells = []
        for model, value in zip((IRN, RN50, EN), published, strict=True):
            record = find(dataset, PROBABILITY, backbone=BACKBONES[model])
            cells += [f"{value:.2f}", cell(record, f"sensitivity.{label}")]
        yield dataset, label, *cells


def _ablation(title, variants):
    """Each variant is a pair of records: for top-1, then for AUROC."""
    yield title, "Top-1", "Difference", "SEK AUROC", "Difference"
    baselines = next(iter(variants.values()))
    for name, pair in variants.items():
        cells = []
        for record, baseline, key in zip(pair, baselines, ("top1", "near.auroc"), strict=True):
            cells += [cell(record, key), difference(record, baseline, key)]
        yield name, *cells


def _pair(**options):
    return [find(PAD, detector, **QUICK | options) for detector in (PROBABILITY, RADIUS)]


def training():
    variants = {"batch-all, triplet, flips": _pair()}
    changes = [
        ("mining", "batch-hard"),
        ("loss", "circle"),
        ("balance", "weights"),
        ("balance", "downsample"),
    ]
    return _ablation("Training", variants | {f"`{k}={v}`": _pair(**{k: v}) for k, v in changes})


def thinning():
    return _ablation(
        "Thinning", {f"`keep={share}`": _pair(keep=share) for share in (1, 0.5, 0.25, 0.1)}
    )


def leakage():
    yield "Protocol", "Top-1", "Balanced accuracy", "SEK AUROC"
    for title, protocol in (("`paper`", "paper"), ("`grouped`, mean of 5 folds", "grouped")):
        votes, radius = _pair(protocol=protocol)
        yield (
            title,
            cell(votes, "top1"),
            cell(votes, "balanced_accuracy"),
            cell(radius, "near.auroc"),
        )


TABLES = (commands, accuracy, new_classes, sensitivity, training, thinning, leakage)
