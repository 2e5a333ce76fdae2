"""Which classes a run protects."""

from collections.abc import Sequence

from osrbench.datasets.spelling import as_spelt
from osrbench.errors import OsrbenchError, refuse, suggest
from osrbench.metrics.protected import members
from osrbench.records.schema import Setup

RATE = 0.9


def _parsed(text: str, classes: Sequence[str]) -> tuple[list[str], float]:
    name, _, given = text.rpartition("=") if "=" in text and text not in classes else (text, "", "")
    names = as_spelt(members(as_spelt([name], classes)[0], classes), classes)
    strange = [each for each in names if each not in classes]
    refuse([f"--protect: there is no class {each!r}. {suggest(each, classes)}" for each in strange])
    try:
        rate = float(given or RATE)
    except ValueError:
        rate = 0
    if not 0 < rate < 1:
        raise OsrbenchError(f"--protect {text}: the rate must be between 0 and 1, such as 0.9.")
    return names, rate


def _rates(texts: Sequence[str], known: Sequence[str], unknown: Sequence[str]) -> dict[str, float]:
    """A held-out class has no probability to add to those of others, so it stands alone."""
    rates: dict[str, float] = {}
    for names, rate in (_parsed(text, [*known, *unknown]) for text in texts):
        for name in filter(None, ["+".join(sorted({*names} - {*unknown})), *{*names} & {*unknown}]):
            if rates.setdefault(name, rate) != rate:
                raise OsrbenchError(f"--protect gives {name} two rates. Choose one.")
    return dict(sorted(rates.items()))


def _usual(dangerous: Sequence[str], classes: Sequence[str]) -> dict[str, float]:
    return dict.fromkeys(sorted({*dangerous} & {*classes}), RATE)


def chosen(
    texts: Sequence[str] | None,
    dangerous: Sequence[str],
    known: Sequence[str],
    unknown: Sequence[str],
) -> dict[str, float] | None:
    """The rate that `--protect` asks for each class, or None if that is the dataset's default."""
    if texts is None:
        return None
    classes = [*known, *unknown]
    nothing = list(texts) == ["none"] and "none" not in classes
    rates = _rates([] if nothing else texts, known, unknown)
    return None if rates == _usual(dangerous, classes) else rates


def wanted(setup: Setup) -> dict[str, float]:
    classes = [*setup.task.classes, *setup.protocol.options.unknown]
    return _usual(setup.dataset.dangerous, classes) if setup.protect is None else setup.protect
