"""What a record stands for, apart from how it was made."""

import re
from collections.abc import Sequence
from dataclasses import astuple, dataclass

from osrbench.records.schema import DetectorInfo, PluginInfo, Setup
from osrbench.storage.hashing import digest

LONGEST_INPUTS = 24
MAY_HAVE_SEEN = "may have seen the unknown classes."
"""How the note on an embedder's pretraining ends."""


def slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:40]


def label(plugin: PluginInfo) -> str:
    return plugin.spec() + f" (revision {plugin.revision})" * (plugin.revision > 1)


def _protecting(setup: Setup) -> str:
    if setup.protect is None:
        return ""
    rates = [f"{name}={rate}" for name, rate in setup.protect.items()]
    return f" protecting {', '.join(rates) or 'nothing'}"


def reading(inputs: Sequence[str]) -> str:
    """What follows an embedder's name. Many columns go by their number and a hash."""
    text = ", ".join(inputs)
    short = text if len(text) <= LONGEST_INPUTS else f"{len(inputs)} inputs#{digest(inputs)[:6]}"
    return f" reading {short}" * bool(inputs)


def may_have_seen(setup: Setup) -> bool:
    """Whether the embedder's pretraining may have seen the unknown classes."""
    return any(note.endswith(MAY_HAVE_SEEN) for note in setup.notes)


@dataclass(frozen=True)
class Entry:
    """A task, the inputs, the plugins with their options and revisions, and a seed."""

    dataset: str
    task: str
    far: tuple[str, ...]
    reject_rate: float
    embedder: str
    """For a user's arrays, their file. It names the inputs too."""
    detector: str
    seed: int

    @classmethod
    def of(cls, setup: Setup, detector: DetectorInfo) -> Entry:
        source, embedder = setup.source, label(setup.embedder)
        embedder += f" with {setup.outliers.name}" if setup.outliers else ""
        embedder = f"{source.name}#{source.hash!s:.6}" if source.origin == "supplied" else embedder
        return cls(
            setup.dataset.name,
            setup.task.hash,
            tuple(each.hash for each in setup.far),
            setup.protocol.options.reject_rate,
            embedder + reading(setup.inputs),
            label(detector) + _protecting(setup),
            setup.seed,
        )


@dataclass(frozen=True)
class Provenance:
    """What made a record. It decides whether the record can be reused, and makes no new entry."""

    code: str
    data: str
    environment: str

    @classmethod
    def of(cls, setup: Setup, detector: DetectorInfo) -> Provenance:
        data = [setup.dataset, *setup.far, *filter(None, [setup.outliers])]
        contents = [*(each.fingerprint for each in data), *filter(None, [setup.inputs_hash])]
        return cls(
            digest([(each.code, each.options) for each in (*data, setup.embedder, detector)]),
            digest(contents, setup.source.model_dump()),
            digest(setup.environment.model_dump()),
        )


def prefix(setup: Setup, detector: DetectorInfo) -> str:
    """How the names of this entry's records begin, in every schema_version."""
    return "".join(f"{slug(each.name)}_" for each in (setup.dataset, setup.embedder, detector))


def name_for(setup: Setup, detector: DetectorInfo) -> str:
    return prefix(setup, detector) + digest(astuple(Entry.of(setup, detector)))[:12]
