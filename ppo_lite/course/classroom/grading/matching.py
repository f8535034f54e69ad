"""Who on the roster is meant by a platform's label, or by the name of a file or a folder."""

import re
from collections.abc import Iterable, Sequence

from .platforms import Label
from .records import Match, Person
from .roster import Roster, squashed, words

_FILLER = r"(?i)\b(\w*\d\w*|hw|homework|lesson|lab|week|assignment|submission|final|ppo)\b"


def by_label(roster: Roster, label: Label, beside: Iterable[Label]) -> Match:
    """`beside` has the labels of the same download."""
    owner, moodle = label.owner, label.platform == "Moodle"
    # Moodle numbers a class anew for each assignment, and only its worksheet has those numbers.
    by_id = [] if moodle and not roster.numbered_by_moodle else roster.with_id(owner.id)
    by_name, group = roster.with_name(owner.name), roster.in_group(owner.name)
    if both := [person for person in by_id if person in by_name]:
        return _one_of(both)
    if by_id and not by_name and not group:
        if len(by_id) == 1 and _agrees(label, by_id[0]):
            return _one_of(by_id)
        doubt = (
            f"{label.platform} says {owner}, and the roster says {by_id[0]}. "
            "If it is a group's, the roster needs a column named group."
        )
        return Match(maybe=tuple(by_id), doubt=doubt, anybody=True)
    if not by_name and not group:
        return _nobody(roster, owner.name)
    if any(one.owner.id != owner.id and one.owner.name == owner.name for one in beside):
        return Match(maybe=(*by_name, *group), doubt=f"two hand-ins are named {owner.name}.")
    # A group's hand-in has the group's own number in Moodle, and one member's in Canvas.
    if group and {*by_name, *(() if moodle else by_id)} <= {*group}:
        return Match(tuple(group))
    return _one_of(by_id + by_name + group)


def by_path(roster: Roster, names: Sequence[str], first: int) -> Match:
    """`names[first]` is the outermost that fits anybody. No later one may fit somebody else."""
    found = by_text(roster, names[first]) + roster.in_group(names[first])
    for name in names[first + 1 :]:
        found += others if found[0] not in (others := by_text(roster, name)) else []
    match = _one_of(found)
    # In a group's folder, a file under one member's name may be the work of them all.
    members = [person for name in names[:first] for person in roster.in_group(name)]
    return match._replace(maybe=(*match.maybe, *members))


def by_hand_in(roster: Roster, name: str) -> Match:
    if group := roster.in_group(name):
        return Match(tuple(group))
    return _one_of(found) if (found := by_text(roster, name)) else _nobody(roster, name)


def by_text(roster: Roster, text: str) -> list[Person]:
    """Everybody whose id or whole name `text` is, or holds beside words such as "hw2"."""
    # "02" is likelier to be a lesson than the student 002, and "2026" to be a year.
    whole = roster.with_id(text, exactly=len(text) < 3) or roster.with_name(text)
    if whole:
        return whole
    parts = [
        part for part in re.split(r"[\s_()-]+", text) if not re.fullmatch(r"20\d\d|.?.?", part)
    ]
    by_id = [person for part in parts for person in roster.with_id(part, exactly=len(part) < 4)]
    sides = (re.sub(_FILLER, " ", side.replace("_", " ")) for side in text.split(" - "))
    by_name = [person for side in sides for person in roster.with_name(side)]
    if by_id and not by_name:  # a part of somebody else's name speaks against the id
        by_name = _sharing_a_word(roster, text)
    both = [person for person in by_id if person in by_name]
    return list(dict.fromkeys(both or by_id + by_name))


def _agrees(label: Label, person: Person) -> bool:
    """Does the platform's name fit the person who has its id, though it is not the roster's?"""
    name = squashed(label.owner.name)
    if name in ("", "participant") or not person.name:  # as in anonymous marking
        return True
    if label.platform == "Moodle":  # older versions put the group's name before each member's
        return bool(words(person.name)) and name.endswith(squashed(person.name))
    return any(name.startswith(w) or name.endswith(w) for w in words(person.name) if len(w) > 1)


def _one_of(found: list[Person]) -> Match:
    people = tuple(dict.fromkeys(found))
    if len(people) == 1:
        return Match(people)
    return Match(maybe=people, doubt=f"it could be {' or '.join(map(str, people))}.")


def _nobody(roster: Roster, name: str) -> Match:
    maybe = tuple(_sharing_a_word(roster, name))
    return Match(maybe=maybe, doubt="it matches nobody on the roster.", anybody=True)


def _sharing_a_word(roster: Roster, text: str) -> list[Person]:
    parts = set(words(text))
    return [person for person in roster.people if not parts.isdisjoint(words(person.name))]
