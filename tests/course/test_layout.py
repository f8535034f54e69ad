"""A lesson is one folder, and notebooks use only what is public."""

import ast
import re
from importlib import import_module

import pytest
from toys import ROOT, SOURCES

from ppo_lite.course import diagrams
from ppo_lite.course.lessons import BY_LESSON, EXERCISES, modules_named


def imports(path):
    """(module, name) for each imported name. With a plain `import`, the name is None."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from ((node.module or "", alias.name) for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from ((alias.name, None) for alias in node.names)


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.stem)
def test_a_notebook_uses_only_public_names(source):
    ours = [pair for pair in imports(source) if pair[0].startswith("ppo_lite")]
    used = [pair for pair in ours if pair != ("ppo_lite", None)]
    modules = {"ppo": "ppo_lite"} | {
        m: f"ppo_lite.course.{m}" for m in ("plots", "maps", "diagrams")
    }
    for node in ast.walk(ast.parse(source.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in modules:
            used.append((modules[node.value.id], node.attr))
    public = {module: getattr(import_module(module), "__all__", ()) for module, _ in used}
    assert used and [(module, name) for module, name in used if name not in public[module]] == []


def test_every_source_has_a_folder_and_every_folder_a_source():
    assert [source.name[:2] for source in SOURCES] == list(BY_LESSON)


def test_no_two_diagrams_share_a_name():
    assert len(diagrams.__all__) == sum(len(m.__all__) for m in modules_named("diagrams").values())


def test_the_number_of_exercises_is_written_nowhere():
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md"), *SOURCES]
    counted = re.compile(rf"of {len(EXERCISES)}\b|\b{len(EXERCISES)} exercises")
    texts = {
        page.name: page.read_text(encoding="utf-8").replace(f"{len(EXERCISES)}%", "")
        for page in pages
    }
    assert [name for name, text in texts.items() if counted.search(text)] == []
