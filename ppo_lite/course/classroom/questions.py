"""A lesson's questions, and the cell under each in which a student answers."""

import re
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from typing import TypeVar

TAG = "own-words"
# A double click can leave JupyterLab in command mode, where letters cut and merge cells.
INVITATION = "*Your answer: click here, press Enter, and type. Then unfold ours.*"
_QUESTION = r"^\*\*Question (\d+)\.\*\* (.*?)\n\n(?=<details><summary>Answer)"

Key = TypeVar("Key")


def questions(text: str) -> list[tuple[int, str, str]]:
    """The number of each question, its text, and the lesson's own answer."""
    found = re.findall(rf"(?ms){_QUESTION}.*?</summary>\s*(.*?)\s*</details>", text)
    return [(int(number), question, answer) for number, question, answer in found]


def with_room_to_answer(text: str) -> Iterator[tuple[str, list[str]]]:
    """The texts and tags of the cells that take the place of one cell of prose."""
    start = 0
    for found in re.finditer(f"(?ms){_QUESTION}", text):
        yield text[start : found.end()].strip(), []
        yield f"\n\n{INVITATION}", [f"{TAG}-{found[1]}"]  # Enter puts the cursor on the first line
        start = found.end()
    yield text[start:], []


def same_question(wording: str, candidates: Mapping[Key, str]) -> Key | None:
    """The candidate that shares most of its words. Numbers change between editions."""

    def likeness(key: Key) -> float:
        ours, theirs = (re.findall(r"\w+", text.lower()) for text in (wording, candidates[key]))
        return SequenceMatcher(None, ours, theirs).ratio()

    best = max(candidates, key=likeness, default=None)
    return best if best is not None and likeness(best) >= 0.6 else None
