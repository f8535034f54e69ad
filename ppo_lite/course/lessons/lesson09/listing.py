"""Show a program's code in a notebook."""

import inspect
import textwrap

from IPython.display import Code


class _FoldedCode(Code):
    def _repr_html_(self) -> str:
        summary = "<b>The patient's code.</b> Unfold it once you have a diagnosis."
        return f"<details><summary>{summary}</summary>{super()._repr_html_()}</details>"


def source(program: type, folded: bool = False) -> Code:
    """The code of a program, to display in a notebook. If `folded`, it takes a click to see it.

    It is indented like the classes in the lesson's repairs, so that a method can be pasted there.
    """
    text = textwrap.indent(inspect.getsource(program), "    ")
    return (_FoldedCode if folded else Code)(text, language="python")
