"""Sphinx's settings. The pages that it reads come from staging.py."""

from docutils import nodes  # type: ignore[import-untyped]
from sphinx.application import Sphinx

project = html_title = "ppo-lite"
extensions = [
    "myst_parser",
    "sphinx.ext.githubpages",
    "sphinx.ext.mathjax",
    "sphinx-mathjax-offline",
]
exclude_patterns = ["files"]
highlight_language = "text"
smartquotes = False

myst_enable_extensions = ["dollarmath"]
myst_fence_as_directive = ["math"]
myst_heading_anchors = 4
myst_update_mathjax = False
# With MathJax's menu, every formula would be a stop of the Tab key.
mathjax3_config = {"options": {"enableMenu": False}, "chtml": {"scale": 0.93}}

html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["book.css", "sheet.css", "slides.css"]
html_js_files = [(name, {"defer": "defer"}) for name in ("book.js", "slides.js")]
html_copy_source = html_show_copyright = html_use_index = False
html_show_search_summary = False  # it would fetch pages, which a browser forbids in a plain folder


def keep_formulas_as_written(_app: Sphinx, page: nodes.document) -> None:
    r"""Sphinx would put a formula of several lines into a `split`, where \tag is an error."""
    for formula in page.findall(nodes.math_block):
        formula["no-wrap"] = True
        formula[:] = [nodes.Text(rf"\[{formula.astext()}\]")]


def setup(app: Sphinx) -> None:
    app.config.html_extra_path = [str(app.srcdir / "files")]
    app.connect("doctree-read", keep_formulas_as_written)
