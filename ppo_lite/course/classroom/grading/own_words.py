"""The students' answers to the lessons' questions, on one page, question by question."""

from html import escape

from ..catalogue import lesson_sources
from ..questions import questions
from .records import INTERRUPTED, Grade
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
        source = lesson_sources()[lesson].read_text(encoding="utf-8")
        for number, question, ours in questions(source):
            parts += [
                f'<h3>Question {number}</h3><p class="text">{escape(question)}</p>',
                "<details><summary>The lesson's answer</summary>"
                f'<p class="text">{escape(ours)}</p></details><dl>',
            ]
            answered = [one for one in group if number in one.words]
            parts += [
                f"<dt>{escape(one.student)} <small>{escape(one.file)}</small></dt>"
                f"<dd>{escape(one.words[number])}</dd>"
                for one in answered
            ]
            parts.append("</dl>")
            spoke = {one.student for one in answered}
            if silent := dict.fromkeys(one.student for one in group if one.student not in spoke):
                parts.append(f"<p>No answer: {escape(', '.join(silent))}.</p>")
    return printable("\n".join(parts).replace("\t", "    ")) + "\n</html>\n"
