"""Tell from a column's values whether it holds ids, such as patients', or a split.

Names serve only as further evidence, since a header may be in any language.
"""

import itertools
import math
import re
import statistics
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from osrbench.datasets.spelling import canonical, identities

PARTS = {
    **{"train": "train", "training": "train", "test": "test", "testing": "test"},
    **{"validation": "validation", "val": "validation", "valid": "validation"},
}
SPLIT_NAME = re.compile(
    r"(.*_)?(split|subset|partition|fold)s?(_?(id|name|idx|index))?|set"
    rf"|(is_?|in_|[xy]_)?({'|'.join(PARTS)}|holdout)"
    r"(_?(set|mask|flag|idx|index|indices|ids|rows|labels|embeddings|features|logits))?"
)

_PERSON = "patient|pat|pt|subject|subj|participant|person|individual|animal|donor|user"
_THING = "lesion|case|study|visit|specimen|slide|group"
_NUMBER = r"ids?|uid|no\.?|nr|num|number|code|name|key|#"
PERSON_NAME = re.compile(
    rf"({_PERSON})s?|(.*_)?({_PERSON})s?[_.-]?({_NUMBER})|id[_.-]?({_PERSON})|pid|mrn"
)
THING_NAME = re.compile(rf"({_THING})s?[_.-]?({_NUMBER})?|id[_.-]?({_THING})|subfolder")
NUMBER_NAME = re.compile(rf"(.*[_.-])?({_NUMBER})|id[_.-].*")
QUANTITY_NAME = re.compile(
    r"(.*[\W_])?(age|âge|alter|edad|idade|età|leeftijd|年龄|年齢|возраст|year|day|week|date|time"
    r"|timestamp|height|width|weight|size|diameter|area|count|score|frame|slice|[xy])s?([\W_\d].*)?"
)
SITE_NAME = re.compile(
    r"(.*_)?(site|cent(er|re)|hospital|clinic|country|device|camera)(_(id|code|name))?"
)

_DAY = r"(?:[0-2]?\d|3[01])"
DATE = re.compile(
    rf"(\d{{1,4}}[-/.年 ] ?{_DAY}[-/.月 ] ?\d{{1,4}}日?|(19|20)\d\d([-/]|[01]\d){_DAY}"
    rf"|{_DAY}\W+(de )?[^\W\d]{{3,}}\W+(de )?\d{{2,4}}|[^\W\d]{{3,}}\.? {_DAY}\w*,? \d{{4}})"
    r"([ t_]\d.*)?|\d\d?:\d\d.*"
)
MEASUREMENT = re.compile(
    r"[-<>~]?(\d*[.,]\d+(e[-+]?\d+)?|\d+ ?[x\u00d7] ?\d+|\d+ ?(mm|cm|kg|px|%|y|yrs?|years?))"
    r" ?[^\W\d]{0,5}%?|\d0 ?- ?\d[09]|\d[05] ?- ?\d[49]"
)


def is_named_as_id(name: str) -> bool:
    return bool(PERSON_NAME.fullmatch(name) or THING_NAME.fullmatch(name))


def follows(values: Sequence[str], others: Sequence[str]) -> bool:
    """Whether rows that agree in `others` always agree in `values`."""
    return len(set(zip(values, others, strict=True))) == len(set(others))


def holds_ids(name: str, values: Sequence[str], labels: Sequence[str]) -> bool:
    """Whether it has many different codes, names or serial numbers, and no dates or measures."""
    if SITE_NAME.fullmatch(name):
        return False
    distinct = {re.sub(r"^(\d+)[.,]0+$", r"\1", value.casefold()) for value in set(values)}
    if len(distinct) < 8 or _mostly(DATE, distinct) or _mostly(MEASUREMENT, distinct):
        return False
    rows = [(key, label) for key, label in zip(identities(values), labels, strict=True) if key]
    counts = Counter(key for key, _ in rows)
    count, total = len(counts), counts.total()
    if count < 8:
        return False
    many = count >= 10 and count > min(math.sqrt(total), 31)
    if _mostly(re.compile(r"\d{1,18}"), counts):
        if any(re.fullmatch(r"0\d{4,}", value) for value in distinct):
            return True
        if NUMBER_NAME.fullmatch(name) and many:
            return True
        return not QUANTITY_NAME.fullmatch(name) and (
            any(re.fullmatch(r"0\d\d+", value) for value in distinct)
            or _serial_numbers(counts, many)
            or (many and _share_their_class(rows))
        )
    if _mostly(re.compile(r".*\d.*"), counts):
        return many or (total < 100 * count and _mostly(re.compile(r".*\d{3}.*"), distinct))
    names = _mostly(re.compile(r"\S+( \S+){0,3}"), counts)  # and no sentences
    return names and count >= 20 and count**2 > total and max(counts.values()) < total / 8


def _mostly(pattern: re.Pattern[str], texts: Collection[str]) -> bool:
    return sum(bool(pattern.fullmatch(text)) for text in texts) >= 0.8 * len(texts)


def _share_their_class(rows: Sequence[tuple[str, str]]) -> bool:
    """Whether two rows with one value mostly have one class, as a patient's do, beyond chance."""

    def pairs(items: Iterable[object]) -> int:
        return sum(math.comb(count, 2) for count in Counter(items).values())

    values, labels = zip(*rows, strict=True)
    chance = pairs(labels) / math.comb(len(rows), 2)
    excess = pairs(rows) / max(pairs(values), 1) - chance
    repeats = len(values) - len({*values})
    return excess > (1 - chance) / 2 and excess**2 * repeats > 16 * chance * (1 - chance)


def _serial_numbers(counts: Counter[str], many: bool) -> bool:
    """Whether whole numbers were handed out, and not measured as ages and years are."""
    numbers = sorted(int(key) for key in counts if key.isdecimal() and len(key) < 19)
    low, high = numbers[0], numbers[-1]
    gaps = [b - a for a, b in itertools.pairwise(numbers)]
    gap = statistics.median_low(gaps)
    if 1900 <= low <= high <= 2100 and low % 1000 > 1:
        return False
    if low >= 10**7 or (gap == 1 and low >= 1000):
        return True
    if gap == 1:
        return many and low % 100 <= 1 and len(numbers) >= 0.9 * (high - low)
    # Measures that lie this far apart would seldom be equal by chance.
    by_chance = len(numbers) * math.gcd(*gaps) / gap
    return high > 200 and counts.total() - len(counts) > 3 * by_chance + 2


def part_named(text: str) -> str | None:
    """The part that `Train`, `val` or `test_images` stands for."""
    words = re.findall(r"[^\W\d_]+", text.casefold())
    parts = {PARTS[word] for word in words if word in PARTS}
    return parts.pop() if len(parts) == 1 and len(words) <= 2 else None


def looks_like_a_split(name: str, values: Sequence[str]) -> bool:
    distinct = set(values)
    if not 2 <= len(distinct) <= 20:
        return False
    named = [value for value in distinct if canonical(value) in {"train", "training", "test"}]
    parts = {part_named(value) for value in distinct}
    return bool(
        SPLIT_NAME.fullmatch(name) or {"train", "test"} <= parts or (named and len(distinct) <= 4)
    )
