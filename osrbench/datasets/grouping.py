"""Which of a dataset's columns say that samples belong together."""

from osrbench.datasets.columns import PERSON_NAME, follows, holds_ids, is_named_as_id
from osrbench.datasets.manifest import Manifest
from osrbench.datasets.spelling import identities, identity
from osrbench.datasets.tables import Row, column_name
from osrbench.errors import OsrbenchError, a_few, suggest

type Keys = dict[str, list[str]]
"""By column, each sample's id in its plain form, or nothing if it has none."""

DECLARED = "the dataset's own groups"


def count_groups(keys: list[str]) -> int:
    """The groups that these ids make."""
    return len({*keys} - {""}) + keys.count("")


def _id_columns(manifest: Manifest, by_name: bool) -> Keys:
    """The columns of ids that repeat, people first and then the coarsest.

    `by_name` adds, at the end, those that only their name speaks for.
    """
    labels, found, ranks = list(manifest.table["label"]), {}, {}
    for name in manifest.samples[0].attributes if manifest.own else ():
        values, named = manifest.column(name), by_name and is_named_as_id(name)
        person = bool(PERSON_NAME.fullmatch(name)) and len({*values}) > 2
        if follows(values, labels):  # the class under another name
            continue
        if (sure := person or holds_ids(name, values, labels)) or named:
            keys = identities(values)
            if named or count_groups(keys) < len(keys):
                found[name], ranks[name] = keys, (not person, not sure, count_groups(keys), name)
    return {name: found[name] for name in sorted(found, key=ranks.__getitem__)}


def undecided(manifest: Manifest) -> list[str]:
    """The columns to choose from, best first, if it looks grouped and declares no groups."""
    return [*_id_columns(manifest, True)] if manifest.samples[0].group is None else []


def has_column(manifest: Manifest, name: str) -> bool:
    return bool({name, column_name(name)} & manifest.samples[0].attributes.keys())


def chosen_keys(manifest: Manifest, group_by: str | None) -> Keys:
    """The groups that the user or the dataset states."""
    if group_by is not None and group_by.lower() == "none":
        return {}
    keys, columns = {}, manifest.samples[0].attributes
    if group_by is not None:
        name = group_by if group_by in columns else column_name(group_by)
        if name not in columns:
            raise OsrbenchError(
                f"{manifest.name} has no column {group_by!r}. {suggest(name, columns)}"
            )
        keys[name] = identities(manifest.column(name))
    if not (keys and manifest.own) and any(s.group is not None for s in manifest.samples):
        groups = ["" if sample.group is None else str(sample.group) for sample in manifest.samples]
        keys[DECLARED] = identities(groups) if manifest.own else [*map(identity, groups)]
    return keys


def group_keys(manifest: Manifest, group_by: str | None, ask: bool = True) -> Keys:
    """The ids that no split may divide: the stated ones first, then any that those would divide.

    If none are stated and some could be, the user is asked, or else the best are taken.
    """
    keys = chosen_keys(manifest, group_by)
    if keys and manifest.own:
        _require_ids(manifest, next(iter(keys.values())))
    elif group_by is None and ask and (choices := undecided(manifest)):
        raise OsrbenchError(
            f"{manifest.name} has no groups, and seems to have ids in {a_few(map(repr, choices))}, "
            f"so related images could be both trained and tested on. Add --group-by {choices[0]}, "
            "or --group-by none if the samples are independent."
        )
    if keys or (group_by is None and not ask):
        for name, others in _id_columns(manifest, False).items():
            if not keys or _also_matters(name, others, *next(iter(keys.items()))):
                keys[name] = others
    return keys


def _require_ids(manifest: Manifest, keys: list[str]) -> None:
    if blank := [sample for sample, key in zip(manifest.samples, keys, strict=True) if not key]:
        places = [s.attributes.where if isinstance(s.attributes, Row) else s.id for s in blank]
        raise OsrbenchError(
            f"No group is given for {a_few(places, 3)}: the id is empty, or stands for a missing "
            "one, as NA does. Give every sample one."
        )


def _also_matters(name: str, keys: list[str], chosen_name: str, chosen: list[str]) -> bool:
    pairs = {(key, own) for key, own in zip(keys, chosen, strict=True) if key}
    if len(pairs) == len({key for key, _ in pairs}):  # each lies within one chosen group
        return False
    if PERSON_NAME.fullmatch(chosen_name) and not PERSON_NAME.fullmatch(name):
        # Beside patients, far fewer ids are hospitals or visits, and more are lesions.
        return count_groups(chosen) / 3 < count_groups(keys) < count_groups(chosen)
    return True
