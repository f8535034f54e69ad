"""Quote a page by a few of its words, so that no text has a second copy."""

import re
from collections.abc import Sequence

from ppo_lite.course.classroom.predictions import fold_predictions

from .markup import boxed, joined


def only_one(texts: Sequence[str], words: str, where: str) -> int:
    """The index of the one text that contains `words`."""
    found = [index for index, text in enumerate(texts) if words in text]
    if len(found) != 1:
        raise ValueError(
            f"A page in docs/book quotes {words!r}, which must be in one place in {where}, "
            f"and is in {len(found)}. Change the quotation to match."
        )
    return found[0]


class Text:
    """The Markdown of a lesson or of a page of the docs."""

    def __init__(self, name: str, markdown: str) -> None:
        self.name, self.markdown = name, markdown
        self.paragraphs = re.split(r"\n\n+", markdown.strip())

    def quote(self, first: str, last: str = "") -> str:
        """The paragraph, formula, list or table with `first`, and all up to that with `last`."""
        start, end = (only_one(self.paragraphs, w, self.name) for w in (first, last or first))
        return re.sub(r"(?m)^:::.*\n?", "", joined(*self.paragraphs[start : end + 1]))

    def after(self, words: str) -> str:
        """The paragraph that follows the one with these words."""
        return self.paragraphs[only_one(self.paragraphs, words, self.name) + 1]

    def formula(self, words: str) -> str:
        """Without its number, which means something only inside its lesson."""
        return re.sub(r"\s*[.,]?\s*(\\tag\{\w+\})?\n\$\$$", "\n$$", self.quote(words))

    def section(self, heading: str) -> "Text":
        """What stands under the `##` heading with these words."""
        sections = [part.partition("\n") for part in re.split(r"(?m)^## ", self.markdown)[1:]]
        title, _, body = sections[only_one([part[0] for part in sections], heading, self.name)]
        return Text(f"{self.name}, section {title!r}", body)

    def rows(self, words: str) -> list[list[str]]:
        """The cells of the table with these words, without its header."""
        lines = self.quote(words).splitlines()[2:]
        return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]

    def prediction(self, words: str) -> str:
        """A question, with its choices."""
        return boxed("choices", fold_predictions(joined(self.quote(words), self.after(words))))

    def result(self, words: str) -> str:
        """The text that answers the prediction with these words."""
        rest = joined(*self.paragraphs[only_one(self.paragraphs, words, self.name) :])
        if not (found := re.search(r"(?ms)^::: result\n(.*?)\n:::$", rest)):
            raise ValueError(f"No `::: result` follows {words!r} in {self.name}.")
        return found[1]
