"""The students' answers to the lessons' questions, on one page, question by question."""

from html import escape

from ..catalogue import lesson_sources
from ..questions import questions
from .records import INTERRUPTED, Grade, Submission
from .reports import printable

OPENING = '<!DOCTYPE html>\n<html lang="en" id="ppo-lite-answers">'
_HEAD = """<meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Answers in the students' own words</title>
<style>
:root {color-scheme: light dark}
body {font: 1rem/1.5 sans-serif; max-width: 48rem; margin: auto; padding: 1rem}
dt {font-weight: bold; margin-top: .8rem}
dd, .text {white-space: pre-wrap; overflow-wrap: anywhere}
small {font-weight: normal}
</style>
<h1>Answers in the students' own words</h1>"""


def page(grades: list[Grade]) -> str:
    """All text is shown as it was typed, and none as Markdown or HTML."""
    parts = [OPENING, _HEAD]
    read = [g.submission for g in grades if g.results or g.submission.problem == INTERRUPTED]
    for lesson in sorted({one.lesson for one in read}):
        group = [one for one in read if one.lesson == lesson]
        parts.append(f"<h2>{lesson}</h2>")
        wrote_elsewhere = {one.student for one in group if 0 in one.words}
        source = lesson_sources()[lesson].read_text(encoding="utf-8")
        for number, question, ours in questions(source):
            parts += [
                f'<h3>Question {number}</h3><p class="text">{escape(question)}</p>',
                "<details><summary>The lesson's answer</summary>"
                f'<p class="text">{escape(ours)}</p></details>',
                _texts(group, number),
            ]
            spoke = {one.student for one in group if number in one.words}
            rest = dict.fromkeys(one.student for one in group if one.student not in spoke)
            if elsewhere := [student for student in rest if student in wrote_elsewhere]:
                parts.append(f"<p>See under “Other text”: {escape(', '.join(elsewhere))}.</p>")
            if silent := [student for student in rest if student not in wrote_elsewhere]:
                parts.append(f"<p>No answer: {escape(', '.join(silent))}.</p>")
        if wrote_elsewhere:
            parts += ["<h3>Other text</h3>", _texts(group, 0)]
    return printable("\n".join(parts).replace("\t", "    ")) + "\n</html>\n"


def _texts(group: list[Submission], number: int) -> str:
    entries = [
        f"<dt>{escape(one.student)} <small>{escape(one.file)}</small></dt>"
        f"<dd>{escape(one.words[number])}</dd>"
        for one in group
        if number in one.words
    ]
    return "\n".join(["<dl>", *entries, "</dl>"])
