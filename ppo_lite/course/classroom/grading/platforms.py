"""Read a file's owner from the name that Canvas, Moodle or Blackboard gave it."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from .records import Parts, Person
from .unpacking import Entry

_MOODLE = re.compile(r"(?P<name>.+?)_(?P<id>\d+)_assignsubmission_[a-z]+_?(?P<rest>.*)")
_BLACKBOARD = re.compile(
    r"(?P<head>.+?)_attempt_(?P<date>\d{4}(?:-\d\d){5})(?:\.txt|_(?P<rest>.+))"
)
_CANVAS = re.compile(
    r"(?:(?P<name>[\w-]+?)_)??(?P<late>LATE_|late_)?(?P<id>[1-9]\d*|anon_[^\W_]+)_"
    r"(?:(?P<file>[1-9]\d+)_(?P<rest>.+)|(?:text|link)\.html)"
)


class Label(NamedTuple):
    """What a platform's name for a file or a folder says."""

    platform: str
    owner: Person
    rest: str
    """The student's own name for the file. Empty for what the platform wrote itself."""
    attempt: str = ""
    note: str = ""


def read_labels(entries: list[Entry], lessons: Mapping[Entry, str]) -> dict[Parts, Label]:
    """By the path of each file or folder that a platform named."""
    folders: dict[Parts, dict[str, Entry]] = defaultdict(dict)
    for entry in entries:
        for end, name in enumerate(entry.parts):
            folders[entry.parts[:end]][name] = entry
    labels: dict[Parts, Label] = {}
    for folder, children in folders.items():
        held = {name: lessons.get(entry, "") for name, entry in children.items()}
        found = _canvas(held, top=not folder) | _blackboard(children) | _moodle(list(children))
        labels |= {(*folder, name): label for name, label in found.items()}
    return labels


def _moodle(names: list[str]) -> dict[str, Label]:
    return {
        found[0]: Label("Moodle", Person(found["id"], found["name"]), found["rest"])
        for found in filter(None, map(_MOODLE.fullmatch, names))
    }


def _blackboard(children: Mapping[str, Entry]) -> dict[str, Label]:
    """A name starts with the task and the user, and either may hold an underscore."""
    matches = list(filter(None, map(_BLACKBOARD.fullmatch, children)))
    heads = {found["head"] for found in matches}
    task = os.path.commonprefix(list(heads)).rpartition("_")[0]
    owners = {
        head: Person(head[len(task) + 1 :] if task else head.rpartition("_")[2], "")
        for head in heads
    }
    for found in matches:
        if not found["rest"] and (receipt := children[found[0]].path).is_file():
            text = receipt.read_text(encoding="utf-8-sig", errors="replace")
            if named := re.match(r"[^:\n]+: *(.*?) *\(([^()\n]+)\) *\n", text):
                owners[found["head"]] = Person(named[2], named[1])
    return {
        found[0]: Label("Blackboard", owners[found["head"]], found["rest"] or "", found["date"])
        for found in matches
    }


def _canvas(children: Mapping[str, str], top: bool) -> dict[str, Label]:
    """Anybody can name a file like this, so the folder as a whole must look like Canvas's.

    `children` maps each name in the folder to its lesson, if any. `top` if it is the one given.
    """
    undated = (name for name in children if not re.search(r"(?<!\d)20\d\d_\d\d_\d\d(?!\d)", name))
    matches = list(filter(None, map(_CANVAS.fullmatch, undated)))
    numbers = [(found["name"], found["id"], found["file"]) for found in matches if found["file"]]
    lessons = [lesson for found in matches if (lesson := children[found[0]])]
    several = len({found["name"] or found["id"] for found in matches}) > 1
    namesakes = len({found["id"] for found in matches}) == len(matches) > 1
    one_student = top and len({*lessons}) == len(lessons)
    if len({*numbers}) < len(numbers) or not (several or namesakes or one_student):
        return {}
    return {
        found[0]: Label(
            "Canvas",
            Person(found["id"], found["name"] or ""),
            found["rest"] or "",
            note="Canvas marks it as late." if found["late"] else "",
        )
        for found in matches
        if found["name"] or found["id"].startswith("anon")
    }
