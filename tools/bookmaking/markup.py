"""The few pieces of MyST Markdown that the pages are put together from."""

import html
import re


def fenced(language: str, text: str) -> str:
    fence = "```" + max(re.findall("`+", text), key=len, default="")
    return f"{fence}{language}\n{text}\n{fence}"


def raw(markup: str) -> str:
    return fenced("{raw} html", markup)


def folded(summary: str, body: str, kind: str) -> str:
    """`summary` is plain text, and `body` is Markdown."""
    opening = f'<details class="{kind}"><summary>{html.escape(summary)}</summary>'
    return joined(opening, body, "</details>")


def boxed(kind: str, *parts: str) -> str:
    return joined(f'<div class="{kind}">', *parts, "</div>")


def joined(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)
