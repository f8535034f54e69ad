"""Who on the roster is meant by a platform's label, or by the name of a file or a folder."""

import re
from collections.abc import Iterable

from .platforms import Label
from .records import Person
from .roster import Roster, words

_FILLER = r"(?i)\b(\w*\d\w*|hw|homework|lesson|lab|week|assignment|submission|final|ppo)\b"


def by_label(
    roster: Roster, label: Label, neighbours: Iterable[Person]
) -> tuple[list[Person], str]:
    """Those who fit, and any reason to doubt them. `neighbours` are in the same download."""
    owner = label.owner
    by_id, by_name = roster.with_id(owner.id), roster.with_name(owner.name)
    if both := [person for person in by_id if person in by_name]:
        return both, ""
    own_numbers = label.platform == "Moodle" and not roster.numbered_by_moodle
    if by_name and (own_numbers or not by_id):  # Moodle numbers a class anew for each assignment
        twice = any(p.id != owner.id and roster.with_name(p.name) == by_name for p in neighbours)
        return by_name, f"two people handed in as {owner.name}." if twice else ""
    if len(by_id) == 1 and not by_name and owner.name and by_id[0].name:
        # A roster of the teacher's own may number people as the platform does, by mere chance.
        by_chance = own_numbers or (len(owner.id.lstrip("0")) < 4 and not by_id[0].other_ids)
        squashed = "".join(words(owner.name, "NFKD"))
        alike = any(word in squashed for word in words(by_id[0].name, "NFKD"))
        if by_chance and not alike and not roster.numbered_by_moodle:
            return by_id, f"{label.platform} says {owner}, and the roster says {by_id[0]}."
    return by_id + by_name, ""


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
    both = [person for person in by_id if person in by_name]
    return list(dict.fromkeys(both or by_id + by_name))
