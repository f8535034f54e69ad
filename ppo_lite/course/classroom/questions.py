"""Give each of a lesson's questions a cell for the student's own words, and read that back."""

import re
from collections.abc import Iterable, Iterator

TAG = "own-words"
INVITATION = "*Double-click here, and answer in your own words before you unfold ours.*"
_QUESTION = r"^\*\*Question (\d)\.\*\* (.*?)\n\n(?=<details><summary>Answer)"
_HEADING = r"\*\*Your answer to question (\d)[.:]?\*\*:?"


def questions(text: str) -> list[tuple[int, str, str]]:
    """The number of each question, its text, and the lesson's own answer."""
    found = re.findall(rf"(?ms){_QUESTION}.*?</summary>\s*(.*?)\s*</details>", text)
    return [(int(number), question, answer) for number, question, answer in found]


def with_room_to_answer(text: str) -> Iterator[tuple[str, list[str]]]:
    """The texts and tags of the cells that take the place of one cell of prose."""
    start = 0
    for found in re.finditer(f"(?ms){_QUESTION}", text):
        yield text[start : found.end()].strip(), []
        yield f"**Your answer to question {found[1]}.**\n\n{INVITATION}", [f"{TAG}-{found[1]}"]
        start = found.end()
    yield text[start:], []


def own_words(cells: Iterable[tuple[str, str]]) -> dict[int, str]:
    """From each cell's text and tags. Either the heading or the tag may have been lost.

    Cells that the student added between theirs and the lesson's answer count too.
    """
    words: dict[int, str] = {}
    number, added = 0, list[str]()
    for text, tags in cells:
        typed = []
        if found := re.search(rf"{TAG}-(\d)", tags) or re.search(_HEADING, text):
            number, added = int(found[1]), []
            typed = [re.sub(_HEADING, "", text).replace(INVITATION, "")]
        elif "<summary>Answer" in text or re.search(r"(?m)^(##+ |\*\*Question \d)", text):
            typed, added = added if text.startswith("<details><summary>Answer") else [], []
        else:
            added.append(text)
        if number and (parts := [part.strip() for part in typed if part.strip()]):
            words[number] = "\n\n".join([words[number], *parts] if number in words else parts)
        number = number if found or added else 0
    return words
