"""When two spellings mean one class, or one patient."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from osrbench.errors import refuse

INVISIBLE = re.compile(r"[\0\xad\u200b\u200e\u200f\u2060\ufeff]|\x1b\[[\d;]*[mK]")
WHOLE = re.compile(r"([-+]?\d+)[.,]0+")
SCIENTIFIC = re.compile(r"\d([.,]\d+)?e\+\d\d")
IN_BLOCKS = re.compile(r"\d+([-,.' ]\d{3,})+")
MISSING = re.compile(
    r"[\W_]*|#[a-z/0!?]+|\\n|-1|-9+|<?(n\W?a\W?|n/[adk]|na[nt]|null|nil|none)>?"
    r"|unk(nown)?|missing|undefined|not (available|known|recorded)"
)


def tidy(text: str) -> str:
    """Without what nobody sees: stray spaces, colour codes, and two ways to store an accent."""
    return " ".join(INVISIBLE.sub("", unicodedata.normalize("NFC", text)).split())


def _whole(text: str) -> str:
    return match[1] if (match := WHOLE.fullmatch(text)) else text


def canonical(label: str) -> str:
    """What all spellings of a label share: `Mel ` and `mel`, or `1`, `01` and `1.0`."""
    text = unicodedata.normalize("NFKC", tidy(label)).casefold().removesuffix(".")
    if SCIENTIFIC.fullmatch(text):
        text = f"{float(text.replace(',', '.')):f}".rstrip("0").removesuffix(".")
    if number := re.fullmatch(r"(?:\+|(-))?0*(\d+)(?:[.,](\d*?)0*)?", text):
        return f"{number[1] or ''}{number[2]}.{number[3] or ''}".removesuffix(".")
    return re.sub(r"(?<=[^\W\d_])[-_](?=[^\W\d_])", " ", text)


def class_names(places: Mapping[str, str]) -> dict[str, str]:
    """The class of each label, given a place where each is written.

    Labels that differ only in spaces or in a decimal zero are one class. Those that differ in
    case, say, may be one class or two, and are refused.
    """
    spellings: dict[str, list[str]] = {}
    for label in places:
        spellings.setdefault(canonical(label), []).append(label)
    names: dict[str, str] = {}
    problems = []
    for first, *others in spellings.values():
        names |= dict.fromkeys([first, *others], min(map(tidy, [first, *others]), key=_plainness))
        problems += [
            f"{places[label]}: {label!r} differs only in "
            f"{'case' if tidy(label).casefold() == tidy(first).casefold() else 'spelling'} from "
            f"{first!r} in {places[first]}. Spell them alike, or rename one of two classes."
            for label in others
            if _whole(tidy(label)) != _whole(tidy(first))
        ]
    refuse(problems)
    return names


def _plainness(text: str) -> tuple[int, str]:
    return len(text), text


def as_spelt(names: Collection[str], classes: Iterable[str]) -> list[str]:
    """Each name as `classes` spells it. One that is not among them stays as it is."""
    known = {canonical(label): label for label in classes}
    spelt = {name: known.get(canonical(name), name) for name in set(names)}
    return [spelt[name] for name in names]


def identity(text: str) -> str:
    """A key that is equal for the ids `12`, `12.0` and `000012`, and empty for a missing one."""
    text = text.lstrip("'")  # how spreadsheets mark a number as text
    if IN_BLOCKS.fullmatch(plain := tidy(text)):
        text = re.sub(r"\D", "", plain)
    if MISSING.fullmatch(text := canonical(text)):
        return ""
    text = re.sub(r"(?<=\D)[-_ ]+(?=\d)", "", text)
    return re.sub(r"(?<!\d)(?<!\d\.)0+(?=\d+$)", "", text)


def identities(values: Sequence[str]) -> list[str]:
    """Each value's `identity`. A whole column shows further ways to write a missing id."""
    keys = {value: identity(value) for value in set(values)}
    absent = _placeholders(Counter(keys[value] for value in values if keys[value]))
    return ["" if keys[value] in absent else keys[value] for value in values]


def _placeholders(counts: Counter[str]) -> set[str]:
    """What stands for a missing id in any language: a word among numbers, or a crowded 0 or 999."""
    numbered = {key for key in counts if re.search(r"\d", key)}
    if len(numbered) < max(0.9 * len(counts), 2):
        return set()
    alphabet = set("".join(numbered))
    words = {key for key in counts.keys() - numbered if counts[key] > 1 and set(key) - alphabet}
    (top, most), (_, second) = counts.most_common(2)
    return words | ({top} if re.fullmatch("0|99+", top) and most > 5 * second else set())
